"""What differs between codes and mimics a parameter, so that it leaves no residual.

It is added to the posterior's samples, as a heavy-tailed error whose size follows the fit's symptoms.
`python -m benchmarks.calibration` finds the coefficients, on grids and truths from different codes.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tierra import kernels
from tierra.arrays import FloatArray
from tierra.fitting.diagnostics.symptoms import Symptoms
from tierra.fitting.priors import Parameter

COEFFICIENTS = {
    "log_metallicity": {
        "codes": 0.10,
        "metal_rich": 0.31,
        "precision": 3.5,
        "discrepancy": 0.74,
        "edge": 8.0,
        "fixed_ratio": 1.6,
        "range": 0.2,
    },
    "carbon_to_oxygen": {"codes": 0.18, "precision": 1.6, "discrepancy": 1.2, "edge": 6.1, "range": 0.09},
}
"""The size of each part for each unit of its driver, in the parameter's unit."""

_METAL_RICH_DEX = 1.0
# With less noise than this, beside the features, differences between codes set the error.
_PRECISE = 0.03
# No case of the calibration had a larger median of this driver, and it is not extrapolated.
_LARGEST_WHEN_PRECISE = 0.15
_LARGE_DISCREPANCY = 0.25
# A fit that is pulled further than this abstains, unless it fits well.
_LARGEST_PULL = 0.3
_STREAM = 1 << 60
_LOWEST = {"carbon_to_oxygen": 0.0}
# Student's t with four degrees of freedom, scaled to the 90% interval of a standard normal.
_T_SCALE = 1.6449 / 2.1318


@dataclass(frozen=True)
class ModelError:
    """Sizes are standard deviations of the Gaussian with the same 90% interval, in the parameter's unit."""

    parts: dict[str, float]
    """By their cause. They add in quadrature."""

    @property
    def size(self) -> float:
        return math.hypot(*self.parts.values())


def drivers(symptoms: Symptoms) -> dict[str, float]:
    """Return what each part of the error grows with."""
    discrepancy = symptoms.discrepancy
    return {
        "codes": 1.0,
        "metal_rich": max(symptoms.median - _METAL_RICH_DEX, 0.0),
        "precision": min(discrepancy, _LARGEST_WHEN_PRECISE) * max(1 - symptoms.noise / _PRECISE, 0.0),
        "discrepancy": max(discrepancy - _LARGE_DISCREPANCY, 0.0),
        "edge": discrepancy * min(max(symptoms.edge_pulls.values(), default=0.0), _LARGEST_PULL),
        "fixed_ratio": discrepancy * float(symptoms.lacks_carbon_to_oxygen),
        "range": float(symptoms.lacks_a_band),
    }


def calibrated(coefficients: Mapping[str, float], symptoms: Symptoms) -> ModelError:
    found = drivers(symptoms)
    return ModelError({part: size * found[part] for part, size in coefficients.items() if found[part]})


@lru_cache(maxsize=64)
def unit_errors(count: int, seed: int, stream: int) -> FloatArray:
    """Return evenly spaced quantiles of the error of size one, in a random order."""
    shares = (np.arange(count) + 0.5) / count
    root = np.sqrt(4 * shares * (1 - shares))
    quantiles = 2 * np.sqrt(np.maximum(np.cos(np.arccos(root) / 3) / root - 1, 0)) * np.sign(shares - 0.5)
    order = np.argsort(kernels.standard_uniform(count, seed=seed, stream=_STREAM + stream))
    return np.asarray(_T_SCALE * quantiles[order])


def with_error(parameter: Parameter, values: FloatArray, errors: FloatArray) -> FloatArray:
    """Add errors to natural values, which may leave the grid but reflect at a user's or a physical limit."""
    low = parameter.low if parameter.low > parameter.limits[0] else _LOWEST.get(parameter.name, -math.inf)
    high = parameter.high if parameter.high < parameter.limits[1] else math.inf
    moved = values + errors
    moved = np.where(moved < low, 2 * low - moved, moved)
    moved = np.where(moved > high, 2 * high - moved, moved)
    return np.clip(moved, low, high)
