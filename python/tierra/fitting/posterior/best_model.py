"""The best model: the least chi-square with the errors as given, plus that of any Gaussian priors."""

from dataclasses import dataclass

import numpy as np

from tierra.arrays import FloatArray
from tierra.fitting.inputs.priors import prior_draws
from tierra.fitting.inputs.problem import Problem
from tierra.fitting.likelihood.reduction import Reduction

# The candidates do not depend on the seed, so neither does the result unless the samples know better.
_CANDIDATES = 1024
_CLIMBERS = 24
_MOST_ROUNDS = 60
_SETTLED_CHI2 = 0.002
# As a share of a parameter's range: far above single precision, and far below a grid's cell.
_DIFFERENCE = 1e-3
_DAMPINGS = np.array([0.1, 1, 10])


@dataclass(frozen=True)
class BestModel:
    point: FloatArray
    depth: FloatArray
    """With its offsets."""
    offsets: FloatArray
    """One for each of the data's free offsets."""
    chi2: float
    fitted: int
    """How many parameters shaped it, beside the free offsets."""


class _Objective:
    """Residuals whose squares sum to the chi-square, but for a constant."""

    def __init__(self, problem: Problem, reduction: Reduction) -> None:
        data = problem.data
        self._predictor = problem.predictor.on_bins(reduction.bins)
        offsets = len(data.members)
        rows = np.vstack([data.members, reduction.rows, data.centred(data.depth - reduction.constant)])
        self._triangle = np.asarray(np.linalg.qr(data.whiten(rows).T, mode="r"))[offsets:, offsets:]
        free = self._predictor.free
        self.shaping = {name for step in self._predictor.steps for name in step.parameters}
        normals = {
            at: item.normal for at, item in enumerate(free) if item.normal and item.name in self.shaping
        }
        self._gaussian = list(normals)
        self._means, self._sds = np.reshape(list(normals.values()), (-1, 2)).T
        self.low, self.high = np.reshape([(item.floor, item.bounds[1]) for item in free], (-1, 2)).T
        self.scales = self.high - self.low
        self.scales[self._gaussian] = np.minimum(self.scales[self._gaussian], 10 * self._sds)
        self.moving = np.flatnonzero([item.name in self.shaping and not item.categories for item in free])

    def __call__(self, points: FloatArray) -> FloatArray:
        flat = points.reshape(np.prod(points.shape[:-1]), -1)
        depths = self._predictor.predict(flat) - self._predictor.baseline
        misses = self._triangle[:, -1] - depths @ self._triangle[:, :-1].T
        from_priors = (flat[:, self._gaussian] - self._means) / self._sds
        return np.hstack([misses, from_priors]).reshape(*points.shape[:-1], -1)

    def best_of(self, points: FloatArray, count: int) -> FloatArray:
        points = np.clip(points, self.low, self.high)
        return np.asarray(points[np.argsort(np.sum(self(points) ** 2, axis=1))[:count]])


def _descended(objective: _Objective, points: FloatArray) -> FloatArray:
    """Levenberg and Marquardt's method, from every point at once and within the bounds."""
    moving = objective.moving
    units = np.diag(objective.scales)[moving]
    each = np.arange(len(points))
    damping = np.ones(len(points))
    residuals = objective(points)
    history = []
    for _ in range(_MOST_ROUNDS):
        nudges = np.where(points > (objective.low + objective.high) / 2, -_DIFFERENCE, _DIFFERENCE)[
            :, moving, None
        ]
        slopes = (objective(points[:, None] + nudges * units) - residuals[:, None]) / nudges
        gradient = np.einsum("nmr,nr->nm", slopes, residuals)
        is_held = np.where(
            gradient > 0, (points <= objective.low)[:, moving], (points >= objective.high)[:, moving]
        )
        slopes[is_held] = 0
        gradient[is_held] = 0

        dampings = damping[:, None] * _DAMPINGS
        curvature = (slopes @ slopes.swapaxes(1, 2))[:, None] + dampings[..., None, None] * np.eye(
            moving.size
        )
        moves = np.linalg.solve(curvature, -gradient[:, None, :, None])[..., 0] @ units
        trials = np.clip(
            points[:, None] + np.pad(moves, ((0, 0), (0, 1), (0, 0))), objective.low, objective.high
        )
        found = objective(trials)
        # The last trial stays where it is, and is chosen only if no step was short enough.
        chosen = np.argmin(np.sum(found**2, axis=2), axis=1)
        damping = np.clip(damping * np.append(_DAMPINGS, 1e3)[chosen], 1e-4, 1e15)
        points = trials[each, chosen]
        residuals = found[each, chosen]
        history.append(np.sum(residuals**2, axis=1))
        if len(history) > 3 and np.max(history[-4] - history[-1]) < _SETTLED_CHI2:
            break
    return points


def best_model(problem: Problem, reduction: Reduction, samples: FloatArray) -> BestModel:
    """The search starts from the best of the prior's points, and of the posterior's `samples`."""
    objective = _Objective(problem, reduction)
    candidates = np.vstack([problem.starts, prior_draws(problem.predictor.free, _CANDIDATES)])
    points = np.vstack([objective.best_of(candidates, _CLIMBERS), objective.best_of(samples, _CLIMBERS // 3)])
    if objective.moving.size:
        points = _descended(objective, points)
    best = objective.best_of(points, 1)
    if len(samples):
        # The noise's parameters play no part, and are given their medians.
        is_noise = [item.name not in objective.shaping for item in problem.predictor.free]
        best[0, is_noise] = np.median(samples[:, is_noise], axis=0)
    data = problem.data
    [depth] = problem.predictor.predict(best)
    design = data.whiten(data.members).T
    offsets = np.asarray(np.linalg.lstsq(design, data.whiten(data.depth - depth))[0], np.float64)
    depth += offsets @ data.members
    return BestModel(best[0], depth, offsets, float(data.chi2(data.depth - depth)), objective.moving.size)
