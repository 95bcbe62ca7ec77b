"""Chemical equilibrium, from the table that `tools/tabulate_chemistry.py` makes with Cantera."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tierra.arrays import AnyArray, FloatArray

MOLAR_MASS = "molar_mass"
_PATH = Path(__file__).with_name("equilibrium.npz")
_AXES = ("log_metallicity", "carbon_to_oxygen", "kelvin", "bar")
# Logarithms are stored as whole numbers of these steps, and as differences along the pressure.
_RATIO_STEP = 0.01
_MASS_STEP = 0.0005
_LEAST_LOG_RATIO = -35.0


class Header(NamedTuple):
    log_metallicity: FloatArray
    carbon_to_oxygen: FloatArray
    kelvin: FloatArray
    bar: FloatArray
    species: list[str]
    cantera: str


def _step_of(name: str) -> float:
    return _MASS_STEP if name == MOLAR_MASS else _RATIO_STEP


def write_table(axes: list[FloatArray], logarithms: dict[str, FloatArray], cantera_version: str) -> None:
    arrays: dict[str, AnyArray] = dict(zip(_AXES, axes, strict=True))
    for name, values in logarithms.items():
        steps = np.round(np.maximum(values, _LEAST_LOG_RATIO) / _step_of(name))
        arrays[name] = np.diff(steps, prepend=0).astype(np.int16)
    np.savez_compressed(_PATH, allow_pickle=False, cantera=cantera_version, **arrays)


@cache
def header() -> Header:
    with np.load(_PATH) as file:
        species = [name for name in file.files if name not in (*_AXES, MOLAR_MASS, "cantera")]
        metallicity, ratio, kelvin, bar = (file[name] for name in _AXES)
        return Header(metallicity, ratio, kelvin, bar, species, str(file["cantera"]))


@cache
def logarithms(name: str) -> AnyArray:
    """Return ln of a mixing ratio or of the molar mass, as `[metallicity, C/O, temperature, pressure]`."""
    with np.load(_PATH) as file:
        return np.asarray(np.cumsum(file[name], axis=-1, dtype=np.float32) * np.float32(_step_of(name)))
