"""From a sampler's run to the headline interval, and the reasons not to trust it."""

from dataclasses import dataclass, replace

import numpy as np

from tierra.arrays import FloatArray
from tierra.calibration import narrow_enough
from tierra.fitting import model_error
from tierra.fitting.diagnostics import misfit
from tierra.fitting.diagnostics.interval import (
    VERDICT_LEVEL,
    Edges,
    Interval,
    crossed_edges,
    either,
    interval_of,
    piled_edges,
)
from tierra.fitting.diagnostics.symptoms import Symptoms, symptoms_of
from tierra.fitting.model import Model
from tierra.fitting.model_error import ModelError
from tierra.fitting.priors import Parameter
from tierra.fitting.sampling import Run
from tierra.fitting.settings import Settings

SELF_TEST_FAILED = "self_test_failed"
OTHER_PLANET = "depth_level_far_from_grid"
NO_FIT = "no_model_fits"
NO_FEATURES = "no_better_than_flat_line"
UNEXPLAINED = "features_not_explained"
BEYOND_AXIS = "truth_beyond_another_axis"
CHAINS_DISAGREE = "chains_disagree"
UNCONSTRAINED = "target_unconstrained"
TOO_WIDE = "interval_above_width_cap"
REASONS = (
    SELF_TEST_FAILED,
    OTHER_PLANET,
    NO_FIT,
    NO_FEATURES,
    UNEXPLAINED,
    BEYOND_AXIS,
    CHAINS_DISAGREE,
    UNCONSTRAINED,
    TOO_WIDE,
)

LOG_ODDS_OVER_FLAT = 3.0
_LARGEST_R_HAT = 1.1
_FEWEST_SAMPLES = 50
# The truth seems to lie beyond an axis that could pull the target this far, if the data also demand a
# discrepancy.
_LARGEST_PULL_DEX = 0.18
_LARGEST_PULL_IN_RANGES = 0.2
_DISCREPANCY_SEEN = 0.03
_SUBSETS = 8


@dataclass(frozen=True)
class Estimate:
    interval: Interval
    """The headline."""
    within_grid: Interval
    model_error: ModelError
    symptoms: Symptoms
    reasons: list[str]
    """Those that the headline gives by itself, until a `Rule` adds the others."""
    log_evidence: float


def interval_reasons(
    samples: FloatArray, bounds: tuple[float, float], edges: Edges, settings: Settings
) -> list[str]:
    """Return the reasons that the headline's samples give by themselves."""
    reasons = [UNCONSTRAINED] if all(edges) else []
    if settings.maximum_width is not None:
        judged = interval_of(samples, bounds, VERDICT_LEVEL, edges)
        if not narrow_enough(np.array(judged.lower), np.array(judged.upper), settings.maximum_width):
            reasons.append(TOO_WIDE)
    return reasons


def chains_disagree(run: Run) -> bool:
    mixing = run.target_mixing
    return mixing.r_hat > _LARGEST_R_HAT or mixing.effective_samples < _FEWEST_SAMPLES


def error_of(name: str, symptoms: Symptoms, settings: Settings) -> ModelError:
    """Return a parameter's model error. A number from the user is the target's, and 0 is everyone's."""
    if settings.model_error == 0:
        return ModelError({})
    if settings.model_error is not None and name == settings.target:
        return ModelError({"given": settings.model_error})
    return model_error.calibrated(model_error.COEFFICIENTS.get(name, {}), symptoms)


def headline_draws(model: Model, run: Run, column: int, error: ModelError, seed: int) -> FloatArray:
    """Return a parameter's natural `[steps, chains]`, with its model error."""
    parameter = model.free[column]
    draws = parameter.natural(run.samples[..., column])
    if not error.size:
        return draws
    errors = error.size * model_error.unit_errors(draws.size, seed, column)
    return model_error.with_error(parameter, draws, errors.reshape(draws.shape))


