"""The fitted model at the grid's own wavelengths, for figures."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tierra import kernels
from tierra.arrays import FloatArray, IndexArray
from tierra.fitting.forward import Forward
from tierra.fitting.problem import Problem
from tierra.grid import Grid

_MOST_POINTS = 700
_NEIGHBOURS = 128


def _edges(problem: Problem) -> FloatArray:
    """The first model's wavelengths, thinned to as many as a figure can show."""
    low = problem.data.lower.min()
    high = problem.data.upper.max()
    own = np.sort(problem.grid.source.model(0)[0])
    own = own[(own > low) & (own < high)]
    return np.unique([low, *own[:: own.size // _MOST_POINTS + 1], high])


def _on_edges(wavelength: FloatArray, depth: FloatArray, edges: FloatArray) -> FloatArray:
    """A model that stops just short of the data goes on flat."""
    usable = np.flatnonzero(np.isfinite(depth))
    usable = usable[np.unique(wavelength[usable], return_index=True)[1]]
    extended = np.concatenate([[wavelength[usable[0]] / 2], wavelength[usable], [wavelength[usable[-1]] * 2]])
    padded = np.pad(depth[usable], 1, "edge")
    return np.asarray(kernels.bin_shifted(extended, padded[None], edges[:-1], edges[1:], [0.0])[0, 0])


def _read(grid: Grid, indices: IndexArray) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Neighbours in the grid's order are read together."""
    for run in np.split(indices, np.flatnonzero(np.diff(indices) != 1) + 1):
        for wavelength, depths in grid.models.part(int(run[0]), int(run[-1]) + 1).blocks():
            yield from ((wavelength, depth) for depth in depths)


def smooth_forward(problem: Problem, forward: Forward, near: FloatArray) -> tuple[FloatArray, Forward]:
    """Return finer wavelengths, and the same model on them, without its shift.

    The models that most resemble the binned spectrum `near` give each principal component its finer shape.
    """
    data = problem.data
    grid = problem.grid
    coefficients = problem.compressed.coefficients
    own = np.linalg.lstsq((problem.compressed.basis[0] / data.sigma).T, near / data.sigma)[0]
    distances = np.linalg.norm((coefficients - own) @ problem.compressed.metric, axis=1)
    nearest = np.sort(np.argsort(distances)[: _NEIGHBOURS + coefficients.shape[1]])

    edges = _edges(problem)
    centres = (edges[1:] + edges[:-1]) / 2
    fine = np.array([_on_edges(*model, edges) for model in _read(grid.source, grid.indices[nearest])])
    basis = np.zeros((centres.size, forward.basis.shape[1]))
    basis[:, : forward.ranks[0]] = np.linalg.lstsq(coefficients[nearest], fine - forward.level)[0].T

    order = np.argsort(data.wavelength)
    closest = order[np.minimum(np.searchsorted(data.wavelength[order], centres), len(data) - 1)]
    return centres, replace(forward.on_bins(closest), basis=basis)
