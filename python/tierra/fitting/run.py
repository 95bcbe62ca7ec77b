"""`fit` and `fit_many`."""

import itertools
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import fields, replace
from functools import partial
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from tierra import _core
from tierra.arrays import FloatArray, in_unit
from tierra.errors import InputError
from tierra.fitting import checks
from tierra.fitting.data import Data
from tierra.fitting.grid_models import GridModels
from tierra.fitting.model import EVIDENCE_ONLY, QUICK, THOROUGH, Model
from tierra.fitting.problem import BinnedGrid, Problem
from tierra.fitting.results import Comparison, Fit, LogDensity, ManyFits
from tierra.fitting.self_test import SelfTest, run_self_test
from tierra.fitting.settings import Settings
from tierra.grid import Grid
from tierra.spectrum import Spectrum
from tierra.tasks import run_tasks, single_threaded_blas

Spectra = Spectrum | Sequence[Spectrum]

_INDEPENDENT_RUNS = 2
_SPECTRA_PER_TASK = 64
_AVERAGED_SAMPLES = 20_000
# A grid with less of the posterior than this does not impose its reasons to abstain on the average.
_SIGNIFICANT_WEIGHT = 0.1


def _settings(options: dict[str, Any]) -> Settings:
    known = [item.name for item in fields(Settings)]
    if unknown := options.keys() - set(known):
        raise InputError(f"{min(unknown)!r} is not an option of the fit, which takes {known}")
    return Settings(**options)


def _prepare(problem: Problem, grid: BinnedGrid) -> tuple[GridModels, checks.Rule, SelfTest | None]:
    settings = problem.settings
    target = grid.axes[problem.settings.target]
    models = GridModels(problem, grid)
    test = run_self_test(problem, grid) if settings.self_test else None
    if test and test.error_weight != 1:
        models = GridModels(problem, grid, error_weight=test.error_weight)
    cap = checks.width_cap(settings, float(np.ptp(target)))
    return (
        models,
        checks.Rule(settings.level, cap, problem.discrepancy.feature_size, test is None or test.passed),
        test,
    )


def _fit_grid(problem: Problem, grid: BinnedGrid, flat_log_evidence: float) -> Fit:
    settings = problem.settings
    depth = problem.data.depth
    models, rule, test = _prepare(problem, grid)
    model = models.at(models.step_for(depth))
    wanted = settings.effective_samples
    watched = list(range(len(model.free)))
    for patience in (1, 3):
        effort = replace(
            THOROUGH,
            effective_samples=1.1 * patience * wanted / _INDEPENDENT_RUNS,
            tempered_rounds=patience * THOROUGH.tempered_rounds,
            max_steps=max(THOROUGH.max_steps, wanted),
        )
        runs = model.sample(
            np.tile(depth, (_INDEPENDENT_RUNS, 1)),
            effort,
            watched,
            settings.seed,
            list(range(_INDEPENDENT_RUNS)),
        )
        steps = min(len(run["samples"]) for run in runs)
        kept = [np.linspace(0, len(run["samples"]) - 1, steps).astype(int) for run in runs]
        chains = np.concatenate([run["samples"][rows] for run, rows in zip(runs, kept, strict=True)], axis=1)
        if _core.mixing(np.ascontiguousarray(chains[..., 0]))[0] >= wanted:
            break
    likelihood = np.hstack(
        [run["log_likelihood"].reshape(-1, _core.CHAINS)[rows] for run, rows in zip(runs, kept, strict=True)]
    )
    evidences, errors = np.array([(run["log_evidence"], run["log_evidence_error"]) for run in runs]).T
    best = chains.reshape(-1, len(model.free))[np.argmax(likelihood)]
    interval, reasons = rule.judge(model, depth, chains, best, evidences.mean() - flat_log_evidence)
    return Fit(
        settings=settings,
        interval=interval,
        reasons=reasons,
        maximum_width=rule.maximum_width,
        without={},
        name=grid.name,
        followers=grid.followers,
        model=model,
        chains=chains,
        chain_log_likelihood=likelihood,
        log_evidence=float(evidences.mean()),
        log_evidence_error=float(max(evidences.std(ddof=1), errors.mean()) / np.sqrt(len(runs))),
        flat_log_evidence=flat_log_evidence,
        self_test=test,
        log_density=LogDensity(model, model.levelled(depth), runs[0]["anchors"], runs[0]["scales"]),
    )


def _average(fits: list[Fit]) -> Comparison:
    evidences = np.array([item.log_evidence for item in fits])
    settings = fits[0].settings
    weights = np.exp(evidences - np.logaddexp.reduce(evidences))
    counts = np.round(weights * _AVERAGED_SAMPLES).astype(int)
    pooled = np.concatenate(
        [
            np.quantile(item.chains[..., 0], (np.arange(n) + 0.5) / n)
            for item, n in zip(fits, counts, strict=True)
            if n
        ]
    )
    leading = [
        item
        for item, weight in zip(fits, weights, strict=True)
        if weight >= min(_SIGNIFICANT_WEIGHT, weights.max())
    ]
    ends = np.array([item.model.free[0].bounds for item in leading])
    interval = checks.interval_of(pooled, (float(ends[:, 0].min()), float(ends[:, 1].max())), settings.level)
    cap = min(item.maximum_width for item in leading)
    inherited = [reason for item in leading for reason in item.reasons if reason != checks.TOO_WIDE]
    return Comparison(
        settings=settings,
        interval=interval,
        reasons=list(dict.fromkeys(inherited + checks.interval_reasons(interval, cap))),
        maximum_width=cap,
        without={},
        fits={item.name: item for item in fits},
        weights={item.name: float(weight) for item, weight in zip(fits, weights, strict=True)},
        flat_log_evidence=fits[0].flat_log_evidence,
        disagreements=[
            (a.name, b.name)
            for a, b in itertools.combinations(fits, 2)
            if not (a.lower <= b.estimate <= a.upper or b.lower <= a.estimate <= b.upper)
        ],
    )


