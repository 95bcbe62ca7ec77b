"""`fit`: one spectrum, with one source or with rivals."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Unpack, overload

from tierra.arrays import BoolArray
from tierra.fitting.inputs.data import Spectra, require_possible_bins
from tierra.fitting.inputs.problem import Problem, set_up
from tierra.fitting.pipeline import Pipeline, on_fewer_bins
from tierra.fitting.posterior.interval import Interval
from tierra.fitting.posterior.sampling import for_a_side_result, thorough
from tierra.fitting.results import Comparison, Fit
from tierra.fitting.settings import FitOptions, Settings
from tierra.fitting.sources.making import Models
from tierra.fitting.trust import rivals
from tierra.fitting.trust.estimates import Estimate
from tierra.fitting.trust.self_test import self_tested
from tierra.tasks import run_tasks, single_threaded_blas


def fit_problem(problem: Problem) -> Fit:
    problem, test = self_tested(problem)
    effort = thorough(problem.settings.effective_samples)
    passed = test is None or test.passed
    [judgement] = Pipeline(problem).judge(problem.data.depth[None], effort, [0], self_test_passed=passed)
    return Fit(judgement, test)


def _without_each(fits: list[Fit]) -> dict[str, Interval]:
    settings = fits[0].settings
    data = fits[0].model.data
    effort = for_a_side_result(settings.effective_samples)

    def without(dropped: BoolArray) -> Interval | None:
        rest = data.on_bins(~dropped)
        if rest is None:
            return None
        posteriors = [on_fewer_bins(fit.posterior, rest, ~dropped, effort) for fit in fits]
        weights = rivals.weights_of([posterior.run.log_evidence for posterior in posteriors])
        shares = rivals.shares_of(weights, [not fit.reasons for fit in fits], settings)
        headlines = [Estimate(posterior, posterior.problem.target).headline for posterior in posteriors]
        return rivals.mixture(headlines, shares, settings.seed).interval(settings.level)

    intervals = run_tasks(without, list(data.parts.values()), "dropping each data set")
    return {name: interval for name, interval in zip(data.parts, intervals, strict=True) if interval}


@overload
def fit(
    grid: Models, spectrum: Spectra, *, executor: Executor | None = None, **options: Unpack[FitOptions]
) -> Fit: ...
@overload
def fit(
    grid: Sequence[Models],
    spectrum: Spectra,
    *,
    executor: Executor | None = None,
    **options: Unpack[FitOptions],
) -> Comparison: ...
def fit(
    grid: Models | Sequence[Models],
    spectrum: Spectra,
    *,
    executor: Executor | None = None,
    **options: Unpack[FitOptions],
) -> Fit | Comparison:
    """Fit an atmosphere or a grid, and judge one quantity: by default the log metallicity in dex.

    Args:
        grid: An `Atmosphere`, a `Grid` of this planet, or a list of rivals.
        spectrum: The observed spectrum, or a list of independent data sets to fit jointly.
        executor: Bins the models, in place of this machine's cores.
        **options: The target, level, seed, priors and terms, which `Settings` describes.

    Returns:
        A `Fit`, or for a list of rivals a `Comparison`. Both have `.estimate`, `.lower`, `.upper`,
        `.constraint`, `.decision` and `.reasons`. A fit that cannot be trusted abstains, and does not raise.

    Raises:
        InputError: If an option is wrong, the target is unknown, or the bins reach beyond the models.
    """
    require_possible_bins(spectrum)
    with single_threaded_blas():
        problems = set_up(
            grid if isinstance(grid, Sequence) else [grid], spectrum, Settings(**options), executor
        )
        fits = [fit_problem(problem) for problem in problems]
        result = Comparison({fit.name: fit for fit in fits}) if isinstance(grid, Sequence) else fits[0]
        return replace(result, without=_without_each(fits))
