"""Bins merged for a figure, until the features show through the noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from tierra.arrays import BoolArray, FloatArray, IndexArray, as_integer
from tierra.fitting.inputs.data import Data

_MOST_POINTS = 200
_MOST_UNMERGED = 400
_FEWEST_POINTS = 30
# Each point's error should be this share of the best model's range.
_ERROR_IN_FEATURES = 1 / 6
# A gap this many bins wide is not merged across.
_GAP = 3


@dataclass(frozen=True)
class Merged:
    """Runs of neighbouring bins, each shown as one point."""

    runs: list[IndexArray]
    data: Data

    def _weights(self, run: IndexArray) -> FloatArray:
        return np.asarray(self.data.sigma[run] ** -2 / np.sum(self.data.sigma[run] ** -2))

    def mean(self, values: FloatArray) -> FloatArray:
        return np.array([self._weights(run) @ values[run] for run in self.runs])

    def _variance(self, run: IndexArray) -> float:
        source = self.data.source[run[0]]
        covariance = self.data.spectra[source].covariance
        if covariance is None:
            return float(1 / np.sum(self.data.sigma[run] ** -2))
        own = run - np.argmax(self.data.source == source)
        return float(self._weights(run) @ covariance[np.ix_(own, own)] @ self._weights(run))

    @property
    def sigma(self) -> FloatArray:
        return np.sqrt([self._variance(run) for run in self.runs])

    @property
    def edges(self) -> FloatArray:
        return np.array([[self.data.lower[run].min(), self.data.upper[run].max()] for run in self.runs]).T

    def draw(self, axes: Axes, depth: FloatArray, **style: Any) -> None:
        lower, upper = self.edges
        in_ppm = (self.mean(depth) * 1e6, self.sigma * 1e6)
        axes.errorbar((lower + upper) / 2, *in_ppm, (upper - lower) / 2, lw=0.6, **style)


def points_for(data: Data, model: FloatArray, asked: int | None) -> int | None:
    """Return how many points show the features through the noise, or None if the bins themselves do."""
    if asked is not None:
        return as_integer("bins", asked, 2)
    features = np.ptp(data.centred(model))
    wanted = max((_ERROR_IN_FEATURES * features) ** 2 * np.sum(data.sigma**-2), _FEWEST_POINTS)
    if len(data) <= min(2 * wanted, _MOST_UNMERGED):
        return None
    return int(min(wanted, _MOST_POINTS))


def merged_bins(data: Data, shown: BoolArray, points: int | None) -> Merged:
    """Merge the bins of a segment that share a step in ln(wavelength)."""
    bins = np.flatnonzero(shown)
    if points is None or points >= len(data):
        return Merged(list(bins[:, None]), data)
    bins = bins[np.argsort(data.segment[bins], kind="stable")]
    position = np.log(data.wavelength / data.wavelength.min())
    step = np.floor(position[bins] / position.max() * points * (1 - 1e-9))
    is_gap = data.lower[bins[1:]] - data.upper[bins[:-1]] > _GAP * (data.upper - data.lower)[bins[1:]]
    starts = (np.diff(step) != 0) | (np.diff(data.segment[bins]) != 0) | is_gap
    return Merged(np.split(bins, np.flatnonzero(starts) + 1), data)