def _fit(
    grids: Grid | Sequence[Grid], data: Data, settings: Settings, executor: Executor | None
) -> Fit | Comparison:
    problem = Problem(grids if isinstance(grids, Sequence) else [grids], data, settings, executor)
    flat = problem.flat_model().sample(data.depth[None], QUICK, [0], settings.seed, [0])[0]["log_evidence"]
    fits = [_fit_grid(problem, grid, flat) for grid in problem.grids]
    return _average(fits) if isinstance(grids, Sequence) else fits[0]


def _without_each(
    grids: Grid | Sequence[Grid], data: Data, settings: Settings, executor: Executor | None
) -> dict[str, checks.Interval]:
    intervals = {}
    for dropped, name in enumerate(data.names if len(data.spectra) > 1 else []):
        rest = [
            item.replace(name=own)
            for at, (item, own) in enumerate(zip(data.spectra, data.names, strict=True))
            if at != dropped
        ]
        # The shift and the inflations belong to the data sets, so what remains gets the defaults for them.
        priors = {key: prior for key, prior in settings.priors.items() if key != "shift" and "[" not in key}
        if sum(len(item) - len(set(item.segment.tolist())) for item in rest) >= 2:
            lighter = replace(
                settings,
                priors=priors,
                self_test=False,
                effective_samples=max(100, settings.effective_samples // 2),
            )
            intervals[name] = _fit(grids, Data(rest), lighter, executor).interval
    return intervals


@overload
def fit(grid: Grid, spectrum: Spectra, *, executor: Executor | None = None, **options: Any) -> Fit: ...
@overload
def fit(
    grid: Sequence[Grid], spectrum: Spectra, *, executor: Executor | None = None, **options: Any
) -> Comparison: ...
def fit(
    grid: Grid | Sequence[Grid], spectrum: Spectra, *, executor: Executor | None = None, **options: Any
) -> Fit | Comparison:
    """Estimate one grid parameter, by default `target="log_metallicity"` at `level=0.9` with `seed=0`.

    The result has `.estimate`, `.lower`, `.upper`, `.decision` and `.reasons`. A list of spectra is fitted
    jointly. A list of grids gives each one's fit and their evidence-weighted average. `options` are the
    fields of `tierra.Settings`: `priors`, `star`, and a switch for each nuisance.
    """
    data = Data(spectrum)
    settings = _settings(options)
    with single_threaded_blas():
        return replace(
            _fit(grid, data, settings, executor), without=_without_each(grid, data, settings, executor)
        )


def _fit_rows(
    rule: checks.Rule, flat: Model, seed: int, task: tuple[Model, list[int], FloatArray]
) -> list[tuple[checks.Interval, list[str], float]]:
    (model, streams, depths) = task
    found = []
    runs = model.sample(depths, QUICK, [0], seed, streams)
    baselines = flat.sample(depths, EVIDENCE_ONLY, [], seed, streams)
    for depth, run, baseline in zip(depths, runs, baselines, strict=True):
        best = run["samples"].reshape(-1, len(model.free))[np.argmax(run["log_likelihood"])]
        found.append(
            (
                *rule.judge(
                    model, depth, run["samples"], best, run["log_evidence"] - baseline["log_evidence"]
                ),
                run["log_evidence"],
            )
        )
    return found


def fit_many(
    grid: Grid, spectrum: Spectra, depths: ArrayLike, *, executor: Executor | None = None, **options: Any
) -> ManyFits:
    """Fit each row of `depths[n, bins]` on `spectrum`'s bins and errors; its own depths play no part.

    The model, options and decision rule are those of `fit`, with one set-up and self-test and shorter chains.
    The result is the same, bit for bit, on any `executor`.
    """
    data = Data(spectrum)
    settings = _settings(options)
    rows = in_unit("depths", depths, "")
    if rows.ndim != 2 or rows.shape[1] != len(data):
        raise InputError(f"depths has shape {rows.shape}, but the spectrum needs [n, {len(data)}]")
    if not np.all(plausible := np.all(np.abs(rows) < 1, axis=1)):
        raise InputError(f"depths[{np.argmin(plausible)}] must hold finite fractions, below 1")
    with single_threaded_blas():
        problem = Problem([grid], data, settings, executor)
        models, rule, test = _prepare(problem, problem.grids[0])
        work = partial(_fit_rows, rule, problem.flat_model(), settings.seed)
        tasks = [
            (model, part.tolist(), rows[part])
            for model, members in models.grouped(rows)
            for part in np.split(members, range(_SPECTRA_PER_TASK, members.size, _SPECTRA_PER_TASK))
        ]
    results = [
        row for part in run_tasks(work, tasks, "fitting spectra", executor, locally="serial") for row in part
    ]
    found = [results[at] for at in np.argsort([row for _, part, _ in tasks for row in part])]
    estimate, lower, upper, evidence = (
        np.array([(i.estimate, i.lower, i.upper, z) for i, _, z in found]).reshape(-1, 4).T
    )
    reasons = [why for _, why, _ in found]
    return ManyFits(
        estimate, lower, upper, np.array([not why for why in reasons], dtype=bool), evidence, reasons, test
    )
