"""From samples to an interval, or to a limit where they reach an edge of the grid."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tierra.arrays import FloatArray
from tierra.fitting.algebra import quantile_of_sorted

VERDICT_LEVEL = 0.9
"""Verdicts are reached at this level, whatever the level that is reported."""
# An edge counts when the density beside it is above this share of the peak's.
_EDGE_DENSITY = 0.25
# "Beside" is within this share of the central 90% interval's width.
_STRIP = 0.1

Constraint = Literal["measurement", "lower_limit", "upper_limit", "unconstrained"]
Edges = tuple[bool, bool]
"""Whether the posterior reaches the lower and the upper edge of its range."""

CONSTRAINTS: dict[Edges, Constraint] = {
    (False, False): "measurement",
    (False, True): "lower_limit",
    (True, False): "upper_limit",
    (True, True): "unconstrained",
}


@dataclass(frozen=True)
class Interval:
    """A median and an interval, in the target's unit.

    A limit has one open end, which holds the edge of the grid and is no bound; nor does its median mean much.
    """

    estimate: float
    lower: float
    upper: float
    edges: Edges

    @property
    def constraint(self) -> Constraint:
        """`measurement`, `lower_limit`, `upper_limit` or `unconstrained`."""
        return CONSTRAINTS[self.edges]


def piled_edges(samples: FloatArray, bounds: tuple[float, float]) -> Edges:
    """Return the bounds against which samples that lie within them pile up."""
    ordered = np.sort(samples, axis=None)
    quarter = ordered.size // 4
    peak_width = float(np.min(ordered[quarter:] - ordered[:-quarter]))
    strip = _STRIP * (quantile_of_sorted(ordered, 0.95) - quantile_of_sorted(ordered, 0.05))

    def piles_up(count: np.intp) -> bool:
        return bool(count * peak_width > _EDGE_DENSITY * quarter * strip)

    near_bottom = np.searchsorted(ordered, bounds[0] + strip)
    near_top = ordered.size - np.searchsorted(ordered, bounds[1] - strip)
    return piles_up(near_bottom), piles_up(near_top)


def crossed_edges(samples: FloatArray, bounds: tuple[float, float]) -> Edges:
    """Return the bounds beyond which the central interval of these samples would end."""
    tail = (1 - VERDICT_LEVEL) / 2
    return bool(np.mean(samples < bounds[0]) > tail), bool(np.mean(samples > bounds[1]) > tail)


def either(*edges: Edges) -> Edges:
    return any(low for low, _ in edges), any(high for _, high in edges)


def interval_of(samples: FloatArray, bounds: tuple[float, float], level: float, edges: Edges) -> Interval:
    """Return the median and the central interval, or a one-sided limit that runs to the edge it reaches."""
    ordered = np.sort(samples, axis=None)
    median = quantile_of_sorted(ordered, 0.5)
    bottom = min(bounds[0], median)
    top = max(bounds[1], median)
    central = (quantile_of_sorted(ordered, (1 - level) / 2), quantile_of_sorted(ordered, (1 + level) / 2))
    match CONSTRAINTS[edges]:
        case "unconstrained":
            ends = (max(central[0], bottom), min(central[1], top))
        case "upper_limit":
            ends = (bottom, max(quantile_of_sorted(ordered, level), median))
        case "lower_limit":
            ends = (min(quantile_of_sorted(ordered, 1 - level), median), top)
        case "measurement":
            ends = central
    return Interval(median, *ends, edges)
