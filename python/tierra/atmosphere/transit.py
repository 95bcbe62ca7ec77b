"""The tables of `rust/core/src/atmosphere/transit.rs`, and the spectra that it makes of them."""

import math
from functools import cached_property, partial
from weakref import WeakValueDictionary

import numpy as np

from tierra import _core
from tierra.arrays import AnyArray, FloatArray
from tierra.atmosphere import continua
from tierra.atmosphere.absorbers import Absorbers
from tierra.atmosphere.cells import Cells
from tierra.atmosphere.columns import BARS, LANES, Columns, interpolation_matrix
from tierra.atmosphere.gases import ELECTRON, HYDRIDE, POLARISABILITIES
from tierra.atmosphere.opacities import LineTable
from tierra.cache import cached_array, stamp_of
from tierra.errors import InputError
from tierra.kernel_tables import Tables
from tierra.planet import JUPITER_RADIUS_M, Planet
from tierra.provenance import hash_values

# Amagat centimetres for each bar, along a ray: from under a part in a billion of a giant's gas to all of it.
_LOG_AMOUNTS = np.arange(24) - 1.5
# Levels that a ray passes through. The next would hold a thousandth of its gas.
_REACH = 10
# The ratio of two temperature nodes. Saturated lines do not interpolate linearly over more.
_CLOSEST_KELVINS = 1.05
_FARTHEST_KELVINS = 1.21
_MOST_TABLE_BYTES = 3 << 30
_BINS_AT_ONCE = 1024
# They are large, and the same for every chemistry.
_LINES_IN_USE: WeakValueDictionary[str, Tables] = WeakValueDictionary()

# A ray is y scale heights above its lowest point at a distance that goes as the root of y.
_ROOTS = (np.arange(400) + 0.5) / 100


def _ray_weights() -> FloatArray:
    """Return each level's share of the integrals of exp(-y) / sqrt(y) and of exp(-2 y) / sqrt(y)."""
    levels = interpolation_matrix(_ROOTS**2, np.arange(_REACH) * np.log(BARS[1] / BARS[0]))
    return np.asarray(2 * np.diff(_ROOTS[:2]) * np.exp(-np.outer([1, 2], _ROOTS**2)) @ levels)


def _mean_along_rays(bars: FloatArray) -> FloatArray:
    """Return `[levels, bars]`: the weight of each of a table's pressures along each level's ray."""
    gas = np.exp(-(_ROOTS**2))
    return np.array([gas @ interpolation_matrix(bar * gas, bars) / gas.sum() for bar in BARS])


def _slant(table: LineTable, kelvins: FloatArray, cells: Cells) -> AnyArray:
    """Return `[levels, temperatures, amounts, cells]`: the optical depth for each amagat centimetre."""
    in_kelvin = interpolation_matrix(kelvins, table.kelvins).astype(np.float32)
    used = np.flatnonzero(in_kelvin.any(axis=0))
    read = slice(used[0], used[-1] + 1)
    along_rays = (continua.LOSCHMIDT * _mean_along_rays(table.bars)).astype(np.float32)
    amounts = np.repeat(np.outer(BARS, np.exp(_LOG_AMOUNTS)), kelvins.size, axis=0).astype(np.float32)
    step = max(int(_BINS_AT_ONCE * cells.resolving_power * np.median(np.diff(table.edges))), 1)
    weights = table.weights.astype(np.float32)
    pieces = []
    for start in range(0, cells.edges.size - 1, step):
        parts = cells.part(start, start + step).parts_of(table.edges)
        stored = table.cross_sections(read, parts.bins)
        at_kelvins = in_kelvin[:, read] @ stored.reshape(*stored.shape[:2], -1)
        opacities = (along_rays @ at_kelvins.reshape(len(stored), -1)).reshape(-1, *stored.shape[2:])
        shares = parts.shares.astype(np.float32)
        found = _core.slant_opacities(
            opacities, weights, amounts, parts.starts.tolist(), parts.parts.tolist(), shares
        )
        pieces.append(found.reshape(BARS.size, kelvins.size, _LOG_AMOUNTS.size, -1))
    return np.concatenate(pieces, axis=-1)


def _kelvin_nodes(tables: list[LineTable], coolest: float, hottest: float) -> FloatArray:
    """Return the tables' own temperatures around this range, so that none is interpolated twice over."""
    densest = max(tables, key=lambda table: np.sum((table.kelvins > coolest) & (table.kelvins < hottest)))
    others = np.concatenate([table.kelvins for table in tables])
    beyond = others[(others < densest.kelvins[0]) | (others > densest.kelvins[-1])]
    nodes: list[float] = []
    for kelvin in np.union1d(densest.kelvins, beyond).tolist():
        if not nodes:
            nodes.append(kelvin)
        elif kelvin >= nodes[-1] * _CLOSEST_KELVINS:
            steps = math.ceil(math.log(kelvin / nodes[-1], _FARTHEST_KELVINS))
            nodes += np.geomspace(nodes[-1], kelvin, steps + 1)[1:].tolist()
    nodes.append(nodes[-1] * 1.5)
    first = np.clip(np.searchsorted(nodes, coolest, side="right") - 1, 0, len(nodes) - 2)
    return np.array(nodes[first : max(int(np.searchsorted(nodes, hottest)), int(first) + 1) + 1])


