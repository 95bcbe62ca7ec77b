"""A fit's figures, each as PNG and PDF."""

from collections.abc import Callable
from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from tierra.arrays import FloatArray, IndexArray
from tierra.fitting.diagnostics.leave_one_out import RELIABLE_K
from tierra.fitting.priors import Parameter
from tierra.fitting.results import Comparison, Fit, fits_of
from tierra.fitting.summaries import Summary
from tierra.report import words
from tierra.report.drawing import COLOURS, DEPTH_LABEL, label, new_figure, wavelength_axis
from tierra.tasks import run_tasks

_CORNER_SIZE = 8
_CORNER_BINS = 28


def _title(parameter: Parameter) -> str:
    unit = f" ({parameter.unit})" if parameter.unit else ""
    return label(parameter.label + unit, 26)


def _unbroken_runs(fit: Fit) -> list[IndexArray]:
    """Return each segment's bins, split at its gaps so that no line crosses one."""
    data = fit.model.data
    runs = []
    for segment in range(len(data.segments)):
        bins = np.flatnonzero(data.segment == segment)
        widths = (data.upper - data.lower)[bins]
        gaps = data.lower[bins[1:]] - data.upper[bins[:-1]] > 3 * np.minimum(widths[1:], widths[:-1])
        runs += np.split(bins, np.flatnonzero(gaps) + 1)
    return runs


