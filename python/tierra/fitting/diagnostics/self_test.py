"""Recovering models that were held out of the interpolation, on the user's bins and errors."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tierra import kernels
from tierra.arrays import BoolArray, FloatArray, IndexArray
from tierra.calibration import covers, wilson_interval
from tierra.fitting.binned import BinnedGrid
from tierra.fitting.chooser import ROUGH, ModelChooser, default_parameters, space_for
from tierra.fitting.diagnostics.interval import VERDICT_LEVEL, Interval, interval_of, piled_edges
from tierra.fitting.emulator.interpolation import Emulator, emulate
from tierra.fitting.problem import Problem
from tierra.fitting.sampling import QUICK, sample
from tierra.fitting.space import Space
from tierra.lattice import Lattice, is_categorical
from tierra.tasks import run_tasks

TRIALS = 96
ERROR_WEIGHTS = (1.0, 4.0, 16.0)
"""Factors on the interpolation error's variance, tried in turn until the test passes."""
_MAX_FOLDS = 6
# The test fails when it shows, at 95% confidence, a coverage this far below the level.
_TOLERANCE = 0.02
_FIRST_STREAM = 1 << 62
_STREAMS_PER_FOLD = 1 << 16
# The test is of the grid and the bins, so its verdict must not change with the user's seed or level.
_SEED = 0
_EFFORT = replace(QUICK, effective_samples=120)

Trial = tuple[float, Interval]
"""A truth, and what its fit gave."""


@dataclass(frozen=True)
class SelfTest:
    """The last attempt's trials, with one value for each."""

    truth: FloatArray
    estimate: FloatArray
    lower: FloatArray
    upper: FloatArray
    level: float
    error_weight: float
    """The factor on the interpolation error's variance, which the fit then uses too."""

    @property
    def covered(self) -> BoolArray:
        return covers(self.lower, self.upper, self.truth)

    @property
    def wilson95(self) -> list[float] | None:
        return wilson_interval(int(self.covered.sum()), self.truth.size)

    @property
    def passed(self) -> bool:
        return self.wilson95 is not None and self.wilson95[1] >= self.level - _TOLERANCE


def _folds(grid: BinnedGrid, target: str) -> list[BoolArray]:
    """Hold out whole inner values of the target, so that no neighbour gives the answer away."""
    nodes, place = np.unique(grid.axes[target], return_inverse=True)
    count = min(len(nodes) - 2, _MAX_FOLDS)
    inner = (place > 0) & (place < len(nodes) - 1)
    folds = [inner & (place % count == fold) for fold in range(count)]

    def leaves_every_axis(held: BoolArray) -> bool:
        return all(np.unique(values[~held]).size > 1 for values in grid.axes.values())

    return list(filter(leaves_every_axis, folds))


def _prior_volumes(grid: BinnedGrid) -> FloatArray:
    """Return each model's share of the prior, so that dense and outer nodes are not over-represented."""
    volumes = np.ones(len(grid.spectra))
    if Lattice(grid.axes, volumes.size).is_scattered:
        return volumes
    for values in grid.coordinates.values():
        if not is_categorical(values):
            nodes, place = np.unique(values, return_inverse=True)
            spans = np.append(nodes[1:], nodes[-1]) - np.append(nodes[0], nodes[:-1])
            volumes *= spans[place] / np.ptp(nodes)
    return volumes


def _stratified(models: IndexArray, volumes: FloatArray, uniforms: FloatArray) -> IndexArray:
    """Draw one model from each of as many equal shares of the prior as there are uniforms."""
    cumulative = np.cumsum(volumes[models])
    shares = (np.arange(uniforms.size) + uniforms) / uniforms.size
    return np.asarray(models[np.searchsorted(cumulative, shares * cumulative[-1])])


def _recover(
    problem: Problem, space: Space, held: BoolArray, count: int, error_weight: float, stream: int
) -> list[Trial]:
    """Observe `count` of the held models, and fit them with the rest under the default priors."""
    grid = problem.grid
    uniforms = kernels.standard_uniform(count, seed=_SEED, stream=stream)
    chosen = _stratified(np.flatnonzero(held), _prior_volumes(grid), uniforms)
    white = kernels.standard_normal((count, len(problem.data)), seed=_SEED, stream=stream + 1)
    depths = grid.spectra[chosen] + problem.data.colour(white)

    rest = np.flatnonzero(~held)
    emulator = emulate(grid.coordinates, problem.compressed, rest)
    chooser = ModelChooser(problem, emulator, default_parameters(problem, rest), space, error_weight)
    intervals = {}
    for batch in chooser.batches(depths):
        target = batch.model.free[0]
        streams = [stream + 2 + row for row in batch.rows.tolist()]
        for row, run in zip(
            batch.rows, sample(batch.model, batch.observations, _EFFORT, _SEED, streams), strict=True
        ):
            edges = piled_edges(run.target, target.bounds)
            intervals[row] = interval_of(
                target.natural(run.target), (target.low, target.high), VERDICT_LEVEL, edges
            )
    return [(truth, intervals[row]) for row, truth in enumerate(grid.axes[problem.settings.target][chosen])]


def _attempt(problem: Problem, space: Space, attempt: int) -> SelfTest:
    weight = ERROR_WEIGHTS[attempt]
    folds = _folds(problem.grid, problem.settings.target)

    def recover(fold: int) -> list[Trial]:
        stream = _FIRST_STREAM + (attempt * _MAX_FOLDS + fold) * _STREAMS_PER_FOLD
        return _recover(problem, space, folds[fold], math.ceil(TRIALS / len(folds)), weight, stream)

    by_fold = run_tasks(recover, range(len(folds)), "self-test")
    trials = [trial for fold in by_fold for trial in fold]
    return SelfTest(
        truth=np.array([truth for truth, _ in trials]),
        estimate=np.array([found.estimate for _, found in trials]),
        lower=np.array([found.lower for _, found in trials]),
        upper=np.array([found.upper for _, found in trials]),
        level=VERDICT_LEVEL,
        error_weight=weight,
    )


def run_self_test(whole: Problem, emulator: Emulator) -> SelfTest:
    """Each attempt has fresh models and noise. If none passes, the last is returned."""
    problem = replace(whole, terms=[active for active in whole.terms if active.term.in_self_test])
    parameters = default_parameters(problem, np.arange(len(problem.grid.spectra)))
    space = space_for(problem, emulator, parameters, ROUGH)
    attempts = len(ERROR_WEIGHTS) if problem.settings.interpolation_error else 1
    for attempt in range(attempts):
        result = _attempt(problem, space, attempt)
        if result.passed or not result.truth.size:
            break
    return result
