"""The planet that a grid's files say they are for."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from tierra.arrays import AnyArray
from tierra.errors import InputError
from tierra.planet import JUPITER_RADIUS_M, SOLAR_RADIUS_M, Planet

GENERIC_ATMO = (
    "trans-iso-generic_{temperature}_{gravity}_{log_metallicity}_{carbon_to_oxygen}_{haze}_{cloud}_model.txt"
)
"""The names of the generic grid of Goyal et al. (2019), whose gravity is in m/s2."""
# Its depths show that its Jupiter radius is the mean one. Each model's gravity takes the place of the mass.
_GENERIC_PLANET = Planet(mass=1, radius=6.9911e7 / JUPITER_RADIUS_M, star_radius=1, temperature=1000)
_AU_M = 1.495978707e11
# PICASO's keys, and the unit in which each is wanted.
_PICASO_UNITS = {"mp": "jupiterMass", "rp": "jupiterRad", "rs": "solRad", "steff": "K", "sma": "AU"}


def is_generic_atmo(names: Sequence[str]) -> bool:
    return any(name.rpartition("/")[2].startswith("trans-iso-generic_") for name in names)


def _typical(values: AnyArray, unit: str, wanted: str) -> float:
    median = float(np.median(values.astype(float)))
    if unit in ("", wanted):
        return median
    from astropy.units import Unit

    return median * float(Unit(unit).to(wanted))


def planet_of(
    ids: Sequence[str], parameters: Mapping[str, AnyArray], units: Mapping[str, str]
) -> Planet | None:
    if is_generic_atmo(ids):
        return _GENERIC_PLANET
    with suppress(KeyError, ValueError, ZeroDivisionError, InputError):
        stated = {
            key: _typical(parameters[key], units.get(key, ""), unit) for key, unit in _PICASO_UNITS.items()
        }
        # The equilibrium temperature, without reflection and with the heat spread over the whole planet.
        dilution = stated["rs"] * SOLAR_RADIUS_M / (2 * stated["sma"] * _AU_M)
        temperature = stated["steff"] * math.sqrt(dilution)
        return Planet(
            mass=stated["mp"], radius=stated["rp"], star_radius=stated["rs"], temperature=temperature
        )
    return None
