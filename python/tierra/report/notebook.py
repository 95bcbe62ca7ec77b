"""Short descriptions of results, grids and spectra, as text and as a notebook's HTML."""

from functools import singledispatch
from html import escape
from typing import Any

import numpy as np

from tierra.fitting.detection import Contest, Detection
from tierra.fitting.findings.exclusion import Exclusion
from tierra.fitting.findings.gases import Detections, GasDetection
from tierra.fitting.findings.star import StarEvidence
from tierra.fitting.forecasting import Forecast
from tierra.fitting.many import ManyFits
from tierra.fitting.results import Comparison, Fit
from tierra.grid import Grid
from tierra.report import finding_words, fit_words, words
from tierra.report.quantities import equation, quantities, quoted
from tierra.spectrum import Spectrum

Rows = list[tuple[str, ...]]

_LISTED_CATEGORIES = 8


def _what_was_tested(found: Contest) -> list[str]:
    differences = [
        f"{name} ({with_it or 'none'} with it, {without_it or 'none'} without)"
        for name, with_it, without_it in found.differences
    ]
    tested = "; ".join(differences[:_LISTED_CATEGORIES]) or "whatever sets the two sides' spectra apart"
    lines = [f"Tested: {tested}"]
    if terms := [term.name.replace("_", " ") for term in found.fits[0].posterior.problem.terms]:
        lines.append(f"Both sides were free in these terms: {', '.join(terms)}")
    if "band" in terms:
        lines[-1] += (
            ". The band is one free absorption band, so a gas is credited only beyond what that can do"
        )
    fitted = " and ".join(f"{fit.chi2:.1f}" for fit in found.fits)
    as_given = " and ".join(f"{chi2:.1f}" for chi2 in found.chi2_as_given)
    lines.append(f"Best chi-square with it and without, for {found.wavelength.size} bins: {fitted}")
    if as_given != fitted and "cloud" in terms:
        lines.append(
            f"With no cloud, feature scale or dilution: {as_given}. Those terms can flatten a model, so ln B "
            "does not test the models as they stand; to do that, switch them off"
        )
    return lines


def detection_lines(found: Detection) -> list[str]:
    strength = words.strength_of(found.log_bayes_factor)
    side = "for" if found.log_bayes_factor > 0 else "against"
    verdict = f"{strength} evidence {side} it" if strength else "the data do not tell"
    lines = [
        f"ln B = {found.log_bayes_factor:z.1f} +- {found.log_bayes_factor_error:.2f}: {verdict}",
        f"Without the discrepancy, ln B = {found.log_bayes_factor_without_discrepancy:z.1f} +- "
        f"{found.log_bayes_factor_without_discrepancy_error:.2f}. That holds only if one side is exact: "
        "it also credits whatever other error of the models the extra physics can imitate. Quote the first.",
    ]
    if isinstance(found, Contest) and not found.fits[0].settings.discrepancy:
        lines[1] = "The discrepancy is switched off, so this holds only if one side is exact."
    if strength and found.driving_ranges:
        ranges = ", ".join(f"{low:.2f}-{high:.2f}" for low, high in found.driving_ranges)
        lines.append(f"Driven by {ranges} micron")
    faults = []
    if isinstance(found, GasDetection):
        lines.append(equation(f"log_{found.gas}", found.abundance))
    if isinstance(found, Contest):
        lines += _what_was_tested(found)
        faults = [key for key in found.faults_of_loser if key not in found.cautions]
    lines += [f"Caution, even for the better side: {words.REASONS[key].meaning}" for key in found.cautions]
    return lines + [f"Why the other side fails: {words.REASONS[key].meaning}" for key in faults]


@singledispatch
def _rows(value: Any) -> Rows:
    raise NotImplementedError(type(value))


@_rows.register
def _of_detection(found: Detection) -> Rows:
    return [(line,) for line in detection_lines(found)]


@_rows.register
def _of_detections(found: Detections) -> Rows:
    return [*map(tuple, finding_words.detection_rows(found))]


@_rows.register
def _of_exclusion(found: Exclusion) -> Rows:
    return [*map(tuple, finding_words.exclusion_rows(found) + finding_words.composition_rows(found))]


@_rows.register
def _of_star(found: StarEvidence) -> Rows:
    return [*map(tuple, finding_words.star_rows(found))]


@_rows.register
def _of_fit(fit: Fit) -> Rows:
    target, *others = quantities(fit)
    main = [target, *(quantity for quantity in others if quantity.parameter.is_main)]
    rows: Rows = [(one.parameter.name, one.value.text, one.parameter.unit) for one in main]
    rows.insert(1, (f"within {fit.noun} alone", quoted(fit.within_grid).text, main[0].parameter.unit))
    rows += [("caution", caution) for caution in fit_words.cautions(fit)]
    return rows + [(reason, words.REASONS[reason].meaning) for reason in fit.reasons]


@_rows.register
def _of_comparison(result: Comparison) -> Rows:
    return [
        (name, quoted(fit.interval).text, f"share {result.shares[name]:.2f}", fit.decision)
        for name, fit in result.fits.items()
    ]


@_rows.register
def _of_many(fits: ManyFits) -> Rows:
    kinds, counts = np.unique(fits.constraint, return_counts=True)
    return [(kind, str(count)) for kind, count in zip(kinds, counts, strict=True)]


@_rows.register
def _of_forecast(found: Forecast) -> Rows:
    columns = zip(found.transits, found.width, found.accepted, found.coverage, strict=True)
    rows: Rows = [(f"{count:g}", *(f"{value:.2f}" for value in values)) for count, *values in columns]
    return [("transits", "width", "accepted", "coverage"), *rows]


@_rows.register
def _of_grid(grid: Grid) -> Rows:
    rows: Rows = []
    for name, values in grid.parameters.items():
        nodes = np.unique(values)
        span = (
            ", ".join(nodes[:_LISTED_CATEGORIES])
            if nodes.dtype.kind == "U"
            else f"{nodes[0]:g} to {nodes[-1]:g}"
        )
        rows.append((name, f"{nodes.size} values", f"{span} {grid.units.get(name, '')}"))
    return rows


@_rows.register
def _of_spectrum(spectrum: Spectrum) -> Rows:
    rows: Rows = [
        ("median depth", f"{np.median(spectrum.depth) * 1e6:.0f} ppm"),
        ("median error", f"{np.median(spectrum.sigma) * 1e6:.0f} ppm"),
    ]
    return [*rows, ("read as", spectrum.reading.summary)] if spectrum.reading else rows


def html_of(value: object) -> str:
    """The class keeps MathJax from setting a name with dollar signs."""
    cells = (
        "".join(f'<td style="text-align:left">{escape(cell)}</td>' for cell in row) for row in _rows(value)
    )
    table = "".join(f"<tr>{row}</tr>" for row in cells)
    title = escape(repr(value)[1:-1])
    return f'<div class="tex2jax_ignore mathjax_ignore"><b>{title}</b><table>{table}</table></div>'
