"""Paths of the embedded stand-in grids and simulated spectrum. See `NOTICE` for what they are."""

from pathlib import Path

from tierra.example.opacities import GASES, write_opacities

__all__ = ["GASES", "write_opacities"]

FOLDER = Path(__file__).parent
EQUILIBRIUM = FOLDER / "equilibrium.nc"
DISEQUILIBRIUM = FOLDER / "disequilibrium.nc"
CLOUDY = FOLDER / "cloudy.nc"
SPECTRUM = FOLDER / "simulated_spectrum.csv"
NOTICE = FOLDER / "NOTICE.txt"
TRUTH = {"log_metallicity": 1.23, "carbon_to_oxygen": 0.38, "tint": 170.0, "heat_redistribution": 0.46}
"""The clear atmosphere behind the simulated spectrum."""
