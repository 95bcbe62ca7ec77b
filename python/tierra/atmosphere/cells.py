"""The model's wavelengths. Transmissions average linearly, so a cell may join several of a table's bins."""

from typing import NamedTuple

import numpy as np

from tierra.arrays import FloatArray, IndexArray
from tierra.atmosphere.opacities import LineTable

# Tables that share their bins differ by rounding.
_SLIVER = 1e-3


class Parts(NamedTuple):
    """How cells are made of one table's bins. Each cell's shares sum to one."""

    bins: slice
    starts: IndexArray
    """Where each cell's parts begin, and then where the last ends."""
    parts: IndexArray
    """Counted from the first of `bins`."""
    shares: FloatArray


class Cells(NamedTuple):
    edges: FloatArray
    """In ln(micron)."""
    microns: FloatArray

    def part(self, start: int, stop: int) -> Cells:
        return Cells(self.edges[start : stop + 1], self.microns[start:stop])

    @property
    def resolving_power(self) -> float:
        return float(1 / np.median(np.diff(self.edges)))

    def parts_of(self, edges: FloatArray) -> Parts:
        """A cell beyond the table's `edges` has no parts, and is clear."""
        cuts = np.union1d(edges, self.edges)
        middles = (cuts[1:] + cuts[:-1]) / 2
        cell = np.searchsorted(self.edges, middles) - 1
        part = np.searchsorted(edges, middles) - 1
        inside = (cell >= 0) & (cell < self.edges.size - 1) & (part >= 0) & (part < edges.size - 1)
        cell, part = cell[inside], part[inside]
        shares = np.diff(cuts)[inside] / np.diff(self.edges)[cell]
        # A sliver goes to its cell's other parts, since a clear one would let light through any band.
        is_kept = shares > _SLIVER
        cell, part, shares = cell[is_kept], part[is_kept], shares[is_kept]
        shares /= np.bincount(cell, shares)[cell]
        first, last = (part.min(), part.max()) if part.size else (0, 0)
        starts = np.searchsorted(cell, np.arange(self.edges.size))
        return Parts(slice(int(first), int(last) + 1), starts, part - first, shares)


def cells_for(table: LineTable, low: float, high: float, resolving_power: float) -> Cells:
    """Return whole numbers of the table's bins, whose centres reach `low` and `high` microns if it does."""
    joined = max(round(1 / np.median(np.diff(table.edges)) / resolving_power), 1)
    # The outermost bins stay single, so that joining loses none of the table's range.
    count = table.microns.size
    cuts = np.union1d(np.arange(1, count, joined), [0, count - 1, count])
    microns = np.exp(np.add.reduceat(np.log(table.microns), cuts[:-1]) / np.diff(cuts))
    first = max(int(np.searchsorted(microns, low, side="right")) - 1, 0)
    last = min(int(np.searchsorted(microns, high)), microns.size - 1)
    return Cells(table.edges[cuts], microns).part(min(first, last - 1), last + 1)
