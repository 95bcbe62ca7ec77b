"""`tierra inspect`: say how a spectrum or a grid was read."""

import itertools
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from tierra.arrays import FloatArray, Json, PathLike
from tierra.errors import InputError, about
from tierra.grid import Bins, Grid
from tierra.io.grids.reader import is_grid, read_grid
from tierra.io.outputs import new_file
from tierra.io.spectra.reader import read_spectrum
from tierra.lattice import Lattice
from tierra.spectrum import Spectrum

GRID_ONLY_OPTIONS = {"pattern", "parameters", "metallicity", "carbon_to_oxygen", "drop", "verbatim"}
_LISTED = 20
_COMPARISON_BINS = 100
_JWST_MICRONS = (0.5, 14.0)


def _spectrum_facts(spectrum: Spectrum) -> Json:
    assert spectrum.reading is not None
    return {
        "kind": "spectrum",
        "summary": spectrum.reading.summary,
        "sha256": spectrum.reading.sha256,
        "bins": len(spectrum),
        "rows_dropped": spectrum.reading.rows_dropped,
        "wavelength_range_um": [float(spectrum.lower.min()), float(spectrum.upper.max())],
        "median_depth": float(np.median(spectrum.depth)),
        "median_sigma": float(np.median(spectrum.sigma)),
        "median_resolving_power": float(np.median(spectrum.wavelength / (spectrum.upper - spectrum.lower))),
        "segments": {
            name: int(np.sum(spectrum.segment == name))
            for name in sorted(set(spectrum.segment.tolist()))
            if name
        },
    }


def _comparison(grid: Grid) -> tuple[FloatArray, FloatArray]:
    """Bin every model alike, where JWST observes if they all reach it."""
    low = float(grid.coverage[:, 0].max())
    high = float(grid.coverage[:, 1].min())
    if max(low, _JWST_MICRONS[0]) < min(high, _JWST_MICRONS[1]):
        low = max(low, _JWST_MICRONS[0])
        high = min(high, _JWST_MICRONS[1])
    if not 0 < low < high:
        raise InputError("the models share no wavelength range with finite depths")
    edges = np.geomspace(low, high, _COMPARISON_BINS + 1).clip(low, high)
    return np.sqrt(edges[1:] * edges[:-1]), grid.binned(Bins(edges[:-1], edges[1:]))[:, 0]


def _grid_facts(grid: Grid, lattice: Lattice) -> Json:
    duplicates = lattice.duplicates()
    coverage = grid.coverage
    return {
        "kind": "grid",
        "summary": f"{len(grid)} models ({grid.reading['kind'] if grid.reading else 'arrays'})",
        "models": len(grid),
        "axes": {name: nodes.tolist() for name, nodes in zip(lattice.names, lattice.nodes, strict=True)},
        "units": grid.units,
        "fixed": grid.fixed,
        "planet": grid.planet and asdict(grid.planet),
        "holes": grid.holes,
        "nodes": lattice.size,
        "missing_nodes": lattice.size - len(grid) + sum(len(group) - 1 for group in duplicates),
        "missing_examples": list(itertools.islice(lattice.missing(), _LISTED)),
        "duplicates": [[grid.ids[model] for model in group] for group in duplicates],
        "wavelength_range_um": [float(np.nanmax(coverage[:, 0])), float(np.nanmin(coverage[:, 1]))],
        "points": [int(coverage[:, 2].min()), int(coverage[:, 2].max())],
    }


def _inspect_spectrum(path: PathLike, figure: Path | None, options: Json) -> Json:
    spectrum = read_spectrum(path, **options)
    if figure:
        from tierra.report.input_figures import draw_spectrum

        draw_spectrum(spectrum, figure)
    return _spectrum_facts(spectrum)


def _inspect_grid(path: PathLike, figure: Path | None, options: Json) -> Json:
    if unused := options.keys() - {*GRID_ONLY_OPTIONS, "wavelength_unit", "depth_unit", "name"}:
        raise InputError(f"{path} is a grid, to which `{min(unused)}=` does not apply")
    grid = read_grid(path, **options)
    lattice = Lattice(grid.parameters, len(grid))
    with about(path):
        facts = _grid_facts(grid, lattice)
        try:
            wavelength, spectra = _comparison(grid)
        except InputError as error:
            if figure:
                raise
            return facts | {"outliers": {}, "not_compared": str(error), "median_depth": None}
    outliers = lattice.outliers(spectra)
    if figure:
        from tierra.report.input_figures import draw_grid

        draw_grid(grid, wavelength, spectra, list(outliers), figure)
    worst_first = sorted(outliers, key=lambda model: -outliers[model])
    return facts | {
        "outliers": {grid.ids[model]: outliers[model] for model in worst_first},
        "not_compared": None,
        "median_depth": float(np.median(spectra)),
    }


def inspect(path: PathLike, *, figure: PathLike | None = None, **options: Any) -> Json:
    """Say how a spectrum or a grid is read.

    Args:
        path: Either; the content tells which.
        figure: A new .png, .pdf or .svg file to draw it to.
        **options: Those of `read_spectrum` or of `read_grid`.

    Returns:
        Its `kind`, a `summary` and the facts behind that, in microns and fractional depths. A grid's
        `outliers` map a model's ID to its rms miss.

    Raises:
        InputError: As the two readers do, or if `figure` exists.
    """
    with ExitStack() as stack:
        staged = None if figure is None else stack.enter_context(new_file(figure))
        with about(path):
            holds_models = bool(GRID_ONLY_OPTIONS & options.keys()) or is_grid(Path(path))
        if holds_models:
            return _inspect_grid(path, staged, options)
        return _inspect_spectrum(path, staged, options)
