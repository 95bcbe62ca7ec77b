"""Decisions and their reasons in plain words."""

from typing import NamedTuple

# Jeffreys's scale, as Trotta (2008) gives it, with the middle step raised to where false alarms are rare.
_STRENGTHS = {5.0: "strong", 3.0: "moderate", 1.0: "weak"}


class Explanation(NamedTuple):
    meaning: str
    remedy: str


REASONS = {
    "validation_acceptance_below_floor": Explanation(
        "Too few validation states pass the rule for it to be qualified.",
        "Extend the support beyond the validation labels, or use more precise data.",
    ),
    "validation_accepted_coverage_below_floor": Explanation(
        "The intervals of accepted validation states miss their labels too often, or none was accepted.",
        "Make the support denser, or add the physics that the validation states have.",
    ),
    "observation_score_above_calibrated_threshold": Explanation(
        "No support spectrum fits the observation as well as the calibration states are fitted.",
        "Check the reduction and its errors, or add the missing physics to the support.",
    ),
    "observation_interval_above_width_cap": Explanation(
        "The interval is wider than the cap.",
        "Use more precise data or a wider wavelength range.",
    ),
    "observation_interval_touches_support_boundary": Explanation(
        "The interval reaches the end of the support's labels, so the truth may lie beyond.",
        "Extend the support past that end.",
    ),
    "self_test_failed": Explanation(
        "Models held out of the grid were not recovered at the stated level, "
        "or the target has too few values to hold any out.",
        "Add nodes between the existing ones, and look for unconverged models with tierra inspect. Or "
        "compute a finer grid with tierra grid.",
    ),
    "interval_above_width_cap": Explanation(
        "The 90% interval is wider than the cap that you set.",
        "Add data or wavelength range, or narrow a prior that other evidence constrains.",
    ),
    "target_unconstrained": Explanation(
        "The data allow both ends of the range that was tried, so they set no limit.",
        "Add data or wavelength range. If a grid or a prior is narrow, widen it.",
    ),
    "truth_beyond_another_axis": Explanation(
        "Another axis is pressed against the grid's edge and the fit is imperfect, so the truth seems to "
        "lie beyond that edge, from where it would move the target.",
        "Extend the grid along that axis, or compute a wider one with tierra grid.",
    ),
    "features_not_explained": Explanation(
        "A flat line does not fit the spectrum, but the allowance for missing physics or correlated noise "
        "can account for its structure as well as the models can.",
        "Check the planet's values and the reduction. Try other gases, another chemistry or wider ranges, "
        "or allow for the star with `star=`.",
    ),
    "no_model_fits": Explanation(
        "No model fits, even with the discrepancy and error inflation that are allowed.",
        "Check the planet's values, the units, outliers and errors; mark detectors with separate offsets; "
        "try other gases, another chemistry, wider ranges or `star=`.",
    ),
    "no_better_than_flat_line": Explanation(
        "No features are detected: the models' own spectra do no better than a flat line, beyond what "
        "noise can do.",
        "A composition needs more precise data, or a wider range. An atmosphere's fit says what is ruled "
        "out.",
    ),
    "depth_level_far_from_grid": Explanation(
        "The mean transit depth is far from the models': they are for another planet, or the depths are "
        "on another scale.",
        "Check the depth unit and the radii. tierra grid can rescale a grid to this planet.",
    ),
    "feature_size_far_from_grid": Explanation(
        "The features are far larger or smaller than the grid's, so the grid seems to be for the wrong mass.",
        "Check the planet's mass. tierra grid computes models for another, or rescales these to it.",
    ),
    "axis_too_coarse": Explanation(
        "An axis has only two values, whose spectra differ too much to tell what lies between them.",
        "Add a node between them, or fix that axis at one of them with a prior.",
    ),
    "likelihood_inexact": Explanation(
        "The fast likelihood could not be made to agree with the exact one on these bins.",
        "Bin the data more coarsely, or narrow the priors.",
    ),
    "chains_disagree": Explanation(
        "The sampler's chains disagree about the target.",
        "Raise `effective_samples=`, or narrow the priors to one mode.",
    ),
}


def strength_of(log_factor: float) -> str:
    """Return how strong the evidence is, to either side, or nothing if the data do not tell."""
    return next((word for least, word in _STRENGTHS.items() if abs(log_factor) >= least), "")


def proportion(successes: int, trials: int, wilson: list[float] | None) -> str:
    if wilson is None:
        return "0 of 0"
    return (
        f"{successes} of {trials} ({successes / trials:.0%}; Wilson 95%: {wilson[0]:.0%} to {wilson[1]:.0%})"
    )
