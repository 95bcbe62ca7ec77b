"""`fit`: bin, declare the terms, test, sample, judge."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from typing import Unpack, overload

import numpy as np

from tierra.fitting.binned import bin_grids, named
from tierra.fitting.chooser import ModelChooser, users_parameters
from tierra.fitting.data import Spectra
from tierra.fitting.diagnostics.interval import Interval
from tierra.fitting.diagnostics.self_test import SelfTest, run_self_test
from tierra.fitting.diagnostics.verdict import BEYOND_AXIS, Rule
from tierra.fitting.emulator.interpolation import emulate
from tierra.fitting.model import Model, flat_model
from tierra.fitting.problem import Problem, check_names, problems_of, segmented
from tierra.fitting.results import Comparison, Fit
from tierra.fitting.rivals import average
from tierra.fitting.sampling import QUICK, sample, sample_thoroughly
from tierra.fitting.settings import FitOptions, Settings
from tierra.grid import Grid
from tierra.tasks import single_threaded_blas

# A verdict that is too close to call gets this many times the samples.
_CLOSE_CALL_PATIENCE = 6
# A smaller pull, as a share of the target's range, is not worth a remark.
_NOTABLE_PULL = 0.03


@dataclass(frozen=True)
class Precedent:
    """What a stored fit chose, which its replay must choose again."""

    error_weights: Mapping[str, float] = field(default_factory=dict)
    """By grid, the factor on the interpolation error that its self-test led to."""
    rivals_share_priors: bool = False
    """Whether the nuisances' scales came from all the grids together, as in version 1."""


@dataclass(frozen=True)
class Prepared:
    """A problem after its self-test, ready for observed depths."""

    problem: Problem
    chooser: ModelChooser
    flat: Model
    rule: Rule
    self_test: SelfTest | None


def prepare(problem: Problem, error_weight: float | None = None) -> Prepared:
    """The interpolation error's weight is the self-test's, unless one is given."""
    settings = problem.settings
    parameters = users_parameters(problem)
    test = run_self_test(problem) if settings.self_test else None
    if error_weight is None:
        error_weight = test.error_weight if test else 1.0
    emulator = emulate(problem.grid.coordinates, problem.compressed, np.arange(len(problem.grid.spectra)))
    chooser = ModelChooser(problem, emulator, parameters, error_weight)
    rule = Rule(settings, problem.feature_size, test is None or test.passed)
    return Prepared(problem, chooser, flat_model(problem), rule, test)


def _fit_grid(prepared: Prepared, *, settles_close_calls: bool) -> Fit:
    problem = prepared.problem
    settings = problem.settings
    depth = problem.data.depth
    model = prepared.chooser.model_for(depth)
    [flat] = sample(prepared.flat, depth[None], QUICK, settings.seed, [0])
    for patience in (1, _CLOSE_CALL_PATIENCE):
        run = sample_thoroughly(model, depth, patience * settings.effective_samples, settings.seed)
        judgement = prepared.rule.judge(model, depth, run, flat.log_evidence)
        marginal = (
            prepared.rule.close_calls(model, run, judgement, flat.log_evidence) if settles_close_calls else []
        )
        if not marginal:
            break
    low, high = model.free[0].bounds
    pulls = judgement.symptoms.edge_pulls
    return Fit(
        settings=settings,
        interval=judgement.interval,
        within_grid=judgement.within_grid,
        reasons=judgement.reasons,
        marginal=marginal,
        flat_log_evidence=flat.log_evidence,
        without={},
        name=problem.grid.name,
        followers=problem.grid.followers,
        outliers=problem.grid.outliers,
        holes=problem.grid.holes,
        axes_on_edge=[
            axis
            for axis in pulls
            if pulls[axis] > _NOTABLE_PULL * (high - low) or BEYOND_AXIS in judgement.reasons
        ],
        model_error=judgement.model_error,
        model=model,
        run=run,
        self_test=prepared.self_test,
    )


def _without_each(fitted: list[Prepared]) -> dict[str, Interval]:
    """Fit again without each data set, on the models that are already binned."""
    data = fitted[0].problem.data
    settings = fitted[0].problem.settings
    lighter = settings.replace(self_test=False, effective_samples=max(100, settings.effective_samples // 2))
    intervals = {}
    for name, dropped in data.parts.items():
        if rest := data.on_bins(~dropped):
            fits = []
            for whole in fitted:
                [problem] = problems_of([whole.problem.grid.on_bins(~dropped)], rest, lighter)
                weight = whole.self_test.error_weight if whole.self_test else None
                fits.append(_fit_grid(prepare(problem, weight), settles_close_calls=False))
            intervals[name] = average(fits).interval
    return intervals


def set_up(
    grids: Sequence[Grid],
    spectrum: Spectra,
    settings: Settings,
    executor: Executor | None,
    *,
    shared: bool = False,
) -> list[Problem]:
    """Return each grid's problem: just what it would be alone, unless the priors are `shared`."""
    data, settings = segmented(spectrum, settings)
    by_name = named(grids)
    batches = [by_name] if shared else [{name: grid} for name, grid in by_name.items()]
    problems = [
        problem
        for batch in batches
        for problem in problems_of(bin_grids(batch, data, settings, executor), data, settings)
    ]
    check_names(problems)
    return problems


def fit_with(
    grid: Grid | Sequence[Grid],
    spectrum: Spectra,
    settings: Settings,
    executor: Executor | None,
    precedent: Precedent,
) -> Fit | Comparison:
    grids = grid if isinstance(grid, Sequence) else [grid]
    with single_threaded_blas():
        problems = set_up(grids, spectrum, settings, executor, shared=precedent.rivals_share_priors)
        prepared = [prepare(problem, precedent.error_weights.get(problem.grid.name)) for problem in problems]
        fits = [_fit_grid(one, settles_close_calls=True) for one in prepared]
        result = average(fits) if isinstance(grid, Sequence) else fits[0]
        return replace(result, without=_without_each(prepared))


@overload
def fit(
    grid: Grid, spectrum: Spectra, *, executor: Executor | None = None, **options: Unpack[FitOptions]
) -> Fit: ...
@overload
def fit(
    grid: Sequence[Grid],
    spectrum: Spectra,
    *,
    executor: Executor | None = None,
    **options: Unpack[FitOptions],
) -> Comparison: ...
def fit(
    grid: Grid | Sequence[Grid],
    spectrum: Spectra,
    *,
    executor: Executor | None = None,
    **options: Unpack[FitOptions],
) -> Fit | Comparison:
    """Estimate one parameter of a grid, by default the log metallicity in dex.

    Args:
        grid: Models of this planet, or a list of rival grids.
        spectrum: The observed spectrum, or a list of independent data sets to fit jointly.
        executor: Bins the models, in place of this machine's cores.
        **options: The target, level, seed, priors and terms, which `Settings` describes.

    Returns:
        A `Fit`, or for a list of grids a `Comparison`. Both have `.estimate`, `.lower`, `.upper`,
        `.constraint`, `.decision` and `.reasons`. A fit that cannot be trusted abstains, and does not raise.

    Raises:
        InputError: If an option is wrong, the target is no axis, or the bins reach beyond the models.
    """
    return fit_with(grid, spectrum, Settings(**options), executor, Precedent())
