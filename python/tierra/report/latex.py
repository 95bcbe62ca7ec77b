"""A fit's table for a paper. Names come from users' files, and must stay text."""

from tierra.axis_names import is_abundance
from tierra.fitting.findings.gathered import Findings
from tierra.fitting.inputs.priors import Parameter
from tierra.fitting.results import Fit, Verdict
from tierra.prose import escaped, named, pressures, symbol, with_signs
from tierra.report import finding_latex
from tierra.report.fit_words import levels
from tierra.report.latex_cells import heading, row, value_of
from tierra.report.names import segment_names
from tierra.report.quantities import Quantity, decimals, in_bar, quantities, quoted, unit_of


def symbol_of(quantity: Quantity) -> str:
    return f"${quantity.symbol}$" if quantity.symbol else escaped(quantity.label)


def _name_of(quantity: Quantity) -> str:
    unit = unit_of(quantity.parameter)
    return symbol_of(quantity) + (f" ({escaped(unit).replace('cm2', 'cm$^2$')})" if unit else "")


def _prior_of(parameter: Parameter) -> str:
    if parameter.categories:
        return escaped(parameter.describe()) if parameter.may_be_absent else "equal"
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


def _rows_of(fit: Fit) -> list[str]:
    rows = []
    for quantity in quantities(fit):
        parameter = quantity.parameter
        prior = _prior_of(parameter) if parameter in fit.model.free else "derived"
        if parameter.family != "offset" or parameter == fit.target:
            rows.append(row(_name_of(quantity), value_of(quantity.value), prior))
        if parameter.name == "log_cloud_top" and (bars := in_bar(fit.intervals[parameter.name])):
            rows.append(row(r"\quad $P_\mathrm{cloud}$ (bar)", pressures(bars), ""))
        estimate = fit.estimates[parameter.name]
        # An atmosphere has so many gases that their second rows would double the table.
        if estimate.error.size and (parameter == fit.target or not is_abundance(parameter.name)):
            within = quoted(estimate.within_grid.interval(fit.settings.level))
            rows.append(row(r"\quad without the model error", value_of(within), ""))
    for given in fit.posterior.problem.users_priors:
        if not given.is_free and given.family != "offset":
            name = named(given.meaning) if symbol(given.meaning) else escaped(given.name.replace("_", " "))
            rows.append(
                row(name, with_signs(f"{given.describe().removeprefix('fixed at ')} {given.unit}"), "fixed")
            )
    best = row(r"$\chi^2$ of the best model / bins", f"{fit.chi2:.1f} / {len(fit.model.data)}", "")
    return [*rows, *_offset_rows(fit), best]


def _modes(result: Verdict) -> list[str]:
    places = decimals(result.modes[-1].value - result.modes[0].value) if result.modes else 0
    return [
        row(r"\quad a separate solution", rf"near ${mode.value:z.{places}f}$ ({mode.share * 100:.0f}\%)", "")
        for mode in result.modes
    ]


def _fit_rows(result: Verdict) -> list[str]:
    fits = result.ranked
    lines = [r"\hline", row("Parameter", escaped(levels(result.settings.level)), "Prior")]
    if len(fits) == 1:
        rows = _rows_of(fits[0])
        of_target = 2 if fits[0].model_error.size else 1
        title = _heading(f"Fit of {result.noun}", result)
        return [*lines, *title, *rows[:of_target], *_modes(result), *rows[of_target:]]
    lines += _heading("Average of the sets", result)
    lines += [row(_name_of(quantities(fits[0])[0]), value_of(quoted(result.interval)), ""), *_modes(result)]
    for number, fit in enumerate(fits, start=1):
        lines += _heading(f"Set {number}, {fit.name}, share {result.shares[fit.name]:.2f}", fit)
        lines += _rows_of(fit)
    return lines


def _tabular(rows: list[str]) -> str:
    start = [r"{\renewcommand{\arraystretch}{1.3}%", r"\begin{tabular}{lll}"]
    return "\n".join([*start, *rows, r"\hline", r"\end{tabular}}", ""])


def table(result: Verdict, findings: Findings | None = None) -> str:
    """Return what needs no package: a `tabular`, and another for the findings, so each fits a page."""
    if findings is None:
        return _tabular(_fit_rows(result))
    excluded = finding_latex.exclusion_rows(findings.exclusion)
    gases = finding_latex.detection_rows(findings.detections)
    star = finding_latex.star_rows(findings.star) if findings.star else []
    if findings.is_flat:
        # The posterior of a flat spectrum is little but the prior.
        return _tabular(excluded + star + (gases if findings.detections.detected else []))
    return "\n".join([_tabular(_fit_rows(result)), _tabular(gases + star + excluded)])
