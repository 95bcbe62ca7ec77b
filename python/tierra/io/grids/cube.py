"""A whole grid in one netCDF file, with a dimension for each parameter."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tierra.arrays import FloatArray, Json
from tierra.cache import stamp_of
from tierra.errors import InputError
from tierra.grid import Block, Storage
from tierra.io.documents import require_version
from tierra.io.grids.damage import extent_of, holes_among
from tierra.io.grids.members import MAX_MEMBERS
from tierra.io.grids.opened import Opened
from tierra.io.tables import units
from tierra.io.tables.column_names import meaning_of
from tierra.io.tables.containers import Container, Variable, as_text, open_container
from tierra.planet import Planet
from tierra.provenance import hash_values

VERSION_KEY = "tierra_grid_version"
VERSION = 2
POINT = "spectral_point"
"""The last dimension of a cube in which each model has its own wavelengths."""
_VALUES_PER_READ = 1 << 21


def _slabs(variable: Variable, spectral: int, wanted: list[int] | None) -> Iterator[tuple[int, FloatArray]]:
    """Yield runs of consecutive models, by the flat index of the first, that hold any of `wanted`."""
    shape = [size for at, size in enumerate(variable.shape) if at != spectral]
    points = variable.shape[spectral]
    outer = sum(math.prod(shape[at:]) * points > _VALUES_PER_READ for at in range(1, len(shape)))
    inner = math.prod(shape[outer + 1 :])
    step = max(1, _VALUES_PER_READ // (inner * points))
    first, last = (wanted[0], wanted[-1]) if wanted else (0, math.prod(shape) - 1)
    row = first // inner
    while row <= last // inner:
        *leading, start = (int(at) for at in np.unravel_index(row, shape[: outer + 1]))
        count = min(step, shape[outer] - start, last // inner + 1 - row)
        index = [*(slice(at, at + 1) for at in leading), slice(start, start + count)]
        index += [slice(None)] * (len(shape) - outer - 1)
        index.insert(spectral, slice(None))
        yield row * inner, np.moveaxis(variable.read(tuple(index)), spectral, -1).reshape(-1, points)
        row += count


def _spectra(
    container: Container, name: str, spectral: int, shared: FloatArray | None, wanted: list[int] | None
) -> Iterator[tuple[int, FloatArray, FloatArray]]:
    """As `_slabs`, with the wavelengths. Models that each have their own come one at a time."""
    slabs = _slabs(container.variables[name], spectral, wanted)
    if shared is not None:
        yield from ((start, shared, slab) for start, slab in slabs)
        return
    own = _slabs(container.variables["wavelength"], spectral, wanted)
    for (start, slab), (_, wavelengths) in zip(slabs, own, strict=True):
        for row, wavelength in enumerate(wavelengths):
            used = np.isfinite(wavelength)
            yield start + row, wavelength[used], slab[row, used][None]


@dataclass(frozen=True)
class CubeStorage(Storage):
    ids: list[str]
    path: Path
    stamp: tuple[int, ...]
    variable: str
    spectral: int
    wavelength: FloatArray | None
    """None if each model has its own."""
    depth_unit: str
    flat: list[int]
    digests: list[str]

    def blocks(self) -> Iterator[Block]:
        if stamp_of(self.path) != self.stamp:
            raise InputError(f"{self.path} has changed since the grid was read; read it again")
        wanted = np.array(self.flat)
        with open_container(self.path) as container:
            slabs = _spectra(container, self.variable, self.spectral, self.wavelength, self.flat)
            for start, wavelength, slab in slabs:
                rows = wanted[(wanted >= start) & (wanted < start + len(slab))] - start
                if rows.size:
                    yield wavelength, units.as_fraction(slab[rows], self.depth_unit)

    def part(self, start: int, stop: int) -> CubeStorage:
        return replace(
            self, ids=self.ids[start:stop], flat=self.flat[start:stop], digests=self.digests[start:stop]
        )

    def hashes(self) -> list[str]:
        return self.digests


def _is_spectral(dimension: str) -> bool:
    return dimension == POINT or (meaning_of(dimension).quantity == "wavelength" and len(dimension) > 1)


def depth_cube(container: Container) -> Variable | None:
    """Return the variable that holds depths over wavelength and parameters, if there is one."""
    cubes = [item for item in container.variables.values() if len(item.shape) > 1]
    cubes = [item for item in cubes if any(map(_is_spectral, item.dimensions))]
    depths = [item for item in cubes if meaning_of(item.name).is_depth]
    if len(depths) > 1:
        depths = [variable for variable in depths if variable.name == "transit_depth"] or depths
    if len(depths) > 1:
        raise InputError(
            f"holds several depth cubes, {[v.name for v in depths]}; name the one to use transit_depth"
        )
    return depths[0] if depths else None


def _stated(container: Container) -> Json:
    """Return what `Grid.write` put beside the depths, as keywords of `Grid`; nothing for another's cube."""
    if VERSION_KEY not in container.attributes:
        return {}
    require_version({VERSION_KEY: np.asarray(container.attributes[VERSION_KEY]).item()}, VERSION_KEY, VERSION)
    keys = ("planet", "provenance", "holes", "fixed", "parameter_units")
    stated = {key: json.loads(as_text(container.attributes[key])) for key in keys}
    return stated | {"planet": stated["planet"] and Planet(**stated["planet"])}


