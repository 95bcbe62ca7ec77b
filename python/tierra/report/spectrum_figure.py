"""The data, the fitted model and the residuals."""

import math
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tierra.fitting.results import Fit, Verdict
from tierra.report.drawing import COLOURS, DEPTH_LABEL, TWO_COLUMNS, label, new_figure, wavelength_axis
from tierra.report.merged_bins import Merged, merged_bins, points_for
from tierra.report.names import data_set_names

# So many characters of the legend fit across the figure, with each entry's line counted as eight.
_LEGEND_CHARACTERS = 130


def draw_points(axes: Axes, fit: Fit, bins: int | None, *, grey: bool = False) -> list[tuple[Merged, Any]]:
    """Draw the data without their offsets, and return each data set's points with their style."""
    data = fit.model.data
    points = points_for(data, fit.best_model, bins)
    names = data_set_names(data)
    levelled = data.depth - (fit.best_offsets - fit.best_offsets[0])[data.segment]
    colours = COLOURS if len(names) > 1 and not grey else ["0.65" if grey else "0.45"]
    drawn = []
    for (part, shown), colour, marker in zip(data.parts.items(), cycle(colours), cycle("osD^v<>")):
        merged = merged_bins(data, shown, points)
        name = label(names[part], 34) + (", rebinned" if len(merged.runs) < shown.sum() else "")
        style: Any = {"marker": marker, "ms": 2, "ls": "none", "color": colour}
        merged.draw(axes, levelled, label=None if grey else name, **style)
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
