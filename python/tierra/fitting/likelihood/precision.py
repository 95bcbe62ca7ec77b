"""The likelihood's own precision at some points of the posterior, back on the whitened bins.

Once a band is drawn it is `1 - R' W R`, for a few hundred fixed rows `R`. `W` is diagonal, with 1 for an
offset and `1 - precision` for a mode, plus one square for each shared offset and one for the band.
"""

from dataclasses import dataclass

import numpy as np

from tierra import kernels
from tierra.arrays import FloatArray, IndexArray
from tierra.fitting.likelihood.model import Model

_BAND_STREAM = 1 << 61


@dataclass(frozen=True)
class Parts:
    """`[points, ...]` of what `Misfit` in `rust/core/src/model/covariance.rs` holds."""

    inverse_inflation: FloatArray
    precisions: FloatArray
    shared_offsets: FloatArray
    height_variances: FloatArray
    band_weights: FloatArray


class Precision:
    """A whitened residual, over its inflation, is `amounts @ rows`. So no point meets all the bins."""

    def __init__(self, model: Model, points: FloatArray, seed: int) -> None:
        data = model.data
        projection = model.projection
        covariance = model.covariance
        count = len(points)
        flat = model.core.parts(model.observe(data.depth[None]), np.ascontiguousarray(points))
        parts = Parts(**{name: values.reshape(count, -1) for name, values in flat.items()})
        self.inverse_inflation = parts.inverse_inflation

        running = np.cumsum(parts.band_weights, axis=1)
        uniforms = kernels.standard_uniform((count, 1), seed=seed, stream=_BAND_STREAM)
        self.band: IndexArray = np.argmax(running > uniforms * running[:, -1:], axis=1)
        """Each point's band. One beyond the last is none."""

        # Only a shared offset reaches beyond the modes.
        modes = covariance.variances.size
        shared = len(covariance.shared_offsets)
        errors, directions = covariance.discounted(modes + len(projection.sharing))
        width = len(directions)
        precisions = np.pad(parts.precisions, ((0, 0), (0, width - modes)), constant_values=1)
        units = parts.shared_offsets.reshape(count, shared, len(covariance.responses))[..., :width]
        offsets = units * precisions[:, None]
        band = np.pad(covariance.bands, ((0, 1), (0, width - modes)))[self.band]
        band = band * precisions - np.einsum("ns,nsd->nd", np.einsum("nsd,nd->ns", offsets, band), offsets)
        band *= np.sqrt(np.pad(parts.height_variances, ((0, 0), (0, 1)))[np.arange(count), self.band, None])

        fixed = np.vstack([projection.offsets, errors @ projection.basis])
        self._discounted = np.vstack([fixed, directions @ projection.basis])
        self._diagonal = np.hstack([np.ones((count, len(fixed))), 1 - precisions])
        self._squares = np.pad(np.hstack([offsets, band[:, None]]), ((0, 0), (0, 0), (len(fixed), 0)))

        reduction = projection.reduction
        depths = model.reduced.predict(points) - model.reduced.baseline
        scaled = depths * self.inverse_inflation[:, reduction.group_of_row]
        self.amounts = np.hstack([-scaled, self.inverse_inflation])
        self.rows = np.vstack([data.whiten(reduction.rows), projection.white_by_group(data.depth[None])[0]])

    def times(self, amounts: FloatArray, rows: FloatArray, at: slice) -> tuple[FloatArray, FloatArray]:
        """Return the precision times `amounts[points, n, rows] @ rows`, in the same form, at some points."""
        along = amounts @ (rows @ self._discounted.T)
        squares = self._squares[at]
        discounts = along * self._diagonal[at, None] + along @ squares.swapaxes(1, 2) @ squares
        return np.concatenate([amounts, -discounts], axis=2), np.vstack([rows, self._discounted])

    def noise(self) -> tuple[FloatArray, FloatArray]:
        """Return the amounts and the rows of what remains of each residual as the data's own noise."""
        amounts, rows = self.times(self.amounts[:, None], self.rows, slice(None))
        return amounts[:, 0], rows

    def lost_from_diagonal(self, discounted: FloatArray) -> FloatArray:
        """Return the diagonal of `R' W R` as `[points, bins]`, for any linear map of the rows `R`."""
        return np.asarray(self._diagonal @ discounted**2 + np.sum((self._squares @ discounted) ** 2, axis=1))
