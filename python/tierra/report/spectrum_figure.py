"""The data, the fitted model and the residuals."""

from dataclasses import dataclass
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tierra.arrays import BoolArray, FloatArray, IndexArray
from tierra.fitting.inputs.data import Data
from tierra.fitting.results import Fit, Verdict
from tierra.report.drawing import COLOURS, DEPTH_LABEL, TWO_COLUMNS, label, new_figure, wavelength_axis
from tierra.report.names import data_set_names

_MOST_BINS_SHOWN = 400
_BINS_WHEN_MERGED = 200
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


def _merged(data: Data, shown: BoolArray) -> _Merged:
    """Where there are too many bins, merge those of a segment that share a step in ln(wavelength)."""
    bins = np.flatnonzero(shown)
    if len(data) <= _MOST_BINS_SHOWN:
        return _Merged(list(bins[:, None]), data)
    bins = bins[np.argsort(data.segment[bins], kind="stable")]
    position = np.log(data.wavelength / data.wavelength.min())
    step = np.floor(position[bins] / position.max() * _BINS_WHEN_MERGED)
    is_gap = data.lower[bins[1:]] - data.upper[bins[:-1]] > _GAP * (data.upper - data.lower)[bins[1:]]
    starts = (np.diff(step) != 0) | (np.diff(data.segment[bins]) != 0) | is_gap
    return _Merged(np.split(bins, np.flatnonzero(starts) + 1), data)


def _draw_data(top: Axes, bottom: Axes, fit: Fit) -> None:
    data = fit.model.data
    names = data_set_names(data)
    levelled = data.depth - (fit.best_offsets - fit.best_offsets[0])[data.segment]
    colours = COLOURS if len(names) > 1 else ["0.45"]
    suffix = ", rebinned" if len(data) > _MOST_BINS_SHOWN else ""
    for (part, shown), colour, marker in zip(data.parts.items(), cycle(colours), cycle("osD^v<>")):
        merged = _merged(data, shown)
        lower, upper = merged.edges
        centre = (lower + upper) / 2
        sigma = merged.sigma
        top.errorbar(
            centre,
            merged.mean(levelled) * 1e6,
            sigma * 1e6,
            (upper - lower) / 2,
            fmt=marker,
            ms=2,
            lw=0.6,
            color=colour,
            label=label(names[part], 34) + suffix,
        )
        bottom.plot(centre, merged.mean(data.depth - fit.best_model) / sigma, marker, ms=2, color=colour)


def spectrum_figure(result: Verdict) -> Figure:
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
        _draw_data(top, bottom, fit)
        bottom.axhspan(-1, 1, color="0.92", zorder=0)
        bottom.axhline(0, color="black", lw=0.6)
        bottom.set_ylabel("Residual (σ)")
        top.set_ylabel(DEPTH_LABEL)
        figure.legend(loc="outside upper center", ncols=4)
        wavelength_axis(bottom, data.lower.min(), data.upper.max())
    return figure
