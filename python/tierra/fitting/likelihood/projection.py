"""The few hundred whitened directions that the spectra, their own error, the discrepancy and the bands span.

Everything is whitened and projected here, once. Outside them, a group of bins contributes one number.
"""

from dataclasses import dataclass

import numpy as np

from tierra.arrays import BoolArray, FloatArray, IndexArray
from tierra.fitting.algebra import leading_directions
from tierra.fitting.inputs.data import Data
from tierra.fitting.likelihood.reduction import Reduction

# Both bound the time and the memory.
_MAX_MODES = 320
_VALUES_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Shapes:
    """The parts of the covariance beside the data's errors, each as `[shapes, ...]`."""

    errors: FloatArray
    """Of which the source's own error is a mixture."""
    correlated: FloatArray
    """At unit amplitude, with standard normal heights, as the bands have."""
    bands: FloatArray

    def on_bins(self, kept: BoolArray) -> Shapes:
        return Shapes(self.errors[:, kept], self.correlated[:, kept], self.bands[:, kept])


@dataclass(frozen=True)
class Projected:
    """Observed spectra. Each group's bins are taken alone, with the others at zero."""

    coordinates: FloatArray
    """`[spectra, groups, basis]`"""
    outside: FloatArray
    """`[spectra, groups, groups]`: the products of what lies outside the basis."""

    def of(self, spectra: IndexArray) -> Projected:
        return Projected(self.coordinates[spectra], self.outside[spectra])


class Projection:
    """`offsets` and `basis` are orthonormal `[directions, bins]`. The other arrays are `[..., basis]`.

    A *group* of bins shares an error inflation. `offsets` are those that lie within one group.
    """

    def __init__(
        self, data: Data, reduction: Reduction, shapes: Shapes, largest_amplitude: float, negligible: float
    ) -> None:
        """A mode whose variance stays below the share `negligible` of the noise is left out."""
        self.data = data
        self.reduction = reduction
        self.shapes = shapes
        self.largest_amplitude = largest_amplitude
        self.negligible = negligible
        correlated = data.whiten(shapes.correlated)
        bands = data.whiten(shapes.bands)
        span = leading_directions(np.vstack([correlated * largest_amplitude, bands]), negligible)[0]
        span = span[:_MAX_MODES]

        meets = data.members @ reduction.members.T > 0
        is_own = meets.sum(axis=1) == 1
        self.freedom: FloatArray = reduction.members.sum(axis=1) - meets[is_own].sum(axis=0)
        self.shares: BoolArray = meets[~is_own]
        """`[shared offsets, groups]`"""
        sharing = reduction.members[self.shares.any(axis=0)]

        parts = [data.whiten(rows) for rows in (data.members[is_own], shapes.errors, sharing, reduction.rows)]
        parts.insert(1, span)
        directions, triangle = np.linalg.qr(np.vstack(parts).T)
        own = int(is_own.sum())
        self.offsets: FloatArray = directions.T[:own]
        self.basis: FloatArray = directions.T[own:]
        ends = np.cumsum([len(part) for part in parts[:-1]])
        _, self.span, errors, self.sharing, self.responses = np.split(triangle[own:].T, ends)
        self.coordinates = Shapes(errors, correlated @ span.T @ self.span, bands @ span.T @ self.span)

        self.log_normaliser = data.freedom / 2 * np.log(2 * np.pi) + data.log_determinant / 2
        self.log_normaliser += np.log(np.abs(np.diag(triangle)[:own])).sum()

    def on_bins(self, rest: Data, kept: BoolArray) -> Projection:
        reduction = self.reduction.on_bins(kept)
        return Projection(rest, reduction, self.shapes.on_bins(kept), self.largest_amplitude, self.negligible)

    def white_by_group(self, depths: FloatArray) -> FloatArray:
        """Return `[spectra, groups, bins]`. Rounding to float32 makes an offset change no bit."""
        centred = self.data.centred(depths).astype(np.float32)
        residuals = centred - self.data.centred(self.reduction.constant)
        return self.data.whiten(residuals[:, None] * self.reduction.members)

    def project(self, depths: FloatArray) -> Projected:
        """For `depths[spectra, bins]`."""
        step = max(_VALUES_AT_ONCE // self.reduction.members.size, 1)
        coordinates = []
        outside = []
        for start in range(0, len(depths), step):
            white = self.white_by_group(depths[start : start + step])
            flat = white.reshape(-1, len(self.data))
            inside = flat @ self.basis.T
            rest = (flat - inside @ self.basis - flat @ self.offsets.T @ self.offsets).reshape(white.shape)
            coordinates.append(inside.reshape(*white.shape[:2], len(self.basis)))
            outside.append(rest @ rest.swapaxes(1, 2))
        return Projected(np.concatenate(coordinates), np.concatenate(outside))
