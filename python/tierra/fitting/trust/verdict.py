"""The reasons not to trust a posterior. The level that is reported plays no part in them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tierra.axis_names import METALLICITY
from tierra.calibration import narrow_enough
from tierra.fitting.posterior.interval import CONSTRAINTS, VERDICT_LEVEL, Marginal
from tierra.fitting.posterior.sampling import mixing_of
from tierra.fitting.settings import Settings
from tierra.fitting.trust import misfit
from tierra.fitting.trust.estimates import Estimate

SELF_TEST_FAILED = "self_test_failed"
TOO_COARSE = "axis_too_coarse"
OTHER_PLANET = "depth_level_far_from_grid"
WRONG_SIZE = "feature_size_far_from_grid"
NO_FIT = "no_model_fits"
NO_FEATURES = "no_better_than_flat_line"
UNEXPLAINED = "features_not_explained"
BEYOND_AXIS = "truth_beyond_another_axis"
INEXACT = "likelihood_inexact"
CHAINS_DISAGREE = "chains_disagree"
UNCONSTRAINED = "target_unconstrained"
TOO_WIDE = "interval_above_width_cap"

# Below this the evidence is weak, on Jeffreys's scale.
_LOG_ODDS_OVER_FLAT = 3.0
# The truth seems to lie beyond an axis that could pull the target this far, if the data also demand a
# discrepancy.
_LARGEST_PULL_DEX = 0.18
_LARGEST_PULL_IN_RANGES = 0.2
_DISCREPANCY_SEEN = 0.03
# Each subset of the chains has about three times the sampling noise of the whole.
_SUBSETS = 8


def interval_reasons(headline: Marginal, settings: Settings) -> list[str]:
    """Return the reasons that the headline gives by itself."""
    reasons = [UNCONSTRAINED] if all(headline.edges) else []
    if settings.maximum_width is not None:
        judged = headline.interval(VERDICT_LEVEL)
        if not narrow_enough(np.array(judged.lower), np.array(judged.upper), settings.maximum_width):
            reasons.append(TOO_WIDE)
    return reasons


def _is_beyond_an_axis(estimate: Estimate) -> bool:
    target = estimate.quantity
    low, high = (target.internal(limit) for limit in target.limits)
    largest = _LARGEST_PULL_DEX if target.meaning == METALLICITY else _LARGEST_PULL_IN_RANGES * (high - low)
    is_pulled = max(estimate.edge_pulls.values(), default=0) > largest
    return is_pulled and estimate.symptoms.least_discrepancy > _DISCREPANCY_SEEN


@dataclass(frozen=True)
class Judgement:
    target: Estimate
    flat_log_evidence: float
    self_test_passed: bool

    @cached_property
    def reasons(self) -> list[str]:
        posterior = self.target.posterior
        problem = posterior.problem
        beats_flat_line = posterior.run.log_evidence - self.flat_log_evidence >= _LOG_ODDS_OVER_FLAT
        is_explained = beats_flat_line and not misfit.leaves_features_unexplained(self.target.symptoms)
        has_structure = beats_flat_line and misfit.is_large(self.target.symptoms.flat_chi2, problem.data)
        failures = {
            SELF_TEST_FAILED: not self.self_test_passed,
            TOO_COARSE: problem.source.is_too_coarse(problem.parameters),
            OTHER_PLANET: bool(misfit.wrong_depths(problem, posterior.depth)),
            WRONG_SIZE: misfit.features_have_the_wrong_size(posterior),
            NO_FIT: misfit.no_model_fits(posterior, self.target.symptoms),
            NO_FEATURES: not is_explained and not has_structure,
            UNEXPLAINED: not is_explained and has_structure,
            BEYOND_AXIS: _is_beyond_an_axis(self.target),
            INEXACT: not posterior.is_exact,
            CHAINS_DISAGREE: mixing_of(self.target.chains).is_poor,
        }
        reasons = [reason for reason, failed in failures.items() if failed]
        return reasons + interval_reasons(self.target.headline, problem.settings)

    def close_calls(self) -> list[str]:
        """Return the reasons and constraints by which some subset of the chains would decide otherwise."""
        posterior = self.target.posterior
        own = {*self.reasons, CONSTRAINTS[self.target.headline.edges]} - {CHAINS_DISAGREE}
        differing: set[str] = set()
        for subset in range(_SUBSETS):
            target = Estimate(posterior.of_chains(slice(subset, None, _SUBSETS)), self.target.quantity)
            noise = (-1) ** subset * np.sqrt(_SUBSETS) * posterior.run.log_evidence_error
            # Few chains always look less well mixed.
            reasons = set(Judgement(target, self.flat_log_evidence + noise, self.self_test_passed).reasons)
            reasons -= {CHAINS_DISAGREE}
            edges = target.headline.edges
            if bool(reasons) != bool(self.reasons) or edges != self.target.headline.edges:
                differing |= own ^ {*reasons, CONSTRAINTS[edges]}
        return sorted(differing)
