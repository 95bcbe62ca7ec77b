"""A few bins from which all the others follow, so that a sample's cost does not grow with the data.

The cloud and the star are not linear, but they are smooth: over the whole prior, the spectra span only some
tens of directions. As many well-chosen bins then fix a spectrum (empirical interpolation).
"""

from dataclasses import dataclass, replace

import numpy as np

from tierra.arrays import BoolArray, FloatArray, IndexArray
from tierra.fitting.algebra import pivots
from tierra.fitting.steps import Predictor

# What single precision leaves of a depth's distance from the baseline.
_ROUNDING = 2e-7


@dataclass(frozen=True)
class Reduction:
    """A spectrum is `constant + (its depths in bins - baseline) @ rows`. No row reaches outside its group."""

    bins: IndexArray
    rows: FloatArray
    constant: FloatArray
    group_of_row: IndexArray
    members: FloatArray
    """`[groups, bins]`: 1 for the bins that share each error inflation."""

    def on_bins(self, kept: BoolArray) -> Reduction:
        """The same few bins still carry those that are kept."""
        return replace(
            self, rows=self.rows[:, kept], constant=self.constant[kept], members=self.members[:, kept]
        )


def reduction_of(
    predictor: Predictor, points: FloatArray, sigma: FloatArray, members: FloatArray, tolerance: float
) -> Reduction:
    """Choose bins for the spectra at `points`. The root of their mean lost chi-square is `tolerance`."""
    mean = np.empty(sigma.size)
    bins: list[int] = []
    rows = []
    groups: list[int] = []
    for group, own in enumerate(map(np.flatnonzero, members)):
        white = predictor.on_bins(own).predict(points)
        white -= predictor.baseline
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
        bins = groups = [0]
        rows = [np.zeros((1, sigma.size))]
    stacked = np.vstack(rows)
    return Reduction(
        np.array(bins), stacked, predictor.baseline + mean - mean[bins] @ stacked, np.array(groups), members
    )