def _is_beyond_an_axis(model: Model, symptoms: Symptoms) -> bool:
    target = model.free[0]
    low, high = (target.internal(limit) for limit in target.limits)
    largest = (
        _LARGEST_PULL_DEX if target.name == "log_metallicity" else _LARGEST_PULL_IN_RANGES * (high - low)
    )
    is_pulled = max(symptoms.edge_pulls.values(), default=0) > largest
    return is_pulled and symptoms.least_discrepancy > _DISCREPANCY_SEEN


def headline_interval(parameter: Parameter, chains: FloatArray, draws: FloatArray, level: float) -> Interval:
    """From a parameter's internal `chains`, and its natural `draws` with their model error."""
    bounds = (parameter.low, parameter.high)
    edges = either(piled_edges(chains, parameter.bounds), crossed_edges(draws, bounds))
    return interval_of(draws, bounds, level, edges)


def estimate_of(model: Model, run: Run, settings: Settings) -> Estimate:
    target = model.free[0]
    bounds = (target.low, target.high)
    symptoms = symptoms_of(model, run.points, 0)
    error = error_of(target.name, symptoms, settings)
    headline = headline_draws(model, run, 0, error, settings.seed)
    interval = headline_interval(target, run.target, headline, settings.level)
    return Estimate(
        interval=interval,
        within_grid=interval_of(
            target.natural(run.target), bounds, settings.level, piled_edges(run.target, target.bounds)
        ),
        model_error=error,
        symptoms=symptoms,
        reasons=interval_reasons(headline, bounds, interval.edges, settings),
        log_evidence=run.log_evidence,
    )


@dataclass(frozen=True)
class Rule:
    """The decision rule that `fit` and `fit_many` share. The level plays no part in its verdict."""

    settings: Settings
    feature_size: float
    self_test_passed: bool

    def judge(self, model: Model, depth: FloatArray, run: Run, flat_log_evidence: float) -> Estimate:
        estimate = estimate_of(model, run, self.settings)
        beats_flat_line = run.log_evidence - flat_log_evidence >= LOG_ODDS_OVER_FLAT
        is_unexplained = not beats_flat_line and misfit.has_features(model.data, depth)
        failures = {
            SELF_TEST_FAILED: not self.self_test_passed,
            OTHER_PLANET: misfit.is_another_planet(model, depth, self.feature_size),
            NO_FIT: misfit.no_model_fits(model, run),
            NO_FEATURES: not beats_flat_line and not is_unexplained,
            UNEXPLAINED: is_unexplained,
            BEYOND_AXIS: _is_beyond_an_axis(model, estimate.symptoms),
            CHAINS_DISAGREE: chains_disagree(run),
        }
        reasons = [reason for reason, failed in failures.items() if failed]
        return replace(estimate, reasons=reasons + estimate.reasons)

    def close_calls(self, model: Model, run: Run, whole: Estimate, flat_log_evidence: float) -> list[str]:
        """Return the reasons and constraints by which some subset of the chains would decide otherwise.

        A subset has about three times the sampling noise of the whole, so these could change with the seed.
        """
        own = {*whole.reasons, whole.interval.constraint}
        differing: set[str] = set()
        for subset in range(_SUBSETS):
            part = replace(
                run,
                samples=run.samples[:, subset::_SUBSETS],
                log_likelihood=run.log_likelihood[:, subset::_SUBSETS],
                log_evidence=run.log_evidence + (-1) ** subset * 3 * run.log_evidence_error,
            )
            found = self.judge(model, model.data.depth, part, flat_log_evidence)
            # Few chains always look less well mixed.
            theirs = {*found.reasons, found.interval.constraint} - {CHAINS_DISAGREE}
            if (
                bool(theirs & set(REASONS)) != bool(whole.reasons)
                or found.interval.edges != whole.interval.edges
            ):
                differing |= own ^ theirs
        return sorted(differing)
