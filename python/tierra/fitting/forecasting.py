"""`forecast`: what further transits would buy, from fits of simulated planets."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Unpack

import numpy as np
from numpy.typing import ArrayLike

from tierra import kernels
from tierra.arrays import FloatArray, as_floats, as_integer
from tierra.errors import InputError, about
from tierra.fitting.chooser import array_of, default_parameters
from tierra.fitting.data import Data, Spectra
from tierra.fitting.emulator.interpolation import emulate
from tierra.fitting.forward import forward_of
from tierra.fitting.many import ManyFits, fit_rows
from tierra.fitting.model_error import COEFFICIENTS, unit_errors
from tierra.fitting.priors import Prior, checked_prior, with_priors
from tierra.fitting.problem import Problem, problems_of
from tierra.fitting.reduction import prior_draws
from tierra.fitting.run import set_up
from tierra.fitting.settings import FitOptions, Settings
from tierra.grid import Grid
from tierra.shown import Shown
from tierra.spectrum import Spectrum
from tierra.tasks import single_threaded_blas

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The floor is sought among these. What is left of the width by then is not the noise's doing.
_MANY_TRANSITS = (4.0, 16.0, 64.0)
_MOST_FORECASTS = 50
# Unless the user says otherwise, a planet is between clear and half hidden by cloud.
_CLOUDS: dict[str, Prior] = {"cloud_level": (-14.0, 0.0)}
_STREAM = 1 << 58


@dataclass(frozen=True, repr=False)
class Forecast(Shown):
    """What `forecast` returns. Each array has a value for each number of transits."""

    target: str
    level: float
    transits: FloatArray
    width: FloatArray
    """The median width of the headline interval, in the target's unit. A limit runs to the grid's edge."""
    width_range: FloatArray
    """`[2, transits]`: its 16th and 84th percentiles over the simulated planets."""
    accepted: FloatArray
    """The share of the fits that do not abstain."""
    coverage: FloatArray
    """The share of all the intervals that hold the truth."""
    floor: float
    """The least median width, among these numbers of transits and 4, 16 and 64."""

    def plot(self) -> "Figure":
        """Return a Matplotlib figure of the width, acceptance and coverage against the transits."""
        from tierra.report.forecast_figure import forecast_figure

        return forecast_figure(self)

    def __repr__(self) -> str:
        pairs = zip(self.transits, self.width, strict=True)
        widths = ", ".join(f"{width:.2f} for {transits:g}" for transits, width in pairs)
        return f"<Forecast of {self.target}'s width: {widths} transits; floor {self.floor:.2f}>"


def _codes_error(settings: Settings) -> float:
    if settings.model_error is not None:
        return settings.model_error
    return COEFFICIENTS.get(settings.target, {}).get("codes", 0.0)


def _planets(problem: Problem, truth: dict[str, Prior], count: int) -> tuple[FloatArray, FloatArray]:
    """Return each simulated planet's true target, and its spectrum without noise."""
    settings = problem.settings
    models = np.arange(len(problem.grid.spectra))
    defaults = default_parameters(problem, models)
    names = [parameter.name for parameter in defaults]
    if unknown := truth.keys() - {*names, *(parameter.family for parameter in defaults)}:
        raise InputError(f"there is no parameter {min(unknown)!r}; they are {names}")
    parameters = with_priors(defaults, _CLOUDS | settings.priors | truth)
    wanted = parameters[0]
    truths = wanted.natural(prior_draws([wanted], count, settings.seed, _STREAM)[:, 0])

    # Another code's spectrum looks like this grid's at a slightly different value of the target.
    target = parameters[0] = defaults[0]
    apparent = truths + _codes_error(settings) * unit_errors(count, settings.seed, _STREAM)
    free = [parameter for parameter in parameters if parameter.is_free]
    points = prior_draws(free, count, settings.seed, _STREAM + 2)
    points[:, 0] = [target.internal(value) for value in np.clip(apparent, target.low, target.high)]
    surface = emulate(problem.grid.coordinates, problem.compressed, models).surface
    spectra = forward_of(surface, problem.compressed.basis, problem.terms, parameters).predict(points)

    for size in (parameter for parameter in parameters if parameter.name == "discrepancy"):
        amplitudes = points[:, [free.index(size)]] if size.is_free else size.low
        shapes = array_of(problem, "discrepancy", "shapes", spectra[:0])
        heights = kernels.standard_normal((count, len(shapes)), seed=settings.seed, stream=_STREAM + 4)
        spectra += amplitudes * heights @ shapes
    return truths, spectra


