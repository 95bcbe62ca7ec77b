"""An axis that spans decades, as Kzz does, is interpolated in its logarithm and has a log-uniform prior."""

import numpy as np

from tierra.arrays import AnyArray, FloatArray
from tierra.fitting.terms.base import Term
from tierra.lattice import is_categorical

_SMALLEST_RATIO = 50


def _widest_cell(nodes: FloatArray) -> float:
    return float(np.diff(nodes).max() / np.ptp(nodes))


def log_origin(values: AnyArray) -> float | None:
    """Return the origin for which ln(value - origin) suits an axis, or None if the values themselves do."""
    if is_categorical(values) or values.min() < 0:
        return None
    nodes = np.unique(values)
    positive = nodes[nodes > 0]
    if positive[-1] < _SMALLEST_RATIO * positive[0]:
        return None
    # A node at zero, such as no haze, goes one short cell below the smallest of the others.
    origin = 0.0 if nodes[0] > 0 else -float(positive[0])
    is_more_even = _widest_cell(np.log(nodes - origin)) <= _widest_cell(nodes)
    return origin if is_more_even else None


class LogAxes(Term):
    name = "log_axes"
    help = "keep axes that span decades linear"
