"""The fitted model at the grid's own wavelengths, for figures."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tierra import kernels
from tierra.arrays import FloatArray, IndexArray
from tierra.fitting.inputs.data import Data
from tierra.fitting.sources.binned import BinnedGrid
from tierra.fitting.sources.emulator.compression import Compressed
from tierra.fitting.steps import Predictor
from tierra.grid import Bins, Grid

_MOST_POINTS = 700
_SLIVER = 1e-7
_NEIGHBOURS = 128


def _cells(grid: Grid, data: Data) -> Bins:
    """Slivers at the first model's wavelengths or, if a figure cannot show so many, bins of several."""
    low = data.lower.min()
    high = data.upper.max()
    own = np.sort(grid.model(0)[0])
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


def _fine_basis(binned: BinnedGrid, compressed: Compressed, near: FloatArray, cells: Bins) -> FloatArray:
    """The models nearest to the coefficients `near` give each principal component its finer shape."""
    coefficients = compressed.coefficients
    distances = np.linalg.norm((coefficients - near) @ compressed.metric, axis=1)
    nearest = np.sort(np.argsort(distances)[: _NEIGHBOURS + coefficients.shape[1]])
    fine = np.array([_in_cells(*model, cells) for model in _read(binned.grid, binned.indices[nearest])])
    return np.asarray(np.linalg.lstsq(coefficients[nearest], fine - compressed.basis[0][0].mean())[0])


def fine_spectra(
    binned: BinnedGrid, compressed: Compressed, data: Data, predictor: Predictor, points: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return finer wavelengths and the unshifted spectra at `points`."""
    first = predictor.predict(points[:1])[0]
    near = np.linalg.lstsq((compressed.basis[0] / data.sigma).T, first / data.sigma)[0]
    cells = _cells(binned.grid, data)
    centres = (cells.lower + cells.upper) / 2
    order = np.argsort(data.wavelength)
    closest = order[np.minimum(np.searchsorted(data.wavelength[order], centres), len(data) - 1)]
    source, *terms = predictor.on_bins(closest).steps
    basis = np.zeros(source.by_bin["basis"].shape)
    basis[: near.size] = _fine_basis(binned, compressed, near, cells)
    steps = [replace(source, by_bin={"basis": basis}), *terms]
    return centres, replace(predictor, steps=steps, bins=centres.size).predict(points)
