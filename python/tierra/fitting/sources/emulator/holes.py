"""Filling a lattice's holes by local radial-basis interpolation, with the error of doing so."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tierra.arrays import FloatArray, IndexArray
from tierra.lattice import Lattice, is_categorical

_NEIGHBOURS = 48
_ERROR_NEIGHBOURS = 6
_DISTANCE_NEIGHBOURS = 3
_MOST_HELD_OUT = 128
_FOLDS = 16
# Keeps nodes apart along an axis that changes nothing, as a share of the models' spread.
_SHORTEST_AXIS = 0.02

Kernel = Literal["linear", "thin_plate_spline", "cubic"]
_KERNELS: tuple[Kernel, ...] = ("linear", "thin_plate_spline", "cubic")


@dataclass(frozen=True)
class Filled:
    values: FloatArray
    variance: FloatArray
    """The expected squared error of each, in chi-square."""
    misses: FloatArray
    """The errors made on held-out models."""


def _arc_length(lattice: Lattice, axis: int, shapes: FloatArray, spread: float) -> FloatArray:
    nodes = lattice.nodes[axis]
    position = np.arange(len(nodes), dtype=np.float64) if is_categorical(nodes) else nodes
    steps = np.diff(position)
    following = lattice.neighbours(axis, 1)
    starts = np.flatnonzero(following >= 0)
    ends = following[starts]
    cells = lattice.index[starts, axis]
    gaps = position[lattice.index[ends, axis]] - position[cells]
    rates = np.linalg.norm(shapes[ends] - shapes[starts], axis=1) / gaps
    typical = rates.mean() if rates.size else spread / np.ptp(position)
    counts = np.bincount(cells, minlength=steps.size)
    cell_rates = np.where(counts, np.bincount(cells, rates, steps.size) / np.maximum(counts, 1), typical)
    lengths = steps * (cell_rates / spread + _SHORTEST_AXIS / np.ptp(position))
    return np.append(0, np.cumsum(lengths))


def arc_lengths(lattice: Lattice, shapes: FloatArray) -> list[FloatArray]:
    """Return coordinates for each axis's nodes in which distance is how much the spectrum changes."""
    spread = math.sqrt(shapes.var(axis=0).sum()) or 1.0
    return [_arc_length(lattice, axis, shapes, spread) for axis in range(len(lattice.nodes))]


def _nearest(among: FloatArray, points: FloatArray, count: int) -> tuple[FloatArray, IndexArray]:
    """Return `[points, count]` distances and indices, or fewer if there are not so many."""
    from scipy.spatial import KDTree

    distances, indices = KDTree(among).query(points, list(range(1, min(count, len(among)) + 1)))
    return np.asarray(distances), np.asarray(indices)


def _predict(known: FloatArray, values: FloatArray, wanted: FloatArray, kernel: Kernel) -> FloatArray:
    from scipy.interpolate import RBFInterpolator

    for neighbours in (_NEIGHBOURS, 4 * _NEIGHBOURS):
        try:
            return np.asarray(RBFInterpolator(known, values, neighbours, kernel=kernel, degree=1)(wanted))
        except np.linalg.LinAlgError, ValueError:
            # The neighbours are too few, or lie in one plane, to give a slope along every axis.
            continue
    return np.asarray(RBFInterpolator(known, values, _NEIGHBOURS, kernel="linear", degree=0)(wanted))


def _held_out_misses(known: FloatArray, values: FloatArray, held: IndexArray, kernel: Kernel) -> FloatArray:
    misses = np.empty((len(held), values.shape[1]))
    for fold in range(min(_FOLDS, len(held))):
        rows = held[fold::_FOLDS]
        rest = np.delete(np.arange(len(known)), rows)
        misses[fold::_FOLDS] = _predict(known[rest], values[rest], known[rows], kernel) - values[rows]
    return misses


def fill(known: FloatArray, values: FloatArray, wanted: FloatArray, metric: FloatArray) -> Filled:
    """Predict `values` at `wanted`, with the radial function that does best on held-out models near them."""
    distances, nearest = _nearest(known, wanted, _ERROR_NEIGHBOURS)
    held = np.unique(nearest)
    held = held[:: math.ceil(len(held) / _MOST_HELD_OUT)]
    held_distances, around_held = _nearest(known, known[held], 4 * _NEIGHBOURS)
    nearby = np.unique(around_held)
    misses = {
        kernel: _held_out_misses(known[nearby], values[nearby], np.searchsorted(nearby, held), kernel)
        for kernel in _KERNELS
    }
    chi2 = {kernel: np.sum((miss @ metric) ** 2, axis=1) for kernel, miss in misses.items()}
    best = min(_KERNELS, key=lambda kernel: np.sqrt(chi2[kernel]).mean())

    # A hole's error is that of the held-out models around it, grown if it lies further from any model.
    _, similar = _nearest(known[held], wanted, _ERROR_NEIGHBOURS)
    own_gap = distances[:, :_DISTANCE_NEIGHBOURS].mean(axis=1)
    held_gap = held_distances[:, 1 : _DISTANCE_NEIGHBOURS + 1].mean(axis=1)
    growth = own_gap / held_gap[similar].mean(axis=1)
    variance = chi2[best][similar].mean(axis=1) * growth**2
    return Filled(_predict(known, values, wanted, best), variance, misses[best])
