"""A methods paragraph in LaTeX, and its references. Each source and each term brings its own words."""

import re
import textwrap
from importlib.resources import files

import numpy as np

import tierra
from tierra.axis_names import CARBON_TO_OXYGEN, METALLICITY, MOLECULAR_WEIGHT
from tierra.fitting.findings.gathered import Findings
from tierra.fitting.inputs.data import Data
from tierra.fitting.inputs.priors import Parameter
from tierra.fitting.results import Fit, Verdict
from tierra.prose import escaped, listed, named, pressures, symbol, with_signs
from tierra.report import finding_latex, fit_words, words
from tierra.report.latex import symbol_of
from tierra.report.latex_cells import value_of
from tierra.report.names import given_names, segment_names, span_of
from tierra.report.quantities import in_bar, label_of, quantities, quoted

_LISTED_MASKS = 6
_ALSO_QUOTED = (METALLICITY, CARBON_TO_OXYGEN, MOLECULAR_WEIGHT, "temperature")


def _data(data: Data) -> list[str]:
    names = given_names(data)
    text = f"We fitted {len(data)} bins"
    if names:
        text += f" of {escaped(listed(names))}"
    text += rf" from {data.lower.min():.2f} to {data.upper.max():.2f}\,$\mu$m"
    masks = sorted({mask for spectrum in data.spectra for mask in spectrum.masks})
    spans = [rf"{low:.4g}--{high:.4g}\,$\mu$m" for low, high in masks[:_LISTED_MASKS]]
    if len(masks) > _LISTED_MASKS:
        spans.append(f"{len(masks) - _LISTED_MASKS} more ranges")
    sentences = [rf"{text} using tierra {tierra.__version__} \citep{{tierra}}."]
    if masks:
        sentences.append(f"Bins that overlap {listed(spans)} were masked{_in_some(data, 'masks')}.")
    if any(spectrum.covariance is not None for spectrum in data.spectra):
        sentences.append(f"We used the covariance of the errors{_in_some(data, 'covariance')}.")
    if powers := [item.resolving_power[1] for item in data.spectra if item.resolving_power]:
        ends = dict.fromkeys(f"{end(np.concatenate(powers)):.0f}" for end in (np.min, np.max))
        sentences.append(
            f"The models were smoothed to a resolving power of {' to '.join(ends)}"
            f"{_in_some(data, 'resolving_power')}."
        )
    if any(spectrum.throughput for spectrum in data.spectra):
        sentences.append(f"The throughput weighted the models within each bin{_in_some(data, 'throughput')}.")
    return sentences


def _in_some(data: Data, attribute: str) -> str:
    """Say so if only some of the data sets have it."""
    values = [getattr(spectrum, attribute) for spectrum in data.spectra]
    count = sum(value is not None and len(value) > 0 for value in values)
    return "" if count == len(values) else f" for {count} of the {len(values)} data sets"


def _offsets(data: Data) -> str:
    if len(data.segments) == 1:
        return "We marginalised over a depth offset."
    names = segment_names(data)
    shown = {}
    for segment, bins in zip(data.segments, data.in_segment > 0, strict=True):
        span = span_of(data, bins)
        shown[segment] = escaped(names[segment] if span in names[segment] else f"{names[segment]} at {span}")
    count = len(data.members)
    offsets = "one depth offset" if count == 1 else f"{count} independent depth offsets"
    text = f"We marginalised over {offsets} for {len(shown)} segments ({listed(shown.values())})"
    for tie in data.segmentation.ties:
        text += f"; {listed(shown[segment] for segment in tie)} were tied to one offset"
    return f"{text}."


def _priors(parameters: list[Parameter], data: Data) -> str:
    """One prior that a whole family has is stated once."""
    segments = segment_names(data)
    items = []
    for parameter in parameters:
        family = {other.describe() for other in parameters if other.family == parameter.family}
        name = named(parameter.meaning) if symbol(parameter.meaning) else escaped(label_of(parameter))
        if parameter.segment and (len(family) > 1 or parameter.family == "offset"):
            name += f" of {escaped(segments.get(parameter.segment, parameter.segment))}"
        unit = parameter.unit.replace("micron", "µm")
        items.append(f"{name}: {with_signs(f'{parameter.describe()} {unit}'.strip())}")
    return "; ".join(dict.fromkeys(items))


