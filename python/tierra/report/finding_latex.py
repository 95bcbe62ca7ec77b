"""Detections, exclusions and the star's part for a paper: the rows of its table, and its sentences."""

import re

from tierra.fitting.detection import DETECTED
from tierra.fitting.findings.exclusion import BARE_ROCK, REJECTED, Exclusion
from tierra.fitting.findings.gases import Detections
from tierra.fitting.findings.scoring import CODES_DIFFER
from tierra.fitting.findings.star import StarEvidence
from tierra.prose import escaped, formula, listed, symbol, with_signs
from tierra.report import finding_words as plain
from tierra.report.fit_words import gas_limit_rule, levels
from tierra.report.latex_cells import heading, row, value_of
from tierra.report.quantities import quoted


def _text(words: str) -> str:
    """Set tierra's own plain words, with their symbols."""
    text = with_signs(words).replace("ln B", r"$\ln B$").replace(r"$\chi$2", r"$\chi^2$")
    return re.sub(r"\b(H2O|CO2|CH4|N2|O2)\b", lambda gas: formula(gas[0]), text)


def _factor(log_factor: float) -> str:
    return f"${plain.factor_text(log_factor)}$"


def detection_rows(detections: Detections) -> list[str]:
    rows = heading("Each gas, with free chemistry (in brackets: without the discrepancy)")
    rows.append(row("", r"$\log_{10}$ mixing ratio", r"$\ln B$"))
    for gas, found in detections.items():
        factors = f"{_factor(found.log_bayes_factor)} ({_factor(found.log_bayes_factor_without_discrepancy)})"
        rows.append(row(formula(gas), value_of(quoted(found.abundance)), factors))
    for gas, other, factor in plain.stand_in_pairs(detections):
        rows.append(row(f"{formula(gas)} or {formula(other)}", "", _factor(factor)))
    return rows


def exclusion_rows(exclusion: Exclusion) -> list[str]:
    rows = heading(f"Metallicities rejected at {REJECTED:g}σ (× solar)")
    rows.append(row("", "This work", "Usual test"))
    for pressure, *ranges in plain.exclusion_rows(exclusion)[1:]:
        rows.append(row(rf"Opaque at {pressure}\,bar", *ranges))
    return rows


def composition_rows(exclusion: Exclusion) -> list[str]:
    rows = heading("Deviation of the data from each model (σ)")
    for name, *sigmas, _ in plain.composition_rows(exclusion)[1:]:
        rows.append(row(_text(name[0].upper() + name[1:]), *(f"${one}$" for one in sigmas)))
    return rows


def star_rows(star: StarEvidence) -> list[str]:
    rows = heading("The star, against a flat planet (in brackets: without the discrepancy)")
    rows.append(row("", rf"$\chi^2$ for {len(star.data)} bins", r"$\ln B$"))
    for name, factor, if_exact, chi2 in plain.star_rows(star)[1:]:
        rows.append(row(name.capitalize().replace(" and ", ", "), chi2, f"${factor}$ (${if_exact}$)"))
    return rows


def _detected(detections: Detections, gas: str) -> str:
    found = detections[gas]
    value = quoted(found.abundance)
    details = [rf"$\ln B = {plain.factor_text(found.log_bayes_factor)}$"]
    if value.mathematics:
        joint = "= " if found.abundance.constraint == "measurement" else ""
        details.append(f"${symbol(f'log_{gas}') or 'X'} {joint}{value.mathematics}$")
    return f"{formula(gas)} ({', '.join(details)})"


