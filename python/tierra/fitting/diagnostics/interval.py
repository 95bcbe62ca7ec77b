"""From samples to an interval, or to a limit where they pile up on an edge."""

from dataclasses import dataclass

import numpy as np

from tierra.arrays import FloatArray

# An edge counts when the density beside it is above this share of the peak's.
_EDGE_DENSITY = 0.25
# "Beside" is within this share of the central 90% interval's width.
_STRIP = 0.1


@dataclass(frozen=True)
class Interval:
    """A median and an interval, in the target's unit."""

    estimate: float
    lower: float
    upper: float
    edges: tuple[bool, bool]
    """Whether the posterior piles on the lower and on the upper edge, to which the interval then runs."""


def _quantile(ordered: FloatArray, probability: float) -> float:
    rank, fraction = divmod(probability * (ordered.size - 1), 1)
    below, above = ordered[int(rank) : int(rank) + 2]
    return float(below + fraction * (above - below))


def _edges_reached(ordered: FloatArray, bounds: tuple[float, float]) -> tuple[bool, bool]:
    quarter = ordered.size // 4
    peak_width = float(np.min(ordered[quarter:] - ordered[:-quarter]))
    strip = _STRIP * (_quantile(ordered, 0.95) - _quantile(ordered, 0.05))

    def piles_up(count: np.intp) -> bool:
        return bool(count * peak_width > _EDGE_DENSITY * quarter * strip)

    near_bottom = np.searchsorted(ordered, bounds[0] + strip)
    near_top = ordered.size - np.searchsorted(ordered, bounds[1] - strip)
    return piles_up(near_bottom), piles_up(near_top)


def interval_of(samples: FloatArray, bounds: tuple[float, float], level: float) -> Interval:
    """Return the median and the central interval, or a one-sided limit where the posterior meets an edge."""
    ordered = np.sort(samples, axis=None)
    median = _quantile(ordered, 0.5)
    edges = _edges_reached(ordered, bounds)
    match edges:
        case (True, True):
            ends = bounds
        case (True, False):
            ends = (bounds[0], max(_quantile(ordered, level), median))
        case (False, True):
            ends = (min(_quantile(ordered, 1 - level), median), bounds[1])
        case _:
            ends = (_quantile(ordered, (1 - level) / 2), _quantile(ordered, (1 + level) / 2))
    return Interval(median, *ends, edges)
