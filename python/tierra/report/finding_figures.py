"""What each gas adds to the spectrum, the map of what is ruled out, and what the star can explain."""

from itertools import cycle

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from tierra.fitting.findings.exclusion import REJECTED, Exclusion
from tierra.fitting.findings.gases import Detections
from tierra.fitting.findings.star import AIR_AND_STAR, StarEvidence
from tierra.prose import formula
from tierra.report.drawing import (
    COLOURS,
    DEPTH_LABEL,
    ONE_COLUMN,
    TWO_COLUMNS,
    label,
    new_figure,
    wavelength_axis,
)
from tierra.report.merged_bins import merged_bins, points_for
from tierra.report.names import data_set_names
from tierra.report.spectrum_figure import draw_points

# A gas that adds less than this share of the features has no curve, unless it is detected.
_VISIBLE = 0.05
_SHADES = {2: "#deebf7", 3: "#9ecae1", 5: "#4292c6"}


def contributions_figure(detections: Detections, bins: int | None = None) -> Figure:
    """A gas that is not detected is dotted: the best model has it, but the data do not need it."""
    parts = detections.contributions
    data = detections.fit.model.data
    microns = parts.wavelength
    least = _VISIBLE * np.ptp(parts.total)
    shown = [
        gas
        for gas in detections
        if gas in detections.detected or np.max(parts.gases[gas] - parts.floor) > least
    ]
    with new_figure((TWO_COLUMNS, 3.6)) as figure:
        axes = figure.subplots()
        draw_points(axes, detections.fit, bins, grey=True)
        axes.plot(
            microns, parts.total * 1e6, color="black", lw=1.1, label="Best model, free chemistry", zorder=4
        )
        for gas, colour in zip(shown, cycle(COLOURS)):
            is_detected = gas in detections.detected
            name = formula(gas) + ("" if is_detected else ", not detected")
            axes.plot(
                microns, parts.gases[gas] * 1e6, "-" if is_detected else ":", color=colour, lw=1, label=name
            )
        axes.plot(microns, parts.floor * 1e6, "--", color="0.35", lw=1.1, label="Cloud, haze and continuum")
        axes.set_ylabel(DEPTH_LABEL)
        wavelength_axis(axes, data.lower.min(), data.upper.max())
        figure.legend(loc="outside upper center", ncols=4)
    return figure


def exclusion_figure(exclusion: Exclusion) -> Figure:
    places = (10**exclusion.log_metallicity, 10**exclusion.log_cloud_top)
    with new_figure((ONE_COLUMN, 3.2)) as figure:
        axes = figure.subplots()
        axes.contourf(*places, exclusion.sigma, [*_SHADES, 100], colors=list(_SHADES.values()))
        axes.contour(*places, exclusion.sigma, [REJECTED], colors="black", linewidths=1)
        axes.contour(
            *places, exclusion.usual_sigma, [REJECTED], colors=COLOURS[1], linewidths=1, linestyles="--"
        )
        axes.set(xscale="log", yscale="log", xlabel="Metallicity (× solar)", ylabel="Opaque pressure (bar)")
        axes.invert_yaxis()
        shades = [Patch(color=colour, label=f"Rejected at {sigma}σ") for sigma, colour in _SHADES.items()]
        usual = Line2D([], [], color=COLOURS[1], ls="--", lw=1, label=f"Usual test, {REJECTED:g}σ")
        if np.ptp(np.sign(exclusion.usual_sigma - REJECTED)) == 0:
            share = "all" if exclusion.usual_sigma.min() > REJECTED else "none"
            usual.set(linestyle="none", label=f"Usual test rejects {share}")
        figure.legend(handles=[*shades, usual], loc="outside upper center", ncols=2)
    return figure


def star_figure(star: StarEvidence, bins: int | None = None) -> Figure:
    """Each data set has a panel, since its spots are its own. The models are merged as the data are."""
    data = star.data
    names = data_set_names(data)
    points = points_for(data, star.best_models[AIR_AND_STAR], bins)
    with new_figure((TWO_COLUMNS, 1.2 + 1.8 * len(names))) as figure:
        panels = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
        for axes, (part, shown) in zip(panels, data.parts.items(), strict=True):
            merged_bins(data, shown, points).draw(axes, data.depth, fmt="o", ms=2, color="0.55")
            for segment in np.unique(data.segment[shown]):
                merged = merged_bins(data, shown & (data.segment == segment), points)
                microns = merged.edges.mean(axis=0)
                styles = zip(star.best_models.items(), COLOURS, cycle((":", "-")))
                for (name, depth), colour, dashes in styles:
                    ppm = merged.mean(depth) * 1e6
                    axes.plot(microns, ppm, dashes, color=colour, lw=1.1, zorder=3, label=name.capitalize())
            axes.set_ylabel(DEPTH_LABEL)
            axes.set_title(label(names[part]) if len(names) > 1 else "", fontsize=8)
        wavelength_axis(panels[-1], data.lower.min(), data.upper.max())
        curves, _ = panels[0].get_legend_handles_labels()
        figure.legend(handles=curves[: len(star.best_models)], loc="outside upper center", ncols=4)
    return figure
