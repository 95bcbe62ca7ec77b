"""The data, the fitted model and the residuals."""

import math
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tierra.arrays import BoolArray, FloatArray, IndexArray, as_integer
from tierra.fitting.inputs.data import Data
from tierra.fitting.results import Fit, Verdict
from tierra.report.drawing import COLOURS, DEPTH_LABEL, TWO_COLUMNS, label, new_figure, wavelength_axis
from tierra.report.names import data_set_names

_MOST_POINTS = 200
_MOST_UNMERGED = 400
_FEWEST_POINTS = 30
# Each point's error should be this share of the best model's range.
_ERROR_IN_FEATURES = 1 / 6
# So many characters of the legend fit across the figure, with each entry's line counted as eight.
_LEGEND_CHARACTERS = 130
# A gap this many bins wide is not merged across.
_GAP = 3


@dataclass(frozen=True)
class _Merged:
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


def _points_for(fit: Fit) -> int | None:
    """Return how many points show the features through the noise, or None if the bins themselves do."""
    data = fit.model.data
    features = np.ptp(data.centred(fit.best_model))
    wanted = max((_ERROR_IN_FEATURES * features) ** 2 * np.sum(data.sigma**-2), _FEWEST_POINTS)
    if len(data) <= min(2 * wanted, _MOST_UNMERGED):
        return None
    return int(min(wanted, _MOST_POINTS))


def _merged(data: Data, shown: BoolArray, points: int | None) -> _Merged:
    """Merge the bins of a segment that share a step in ln(wavelength)."""
    bins = np.flatnonzero(shown)
    if points is None or points >= len(data):
        return _Merged(list(bins[:, None]), data)
    bins = bins[np.argsort(data.segment[bins], kind="stable")]
    position = np.log(data.wavelength / data.wavelength.min())
    step = np.floor(position[bins] / position.max() * points * (1 - 1e-9))
    is_gap = data.lower[bins[1:]] - data.upper[bins[:-1]] > _GAP * (data.upper - data.lower)[bins[1:]]
    starts = (np.diff(step) != 0) | (np.diff(data.segment[bins]) != 0) | is_gap
    return _Merged(np.split(bins, np.flatnonzero(starts) + 1), data)


def draw_points(axes: Axes, fit: Fit, bins: int | None, *, grey: bool = False) -> list[tuple[_Merged, Any]]:
    """Draw the data without their offsets, and return each data set's points with their style."""
    data = fit.model.data
    points = _points_for(fit) if bins is None else as_integer("bins", bins, 2)
    names = data_set_names(data)
    levelled = data.depth - (fit.best_offsets - fit.best_offsets[0])[data.segment]
    colours = COLOURS if len(names) > 1 and not grey else ["0.65" if grey else "0.45"]
    drawn = []
    for (part, shown), colour, marker in zip(data.parts.items(), cycle(colours), cycle("osD^v<>")):
        merged = _merged(data, shown, points)
        lower, upper = merged.edges
        name = label(names[part], 34) + (", rebinned" if len(merged.runs) < shown.sum() else "")
        style: Any = {"marker": marker, "ms": 2, "ls": "none", "color": colour}
        values = ((lower + upper) / 2, merged.mean(levelled) * 1e6, merged.sigma * 1e6, (upper - lower) / 2)
        axes.errorbar(*values, lw=0.6, label=None if grey else name, **style)
        drawn.append((merged, style))
    return drawn


def _legend_columns(axes: Axes) -> int:
    lengths = sorted((len(name) + 8 for name in axes.get_legend_handles_labels()[1]), reverse=True)
    return max(int(np.sum(np.cumsum(lengths[:4]) <= _LEGEND_CHARACTERS)), 1)


def spectrum_figure(result: Verdict, bins: int | None = None) -> Figure:
    """Of the most probable grid, with every segment moved to the level of the first."""
    fit = result.ranked[0]
    data = fit.model.data
    level = fit.settings.level
    wavelength, best, draws = fit.smooth_model
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
    with new_figure((TWO_COLUMNS, 4.2)) as figure:
        top, bottom = figure.subplots(2, sharex=True, height_ratios=[3, 1])
        top.plot(wavelength, best * 1e6, color="black", lw=0.9, label="Best model", zorder=4)
        top.fill_between(wavelength, low * 1e6, high * 1e6, color="0.8", lw=0, label=f"{level:.0%} band")
        for merged, style in draw_points(top, fit, bins):
            misses = merged.mean(data.depth - fit.best_model) / merged.sigma
            bottom.plot(merged.edges.mean(axis=0), misses, **style)
        bottom.axhspan(-1, 1, color="0.92", zorder=0)
        bottom.axhline(0, color="black", lw=0.6)
        bottom.set_ylabel("Residual (σ)")
        top.set_ylabel(DEPTH_LABEL)
        columns = _legend_columns(top)
        figure.legend(loc="outside upper center", ncols=columns)
        figure.set_figheight(4.05 + 0.15 * math.ceil((len(data.parts) + 2) / columns))
        wavelength_axis(bottom, data.lower.min(), data.upper.max())
    return figure
