"""Each bin given all the others, from the parts that the likelihood leaves behind.

Once a band is drawn, the whitened precision is `1 - sum(share d d') - b b'` over directions `d`, where `b` is
that band. The share is 1 for an offset and `1 - precision` for a mode. With `g = P r` for the precision `P`,
a bin misses its prediction by `g / P_ii`, with variance `1 / P_ii`.

Each quantity is a sum of a few hundred fixed rows, so no sample meets the data's covariance.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tierra import kernels
from tierra.arrays import FloatArray, IndexArray
from tierra.fitting.model import Model

_BAND_STREAM = 1 << 61
# A segment's only bin has no prediction at all, since its offset is free.
_SMALLEST_PRECISION = 1e-12
_BINS_AT_ONCE = 512


@dataclass(frozen=True)
class Parts:
    """`[points, ...]` of what `Misfit` in `rust/core/src/model/covariance.rs` holds."""

    inverse_inflation: FloatArray
    precisions: FloatArray
    weighted: FloatArray
    height_variances: FloatArray
    band_weights: FloatArray


def _draw(weights: FloatArray, seed: int) -> IndexArray:
    uniforms = kernels.standard_uniform((len(weights), 1), seed=seed, stream=_BAND_STREAM)
    running = np.cumsum(weights, axis=1)
    return np.asarray(np.argmax(running > uniforms * running[:, -1:], axis=1))


class Pointwise:
    """The bins at some points of the posterior. Arrays are `[points, bins]`, for a few bins at a time."""

    def __init__(self, model: Model, points: FloatArray, seed: int) -> None:
        self._model = model
        self._points = points
        data = model.data
        reduction = model.space.reduction
        flat = model.core.parts(model.observe(data.depth[None]), np.ascontiguousarray(points))
        parts = Parts(**{name: values.reshape(len(points), -1) for name, values in flat.items()})
        self._parts = parts

        # The last choice is no band, which has no shape.
        chosen = _draw(parts.band_weights, seed)
        self.band: FloatArray = np.append(model.band_centres[: parts.height_variances.shape[1]], np.nan)[
            chosen
        ]
        """Each point's band centre in microns, or NaN without one."""
        shapes = np.pad(model.covariance.bands[: parts.height_variances.shape[1]], ((0, 1), (0, 0)))[chosen]
        variances = np.pad(parts.height_variances, ((0, 0), (0, 1)))[np.arange(len(points)), chosen]
        self._band_by_mode = shapes * parts.precisions * np.sqrt(variances)[:, None]
        heights = variances * np.sum(shapes * parts.weighted, axis=1)
        noise_by_mode = parts.weighted - shapes * parts.precisions * heights[:, None]
        self._explained = parts.weighted / parts.precisions - noise_by_mode

        # The whitened residual, over its inflation, is `amounts @ rows`.
        depths = model.reduced.predict(points) - model.forward.level
        self._amounts = np.hstack(
            [-depths * parts.inverse_inflation[:, reduction.group_of_row], parts.inverse_inflation]
        )
        self._rows = np.vstack([data.whiten(reduction.rows), model.space.white_by_group(data.depth[None])[0]])
        self._group = np.argmax(reduction.members, axis=0)

    def chunks(self) -> list[IndexArray]:
        bins = len(self._model.data)
        return np.split(np.arange(bins), range(_BINS_AT_ONCE, bins, _BINS_AT_ONCE))

    @cached_property
    def _modes(self) -> FloatArray:
        covariance = self._model.covariance
        return (
            covariance.error.absorbed(covariance.directions[: covariance.variances.size])
            @ self._model.space.basis
        )

    @cached_property
    def _errors(self) -> FloatArray:
        """The interpolation error's directions, each times the root of its share."""
        error = self._model.covariance.error
        return (
            np.sqrt(error.variances / (1 + error.variances))[:, None]
            * error.directions
            @ self._model.space.basis
        )

    @cached_property
    def _noise(self) -> tuple[FloatArray, FloatArray]:
        """The amounts and the whitened rows whose product is what remains as the data's own noise."""
        removed = np.vstack([self._model.space.offsets, self._errors])
        rows = np.vstack([self._rows - self._rows @ removed.T @ removed, self._modes])
        return np.hstack([self._amounts, -self._explained]), rows

    @cached_property
    def _offsets(self) -> FloatArray:
        """`[points, groups of free offsets]`: how far the data lie above each spectrum."""
        data = self._model.data
        space = self._model.space
        along = self._amounts @ (self._rows @ space.offsets.T)
        scaled = along @ data.levels(data.colour(space.offsets))
        # The rows are of centred data, against the centred constant of the reduction.
        removed = data.levels(data.depth - space.reduction.constant)
        group = self._group[np.argmax(data.members, axis=1)]
        return np.asarray(scaled / self._parts.inverse_inflation[:, group] + removed)

    def model(self, bins: IndexArray) -> FloatArray:
        """The forward model with its offsets."""
        return (
            self._model.forward.on_bins(bins).predict(self._points)
            + self._offsets[:, self._model.data.group[bins]]
        )

    def mean_corrected(self) -> FloatArray:
        """`[bins]`: the model plus the expected discrepancy, band and interpolation error."""
        data = self._model.data
        amounts, rows = self._noise
        by_group = data.colour((amounts.T @ (1 / self._parts.inverse_inflation)).T @ rows) / len(amounts)
        return np.asarray(data.depth - by_group[self._group, np.arange(len(data))])

    @cached_property
    def _derivatives(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """By the depths: of the noise's rows and of the modes. Then the diagonal without modes."""
        data = self._model.data
        removed = data.whiten(np.vstack([self._model.space.offsets, self._errors]), transposed=True)
        pulls = data.whiten(self._noise[1], transposed=True)
        return pulls, pulls[len(self._rows) :], data.precision_diagonal - np.sum(removed**2, axis=0)

    def log_density(self, bins: IndexArray) -> FloatArray:
        """Of each bin, given all the others."""
        pulls, modes, diagonal = (array[..., bins] for array in self._derivatives)
        pull = self._noise[0] @ pulls
        precision = diagonal - (1 - self._parts.precisions) @ modes**2 - (self._band_by_mode @ modes) ** 2
        precision = np.maximum(precision, _SMALLEST_PRECISION / self._model.data.sigma[bins] ** 2)
        inverse_inflation = self._parts.inverse_inflation[:, self._group[bins]]
        return np.asarray((np.log(precision * inverse_inflation**2 / (2 * np.pi)) - pull**2 / precision) / 2)
