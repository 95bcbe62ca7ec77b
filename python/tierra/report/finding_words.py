"""Detections, exclusions and the star's part in plain words, for the terminal and the page."""

import numpy as np

from tierra.fitting.detection import DETECTED
from tierra.fitting.findings.exclusion import BARE_ROCK, REJECTED, Exclusion, Range
from tierra.fitting.findings.gases import Detections, GasDetection
from tierra.fitting.findings.gathered import Findings
from tierra.fitting.findings.star import StarEvidence
from tierra.planet import usual_units
from tierra.prose import listed
from tierra.report.quantities import quoted, two_figures
from tierra.report.terminal import table
from tierra.report.words import strength_of

Rows = list[list[str]]

QUOTED_TOPS = (0.0, -1.0, -2.0, -3.0)
"""The opaque pressures that tables list, in log bar."""
HEADLINE_TOP = -1.0
_LISTED_RANGES = 2
_ADJACENT_MICRONS = 0.01


def factor_text(log_factor: float) -> str:
    return f"{log_factor:z.1f}"


def driving_text(found: GasDetection) -> str:
    """Nothing drives evidence that is not there."""
    ranges = found.driving_ranges[:_LISTED_RANGES] if strength_of(found.log_bayes_factor) else []
    joined: list[Range] = []
    for low, high in sorted(ranges):
        if joined and low < joined[-1][1] + _ADJACENT_MICRONS:
            low = joined.pop()[0]
        joined.append((low, high))
    return ", ".join(f"{low:.2f}–{high:.2f}" for low, high in joined)


def detection_rows(detections: Detections) -> Rows:
    rows = [["gas", "ln B", "evidence", "without the discrepancy", "log10 mixing ratio", "driven by (µm)"]]
    for gas, found in detections.items():
        strength = strength_of(found.log_bayes_factor) if found.log_bayes_factor > 0 else ""
        factors = map(factor_text, (found.log_bayes_factor, found.log_bayes_factor_without_discrepancy))
        rows.append(
            [
                gas,
                next(factors),
                strength or "none",
                next(factors),
                quoted(found.abundance).text,
                driving_text(found),
            ]
        )
    return rows


def stand_in_pairs(detections: Detections) -> list[tuple[str, str, float]]:
    pairs = [
        (gas, other, factor) for gas, found in detections.items() for other, factor in found.stand_ins.items()
    ]
    return [pair for pair in pairs if pair[0] < pair[1]]


def detections_summary(detections: Detections) -> str:
    sentences = [f"No gas is detected (ln B ≥ {DETECTED:g})."]
    if detections.detected:
        sentences = [f"Detected (ln B ≥ {DETECTED:g}): {listed(detections.detected)}."]
    for gas, other, factor in stand_in_pairs(detections):
        sentences.append(
            f"{gas} and {other} can stand in for each other: the data need one of them "
            f"(ln B = {factor_text(factor)}), but do not say which."
        )
    return " ".join(sentences)


def detections_lines(detections: Detections) -> list[str]:
    return [detections_summary(detections), *table(detection_rows(detections))]


def _span(ends: Range, exclusion: Exclusion) -> str:
    """An end of the map is no end of what is rejected, but nothing beyond it was tested."""
    low, high = (two_figures(10**end) for end in ends)
    return (
        f"{low} to {high}" if ends != tuple(exclusion.log_metallicity[[0, -1]]) else f"all of {low} to {high}"
    )


def ranges_text(exclusion: Exclusion, log_cloud_top: float = HEADLINE_TOP, *, usual: bool = False) -> str:
    """Return the rejected metallicities, as multiples of the Sun's."""
    spans = [_span(ends, exclusion) for ends in exclusion.ranges(log_cloud_top, usual=usual)]
    return listed(spans) or "none"


def exclusion_rows(exclusion: Exclusion) -> Rows:
    rows = [["opaque at (bar)", "rejected (times solar)", "by the usual test"]]
    for top in QUOTED_TOPS:
        rows.append([f"{10**top:g}", ranges_text(exclusion, top), ranges_text(exclusion, top, usual=True)])
    return rows


def sigma_text(sigma: float) -> str:
    """It is rounded down, so that 3.0 is always a rejection. No test is good for more than ten."""
    return "> 10" if sigma > 10 else f"{int(10 * sigma) / 10:.1f}"


def composition_name(name: str) -> str:
    return name if name == BARE_ROCK else f"pure {name}"


def composition_rows(exclusion: Exclusion) -> Rows:
    usual = ["by the usual test (σ)", f"its χ² for {exclusion.freedom} degrees"]
    rows = [["atmosphere", "deviation (σ)", *usual]]
    for name, found in exclusion.compositions.items():
        sigmas = map(sigma_text, (found.sigma, found.usual_sigma))
        rows.append([composition_name(name), *sigmas, f"{found.usual_chi2:.1f}"])
    return rows