def _rows(container: Container, axes: list[Variable], nodes: list[int], with_followers: bool) -> list[Json]:
    """Return the parameters at these flat indices."""
    places = np.unravel_index(nodes, [axis.shape[0] for axis in axes])
    columns = {axis.name: axis.read()[place].tolist() for axis, place in zip(axes, places, strict=True)}
    for variable in container.variables.values() if with_followers else []:
        if variable.dimensions == tuple(axis.name for axis in axes):
            columns[variable.name] = variable.read()[places].tolist()
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def _microns(axis: Variable, unit: str | None) -> FloatArray:
    values = axis.read()
    unit = unit or units.wavelength_unit(values, meaning_of(axis.name, axis.unit).unit)
    return np.asarray(values * units.MICRONS_PER[unit])


def read_cube(
    path: Path, wavelength_unit: str | None, depth_unit: str | None, verbatim: bool
) -> Opened | None:
    """A model that is all NaN is a missing node."""
    stamp = stamp_of(path)
    with open_container(path) as container:
        variable = depth_cube(container)
        if variable is None:
            return None
        stated = _stated(container)
        for dimension in variable.dimensions:
            if dimension not in container.variables:
                raise InputError(
                    f"a dimension of {variable.name} has no coordinate values: {dimension or 'unnamed'}"
                )
        spectral = max(at for at, name in enumerate(variable.dimensions) if _is_spectral(name))
        axes = [container.variables[name] for name in variable.dimensions]
        axis = axes.pop(spectral)
        if not 0 < math.prod(variable.shape) <= MAX_MEMBERS * variable.shape[spectral]:
            raise InputError(f"must hold from 1 to {MAX_MEMBERS:,} models")
        shared = None if axis.name == POINT else _microns(axis, wavelength_unit)
        digests = {}
        extents = {}
        declared = meaning_of(variable.name, variable.unit).depth_unit
        depth_unit = "fraction" if stated else depth_unit
        for start, wavelength, slab in _spectra(container, variable.name, spectral, shared, None):
            axis_digest = hash_values(wavelength)
            for row in np.flatnonzero(np.isfinite(slab).any(axis=1)).tolist():
                depth_unit = depth_unit or units.depth_unit(slab[row], declared)
                digests[start + row] = hash_values(axis_digest, depth_unit, slab[row])
                extents[f"{variable.name}[{start + row}]"] = extent_of(wavelength, slab[row])
        if depth_unit is None or not digests:
            raise InputError(f"{variable.name} holds no finite depth")
        holes = {} if verbatim or stated else holes_among(extents)
        digests = {at: digest for at, digest in digests.items() if f"{variable.name}[{at}]" not in holes}
        nodes = list(digests)
        rows = _rows(container, axes, nodes, bool(stated))
        axis_units = {item.name: item.unit for item in axes}
    ids = [f"{variable.name}[{at}]" for at in nodes]
    hashes = list(digests.values())
    cube = CubeStorage(ids, path, stamp, variable.name, spectral, shared, depth_unit, nodes, hashes)
    kind = f"a netCDF cube, depth {variable.name!r} as {depth_unit}"
    return Opened(cube, rows, [axis_units] * len(rows), kind, stated, holes)
