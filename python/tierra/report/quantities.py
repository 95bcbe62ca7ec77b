"""A fit's parameters as they are quoted: a limit as a limit, and with no more digits than mean something."""

import math
from dataclasses import dataclass

from tierra import prose
from tierra.fitting.inputs.priors import Parameter
from tierra.fitting.posterior.interval import Interval
from tierra.fitting.results import Fit
from tierra.report.names import segment_names

# However tight a nuisance's limit is, it is quoted no finer than this share of its prior's range would be.
_FINEST_LIMIT = 0.1
# A gas's limit runs over many dex to the end of its prior, but its own end is known to a tenth.
_WIDEST_IN_DEX = 20
_LABELS = {"log_metallicity": "log metallicity", "carbon_to_oxygen": "C/O"}


@dataclass(frozen=True)
class Quoted:
    text: str
    mathematics: str = ""
    """The same for LaTeX and Matplotlib, unless it is only words."""


@dataclass(frozen=True)
class Quantity:
    parameter: Parameter
    label: str
    symbol: str
    """Mathematics in place of the label, if there is a usual symbol."""
    value: Quoted


def decimals(width: float) -> int:
    """Return how many decimals show a width to two figures or more."""
    return next((places for places in range(12) if abs(width) * 10**places >= 10), 2)


def two_figures(value: float) -> str:
    return f"{float(f'{value:.2g}'):g}"


def in_bar(interval: Interval) -> str:
    """Return a logarithm of a pressure as the pressures themselves, or nothing if it is unconstrained."""
    lower, upper = (two_figures(10**end) for end in (interval.lower, interval.upper))
    spans = {"measurement": f"{lower} to {upper}", "lower_limit": f"> {lower}", "upper_limit": f"< {upper}"}
    return spans.get(interval.constraint, "")


def quoted(interval: Interval, finest: float = 0.0) -> Quoted:
    """A limit that is tighter than `finest` is rounded outwards."""
    if interval.constraint == "unconstrained":
        return Quoted("unconstrained")
    places = decimals(interval.upper - interval.lower)
    if interval.constraint == "measurement":
        if finest:
            # A nuisance can be so lopsided that its nearer end would round away.
            nearer = min(interval.upper - interval.estimate, interval.estimate - interval.lower)
            places = max(places, min(decimals(2 * nearer), places + 1))
        centre, lower, upper = (
            round(end, places) for end in (interval.estimate, interval.lower, interval.upper)
        )
        form = f"z.{places}f"
        return Quoted(
            f"{centre:{form}} [{lower:{form}}, {upper:{form}}]",
            f"{centre:{form}}^{{+{upper - centre:{form}}}}_{{-{centre - lower:{form}}}}",
        )
    is_upper = interval.constraint == "upper_limit"
    if interval.upper - interval.lower < _WIDEST_IN_DEX:
        places = max(places, 1)
    end = interval.upper if is_upper else interval.lower
    if interval.upper - interval.lower < finest:
        places = decimals(finest)
        steps = end * 10**places
        end = (math.floor(steps) + 1 if is_upper else math.ceil(steps) - 1) / 10**places
    text = f"{'<' if is_upper else '>'} {end:z.{places}f}"
    return Quoted(text, text)


def equation(name: str, interval: Interval) -> str:
    joint = {"measurement": " = ", "unconstrained": " is "}.get(interval.constraint, " ")
    return name + joint + quoted(interval).text


def label_of(parameter: Parameter) -> str:
    return parameter.label or _LABELS.get(parameter.meaning) or parameter.family.replace("_", " ")


def unit_of(parameter: Parameter) -> str:
    """As it follows a symbol, which already shows any logarithm."""
    unit = parameter.unit.replace("micron", "µm")
    return unit.removeprefix("log10 ") if prose.symbol(parameter.meaning) else unit


def categories_text(probabilities: dict[str, float]) -> str:
    return ", ".join(f"{name} ({share:.2f})" for name, share in probabilities.items())


def quantities(fit: Fit) -> list[Quantity]:
    """Return the free parameters and the derived quantities, the target first."""
    segments = segment_names(fit.model.data)
    found = []
    for name, estimate in fit.estimates.items():
        parameter = estimate.quantity
        if parameter.categories:
            value = Quoted(categories_text(fit.summaries[name]["probabilities"]))
        else:
            finest = 0.0 if parameter == fit.target else _FINEST_LIMIT * (parameter.high - parameter.low)
            value = quoted(fit.intervals[name], finest)
        label = label_of(parameter)
        symbol = prose.symbol(parameter.meaning)
        if parameter.segment:
            label += f", {segments.get(parameter.segment, parameter.segment)}"
            # Of those with a segment, only a visit's spots have a symbol. It gets the visit's number.
            symbol = symbol and f"{symbol}^{{({parameter.segment.split()[-1]})}}"
        found.append(Quantity(parameter, label, symbol, value))
    return found


def main_quantities(fit: Fit) -> list[Quantity]:
    """Return the target, the main ones, and whatever the source may lack but the data call for."""
    called_for = [
        parameter.name
        for parameter in fit.posterior.problem.source.parameters
        if parameter.may_be_absent
        and parameter.name in fit.intervals
        and not fit.intervals[parameter.name].edges[0]
    ]
    target, *others = quantities(fit)
    return [target] + [
        one
        for one in others
        if one.parameter.is_main or one.parameter.categories or one.parameter.name in called_for
    ]
