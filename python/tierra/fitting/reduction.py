"""A few bins from which all the others follow, so that a sample's cost does not grow with the data.

The cloud and the star are not linear, but they are smooth: over the whole prior, the spectra span only some
tens of directions. As many well-chosen bins then fix a spectrum (empirical interpolation).
"""

from dataclasses import dataclass, replace

import numpy as np

from tierra import kernels
from tierra.arrays import BoolArray, FloatArray, IndexArray
from tierra.fitting.algebra import pivots
from tierra.fitting.forward import Forward
from tierra.fitting.priors import Parameter

_SNAPSHOTS = 512
_STREAM = 1 << 59
# What single precision leaves of a depth's distance from the level.
_ROUNDING = 2e-7


@dataclass(frozen=True)
class Reduction:
    """A spectrum is `constant + (its depths in bins - level) @ rows`. No row reaches outside its group."""

    bins: IndexArray
    rows: FloatArray
    constant: FloatArray
    group_of_row: IndexArray
    members: FloatArray
    """`[groups, bins]`: 1 for the bins that share each error inflation."""

    def on_bins(self, kept: BoolArray) -> "Reduction":
        """The same few bins still carry those that are kept."""
        return replace(
            self, rows=self.rows[:, kept], constant=self.constant[kept], members=self.members[:, kept]
        )


def prior_draws(
    free: list[Parameter], count: int = _SNAPSHOTS, seed: int = 0, stream: int = _STREAM
) -> FloatArray:
    """Return internal values, from this stream and the next."""
    shape = (count, len(free))
    low, high = np.transpose([parameter.bounds for parameter in free])
    draws = low + (high - low) * kernels.standard_uniform(shape, seed=seed, stream=stream)
    normals = kernels.standard_normal(shape, seed=seed, stream=stream + 1)
    for column, parameter in enumerate(free):
        if parameter.normal:
            draws[:, column] = parameter.normal.mean + parameter.normal.sd * normals[:, column]
    return np.asarray(np.clip(draws, low, high))


def reduction_of(
    forward: Forward, points: FloatArray, sigma: FloatArray, members: FloatArray, tolerance: float
) -> Reduction:
    """Choose bins for the spectra at `points`. The root of their mean lost chi-square is `tolerance`."""
    mean = np.empty(sigma.size)
    bins: list[int] = []
    rows = []
    groups: list[int] = []
    for group, own in enumerate(map(np.flatnonzero, members)):
        white = forward.on_bins(own).predict(points)
        white -= forward.level
        mean[own] = white.mean(axis=0)
        white /= sigma[own] * np.sqrt(len(points))
        allowed = tolerance**2 * own.size / sigma.size + _ROUNDING**2 * np.einsum("sb,sb", white, white)
        white -= white.mean(axis=0)
        chosen, weights = pivots(white, allowed)
        rows.append(np.zeros((len(chosen), sigma.size)))
        rows[-1][:, own] = weights * sigma[own] / sigma[own[chosen], None]
        bins += own[chosen].tolist()
        groups += [group] * len(chosen)
    if not bins:
        # A flat line needs none, but the kernel wants one.
        return Reduction(
            np.zeros(1, np.intp),
            np.zeros((1, sigma.size)),
            forward.level + mean,
            np.zeros(1, np.intp),
            members,
        )
    stacked = np.vstack(rows)
    return Reduction(
        np.array(bins), stacked, forward.level + mean - mean[bins] @ stacked, np.array(groups), members
    )
