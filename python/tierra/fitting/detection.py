"""`compare`: the evidence for something that one grid has and another lacks, such as a molecule."""

import math
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np

from tierra.arrays import FloatArray
from tierra.fitting.binned import BinnedGrid, bin_grids, named
from tierra.fitting.data import Data, Spectra
from tierra.fitting.diagnostics.verdict import NO_FEATURES, NO_FIT, OTHER_PLANET, UNEXPLAINED
from tierra.fitting.problem import check_names, problems_of, segmented
from tierra.fitting.results import Fit
from tierra.fitting.run import fit_grid, prepare
from tierra.fitting.settings import FitOptions, Settings
from tierra.grid import Grid
from tierra.shown import Shown
from tierra.tasks import single_threaded_blas

# About the width of a molecular band, in ln(wavelength).
_WINDOW = 0.06
# A range is listed if it gives this share of what the strongest does.
_LISTED_SHARE = 0.25
_MOST_RANGES = 4
_CAUTIONS = (OTHER_PLANET, NO_FIT, UNEXPLAINED, NO_FEATURES)


@dataclass(frozen=True, repr=False)
class Detection(Shown):
    """What `compare` returns. A positive natural logarithm favours `with_it`."""

    log_bayes_factor: float
    """The headline: both sides may differ from the data as grids are known to."""
    log_bayes_factor_error: float
    """Its sampling error."""
    log_bayes_factor_without_discrepancy: float
    """What would hold if one of the two sides were exactly right."""
    log_bayes_factor_without_discrepancy_error: float
    wavelength: FloatArray
    """Each bin's centre, in microns."""
    contributions: FloatArray
    """Each bin's share of the log likelihood ratio of the two best models, with the errors as given."""
    driving_ranges: list[tuple[float, float]]
    """The microns that favour the winner most, the strongest first."""
    cautions: list[str]
    """Reasons, as a fit gives them, to doubt that even the winner describes the data."""
    fits: tuple[Fit, Fit]
    """With it and without it. Each one's target is its first free axis."""

    def __repr__(self) -> str:
        return f"<ln B = {self.log_bayes_factor:.1f} +- {self.log_bayes_factor_error:.2f}>"

    def __str__(self) -> str:
        from tierra.report.notebook import detection_lines

        return "\n".join(detection_lines(self))


def _with_free_first_axis(grid: BinnedGrid, settings: Settings) -> BinnedGrid:
    """The sampler needs an axis to follow. One along which nothing changes leaves the evidence as it is."""
    numeric = [name for name, values in grid.axes.items() if values.dtype.kind == "f"]
    free = [name for name in numeric if not isinstance(settings.priors.get(name), float)]
    if free:
        first = settings.target if settings.target in free else free[0]
        return replace(grid, axes={first: grid.axes[first]} | grid.axes)
    axes = {name: np.tile(values, 2) for name, values in grid.axes.items()}
    return replace(
        grid,
        axes={"unused": np.repeat([0.0, 1.0], len(grid.shifted))} | axes,
        shifted=np.tile(grid.shifted, (2, 1, 1)),
        indices=np.tile(grid.indices, 2),
    )


def _fit_both(grids: list[BinnedGrid], data: Data, settings: Settings, *, checks: bool) -> tuple[Fit, Fit]:
    """The sides share their nuisances' priors, so that those favour neither."""
    problems = problems_of(grids, data, settings)
    if checks:
        check_names(problems)
    fits = []
    for problem in problems:
        own = settings.replace(target=next(iter(problem.grid.axes)), self_test=False)
        fits.append(fit_grid(prepare(replace(problem, settings=own)), settles_close_calls=False))
    return fits[0], fits[1]


def _log_factor(with_it: Fit, without_it: Fit) -> tuple[float, float]:
    error = math.hypot(with_it.log_evidence_error, without_it.log_evidence_error)
    return with_it.log_evidence - without_it.log_evidence, error


def _driving_ranges(data: Data, gains: FloatArray) -> list[tuple[float, float]]:
    order = np.argsort(data.wavelength)
    position = np.log(data.wavelength[order])
    stops = np.searchsorted(position, position + _WINDOW)
    left = gains[order]
    ranges: list[tuple[float, float]] = []
    least = 0.0
    while len(ranges) < _MOST_RANGES:
        running = np.concatenate([[0], np.cumsum(left)])
        totals = running[stops] - running[:-1]
        start = int(np.argmax(totals))
        if totals[start] <= least:
            break
        least = max(least, _LISTED_SHARE * totals[start])
        bins = order[start : stops[start]][left[start : stops[start]] > 0]
        ranges.append((float(data.lower[bins].min()), float(data.upper[bins].max())))
        left[start : stops[start]] = 0
    return ranges


def compare(
    with_it: Grid,
    without_it: Grid,
    spectrum: Spectra,
    *,
    executor: Executor | None = None,
    **options: Unpack[FitOptions],
) -> Detection:
    """Weigh the evidence for a molecule, or anything else that only one of two grids has.

    Args:
        with_it: Models that have it. Either side may be one model, as `Grid({}, wavelength, depth)`.
        without_it: Models that lack it. The two need no axis in common.
        spectrum: The observed spectrum, or a list of independent data sets.
        executor: Bins the models, in place of this machine's cores.
        **options: As for `fit`, and for both sides. There is no self-test.

    Returns:
        The log Bayes factor with and without the discrepancy, and the wavelengths that drive it.

    Raises:
        InputError: If an option is wrong, or the bins reach beyond the models.
    """
    with single_threaded_blas():
        data, settings = segmented(spectrum, Settings(**options))
        binned = bin_grids(named([with_it, without_it]), data, settings, executor, needs_target=False)
        grids = [_with_free_first_axis(grid, settings) for grid in binned]
        fits = _fit_both(grids, data, settings, checks=True)
        exact = fits
        if settings.discrepancy:
            exact = _fit_both(grids, data, settings.replace(discrepancy=False), checks=False)
    log_factor, error = _log_factor(*fits)
    squares = [data.whiten(data.depth - fit.best_model) ** 2 for fit in exact]
    contributions = (squares[1] - squares[0]) / 2
    winner = fits[0] if log_factor > 0 else fits[1]
    return Detection(
        log_factor,
        error,
        *_log_factor(*exact),
        wavelength=data.wavelength,
        contributions=contributions,
        driving_ranges=_driving_ranges(data, np.sign(log_factor) * contributions),
        cautions=[reason for reason in winner.reasons if reason in _CAUTIONS],
        fits=fits,
    )
