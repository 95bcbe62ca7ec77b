"""Decisions and their reasons in plain words."""

from __future__ import annotations

import math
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
        "Add nodes between the existing ones, and look for unconverged models with tierra inspect. Or "
        "compute a finer grid with tierra grid.",
    ),
    "interval_above_width_cap": Explanation(
        "The 90% interval is wider than the cap that you set.",
        "Add data or wavelength range, or narrow a prior that other evidence constrains.",
    ),
    "target_unconstrained": Explanation(
        "The data allow both ends of the target's range, so they say nothing of it.",
        "Add data or wavelength range. If the grid is narrow, compute a wider one with tierra grid.",
    ),
    "truth_beyond_another_axis": Explanation(
        "Another axis is pressed against the grid's edge and the fit is imperfect, so the truth seems to "
        "lie beyond that edge, from where it would move the target.",
        "Extend the grid along that axis, or compute a wider one with tierra grid.",
    ),
    "features_not_explained": Explanation(
        "The spectrum has clear features, but this grid explains them no better than a flat line with "
        "correlated noise.",
        "Try other physics or wider axes, as tierra grid can compute. More precise data will not help.",
    ),
    "no_model_fits": Explanation(
        "No model fits, even with the discrepancy and error inflation that are allowed.",
        "Check the units, outliers and errors; mark detectors with separate offsets; try "
        "other physics or wider axes, as tierra grid can compute.",
    ),
    "no_better_than_flat_line": Explanation(
        "No features are detected: a flat line explains the data about as well as the grid does.",
        "More precise data, or a wider wavelength range, are needed.",
    ),
    "depth_level_far_from_grid": Explanation(
        "The mean transit depth is far from the grid's, so the grid seems to be for another planet.",
        "Check the depth unit. tierra grid computes models for this planet, or rescales these to it.",
    ),
    "chains_disagree": Explanation(
        "The sampler's chains disagree about the target.",
        "Raise `effective_samples=`, or narrow the priors to one mode.",
    ),
}

RETIRED_REASONS = {
    "posterior_on_grid_edge": Explanation(
        "The posterior piles up at an edge of the target's range, so the result is only a limit.",
        "Extend the grid, or the prior, past that edge.",
    ),
}
"""Those that only stored fits have."""

_LISTED_HOLES = 5
CONDITION = "The interval holds if this planet differs from the grid no more than other codes' models do."
ERROR_CAUSES = {
    "given": "as you set it",
    "codes": "differences between codes",
    "metal_rich": "codes' disagreement on metal-rich atmospheres",
    "precision": "a discrepancy that the data are precise enough to show",
    "discrepancy": "a large discrepancy",
    "edge": "another axis on the grid's edge",
    "fixed_ratio": "a grid without a C/O axis",
    "range": "data that lack the CO2 band or the water bands",
}


def decimals(lower: float, upper: float) -> int:
    """Return how many decimals show an interval's width to two figures or more."""
    return next((places for places in range(12) if abs(upper - lower) * 10**places >= 10), 2)


def _with_ends(centre: float, lower: float, upper: float) -> str:
    places = decimals(lower, upper)
    return f"{centre:.{places}f} [{lower:.{places}f}, {upper:.{places}f}]"


def interval_text(record: IntervalRecord) -> str:
    """A limit has no median."""
    places = decimals(record["lower"], record["upper"])
    texts = {
        "measurement": _with_ends(record["estimate"], record["lower"], record["upper"]),
        "lower_limit": f"> {record['lower']:.{places}f}",
        "upper_limit": f"< {record['upper']:.{places}f}",
        "unconstrained": "unconstrained",
    }
    return texts[record["constraint"]]


def summary_text(summary: Summary) -> str:
    if "probabilities" in summary:
        return ", ".join(f"{name} ({share:.2f})" for name, share in summary["probabilities"].items())
    return _with_ends(summary["median"], summary["lower"], summary["upper"])


