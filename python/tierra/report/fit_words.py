"""A fit in plain words, for the terminal and the page."""

import math

from tierra.axis_names import METALLICITY
from tierra.fitting.findings.gathered import Findings
from tierra.fitting.posterior.interval import Interval, limit_height, limit_level
from tierra.fitting.results import Fit, Verdict
from tierra.fitting.trust.self_test import SelfTest
from tierra.report import finding_words, words
from tierra.report.quantities import decimals, equation, main_quantities, quoted, two_figures
from tierra.report.terminal import decision_lines, table

_ERROR_CAUSES = {
    "given": "as you set it",
    "interpolation": "from the self-test's misses along this axis",
    "codes": "from differences between codes",
    "metal_rich": "from their disagreement on metal-rich atmospheres",
    "narrow": "from a fixed C/O, or an axis on the grid's edge",
    "chemistry": "from chemistry and clouds that the models simplify",
    "free_gases": "from errors in the opacities, which free gases take up",
}
_LISTED_HOLES = 5
_NEAR_HALF = 0.07
# Beyond this many dex, a power of ten is no longer a number to print.
_LARGEST_DEX = 99


def _times_solar(result: Verdict) -> str:
    """Return nothing unless the target is a metallicity with a bound."""
    if result.target.meaning != METALLICITY or max(-result.lower, result.upper) > _LARGEST_DEX:
        return ""
    lower, upper = (two_figures(10**end) for end in (result.lower, result.upper))
    spans = {
        "measurement": f"{lower} to {upper} times solar",
        "lower_limit": f"above {lower} times solar",
        "upper_limit": f"below {upper} times solar",
    }
    return spans.get(result.constraint, "")


def percent_of(interval: Interval, level: float, of_limit: float | None = None) -> str:
    """Return the probability that an interval or a limit holds. A stored result says what a limit's was."""
    is_measured = interval.constraint == "measurement"
    return f"{100 * (level if is_measured else of_limit or limit_level(level)):g}"


def statement(name: str, interval: Interval, level: float, of_limit: float | None = None) -> str:
    percent = f"{percent_of(interval, level, of_limit)}%"
    kinds = {
        "measurement": f" (median and {percent} interval)",
        "lower_limit": f" ({percent} lower limit)",
        "upper_limit": f" ({percent} upper limit)",
    }
    return equation(name, interval) + kinds.get(interval.constraint, "")


def levels(level: float) -> str:
    return f"{100 * level:g}% intervals or {100 * limit_level(level):g}% limits"


def gas_limit_rule(level: float) -> str:
    return (
        f"A limit on a free gas is the higher of the posterior's {100 * limit_level(level):g}% point and the "
        f"amount at which its density falls to {limit_height(level):.2g} of its peak."
    )


def headline(result: Verdict) -> str:
    text = statement(result.target.name, result.interval, result.settings.level)
    text = ", or ".join(filter(None, [text, _times_solar(result)]))
    return f"{text}; not to be quoted" if result.reasons else text


def plain_verdict(result: Verdict) -> str:
    if result.reasons:
        return "These data and models give no result that can be quoted."
    level = f"with {percent_of(result.interval, result.settings.level)}% probability"
    if times_solar := _times_solar(result):
        return f"The metallicity is {times_solar}, {level}."
    value = f"{equation(result.target.name, result.interval)} {result.target.unit}".strip()
    return f"The result is {value}, {level}."


def condition(result: Verdict) -> str:
    if not any(fit.model_error.size for fit in result.ranked):
        return f"The interval holds if {result.noun} and the nuisances can describe this planet."
    return (
        f"The interval holds if this planet differs from {result.noun} no more than other codes' models do."
    )


