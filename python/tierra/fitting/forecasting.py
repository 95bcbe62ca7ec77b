"""`forecast`: what further transits would buy, from fits of simulated planets."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Unpack

import numpy as np
from numpy.typing import ArrayLike

from tierra import kernels
from tierra.arrays import FloatArray, as_floats, as_integer
from tierra.calibration import covers
from tierra.errors import InputError, about
from tierra.fitting.inputs.data import Spectra
from tierra.fitting.inputs.priors import Prior, checked_prior, with_priors
from tierra.fitting.inputs.problem import Problem, set_up
from tierra.fitting.many import fit_rows
from tierra.fitting.model_error import MULTIPLES, SIZES, unit_errors
from tierra.fitting.settings import FitOptions, Settings
from tierra.fitting.sources.making import Models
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
        widths = ", ".join(f"{width:#.2g} for {transits:g}" for transits, width in pairs)
        return f"<Forecast of {self.target}'s width: {widths} transits; floor {self.floor:#.2g}>"


def _check_truth(problem: Problem, truth: dict[str, Prior]) -> None:
    """What follows from the axes needs no value, and what the grid holds fixed may only have its own."""
    names = [parameter.name for parameter in problem.defaults]
    families = [parameter.family for parameter in problem.defaults]
    for name in truth.keys() - {*names, *families, *problem.source.notes.followers}:
        if name not in problem.source.stated:
            raise InputError(f"there is no parameter {name!r}; they are {names}")
        if truth[name] != problem.source.stated[name]:
            raise InputError(f"the grid holds {name} at {problem.source.stated[name]}")


def _planets(problem: Problem, truth: dict[str, Prior], count: int) -> tuple[FloatArray, FloatArray]:
    """Return each simulated planet's true target, and its spectrum without noise."""
    settings = problem.settings
    drawn_from = with_priors(problem.defaults, _CLOUDS | settings.priors | truth)
    possible = problem.possible_draws(drawn_from, count, settings.seed, _STREAM)
    points = possible[np.arange(count) % len(possible)]
    values = {item.name: item.natural(column) for item, column in zip(drawn_from, points.T, strict=True)}
    target = problem.target
    truths = values[target.name] if target.name in values else problem.source.derive(target.name, values)

    # Another code's spectrum looks like this source's at a slightly different value of the target.
    kind = problem.error_kind(target)
    size = MULTIPLES[kind] * SIZES["codes"] if kind else problem.stated_errors(target).get("given")
    if target.name in values and size:
        apparent = truths + size * unit_errors(count, settings.seed, _STREAM)
        points[:, list(values).index(target.name)] = target.internal(np.clip(apparent, *target.limits))
    widest = [replace(item, low=item.limits[0], high=item.limits[1]) for item in drawn_from]
    predictor = replace(problem.predictor, parameters=widest)
    spectra = predictor.predict(points[:, [item.is_free for item in widest]])

    if problem.noise.amplitude:
        shapes = problem.noise.correlated
        heights = kernels.standard_normal((count, len(shapes)), seed=settings.seed, stream=_STREAM + 4)
        spectra += values[problem.noise.amplitude][:, None] * heights @ shapes
    return truths, spectra


def _stacked(spectrum: Spectrum, transits: float) -> Spectrum:
    if spectrum.covariance is None:
        return spectrum.replace(sigma=spectrum.sigma / np.sqrt(transits))
    return spectrum.replace(covariance=spectrum.covariance / transits)


def forecast(
    grid: Models,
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
        grid: An `Atmosphere`, or a `Grid` of this planet.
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
            _check_truth(problem, known)
            truths, planets = _planets(problem, known, trials)
        noise = kernels.standard_normal(planets.shape, seed=settings.seed, stream=_STREAM + 5)
        by_count = {}
        for count in {*counts.tolist(), *_MANY_TRANSITS}:
            spectra = [_stacked(item, count) for item in problem.data.spectra]
            [stacked] = set_up([grid], spectra, settings, executor)
            by_count[count] = fit_rows(stacked, planets + stacked.data.colour(noise), executor)
    found = [by_count[count] for count in counts.tolist()]
    widths = np.array([fits.upper - fits.lower for fits in found])
    return Forecast(
        target=settings.target,
        level=settings.level,
        transits=counts,
        width=np.median(widths, axis=1),
        width_range=np.quantile(widths, [0.16, 0.84], axis=1),
        accepted=np.array([fits.accepted.mean() for fits in found]),
        coverage=np.array([covers(fits.lower, fits.upper, truths, fits.constraint).mean() for fits in found]),
        floor=min(float(np.median(fits.upper - fits.lower)) for fits in by_count.values()),
    )