def depths_from(tables: Tables, columns: Columns, cells: int) -> FloatArray:
    """Return `[atmospheres, cells]` above the planet's depth, from tables that hold `Transit.tables`."""
    return _core.atmosphere_depths(tables.core, columns.rows).reshape(len(columns.rows), -1)[:, :cells]


class Transit:
    """A planet's spectra on some cells. The first of `species` are the absorbers' gases with lines."""

    def __init__(
        self,
        planet: Planet,
        absorbers: Absorbers,
        species: list[str],
        cells: Cells,
        kelvins: tuple[float, float],
    ) -> None:
        self.planet = planet
        self.absorbers = absorbers
        self.species = species
        self.cells = cells
        self.range_of_kelvins = kelvins
        self._kelvins = _kelvin_nodes(list(absorbers.lines.values()), *kelvins)
        self._count = cells.edges.size - 1

    def _padded(self, values: AnyArray) -> AnyArray:
        """The last cell repeats to fill a vector."""
        return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, -self._count % LANES)], mode="edge")

    def _new_lines(self) -> Tables:
        width = self._count + -self._count % LANES
        shape = (len(self.absorbers.lines), BARS.size, self._kelvins.size, _LOG_AMOUNTS.size, width)
        if (size := 4 * int(np.prod(shape))) > _MOST_TABLE_BYTES:
            raise InputError(
                f"{shape[0]} gases at {self._count:,} wavelengths need {size / 2**30:.1f} GB of tables, "
                f"above the limit of {_MOST_TABLE_BYTES >> 30}; lower the models' resolving power or narrow "
                "the range"
            )
        slant = np.empty(shape, np.float32)
        for out, table in zip(slant, self.absorbers.lines.values(), strict=True):
            key = [
                "slant",
                stamp_of(__file__),
                table.sha256,
                self._kelvins.tolist(),
                self.cells.edges.tolist(),
            ]
            out[...] = self._padded(cached_array(key, partial(_slant, table, self._kelvins, self.cells)))
        return Tables({"slant": slant, "peaks": slant[:, :, :, 0].max(axis=(2, 3)).T})

    def _lines(self) -> Tables:
        files = [table.sha256 for table in self.absorbers.lines.values()]
        key = hash_values(files, self._kelvins, self.cells.edges)
        lines = _LINES_IN_USE.get(key) or self._new_lines()
        _LINES_IN_USE[key] = lines
        return lines

    def _continua(self) -> dict[tuple[str, str | None], FloatArray]:
        """Return each one's `[temperatures, cells]`, by the gas or the two gases that make it."""
        found: dict[tuple[str, str | None], FloatArray] = {}
        for pair, table in self.absorbers.collisions.items():
            first, second = pair.split("--")
            found[first, second] = continua.collisions(table, self._kelvins, self.cells)
        if self.absorbers.has_hydride:
            found[HYDRIDE, None] = continua.hydride_bound_free(self._kelvins, self.cells.microns)
            found["H", ELECTRON] = continua.hydride_free_free(self._kelvins, self.cells.microns)
        return found

    @cached_property
    def tables(self) -> Tables:
        lines = self._lines()
        smooth = self._continua()
        place = {name: at for at, name in enumerate(self.species)} | {None: -1}
        radius = self.planet.radius * JUPITER_RADIUS_M
        microns = self.cells.microns
        arrays = {
            "least_log_amount": _LOG_AMOUNTS[:1],
            "kelvins": self._kelvins,
            "bars": BARS,
            "log_bars": np.log(BARS),
            "ray_weights": _ray_weights(),
            "continua": self._padded(
                np.reshape(list(smooth.values()), (-1, self._kelvins.size, self._count))
            ),
            "partners": np.array([[place[name] for name in pair] for pair in smooth], np.float64),
            "rayleigh": self._padded(continua.rayleigh(microns)),
            "scattering": np.array(
                [POLARISABILITIES.get(name, 0) / POLARISABILITIES["H2"] for name in self.species]
            )
            ** 2,
            "log_microns": self._padded(np.log(microns)),
            "shares": np.pad(np.full(self._count, 1 / self._count), (0, -self._count % LANES)),
            "planet": np.array([100 * radius, self.planet.height_per_kelvin, self.planet.depth]),
        }
        return Tables(arrays, lines)

    def depths(self, columns: Columns) -> FloatArray:
        """Return `[atmospheres, cells]`, whose means are the planet's depth."""
        return depths_from(self.tables, columns, self._count) + self.planet.depth
