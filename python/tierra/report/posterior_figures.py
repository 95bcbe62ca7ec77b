"""The target's posterior, and the corner plot."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tierra.arrays import FloatArray
from tierra.fitting.inputs.priors import Parameter
from tierra.fitting.results import Verdict
from tierra.report.drawing import COLOURS, ONE_COLUMN, TWO_COLUMNS, label, new_figure
from tierra.report.quantities import Quantity, Quoted, quantities, quoted, unit_of

_TICK_MARGIN = 0.12
_CORNER_SIZE = 7
_BINS = 28
_PANEL_INCHES = 1.2


def title_of(quantity: Quantity) -> str:
    unit = f" ({label(unit_of(quantity.parameter), 12)})" if quantity.parameter.unit else ""
    return (f"${quantity.symbol}$" if quantity.symbol else label(quantity.label, 20)) + unit


def _value(value: Quoted) -> str:
    return f"${value.mathematics}$" if "^" in value.mathematics else label(value.text, 20)


def _edges(parameter: Parameter, draws: FloatArray) -> FloatArray:
    low, high = parameter.bounds if parameter.categories else np.quantile(draws, [0.002, 0.998])
    return np.linspace(low, max(high, low + 1e-9), _BINS + 1)


def _marginal(axes: Axes, draws: FloatArray, within_grid: FloatArray | None, edges: FloatArray) -> None:
    axes.stairs(np.histogram(draws, edges)[0], edges, color=COLOURS[0], fill=True, alpha=0.5)
    if within_grid is not None and not np.array_equal(draws, within_grid):
        heights = np.histogram(within_grid, edges)[0] * draws.size / within_grid.size
        axes.stairs(heights, edges, color=COLOURS[1], lw=1)


def posterior_figure(result: Verdict) -> Figure:
    target = quantities(result.ranked[0])[0]
    draws = result.samples[result.target.name]
    ends = {"lower_limit": [result.lower], "upper_limit": [result.upper], "unconstrained": []}
    with new_figure((ONE_COLUMN, 2.9)) as figure:
        axes = figure.subplots()
        _marginal(
            axes, draws, result.within_grid_samples[result.target.name], _edges(target.parameter, draws)
        )
        names = [
            f"Result: {_value(quoted(result.interval))}",
            f"Within {result.noun}: {_value(quoted(result.within_grid))}",
        ]
        figure.legend(axes.patches, names[: len(axes.patches)], loc="outside upper left")
        for end in ends.get(result.constraint, [result.lower, result.upper]):
            axes.axvline(end, color="0.25", ls="--", lw=0.7)
        axes.set(xlabel=title_of(target), ylabel="Posterior density", yticks=[])
    return figure


def _contours(axes: Axes, x: FloatArray, y: FloatArray, edges: tuple[FloatArray, FloatArray]) -> None:
    blur = np.exp(-0.5 * np.subtract.outer(np.arange(_BINS), np.arange(_BINS)) ** 2 / 1.2**2)
    blur /= blur.sum(axis=1, keepdims=True)
    density = blur @ np.histogram2d(x, y, edges)[0] @ blur.T
    ordered = np.sort(density, axis=None)
    outside = np.searchsorted(np.cumsum(ordered), np.array([0.05, 0.32]) * ordered.sum())
    levels = np.unique([*ordered[outside], 1.01 * ordered[-1]])
    points = [np.concatenate([edge[:1], (edge[1:] + edge[:-1]) / 2, edge[-1:]]) for edge in edges]
    axes.contourf(*points, np.pad(density, 1, "edge").T, levels, colors=["#b3d5e8", COLOURS[0]])


def _label_axis(axis: Axis, quantity: Quantity, *, outer: bool) -> None:
    if not outer:
        axis.set_visible(False)
        return
    axis.set_label_text(title_of(quantity), fontsize=7)
    axis.set_tick_params(labelsize=7)
    if categories := quantity.parameter.categories:
        axis.set_ticks(np.arange(len(categories)) + 0.5, [label(name, 10) for name in categories])
    else:
        low, high = axis.get_view_interval()
        # A label at a panel's very edge would meet its neighbour's.
        ends = low + (high - low) * np.array([_TICK_MARGIN, 1 - _TICK_MARGIN])
        ticks = MaxNLocator(3, min_n_ticks=2).tick_values(*ends)
        axis.set_ticks([tick for tick in ticks if ends[0] <= tick <= ends[1]])


def corner_figure(result: Verdict) -> Figure:
    """Of the most probable grid's axes and main nuisances."""
    fit = result.ranked[0]
    target, *others = quantities(fit)
    shown = [target, *(quantity for quantity in others if quantity.parameter.is_main)][:_CORNER_SIZE]
    draws = [fit.estimates[quantity.parameter.name].headline.draws.ravel() for quantity in shown]
    edges = [_edges(quantity.parameter, values) for quantity, values in zip(shown, draws, strict=True)]
    count = len(shown)
    side = float(np.clip(_PANEL_INCHES * count + 0.8, ONE_COLUMN, TWO_COLUMNS))
    margins = {"left": 0.65 / side, "bottom": 0.65 / side, "right": 1 - 0.1 / side, "top": 1 - 0.3 / side}
    with new_figure((side, side), layout=None) as figure:
        cells = figure.add_gridspec(count, count, wspace=0.07, hspace=0.07, **margins)
        for row, column in np.argwhere(np.tri(count)).tolist():
            axes = figure.add_subplot(cells[row, column], xlim=edges[column][[0, -1]])
            if row == column:
                parameter = shown[row].parameter
                within_grid = None if parameter.categories else fit.within_grid_samples[parameter.name]
                _marginal(axes, draws[row], within_grid, edges[row])
                axes.set_title("" if parameter.categories else _value(shown[row].value), fontsize=8, y=1)
            else:
                _contours(axes, draws[column], draws[row], (edges[column], edges[row]))
            _label_axis(axes.xaxis, shown[column], outer=row == count - 1)
            # Side by side, three long numbers are wider than a panel.
            axes.tick_params("x", labelrotation=45)
            _label_axis(axes.yaxis, shown[row], outer=column == 0 and row > 0)
        figure.align_labels()
        if count > 1 and len(patches := figure.axes[0].patches) > 1:
            figure.legend(patches, ["With the model error", f"Within {fit.noun} alone"], loc="upper right")
    return figure