def _source(fit: Fit) -> list[str]:
    problem = fit.posterior.problem
    priors = _priors(problem.parameters[: len(problem.source.parameters)], problem.data)
    return [problem.source.words, *([f"The priors were {priors}."] if priors else [])]


def _terms(fit: Fit) -> list[str]:
    problem = fit.posterior.problem
    phrases = []
    for term in problem.terms:
        priors = _priors([problem.named[parameter.name] for parameter in term.parameters], problem.data)
        phrases.append(f"for {term.words} ({priors})" if priors else f"for {term.words}")
    return [f"The model allowed {listed(phrases)}."] if phrases else []


def _checks(fit: Fit) -> list[str]:
    summary = fit.summaries[fit.target.name]
    sentences = [
        rf"Parallel tempering (seed {fit.settings.seed}) gave {summary['effective_samples']:.0f} effective "
        rf"samples of {symbol_of(quantities(fit)[0])}, with $\widehat{{R}} = {summary['r_hat']:.2f}$ "
        r"\citep{Vehtari2021}."
    ]
    if (test := fit.self_test) and test.truth.size:
        text = (
            rf"For models held out of the grid, the {test.level * 100:g}\% interval of {named(test.axis)} "
            f"held the truth in {test.covered.sum()} of {test.truth.size} trials"
        )
        if test.error_weight != 1:
            text += f", once the interpolation error's variance was raised {test.error_weight:g} times"
        sentences.append(f"{text}.")
    return [
        *sentences,
        rf"The best model, found by least squares under these priors, has $\chi^2 = {fit.chi2:.1f}$ for "
        f"{len(fit.model.data)} bins, with the errors as given.",
    ]


def _model_error(fit: Fit) -> str:
    unit = escaped(f" {fit.target.unit}".rstrip())
    origins = {"given": "that we chose", "interpolation": "that the held-out models called for"}
    found = [origins.get(part, "calibrated on other codes' planets") for part in fit.model_error.parts]
    return (
        f"a model error of {fit.model_error.size:.2f}{unit} {', and in part one '.join(dict.fromkeys(found))}"
    )


def _width(result: Verdict) -> str:
    within = value_of(quoted(result.within_grid))
    if len(result.ranked) == 1:
        [fit] = result.ranked
        if not fit.model_error.size:
            return "No model error was added to this."
        return f"This includes {_model_error(fit)}. Without any model error the result is {within}."
    parts = []
    for number, fit in enumerate(result.ranked, start=1):
        value = value_of(quoted(fit.interval))
        text = f"set {number}, with a share of {result.shares[fit.name]:.2f}, gives {value}"
        text += f", including {_model_error(fit)}" if fit.model_error.size else ", with no model error"
        parts.append(f"{text}, and is not accepted by itself" if fit.reasons else text)
    return (
        f"Its width comes from the differences between the sets as well as from each one's own: "
        f"{'; '.join(parts)}. Weighted by the evidence alone, and without any model error, the result is "
        f"{within}."
    )


def _finding(result: Verdict) -> list[str]:
    if result.reasons:
        causes = " ".join(words.REASONS[reason].meaning for reason in result.reasons)
        return [f"The fit does not support a value. {escaped(causes)}"]
    is_measured = result.constraint == "measurement"
    kind = "interval" if is_measured else result.constraint.replace("_", " ")
    unit = escaped(f" {result.target.unit}".rstrip())
    percent = fit_words.percent_of(result.interval, result.settings.level)
    found = (
        f"We find {symbol_of(quantities(result.ranked[0])[0])} {'= ' if is_measured else ''}"
        rf"{value_of(quoted(result.interval))}{unit} ({percent}\% {kind})."
    )
    is_gas_limit = result.constraint == "upper_limit" and result.marginals[0].is_free_gas
    rule = [escaped(fit_words.gas_limit_rule(result.settings.level))] if is_gas_limit else []
    return [found, _width(result), *rule]


