"""Each bin given all the others. With `g = P r` for the precision `P`, it misses by `g / P_ii`."""

from dataclasses import astuple

import numpy as np

from tierra.arrays import FloatArray, IndexArray
from tierra.fitting.likelihood.model import Model
from tierra.fitting.likelihood.precision import Precision
from tierra.fitting.posterior.leave_one_out import LeaveOneOut, leave_one_out
from tierra.tasks import run_tasks

# A segment's only bin has no prediction at all, since its offset is free.
_SMALLEST_PRECISION = 1e-12
_BINS_AT_ONCE = 512


class Pointwise:
    def __init__(self, model: Model, precision: Precision) -> None:
        self._data = model.data
        self._precision = precision
        self._group = np.argmax(model.projection.reduction.members, axis=0)
        self._amounts, self._rows = precision.noise()
        self._pulls = self._data.whiten(self._rows, transposed=True)
        self._diagonal = self._data.precision_diagonal

    def mean_corrected(self) -> FloatArray:
        """`[bins]`: the model plus the expected offsets, discrepancy, band and own error."""
        inflated = (1 / self._precision.inverse_inflation).T @ self._amounts / len(self._amounts)
        by_group = self._data.colour(inflated @ self._rows)
        return np.asarray(self._data.depth - by_group[self._group, np.arange(len(self._data))])

    def log_density(self, bins: IndexArray) -> FloatArray:
        """`[points, bins]`, of each bin given all the others."""
        pulls = self._pulls[:, bins]
        diagonal = self._diagonal[bins] - self._precision.lost_from_diagonal(
            pulls[len(self._precision.rows) :]
        )
        diagonal = np.maximum(diagonal, _SMALLEST_PRECISION * self._diagonal[bins])
        inflated = diagonal * self._precision.inverse_inflation[:, self._group[bins]] ** 2
        return np.asarray((np.log(inflated / (2 * np.pi)) - (self._amounts @ pulls) ** 2 / diagonal) / 2)

    def leave_one_out(self, target: FloatArray) -> LeaveOneOut:
        count = len(self._data)
        chunks = np.split(np.arange(count), range(_BINS_AT_ONCE, count, _BINS_AT_ONCE))
        parts = run_tasks(
            lambda bins: leave_one_out(self.log_density(bins), target), chunks, "leaving out bins"
        )
        return LeaveOneOut(*map(np.concatenate, zip(*map(astuple, parts), strict=True)))