def _stacked(spectrum: Spectrum, transits: float) -> Spectrum:
    if spectrum.covariance is None:
        return spectrum.replace(sigma=spectrum.sigma / np.sqrt(transits))
    return spectrum.replace(covariance=spectrum.covariance / transits)


def _covers(fits: ManyFits, truths: FloatArray) -> FloatArray:
    """The open end of a limit bounds nothing."""
    is_above = (fits.lower <= truths) | (fits.constraint == "upper_limit")
    is_below = (truths <= fits.upper) | (fits.constraint == "lower_limit")
    return np.asarray(is_above & is_below)


def forecast(
    grid: Grid,
    spectrum: Spectra,
    truth: Mapping[str, Prior] | None = None,
    transits: ArrayLike = (1, 2, 4),
    *,
    trials: int = 200,
    executor: Executor | None = None,
    **options: Unpack[FitOptions],
) -> Forecast:
    """Forecast the interval that `fit` would give for each number of transits.

    Each simulated planet has its own clouds, feature scale and discrepancy, which stay from one transit to
    the next. Only the noise falls.

    Args:
        grid: Models of this planet.
        spectrum: Gives the bins and one transit's errors, as PandExo does. Its depths play no part.
        truth: The planet's values, or ranges, by name. Other axes and nuisances are drawn from their priors.
        transits: The numbers of transits to try.
        trials: How many planets to simulate.
        executor: Shares out the work.
        **options: As for `fit`; see `Settings`.

    Returns:
        The width, acceptance and coverage for each number of transits, and the floor of the width.

    Raises:
        InputError: As for `fit`, or if `truth` names no parameter or lies outside the grid.
    """
    counts = np.ravel(as_floats("transits", transits))
    if not 0 < counts.size <= _MOST_FORECASTS or not np.all((counts > 0) & np.isfinite(counts)):
        raise InputError(f"transits must be 1 to {_MOST_FORECASTS} positive numbers, not {transits!r:.60}")
    trials = as_integer("trials", trials, 10, 10_000)
    if not isinstance(truth or {}, Mapping):
        raise InputError(f"truth must map parameters' names to values, not {truth!r:.60}")
    known = {name: checked_prior(name, value) for name, value in (truth or {}).items()}
    with single_threaded_blas():
        [problem] = set_up([grid], spectrum, Settings(**options), executor)
        settings = problem.settings
        with about("truth"):
            truths, planets = _planets(problem, known, trials)
        noise = kernels.standard_normal(planets.shape, seed=settings.seed, stream=_STREAM + 5)
        by_count = {}
        for count in {*counts.tolist(), *_MANY_TRANSITS}:
            data = Data([_stacked(item, count) for item in problem.data.spectra], problem.data.layout)
            [stacked] = problems_of([problem.grid], data, settings)
            by_count[count] = fit_rows(stacked, planets + data.colour(noise), executor)
    found = [by_count[count] for count in counts.tolist()]
    widths = np.array([fits.upper - fits.lower for fits in found])
    return Forecast(
        target=settings.target,
        level=settings.level,
        transits=counts,
        width=np.median(widths, axis=1),
        width_range=np.quantile(widths, [0.16, 0.84], axis=1),
        accepted=np.array([fits.accepted.mean() for fits in found]),
        coverage=np.array([_covers(fits, truths).mean() for fits in found]),
        floor=min(float(np.median(fits.upper - fits.lower)) for fits in by_count.values()),
    )
