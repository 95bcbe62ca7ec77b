"""The protocol's summary figure."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from tierra.arrays import Json
from tierra.report.drawing import COLOURS, label, new_figure

_METRICS = {"rmse_dex": "RMSE (dex)", "coverage": "Coverage", "acceptance": "Acceptance"}
_MARKERS = "os<>v^x"


def _by_condition(axes: Axes, report: Json, family: str, metric: str) -> None:
    for at, (condition, summary) in enumerate(report["by_condition"].items()):
        values = [row[metric] for row in summary[family].values()]
        axes.plot(
            values,
            np.arange(len(values)) + (at - 3) * 0.09,
            _MARKERS[at],
            ms=3.5,
            color=COLOURS[at],
            label=condition,
        )
    if metric in report["config"]["gates"]:
        axes.axvline(report["config"]["gates"][metric], color="0.3", ls="--", lw=0.8, label="gate")
    axes.set_xlim(*((0, None) if metric == "rmse_dex" else (-0.04, 1.04)))
    axes.set_xlabel(f"{_METRICS[metric]}, {family} family")
    axes.grid(axis="y", color="0.92", lw=9)
    axes.set_axisbelow(True)


def draw_summary(report: Json, path: Path) -> None:
    families = list(report["summary"])
    methods = list(report["summary"]["test"])
    with new_figure((12, 0.7 + 3.3 * len(families)), path) as figure:
        panels = figure.subplots(len(families), 4, sharey=True, squeeze=False, width_ratios=[1, 1, 1, 1.5])
        for row, family in zip(panels, families, strict=True):
            for axes, metric in zip(row, _METRICS, strict=False):
                _by_condition(axes, report, family, metric)
            labels = np.array(report["states"][family]["labels"])
            order = np.argsort(labels, kind="stable")
            coverage = np.array([report["by_state"][family][method]["coverage"] for method in methods])[
                :, order
            ]
            image = row[3].imshow(coverage, aspect="auto", vmin=0, vmax=1, interpolation="nearest")
            values, starts = (
                part[:: -(-len(set(labels)) // 8)] for part in np.unique(labels[order], return_index=True)
            )
            row[3].set_xticks(starts - 0.5, [f"{value:g}" for value in values], ha="left")
            row[3].set_xlabel(f"States, in order of {label(report['config']['target'])}")
            figure.colorbar(image, label="Coverage of each state")
        panels[0, 0].set_yticks(range(len(methods)), methods)
        figure.legend(*panels[0, 1].get_legend_handles_labels(), loc="outside lower center", ncols=8)
        figure.suptitle(
            f"{label(report['config']['name'])} on {label(str(report['inputs']['grid']['archive']))}: "
            f"{report['evidence']} evidence"
        )
