"""Which of a grid's models the self-test holds out, and which of those it observes."""

import math

import numpy as np

from tierra import kernels
from tierra.arrays import FloatArray, IndexArray
from tierra.fitting.sources.binned import BinnedGrid
from tierra.lattice import Lattice, is_categorical

_MAX_FOLDS = 6


def _prior_volumes(grid: BinnedGrid) -> FloatArray:
    """Return each model's share of the prior, so that dense and outer nodes are not over-represented."""
    volumes = np.ones(len(grid.spectra))
    if Lattice(grid.axes, volumes.size).is_scattered:
        return volumes
    for values in grid.coordinates.values():
        if not is_categorical(values):
            nodes, place = np.unique(values, return_inverse=True)
            spans = np.append(nodes[1:], nodes[-1]) - np.append(nodes[0], nodes[:-1])
            volumes *= spans[place] / np.ptp(nodes)
    return volumes


def folds(grid: BinnedGrid, axis: str, trials: int, stream: int) -> list[tuple[IndexArray, IndexArray]]:
    """Return each fold's remaining models, and one held model from each of some equal shares of the prior.

    Whole inner values of the axis are held out, so that no neighbour gives the answer away.
    """
    nodes, place = np.unique(grid.axes[axis], return_inverse=True)
    count = min(len(nodes) - 2, _MAX_FOLDS)
    is_inner = (place > 0) & (place < len(nodes) - 1)
    held_sets = []
    for fold in range(count):
        held = is_inner & (place % count == fold)
        if all(np.unique(values[~held]).size > 1 for values in grid.axes.values()):
            held_sets.append(held)
    volumes = _prior_volumes(grid)
    found = []
    for fold, held in enumerate(held_sets):
        size = math.ceil(trials / len(held_sets))
        shares = (np.arange(size) + kernels.standard_uniform(size, seed=0, stream=stream + fold)) / size
        cumulative = np.cumsum(volumes[held])
        chosen = np.flatnonzero(held)[np.searchsorted(cumulative, shares * cumulative[-1])]
        found.append((np.flatnonzero(~held), chosen))
    return found