def width_budget(result: Verdict) -> str:
    """Say what the interval would be within the grid, and what widens it."""
    within = quoted(result.within_grid).text
    if len(result.ranked) > 1:
        parts = [
            f"{result.shares[fit.name]:.2f} of {fit.name}, {quoted(fit.interval).text} with a model error of "
            f"{fit.model_error.size:.2f}"
            for fit in result.ranked
        ]
        return (
            f"By the evidence alone and without model error: {within}. The headline mixes {'; '.join(parts)}"
        )
    error = result.ranked[0].model_error
    if not error.parts:
        is_off = result.settings.model_error == 0
        cause = "is switched off" if is_off else f"is not calibrated for {result.target.name}"
        return f"The model error {cause}, so the interval holds only within {result.noun}"
    causes = [f"{size:.2f} {_ERROR_CAUSES[part]}" for part, size in error.parts.items() if round(size, 2)]
    added = " (the parts add in quadrature)" if len(causes) > 1 else ""
    return f"Within {result.noun} alone: {within}. Model error {error.size:.2f}: {'; '.join(causes)}{added}"


def _modes(result: Verdict) -> str:
    places = decimals(result.modes[-1].value - result.modes[0].value)
    listing = " and ".join(f"{mode.value:z.{places}f} ({mode.share:.0%})" for mode in result.modes)
    return (
        f"The posterior has {len(result.modes)} separate solutions, near {listing}; values between them "
        "are less likely, and the median says little"
    )


def _errors_too_large(result: Verdict) -> str:
    fit = result.ranked[0]
    factor = math.sqrt(fit.freedom / max(fit.chi2, 1e-300))
    amount = f"about {two_figures(factor)} times" if factor < 100 else "over 100 times"
    return f"The errors are {amount} the scatter of the data about the best model, so they may be overstated"


def _large_chi2(_: Verdict) -> str:
    return (
        "The best model misses the data by more than their errors allow, so the result rests on what the fit "
        "allowed for missing physics and for underestimated errors"
    )


def cautions(result: Verdict) -> list[str]:
    said_by = {"several_modes": _modes, "large_chi2": _large_chi2, "errors_too_large": _errors_too_large}
    return [said_by[caution](result) for caution in result.cautions]


def _wrong_depth(ratio: float, name: str) -> str:
    if abs(ratio - 0.5) < _NEAR_HALF:
        return (
            f"The depth is half that of {name}, as one limb's is. If so, double the depths and their errors"
        )
    return f"The depth is {two_figures(ratio)} times that of {name}"


def remarks(result: Verdict) -> list[str]:
    """Return what a reader should know beside the verdict."""
    found = [f"Caution: {caution[0].lower()}{caution[1:]}" for caution in cautions(result)]
    if result.marginal:
        found.append(
            f"The verdict is marginal, and another seed could change it: {', '.join(result.marginal)}"
        )
    for fit in result.ranked:
        name = fit.name
        if fit.outliers:
            found.append(
                f"Left out of {name}, as far from what their neighbours predict: {', '.join(fit.outliers)}"
            )
        if fit.is_prebinned:
            found.append(f"The models of {name} are already on the data's bins, and were used as they are")
        if fit.holes:
            listing = "; ".join(
                f"{model} ({cause})" for model, cause in list(fit.holes.items())[:_LISTED_HOLES]
            )
            found.append(f"{name} has unusable models ({len(fit.holes)}), which are holes: {listing}")
        models = name if len(result.ranked) > 1 else result.noun
        found += dict.fromkeys(_wrong_depth(ratio, models) for ratio in fit.wrong_depths)
        if fit.is_likely_quenched:
            found.append(
                f"A planet this cool is probably quenched, so the interval from models in equilibrium "
                f"({name}) is widened. The default atmosphere allows for that: give `planet=`, with no "
                "grid or chemistry"
            )
        elif fit.is_widened_for_misfit:
            found.append(
                f"The data leave room for more missing physics in {name} than differences between codes "
                "explain, so the interval is widened. The default atmosphere has mixing and clouds: give "
                "`planet=`, with no grid"
            )
        if fit.axes_on_edge:
            found.append(f"Pressed against an edge of {name}: {', '.join(fit.axes_on_edge)}")
        if fit.flat_axes:
            found.append(f"The sampler found the posterior of {name} flat along {', '.join(fit.flat_axes)}")
    return found


