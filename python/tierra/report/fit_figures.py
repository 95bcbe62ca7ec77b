"""A fit's figures, each as PNG and PDF: those that check it are drawn here."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from tierra.fitting.findings.gathered import Findings
from tierra.fitting.posterior.leave_one_out import RELIABLE_K
from tierra.fitting.results import Verdict
from tierra.prose import symbol
from tierra.report import words
from tierra.report.drawing import COLOURS, TWO_COLUMNS, label, new_figure, save, wavelength_axis
from tierra.report.finding_figures import contributions_figure, exclusion_figure
from tierra.report.names import data_set_names
from tierra.report.posterior_figures import corner_figure, posterior_figure, title_of
from tierra.report.quantities import quantities
from tierra.report.spectrum_figure import spectrum_figure
from tierra.tasks import run_tasks

_MOST_BINS_SHOWN = 1000
# A limit is an arrow from its one end.
_MARKERS = {"measurement": "o", "lower_limit": ">", "upper_limit": "<", "unconstrained": ""}


def _target_title(result: Verdict) -> str:
    return title_of(quantities(result.ranked[0])[0])


def _self_test(result: Verdict) -> Figure:
    fit = result.ranked[0]
    test = fit.self_test
    assert test is not None
    name = f"${symbol(test.axis)}$" if symbol(test.axis) else label(test.axis)
    order = np.lexsort([test.estimate, test.truth])
    with new_figure((TWO_COLUMNS, 3.2)) as figure:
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
    return figure


def _influence(result: Verdict) -> Figure:
    fit = result.ranked[0]
    data = fit.model.data
    loo = fit.leave_one_out
    shown = np.argsort(-np.abs(loo.target_shift))[:_MOST_BINS_SHOWN]
    colours = np.where(loo.pareto_k[shown] > RELIABLE_K, COLOURS[1], COLOURS[0]).tolist()
    with new_figure((TWO_COLUMNS, 3.6)) as figure:
        top, bottom = figure.subplots(2, sharex=True)
        top.vlines(data.wavelength[shown], 0, loo.target_shift[shown], colors=colours, lw=1.2)
        top.axhline(0, color="0.5", lw=0.6)
        top.set_ylabel(f"Shift without the bin\nin {_target_title(result)}", fontsize=8)
        bottom.scatter(data.wavelength[shown], loo.pareto_k[shown], s=5, c=colours)
        bottom.axhline(RELIABLE_K, color="0.3", ls="--", lw=0.8)
        bottom.set_ylabel("Pareto k")
        wavelength_axis(bottom, data.lower.min(), data.upper.max())
    return figure


def _comparison(result: Verdict) -> Figure:
    rows = [("all data", result.interval, "black")]
    if len(result.ranked) > 1:
        rows = [("average", result.interval, "black")]
        for fit in result.ranked:
            rows.append(
                (f"{label(fit.name)} (share {result.shares[fit.name]:.2f})", fit.interval, COLOURS[0])
            )
    names = data_set_names(result.ranked[0].model.data)
    rows += [
        (f"without {label(names[name])}", interval, COLOURS[1]) for name, interval in result.without.items()
    ]
    with new_figure((TWO_COLUMNS, 0.9 + 0.32 * len(rows))) as figure:
        axes = figure.subplots()
        axes.axvspan(result.lower, result.upper, color="0.92")
        for at, (_, interval, colour) in enumerate(rows):
            marked = {"lower_limit": interval.upper, "upper_limit": interval.lower}
            axes.plot([interval.lower, interval.upper], [at, at], color=colour)
            place = marked.get(interval.constraint, interval.estimate)
            axes.plot(place, at, marker=_MARKERS[interval.constraint], color=colour)
        axes.set_yticks(range(len(rows)), [row[0] for row in rows])
        axes.set(xlabel=_target_title(result), ylim=(len(rows) - 0.5, -0.5))
    return figure


def _drawers(result: Verdict, findings: Findings | None, bins: int | None) -> dict[str, Callable[[], Figure]]:
    """Return those of the figures that apply, the slowest first."""
    drawers: dict[str, Callable[[], Figure]] = {
        "corner": partial(corner_figure, result),
        "spectrum": partial(spectrum_figure, result, bins),
        "influence": partial(_influence, result),
    }
    if (test := result.ranked[0].self_test) and test.truth.size:
        drawers["self_test"] = partial(_self_test, result)
    drawers["posterior"] = partial(posterior_figure, result)
    if len(result.ranked) > 1 or result.without:
        drawers["comparison"] = partial(_comparison, result)
    if findings:
        drawers["exclusion"] = partial(exclusion_figure, findings.exclusion)
        if not findings.is_flat:
            drawers["contributions"] = partial(contributions_figure, findings.detections, bins)
        if findings.star:
            drawers["star"] = partial(findings.star.plot, bins)
    return drawers


def draw_all(result: Verdict, findings: Findings | None, folder: Path, bins: int | None) -> dict[str, bytes]:
    """Write the figures into `folder`, and return each one's PNG."""
    drawers = _drawers(result, findings, bins)

    def draw(name: str) -> bytes:
        save(drawers[name](), folder / f"{name}.png", folder / f"{name}.pdf")
        return (folder / f"{name}.png").read_bytes()

    drawn = list(run_tasks(draw, list(drawers), "drawing", locally="forks"))
    return dict(zip(drawers, drawn, strict=True))
