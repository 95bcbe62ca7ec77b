"""Whether the best models describe the data at all."""

import numpy as np

from tierra.arrays import FloatArray
from tierra.fitting.data import Data
from tierra.fitting.model import Model
from tierra.fitting.sampling import Run

_LARGEST_INFLATION = 2.0
_LARGEST_SEGMENT_INFLATION = 3.5
_SIGMAS = 5.0
# The discrepancy is saturated when this share of its samples lies in the top quarter of its prior.
_SATURATED_SHARE = 0.9
# Features scale with the depth, so a grid for a planet this much deeper or shallower has the wrong ones.
_DEPTH_RATIO = 1.25
_DEPTH_IN_FEATURES = 8.0
_CORRELATION_SIGMAS = 3.0


def _best_chi_square(model: Model, run: Run) -> float:
    """Return the least misfit under the whole covariance: the fall in likelihood from a perfect fit."""
    [perfect] = model.core.perfect_log_likelihood(run.best_point[None])
    return 2 * float(perfect - run.log_likelihood.max())


def _is_large(chi2: float, data: Data) -> bool:
    freedom = len(data) - len(data.groups)
    return bool(chi2 > freedom + _SIGMAS * np.sqrt(2 * freedom))


def has_features(data: Data, depth: FloatArray) -> bool:
    """Return whether a flat line misses by far, and smoothly: errors that are too small would not do that."""
    misses = data.whiten(data.centred(depth))
    chi2 = float(misses @ misses)
    return _is_large(chi2, data) and bool(
        misses[1:] @ misses[:-1] > chi2 * _CORRELATION_SIGMAS / np.sqrt(len(data))
    )


def _inflation_is_large(model: Model, run: Run) -> bool:
    """Only what goes beyond the user's own lower limit counts."""
    factors = model.family("inflation")
    if not factors:
        return False
    excess = [np.log(model.values_of(factor, run.points) / factor.low).mean() for factor in factors]
    on_average = np.average(excess, weights=model.data.members.sum(axis=1))
    return bool(on_average > np.log(_LARGEST_INFLATION) or max(excess) > np.log(_LARGEST_SEGMENT_INFLATION))


def _discrepancy_is_saturated(model: Model, run: Run) -> bool:
    for amplitude in model.family("discrepancy"):
        top_quarter = amplitude.high - (amplitude.high - amplitude.low) / 4
        if np.mean(model.values_of(amplitude, run.points) > top_quarter) >= _SATURATED_SHARE:
            return True
    return False


def no_model_fits(model: Model, run: Run) -> bool:
    return (
        _is_large(_best_chi_square(model, run), model.data)
        or _inflation_is_large(model, run)
        or _discrepancy_is_saturated(model, run)
    )


def is_another_planet(model: Model, depth: FloatArray, feature_size: float) -> bool:
    """Any segment may be from another planet. One with its mean removed says nothing of that."""
    data = model.data
    observed = data.levels(depth)
    expected = data.levels(model.level)
    larger = np.maximum(observed, expected)
    smaller = np.minimum(observed, expected)
    uncertainty = (data.members @ data.sigma**-2) ** -0.5
    mean_removed = np.minimum(np.abs(observed), np.abs(expected)) < feature_size
    far = larger - smaller > _DEPTH_IN_FEATURES * feature_size + _SIGMAS * uncertainty
    return bool(np.any(far & (larger > _DEPTH_RATIO * smaller) & ~mean_removed))
