"""An atmosphere's temperature and gases at each pressure, from its parameters. The work is Rust's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tierra import _core
from tierra.arrays import AnyArray, FloatArray
from tierra.atmosphere import equilibrium
from tierra.atmosphere.gases import SOLAR, molar_mass
from tierra.kernel_tables import Tables

BARS = np.geomspace(1e-7, 10, 25)
QUOTED_BAR = 1e-3
GRADED_DECADES = 2.0
"""The temperature changes within this many decades of `QUOTED_BAR`, and is constant beyond."""
FRAGILE = ("CH4", "NH3", "H2S")
SCALARS = ("mass", "log_cloud_top", "clear_fraction", "haze", "haze_slope")
# Mixing carries up molecules, but these condense or recombine at once.
_UNQUENCHED = ("Na", "K", "TiO", "VO", "SiO", "OH", "H", "H-", "e-")
_HELIUM = 2 * SOLAR["He"]
LIGHT = {"H2": 1 / (1 + _HELIUM), "He": _HELIUM / (1 + _HELIUM)}
LANES = 16


@dataclass(frozen=True)
class Columns:
    """One atmosphere in each row, laid out as in `rust/core/src/atmosphere/column.rs`."""

    rows: FloatArray
    species: list[str]

    def scalar(self, name: str) -> FloatArray:
        return self.rows[:, SCALARS.index(name)]

    @property
    def _profiles(self) -> FloatArray:
        return self.rows[:, len(SCALARS) :].reshape(len(self.rows), 2 + len(self.species), -1)

    @property
    def kelvins(self) -> FloatArray:
        return self._profiles[:, 0]

    @property
    def molar_masses(self) -> FloatArray:
        return self._profiles[:, 1]

    @property
    def ratios(self) -> dict[str, FloatArray]:
        """By volume."""
        return {name: self._profiles[:, 2 + at] for at, name in enumerate(self.species)}


def interpolation_matrix(wanted: FloatArray, nodes: FloatArray) -> FloatArray:
    """Return `[wanted, nodes]` linear weights, which hold the values at the ends."""
    return np.array([np.interp(wanted, nodes, one) for one in np.eye(nodes.size)]).T


class Recipe:
    """The tables of `rust/core/src/atmosphere/recipe.rs`, for one list of species."""

    def __init__(
        self, species: list[str], typical_mass: float, has_table: bool, bars: FloatArray = BARS
    ) -> None:
        self.species = species
        self.bars = bars
        self._typical_mass = typical_mass
        self._has_table = has_table
        self._last_tables: dict[tuple[str, ...], Tables] = {}

    @cached_property
    def _equilibrium(self) -> dict[str, AnyArray]:
        """A gas that the table lacks is absent."""
        nodes = equilibrium.header()
        names = [equilibrium.MOLAR_MASS, *self.species]
        shape = (nodes.log_metallicity.size, nodes.carbon_to_oxygen.size, nodes.kelvin.size)
        stored = np.full((*shape, nodes.bar.size, -(-len(names) // LANES) * LANES), -60, np.float32)
        for at, name in enumerate(names):
            if at == 0 or name in nodes.species:
                stored[..., at] = equilibrium.logarithms(name)
        weights = interpolation_matrix(np.log(self.bars), np.log(nodes.bar)).astype(np.float32)
        return {
            "equilibrium": weights @ stored,
            "log_metallicities": nodes.log_metallicity,
            "log_ratios": np.log(nodes.carbon_to_oxygen),
            "log_kelvins": np.log(nodes.kelvin),
        }

    def arrays(self, free: Sequence[str]) -> dict[str, AnyArray]:
        """The `free` gases are the last parameters, in this order."""
        species = self.species
        values = {
            "log_bars": np.log(self.bars),
            "graded_decades": np.clip(np.log10(self.bars / QUOTED_BAR), -GRADED_DECADES, GRADED_DECADES),
            "typical_mass": [self._typical_mass],
            "molar_masses": [molar_mass(name) for name in species],
            "free_species": [species.index(gas) for gas in free],
            "mass_is_logarithm": [False],
            "water_gas": [species.index(gas) for gas in ("H2O", "CO", "CO2", "H2")],
            "light_background": [LIGHT.get(name, 0) for name in species],
            "heavy_background": [name == "N2" for name in species],
            "is_fragile": [name in FRAGILE for name in species],
            "is_quenched": [name not in _UNQUENCHED for name in species],
        }
        arrays = {name: np.array(value, np.float64) for name, value in values.items()}
        return arrays | self._equilibrium if self._has_table else arrays

    def columns(self, values: Mapping[str, FloatArray]) -> Columns:
        """From each parameter's `[atmospheres]`."""
        free = tuple(gas for gas in self.species if f"log_{gas}" in values)
        tables = self._last_tables.get(free) or Tables(self.arrays(free))
        self._last_tables = {free: tables}
        last = [f"log_{gas}" for gas in free]
        names = [name for name in values if name not in last] + last
        table = np.column_stack([values[name] for name in names])
        return Columns(
            _core.atmosphere_columns(tables.core, names, table).reshape(len(table), -1), self.species
        )
