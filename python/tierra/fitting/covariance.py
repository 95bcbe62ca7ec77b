"""The covariance of the residuals, diagonalised once: errors, interpolation error, discrepancy and band."""

from dataclasses import dataclass

import numpy as np

from tierra.arrays import FloatArray
from tierra.fitting.algebra import leading_directions, pivots
from tierra.fitting.forward import Forward
from tierra.fitting.space import Projected, Space
from tierra.fitting.terms import band

_PROBED_AMPLITUDES = 63
_PRECISION_ERROR = 2e-4


@dataclass(frozen=True)
class Group:
    freedom: float
    inflation_slot: int | None


@dataclass(frozen=True)
class InterpolationError:
    """Orthonormal directions in the space, and the variance along each."""

    directions: FloatArray
    variances: FloatArray

    def absorbed(self, rows: FloatArray) -> FloatArray:
        """Whiten against this error too, so that one rotation then diagonalises all the rest."""
        shrinkage = 1 - (1 + self.variances) ** -0.5
        return np.asarray(rows - (rows @ self.directions.T * shrinkage) @ self.directions)


@dataclass(frozen=True)
class Covariance:
    """The arrays of `rust/core/src/model/covariance.rs`, which says what they mean, and what led to them."""

    groups: list[Group]
    group_of_bin: list[int]
    responses: FloatArray
    variances: FloatArray
    amplitude_slot: int | None
    bands: FloatArray
    band_heights: FloatArray
    probed_modes: list[int]
    band_probability: float
    log_constant: float
    error: InterpolationError
    directions: FloatArray
    """Orthonormal in the space once the error is absorbed: the modes, and then those of the models."""

    def observations(self, projected: Projected) -> FloatArray:
        """Return `[spectra, directions, groups]`. One more direction for each group holds all the rest."""
        absorbed = self.error.absorbed(projected.coordinates)
        along = absorbed @ self.directions.T
        rest = absorbed - along @ self.directions
        squares, mixtures = np.linalg.eigh(projected.outside + rest @ rest.swapaxes(1, 2))
        roots = mixtures * np.sqrt(np.maximum(squares, 0))[:, None]
        return np.ascontiguousarray(np.concatenate([along, roots], axis=2).swapaxes(1, 2))


def _groups(space: Space, inflation_slots: list[int]) -> list[Group]:
    """Each free offset costs the group that holds it one degree of freedom."""
    members = space.reduction.members
    free_offsets = np.count_nonzero(members @ space.data.members.T, axis=1)
    slots: list[int | None] = [*inflation_slots] or [None]
    return [
        Group(freedom, slot) for freedom, slot in zip(members.sum(axis=1) - free_offsets, slots, strict=True)
    ]


def _probed_modes(variances: FloatArray, largest_amplitude: float) -> tuple[list[int], FloatArray]:
    """Return a few modes, and the `[those, modes]` that give every mode's precision from theirs."""
    amplitudes = largest_amplitude * np.append(0, np.geomspace(1e-4, 1, _PROBED_AMPLITUDES))
    precisions = 1 / (1 + amplitudes[:, None] ** 2 * variances)
    # A band is made mostly of the stiff modes, so it is their relative errors that count.
    scales = precisions.min(axis=1, keepdims=True) ** -0.5
    return pivots(precisions * scales, _PRECISION_ERROR**2 * precisions.size)


def diagonalise(space: Space, error_mixtures: FloatArray, forward: Forward) -> Covariance:
    """Find directions in which the whitened covariance is diagonal at every amplitude.

    The interpolation error is `error_mixtures @ space.shapes.errors`, with standard normal heights.
    """
    error = InterpolationError(
        *leading_directions(error_mixtures @ space.coordinates.errors, space.negligible)
    )
    # The models' own directions follow the modes, so their responses there are triangular.
    directions, triangle = np.linalg.qr(error.absorbed(np.vstack([space.span, space.responses])).T)
    directions = np.ascontiguousarray(directions.T)
    responses = triangle[:, len(space.span) :]
    modes = slice(len(space.span))
    smooth = error.absorbed(space.coordinates.discrepancy) @ directions[modes].T
    variances, rotation = np.linalg.eigh(smooth.T @ smooth)
    directions[modes] = rotation.T @ directions[modes]
    responses[modes] = rotation.T @ responses[modes]

    variances = np.maximum(variances, 0)
    bands = error.absorbed(space.coordinates.bands) @ directions[modes].T
    probed, from_probed = (
        _probed_modes(variances, space.largest_amplitude)
        if bands.size
        else ([], np.empty((0, variances.size)))
    )

    groups = _groups(space, forward.slots_of("inflation"))
    return Covariance(
        groups=groups,
        group_of_bin=space.reduction.group_of_row.tolist(),
        responses=np.vstack([-responses, np.zeros((len(groups), responses.shape[1]))]),
        variances=variances,
        amplitude_slot=next(iter(forward.slots_of("discrepancy")), None),
        bands=bands,
        band_heights=bands**2 @ from_probed.T,
        probed_modes=probed,
        band_probability=band.PROBABILITY,
        log_constant=float(-space.log_normaliser - np.log1p(error.variances).sum() / 2),
        error=error,
        directions=directions,
    )
