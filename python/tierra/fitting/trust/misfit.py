"""Whether the best models describe the data at all."""

import numpy as np

from tierra.arrays import FloatArray
from tierra.fitting.inputs.data import Data
from tierra.fitting.inputs.problem import Problem
from tierra.fitting.model_error import Symptoms
from tierra.fitting.posterior.interval import piled_edges
from tierra.fitting.posterior.samples import Posterior

# A chi-square, or a difference in depth, counts from here on.
_SIGMAS = 5.0
# The discrepancy's share, where it and the features add in quadrature.
_AS_LARGE_AS_FEATURES = 0.5**0.5
# Published errors are seldom too small by more than this, on average or in one segment.
_LARGEST_INFLATION = 2.0
_LARGEST_SEGMENT_INFLATION = 3.5
# A misfit of many times the noise is tolerable only while it is a small share of the features.
_LARGEST_CHI2_PER_BIN = 10.0
_LARGE_DISCREPANCY = 0.25
# Features scale with the depth, so a grid for a planet this much deeper or shallower has the wrong ones.
_DEPTH_RATIO = 1.25
_DEPTH_IN_FEATURES = 8.0
# A model is better than none, a prior is contradicted, or a chi-square is too low, from here on.
_CLEAR_SIGMAS = 3.0


def is_large(chi2: float, data: Data) -> bool:
    return bool(chi2 > data.freedom + _SIGMAS * np.sqrt(2 * data.freedom))


def is_small(chi2: float, freedom: int) -> bool:
    """The cube root of a chi-square is nearly Gaussian, even far below its mean (Wilson and Hilferty)."""
    if freedom < 1:
        return False
    variance = 2 / (9 * freedom)
    return bool(np.cbrt(chi2 / freedom) < 1 - variance - _CLEAR_SIGMAS * np.sqrt(variance))


def leaves_features_unexplained(symptoms: Symptoms) -> bool:
    """Return whether the discrepancy or the band, and not the model, is what beats a flat line."""
    gain = symptoms.flat_chi2 - symptoms.chi2
    return symptoms.discrepancy > _AS_LARGE_AS_FEATURES or gain < _CLEAR_SIGMAS**2


def _least_misfit(posterior: Posterior) -> float:
    """Return the chi-square under the whole covariance: the fall in likelihood from a perfect fit."""
    [perfect] = posterior.model.core.perfect_log_likelihood(posterior.run.likeliest[None])
    return 2 * float(perfect - posterior.run.log_likelihood.max())


def _inflation_is_large(posterior: Posterior) -> bool:
    """Only what goes beyond the user's own lower limit counts."""
    named = posterior.problem.named
    excess = [
        np.log(posterior.values(name) / named[name].low).mean() for name in posterior.model.noise.inflations
    ]
    if not excess:
        return False
    on_average = np.average(excess, weights=posterior.model.data.in_segment.sum(axis=1))
    return bool(on_average > np.log(_LARGEST_INFLATION) or max(excess) > np.log(_LARGEST_SEGMENT_INFLATION))


def no_model_fits(posterior: Posterior, symptoms: Symptoms) -> bool:
    data = posterior.model.data
    misses_by_far = symptoms.chi2 > _LARGEST_CHI2_PER_BIN * len(data)
    return (
        is_large(_least_misfit(posterior), data)
        or (misses_by_far and symptoms.discrepancy > _LARGE_DISCREPANCY)
        or _inflation_is_large(posterior)
    )


def features_have_the_wrong_size(posterior: Posterior) -> bool:
    """Return whether the data contradict the feature scale's prior, or press it against a hard limit."""
    scale = posterior.problem.named.get("feature_scale")
    if scale is None or not scale.is_free:
        return False
    values = posterior.values(scale.name)
    if scale.normal:
        mean, sd = scale.normal
        # Under the prior, a posterior's mean scatters by what the data take from the variance.
        scatter = np.sqrt(max(sd**2 - values.var(), sd**2 / 4))
        if abs(values.mean() - mean) > _CLEAR_SIGMAS * scatter:
            return True
    # Features can always be smaller, as under a cloud.
    return piled_edges(values, scale.limits)[1]


def wrong_depths(problem: Problem, depth: FloatArray) -> list[float]:
    """Return each segment's depth over the models', where it is far from them."""
    data = problem.data
    features = _DEPTH_IN_FEATURES * problem.feature_size
    observed = data.mean_depths(depth)
    expected = data.mean_depths(problem.mean_spectrum)
    smaller, larger = np.sort([observed, expected], axis=0)
    uncertainty = (data.members @ data.sigma**-2) ** -0.5
    # Depths from which their mean or their least was taken say nothing of the level.
    is_relative = np.minimum(np.abs(observed), np.abs(expected)) < np.minimum(features, np.abs(larger) / 4)
    far = (larger - smaller > features + _SIGMAS * uncertainty) & (larger > _DEPTH_RATIO * smaller)
    return [float(ratio) for ratio in observed[far & ~is_relative] / expected[far & ~is_relative]]
