"""`compare`: the evidence for something that one grid has and another lacks, such as a molecule."""

import math
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np

from tierra.arrays import FloatArray
from tierra.errors import InputError
from tierra.fitting.inputs.data import Data, Spectra, require_possible_bins
from tierra.fitting.inputs.problem import Problem, check_names, problems_of, segmented
from tierra.fitting.inputs.sides import Difference, aligned
from tierra.fitting.likelihood.building import FINE, projection_of
from tierra.fitting.posterior.best_model import best_model
from tierra.fitting.results import Fit
from tierra.fitting.settings import FitOptions, Settings
from tierra.fitting.single import fit_problem
from tierra.fitting.sources.making import Models, sources_of
from tierra.fitting.trust.verdict import (
    NO_FEATURES,
    NO_FIT,
    OTHER_PLANET,
    TOO_COARSE,
    UNEXPLAINED,
    WRONG_SIZE,
)
from tierra.shown import Shown
from tierra.tasks import single_threaded_blas

DETECTED = 3.0
"""From this ln B on, false alarms are rare."""
# About the width of a molecular band, in ln(wavelength).
_WINDOW = 0.06
# A range is listed if it gives this share of what the strongest does.
_LISTED_SHARE = 0.25
_MOST_RANGES = 4
CAUTIONS = (TOO_COARSE, OTHER_PLANET, WRONG_SIZE, NO_FIT, UNEXPLAINED, NO_FEATURES)


@dataclass(frozen=True, repr=False)
class Detection(Shown):
    """The evidence for a gas, or for the side `with_it`. A positive natural logarithm favours it."""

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

    def __repr__(self) -> str:
        return f"<ln B = {self.log_bayes_factor:z.1f} +- {self.log_bayes_factor_error:.2f}>"

    def __str__(self) -> str:
        from tierra.report.notebook import detection_lines

        return "\n".join(detection_lines(self))


@dataclass(frozen=True, repr=False)
class Contest(Detection):
    """What `compare` returns."""

    faults_of_loser: list[str]
    """The other side's cautions. Unless the difference tested explains them, ln B credits it wrongly."""
    differences: list[Difference]
    """What is tested: each parameter in which the sides differ, as far as they state it."""
    chi2_as_given: tuple[float, float]
    """Each side's least chi-square with no cloud, feature scale or dilution: this can reject a model."""
    fits: tuple[Fit, Fit]
    """With it and without it. Each one's target is its first free axis."""


def _fit_side(problem: Problem) -> Fit:
    """The target changes no other number, so any will do."""
    free = [item for item in problem.parameters if item.is_free]
    own = [item for item in free if item.is_main and item.name in problem.source.step.parameters]
    names = [item.name for item in [*own, *problem.source.derived, *free] if not item.categories]
    if not names:
        raise InputError(f"{problem.source.name} has nothing to fit; leave a nuisance switched on")
    target = problem.settings.target if problem.settings.target in names else names[0]
    return fit_problem(replace(problem, settings=problem.settings.replace(target=target, self_test=False)))


def _chi2_as_given(problem: Problem) -> float:
    """Without the terms that stretch or flatten the source's spectra."""
    rigid = replace(problem, terms=[term for term in problem.terms if term.suits_every_source and term.step])
    return best_model(rigid, projection_of(rigid, FINE).reduction, rigid.starts).chi2


def _log_factor(with_it: Fit, without_it: Fit) -> tuple[float, float]:
    error = math.hypot(with_it.log_evidence_error, without_it.log_evidence_error)
    return with_it.log_evidence - without_it.log_evidence, error


def driving_ranges(data: Data, gains: FloatArray) -> list[tuple[float, float]]:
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
    with_it: Models,
    without_it: Models,
    spectrum: Spectra,
    *,
    executor: Executor | None = None,
    **options: Unpack[FitOptions],
) -> Contest:
    """Weigh the evidence for a molecule, or anything else that only one of two grids has.

    Args:
        with_it: Models that have it. Either side may be one model, as `Grid({}, wavelength, depth)`.
        without_it: Models that lack it. Axes that the two share are cut to the range that they share.
        spectrum: The observed spectrum, or a list of independent data sets.
        executor: Bins the models, in place of this machine's cores.
        **options: As for `fit`, and for both sides. There is no self-test.

    Returns:
        The log Bayes factor with and without the discrepancy, and the wavelengths that drive it.

    Raises:
        InputError: If an option is wrong, the bins reach beyond the models, or the sides are for different
            planets or share no range of an axis.
    """
    require_possible_bins(spectrum)
    with single_threaded_blas():
        data, settings = segmented(spectrum, Settings(**options))
        sources, differences = aligned(*sources_of([with_it, without_it], data, settings, executor))
        problems = problems_of(sources, settings)
        check_names(problems)
        fits = exact = (_fit_side(problems[0]), _fit_side(problems[1]))
        if settings.discrepancy:
            first, second = problems_of(sources, settings.replace(discrepancy=False))
            exact = (_fit_side(first), _fit_side(second))
        chi2_as_given = (_chi2_as_given(problems[0]), _chi2_as_given(problems[1]))
    log_factor, error = _log_factor(*fits)
    squares = [data.whiten(data.depth - fit.best_model) ** 2 for fit in fits]
    contributions = (squares[1] - squares[0]) / 2
    winner, loser = fits if log_factor > 0 else fits[::-1]
    return Contest(
        log_factor,
        error,
        *_log_factor(*exact),
        wavelength=data.wavelength,
        contributions=contributions,
        driving_ranges=driving_ranges(data, np.sign(log_factor) * contributions),
        cautions=[reason for reason in winner.reasons if reason in CAUTIONS],
        faults_of_loser=[reason for reason in loser.reasons if reason in CAUTIONS],
        differences=differences,
        chi2_as_given=chi2_as_given,
        fits=fits,
    )
