"""Writing a grid as one netCDF-4 cube. `io/grids/cube.py` reads it."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

import tierra
from tierra.arrays import AnyArray, FloatArray
from tierra.errors import InputError
from tierra.grid import MAX_BINNED_VALUES, Grid
from tierra.io.grids.cube import POINT, VERSION, VERSION_KEY
from tierra.io.grids.members import MAX_MEMBERS
from tierra.lattice import Lattice, without_followers


def _covering(wavelength: FloatArray, window: tuple[float, float]) -> slice:
    """For ascending wavelengths."""
    first = max(int(np.searchsorted(wavelength, window[0], side="right")) - 1, 0)
    kept = slice(first, int(np.searchsorted(wavelength, window[1])) + 1)
    if wavelength[kept].size < 2:
        raise InputError(
            f"the models cover {wavelength[0]:.4g} to {wavelength[-1]:.4g} micron, outside the range"
        )
    return kept


def _wavelength_axis(grid: Grid, window: tuple[float, float]) -> tuple[str, AnyArray]:
    """Return every model's wavelengths together, on which each is still the same broken line.

    Where that takes more room than keeping each model's own, return the numbers of the points.
    """
    shared = np.empty(0)
    last = shared
    longest = 0
    is_shared = True
    for wavelength, _ in grid.models.blocks():
        longest = max(longest, wavelength.size)
        if is_shared and not np.array_equal(wavelength, last):
            last = wavelength
            shared = np.union1d(shared, wavelength)
            is_shared = shared.size <= 2 * longest
    if longest * len(grid) > MAX_BINNED_VALUES:
        raise InputError(f"a cube holds at most {MAX_BINNED_VALUES:,} depths; write fewer models")
    if is_shared:
        return "wavelength", shared[_covering(shared, window)]
    return POINT, np.arange(longest)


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


def _models(grid: Grid, lattice: Lattice) -> Iterator[tuple[tuple[int, ...], FloatArray, AnyArray]]:
    """Yield each model's place in the cube, and its ascending wavelengths and depths."""
    places = iter(lattice.index.tolist())
    for wavelength, depths in grid.models.blocks():
        order = np.argsort(wavelength)
        for depth in depths:
            yield tuple(next(places)), wavelength[order], depth[order]


def _add_cube(file: Any, name: str, dimensions: list[Any], **attributes: str) -> Any:
    shape = [dimension.size for dimension in dimensions]
    variable = file.create_dataset(name, shape, np.float64, fillvalue=np.nan)
    variable.attrs.update(_FillValue=np.nan, **attributes)
    _attach(variable, dimensions)
    return variable


def _write_spectra(
    file: Any, dimensions: list[Any], grid: Grid, lattice: Lattice, window: tuple[float, float]
) -> None:
    depths = _add_cube(file, "transit_depth", dimensions, units="1", long_name="transit depth, (Rp/Rs)^2")
    if "wavelength" in file:
        shared = file["wavelength"][:]
        for place, wavelength, depth in _models(grid, lattice):
            depths[place] = np.interp(shared, wavelength, depth, left=np.nan, right=np.nan)
        return
    wavelengths = _add_cube(file, "wavelength", dimensions, units="micron")
    for place, wavelength, depth in _models(grid, lattice):
        kept = _covering(wavelength, window)
        points = (*place, slice(wavelength[kept].size))
        wavelengths[points] = wavelength[kept]
        depths[points] = depth[kept]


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
    if "wavelength" in grid.parameters:
        raise InputError("netCDF cannot hold a parameter named 'wavelength'; rename it")
    if lattice.size > MAX_MEMBERS or lattice.duplicates():
        raise InputError("a cube needs models on a lattice, one at a node; these are scattered or repeated")
    grid.models.refresh(None)
    spectral_axis = _wavelength_axis(grid, window)
    # Through a Python file, because HDF5's own driver reports a full disk late, from its destructors.
    with path.open("w+b") as stream, h5py.File(stream, "w", track_order=True) as file:
        file.attrs.update(cube_attributes(grid))
        dimensions = []
        for name, nodes in [*zip(lattice.names, lattice.nodes, strict=True), spectral_axis]:
            dimensions.append(
                _add_variable(file, name, nodes, (grid.units | {"wavelength": "micron"}).get(name, ""))
            )
            dimensions[-1].make_scale(name)
        _write_spectra(file, dimensions, grid, lattice, window)
        for name in grid.parameters if len(grid) > 1 else []:
            if name not in axes:
                values = grid.parameters[name]
                table = np.full(lattice.shape, "" if values.dtype.kind == "U" else np.nan, values.dtype)
                table[tuple(lattice.index.T)] = values
                _attach(_add_variable(file, name, table, grid.units.get(name, "")), dimensions[:-1])
