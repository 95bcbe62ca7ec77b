"""Simulated spectra of three planets, from the stand-in opacities, and a black-body stand-in for a star."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from tierra import kernels
from tierra.arrays import FloatArray
from tierra.atmosphere.model import Atmosphere
from tierra.example.opacities import GASES
from tierra.planet import planet_of
from tierra.star import log_black_body


class Simulated(NamedTuple):
    file: str
    planet: str
    truth: dict[str, float]
    """Empty for a bare rock."""
    error: float


GIANT = Simulated(
    "g395h.csv",
    "mass=0.28,radius=1.279,star_radius=0.932,temperature=1170",
    {
        "log_metallicity": 1.0,
        "carbon_to_oxygen": 0.4,
        "temperature": 950,
        "log_cloud_top": -1.5,
        "log_SO2": -5,
    },
    6e-5,
)
SUB_NEPTUNE = Simulated(
    "sub_neptune.csv",
    "mass=4.8earth,radius=2.1earth,star_radius=0.38,temperature=390",
    {"log_metallicity": 2.3, "temperature": 350, "quench_temperature": 1300, "log_cloud_top": -1},
    1.2e-5,
)
ROCK = Simulated("flat.csv", "mass=2.8earth,radius=1.3earth,star_radius=0.33,temperature=700", {}, 2e-5)
_NOISE_SEED = 1


def _write(path: Path, names: list[str], columns: list[FloatArray]) -> None:
    np.savetxt(path, np.column_stack(columns), "%.7g", ",", header=",".join(names), comments="")


def write_planets(folder: Path, opacities: Path) -> None:
    """Write each planet's spectrum on bins like G395H's, and `star.csv`."""
    edges = np.geomspace(2.87, 5.15, 59)
    lower, upper = edges[:-1], edges[1:]
    for stream, (file, text, truth, error) in enumerate((GIANT, SUB_NEPTUNE, ROCK)):
        planet = planet_of(text)
        depth = planet.depth + error * kernels.standard_normal(lower.size, seed=_NOISE_SEED, stream=stream)
        if truth:
            air = Atmosphere(planet, opacities, gases=GASES)
            depth += kernels.bin_shifted(*air(**truth), lower, upper, 0)[0] - planet.depth
        _write(
            folder / file,
            ["wave_low", "wave_high", "depth", "error"],
            [lower, upper, depth, 0 * depth + error],
        )
    microns = np.geomspace(0.5, 14, 200)
    kelvins = np.arange(2300.0, 4101, 200)
    flux = np.exp(log_black_body(kelvins, microns))
    _write(folder / "star.csv", ["wavelength_um", *(f"{kelvin:g}" for kelvin in kelvins)], [microns, *flux])
