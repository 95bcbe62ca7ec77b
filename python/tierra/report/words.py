"""Decisions and their reasons in plain words."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tierra.fitting.record import FitRecord, GridRecord, IntervalRecord, SelfTestRecord
    from tierra.fitting.summaries import Summary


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
        "Add nodes between the existing ones, and look for unconverged models with tierra inspect.",
    ),
    "interval_above_width_cap": Explanation(
        "The interval is too wide to count as a measurement.",
        "Add data or wavelength range, or narrow a prior that other evidence constrains.",
    ),
    "posterior_on_grid_edge": Explanation(
        "The posterior piles up at an edge of the target's range, so the result is only a limit.",
        "Extend the grid, or the prior, past that edge.",
    ),
    "no_model_fits": Explanation(
        "No model fits, even with the discrepancy and error inflation that are allowed.",
        "Check the units, outliers and errors; mark detectors with separate offsets; try "
        "a grid with other physics.",
    ),
    "no_better_than_flat_line": Explanation(
        "The grid explains the data no better than a flat line with correlated noise does.",
        "The grid's features are not detected: more precise data, or another grid, are needed.",
    ),
    "depth_level_far_from_grid": Explanation(
        "The mean transit depth is far from the grid's, so the grid seems to be for another planet.",
        "Use models computed for this planet and star, and check the depth unit.",
    ),
    "chains_disagree": Explanation(
        "The sampler's chains disagree about the target.",
        "Raise `effective_samples=`, or narrow the priors to one mode.",
    ),
}

CONDITION = "The interval holds only if the grid and the nuisance terms can describe this atmosphere."


def decimals(lower: float, upper: float) -> int:
    """Return how many decimals show an interval's width to two figures or more."""
    return next((places for places in range(12) if abs(upper - lower) * 10**places >= 10), 2)


def _with_ends(centre: float, lower: float, upper: float) -> str:
    places = decimals(lower, upper)
    return f"{centre:.{places}f} [{lower:.{places}f}, {upper:.{places}f}]"


def interval_text(record: IntervalRecord) -> str:
    return _with_ends(record["estimate"], record["lower"], record["upper"])


def summary_text(summary: Summary) -> str:
    if "probabilities" in summary:
        return ", ".join(f"{name} ({share:.2f})" for name, share in summary["probabilities"].items())
    return _with_ends(summary["median"], summary["lower"], summary["upper"])


def headline(record: FitRecord) -> str:
    kinds = {
        None: "interval",
        "upper": "upper limit",
        "lower": "lower limit",
        "unconstrained": "interval, unconstrained",
    }
    text = (
        f"{record['target']} = {interval_text(record)} (median and {record['level'] * 100:g}% "
        f"{kinds[record['limit']]})"
    )
    if record["target"] == "log_metallicity" and abs(record["upper"]) < 99:
        text += f", or {10 ** record['lower']:.3g} to {10 ** record['upper']:.3g} times solar"
    return text


def proportion(successes: int, trials: int, wilson: list[float] | None) -> str:
    if wilson is None:
        return "0 of 0"
    return (
        f"{successes} of {trials} ({successes / trials:.0%}; Wilson 95%: {wilson[0]:.0%} to {wilson[1]:.0%})"
    )


def self_test_text(test: SelfTestRecord | None) -> str:
    if test is None:
        return "switched off"
    weight = test["interpolation_error_weight"]
    widened = f", with the interpolation error's variance raised {weight:g} times" if weight != 1 else ""
    return (
        f"{'passed' if test['passed'] else 'failed'}: covered "
        f"{proportion(test['covered'], test['trials'], test['coverage_wilson95'])}{widened}"
    )


def fit_quality(grid: GridRecord) -> str:
    best = grid["best_model"]
    summaries = grid["parameters"]
    text = f"Best model: chi-square {best['chi2']:.1f} for {best['bins']} bins, with the errors as given"
    if "discrepancy" in summaries:
        text += f"; discrepancy {summaries['discrepancy']['median']:.3g} ppm"
    inflations = [row["median"] for name, row in summaries.items() if name.partition("[")[0] == "inflation"]
    if max(inflations, default=1) >= 1.01:
        text += f"; errors inflated by up to {max(inflations):.2f}"
    return text


def flat_axes_text(grid: GridRecord) -> str:
    names = grid["whitening"].get("flat_axes")
    return f"The sampler found the posterior flat along {', '.join(names)}." if names else ""


def disagreement_text(record: FitRecord) -> str:
    if not record["disagreements"]:
        return f"The grids agree on {record['target']}."
    pairs = "; ".join(" and ".join(pair) for pair in record["disagreements"])
    return f"The grids disagree on {record['target']}: {pairs}."
