"""The posterior of the segments' offsets, which the likelihood integrates out.

Let `L` give a whitened residual's mean depths, `C` be its covariance, and `P` its precision with the offsets
free. The offsets then have the mean `L r - L C P r` and the covariance `L C L' - L C P C L'`.
"""

from dataclasses import dataclass

import numpy as np

from tierra.arrays import FloatArray
from tierra.fitting.inputs.priors import PPM
from tierra.fitting.likelihood.model import Model
from tierra.fitting.likelihood.precision import Precision

# The covariance changes little from point to point, and costs far more than the mean.
_SOME_POINTS = slice(None, None, 16)


@dataclass(frozen=True)
class Offset:
    """How much deeper a segment lies than the first segment and the model imply, in ppm."""

    estimate: float
    error: float


def _free_offsets(model: Model, points: FloatArray, precision: Precision) -> tuple[FloatArray, FloatArray]:
    """Return the mean at each point, and the mean covariance."""
    data = model.data
    shapes = model.projection.shapes
    # `L` is `factors @ means`, and `L C` is `amounts @ rows`.
    means = data.colour(data.mean_weights.sum(axis=0) * data.in_segment, transposed=True)
    factors = np.eye(len(data.members))[:, data.offset_of_segment] / precision.inverse_inflation[:, None]
    errors = data.whiten(model.error_mixtures @ shapes.errors)
    correlated = data.whiten(shapes.correlated)
    bands = np.pad(data.whiten(shapes.bands), ((0, 1), (0, 0)))
    rows = np.vstack([means + means @ errors.T @ errors, means @ correlated.T @ correlated, bands])
    amplitude = model.noise.amplitude
    variance = model.predictor.values(amplitude, points) ** 2 if amplitude else np.zeros(len(points))
    of_band = factors @ (means @ bands.T) * np.eye(len(bands))[precision.band, None]
    amounts = np.concatenate([factors, variance[:, None, None] * factors, of_band], axis=2)

    noise_amounts, noise_rows = precision.noise()
    mean = np.einsum("ngs,ns->ng", factors, precision.amounts @ (precision.rows @ means.T))
    mean -= np.einsum("ngr,nr->ng", amounts, noise_amounts @ (noise_rows @ rows.T))
    # The residuals are of centred data, against the centred constant of the reduction.
    mean += data.mean_depths(data.depth - model.projection.reduction.constant)

    some = amounts[_SOME_POINTS]
    weighed_amounts, weighed_rows = precision.times(some, rows, _SOME_POINTS)
    unexplained = factors[_SOME_POINTS] @ (means @ rows.T) - weighed_amounts @ (weighed_rows @ rows.T)
    return mean, np.mean(unexplained @ some.swapaxes(1, 2), axis=0)


def sampled_offsets(model: Model, points: FloatArray) -> FloatArray:
    """Return `[points, segments]` of the offsets that have a prior, and zeros for the others."""
    data = model.data
    offsets = np.zeros((len(points), len(data.segments)))
    for segment, moved in data.segmentation.linked.items():
        offsets[:, np.isin(data.segments, moved)] = model.predictor.values(f"offset[{segment}]", points)[
            :, None
        ]
    return offsets * PPM


def offsets_of(model: Model, points: FloatArray, precision: Precision) -> dict[str, Offset]:
    """Return the offset of every segment but the first, from posterior `points`."""
    data = model.data
    mean, covariance = _free_offsets(model, points, precision)
    contrasts = np.eye(len(data.members))[data.offset_of_segment]
    contrasts -= contrasts[0]
    draws = (mean @ contrasts.T + sampled_offsets(model, points)) / PPM
    variances = draws.var(axis=0) + np.diag(contrasts @ covariance @ contrasts.T) / PPM**2
    found = map(Offset, draws.mean(axis=0).tolist(), np.sqrt(variances).tolist(), strict=True)
    return dict(list(zip(data.segments, found, strict=True))[1:])