def _spectrum(result: Fit | Comparison, *paths: Path) -> None:
    fit = fits_of(result)[0]
    data = fit.model.data
    level = fit.settings.level
    x = fit.model.data.wavelength
    offsets = fit.best_offsets[data.segment]
    offsets -= np.median(offsets)
    low, high = (
        np.quantile(fit.pointwise.model(np.arange(len(data))), [(1 - level) / 2, (1 + level) / 2], axis=0)
        - offsets
    ) * 1e6
    best = (fit.best_model - offsets) * 1e6
    corrected = (fit.corrected_model - offsets) * 1e6
    with new_figure((7.2, 4.6), *paths) as figure:
        top, bottom = figure.subplots(2, sharex=True, height_ratios=[3, 1])
        for at, bins in enumerate(_unbroken_runs(fit)):
            names = [f"{level:.0%} band", "best model", "with discrepancy"] if at == 0 else [None] * 3
            top.fill_between(
                x[bins], low[bins], high[bins], color=COLOURS[0], alpha=0.3, lw=0, label=names[0], zorder=3
            )
            top.plot(x[bins], best[bins], color=COLOURS[0], lw=1.1, label=names[1], zorder=4)
            top.plot(x[bins], corrected[bins], color="black", lw=0.7, ls="--", label=names[2], zorder=5)
        colours = cycle(COLOURS[1:] if len(data.segments) > 1 else ["0.4"])
        for (at, segment), colour in zip(enumerate(data.segments), colours, strict=False):
            bins = data.segment == at
            marker = "os^D"[at // (len(COLOURS) - 1)]
            top.errorbar(
                x[bins],
                (data.depth - offsets)[bins] * 1e6,
                data.sigma[bins] * 1e6,
                fmt=marker,
                ms=2,
                lw=0.5,
                alpha=0.8,
                color=colour,
                label=label(segment, 34),
            )
            bottom.plot(
                x[bins], ((data.depth - fit.best_model) / data.sigma)[bins], marker, ms=2, color=colour
            )
        bottom.axhspan(-1, 1, color="0.9", zorder=0)
        bottom.axhline(0, color=COLOURS[0], lw=0.8)
        bottom.set_ylabel("Residual (σ)")
        top.set_ylabel(DEPTH_LABEL)
        figure.legend(loc="outside upper center", ncols=4 if len(data.segments) == 1 else 3, fontsize=8)
        wavelength_axis(bottom, data.lower.min(), data.upper.max())


def _contours(axes: Axes, x: FloatArray, y: FloatArray, edges: tuple[FloatArray, FloatArray]) -> None:
    blur = np.exp(-0.5 * np.subtract.outer(np.arange(_CORNER_BINS), np.arange(_CORNER_BINS)) ** 2 / 1.2**2)
    blur /= blur.sum(axis=1, keepdims=True)
    density = blur @ np.histogram2d(x, y, edges)[0] @ blur.T
    ordered = np.sort(density, axis=None)
    levels = np.unique(
        [
            *ordered[np.searchsorted(np.cumsum(ordered), np.array([0.05, 0.32]) * ordered.sum())],
            1.01 * ordered[-1],
        ]
    )
    points = [np.concatenate([edge[:1], (edge[1:] + edge[:-1]) / 2, edge[-1:]]) for edge in edges]
    axes.contourf(*points, np.pad(density, 1, "edge").T, levels, colors=["#b3d5e8", COLOURS[0]])


def _histogram_edges(parameter: Parameter, draws: FloatArray) -> FloatArray:
    low, high = parameter.bounds if parameter.categories else np.quantile(draws, [0.0005, 0.9995])
    return np.linspace(low, max(high, low + 1e-9), _CORNER_BINS + 1)


def _marginal(axes: Axes, draws: FloatArray, edges: FloatArray, summary: Summary) -> None:
    axes.stairs(np.histogram(draws, edges)[0], edges, color=COLOURS[0], fill=True, alpha=0.5)
    if "median" in summary:
        for key in ("lower", "median", "upper"):
            axes.axvline(summary[key], color="0.25", ls="--", lw=0.7)
        axes.set_title(words.summary_text(summary), fontsize=7.5, y=1)


def _label_axis(axis: Axis, parameter: Parameter, *, outer: bool) -> None:
    if not outer:
        axis.set_ticks([])
        return
    axis.set_label_text(_title(parameter), fontsize=8)
    if parameter.categories:
        names = [label(name, 10) for name in parameter.categories]
        axis.set_ticks(np.arange(len(names)) + 0.5, names)
    else:
        axis.set_major_locator(MaxNLocator(3, prune="upper"))


def _corner(result: Fit | Comparison, *paths: Path) -> None:
    fit = fits_of(result)[0]
    shown = [parameter for parameter in fit.model.free if parameter.in_corner][:_CORNER_SIZE]
    draws = [fit.draws[fit.model.free.index(parameter)].ravel() for parameter in shown]
    edges = [_histogram_edges(parameter, values) for parameter, values in zip(shown, draws, strict=True)]
    summaries = [fit.summaries[parameter.name] for parameter in shown]
    count = len(shown)
    side = max(1.25 * count, 2.5) + 1.1
    with new_figure((side, side), *paths, layout=None) as figure:
        cells = figure.add_gridspec(
            count,
            count,
            left=0.85 / side,
            bottom=0.8 / side,
            right=1 - 0.15 / side,
            top=1 - 0.3 / side,
            wspace=0.07,
            hspace=0.07,
        )
        for row, column in np.argwhere(np.tri(count)).tolist():
            axes = figure.add_subplot(cells[row, column], xlim=edges[column][[0, -1]])
            if row == column:
                _marginal(axes, draws[row], edges[row], summaries[row])
            else:
                _contours(axes, draws[column], draws[row], (edges[column], edges[row]))
            _label_axis(axes.xaxis, shown[column], outer=row == count - 1)
            _label_axis(axes.yaxis, shown[row], outer=column == 0 and row > 0)
            axes.tick_params(labelsize=7)


def _self_test(result: Fit | Comparison, *paths: Path) -> None:
    fit = fits_of(result)[0]
    test = fit.self_test
    name = _title(fit.model.free[0])
    assert test is not None
    order = np.lexsort([test.estimate, test.truth])
    with new_figure((7.2, 3.2), *paths) as figure:
        axes = figure.subplots()
        trial = np.argsort(order)
        for keep, colour, text in (
            (test.covered, COLOURS[0], "covers"),
            (~test.covered, COLOURS[1], "misses"),
        ):
            axes.vlines(
                trial[keep], test.lower[keep], test.upper[keep], color=colour, lw=2, label=f"interval {text}"
            )
        axes.plot(trial, test.truth, "_", color="black", ms=5, label="truth")
        axes.set(xlabel="Held-out trial", ylabel=name)
        axes.set_title(
            f"Covered {words.proportion(int(test.covered.sum()), trial.size, test.wilson95)} at a "
            f"level of {test.level:.0%}",
            fontsize=9,
        )
        axes.legend(loc="upper left")


def _influence(result: Fit | Comparison, *paths: Path) -> None:
    fit = fits_of(result)[0]
    data = fit.model.data
    loo = fit.leave_one_out
    colours = np.where(loo.pareto_k > RELIABLE_K, COLOURS[1], COLOURS[0]).tolist()
    with new_figure((7.2, 3.6), *paths) as figure:
        top, bottom = figure.subplots(2, sharex=True)
        top.vlines(data.wavelength, 0, loo.target_shift, colors=colours, lw=1.2)
        top.axhline(0, color="0.5", lw=0.6)
        top.set_ylabel(f"Shift without the bin\nin {_title(fit.model.free[0])}", fontsize=8)
        bottom.scatter(data.wavelength, loo.pareto_k, s=5, c=colours)
        bottom.axhline(RELIABLE_K, color="0.3", ls="--", lw=0.8)
        bottom.set_ylabel("Pareto k")
        wavelength_axis(bottom, data.lower.min(), data.upper.max())


def _comparison(result: Fit | Comparison, *paths: Path) -> None:
    rows = [("all data", result.interval, "black")]
    if isinstance(result, Comparison):
        rows = [("average of the grids", result.interval, "black")]
        for fit in fits_of(result):
            rows.append(
                (f"{label(fit.name)} (weight {result.weights[fit.name]:.2f})", fit.interval, COLOURS[0])
            )
    rows += [(f"without {label(name)}", interval, COLOURS[1]) for name, interval in result.without.items()]
    with new_figure((7.2, 0.9 + 0.32 * len(rows)), *paths) as figure:
        axes = figure.subplots()
        axes.axvspan(result.lower, result.upper, color="0.92")
        for at, (_, interval, colour) in enumerate(rows):
            axes.plot(
                [interval.lower, interval.estimate, interval.upper],
                [at] * 3,
                "o-",
                markevery=[1],
                color=colour,
            )
        axes.set_yticks(range(len(rows)), [row[0] for row in rows])
        axes.set(xlabel=_title(fits_of(result)[0].model.free[0]), ylim=(len(rows) - 0.5, -0.5))


_DRAWERS: dict[str, Callable[..., None]] = {
    "corner": _corner,
    "spectrum": _spectrum,
    "influence": _influence,
    "self_test": _self_test,
    "comparison": _comparison,
}


def _draw(task: tuple[str, Fit | Comparison, Path]) -> bytes:
    name, result, folder = task
    _DRAWERS[name](result, folder / f"{name}.png", folder / f"{name}.pdf")
    return (folder / f"{name}.png").read_bytes()


def draw_all(result: Fit | Comparison, folder: Path) -> dict[str, bytes]:
    """Write the figures that apply into `folder`, and return each one's PNG."""
    test = fits_of(result)[0].self_test
    applies = {
        "self_test": test is not None and test.truth.size,
        "comparison": isinstance(result, Comparison) or result.without,
    }
    names = [name for name in _DRAWERS if applies.get(name, True)]
    drawn = list(run_tasks(_draw, [(name, result, folder) for name in names], "drawing", locally="processes"))
    return dict(zip(names, drawn, strict=True))
