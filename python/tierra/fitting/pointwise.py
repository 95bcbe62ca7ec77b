"""Each bin given all the others, as `rust/core/src/model/pointwise.rs` computes it."""

from dataclasses import dataclass

import numpy as np

from tierra import kernels
from tierra.arrays import FloatArray
from tierra.fitting.model import Model

_BAND_STREAM = 1 << 61


@dataclass(frozen=True)
class BinView:
    depths: FloatArray
    derivatives: FloatArray
    inverse_correlation: FloatArray


@dataclass(frozen=True)
class Pointwise:
    """Each is `[samples, bins]`, but for the band."""

    model: FloatArray
    """The forward model with its offsets."""
    corrected: FloatArray
    """The same, plus the expected discrepancy and interpolation error."""
    log_density: FloatArray
    band: FloatArray
    """Each sample's band centre in microns, or NaN without one."""


def _bin_view(model: Model) -> BinView:
    directions = model.covariance.directions
    depths = model.data.colour(directions).T
    decorrelation = model.data.decorrelation
    if decorrelation is None:
        return BinView(depths, directions.T, np.empty(0))
    return BinView(depths, (directions @ decorrelation).T, decorrelation.T @ decorrelation)


def pointwise(model: Model, depth: FloatArray, points: FloatArray, seed: int) -> Pointwise:
    uniforms = kernels.standard_uniform(len(points), seed=seed, stream=_BAND_STREAM)
    by_bin, bands = model.core.pointwise(
        _bin_view(model), depth, np.ascontiguousarray(points), uniforms.tolist()
    )
    with_offsets, corrected, log_density = (values.reshape(len(points), -1) for values in by_bin)
    return Pointwise(with_offsets, corrected, log_density, np.append(model.band_centres, np.nan)[bands])