def _composition(result: Verdict) -> list[str]:
    """Of an atmosphere: the other quantities that a paper quotes, as far as the data bound them."""
    fit = result.ranked[0]
    if result.reasons or MOLECULAR_WEIGHT not in fit.intervals:
        return []
    phrases = []
    for quantity in quantities(fit)[1:]:
        name = quantity.parameter.name
        if name in _ALSO_QUOTED and quantity.value.mathematics:
            joint = "= " if fit.intervals[name].constraint == "measurement" else ""
            unit = rf"\,{escaped(quantity.parameter.unit)}" if quantity.parameter.unit else ""
            phrases.append(f"${quantity.symbol} {joint}{quantity.value.mathematics}${unit}")
    if "log_cloud_top" in fit.intervals and (bars := in_bar(fit.intervals["log_cloud_top"])):
        phrases.append(rf"a cloud top at {pressures(bars)}\,bar")
    which = "The same fit" if len(result.ranked) == 1 else "Set 1"
    kinds = escaped(fit_words.levels(result.settings.level))
    return [f"{which} gives {listed(phrases)} ({kinds})."] if phrases else []


def _with_findings(of_fit: list[str], findings: Findings) -> list[str]:
    """A fit that sees no features leads with what is ruled out."""
    excluded = finding_latex.exclusion_result(findings.exclusion)
    method = finding_latex.exclusion_method(findings.exclusion)
    gases = finding_latex.detection_sentences(findings.detections)
    star = finding_latex.star_sentences(findings.star) if findings.star else []
    if findings.is_flat:
        return ["We detect no features of an atmosphere.", *excluded, *method, *star, *of_fit, *gases]
    return [*of_fit, *gases, *star, *method, *excluded]


def _rivals(result: Verdict) -> list[str]:
    share_terms = (
        len({tuple(term.name for term in fit.posterior.problem.terms) for fit in result.ranked}) == 1
    )
    sentences = [f"We compared {len(result.ranked)} sets of models, each with the same prior probability."]
    for number, fit in enumerate(result.ranked, start=1):
        weight = re.sub(r"e-0*(\d+)", r"\\times10^{-\1}", f"{result.weights[fit.name]:.2g}")
        sentences += [f"Set {number} has a posterior probability of ${weight}$.", *_source(fit)]
        if not share_terms and number > 1:
            sentences += _terms(fit)
    rule = "by their posterior probabilities"
    if result.shares != result.weights:
        rule = f"half {rule}, and half equally among those that pass their own checks"
    return [
        *sentences,
        f"The sets' posteriors were averaged {rule}.",
        "Each had the same kinds of nuisance; the ranges and checks that follow are those of set 1."
        if share_terms
        else "Each had the same offsets; the other nuisances and the checks that follow are those of set 1.",
    ]


def paragraph(result: Verdict, findings: Findings | None = None) -> str:
    """It cites with natbib's `\\citep`."""
    fit = result.ranked[0]
    sentences = [
        *_data(fit.model.data),
        *(_rivals(result) if len(result.ranked) > 1 else _source(fit)),
        _offsets(fit.model.data),
        *_terms(fit),
        *_checks(fit),
        *_finding(result),
        *_composition(result),
        *(f"{with_signs(caution)}." for caution in fit_words.cautions(result)),
    ]
    if findings:
        sentences = _with_findings(sentences, findings)
    return textwrap.fill(" ".join(sentences), 100, break_long_words=False, break_on_hyphens=False) + "\n"


def _doi_entry(key: str) -> str:
    """All that a table tells of its line list is the DOI."""
    return f"@misc{{{key},\n  author = {{{{{escaped(key)}}}}},\n  note = {{https://doi.org/{escaped(key[4:])}}}\n}}"


def bibliography(text: str) -> str:
    """Return the BibTeX of what `text` cites."""
    known = files("tierra.report").joinpath("references.bib").read_text(encoding="utf-8")
    entries = {re.split("[{,]", entry)[1]: entry for entry in known.strip().split("\n\n")}
    cited = dict.fromkeys(",".join(re.findall(r"\\citep\{([^}]+)\}", text)).split(","))
    found = [_doi_entry(key) if key.startswith("doi:") else entries[key] for key in cited]
    return "\n\n".join(found).replace("VERSION", tierra.__version__) + "\n"
