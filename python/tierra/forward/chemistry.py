"""Chemical equilibrium in an isothermal column, from easyCHEM."""

import contextlib
import io
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tierra.arrays import FloatArray
from tierra.errors import InputError

PRESSURES_BAR = np.geomspace(1e-7, 10, 57)
# Logarithms of abundances are smooth in that of pressure, and each level costs a fifth of a whole spectrum.
_SOLVED_BAR = np.array([1e-7, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 10])
_LEAST_FRACTION = 1e-30
_EASYCHEM_NAMES = {"C2H2,acetylene": "C2H2"}


@dataclass(frozen=True)
class Column:
    """Values at `PRESSURES_BAR`."""

    mass_fractions: dict[str, FloatArray]
    mean_molar_mass: FloatArray

    def with_gas(self, gas: str, mixing_ratio: float, molar_mass: float) -> "Column":
        """Return the column with one gas at this ratio by volume. The others keep their proportions."""
        old = self.mass_fractions.get(gas, np.zeros(PRESSURES_BAR.size))
        old_ratio = old * self.mean_molar_mass / molar_mass
        others_molar_mass = self.mean_molar_mass * (1 - old) / (1 - old_ratio)
        mean = mixing_ratio * molar_mass + (1 - mixing_ratio) * others_molar_mass
        new = mixing_ratio * molar_mass / mean
        others = {name: fraction * (1 - new) / (1 - old) for name, fraction in self.mass_fractions.items()}
        return Column(others | {gas: new}, mean)


def _elements(solar: dict[str, float], log_metallicity: float, carbon_to_oxygen: float) -> FloatArray:
    """Every metal is scaled alike, and C/O then divides the sum of carbon and oxygen."""
    oxygen = (solar["C"] + solar["O"]) / (1 + carbon_to_oxygen)
    pattern = solar | {"C": carbon_to_oxygen * oxygen, "O": oxygen}
    is_metal = ~np.isin(list(pattern), ["H", "He"])
    return np.asarray(list(pattern.values()) * np.where(is_metal, 10.0**log_metallicity, 1.0))


def gases() -> list[str]:
    from easychem.easychem import ExoAtmos

    return [_EASYCHEM_NAMES.get(name, str(name)) for name in ExoAtmos().reactants]


@lru_cache(maxsize=4096)
def equilibrium(log_metallicity: float, carbon_to_oxygen: float, temperature: float) -> Column:
    """Condensates form where they are stable, and do not rain out."""
    from easychem.easychem import ExoAtmos
    from scipy.interpolate import PchipInterpolator

    sun = ExoAtmos()
    solar = dict(zip(sun.atoms, sun.atomAbunds, strict=True))
    gas = ExoAtmos(atomAbunds=_elements(solar, log_metallicity, carbon_to_oxygen))
    # easyCHEM prints its failures, and does not raise.
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        gas.solve(_SOLVED_BAR, np.full(_SOLVED_BAR.size, temperature))
    if not gas.valid:
        raise InputError(f"easyCHEM found no equilibrium ({' '.join(printed.getvalue().split())[:120]})")
    solved = np.column_stack([np.maximum(gas.reacMass, _LEAST_FRACTION), gas.mmw])
    logarithms = PchipInterpolator(np.log(_SOLVED_BAR), np.log(solved))(np.log(PRESSURES_BAR))
    *fractions, mean_molar_mass = np.exp(logarithms).T
    names = [_EASYCHEM_NAMES.get(name, str(name)) for name in gas.reactants]
    return Column(dict(zip(names, fractions, strict=True)), mean_molar_mass)
