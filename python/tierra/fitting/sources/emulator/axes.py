"""A grid's axes, and the weights that interpolate along each."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tierra.arrays import AnyArray, FloatArray
from tierra.axis_names import METALLICITY
from tierra.errors import InputError
from tierra.lattice import is_categorical, without_followers

MAX_AXES = 8
# Kzz and haze factors span far more than this ratio, and temperatures far less.
_SPANS_DECADES = 50

# Hermite's basis: rows are value and slope at each end, columns are powers of the fraction through a cell.
_HERMITE = np.array([[1, 0, -3, 2], [0, 1, -2, 1], [0, 0, 3, -2], [0, 0, -1, 1]], dtype=np.float64)


@dataclass(frozen=True)
class Axis:
    """In cell `c`, node `first[c] + k` has the weight `weights[c, k] @ (1, t, t^2, t^3)`."""

    nodes: FloatArray
    edges: FloatArray
    first: list[int]
    weights: FloatArray

    def weights_at(self, position: float) -> FloatArray:
        """Return the weight of every node."""
        cell = int(np.clip(np.searchsorted(self.edges, position) - 1, 0, len(self.first) - 1))
        fraction = (position - self.edges[cell]) / (self.edges[cell + 1] - self.edges[cell])
        own = self.weights[cell] @ fraction ** np.arange(4)
        weights = np.zeros(len(self.nodes))
        weights[self.first[cell] : self.first[cell] + own.size] = own
        return weights


def categorical_axis(count: int) -> Axis:
    """Category `k` owns the positions from `k` to `k + 1`, so that each has equal prior mass."""
    return Axis(
        np.arange(0.5, count, dtype=np.float64),
        np.arange(count + 1, dtype=np.float64),
        list(range(count)),
        np.tile([[1.0, 0, 0, 0]], (count, 1, 1)),
    )


def numeric_axis(nodes: FloatArray, *, cubic: bool) -> Axis:
    """Return straight lines, or a smooth cubic with the slopes of parabolas through three nodes."""
    cells = len(nodes) - 1
    if not cubic or cells < 2:
        return Axis(nodes, nodes, list(range(cells)), np.tile([[1.0, -1, 0, 0], [0, 1, 0, 0]], (cells, 1, 1)))
    span = min(4, len(nodes))
    values = np.eye(span)
    first = []
    weights = []
    for cell in range(cells):
        start = min(max(cell - 1, 0), len(nodes) - span)
        slopes = np.gradient(values, nodes[start : start + span], axis=0, edge_order=2)
        slopes *= nodes[cell + 1] - nodes[cell]
        left = cell - start
        right = left + 1
        first.append(start)
        weights.append(np.array([values[left], slopes[left], values[right], slopes[right]]).T @ _HERMITE)
    return Axis(nodes, nodes, first, np.array(weights))


def independent_axes(parameters: Mapping[str, AnyArray]) -> dict[str, AnyArray]:
    """Return the axes, the metallicity first, without those that merely follow the rest, as a radius may."""
    varying = {name: values for name, values in parameters.items() if np.unique(values).size > 1}
    kept = without_followers(varying, METALLICITY)
    if len(kept) > MAX_AXES:
        raise InputError(
            f"has {len(kept)} axes ({', '.join(kept)}), above the limit of {MAX_AXES}; fit a subset"
        )
    return dict(sorted(kept.items(), key=lambda item: item[0] != METALLICITY))


def _widest_cell(nodes: FloatArray) -> float:
    return float(np.diff(nodes).max() / np.ptp(nodes))


def log_origin(values: AnyArray) -> float | None:
    """Return the origin for which ln(value - origin) suits an axis, or None if the values themselves do."""
    if is_categorical(values) or values.min() < 0:
        return None
    nodes = np.unique(values)
    positive = nodes[nodes > 0]
    if positive[-1] < _SPANS_DECADES * positive[0]:
        return None
    # A node at zero, such as no haze, goes one short cell below the smallest of the others.
    origin = 0.0 if nodes[0] > 0 else -float(positive[0])
    is_more_even = _widest_cell(np.log(nodes - origin)) <= _widest_cell(nodes)
    return origin if is_more_even else None