def _times_solar(record: IntervalRecord) -> str:
    lower, upper = (f"{float(f'{10**end:.2g}'):g}" for end in (record["lower"], record["upper"]))
    spans = {
        "measurement": f"{lower} to {upper}",
        "lower_limit": f"above {lower}",
        "upper_limit": f"below {upper}",
    }
    return f"{spans[record['constraint']]} times solar"


def headline(record: FitRecord) -> str:
    level = f"{record['level'] * 100:g}%"
    constraint = record["constraint"]
    if constraint == "unconstrained":
        return f"{record['target']} is unconstrained"
    if constraint == "measurement":
        text = f"{record['target']} = {interval_text(record)} (median and {level} interval)"
    else:
        text = f"{record['target']} {interval_text(record)} ({level} {constraint.replace('_', ' ')})"
    if record["target"] == "log_metallicity" and max(-record["lower"], record["upper"]) < 99:
        text += f", or {_times_solar(record)}"
    return text


def plain_verdict(record: FitRecord) -> str:
    if record["reasons"]:
        return "These data and models give no result that can be quoted."
    level = f"with {record['level'] * 100:g}% probability"
    if record["target"] == "log_metallicity" and max(-record["lower"], record["upper"]) < 99:
        return f"The metallicity is {_times_solar(record)}, {level}."
    return f"The result is {record['target']} {interval_text(record)}, {level}."


def width_budget(record: FitRecord) -> str:
    """Say what the interval would be within the grid, and what widens it."""
    parts = next(iter(record["grids"].values()))["model_error"]
    if not parts:
        is_off = record["settings"].get("model_error", 0 if record["version"] == 1 else None) == 0
        cause = "is switched off" if is_off else f"is not calibrated for {record['target']}"
        return f"The model error {cause}, so the interval holds only within the grid"
    causes = [
        f"{size:.2f} {'' if part == 'given' else 'from '}{ERROR_CAUSES[part]}"
        for part, size in parts.items()
        if size >= 0.005
    ]
    size = f"Model error {math.hypot(*parts.values()):.2f}"
    return f"Within the grid alone: {interval_text(record['within_grid'])}. {size}: {'; '.join(causes)}"


def offsets_text(grid: GridRecord) -> str:
    offsets = grid["offsets_ppm"]
    if not offsets:
        return ""
    first = next(iter(grid["best_model"]["offsets_ppm"]))
    listing = "; ".join(
        f"{name} {found['estimate']:+.0f} +- {found['error']:.0f}" for name, found in offsets.items()
    )
    return f"Offsets from {first}, in ppm: {listing}"


def remarks(record: FitRecord) -> list[str]:
    """Return what a reader should know beside the verdict."""
    found = []
    if record["marginal"]:
        found.append(
            f"The verdict is marginal, and another seed could change it: {', '.join(record['marginal'])}"
        )
    for name, grid in record["grids"].items():
        if outliers := grid["outliers"]:
            found.append(
                f"Left out of {name}, as far from what their neighbours predict: {', '.join(outliers)}"
            )
        if grid["prebinned"]:
            found.append(f"The models of {name} are already on the data's bins, and were used as they are")
        if holes := grid["holes"]:
            listing = "; ".join(f"{model} ({cause})" for model, cause in list(holes.items())[:_LISTED_HOLES])
            found.append(f"{name} has unusable models ({len(holes)}), which are holes: {listing}")
        if axes := grid["axes_on_edge"]:
            found.append(f"Pressed against an edge of {name}: {', '.join(axes)}")
        if axes := grid["whitening"]["flat_axes"]:
            found.append(f"The sampler found the posterior of {name} flat along {', '.join(axes)}")
    return found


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


def disagreement_text(record: FitRecord) -> str:
    if not record["disagreements"]:
        return f"The grids agree on {record['target']}."
    pairs = "; ".join(" and ".join(pair) for pair in record["disagreements"])
    return f"The grids disagree on {record['target']}: {pairs}."
