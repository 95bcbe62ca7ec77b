"""From samples to an interval, and the reasons not to trust it."""

from dataclasses import dataclass

import numpy as np

from tierra import _core
from tierra.arrays import FloatArray
from tierra.fitting.model import Model
from tierra.fitting.priors import inflation_names
from tierra.fitting.settings import Settings

SELF_TEST_FAILED = "self_test_failed"
TOO_WIDE = "interval_above_width_cap"
ON_EDGE = "posterior_on_grid_edge"
NO_FIT = "no_model_fits"
NO_FEATURES = "no_better_than_flat_line"
OTHER_PLANET = "depth_level_far_from_grid"
CHAINS_DISAGREE = "chains_disagree"

METALLICITY_WIDTH_DEX = 0.6
_WIDTH_SHARE_OF_RANGE = 0.3
_EDGE_DENSITY = 0.25
_LARGEST_R_HAT = 1.1
_FEWEST_SAMPLES = 50
_LARGEST_INFLATION = 2.0
_LARGEST_SEGMENT_INFLATION = 3.5
_CHI2_SIGMAS = 5.0
_DISCREPANCY_SATURATED = 0.75
LOG_ODDS_OVER_FLAT = 3.0
# Features scale with the depth, so a grid for a planet this much deeper or shallower has the wrong ones.
_DEPTH_RATIO = 1.25
_DEPTH_FEATURES = 8.0


@dataclass(frozen=True)
class Interval:
    estimate: float
    lower: float
    upper: float
    edges: tuple[bool, bool]
    """Whether the posterior piles on the lower and on the upper edge, to which the interval then runs."""


def interval_of(samples: FloatArray, bounds: tuple[float, float], level: float) -> Interval:
    """Return the median and the central interval, or a one-sided limit where the posterior meets an edge."""
    ordered = np.sort(samples, axis=None)
    tail = 1 - level
    ranks = np.array([0.5, tail / 2, 1 - tail / 2, tail, level, 0.05, 0.95]) * (ordered.size - 1)
    median, lower, upper, lower_limit, upper_limit, start, end = np.interp(
        ranks, np.arange(ordered.size), ordered
    ).tolist()
    window = ordered.size // 4
    strip = (end - start) / 10
    peak_width = float(np.min(ordered[window:] - ordered[:-window]))
    counts = (
        np.searchsorted(ordered, bounds[0] + strip),
        ordered.size - np.searchsorted(ordered, bounds[1] - strip),
    )
    low, high = (bool(count * peak_width > _EDGE_DENSITY * window * strip) for count in counts)
    lower = bounds[0] if low else min(lower_limit, median) if high else lower
    upper = bounds[1] if high else max(upper_limit, median) if low else upper
    return Interval(median, lower, upper, (low, high))


def width_cap(settings: Settings, axis_range: float) -> float:
    if settings.maximum_width is not None:
        return settings.maximum_width
    return (
        METALLICITY_WIDTH_DEX if settings.target == "log_metallicity" else _WIDTH_SHARE_OF_RANGE * axis_range
    )


def interval_reasons(interval: Interval, cap: float) -> list[str]:
    return [TOO_WIDE] * (interval.upper - interval.lower > cap) + [ON_EDGE] * any(interval.edges)


def chi_square(model: Model, depth: FloatArray, point: FloatArray) -> float:
    """Return the misfit at a point under the whole covariance: the fall in likelihood from a perfect fit."""
    observed = model.levelled(depth)
    perfect = model.predict(point[None])[0]
    return 2 * float(
        model.core.log_likelihood(perfect, point[None])[0]
        - model.core.log_likelihood(observed, point[None])[0]
    )


def _fits(model: Model, depth: FloatArray, samples: FloatArray, best: FloatArray) -> bool:
    data = model.data
    freedom = len(data) - len(data.segments)
    if chi_square(model, depth, best) > freedom + _CHI2_SIGMAS * np.sqrt(2 * freedom):
        return False
    names = inflation_names(data)
    floors = [model.fixed[model.slots.index(name)] for name in names]
    excess = [
        np.log(model.values_of(name, samples)).mean() - floor
        for name, floor in zip(names, floors, strict=True)
    ]
    on_average = np.average(excess, weights=data.members.sum(axis=1))
    if on_average > np.log(_LARGEST_INFLATION) or max(excess) > np.log(_LARGEST_SEGMENT_INFLATION):
        return False
    term = model.parameters.get("discrepancy")
    if term is None or not term.is_free:
        return True
    return bool(
        np.mean(
            model.values_of(term.name, samples) > term.low + _DISCREPANCY_SATURATED * (term.high - term.low)
        )
        < 0.9
    )


def _is_another_planet(model: Model, depth: FloatArray, feature_size: float) -> bool:
    """Any segment may be from another planet. One with its mean removed says nothing of that."""
    observed = model.data.levels(depth)
    expected = model.data.levels(model.level)
    larger = np.maximum(observed, expected)
    smaller = np.minimum(observed, expected)
    uncertainty = (model.data.members @ model.data.sigma**-2) ** -0.5
    mean_removed = np.minimum(np.abs(observed), np.abs(expected)) < feature_size
    far = larger - smaller > _DEPTH_FEATURES * feature_size + _CHI2_SIGMAS * uncertainty
    return bool(np.any(far & (larger > _DEPTH_RATIO * smaller) & ~mean_removed))


@dataclass(frozen=True)
class Rule:
    """The decision rule that `fit` and `fit_many` share. The target is the model's first free parameter."""

    level: float
    maximum_width: float
    feature_size: float
    self_test_passed: bool

    def judge(
        self,
        model: Model,
        depth: FloatArray,
        samples: FloatArray,
        best: FloatArray,
        log_odds_over_flat: float,
    ) -> tuple[Interval, list[str]]:
        interval = interval_of(samples[..., 0], model.free[0].bounds, self.level)
        effective, r_hat = _core.mixing(np.ascontiguousarray(samples[..., 0]))
        failures = {
            SELF_TEST_FAILED: not self.self_test_passed,
            OTHER_PLANET: _is_another_planet(model, depth, self.feature_size),
            NO_FIT: not _fits(model, depth, samples, best),
            NO_FEATURES: log_odds_over_flat < LOG_ODDS_OVER_FLAT,
            CHAINS_DISAGREE: r_hat > _LARGEST_R_HAT or effective < _FEWEST_SAMPLES,
        }
        return interval, [reason for reason, failed in failures.items() if failed] + interval_reasons(
            interval, self.maximum_width
        )
