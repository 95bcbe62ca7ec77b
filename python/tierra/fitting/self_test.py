"""Recovering models that were held out of the interpolation, on the user's bins and errors."""

from dataclasses import dataclass, replace

import numpy as np

from tierra import kernels
from tierra.arrays import BoolArray, FloatArray, Json
from tierra.calibration import covers, wilson_interval
from tierra.fitting.checks import interval_of
from tierra.fitting.grid_models import GridModels
from tierra.fitting.model import QUICK
from tierra.fitting.problem import BinnedGrid, Problem
from tierra.lattice import is_categorical
from tierra.tasks import run_tasks

TRIALS = 96
ERROR_WEIGHTS = (1.0, 4.0, 16.0)
"""Factors on the interpolation error's variance, tried in turn until the test passes."""
_MAX_FOLDS = 6
# The test fails when it shows, at 95% confidence, a coverage this far below the level.
_TOLERANCE = 0.02
_FIRST_STREAM = 1 << 62
_EFFORT = replace(QUICK, effective_samples=120)


@dataclass(frozen=True)
class SelfTest:
    """The last attempt's trials."""

    truth: FloatArray
    estimate: FloatArray
    lower: FloatArray
    upper: FloatArray
    level: float
    error_weight: float

    @property
    def covered(self) -> BoolArray:
        return covers(self.lower, self.upper, self.truth)

    @property
    def wilson95(self) -> list[float] | None:
        return wilson_interval(int(self.covered.sum()), self.truth.size)

    @property
    def passed(self) -> bool:
        return self.wilson95 is not None and self.wilson95[1] >= self.level - _TOLERANCE

    def summary(self) -> Json:
        return {
            "passed": self.passed,
            "trials": self.truth.size,
            "covered": int(self.covered.sum()),
            "coverage": float(self.covered.mean()) if self.truth.size else None,
            "coverage_wilson95": self.wilson95,
            "median_width": float(np.median(self.upper - self.lower)) if self.truth.size else None,
            "interpolation_error_weight": self.error_weight,
        }


def _folds(target: FloatArray) -> list[BoolArray]:
    """Hold out whole inner values of the target, so that no neighbour gives the answer away."""
    nodes, place = np.unique(target, return_inverse=True)
    count = min(len(nodes) - 2, _MAX_FOLDS)
    inner = (place > 0) & (place < len(nodes) - 1)
    return [inner & (place % count == fold) for fold in range(count)]


def _prior_volumes(grid: BinnedGrid) -> FloatArray:
    """Return each model's share of the prior, so that dense and outer nodes are not over-represented."""
    volumes = np.ones(len(grid.spectra))
    for values in filter(lambda values: not is_categorical(values), grid.axes.values()):
        nodes, place = np.unique(values, return_inverse=True)
        volumes *= (np.append(nodes[1:], nodes[-1]) - np.append(nodes[0], nodes[:-1]))[place] / np.ptp(nodes)
    return volumes


def _attempt(problem: Problem, grid: BinnedGrid, attempt: int) -> SelfTest:
    settings = problem.settings
    weight = ERROR_WEIGHTS[attempt]
    folds = [
        held
        for held in _folds(grid.axes[settings.target])
        if all(len(set(values[~held].tolist())) > 1 for values in grid.axes.values())
    ]

    volumes = _prior_volumes(grid)

    def recover(fold: int) -> FloatArray:
        count = -(-TRIALS // len(folds))
        stream = _FIRST_STREAM + ((attempt * _MAX_FOLDS + fold) << 16)
        held = np.flatnonzero(folds[fold])
        cumulative = np.cumsum(volumes[held])
        uniform = kernels.standard_uniform(count, seed=settings.seed, stream=stream)
        chosen = held[np.searchsorted(cumulative, (np.arange(count) + uniform) / count * cumulative[-1])]
        noise = problem.data.colour(
            kernels.standard_normal((count, len(problem.data)), seed=settings.seed, stream=stream + 1)
        )
        depths = grid.spectra[chosen] + noise
        trials = np.tile(grid.axes[settings.target][chosen], (4, 1))
        for model, rows in GridModels(problem, grid, error_weight=weight, without=folds[fold]).grouped(
            depths
        ):
            runs = model.sample(
                depths[rows], _EFFORT, [0], settings.seed, [stream + 2 + row for row in rows.tolist()]
            )
            for row, run in zip(rows, runs, strict=True):
                found = interval_of(run["samples"][..., 0], model.free[0].bounds, settings.level)
                trials[1:, row] = found.estimate, found.lower, found.upper
        return trials

    trials = [np.empty((4, 0)), *run_tasks(recover, range(len(folds)), "self-test", locally="serial")]
    truth, estimate, lower, upper = np.concatenate(trials, axis=1)
    return SelfTest(truth, estimate, lower, upper, settings.level, weight)


def run_self_test(problem: Problem, grid: BinnedGrid) -> SelfTest:
    """Each attempt has fresh models and noise. If none passes, the last is returned."""
    for attempt in range(len(ERROR_WEIGHTS) if problem.settings.interpolation_error else 1):
        result = _attempt(problem, grid, attempt)
        if result.passed or not result.truth.size:
            break
    return result
