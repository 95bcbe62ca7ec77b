"""`tierra inspect`: say how a spectrum or a grid was read."""

import itertools
import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from tierra.arrays import FloatArray, Json, PathLike
from tierra.errors import InputError, about
from tierra.grid import Bins, Grid
from tierra.io.containers import is_container, open_container
from tierra.io.cube import depth_cube
from tierra.io.documents import require_file
from tierra.io.grids import read_grid
from tierra.io.outputs import new_file
from tierra.io.spectra import read_spectrum
from tierra.lattice import Lattice
from tierra.spectrum import Spectrum

GRID_ONLY_OPTIONS = {"pattern", "parameters", "metallicity", "carbon_to_oxygen"}
_LISTED = 20
_COMPARISON_BINS = 100
_JWST_MICRONS = (0.5, 14.0)


def _is_grid(path: Path) -> bool:
    if path.is_dir():
        return True
    require_file(path, 1 << 50)
    with path.open("rb") as stream:
        start = stream.read(1 << 14)
    if is_container(start):
        with open_container(path) as container:
            has_errors = any("err" in name or "unc" in name for name in container.variables)
            return depth_cube(container) is not None or (
                "planet_params" in container.attributes and not has_errors
            )
    if start.startswith(b"PK"):
        return zipfile.is_zipfile(path) and path.suffix.lower() not in (".xlsx", ".ods", ".npz")
    # A parameter table names the files beside it, outside its comments.
    rows = b"\n".join(line for line in start.splitlines() if not line.startswith(b"#"))
    return sum(other.name.encode(errors="replace") in rows for other in path.parent.glob("*.*")) > 2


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
    low = grid.coverage[:, 0].max()
    high = grid.coverage[:, 1].min()
    if max(low, _JWST_MICRONS[0]) < min(high, _JWST_MICRONS[1]):
        low = max(low, _JWST_MICRONS[0])
        high = min(high, _JWST_MICRONS[1])
    if not 0 < low < high:
        raise InputError("the models share no wavelength range with finite depths")
    edges = np.geomspace(low, high, _COMPARISON_BINS + 1).clip(low, high)
    return np.sqrt(edges[1:] * edges[:-1]), grid.binned(Bins(edges[:-1], edges[1:]))[:, 0]


def _grid_facts(grid: Grid, lattice: Lattice, outliers: dict[int, float]) -> Json:
    duplicates = lattice.duplicates()
    coverage = grid.coverage
    return {
        "kind": "grid",
        "summary": f"{len(grid)} models ({grid.reading['kind'] if grid.reading else 'arrays'})",
        "models": len(grid),
        "axes": {name: nodes.tolist() for name, nodes in zip(lattice.names, lattice.nodes, strict=True)},
        "units": grid.units,
        "fixed": grid.fixed,
        "nodes": lattice.size,
        "missing_nodes": lattice.size - len(grid) + sum(len(group) - 1 for group in duplicates),
        "missing_examples": list(itertools.islice(lattice.missing(), _LISTED)),
        "duplicates": [[grid.ids[model] for model in group] for group in duplicates],
        "wavelength_range_um": [float(np.nanmax(coverage[:, 0])), float(np.nanmin(coverage[:, 1]))],
        "points": [int(coverage[:, 2].min()), int(coverage[:, 2].max())],
        "outliers": {
            grid.ids[model]: miss for model, miss in sorted(outliers.items(), key=lambda item: -item[1])
        },
    }


def inspect(path: PathLike, *, figure: PathLike | None = None, **options: Any) -> Json:
    """Return how a spectrum or grid was read, and draw it to the new file `figure`.

    `options` are those of `read_spectrum` or `read_grid`. Outliers map a model's ID to its rms miss.
    """
    with ExitStack() as stack:
        staged = None if figure is None else stack.enter_context(new_file(figure))
        if staged:
            from tierra.report import input_figures
        with about(path):
            is_grid = bool(GRID_ONLY_OPTIONS & options.keys()) or _is_grid(Path(path))
        if unused := options.keys() - (
            GRID_ONLY_OPTIONS | {"wavelength_unit", "depth_unit"} if is_grid else options
        ):
            raise InputError(f"{path} is a grid, to which --{unused.pop().replace('_', '-')} does not apply")
        if not is_grid:
            spectrum = read_spectrum(path, **options)
            if staged:
                input_figures.draw_spectrum(spectrum, staged)
            return _spectrum_facts(spectrum)
        grid = read_grid(path, **options)
        lattice = Lattice(grid.parameters, len(grid))
        problem = None
        with about(path):
            grid.coverage  # noqa: B018
            try:
                wavelength, spectra = _comparison(grid)
            except InputError as error:
                if staged:
                    raise
                problem = str(error)
        outliers = {} if problem else lattice.outliers(spectra)
        if staged:
            input_figures.draw_grid(grid, wavelength, spectra, list(outliers), staged)
        return _grid_facts(grid, lattice, outliers) | {
            "not_compared": problem,
            "median_depth": None if problem else float(np.median(spectra)),
        }
