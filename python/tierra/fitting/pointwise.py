"""Each bin given all the others: leave-one-out densities, and the discrepancy that the fit infers."""

from dataclasses import dataclass

import numpy as np

from tierra import kernels
from tierra.arrays import FloatArray
from tierra.fitting.model import Model
from tierra.fitting.priors import inflation_names

_SAMPLES_PER_BATCH = 64
_BAND_STREAM = 1 << 61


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


def _drawn_band(model: Model, precision: FloatArray, along: FloatArray, errors: FloatArray, uniform: FloatArray) -> FloatArray:
    """Draw from the bands' conditional posterior; the index after the last means none."""
    bands, weighted = model.noise.bands, errors * precision[:, None]
    inner = np.linalg.inv(np.eye(errors.shape[1]) + weighted @ errors.mT)
    cross = weighted @ bands.T
    pivot = 1 + precision @ (bands**2).T - np.sum(cross * (inner @ cross), axis=1)
    overlap = (along * precision) @ bands.T - np.sum(cross * (inner @ (weighted @ along[..., None])), axis=1)
    chance = model.noise.band_probability
    log_odds = 0.5 * (overlap**2 / pivot - np.log(pivot)) + np.log(chance / (1 - chance) / max(len(bands), 1))
    log_odds = np.column_stack([log_odds, np.zeros(len(along))])
    cumulative = np.cumsum(np.exp(log_odds - log_odds.max(axis=1, keepdims=True)), axis=1)
    return np.sum(cumulative < uniform[:, None] * cumulative[:, -1:], axis=1)  # type: ignore[no-any-return]


def _batch(model: Model, depth: FloatArray, points: FloatArray, uniform: FloatArray) -> tuple[FloatArray, ...]:
    noise, data, offsets = model.noise, model.data, len(model.data.segments)
    spectra, error_variance = model.predict(points)
    inflation = np.exp([model.values_of(name, points) for name in inflation_names(data)]).T[:, data.segment]
    white = data.whiten((depth - spectra) / inflation)
    along = white @ noise.directions.T
    precision = 1 / (1 + model.values_of("discrepancy", points)[:, None] ** 2 * noise.discrepancy + error_variance[:, None] * noise.error_diagonal)
    errors = np.sqrt(error_variance)[:, None, None] * noise.error_columns
    band = _drawn_band(model, precision, along[:, offsets:], errors, uniform).astype(int)
    columns = np.concatenate([errors, np.vstack([noise.bands, np.zeros(precision.shape[1])])[band, None]], axis=1)
    # The whitened precision is 1 - directions' (1 - precision) directions - reduced' reduced.
    weighted = columns * precision[:, None]
    reduced = np.linalg.solve(np.linalg.cholesky(np.eye(columns.shape[1]) + weighted @ columns.mT), weighted) @ noise.directions[offsets:]
    removed = np.column_stack([np.ones((len(points), offsets)), 1 - precision])
    explained = (removed * along) @ noise.directions + (reduced.mT @ (reduced @ white[..., None]))[..., 0]
    back = (lambda rows: rows) if data.decorrelation is None else (lambda rows: rows @ data.decorrelation)
    own = 1.0 if data.decorrelation is None else np.sum(data.decorrelation**2, axis=0)
    # A segment's only bin has no prediction at all, since its offset is free.
    diagonal = np.maximum(own - removed @ back(noise.directions) ** 2 - np.sum(back(reduced) ** 2, axis=1), 1e-12)
    log_density = 0.5 * (np.log(diagonal / (2 * np.pi)) - back(white - explained) ** 2 / diagonal) - np.log(inflation * data.sigma)
    shifted = spectra + data.colour(along[:, :offsets] @ noise.directions[:offsets]) * inflation
    return shifted, spectra + data.colour(explained) * inflation, log_density, np.append(np.exp(noise.band_centres), np.nan)[band]


def pointwise(model: Model, depth: FloatArray, points: FloatArray, seed: int) -> Pointwise:
    uniform = kernels.standard_uniform(len(points), seed=seed, stream=_BAND_STREAM)
    rows = [slice(start, start + _SAMPLES_PER_BATCH) for start in range(0, len(points), _SAMPLES_PER_BATCH)]
    return Pointwise(*map(np.concatenate, zip(*(_batch(model, depth, points[part], uniform[part]) for part in rows), strict=True)))
