"""Writing a grid as one netCDF-4 cube. `io/grids/cube.py` reads it."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

import tierra
from tierra.arrays import AnyArray, FloatArray
from tierra.errors import InputError
from tierra.grid import MAX_BINNED_VALUES, Grid
from tierra.io.grids.cube import VERSION, VERSION_KEY
from tierra.io.grids.members import MAX_MEMBERS
from tierra.lattice import Lattice, without_followers


def _shared_wavelengths(grid: Grid, window: tuple[float, float]) -> FloatArray:
    """Return every model's wavelengths together, on which each is still the same broken line."""
    shared = np.empty(0)
    last = shared
    for wavelength, _ in grid.models.blocks():
        if not np.array_equal(wavelength, last):
            shared = np.union1d(shared, last := wavelength)
        if shared.size * len(grid) > MAX_BINNED_VALUES:
            raise InputError(f"a cube holds at most {MAX_BINNED_VALUES:,} depths; write fewer models")
    first = max(np.searchsorted(shared, window[0], side="right") - 1, 0)
    kept = shared[first : np.searchsorted(shared, window[1]) + 1]
    if kept.size < 2:
        raise InputError(f"the models cover {shared[0]:.4g} to {shared[-1]:.4g} micron, outside the range")
    return kept


def _add_variable(file: Any, name: str, values: AnyArray, unit: str) -> Any:
    import h5py

    if "/" in name or name in (*file, "transit_depth", "", "."):
        raise InputError(f"netCDF cannot hold a parameter named {name!r}; rename it")
    file[name] = values.astype(object).astype(h5py.string_dtype()) if values.dtype.kind == "U" else values
    if unit:
        file[name].attrs["units"] = unit
    return file[name]


def _attach(variable: Any, dimensions: list[Any]) -> None:
    for own, dimension in zip(variable.dims, dimensions, strict=True):
        own.attach_scale(dimension)


def _write_depths(variable: Any, grid: Grid, lattice: Lattice, shared: FloatArray) -> None:
    places = iter(lattice.index.tolist())
    for wavelength, depths in grid.models.blocks():
        order = np.argsort(wavelength)
        for depth in depths:
            row = np.interp(shared, wavelength[order], depth[order], left=np.nan, right=np.nan)
            variable[tuple(next(places))] = row


def cube_attributes(grid: Grid) -> dict[str, Any]:
    of_lone_model = {name: values[0].item() for name, values in grid.parameters.items() if len(grid) == 1}
    documents = {
        "planet": grid.planet and asdict(grid.planet),
        "provenance": grid.provenance,
        "holes": grid.holes,
        "fixed": grid.fixed | of_lone_model,
        "parameter_units": grid.units,
    }
    try:
        texts = {name: json.dumps(document) for name, document in documents.items()}
    except TypeError as error:
        raise InputError(f"the grid's provenance must hold only JSON values ({error})") from None
    return {VERSION_KEY: VERSION, "tierra_version": tierra.__version__, "title": grid.name, **texts}


def write_cube(grid: Grid, path: Path, window: tuple[float, float] = (0, math.inf)) -> None:
    """Write the wavelengths that cover `window`. Parameters that follow the axes become variables."""
    import h5py

    axes = without_followers(grid.parameters, "log_metallicity") if len(grid) > 1 else {"model": np.zeros(1)}
    lattice = Lattice(axes, len(grid))
    if lattice.size > MAX_MEMBERS or lattice.duplicates():
        raise InputError("a cube needs models on a lattice, one at a node; these are scattered or repeated")
    grid.models.refresh(None)
    wavelength = _shared_wavelengths(grid, window)
    # Through a Python file, because HDF5's own driver reports a full disk late, from its destructors.
    with path.open("w+b") as stream, h5py.File(stream, "w", track_order=True) as file:
        file.attrs.update(cube_attributes(grid))
        dimensions = []
        for name, nodes in [*zip(lattice.names, lattice.nodes, strict=True), ("wavelength", wavelength)]:
            dimensions.append(
                _add_variable(file, name, nodes, (grid.units | {"wavelength": "micron"}).get(name, ""))
            )
            dimensions[-1].make_scale(name)
        depth = file.create_dataset(
            "transit_depth", (*lattice.shape, wavelength.size), np.float64, fillvalue=np.nan
        )
        depth.attrs.update(units="1", _FillValue=np.nan, long_name="transit depth, (Rp/Rs)^2")
        _attach(depth, dimensions)
        _write_depths(depth, grid, lattice, wavelength)
        for name in grid.parameters if len(grid) > 1 else []:
            if name not in axes:
                values = grid.parameters[name]
                table = np.full(lattice.shape, "" if values.dtype.kind == "U" else np.nan, values.dtype)
                table[tuple(lattice.index.T)] = values
                _attach(_add_variable(file, name, table, grid.units.get(name, "")), dimensions[:-1])