def rejected_and_allowed(exclusion: Exclusion) -> tuple[list[str], list[str]]:
    """Return the names of the compositions. Where there are features, none is said to be allowed."""
    rejected = [name for name, found in exclusion.compositions.items() if found.sigma > REJECTED]
    allowed = [name for name in exclusion.compositions if name not in rejected]
    return rejected, [] if BARE_ROCK in rejected else allowed


def what_is_left(exclusion: Exclusion) -> list[str]:
    """Return the sentence, if any, that keeps a reader from trusting what is not rejected."""
    if exclusion.compositions[BARE_ROCK].sigma > REJECTED:
        return ["The test is lenient, so a model that it does not reject need not fit the features."]
    ranges = exclusion.ranges(HEADLINE_TOP)
    if not ranges or ranges[0][0] <= 0:
        return []
    [at_top] = exclusion.sigma[np.isclose(exclusion.log_cloud_top, HEADLINE_TOP)]
    solar = np.interp(0, exclusion.log_metallicity, at_top)
    return [f"At its most favourable values, solar metallicity deviates by only {sigma_text(solar)}σ."]


def exclusion_summary(exclusion: Exclusion) -> str:
    where = f"For an atmosphere that is opaque at {10**HEADLINE_TOP:g} bar"
    sentences = [f"{where}, no metallicity is rejected at {REJECTED:g}σ."]
    if exclusion.ranges(HEADLINE_TOP):
        sentences = [
            f"{where}, {ranges_text(exclusion)} times solar metallicity is rejected at {REJECTED:g}σ."
        ]
    for verb, names in zip(("Rejected", "Not rejected"), rejected_and_allowed(exclusion), strict=True):
        if names:
            sentences.append(f"{verb}: {listed(map(composition_name, names))}.")
    return " ".join([*sentences, *what_is_left(exclusion)])


def tried_text(exclusion: Exclusion) -> str:
    """Complete "each model was tried with"."""
    units = usual_units(min(exclusion.tried["mass"]))
    forms = {
        "temperature": ("temperatures", 1.0, ".0f", " K"),
        "mass": ("masses", units.mass, ".3g", f" {units.plural}"),
        "carbon_to_oxygen": ("C/O", 1.0, ".2f", ""),
    }
    spans = []
    for name, ends in exclusion.tried.items():
        noun, size, form, unit = forms[name]
        distinct = dict.fromkeys(format(end / size, form) for end in ends)
        spans.append(f"{noun} of {' to '.join(distinct)}{unit}")
    return listed([*spans, "equilibrium or quenched chemistry"])


def exclusion_condition(exclusion: Exclusion) -> str:
    allowances = ["free offsets"]
    if exclusion.allows_for_codes:
        allowances.append("differences between codes")
    if exclusion.allows_for_star:
        allowances.append("the star's spots and faculae")
    if round(exclusion.error_scale, 2) > 1:
        allowances.append(f"errors that are {exclusion.error_scale:.2f} times those given")
    text = f"Each model was tried with {tried_text(exclusion)}, and the test allows for {listed(allowances)}."
    return text if exclusion.allows_for_star else f"{text} It takes the star to be free of spots."


def exclusion_lines(exclusion: Exclusion) -> list[str]:
    return [
        exclusion_summary(exclusion),
        exclusion_condition(exclusion),
        *table(exclusion_rows(exclusion)),
        *table(composition_rows(exclusion)),
    ]


def star_rows(star: StarEvidence) -> Rows:
    rows = [["explanation", "ln B", "without the discrepancy", f"χ² for {len(star.data)} bins"]]
    for name, found in star.explanations.items():
        factors = (found.log_bayes_factor, found.log_bayes_factor_without_discrepancy)
        rows.append([name, *map(factor_text, factors), f"{found.chi2:.1f}"])
    return rows


def star_summary(star: StarEvidence) -> str:
    def verdict(log_factor: float, what: str) -> str:
        if log_factor >= DETECTED:
            return f"need {what}"
        return f"speak against {what}" if log_factor <= -DETECTED else f"do not need {what}"

    of_star = f"ln B = {factor_text(star.for_star)}"
    if star.for_star < DETECTED <= star.for_star_without_discrepancy:
        of_star += f", though {factor_text(star.for_star_without_discrepancy)} if the models were exact"
    return (
        f"The data {verdict(star.for_star, 'spots or faculae')} ({of_star}). With those allowed, they "
        f"{verdict(star.for_atmosphere, 'an atmosphere')} (ln B = {factor_text(star.for_atmosphere)}). "
        f"{star.caveat}"
    ).strip()


def star_lines(star: StarEvidence) -> list[str]:
    return [star_summary(star), *table(star_rows(star))]


def flat_lines(findings: Findings) -> list[str]:
    """What a fit that sees no features leads with."""
    return [
        "No features are seen, so the result is what the data rule out.",
        *exclusion_lines(findings.exclusion),
    ]


def other_lines(findings: Findings) -> list[str]:
    if findings.is_flat and not findings.detections.detected:
        lines = [detections_summary(findings.detections)]
    else:
        lines = detections_lines(findings.detections)
    lines += [] if findings.is_flat else [exclusion_summary(findings.exclusion)]
    return lines + (star_lines(findings.star) if findings.star else [])
