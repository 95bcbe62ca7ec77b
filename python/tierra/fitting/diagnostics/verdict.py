"""The reasons not to trust an interval."""

from dataclasses import dataclass

import numpy as np

from tierra.arrays import FloatArray
from tierra.calibration import narrow_enough
from tierra.fitting.diagnostics.interval import Interval, interval_of
from tierra.fitting.model import Model
from tierra.fitting.sampling import Run, mixing_of
from tierra.fitting.settings import Settings

SELF_TEST_FAILED = "self_test_failed"
OTHER_PLANET = "depth_level_far_from_grid"
NO_FIT = "no_model_fits"
NO_FEATURES = "no_better_than_flat_line"
CHAINS_DISAGREE = "chains_disagree"
TOO_WIDE = "interval_above_width_cap"
ON_EDGE = "posterior_on_grid_edge"
REASONS = (SELF_TEST_FAILED, OTHER_PLANET, NO_FIT, NO_FEATURES, CHAINS_DISAGREE, TOO_WIDE, ON_EDGE)

METALLICITY_WIDTH_DEX = 0.6
_WIDTH_SHARE_OF_RANGE = 0.3
_LARGEST_R_HAT = 1.1
_FEWEST_SAMPLES = 50
_LARGEST_INFLATION = 2.0
_LARGEST_SEGMENT_INFLATION = 3.5
_SIGMAS = 5.0
# The discrepancy is saturated when this share of its samples lies in the top quarter of its prior.
_SATURATED_SHARE = 0.9
LOG_ODDS_OVER_FLAT = 3.0
# Features scale with the depth, so a grid for a planet this much deeper or shallower has the wrong ones.
_DEPTH_RATIO = 1.25
_DEPTH_IN_FEATURES = 8.0


def width_cap(settings: Settings, axis_range: float) -> float:
    if settings.maximum_width is not None:
        return settings.maximum_width
    if settings.target == "log_metallicity":
        return METALLICITY_WIDTH_DEX
    return _WIDTH_SHARE_OF_RANGE * axis_range


def interval_reasons(interval: Interval, cap: float) -> list[str]:
    reasons = []
    if not narrow_enough(np.array(interval.lower), np.array(interval.upper), cap):
        reasons.append(TOO_WIDE)
    if any(interval.edges):
        reasons.append(ON_EDGE)
    return reasons


def chi_square(model: Model, depth: FloatArray, point: FloatArray) -> float:
    """Return the misfit at a point under the whole covariance: the fall in likelihood from a perfect fit."""
    points = point[None]
    perfect = model.core.log_likelihood(model.predict(points)[0], points)
    observed = model.core.log_likelihood(model.levelled(depth), points)
    return 2 * float(perfect[0] - observed[0])


def _misfit_is_large(model: Model, depth: FloatArray, run: Run) -> bool:
    freedom = len(model.data) - len(model.data.segments)
    return bool(chi_square(model, depth, run.best_point) > freedom + _SIGMAS * np.sqrt(2 * freedom))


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


def _no_model_fits(model: Model, depth: FloatArray, run: Run) -> bool:
    return (
        _misfit_is_large(model, depth, run)
        or _inflation_is_large(model, run)
        or _discrepancy_is_saturated(model, run)
    )


def _is_another_planet(model: Model, depth: FloatArray, feature_size: float) -> bool:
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


@dataclass(frozen=True)
class Judgement:
    interval: Interval
    reasons: list[str]
    log_evidence: float


@dataclass(frozen=True)
class Rule:
    """The decision rule that `fit` and `fit_many` share."""

    level: float
    maximum_width: float
    feature_size: float
    self_test_passed: bool

    def judge(self, model: Model, depth: FloatArray, run: Run, flat_log_evidence: float) -> Judgement:
        interval = interval_of(run.target, model.free[0].bounds, self.level)
        mixing = mixing_of(run.target)
        failures = {
            SELF_TEST_FAILED: not self.self_test_passed,
            OTHER_PLANET: _is_another_planet(model, depth, self.feature_size),
            NO_FIT: _no_model_fits(model, depth, run),
            NO_FEATURES: run.log_evidence - flat_log_evidence < LOG_ODDS_OVER_FLAT,
            CHAINS_DISAGREE: mixing.r_hat > _LARGEST_R_HAT or mixing.effective_samples < _FEWEST_SAMPLES,
        }
        reasons = [reason for reason, failed in failures.items() if failed]
        return Judgement(interval, reasons + interval_reasons(interval, self.maximum_width), run.log_evidence)
