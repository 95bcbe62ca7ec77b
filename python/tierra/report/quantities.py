"""A fit's parameters as they are quoted: a limit as a limit, and with no more digits than mean something."""

import math
from dataclasses import dataclass

from tierra.fitting.diagnostics.interval import Interval
from tierra.fitting.priors import Parameter
from tierra.fitting.results import Fit
from tierra.report import words
from tierra.report.names import SYMBOLS, segment_names

# However tight a limit is, it is quoted no finer than this share of its prior's range would be.
_FINEST_LIMIT = 0.1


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


def quoted(interval: Interval, finest: float = 0.0) -> Quoted:
    """A limit is rounded as the terminal rounds it, or outwards if it is tighter than `finest`."""
    if interval.constraint == "unconstrained":
        return Quoted("unconstrained")
    places = words.decimals(interval.lower, interval.upper)
    if interval.constraint == "measurement":
        if finest:
            # A nuisance can be so lopsided that its nearer end would round away.
            nearer = min(interval.upper - interval.estimate, interval.estimate - interval.lower)
            places = max(places, min(words.decimals(0, 2 * nearer), places + 1))
        ends = (interval.estimate, interval.lower, interval.upper)
        centre, lower, upper = (round(value, places) + 0.0 for value in ends)
        return Quoted(
            f"{centre:.{places}f} [{lower:.{places}f}, {upper:.{places}f}]",
            f"{centre:.{places}f}^{{+{upper - centre:.{places}f}}}_{{-{centre - lower:.{places}f}}}",
        )
    is_upper = interval.constraint == "upper_limit"
    end = interval.upper if is_upper else interval.lower
    if interval.upper - interval.lower < finest:
        places = words.decimals(0, finest)
        steps = end * 10**places
        end = (math.floor(steps) + 1 if is_upper else math.ceil(steps) - 1) / 10**places
    text = f"{'<' if is_upper else '>'} {end:.{places}f}"
    return Quoted(text, text)


def quantities(fit: Fit) -> list[Quantity]:
    """Return the free parameters, the target first."""
    segments = segment_names(fit.model.data)
    found = []
    for parameter in fit.model.free:
        if parameter.categories:
            value = Quoted(words.summary_text(fit.summaries[parameter.name]))
        else:
            is_target = parameter.name == fit.settings.target
            finest = 0.0 if is_target else _FINEST_LIMIT * (parameter.high - parameter.low)
            value = quoted(fit.intervals[parameter.name], finest)
        label = parameter.label.replace("_", " ")
        if parameter.segment:
            label += f", {segments[parameter.segment]}"
        found.append(Quantity(parameter, label, SYMBOLS.get(parameter.name, ""), value))
    return found
