"""Filling a lattice's holes by local radial-basis interpolation, with the error of doing so."""

from dataclasses import dataclass

import numpy as np

from tierra.arrays import FloatArray, IndexArray
from tierra.lattice import Lattice, is_categorical

_NEIGHBOURS = 48
_HELD_OUT = 256
_ERROR_NEIGHBOURS = 6
_POINTS_PER_BATCH = 512
_POWERS = (1.0, 2.0, 3.0)
"""Radial functions: r, the thin-plate spline, and r cubed."""


@dataclass(frozen=True)
class Filled:
    values: FloatArray
    variance: FloatArray
    """The expected squared error of each, in chi-square."""
    misses: FloatArray
    """The errors made on held-out models."""


def arc_lengths(lattice: Lattice, shapes: FloatArray) -> list[FloatArray]:
    """Return coordinates for each axis's nodes in which distance is how much the spectrum changes."""
    spread = float(np.sqrt(np.mean(np.sum((shapes - shapes.mean(0)) ** 2, axis=1)))) or 1.0
    coordinates = []
    for axis, nodes in enumerate(lattice.nodes):
        position = np.arange(len(nodes), dtype=np.float64) if is_categorical(nodes) else nodes
        steps = np.diff(position)
        following = lattice.neighbours(axis, 1)
        pairs = np.flatnonzero(following >= 0)
        cells = lattice.index[pairs, axis]
        gaps = position[lattice.index[following[pairs], axis]] - position[cells]
        rates = np.linalg.norm(shapes[following[pairs]] - shapes[pairs], axis=1) / gaps
        counts = np.bincount(cells, minlength=steps.size)
        typical = rates.mean() if pairs.size else spread / np.ptp(position)
        by_cell = np.where(counts, np.bincount(cells, rates, steps.size) / np.maximum(counts, 1), typical)
        coordinates.append(np.append(0, np.cumsum(steps * (by_cell / spread + 0.02 / np.ptp(position)))))
    return coordinates


def _radial(distance: FloatArray, power: float) -> FloatArray:
    return distance**2 * np.log(distance + 1e-300) if power == 2 else distance**power


def _predict(
    known: FloatArray, values: FloatArray, wanted: FloatArray, nearest: IndexArray, power: float
) -> FloatArray:
    out = []
    count = nearest.shape[1]
    axes = known.shape[1]
    for start in range(0, len(wanted), _POINTS_PER_BATCH):
        rows = nearest[start : start + _POINTS_PER_BATCH]
        offsets = known[rows] - wanted[start : start + _POINTS_PER_BATCH, None]
        squares = np.sum(offsets**2, axis=2)
        between = np.sqrt(np.maximum(squares[:, :, None] + squares[:, None] - 2 * offsets @ offsets.mT, 0))
        between[:, np.arange(count), np.arange(count)] = 0
        system = np.zeros((len(rows), count + axes + 1, count + axes + 1))
        system[:, :count, :count] = _radial(between, power)
        system[:, :count, count] = system[:, count, :count] = 1
        system[:, :count, count + 1 :] = offsets
        system[:, count + 1 :, :count] = offsets.mT
        # Neighbours may all lie in one plane, which leaves a slope undetermined.
        system[:, count + 1 :, count + 1 :] = np.eye(axes) * (1e-9 if power == 1 else -1e-9)
        right = np.concatenate(
            [_radial(np.sqrt(squares), power), np.ones((len(rows), 1)), np.zeros((len(rows), axes))], axis=1
        )
        weights = np.linalg.solve(system, right[..., None])[:, :count]
        out.append((weights.mT @ values[rows])[:, 0])
    return np.concatenate(out)


def fill(known: FloatArray, values: FloatArray, wanted: FloatArray, metric: FloatArray) -> Filled:
    """Predict `values` at `wanted`, with the radial function that does best on held-out models near them."""
    from scipy.spatial import KDTree

    tree = KDTree(known)
    count = min(_NEIGHBOURS, len(known) - 1)
    distance, nearest = (np.asarray(found) for found in tree.query(wanted, list(range(1, count + 1))))
    held = np.unique(nearest[:, :_ERROR_NEIGHBOURS])
    held = held[:: -(-len(held) // _HELD_OUT)]
    held_distance, held_nearest = (
        np.asarray(found) for found in tree.query(known[held], list(range(2, count + 2)))
    )
    misses = {
        power: _predict(known, values, known[held], held_nearest, power) - values[held] for power in _POWERS
    }
    sizes = {power: np.sum((miss @ metric) ** 2, axis=1) for power, miss in misses.items()}
    power = min(_POWERS, key=lambda power: np.sqrt(sizes[power]).mean())
    # A hole's error is that of the held-out models around it, grown if it lies further from any model.
    similar = np.asarray(
        KDTree(known[held]).query(wanted, list(range(1, min(_ERROR_NEIGHBOURS, len(held)) + 1)))[1]
    )
    reach = distance[:, :3].mean(axis=1) / held_distance[:, :3].mean(axis=1)[similar].mean(axis=1)
    variance = sizes[power][similar].mean(axis=1) * reach**2
    return Filled(_predict(known, values, wanted, nearest, power), variance, misses[power])