def detection_sentences(detections: Detections) -> list[str]:
    settings = detections.fit.settings
    method = (
        "To test for each gas, we fitted again with a free mixing ratio for each, the same at all pressures, "
        "and without the band that the models may lack. A gas was absent with probability 1/2 and else "
        "log-uniform from $10^{-12}$ to 1"
    )
    if own := [formula(gas) for gas in detections if f"log_{gas}" in settings.priors]:
        method += f", but for the priors that we set on {listed(own)}"
    if settings.discrepancy:
        prior = detections.fit.posterior.problem.named["discrepancy"].describe()
        method += f"; the discrepancy was {with_signs(prior)}\\,ppm"
    found = rf"No gas reaches a Bayes factor of $\ln B = {DETECTED:g}$."
    if detections.detected:
        gases = listed(_detected(detections, gas) for gas in detections.detected)
        found = rf"We detect {gases}; no other gas reaches $\ln B = {DETECTED:g}$."
    sentences = [f"{method}.", "No gas was credited with more than its evidence against a flat line.", found]
    limits = {
        gas: one.abundance for gas, one in detections.items() if one.abundance.constraint == "upper_limit"
    }
    if limits:
        ends = listed(f"{formula(gas)} {value_of(quoted(limit))}" for gas, limit in limits.items())
        sentences.append(rf"The upper limits on the $\log_{{10}}$ mixing ratios are {ends}.")
        sentences.append(escaped(gas_limit_rule(settings.level)))
    if unbounded := [gas for gas, one in detections.items() if one.abundance.constraint == "unconstrained"]:
        sentences.append(f"The data set no limit on {listed(map(formula, unbounded), 'or')}.")
    if limits or detections.detected:
        error = " and include the model error" if settings.model_error != 0 else ""
        sentences.append(f"The abundances are {escaped(levels(settings.level))}{error}.")
    for gas, other, factor in plain.stand_in_pairs(detections):
        sentences.append(
            rf"The data need either {formula(gas)} or {formula(other)} ($\ln B = "
            rf"{plain.factor_text(factor)}$), "
            "which can stand in for each other."
        )
    return sentences


def _composition(name: str) -> str:
    return "a bare rock" if name == BARE_ROCK else f"pure {formula(name)}"


def exclusion_result(exclusion: Exclusion) -> list[str]:
    headline, usual = (plain.ranges_text(exclusion, usual=usual) for usual in (False, True))
    rejected = "no metallicity" if headline == "none" else f"metallicities of {headline} times solar"
    as_usual = "none" if usual == "none" else f"{usual} times solar"
    sentences = [
        rf"For an atmosphere that is opaque at {10**plain.HEADLINE_TOP:g}\,bar, the data reject {rejected} "
        rf"at ${REJECTED:g}\sigma$; the usual $\chi^2$ test, at the equilibrium temperature, the nominal "
        f"mass and solar C/O, rejects {as_usual}."
    ]
    verdicts = zip(("reject", "do not reject"), plain.rejected_and_allowed(exclusion), strict=True)
    clauses = [
        f"{verb} {listed(map(_composition, names), 'and' if verb == 'reject' else 'or')}"
        for verb, names in verdicts
        if names
    ]
    return [*sentences, f"The data {', and '.join(clauses)}.", *map(_text, plain.what_is_left(exclusion))]


def exclusion_method(exclusion: Exclusion) -> list[str]:
    lowest, highest = (f"{10**end:g}" for end in exclusion.log_metallicity[[0, -1]])
    sentences = [
        f"To find what is ruled out, we tested {lowest} to {highest} times solar metallicity, with "
        f"{_text(plain.tried_text(exclusion))}.",
        r"Pure gases had the same temperatures and masses, and a surface at 1\,bar.",
        r"Each model's least $\chi^2$ was found with free offsets and a penalty from any Gaussian prior.",
        rf"It was rejected if that lay {REJECTED**2:g} above the least of all, and if a $\chi^2$ test at "
        "fixed values rejected it too.",
    ]
    if exclusion.allows_for_codes:
        sentences.append(
            rf"A model could differ from the planet by a correlated error of {100 * CODES_DIFFER:g}\% of its "
            rf"features."
        )
    if round(exclusion.error_scale, 2) > 1:
        sentences.append(f"For this test the errors were raised {exclusion.error_scale:.2f} times.")
    if exclusion.allows_for_star:
        return [
            *sentences,
            "The star's spots and faculae entered it as a Gaussian with their prior's spread.",
        ]
    return [*sentences, "The star was taken to be free of spots."]


def star_sentences(star: StarEvidence) -> list[str]:
    return [
        "We also weighed a flat planet against an atmosphere, each with and without spots and faculae.",
        _text(plain.star_summary(star)),
    ]
