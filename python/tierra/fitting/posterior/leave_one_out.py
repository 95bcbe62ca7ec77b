"""Pareto-smoothed leave-one-out by bin (Vehtari, Gelman & Gabry 2017)."""

import math
from dataclasses import dataclass

import numpy as np

from tierra.arrays import FloatArray

RELIABLE_K = 0.7
_LISTED_BINS = 5


@dataclass(frozen=True)
class LeaveOneOut:
    """One value for each bin."""

    log_density: FloatArray
    pareto_k: FloatArray
    """Above 0.7, the bin is too influential for its other two values to be trusted."""
    target_shift: FloatArray
    """How far the target's posterior mean moves without the bin."""

    @property
    def unreliable_bins(self) -> int:
        return int(np.sum(self.pareto_k > RELIABLE_K))

    @property
    def most_influential(self) -> list[int]:
        """A few bins, by how far they move the target."""
        return [int(at) for at in np.argsort(-np.abs(self.target_shift))[:_LISTED_BINS]]


def _generalised_pareto(excess: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return shape and scale for ascending `excess[tail, bins]`, by Zhang & Stephens (2009)."""
    size = len(excess)
    count = 30 + int(math.sqrt(size))
    offsets = 1 - np.sqrt(count / (np.arange(count) + 0.5))
    rates = 1 / excess[-1] + offsets[:, None] / (3 * excess[int(size / 4 + 0.5) - 1])
    shapes = np.array([np.log1p(-rate * excess).mean(axis=0) for rate in rates])
    profile = size * (np.log(-rates / shapes) - shapes - 1)
    weights = np.exp(profile - profile.max(axis=0))
    rate = np.sum(weights * rates, axis=0) / weights.sum(axis=0)
    shape = np.log1p(-rate * excess).mean(axis=0)
    # A weak prior pulls the shape towards 1/2.
    return (size * shape + 5) / (size + 10), -shape / rate


def smoothed_weights(log_ratios: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return normalised importance weights `[samples, bins]` with smoothed tails, and each bin's k."""
    weights = np.exp(np.maximum(log_ratios - log_ratios.max(axis=0), -600))
    size = math.ceil(min(len(weights) / 5, 3 * math.sqrt(len(weights))))
    order = np.argsort(weights, axis=0)[-size - 1 :]
    ordered = np.take_along_axis(weights, order, axis=0)
    cutoff = ordered[0]
    # Repeated samples can tie with the cut-off.
    excess = np.maximum(ordered[1:] - cutoff, 1e-12 * np.arange(1, size + 1)[:, None])
    shape, scale = _generalised_pareto(excess)
    survival = 1 - (np.arange(size)[:, None] + 0.5) / size
    quantiles = cutoff + scale * np.expm1(-shape * np.log(survival)) / shape
    np.put_along_axis(weights, order[1:], np.minimum(quantiles, 1), axis=0)
    return weights / weights.sum(axis=0), shape


def leave_one_out(log_density: FloatArray, target: FloatArray) -> LeaveOneOut:
    """From `log_density[samples, bins]`, each given the other bins, and the target in those samples."""
    weights, shape = smoothed_weights(-log_density)
    peak = log_density.max(axis=0)
    predictive = peak + np.log(np.sum(weights * np.exp(log_density - peak), axis=0))
    return LeaveOneOut(predictive, shape, target @ weights - target.mean())
