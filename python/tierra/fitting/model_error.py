"""What differs between codes and mimics a parameter, so that it leaves no residual.

It is added to the posterior's samples, as a heavy-tailed error whose size follows the fit's symptoms.
`python -m benchmarks.calibration` finds the coefficients, on grids and truths from different codes.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tierra import kernels
from tierra.arrays import FloatArray

COEFFICIENTS = {
    "log_metallicity": {
        "codes": 0.10,
        "metal_rich": 0.31,
        "precision": 3.5,
        "edge": 8.0,
        "fixed_ratio": 1.6,
        "range": 0.2,
    },
    "carbon_to_oxygen": {"codes": 0.18, "precision": 1.6, "edge": 6.1, "range": 0.09},
}
"""For grids: the size of each part for each unit of its driver, in the parameter's unit."""
OF_ATMOSPHERES = {
    "log_metallicity": {"codes": 0.35},
    "carbon_to_oxygen": {"codes": 0.15},
    "mean_molecular_weight": {"codes": 0.02, "heaviness": 0.5},
    "a free gas": {"codes": 0.5},
    "a derived gas": {"codes": 0.5, "rarity": 0.5},
}
"""The same for a fitted atmosphere. They are round values, chosen on one half of the population's truths."""

LIGHTEST = 2.3
"""The molecular weight of hydrogen and helium."""
# Below this log mixing ratio a gas is seldom seen, so only the chemistry speaks for it.
_RARE = -6.0
# Below ten times solar, metals hardly raise the molecular weight.
_METAL_RICH_DEX = 1.0
# With less noise than this, beside the features, differences between codes set the error.
_PRECISE = 0.03
# No case of the calibration had a larger median discrepancy, and forecasts must not extrapolate it.
_LARGEST_WHEN_PRECISE = 0.15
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
    """For one parameter. The discrepancy and the noise are shares of the fitted features' size."""

    median: float
    discrepancy: float
    least_discrepancy: float
    """The 10th percentile: what the data demand."""
    noise: float
    """Over one correlation length of the discrepancy."""
    edge_pulls: dict[str, float]
    """For each other axis that is pressed against its edge, how far a truth beyond could move this one."""
    lacks_carbon_to_oxygen: bool
    lacks_a_band: bool
    chi2: float
    """The least of a few samples, with the errors as given."""


def drivers(symptoms: Symptoms) -> dict[str, float]:
    """Return what each part of the error grows with."""
    discrepancy = symptoms.discrepancy
    return {
        "given": 1.0,
        "interpolation": 1.0,
        "codes": 1.0,
        "metal_rich": max(symptoms.median - _METAL_RICH_DEX, 0.0),
        "heaviness": max(symptoms.median - LIGHTEST, 0.0),
        "rarity": max(_RARE - symptoms.median, 0.0),
        "precision": min(discrepancy, _LARGEST_WHEN_PRECISE) * max(1 - symptoms.noise / _PRECISE, 0.0),
        "edge": discrepancy * max(symptoms.edge_pulls.values(), default=0.0),
        "fixed_ratio": discrepancy * float(symptoms.lacks_carbon_to_oxygen),
        "range": float(symptoms.lacks_a_band),
    }


def sized(coefficients: dict[str, float], symptoms: Symptoms) -> ModelError:
    found = drivers(symptoms)
    return ModelError({part: size * found[part] for part, size in coefficients.items() if found[part]})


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
