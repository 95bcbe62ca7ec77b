"""The covariance of the residuals, diagonalised once: errors, interpolation error, discrepancy and band."""

from dataclasses import dataclass

import numpy as np

from tierra.arrays import FloatArray
from tierra.fitting.algebra import principal_rows
from tierra.fitting.data import Data
from tierra.fitting.terms import band

# A mode whose variance stays below this share of the noise is left out.
_NEGLIGIBLE_VARIANCE = 0.05
_MAX_MODES = 256
# Only one band is present at a time, so about this many overlapping ones count as one.
_OVERLAPPING_BANDS = 8


@dataclass(frozen=True)
class Correlated:
    """Each part of the covariance beside the errors, as `[shapes, bins]` with standard normal heights."""

    interpolation: FloatArray
    discrepancy: FloatArray
    """At unit amplitude."""
    largest_amplitude: float
    bands: FloatArray


@dataclass(frozen=True)
class Segment:
    freedom: float
    inflation_slot: int | None


@dataclass(frozen=True)
class Covariance:
    """The arrays of `rust/core/src/model/covariance.rs`, which says what they mean."""

    segments: list[Segment]
    segment_of_bin: list[int]
    inverse_sigma: FloatArray
    decorrelation: FloatArray
    directions: FloatArray
    """The offsets, which are orthonormal, then the interpolation error, and then the modes."""
    variances: FloatArray
    amplitude_slot: int | None
    bands: FloatArray
    band_probability: float
    log_constant: float


def _leading(rows: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the orthonormal directions of `rows.T @ rows` that matter, and their variances."""
    rows = principal_rows(rows)[:_MAX_MODES]
    power = np.sum(rows**2, axis=1)
    kept = power > max(_NEGLIGIBLE_VARIANCE, 1e-13 * power.max(initial=0))
    return rows[kept] / np.sqrt(power[kept, None]), power[kept]


def diagonalise(
    data: Data, parts: Correlated, amplitude_slot: int | None, inflation_slots: list[int]
) -> Covariance:
    """Find directions in which the whitened covariance is diagonal at every amplitude."""
    offsets, triangle = np.linalg.qr(data.whiten(data.members).T)

    def without_offsets(rows: FloatArray) -> FloatArray:
        white = data.whiten(rows)
        return np.asarray(white - white @ offsets @ offsets.T)

    error_modes, error_power = _leading(without_offsets(parts.interpolation))
    shrinkage = 1 - (1 + error_power) ** -0.5

    def absorb_errors(rows: FloatArray) -> FloatArray:
        """Whiten against the interpolation error too, so that one rotation diagonalises all the rest."""
        return np.asarray(rows - (rows @ error_modes.T * shrinkage) @ error_modes)

    bands = absorb_errors(without_offsets(parts.bands))
    smooth = absorb_errors(without_offsets(parts.discrepancy))
    span, _ = _leading(np.vstack([smooth * parts.largest_amplitude, bands / np.sqrt(_OVERLAPPING_BANDS)]))
    within_span = smooth @ span.T
    variances, rotation = np.linalg.eigh(within_span.T @ within_span)
    modes = rotation.T @ span
    removed_errors = error_modes * np.sqrt(error_power / (1 + error_power))[:, None]

    log_normaliser = (len(data) - len(data.groups)) / 2 * np.log(2 * np.pi)
    log_normaliser += np.log(data.sigma).sum()
    log_normaliser += np.log(np.abs(np.diag(triangle))).sum()
    log_normaliser += np.log1p(error_power).sum() / 2
    if data.decorrelation is not None:
        log_normaliser -= np.log(np.diag(data.decorrelation)).sum()

    slots: list[int | None] = [*inflation_slots] or [None] * len(data.groups)
    return Covariance(
        segments=[
            Segment(bins - 1, slot) for bins, slot in zip(data.members.sum(axis=1), slots, strict=True)
        ],
        segment_of_bin=data.group.tolist(),
        inverse_sigma=1 / data.sigma,
        decorrelation=np.empty(0) if data.decorrelation is None else data.decorrelation,
        directions=np.vstack([offsets.T, removed_errors, absorb_errors(modes)]),
        variances=np.maximum(variances, 0),
        amplitude_slot=amplitude_slot,
        bands=bands @ modes.T,
        band_probability=band.PROBABILITY,
        log_constant=float(-log_normaliser),
    )
