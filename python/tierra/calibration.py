"""Interval radii, coverage and its uncertainty."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from tierra.arrays import BoolArray, FloatArray
from tierra.errors import InputError

Constraint = Literal["measurement", "lower_limit", "upper_limit", "unconstrained"]

_NORMAL_975 = 1.959963984540054
# Lets 1.6 - 1.0 count as 0.6, and 10 * 0.7 as 7.
_ROUNDING = 1e-12


def conformal_radius(errors: FloatArray, *, level: float = 0.9) -> float:
    """Return the order statistic of |errors| whose rank is ceil((n + 1) * level)."""
    rank = math.ceil((errors.size + 1) * level * (1 - _ROUNDING))
    if rank > errors.size:
        raise InputError(
            f"an interval of level {level} cannot be calibrated on {errors.size} draws; "
            "add calibration states or draws"
        )
    return float(np.sort(np.abs(errors), axis=None)[rank - 1])


def score_threshold(scores: FloatArray, quantile: float) -> float:
    """Return the score at or above the quantile. A score equal to it passes."""
    return float(np.sort(scores, axis=None)[math.ceil((scores.size - 1) * quantile)])


def misses(lower: ArrayLike, upper: ArrayLike, truth: ArrayLike, constraint: ArrayLike) -> FloatArray:
    """Return how far each truth lies outside its interval, or less than 0. An open end bounds nothing."""
    values = np.asarray(truth, float)
    below = np.where(np.isin(constraint, ["measurement", "lower_limit"]), np.asarray(lower) - values, -np.inf)
    above = np.where(np.isin(constraint, ["measurement", "upper_limit"]), values - np.asarray(upper), -np.inf)
    return np.asarray(np.maximum(below, above))


def covers(
    lower: ArrayLike, upper: ArrayLike, truth: ArrayLike, constraint: ArrayLike = "measurement"
) -> BoolArray:
    """Return whether each interval, ends included, holds its truth."""
    return misses(lower, upper, truth, constraint) <= 0


def narrow_enough(lower: FloatArray, upper: FloatArray, maximum_width: float) -> BoolArray:
    """Return whether each interval is at most `maximum_width` wide."""
    return upper - lower <= maximum_width + _ROUNDING


def share(successes: int, trials: int) -> float | None:
    """Return successes / trials, or None without trials."""
    return successes / trials if trials else None


def wilson_interval(successes: int, trials: int) -> list[float] | None:
    """Return Wilson's 95% score interval for a proportion, or None without trials."""
    if not trials:
        return None
    z2 = _NORMAL_975**2
    centre = (successes + z2 / 2) / (trials + z2)
    half = _NORMAL_975 * math.sqrt(successes * (trials - successes) / trials + z2 / 4) / (trials + z2)
    return [max(0.0, centre - half), min(1.0, centre + half)]
