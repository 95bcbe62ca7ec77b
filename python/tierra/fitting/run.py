"""`fit`: bin, declare the terms, test, sample, judge."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from typing import Unpack, overload

import numpy as np

from tierra.arrays import BoolArray, FloatArray
from tierra.fitting.algebra import spread_sample
from tierra.fitting.binned import bin_grids, named
from tierra.fitting.chooser import (
    FINE,
    Accuracy,
    Batch,
    ModelChooser,
    flat_model,
    space_for,
    users_parameters,
)
from tierra.fitting.data import Data, Spectra
from tierra.fitting.diagnostics.interval import Interval
from tierra.fitting.diagnostics.self_test import SelfTest, run_self_test
from tierra.fitting.diagnostics.verdict import BEYOND_AXIS, Rule, estimate_of
from tierra.fitting.dropping import reweighted
from tierra.fitting.emulator.interpolation import Emulator, emulate
from tierra.fitting.priors import Parameter
from tierra.fitting.problem import Problem, check_names, problems_of, segmented
from tierra.fitting.results import Comparison, Fit
from tierra.fitting.rivals import average
from tierra.fitting.sampling import QUICK, Run, sample, sample_thoroughly
from tierra.fitting.settings import FitOptions, Settings
from tierra.grid import Grid
from tierra.tasks import run_tasks, single_threaded_blas

# A verdict that is too close to call gets this many times the samples.
_CLOSE_CALL_PATIENCE = 6
# The likelihood on a few bins is checked against that on all, at some samples, and must be this close.
_LARGEST_REDUCTION_ERROR = 0.03
_CHECKED_POINTS = 32
_POSTERIOR_SNAPSHOTS = 512
_REDUCTIONS = 3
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
    emulator: Emulator
    parameters: list[Parameter]
    error_weight: float
    rule: Rule
    self_test: SelfTest | None

    def chooser(self, accuracy: Accuracy = FINE, also_at: FloatArray | None = None) -> ModelChooser:
        space = space_for(self.problem, self.emulator, self.parameters, accuracy, also_at)
        return ModelChooser(self.problem, self.emulator, self.parameters, space, self.error_weight)


def prepare(problem: Problem, error_weight: float | None = None) -> Prepared:
    """The interpolation error's weight is the self-test's, unless one is given."""
    settings = problem.settings
    parameters = users_parameters(problem)
    emulator = emulate(problem.grid.coordinates, problem.compressed, np.arange(len(problem.grid.spectra)))
    test = run_self_test(problem, emulator) if settings.self_test else None
    if error_weight is None:
        error_weight = test.error_weight if test else 1.0
    rule = Rule(settings, problem.feature_size, test is None or test.passed)
    return Prepared(problem, emulator, parameters, error_weight, rule, test)


def _sampled(prepared: Prepared) -> tuple[Batch, Run]:
    """Where the few bins do not carry the posterior's spectra well enough, choose more and sample again."""
    settings = prepared.problem.settings
    accuracy = FINE
    found = None
    for _ in range(_REDUCTIONS):
        [batch] = prepared.chooser(accuracy, found).batches(prepared.problem.data.depth[None])
        run = sample_thoroughly(batch.model, batch.observations, settings.effective_samples, settings.seed)
        checked = run.points[spread_sample(len(run.points), _CHECKED_POINTS)]
        if batch.model.reduction_error(checked) < _LARGEST_REDUCTION_ERROR:
            break
        accuracy = replace(accuracy, lost_by_reduction=accuracy.lost_by_reduction / 3)
        found = run.points[spread_sample(len(run.points), _POSTERIOR_SNAPSHOTS)]
    return batch, run


def fit_grid(prepared: Prepared, *, settles_close_calls: bool) -> Fit:
    problem = prepared.problem
    settings = problem.settings
    depth = problem.data.depth
    line = flat_model(problem)
    [flat] = sample(line, line.observe(depth[None]), QUICK, settings.seed, [0])
    batch, run = _sampled(prepared)
    model = batch.model
    judgement = prepared.rule.judge(model, depth, run, flat.log_evidence)
    marginal = (
        prepared.rule.close_calls(model, run, judgement, flat.log_evidence) if settles_close_calls else []
    )
    if marginal:
        samples = _CLOSE_CALL_PATIENCE * settings.effective_samples
        run = sample_thoroughly(model, batch.observations, samples, settings.seed)
        judgement = prepared.rule.judge(model, depth, run, flat.log_evidence)
        marginal = prepared.rule.close_calls(model, run, judgement, flat.log_evidence)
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
        holes=problem.grid.source.holes,
        is_prebinned=problem.grid.is_prebinned,
        axes_on_edge=[
            axis
            for axis in pulls
            if pulls[axis] > _NOTABLE_PULL * (high - low) or BEYOND_AXIS in judgement.reasons
        ],
        model_error=judgement.model_error,
        problem=problem,
        model=model,
        run=run,
        self_test=prepared.self_test,
    )


def _fit_of_rest(prepared: Prepared, whole: Fit, rest: Data, kept: BoolArray) -> Fit:
    """Reweight the samples where that serves, or else fit the models that are already binned."""
    settings = whole.settings
    if len(prepared.problem.data.parts) > 2 and (found := reweighted(whole.model, whole.run, rest, kept)):
        model, run = found
        estimate = estimate_of(model, run, settings)
        return replace(
            whole,
            model=model,
            run=run,
            model_error=estimate.model_error,
            interval=estimate.interval,
            within_grid=estimate.within_grid,
        )
    lighter = settings.replace(self_test=False, effective_samples=max(100, settings.effective_samples // 2))
    [problem] = problems_of([prepared.problem.grid.on_bins(kept)], rest, lighter)
    return fit_grid(prepare(problem, prepared.error_weight), settles_close_calls=False)


def _without_each(prepared: list[Prepared], fits: list[Fit]) -> dict[str, Interval]:
    data = prepared[0].problem.data

    def without(dropped: BoolArray) -> Interval | None:
        rest = data.on_bins(~dropped)
        if rest is None:
            return None
        return average(
            [_fit_of_rest(*pair, rest, ~dropped) for pair in zip(prepared, fits, strict=True)]
        ).interval

    intervals = run_tasks(without, list(data.parts.values()), "dropping each data set")
    return {name: interval for name, interval in zip(data.parts, intervals, strict=True) if interval}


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
        fits = [fit_grid(one, settles_close_calls=True) for one in prepared]
        result = average(fits) if isinstance(grid, Sequence) else fits[0]
        return replace(result, without=_without_each(prepared, fits))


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
