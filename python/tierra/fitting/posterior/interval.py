"""From samples to an interval, or to a limit where they reach an end of their range."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from tierra.arrays import FloatArray
from tierra.calibration import Constraint
from tierra.fitting.algebra import quantile_of_sorted

VERDICT_LEVEL = 0.9
"""Verdicts are reached at this level, whatever the level that is reported."""
TAIL = (1 - VERDICT_LEVEL) / 2
# An edge counts when the density beside it is above this share of the peak's.
_EDGE_DENSITY = 0.25
# "Beside" is within this share of the central 90% interval's width.
_STRIP = 0.1
# Fewer samples have no quarter.
_FEWEST_PRESENT = 4

# A mode is reported if it holds this share of the samples, beyond a valley this share of its height.
_LEAST_MODE = 0.05
_DEEPEST_VALLEY = 0.5
_MODE_BINS = 24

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


def limit_level(level: float) -> float:
    """Return the probability on the open side of a limit, among intervals of this level."""
    return (1 + level) / 2


def limit_height(level: float) -> float:
    """Return a Gaussian's density at such a limit, as a share of its peak."""
    return math.exp(-(NormalDist().inv_cdf(limit_level(level)) ** 2) / 2)


def _peak_density(ordered: FloatArray) -> float:
    """Return the samples for each unit, in the narrowest range that holds a quarter of them."""
    quarter = ordered.size // 4
    return quarter / max(float(np.min(ordered[quarter:] - ordered[:-quarter])), 1e-100)


def gas_limit(draws: FloatArray, absent: float, level: float) -> float:
    """Return the upper limit on a free gas, given the value that stands for its absence.

    A quantile moves down with the prior's share of amounts that are too small to see, and then excludes
    amounts that fit well. So the limit is no lower than where the likelihood has fallen as a Gaussian's has.
    """
    ordered = np.sort(draws, axis=None)
    quantile = quantile_of_sorted(ordered, limit_level(level))
    present = ordered[ordered > absent]
    if present.size < _FEWEST_PRESENT:
        return quantile
    # The count below a value outgrows this line as long as the density is above the limit's.
    line = limit_height(level) * _peak_density(present) * present
    return max(quantile, float(present[np.argmax(np.arange(present.size) - line)]))


def piled_edges(samples: FloatArray, bounds: tuple[float, float]) -> Edges:
    """Return the bounds against which samples that lie within them pile up."""
    ordered = np.sort(samples, axis=None)
    peak = _peak_density(ordered)
    strip = _STRIP * (quantile_of_sorted(ordered, 0.95) - quantile_of_sorted(ordered, 0.05))

    def piles_up(count: np.intp) -> bool:
        return bool(count > _EDGE_DENSITY * peak * strip)

    near_bottom = np.searchsorted(ordered, bounds[0] + strip)
    near_top = ordered.size - np.searchsorted(ordered, bounds[1] - strip)
    return piles_up(near_bottom), piles_up(near_top)


def either(*edges: Edges) -> Edges:
    return any(low for low, _ in edges), any(high for _, high in edges)


class Mode(NamedTuple):
    """A peak of a posterior that has several: its median, and its share of the probability."""

    value: float
    share: float


@dataclass(frozen=True)
class Marginal:
    """One quantity's posterior, in its unit."""

    draws: FloatArray
    """`[steps, chains]`"""
    bounds: tuple[float, float]
    edges: Edges
    is_free_gas: bool = False

    def interval(self, level: float) -> Interval:
        """Return the median and the central interval, which runs on to the one edge that it may reach.

        A limit keeps the central interval's other end. Were it moved inward, because the data chose a limit,
        it would hold too seldom (Feldman and Cousins 1998).
        """
        ordered = np.sort(self.draws, axis=None)
        lower = quantile_of_sorted(ordered, (1 - level) / 2)
        upper = quantile_of_sorted(ordered, limit_level(level))
        if CONSTRAINTS[self.edges] == "upper_limit":
            lower = self.bounds[0]
            upper = gas_limit(ordered, lower, level) if self.is_free_gas else upper
        if CONSTRAINTS[self.edges] == "lower_limit":
            upper = self.bounds[1]
        return Interval(quantile_of_sorted(ordered, 0.5), lower, upper, self.edges)

    def modes(self) -> list[Mode]:
        """Return the peaks in ascending order, or nothing if there is only one."""
        ordered = np.sort(self.draws, axis=None)
        span = (quantile_of_sorted(ordered, 0.005), quantile_of_sorted(ordered, 0.995))
        counts, ends = np.histogram(ordered, _MODE_BINS, span)
        rim = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
        valleys = np.flatnonzero(counts < _DEEPEST_VALLEY * rim)
        cuts: list[int] = []
        for valley in valleys[np.argsort(counts[valleys])]:
            cut = int(np.searchsorted(ordered, (ends[valley] + ends[valley + 1]) / 2))
            parts = np.split(ordered, sorted([*cuts, cut]))
            peaks = [np.histogram(part, ends)[0].max() for part in parts]
            is_deep = counts[valley] < _DEEPEST_VALLEY * min(peaks)
            if is_deep and min(map(len, parts)) >= _LEAST_MODE * ordered.size:
                cuts.append(cut)
        parts = np.split(ordered, sorted(cuts))
        found = [Mode(quantile_of_sorted(part, 0.5), part.size / ordered.size) for part in parts]
        return found if len(found) > 1 else []
