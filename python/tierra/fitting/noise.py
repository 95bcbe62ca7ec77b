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
    return np.asarray((1 + distance) * np.exp(-distance))


def _even_points(x: FloatArray, step: float) -> FloatArray:
    return np.linspace(x.min(), x.max() + 1e-6, int(np.ptp(x) / step) + 2)


def discrepancy_of(samples: list[FloatArray], data: Data) -> Discrepancy:
    """Join a Matern-3/2 process to the ways in which these samples of `[models, bins]` differ."""
    x = np.log(data.wavelength)
    inducing = _even_points(x, MATERN_LENGTH / _INDUCING_PER_LENGTH)
    smooth = np.linalg.solve(
        np.linalg.cholesky(_matern(inducing, inducing) + 1e-9 * np.eye(inducing.size)), _matern(inducing, x)
    )
    centred = [sample - sample.mean(axis=1, keepdims=True) for sample in samples]
    varying = np.vstack([(rows - rows.mean(axis=0)) / np.sqrt(len(rows)) for rows in centred])
    own = principal_rows(
        varying * np.sqrt(len(data) * GRID_SHARE) / max(float(np.linalg.norm(varying)), 1e-12)
    )[:32]
    size = float(np.mean([np.median(rows.std(axis=1)) for rows in centred]))
    return Discrepancy(max(size, 1e-3 * float(np.median(data.sigma))), np.vstack([smooth, own]) * PPM)


@dataclass(frozen=True)
class Noise:
    """The arrays of the Rust likelihood. On whitened residuals r, without a band,

    chi2 = |r|^2 - |removed @ r|^2 - sum((modes @ r)^2 * (1 - 1 / (1 + amplitude^2 * discrepancy))).
    """

    segment: list[int]
    inverse_sigma: FloatArray
    decorrelation: FloatArray
    removed: FloatArray
    """The offsets, which are orthonormal, and then the interpolation error."""
    modes: FloatArray
    discrepancy: FloatArray
    band_centres: FloatArray
    bands: FloatArray
    band_probability: float
    log_constant: float


def _leading(rows: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the orthonormal directions of `rows.T @ rows` that matter, and their variances."""
    rows = principal_rows(rows)[:_MAX_MODES]
    power = np.sum(rows**2, axis=1)
    kept = power > max(_NEGLIGIBLE_VARIANCE, 1e-13 * power.max(initial=0))
    return rows[kept] / np.sqrt(power[kept, None]), power[kept]


def build_noise(
    data: Data, discrepancy: Discrepancy, errors: FloatArray, largest_amplitude: float, *, band: bool
) -> Noise:
    offsets, triangle = np.linalg.qr(data.whiten(data.members).T)

    def projected(rows: FloatArray) -> FloatArray:
        white = data.whiten(rows)
        return np.asarray(white - white @ offsets @ offsets.T)

    error_modes, error_power = _leading(projected(errors))

    def absorb_errors(rows: FloatArray) -> FloatArray:
        """Whiten against the interpolation error too, so that one rotation diagonalises all the rest."""
        return rows - (rows @ error_modes.T * (1 - (1 + error_power) ** -0.5)) @ error_modes

    x = np.log(data.wavelength)
    centres = _even_points(x, BAND_WIDTH) if band else np.empty(0)
    bands = absorb_errors(
        projected(
            BAND_HEIGHT * discrepancy.feature_size * np.exp(-0.5 * ((centres[:, None] - x) / BAND_WIDTH) ** 2)
        )
    )
    smooth = absorb_errors(projected(discrepancy.shapes))
    span = _leading(np.vstack([smooth * largest_amplitude, bands / np.sqrt(8)]))[0]
    variances, rotation = np.linalg.eigh((smooth @ span.T).T @ (smooth @ span.T))
    modes = rotation.T @ span
    log_determinant = (
        np.log(data.sigma).sum() + np.log(np.abs(np.diag(triangle))).sum() + np.log1p(error_power).sum() / 2
    )
    if data.decorrelation is not None:
        log_determinant -= np.log(np.diag(data.decorrelation)).sum()
    return Noise(
        segment=data.segment.tolist(),
        inverse_sigma=1 / data.sigma,
        decorrelation=np.empty(0) if data.decorrelation is None else data.decorrelation,
        removed=np.vstack([offsets.T, error_modes * np.sqrt(error_power / (1 + error_power))[:, None]]),
        modes=absorb_errors(modes),
        discrepancy=np.maximum(variances, 0),
        band_centres=centres,
        bands=bands @ modes.T,
        band_probability=BAND_PROBABILITY,
        log_constant=float(-log_determinant - (len(data) - len(data.segments)) / 2 * np.log(2 * np.pi)),
    )
