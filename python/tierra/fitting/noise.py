"""The covariance of the residuals: errors, discrepancy, a local band and interpolation error."""

from dataclasses import dataclass

import numpy as np

from tierra.arrays import FloatArray
from tierra.fitting.data import Data
from tierra.fitting.emulator import principal_rows

PPM = 1e-6
MATERN_LENGTH = 0.05
BAND_WIDTH = 0.02
"""Both are in ln(wavelength)."""
GRID_SHARE = 0.1
BAND_PROBABILITY = 0.5
BAND_HEIGHT = 0.5
"""The prior standard deviation, in units of the grid's feature size."""
_INDUCING_PER_LENGTH = 3
_ERROR_COLUMNS = 6
# A mode whose variance stays below this share of the noise is left out.
_NEGLIGIBLE_VARIANCE = 0.05
_MAX_MODES = 256


@dataclass(frozen=True)
class Discrepancy:
    """What the grid may lack. Rival grids share it."""

    feature_size: float
    """The typical model's standard deviation over the bins."""
    shapes: FloatArray
    """`shapes.T @ shapes` is the covariance over bins at an amplitude of 1 ppm."""


def _matern(a: FloatArray, b: FloatArray) -> FloatArray:
    distance = np.sqrt(3) * np.abs(a[:, None] - b) / MATERN_LENGTH
    return (1 + distance) * np.exp(-distance)  # type: ignore[no-any-return]


def _even_points(x: FloatArray, step: float) -> FloatArray:
    return np.linspace(x.min(), x.max() + 1e-6, int(np.ptp(x) / step) + 2)


def discrepancy_of(samples: list[FloatArray], data: Data) -> Discrepancy:
    """Join a Matern-3/2 process to the ways in which these samples of `[models, bins]` differ."""
    x = np.log(data.wavelength)
    inducing = _even_points(x, MATERN_LENGTH / _INDUCING_PER_LENGTH)
    smooth = np.linalg.solve(np.linalg.cholesky(_matern(inducing, inducing) + 1e-9 * np.eye(inducing.size)), _matern(inducing, x))
    centred = [sample - sample.mean(axis=1, keepdims=True) for sample in samples]
    varying = np.vstack([(rows - rows.mean(axis=0)) / np.sqrt(len(rows)) for rows in centred])
    own = principal_rows(varying * np.sqrt(len(data) * GRID_SHARE) / (np.linalg.norm(varying) or 1.0))[:32]
    size = float(np.mean([np.median(rows.std(axis=1)) for rows in centred]))
    return Discrepancy(max(size, 1e-3 * float(np.median(data.sigma))), np.vstack([smooth, own]) * PPM)


@dataclass(frozen=True)
class Noise:
    """The arrays of the Rust likelihood. In `directions`, the whitened covariance is diagonal but for columns."""

    segment: list[int]
    inverse_sigma: FloatArray
    decorrelation: FloatArray
    directions: FloatArray
    discrepancy: FloatArray
    error_diagonal: FloatArray
    error_columns: FloatArray
    band_centres: FloatArray
    bands: FloatArray
    band_probability: float
    log_constant: float


def build_noise(data: Data, discrepancy: Discrepancy, error_shapes: FloatArray, largest: tuple[float, float], *, band: bool) -> Noise:
    """`largest` holds the greatest discrepancy amplitude and interpolation variance that can occur."""
    offsets, triangle = np.linalg.qr(data.whiten(data.members).T)

    def whitened(rows: FloatArray) -> FloatArray:
        white = data.whiten(rows)
        return white - white @ offsets @ offsets.T  # type: ignore[no-any-return]

    x = np.log(data.wavelength)
    centres = _even_points(x, BAND_WIDTH) if band else np.empty(0)
    bands = whitened(BAND_HEIGHT * discrepancy.feature_size * np.exp(-0.5 * ((centres[:, None] - x) / BAND_WIDTH) ** 2))
    smooth, errors = whitened(discrepancy.shapes), whitened(error_shapes)
    everything = principal_rows(np.vstack([smooth * largest[0], errors * np.sqrt(largest[1]), bands / np.sqrt(8)]))
    power = np.sum(everything**2, axis=1)
    count = min(int(np.sum(power > max(_NEGLIGIBLE_VARIANCE, 1e-13 * power[0]))), _MAX_MODES)
    # With nothing to model, one empty mode keeps the arrays' shapes.
    span = everything[:count] / np.sqrt(power[:count, None]) if count else np.zeros((1, len(data)))
    variances, rotation = np.linalg.eigh((smooth @ span.T).T @ (smooth @ span.T))
    modes = rotation.T @ span
    columns = principal_rows(errors @ modes.T) if len(errors) else np.empty((0, len(modes)))
    leading = min(int(np.sum(np.sum(columns**2, axis=1) * largest[1] > _NEGLIGIBLE_VARIANCE)), _ERROR_COLUMNS)
    log_determinant = np.log(data.sigma).sum() + np.log(np.abs(np.diag(triangle))).sum()
    if data.decorrelation is not None:
        log_determinant -= np.log(np.diag(data.decorrelation)).sum()
    return Noise(
        segment=data.segment.tolist(),
        inverse_sigma=1 / data.sigma,
        decorrelation=np.empty(0) if data.decorrelation is None else data.decorrelation,
        directions=np.vstack([offsets.T, modes]),
        discrepancy=np.maximum(variances, 0),
        error_diagonal=np.sum(columns[leading:] ** 2, axis=0),
        error_columns=columns[:leading],
        band_centres=centres,
        bands=bands @ modes.T,
        band_probability=BAND_PROBABILITY,
        log_constant=float(-log_determinant - (len(data) - len(data.segments)) / 2 * np.log(2 * np.pi)),
    )
