"""Grids and noiseless truths from each code, and how intervals are scored against them."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

import tierra
from benchmarks.common import ATMO_PATTERN, ROOT, reference_data
from helpers import in_memory
from tierra import example, kernels

DATA = ROOT / "benchmarks/data"
HD_209458 = tierra.Planet(mass=0.69, radius=1.38, star_radius=1.16, temperature=1450)
SHARED_RANGE = (2.9, 5.15)
"""What every code's models cover."""
# Above this the codes treat condensation so differently that one label means different atmospheres.
_LARGEST_COMPARABLE_RATIO = 0.7


@dataclass(frozen=True)
class Truths:
    wavelength: np.ndarray
    depth: np.ndarray
    log_metallicity: np.ndarray
    carbon_to_oxygen: np.ndarray

    def __len__(self):
        return len(self.depth)

    def __getitem__(self, rows):
        return Truths(
            self.wavelength, self.depth[rows], self.log_metallicity[rows], self.carbon_to_oxygen[rows]
        )

    def repeated_to(self, count):
        """Return `count` truths: each in turn, or an even sample if there are more."""
        rows = np.arange(count) % len(self) if count >= len(self) else np.arange(count) * len(self) // count
        return self[rows]

    def observed(self, spectrum, seed):
        binned = kernels.bin_shifted(self.wavelength, self.depth, spectrum.lower, spectrum.upper, [0.0])[:, 0]
        return binned + kernels.standard_normal(binned.shape, seed=seed) * spectrum.sigma

    def with_depth(self, depth):
        return replace(self, depth=depth)


def truths_of(grid):
    return Truths(*in_memory(grid), grid.parameters["log_metallicity"], grid.parameters["carbon_to_oxygen"])


@cache
def stand_in_grid():
    return tierra.read_grid(example.EQUILIBRIUM)


@cache
def prt_grid(planet="wasp39b"):
    return tierra.read_grid(DATA / f"prt_{planet}.nc")


@cache
def atmo_grid():
    grid = tierra.read_grid(reference_data() / "published/atmo_hd209458b", pattern=ATMO_PATTERN)
    wavelength, depth = in_memory(grid)
    near = (wavelength > 0.45) & (wavelength < 6.2)
    return tierra.Grid(grid.parameters, wavelength[near], depth[:, near], planet=HD_209458)


def stand_in_truths(family):
    arrays = np.load(DATA / "stand_in_truths.npz")
    depth = arrays["offset"] + arrays["step"] * arrays[f"{family}_steps"]
    return Truths(arrays["wavelength"], depth, arrays[f"{family}_log_mh"], arrays[f"{family}_cto"])


def wide_stand_in_truths(family="clear"):
    """From 0.5 micron up."""
    arrays = np.load(reference_data() / "standin/off_grid.npz")
    columns = (arrays[f"{family}_{key}"].astype(float) for key in ("depth", "log_mh", "cto"))
    return Truths(arrays["wavelength"], *columns)


def prt_truths():
    arrays = np.load(DATA / "prt_truths.npz")
    columns = (arrays[f"isothermal_{key}"].astype(float) for key in ("depth", "log_mh", "cto"))
    return Truths(arrays["wavelength"], *columns)


def atmo_truths(grid=None):
    truths = truths_of(grid or atmo_grid())
    return truths[truths.carbon_to_oxygen <= _LARGEST_COMPARABLE_RATIO]


def interval_scores(lower, upper, missed_by):
    """The proper score of a 90% interval: its width, and 20 times any miss."""
    return upper - lower + 20 * np.maximum(missed_by, 0)