def offsets_text(fit: Fit) -> str:
    listing = "; ".join(
        f"{name} {one.estimate:+z.0f} +- {one.error:.0f}" for name, one in fit.offsets.items()
    )
    return f"Offsets from {fit.model.data.segments[0]}, in ppm: {listing}" if listing else ""


def self_test_text(test: SelfTest | None) -> str:
    if test is None:
        return "not run"
    text = f"{'passed' if test.passed else 'failed'} along {test.axis}: covered "
    text += words.proportion(int(test.covered.sum()), test.truth.size, test.wilson95)
    if test.error_weight != 1:
        text += f", with the interpolation error's variance raised {test.error_weight:g} times"
    return text


def fit_quality(fit: Fit) -> str:
    noise = fit.model.noise
    medians = {name: summary["median"] for name, summary in fit.summaries.items() if "median" in summary}
    text = f"Best model: chi-square {fit.chi2:.1f} for {len(fit.model.data)} bins, with the errors as given"
    if noise.amplitude in medians:
        text += f". Posterior medians: discrepancy {medians[noise.amplitude]:.3g} ppm"
    inflation = max((medians.get(name, 1.0) for name in noise.inflations), default=1.0)
    if round(inflation, 2) > 1:
        text += f"; errors inflated by up to {inflation:.2f}"
    return text


def disagreement_text(result: Verdict) -> str:
    if not result.disagreements:
        return f"The rivals agree on {result.target.name}."
    pairs = "; ".join(" and ".join(pair) for pair in result.disagreements)
    return f"The rivals disagree on {result.target.name}: {pairs}."


def rival_rows(result: Verdict) -> list[list[str]]:
    rows = [["models", result.target.name, "ln(Z / flat line)", "weight", "share", "decision"]]
    for fit in result.ranked:
        odds = f"{fit.log_evidence - result.flat_log_evidence:z.1f} +- {fit.log_evidence_error:.2f}"
        shares = (f"{result.weights[fit.name]:.2g}", f"{result.shares[fit.name]:.2f}")
        rows.append(
            [fit.name, quoted(fit.interval).text, odds, *shares, ", ".join(fit.reasons) or fit.decision]
        )
    return rows


def _composition(result: Verdict) -> list[str]:
    """The other main quantities of a source that derives some, as an atmosphere does."""
    fit = result.ranked[0]
    source = fit.posterior.problem.source
    if result.reasons or not any(quantity.is_main for quantity in source.derived):
        return []
    rows = [[one.parameter.name, one.value.text, one.parameter.unit] for one in main_quantities(fit)[1:]]
    return [
        f"Also, as {levels(result.settings.level)} ({fit.name}; an abundance is no detection):",
        *table(rows),
    ]


def fit_lines(result: Verdict, findings: Findings | None = None) -> list[str]:
    fit = result.ranked[0]
    lines = (
        finding_words.flat_lines(findings)
        if findings and findings.is_flat
        else [headline(result), width_budget(result)]
    )
    lines += decision_lines(result.decision, result.reasons)
    lines += [*_composition(result), *remarks(result), fit_quality(fit), offsets_text(fit)]
    lines += [
        f"Your prior for {given.name}: {given.describe()}" for given in fit.posterior.problem.users_priors
    ]
    if len(result.ranked) > 1:
        lines += [*table(rival_rows(result)), disagreement_text(result)]
    elif not findings:
        lines.append(f"Self-test {self_test_text(fit.self_test)}")
    lines += [f"Without {name}: {quoted(interval).text}" for name, interval in result.without.items()]
    if findings:
        lines += finding_words.other_lines(findings)
    return list(filter(None, lines))
