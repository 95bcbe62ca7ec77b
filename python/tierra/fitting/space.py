"""The few hundred whitened directions that the models, the discrepancy and the bands span.

Everything is whitened and projected here, once. Outside this space a group of bins contributes one number.
"""

from dataclasses import dataclass

import numpy as np

from tierra.arrays import BoolArray, FloatArray, IndexArray
from tierra.fitting.algebra import leading_directions
from tierra.fitting.data import Data
from tierra.fitting.reduction import Reduction

_MAX_MODES = 320
_VALUES_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Shapes:
    """The parts of the covariance beside the data's errors, each as `[shapes, ...]`."""

    errors: FloatArray
    """Of which the interpolation error is a mixture."""
    discrepancy: FloatArray
    """At unit amplitude, with standard normal heights, as the bands have."""
    bands: FloatArray

    def on_bins(self, kept: BoolArray) -> "Shapes":
        return Shapes(self.errors[:, kept], self.discrepancy[:, kept], self.bands[:, kept])


@dataclass(frozen=True)
class Projected:
    """Observed spectra. Each group's bins are taken alone, with the others at zero."""

    coordinates: FloatArray
    """`[spectra, groups, space]`"""
    outside: FloatArray
    """`[spectra, groups, groups]`: the products of what lies outside the space."""

    def of(self, spectra: IndexArray) -> "Projected":
        return Projected(self.coordinates[spectra], self.outside[spectra])


class Space:
    """`offsets` and `basis` are orthonormal `[directions, bins]`. The other arrays are `[..., basis]`."""

    def __init__(
        self, data: Data, reduction: Reduction, shapes: Shapes, largest_amplitude: float, negligible: float
    ) -> None:
        """A mode whose variance stays below the share `negligible` of the noise is left out."""
        self.data = data
        self.reduction = reduction
        self.shapes = shapes
        self.largest_amplitude = largest_amplitude
        self.negligible = negligible
        smooth = data.whiten(shapes.discrepancy)
        bands = data.whiten(shapes.bands)
        at_most = np.vstack([smooth * largest_amplitude, bands])
        span = leading_directions(at_most, negligible)[0][:_MAX_MODES]

        parts = [data.whiten(data.members), span, data.whiten(shapes.errors), data.whiten(reduction.rows)]
        directions, triangle = np.linalg.qr(np.vstack(parts).T)
        free = len(data.groups)
        self.offsets: FloatArray = directions.T[:free]
        self.basis: FloatArray = directions.T[free:]
        ends = np.cumsum([len(part) for part in parts[:-1]])
        _, self.span, errors, self.responses = np.split(triangle[free:].T, ends)
        self.coordinates = Shapes(errors, smooth @ span.T @ self.span, bands @ span.T @ self.span)

        self.log_normaliser = (len(data) - free) / 2 * np.log(2 * np.pi) + data.log_determinant / 2
        self.log_normaliser += np.log(np.abs(np.diag(triangle)[:free])).sum()

    def on_bins(self, rest: Data, kept: BoolArray) -> "Space":
        reduction = self.reduction.on_bins(kept)
        return Space(rest, reduction, self.shapes.on_bins(kept), self.largest_amplitude, self.negligible)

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
        for start in range(0, max(len(depths), 1), step):
            white = self.white_by_group(depths[start : start + step])
            flat = white.reshape(-1, len(self.data))
            inside = flat @ self.basis.T
            rest = (flat - inside @ self.basis - flat @ self.offsets.T @ self.offsets).reshape(white.shape)
            coordinates.append(inside.reshape(*white.shape[:2], len(self.basis)))
            outside.append(rest @ rest.swapaxes(1, 2))
        return Projected(np.concatenate(coordinates), np.concatenate(outside))
