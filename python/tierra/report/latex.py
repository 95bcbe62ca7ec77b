"""A fit's table for a paper. Names come from users' files, and must stay text."""

from collections.abc import Callable

from tierra.axis_names import is_abundance
from tierra.fitting.findings.gathered import Findings
from tierra.fitting.inputs.priors import Parameter
from tierra.fitting.results import Fit, Verdict
from tierra.prose import escaped, named, pressures, symbol, with_signs
from tierra.report import finding_latex
from tierra.report.fit_words import levels
from tierra.report.latex_cells import heading, row, value_of
from tierra.report.names import segment_names
from tierra.report.quantities import Quantity, decimals, in_bar, main_quantities, quantities, quoted, unit_of


def symbol_of(quantity: Quantity) -> str:
    return f"${quantity.symbol}$" if quantity.symbol else escaped(quantity.label)


def _name_of(quantity: Quantity) -> str:
    unit = unit_of(quantity.parameter)
    return symbol_of(quantity) + (f" ({escaped(unit).replace('cm2', 'cm$^2$')})" if unit else "")


def _prior_of(parameter: Parameter) -> str:
    if parameter.normal:
        return rf"$\mathcal{{N}}({parameter.normal.mean:z.4g}, {parameter.normal.sd:.3g})$"
    form = r"\mathcal{U}" if parameter.log_origin is None else r"\log\mathcal{U}"
    digits = 2 if parameter.family in ("shift", "discrepancy") else 4
    ends = ", ".join(f"{float(f'{end:.{digits}g}'):z.10g}" for end in (parameter.low, parameter.high))
    return f"${parameter.low:g}$ or ${form}({ends})$" if parameter.may_be_absent else f"${form}({ends})$"


def _heading(title: str, verdict: Verdict) -> list[str]:
    return heading(f"{title} ({'abstains: do not quote' if verdict.reasons else 'conditional accept'})")


def _offset_rows(fit: Fit) -> list[str]:
    data = fit.model.data
    names = segment_names(data)
    priors = {
        tied: "tied" for tie in data.segmentation.ties for tied in sorted(tie, key=data.segments.index)[1:]
    }
    for segment in data.segmentation.linked:
        given = fit.posterior.problem.named[f"offset[{segment}]"]
        priors[segment] = _prior_of(given) if given.is_free else "fixed"
    rows = []
    for segment, offset in fit.offsets.items():
        name = escaped(f"offset, {names[segment]} (ppm, ") + r"$1\sigma$)"
        rows.append(
            row(name, rf"${offset.estimate:+z.0f} \pm {offset.error:.0f}$", priors.get(segment, "flat"))
        )
    return rows


def _rows_of_category(fit: Fit, quantity: Quantity) -> list[str]:
    """A row for each keeps the table narrow."""
    parameter = quantity.parameter
    shares = fit.summaries[parameter.name]["probabilities"]
    rows = [row(_name_of(quantity), "probability", "")]
    for (name, share), prior in zip(shares.items(), parameter.category_priors, strict=True):
        rows.append(row(rf"\quad {escaped(name)}", f"{share:.2f}", f"{prior:.2f}"))
    return rows


def _rows_of_quantity(fit: Fit, quantity: Quantity) -> list[str]:
    parameter = quantity.parameter
    if parameter.categories:
        return _rows_of_category(fit, quantity)
    prior = _prior_of(parameter) if parameter in fit.model.free else "derived"
    rows = [row(_name_of(quantity), value_of(quantity.value), prior)]
    if parameter.name == "log_cloud_top" and (bars := in_bar(fit.intervals[parameter.name])):
        rows.append(row(r"\quad $P_\mathrm{cloud}$ (bar)", pressures(bars), ""))
    estimate = fit.estimates[parameter.name]
    # An atmosphere has so many gases that their second rows would double the table.
    if estimate.error.size and (parameter == fit.target or not is_abundance(parameter.name)):
        within = quoted(estimate.within_grid.interval(fit.settings.level))
        rows.append(row(r"\quad without the model error", value_of(within), ""))
    return rows


def _best_row(fit: Fit) -> str:
    return row(r"$\chi^2$ of the best model / bins", f"{fit.chi2:.1f} / {len(fit.model.data)}", "")


def _main_rows(fit: Fit) -> list[str]:
    """The gases are left to the detections."""
    target, *others = main_quantities(fit)
    shown = [target, *(one for one in others if not is_abundance(one.parameter.name))]
    return [*(line for one in shown for line in _rows_of_quantity(fit, one)), _best_row(fit)]


def _all_rows(fit: Fit) -> list[str]:
    shown = [
        one for one in quantities(fit) if one.parameter.family != "offset" or one.parameter == fit.target
    ]
    rows = [line for one in shown for line in _rows_of_quantity(fit, one)]
    for given in fit.posterior.problem.users_priors:
        if not given.is_free and given.family != "offset":
            name = named(given.meaning) if symbol(given.meaning) else escaped(given.name.replace("_", " "))
            rows.append(
                row(name, with_signs(f"{given.describe().removeprefix('fixed at ')} {given.unit}"), "fixed")
            )
    return [*rows, *_offset_rows(fit), _best_row(fit)]


def _modes(result: Verdict) -> list[str]:
    places = decimals(result.modes[-1].value - result.modes[0].value) if result.modes else 0
    return [
        row(r"\quad a separate solution", rf"near ${mode.value:z.{places}f}$ ({mode.share * 100:.0f}\%)", "")
        for mode in result.modes
    ]


def _fit_rows(result: Verdict, rows_of: Callable[[Fit], list[str]]) -> list[str]:
    fits = result.ranked
    lines = [r"\hline", row("Parameter", escaped(levels(result.settings.level)), "Prior")]
    if len(fits) == 1:
        rows = rows_of(fits[0])
        of_target = 2 if fits[0].model_error.size else 1
        title = _heading(f"Fit of {result.noun}", result)
        return [*lines, *title, *rows[:of_target], *_modes(result), *rows[of_target:]]
    lines += _heading("Average of the sets", result)
    lines += [row(_name_of(quantities(fits[0])[0]), value_of(quoted(result.interval)), ""), *_modes(result)]
    for number, fit in enumerate(fits, start=1):
        lines += _heading(f"Set {number}, {fit.name}, share {result.shares[fit.name]:.2f}", fit)
        lines += rows_of(fit)
    return lines


def _tabular(rows: list[str]) -> str:
    start = [r"{\footnotesize\renewcommand{\arraystretch}{1.25}%", r"\begin{tabular}{@{}lll@{}}"]
    return "\n".join([*start, *rows, r"\hline", r"\end{tabular}}", ""])


def _summary_rows(result: Verdict, findings: Findings) -> list[str]:
    excluded = finding_latex.exclusion_rows(findings.exclusion)
    gases = finding_latex.detection_rows(findings.detections)
    star = finding_latex.star_rows(findings.star) if findings.star else []
    if not findings.is_flat:
        return _fit_rows(result, _main_rows) + gases + star + excluded
    # The posterior of a flat spectrum is little but the prior.
    compositions = finding_latex.composition_rows(findings.exclusion)
    return excluded + compositions + star + (gases if findings.detections.detected else [])


def tables(result: Verdict, findings: Findings | None = None) -> dict[str, str]:
    """Return each file's `tabular`, which needs no package. Findings and nuisances would not share a page."""
    every_parameter = _tabular(_fit_rows(result, _all_rows))
    if findings is None:
        return {"summary.tex": every_parameter}
    return {"summary.tex": _tabular(_summary_rows(result, findings)), "parameters.tex": every_parameter}
