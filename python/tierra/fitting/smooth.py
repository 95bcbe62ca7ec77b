"""The fitted model at the grid's own wavelengths, for figures."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tierra import kernels
from tierra.arrays import FloatArray, IndexArray
from tierra.fitting.algebra import spread_sample
from tierra.fitting.forward import Forward
from tierra.fitting.problem import Problem
from tierra.grid import Bins, Grid

_MOST_POINTS = 700
_SLIVER = 1e-7
_NEIGHBOURS = 128
_LEVELLING_BINS = 1000


def _cells(problem: Problem) -> Bins:
    """Slivers at the first model's wavelengths or, if a figure cannot show so many, bins of several."""
    low = problem.data.lower.min()
    high = problem.data.upper.max()
    own = np.sort(problem.grid.source.model(0)[0])
    own = own[(own > low) & (own < high)]
    points = np.unique([low, *own[:: own.size // _MOST_POINTS + 1], high])
    if own.size < _MOST_POINTS:
        return Bins(points * (1 - _SLIVER), points * (1 + _SLIVER))
    return Bins(points[:-1], points[1:])


def _in_cells(wavelength: FloatArray, depth: FloatArray, cells: Bins) -> FloatArray:
    """A model that stops just short of the data goes on flat."""
    usable = np.flatnonzero(np.isfinite(depth))
    usable = usable[np.unique(wavelength[usable], return_index=True)[1]]
    extended = np.concatenate([[wavelength[usable[0]] / 2], wavelength[usable], [wavelength[usable[-1]] * 2]])
    padded = np.pad(depth[usable], 1, "edge")
    return np.asarray(kernels.bin_shifted(extended, padded[None], cells.lower, cells.upper, [0.0])[0, 0])


def _read(grid: Grid, indices: IndexArray) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Neighbours in the grid's order are read together."""
    for run in np.split(indices, np.flatnonzero(np.diff(indices) != 1) + 1):
        for wavelength, depths in grid.models.part(int(run[0]), int(run[-1]) + 1).blocks():
            yield from ((wavelength, depth) for depth in depths)


def _smooth_forward(problem: Problem, forward: Forward, near: FloatArray) -> tuple[FloatArray, Forward]:
    """Return finer wavelengths, and the same model on them, without its shift.

    The models that most resemble the binned spectrum `near` give each principal component its finer shape.
    """
    data = problem.data
    grid = problem.grid
    coefficients = problem.compressed.coefficients
    own = np.linalg.lstsq((problem.compressed.basis[0] / data.sigma).T, near / data.sigma)[0]
    distances = np.linalg.norm((coefficients - own) @ problem.compressed.metric, axis=1)
    nearest = np.sort(np.argsort(distances)[: _NEIGHBOURS + coefficients.shape[1]])

    cells = _cells(problem)
    centres = (cells.lower + cells.upper) / 2
    fine = np.array([_in_cells(*model, cells) for model in _read(grid.source, grid.indices[nearest])])
    basis = np.zeros((centres.size, forward.basis.shape[1]))
    basis[:, : forward.ranks[0]] = np.linalg.lstsq(coefficients[nearest], fine - forward.level)[0].T

    order = np.argsort(data.wavelength)
    closest = order[np.minimum(np.searchsorted(data.wavelength[order], centres), len(data) - 1)]
    return centres, replace(forward.on_bins(closest), basis=basis)


def smooth_spectra(problem: Problem, forward: Forward, points: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return finer wavelengths and the spectra at `points`, each with the first one's mean over the data."""
    wavelength, fine = _smooth_forward(problem, forward, forward.predict(points[:1])[0])
    bins = spread_sample(len(problem.data), _LEVELLING_BINS)
    binned = forward.on_bins(bins).predict(points)
    levels = np.average(binned[0] - binned, axis=1, weights=problem.data.sigma[bins] ** -2)
    return wavelength, fine.predict(points) + levels[:, None]
