"""A grid for another planet, in which each wavelength keeps its geopotential GM (1 / R - 1 / r)."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, replace
from typing import Literal

import numpy as np

from tierra.arrays import FloatArray
from tierra.errors import InputError
from tierra.grid import Block, Grid, Storage
from tierra.lattice import is_categorical
from tierra.planet import JUPITER_GM, JUPITER_RADIUS_M, SOLAR_RADIUS_M, Planet
from tierra.provenance import hash_values

# A planet's limb may be this many times cooler or hotter than its equilibrium temperature.
_TEMPERATURE_FACTOR = 1.35
_DEPTH_FACTOR = 1.35
_TEMPERATURE_NAMES = ("temperature", "temp", "t", "teq", "t_eq", "tiso", "t_iso")
_KEPT = ("log_metallicity", "carbon_to_oxygen", *_TEMPERATURE_NAMES)
_MASS_NAMES = ("mp", "mass")
_GRAVITY_NAMES = ("gravity", "grav", "g")
# Each factor on the absorbed flux, with the value at which it gives the equilibrium temperature.
_FLUX_FACTORS = {"recirculation": 1.0, "heat_redistribution": 0.5}


@dataclass(frozen=True)
class RescaledStorage(Storage):
    ids: Sequence[str]
    original: Storage
    source: Planet
    source_gm: FloatArray
    """For each model."""
    planet: Planet

    def _rescaled(self, depth: FloatArray, source_gm: FloatArray) -> FloatArray:
        radius = np.sqrt(np.where(depth > 0, depth, np.nan)) * self.source.star_radius * SOLAR_RADIUS_M
        geopotential = source_gm[:, None] * (1 / (self.source.radius * JUPITER_RADIUS_M) - 1 / radius)
        inverse_radius = 1 / (self.planet.radius * JUPITER_RADIUS_M) - geopotential / (
            self.planet.typical_mass * JUPITER_GM
        )
        star_radius = self.planet.star_radius * SOLAR_RADIUS_M
        # Gas that would reach beyond the star's disc is not bound to this planet.
        return np.where(inverse_radius * star_radius > 1, inverse_radius * star_radius, np.nan) ** -2

    def blocks(self) -> Iterator[Block]:
        done = 0
        for wavelength, depth in self.original.blocks():
            yield (
                wavelength,
                self._rescaled(depth.astype(np.float64), self.source_gm[done : done + len(depth)]),
            )
            done += len(depth)

    def part(self, start: int, stop: int) -> RescaledStorage:
        original = self.original.part(start, stop)
        return replace(self, ids=original.ids, original=original, source_gm=self.source_gm[start:stop])

    def hashes(self) -> list[str]:
        planets = hash_values(asdict(self.source), asdict(self.planet))
        return [hash_values(digest, planets) for digest in self.original.hashes()]

    def concurrency(self) -> Literal["serial", "processes"]:
        return self.original.concurrency()

    def refresh(self, executor: Executor | None) -> None:
        self.original.refresh(executor)


def _name_among(grid: Grid, names: Sequence[str]) -> str | None:
    return next((name for name in (*grid.parameters, *grid.fixed) if name.lower() in names), None)


def _values(grid: Grid, names: Sequence[str]) -> FloatArray | None:
    """Return each model's value of the first numeric parameter with one of these names."""
    name = _name_among(grid, names)
    if name is None:
        return None
    values = grid.parameters[name] if name in grid.parameters else np.full(len(grid), grid.fixed[name])
    return None if is_categorical(values) else values


def _temperatures(grid: Grid, source: Planet) -> FloatArray:
    """Return the temperatures of the grid's chemistry, which an earlier rescaling has recorded."""
    if "temperatures" in grid.provenance:
        return np.array(grid.provenance["temperatures"], np.float64)
    own = _values(grid, _TEMPERATURE_NAMES)
    if own is not None:
        return own
    for name, neutral in _FLUX_FACTORS.items():
        factors = _values(grid, [name])
        if factors is not None:
            return source.temperature * (factors / neutral) ** 0.25
    return np.array([source.temperature])


def _source_gm(grid: Grid, source: Planet) -> FloatArray:
    """A gravity among the parameters, as the generic ATMO grid has, takes the place of the mass."""
    gravity = _values(grid, _GRAVITY_NAMES)
    if gravity is None:
        # Only a mass that varies is taken from the models, since its unit may not be known.
        masses = _values(grid, _MASS_NAMES)
        shares = np.ones(len(grid)) if masses is None else masses / np.median(masses)
        return shares * source.typical_mass * JUPITER_GM
    if not np.all((gravity > 0.3) & (gravity < 200)):
        raise InputError(f"its gravity runs from {gravity.min():g} to {gravity.max():g}, but must be in m/s2")
    return gravity * (source.radius * JUPITER_RADIUS_M) ** 2


def _check_suits(grid: Grid, planet: Planet, source: Planet) -> None:
    temperatures = _temperatures(grid, source)
    coolest = temperatures.min()
    hottest = temperatures.max()
    if not coolest / _TEMPERATURE_FACTOR <= planet.temperature <= hottest * _TEMPERATURE_FACTOR:
        raise InputError(
            f"has the chemistry of {coolest:.0f} to {hottest:.0f} K, which rescaling does not change, so it "
            f"cannot serve a planet at {planet.temperature:.0f} K. Compute a grid for that planet "
            "instead, with petitRADTRANS"
        )
    depth = float(np.nanmedian(grid.model(0)[1]))
    if not 1 / _DEPTH_FACTOR < depth / source.depth < _DEPTH_FACTOR:
        raise InputError(
            f"has depths near {depth:.4f}, but the source planet's is {source.depth:.4f}; check its radius "
            "and star_radius"
        )


def rescaled(grid: Grid, planet: Planet, source: Planet | None) -> Grid:
    source = source or grid.planet
    if source is None:
        raise InputError("does not say which planet it is for; give that as `rescaled(source=)`")
    if not isinstance(planet, Planet) or not isinstance(source, Planet):
        raise InputError("the planet and the source must each be a tierra.Planet")
    _check_suits(grid, planet, source)
    # The gravity is now only that at which a model was computed, and must not be taken for the planet's.
    gravity = _name_among(grid, _GRAVITY_NAMES)
    parameters = {
        "source_gravity" if name == gravity else name: values for name, values in grid.parameters.items()
    }
    # An isothermal grid's one temperature still describes its models, but its planet's size does not.
    parameters |= {name: np.full(len(grid), value) for name, value in grid.fixed.items() if name in _KEPT}
    history = {"rescaled_from": {"grid": grid.name, "sha256": grid.fingerprint(), "planet": asdict(source)}}
    span = _temperatures(grid, source)
    return Grid(
        parameters,
        name=grid.name,
        units=grid.units,
        planet=planet,
        holes=grid.holes,
        provenance=grid.provenance | history | {"temperatures": [float(span.min()), float(span.max())]},
        models=RescaledStorage(grid.ids, grid.models, source, _source_gm(grid, source), planet),
    )
