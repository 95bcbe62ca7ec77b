"""Figures of a spectrum or a grid as it was read."""

from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection

from tierra.arrays import FloatArray
from tierra.grid import Grid
from tierra.lattice import is_categorical
from tierra.report.drawing import COLOURS, DEPTH_LABEL, label, new_figure, wavelength_axis
from tierra.spectrum import Spectrum

_MOST_LINES = 400


def draw_spectrum(spectrum: Spectrum, path: Path) -> None:
    with new_figure((8, 4), path) as figure:
        axes = figure.subplots()
        for segment, colour in zip(dict.fromkeys(spectrum.segment.tolist()), cycle(COLOURS)):
            part = spectrum.select(spectrum.segment == segment)
            widths = np.abs([part.wavelength - part.lower, part.upper - part.wavelength])
            axes.errorbar(
                part.wavelength,
                part.depth * 1e6,
                part.sigma * 1e6,
                widths,
                fmt="o",
                ms=2,
                lw=0.6,
                color=colour,
                label=label(segment),
            )
        if spectrum.segment[0]:
            axes.legend()
        axes.set(title=label(spectrum.name, 80), ylabel=DEPTH_LABEL)
        wavelength_axis(axes, spectrum.lower.min(), spectrum.upper.max())


def draw_grid(
    grid: Grid, wavelength: FloatArray, spectra: FloatArray, outliers: list[int], path: Path
) -> None:
    numeric = [name for name, values in grid.parameters.items() if not is_categorical(values)]
    key = "log_metallicity" if "log_metallicity" in numeric else next(iter(numeric), None)
    shown = np.unique(np.linspace(0, len(grid) - 1, _MOST_LINES).astype(int))
    with new_figure((8, 4), path) as figure:
        axes = figure.subplots()
        lines = LineCollection(
            [np.column_stack([wavelength, spectra[model] * 1e6]) for model in shown],
            linewidths=0.6,
            alpha=0.7,
        )
        axes.add_collection(lines)
        if key:
            lines.set_array(grid.parameters[key][shown])
            figure.colorbar(lines, label=label(key))
        if outliers:
            axes.plot(wavelength, spectra[outliers[:_MOST_LINES]].T * 1e6, color=COLOURS[1])[0].set_label(
                "outliers"
            )
            axes.legend()
        axes.autoscale_view()
        axes.set(title=f"{label(grid.name, 60)}: {shown.size} of {len(grid)} models", ylabel=DEPTH_LABEL)
        wavelength_axis(axes, wavelength[0], wavelength[-1])
