"""`fit` and `fit_many`: bin, declare the terms, test, sample, judge."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from tierra.arrays import FloatArray, in_unit
from tierra.errors import InputError
from tierra.fitting.binned import BinnedGrid, bin_grids
from tierra.fitting.chooser import ModelChooser, users_parameters
from tierra.fitting.data import Data, Spectra
from tierra.fitting.diagnostics.interval import Interval
from tierra.fitting.diagnostics.self_test import SelfTest, run_self_test
from tierra.fitting.diagnostics.verdict import Judgement, Rule, width_cap
from tierra.fitting.emulator.interpolation import emulate
from tierra.fitting.model import Model, flat_model
from tierra.fitting.problem import Problem, check_names, problems_of
from tierra.fitting.results import Comparison, Fit, ManyFits
from tierra.fitting.rivals import average
from tierra.fitting.sampling import EVIDENCE_ONLY, QUICK, sample, sample_thoroughly
from tierra.fitting.settings import FitOptions, Settings
from tierra.grid import Grid
from tierra.tasks import run_tasks, single_threaded_blas

_SPECTRA_PER_TASK = 64


@dataclass(frozen=True)
class _Tested:
    """A problem after its self-test, ready for observed depths."""

    chooser: ModelChooser
    rule: Rule
    self_test: SelfTest | None


def _tested(problem: Problem) -> _Tested:
    settings = problem.settings
    grid = problem.grid
    parameters = users_parameters(problem)
    test = run_self_test(problem) if settings.self_test else None
    emulator = emulate(grid.axes, problem.compressed, np.arange(len(grid.spectra)))
    chooser = ModelChooser(problem, emulator, parameters, test.error_weight if test else 1.0)
    cap = width_cap(settings, float(np.ptp(grid.axes[settings.target])))
    return _Tested(
        chooser, Rule(settings.level, cap, problem.feature_size, test is None or test.passed), test
    )


def _fit_grid(problem: Problem, flat_log_evidence: float) -> Fit:
    settings = problem.settings
    depth = problem.data.depth
    tested = _tested(problem)
    model = tested.chooser.model_for(depth)
    run = sample_thoroughly(model, depth, settings.effective_samples, settings.seed)
    judgement = tested.rule.judge(model, depth, run, flat_log_evidence)
    return Fit(
        settings=settings,
        interval=judgement.interval,
        reasons=judgement.reasons,
        maximum_width=tested.rule.maximum_width,
        flat_log_evidence=flat_log_evidence,
        without={},
        name=problem.grid.name,
        followers=problem.grid.followers,
        model=model,
        run=run,
        self_test=tested.self_test,
    )


def _fit_grids(problems: list[Problem]) -> list[Fit]:
    first = problems[0]
    [flat] = sample(flat_model(first), first.data.depth[None], QUICK, first.settings.seed, [0])
    return [_fit_grid(problem, flat.log_evidence) for problem in problems]


def _without_each(grids: list[BinnedGrid], data: Data, settings: Settings) -> dict[str, Interval]:
    """Fit again without each data set, on the models that are already binned."""
    lighter = settings.replace(self_test=False, effective_samples=max(100, settings.effective_samples // 2))
    intervals = {}
    for dropped, name in enumerate(data.names):
        if rest := data.without(dropped):
            on_rest = [grid.on_bins(data.source != dropped) for grid in grids]
            intervals[name] = average(_fit_grids(problems_of(on_rest, rest, lighter))).interval
    return intervals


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
        `.decision` and `.reasons`. A fit that cannot be trusted abstains, and does not raise.

    Raises:
        InputError: If an option is wrong, the target is no axis, or the bins reach beyond the models.
    """
    data = Data(spectrum)
    settings = Settings(**options)
    with single_threaded_blas():
        grids = bin_grids(grid if isinstance(grid, Sequence) else [grid], data, settings, executor)
        problems = problems_of(grids, data, settings)
        check_names(problems)
        fits = _fit_grids(problems)
        result = average(fits) if isinstance(grid, Sequence) else fits[0]
        return replace(result, without=_without_each(grids, data, settings))


@dataclass(frozen=True)
class _Batch:
    """Some of many spectra, which share a model. Each row's number is its random stream."""

    model: Model
    rows: list[int]
    depths: FloatArray


def _fit_batch(rule: Rule, flat: Model, seed: int, batch: _Batch) -> dict[int, Judgement]:
    runs = sample(batch.model, batch.depths, QUICK, seed, batch.rows)
    flat_runs = sample(flat, batch.depths, EVIDENCE_ONLY, seed, batch.rows)
    return {
        row: rule.judge(batch.model, depth, run, flat_run.log_evidence)
        for row, depth, run, flat_run in zip(batch.rows, batch.depths, runs, flat_runs, strict=True)
    }


def _checked_depths(depths: ArrayLike, bins: int) -> FloatArray:
    rows = in_unit("depths", depths, "")
    if rows.ndim != 2 or rows.shape[1] != bins:
        raise InputError(f"depths has shape {rows.shape}, but the spectrum needs [n, {bins}]")
    plausible = np.all(np.abs(rows) < 1, axis=1)
    if not plausible.all():
        raise InputError(f"depths[{np.argmin(plausible)}] must hold finite fractions, below 1")
    return rows


def fit_many(
    grid: Grid,
    spectrum: Spectra,
    depths: ArrayLike,
    *,
    executor: Executor | None = None,
    **options: Unpack[FitOptions],
) -> ManyFits:
    """Fit many spectra that share their bins and errors, as simulated ones do.

    The model and the decision rule are those of `fit`, with one set-up and self-test, and shorter chains.

    Args:
        grid: Models of this planet.
        spectrum: Gives the bins and errors. Its own depths play no part.
        depths: `[n, bins]` fractional depths, in the order of `spectrum`, which is sorted by wavelength.
        executor: Shares out the work. The result is the same on any, bit for bit.
        **options: As for `fit`; see `Settings`.

    Returns:
        Arrays with one value for each row of `depths`.

    Raises:
        InputError: As for `fit`, or if `depths` has the wrong shape or a value that is no fraction.
    """
    data = Data(spectrum)
    settings = Settings(**options)
    depths = _checked_depths(depths, len(data))
    with single_threaded_blas():
        [problem] = problems_of(bin_grids([grid], data, settings, executor), data, settings)
        check_names([problem])
        tested = _tested(problem)
        work = partial(_fit_batch, tested.rule, flat_model(problem), settings.seed)
        batches = [
            _Batch(model, part.tolist(), depths[part])
            for model, rows in tested.chooser.grouped(depths)
            for part in np.split(rows, range(_SPECTRA_PER_TASK, rows.size, _SPECTRA_PER_TASK))
        ]
    by_row: dict[int, Judgement] = {}
    for judgements in run_tasks(work, batches, "fitting spectra", executor, locally="serial"):
        by_row |= judgements
    found = [by_row[row] for row in range(len(depths))]
    return ManyFits(
        estimate=np.array([one.interval.estimate for one in found]),
        lower=np.array([one.interval.lower for one in found]),
        upper=np.array([one.interval.upper for one in found]),
        accepted=np.array([not one.reasons for one in found], dtype=bool),
        log_evidence=np.array([one.log_evidence for one in found]),
        reasons=[one.reasons for one in found],
        self_test=tested.self_test,
    )
