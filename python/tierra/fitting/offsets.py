"""The posterior of the segments' offsets, which the likelihood integrates out."""

from dataclasses import dataclass

import numpy as np

from tierra.arrays import FloatArray
from tierra.fitting.model import Model
from tierra.fitting.terms import band
from tierra.fitting.terms.base import PPM


@dataclass(frozen=True)
class Offset:
    """How much deeper a segment lies than the first segment and the model imply, in ppm."""

    estimate: float
    error: float


def _estimator(model: Model, points: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the weights that take whitened residuals to each group's offset, and the offsets' covariance.

    Whatever else could raise a whole segment is fitted beside them, at its typical size.
    """
    parts = model.space.shapes
    amplitudes = [model.values_of(parameter, points) for parameter in model.family("discrepancy")]
    amplitude = np.sqrt(np.mean(np.square(amplitudes))) if amplitudes else 0.0
    band_share = np.sqrt(band.PROBABILITY / max(len(parts.bands), 1))
    shapes = [
        model.data.members * PPM,
        model.error_mixtures @ parts.errors,
        amplitude * parts.discrepancy,
        band_share * parts.bands,
    ]
    design = model.data.whiten(np.vstack(shapes))
    groups = len(model.data.groups)
    prior_precision = np.diag(np.arange(len(design)) >= groups)
    covariance = np.asarray(np.linalg.inv(design @ design.T + prior_precision)[:groups], np.float64)
    return covariance @ design, covariance[:, :groups]


def offsets_of(model: Model, points: FloatArray) -> dict[str, Offset]:
    """Return the offset of every segment but the first, from posterior `points`."""
    data = model.data
    if len(data.segments) == 1:
        return {}
    weights, covariance = _estimator(model, points)
    by_group = data.whiten(data.depth - model.predict(points)) @ weights.T
    inflation = np.array(
        [model.values_of(factor, points).mean() for factor in model.family("inflation")] or [1.0]
    )
    covariance = covariance * np.outer(inflation, inflation)
    sampled = {
        segment: model.values_of(parameter, points)
        for parameter in model.family("offset")
        for segment in data.layout.linked[parameter.segment]
    }
    groups = np.eye(len(data.groups))
    offsets = {}
    for at, segment in enumerate(data.segments[1:], start=1):
        contrast = groups[data.group[np.argmax(data.segment == at)]] - groups[0]
        draws = by_group @ contrast + sampled.get(segment, 0.0)
        offsets[segment] = Offset(
            float(draws.mean()), float(np.sqrt(draws.var() + contrast @ covariance @ contrast))
        )
    return offsets
