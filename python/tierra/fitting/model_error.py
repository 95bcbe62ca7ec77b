"""What differs between a model and a planet and mimics a parameter, so that it leaves no residual.

It is one error, in dex of metallicity, for atmospheres and grids alike. Each quantity gets a multiple of it,
added to its samples with heavy tails. `python -m benchmarks.calibration` finds the sizes.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tierra import kernels
from tierra.arrays import FloatArray
from tierra.axis_names import CARBON_TO_OXYGEN, METALLICITY, MOLECULAR_WEIGHT

SIZES = {"codes": 0.16, "metal_rich": 0.13, "narrow": 4.63, "chemistry": 0.7, "free_gases": 0.6}
"""Of each part, in dex for each unit of its driver."""
GAS = "gas"
MULTIPLES = {METALLICITY: 1.0, CARBON_TO_OXYGEN: 0.9, GAS: 1.6, MOLECULAR_WEIGHT: 1.0}
"""Each kind of quantity's error for one dex of the metallicity's, before its `leverage`."""

LIGHTEST = 2.3
"""The molecular weight of hydrogen and helium."""
# Below ten times solar, metals hardly raise the molecular weight.
_METAL_RICH_DEX = 1.0
# A C/O that is held fixed moves the metallicity by about this many dex.
_PULL_OF_FIXED_RATIO = 0.38
# Mixing outruns the chemistry in nearly every planet below the first, and matters less above the second.
_QUENCHED_KELVINS = (850.0, 1100.0)
# As shares of equilibrium's error for a cool planet: that of tierra's equilibrium for a hot one, that of its
# other chemistries, and that of another code's grid if it misses the spectrum.
_OF_HOT_EQUILIBRIUM = 0.65
_OF_DISEQUILIBRIUM = 0.4
_OF_MISFIT = 0.5
# A grid leaves a discrepancy of about 0.1 on planets as simple as its models, and 0.25 on those with
# quenching and clouds.
_TELLING_DISCREPANCIES = (0.15, 0.3)
# Below this log mixing ratio a gas is seldom seen, so only the chemistry speaks for it.
_RARE = -6.0
_STREAM = 1 << 60
GAUSSIAN_90 = 1.6449
# Student's t with four degrees of freedom, scaled to the 90% interval of a standard normal.
T_SCALE = GAUSSIAN_90 / 2.1318


@dataclass(frozen=True)
class ModelError:
    """Sizes are standard deviations of the Gaussian with the same 90% interval, in the parameter's unit."""

    parts: dict[str, float]
    """By their cause. They add in quadrature."""

    @property
    def size(self) -> float:
        return math.hypot(*self.parts.values())


@dataclass(frozen=True)
class Symptoms:
    """What a posterior shows of how far its source can be trusted."""

    discrepancy: float
    """Its median, as a share of it and the fitted features together."""
    least_discrepancy: float
    """The 10th percentile: what the data demand."""
    chi2: float
    """The least of a few samples, with the errors as given."""
    flat_chi2: float
    metallicity: float
    """Its median, or 0 if there is none."""
    pulls: dict[str, float]
    """For each axis that is pressed against its edge, how far a truth beyond could move the metallicity."""
    has_free_ratio: bool
    """Whether C/O is fitted."""
    chemistry_risk: float
    has_free_chemistry: bool


def misfit_weight(discrepancy: float) -> float:
    """From 0 to 1: whether a grid misses the spectrum by more than codes differ."""
    return float(np.interp(discrepancy, _TELLING_DISCREPANCIES, (0, 1)))


def chemistry_risk(kelvin: float, discrepancy: float, *, is_in_equilibrium: bool, is_ours: bool) -> float:
    """Return the driver of the chemistry's part, which is 1 for a cool planet in equilibrium."""
    if is_ours:
        least = _OF_HOT_EQUILIBRIUM if is_in_equilibrium else _OF_DISEQUILIBRIUM
    else:
        least = _OF_MISFIT * misfit_weight(discrepancy)
    if not is_in_equilibrium:
        return least
    return float(np.interp(kelvin, _QUENCHED_KELVINS, (1, least)))


def is_likely_quenched(risk: float) -> bool:
    return risk > _OF_HOT_EQUILIBRIUM


def drivers(symptoms: Symptoms) -> dict[str, float]:
    """Return what each part of the error grows with."""
    pull = max([*symptoms.pulls.values(), 0.0 if symptoms.has_free_ratio else _PULL_OF_FIXED_RATIO])
    return {
        "codes": 1.0,
        "metal_rich": max(symptoms.metallicity - _METAL_RICH_DEX, 0.0),
        # A grid that is too narrow for the planet also misses its spectrum.
        "narrow": pull * symptoms.discrepancy,
        "chemistry": symptoms.chemistry_risk,
        # With nothing to tie the gases together, an error in a band's shape goes into that gas's amount.
        "free_gases": float(symptoms.has_free_chemistry),
    }


def leverage(kind: str, median: float, *, is_fitted: bool) -> float:
    """Return how much more than usual an error in the metallicity moves a quantity of this value."""
    if kind == MOLECULAR_WEIGHT:
        # Only the metals' part of it is uncertain.
        return abs(median - LIGHTEST)
    if kind == GAS and not is_fitted:
        return 1 + max(_RARE - median, 0.0)
    return 1.0


def applies(part: str, kind: str) -> bool:
    """C/O covers without the chemistry's part, and would say nothing with it."""
    return (part, kind) != ("chemistry", CARBON_TO_OXYGEN)


def calibrated_parts(symptoms: Symptoms, kind: str, factor: float) -> dict[str, float]:
    """`factor` is the quantity's leverage."""
    found = {part: driver for part, driver in drivers(symptoms).items() if driver and applies(part, kind)}
    return {part: factor * MULTIPLES[kind] * SIZES[part] * driver for part, driver in found.items()}


@lru_cache(maxsize=64)
def unit_errors(count: int, seed: int, stream: int) -> FloatArray:
    """Return evenly spaced quantiles of the error of size one, in a random order."""
    shares = (np.arange(count) + 0.5) / count
    root = np.sqrt(4 * shares * (1 - shares))
    quantiles = 2 * np.sqrt(np.maximum(np.cos(np.arccos(root) / 3) / root - 1, 0)) * np.sign(shares - 0.5)
    order = np.argsort(kernels.standard_uniform(count, seed=seed, stream=_STREAM + stream))
    return np.asarray(T_SCALE * quantiles[order])


def reflected(values: FloatArray, low: float, high: float) -> FloatArray:
    """Fold values into a prior's range. An error that is so reflected leaves a uniform prior uniform."""
    return np.asarray(high - np.abs((values - low) % (2 * (high - low)) - (high - low)))
