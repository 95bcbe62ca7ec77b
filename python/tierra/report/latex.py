"""A fit's table for a paper. Names come from users' files, and must stay text."""

from tierra.fitting.results import Comparison, Fit, Verdict, fits_of
from tierra.report.names import segment_names
from tierra.report.quantities import Quantity, Quoted, quantities, quoted

_ESCAPES = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a row's end, LaTeX would take these as options of the line break.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "\n": " ",
    "\r": " ",
    "µ": r"$\mu$",
    "–": "--",
}


def escaped(text: str) -> str:
    return text.translate(str.maketrans(_ESCAPES))


def value_of(value: Quoted) -> str:
    return f"${value.mathematics}$" if value.mathematics else escaped(value.text)


def symbol_of(quantity: Quantity) -> str:
    return f"${quantity.symbol}$" if quantity.symbol else escaped(quantity.label)


def _name_of(quantity: Quantity) -> str:
    unit = quantity.parameter.unit.replace("micron", "µm")
    return symbol_of(quantity) + (f" ({escaped(unit)})" if unit else "")


def _prior_of(quantity: Quantity) -> str:
    parameter = quantity.parameter
    if parameter.categories:
        return "equal"
    if parameter.normal:
        return rf"$\mathcal{{N}}({parameter.normal.mean:.4g}, {parameter.normal.sd:.3g})$"
    form = r"\mathcal{U}" if parameter.log_origin is None else r"\log\mathcal{U}"
    digits = 2 if parameter.family in ("shift", "discrepancy") else 4
    ends = ", ".join(f"{float(f'{end:.{digits}g}'):.10g}" for end in (parameter.low, parameter.high))
    return f"{parameter.low:g} or ${form}({ends})$" if parameter.may_be_absent else f"${form}({ends})$"


def _row(*cells: str) -> str:
    return " & ".join(cells) + r" \\"


def _heading(title: str, verdict: Verdict) -> list[str]:
    text = escaped(f"{title} ({'abstains: do not quote' if verdict.reasons else 'conditional accept'})")
    return [r"\hline", rf"\multicolumn{{3}}{{l}}{{{text}}} \\"]


def _rows_of(fit: Fit) -> list[str]:
    data = fit.model.data
    target, *others = quantities(fit)
    rows = [_row(_name_of(target), value_of(target.value), _prior_of(target))]
    if fit.model_error.size:
        rows.append(_row(r"\quad within the grid alone", value_of(quoted(fit.within_grid)), ""))
    rows += [
        _row(_name_of(quantity), value_of(quantity.value), _prior_of(quantity))
        for quantity in others
        if quantity.parameter.family != "offset"
    ]
    names = segment_names(data)
    priors = {other.parameter.name: _prior_of(other) for other in others}
    for segment, offset in fit.offsets.items():
        name = escaped(f"offset, {names[segment]} (ppm, ") + r"$1\sigma$)"
        value = rf"${round(offset.estimate):+d} \pm {offset.error:.0f}$"
        rows.append(_row(name, value, priors.get(f"offset[{segment}]", "flat" if offset.error else "tied")))
    return [*rows, _row(r"$\chi^2$ / bins", f"{fit.chi2:.1f} / {len(data)}", "")]


def table(result: Fit | Comparison) -> str:
    """Return a `tabular` that needs no package."""
    fits = fits_of(result)
    lines = [
        r"{\renewcommand{\arraystretch}{1.3}%",
        r"\begin{tabular}{lll}",
        r"\hline",
        _row("Parameter", rf"{result.settings.level * 100:g}\% interval or limit", "Prior"),
    ]
    if isinstance(result, Comparison):
        lines += _heading("Average of the grids", result)
        lines.append(_row(_name_of(quantities(fits[0])[0]), value_of(quoted(result.interval)), ""))
    for fit in fits:
        lines += _heading(fit.name if len(fits) > 1 else "Grid fit", fit) + _rows_of(fit)
    return "\n".join([*lines, r"\hline", r"\end{tabular}}", ""])
