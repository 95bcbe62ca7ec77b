"""A smooth function through scattered models: a quadratic plus radial cubes, by ridge regression.

Its errors come from leaving each model out, which for a linear fit costs nothing.
"""

from dataclasses import dataclass

import numpy as np

from tierra.arrays import FloatArray
from tierra.fitting.algebra import leading_directions, spread_sample
from tierra.lattice import Lattice, is_categorical

_MOST_CENTRES = 640
_MOST_MODELS = 6000
# As shares of the largest variance. Below these the weights would cancel too much for single precision.
_RIDGES = 10.0 ** np.arange(-8, 1)
# An axis that changes the spectrum little still gets this share of the longest one's length.
_SHORTEST_AXIS = 0.1
_ERROR_NEIGHBOURS = 12


@dataclass(frozen=True)
class Regression:
    arrays: dict[str, FloatArray]
    """Those of `rust/core/src/model/sources/radial.rs`."""
    nodes: FloatArray
    """`[some models, axes]`"""
    variance: FloatArray
    """The chi-square of the error to expect around each of those."""
    misses: FloatArray
    """The error of predicting each model without itself."""


def _polynomial(points: FloatArray) -> FloatArray:
    """A quadratic needs some models to spare. Without them its columns are zero, and get no weight."""
    axes = points.shape[1]
    is_curved = len(points) > (axes + 1) * (axes + 2)
    columns = [np.ones((len(points), 1))]
    for axis in range(axes):
        own = points[:, axis : axis + 1]
        columns += [own, own * points[:, : axis + 1] if is_curved else np.zeros((len(points), axis + 1))]
    return np.hstack(columns)


def _squared_distances(a: FloatArray, b: FloatArray) -> FloatArray:
    return np.asarray(np.maximum(np.sum(a**2, axis=1)[:, None] + np.sum(b**2, axis=1) - 2 * a @ b.T, 0))


def _lengths(unit: FloatArray, shapes: FloatArray) -> FloatArray:
    """Return each axis's length: longer where it changes the spectra more."""
    weights = np.linalg.lstsq(_polynomial(unit), shapes)[0]
    # For a quadratic, a central difference is exact.
    changes = [
        np.linalg.norm((_polynomial(unit + step) - _polynomial(unit - step)) @ weights)
        for step in np.eye(unit.shape[1])
    ]
    return np.asarray(np.maximum(np.array(changes) / (max(changes) + 1e-300), _SHORTEST_AXIS))


def _ridge(
    cubes: FloatArray, polynomial: FloatArray, values: FloatArray, metric: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the weights and the misses for the ridge that misses least. The polynomial is not penalised."""
    free, _ = leading_directions(polynomial.T, 1e-9)
    rest = cubes - free.T @ (free @ cubes)
    remainder = values - free.T @ (free @ values)
    variances, directions = np.linalg.eigh(rest.T @ rest)
    scores = rest @ directions
    overlaps = scores.T @ remainder
    squared_scores = scores**2
    own_share = np.sum(free**2, axis=0)

    def fitted(ridge: float) -> tuple[FloatArray, FloatArray]:
        shrinkage = 1 / (np.maximum(variances, 0) + ridge * variances[-1] + 1e-12)
        amounts = overlaps * shrinkage[:, None]
        leverage = own_share + squared_scores @ shrinkage
        return amounts, (scores @ amounts - remainder) / np.maximum(1 - leverage, 1e-6)[:, None]

    amounts, misses = min(
        map(fitted, _RIDGES), key=lambda fit: np.linalg.norm(fit[1] @ metric, axis=1).mean()
    )
    weights = directions @ amounts
    return np.vstack([weights, np.linalg.lstsq(polynomial, values - cubes @ weights)[0]]), misses


def regress(lattice: Lattice, values: FloatArray, metric: FloatArray, node_count: int) -> Regression:
    counts = [len(nodes) if is_categorical(nodes) else 0 for nodes in lattice.nodes]
    columns = [
        index + 0.5 if count else nodes[index]
        for count, nodes, index in zip(counts, lattice.nodes, lattice.index.T, strict=True)
    ]
    used = spread_sample(len(values), _MOST_MODELS)
    positions = np.column_stack(columns)[used]
    values = values[used]
    origins = (positions.max(axis=0) + positions.min(axis=0)) / 2
    factors = 2 / np.maximum(np.ptp(positions, axis=0), 1e-300)
    factors *= _lengths((positions - origins) * factors, values @ metric)
    points = (positions - origins) * factors
    centres = points[spread_sample(len(points), _MOST_CENTRES)]
    weights, misses = _ridge(_squared_distances(points, centres) ** 1.5, _polynomial(points), values, metric)

    nodes = spread_sample(len(points), node_count)
    around = np.argsort(_squared_distances(points[nodes], points), axis=1)[:, :_ERROR_NEIGHBOURS]
    variance = np.sum((misses @ metric) ** 2, axis=1)[around].mean(axis=1)
    arrays = {
        "scalings": np.column_stack([origins, factors, counts]),
        "centres": centres,
        "weights": weights.T,
    }
    return Regression(arrays, positions[nodes], variance, misses)
