"""The covariance of the residuals, diagonalised once: errors, the source's own, discrepancy and band."""

from dataclasses import dataclass

import numpy as np

from tierra.arrays import FloatArray
from tierra.fitting.algebra import leading_directions, pivots
from tierra.fitting.likelihood.projection import Projected, Projection
from tierra.fitting.terms.base import Noise

# A band's precision is matched at this many amplitudes, to this relative error.
_PROBED_AMPLITUDES = 63
_PRECISION_ERROR = 2e-4


@dataclass(frozen=True)
class Group:
    freedom: float
    inflation_slot: int | None


def _probed_modes(variances: FloatArray, largest_amplitude: float) -> tuple[list[int], FloatArray]:
    """Return a few modes, and the `[those, modes]` that give every mode's precision from theirs."""
    amplitudes = largest_amplitude * np.append(0, np.geomspace(1e-4, 1, _PROBED_AMPLITUDES))
    precisions = 1 / (1 + amplitudes[:, None] ** 2 * variances)
    # A band is made mostly of the stiff modes, so it is their relative errors that count.
    scales = precisions.min(axis=1, keepdims=True, initial=1) ** -0.5
    return pivots(precisions * scales, _PRECISION_ERROR**2 * precisions.size)


class Covariance:
    """Directions in which the whitened covariance is diagonal at every amplitude.

    `rust/core/src/model/covariance.rs` says what the public arrays mean.
    """

    def __init__(
        self, projection: Projection, error_mixtures: FloatArray, noise: Noise, slots: dict[str, int]
    ) -> None:
        """The source's own error is `error_mixtures @ projection.shapes.errors`."""
        errors = error_mixtures @ projection.coordinates.errors
        self._error_directions, self._error_variances = leading_directions(errors, projection.negligible)

        # The spectra's own directions come last, so their responses there are triangular.
        parts = [projection.span, projection.sharing, projection.responses]
        directions, triangle = np.linalg.qr(self._absorbed(np.vstack(parts)).T)
        self._directions = np.ascontiguousarray(directions.T)
        modes = slice(len(projection.span))
        correlated = self._absorbed(projection.coordinates.correlated) @ self._directions[modes].T
        variances, rotation = np.linalg.eigh(correlated.T @ correlated)
        self._directions[modes] = rotation.T @ self._directions[modes]
        triangle[modes] = rotation.T @ triangle[modes]
        self.variances = np.maximum(variances, 0)
        self.amplitude_slot = slots[noise.amplitude] if noise.amplitude else None

        self.bands = self._absorbed(projection.coordinates.bands) @ self._directions[modes].T
        self.band_probability = noise.band_probability
        self.probed_modes, from_probed = _probed_modes(self.variances, projection.largest_amplitude)
        self.band_heights = self.bands**2 @ from_probed.T

        inflation_slots: list[int | None] = [slots[name] for name in noise.inflations] or [None]
        self.groups = list(map(Group, projection.freedom, inflation_slots, strict=True))
        self.group_of_bin = projection.reduction.group_of_row.tolist()
        padded = np.pad(triangle, ((0, len(self.groups)), (0, 0)))
        _, sharing, responses = np.split(padded, np.cumsum([len(part) for part in parts[:-1]]), axis=1)
        self.responses = -responses
        by_group = np.zeros((len(padded), len(self.groups)))
        by_group[:, projection.shares.any(axis=0)] = sharing
        self.shared_offsets = by_group * projection.shares[:, None]
        self.log_constant = float(-projection.log_normaliser - np.log1p(self._error_variances).sum() / 2)

    def _absorbed(self, rows: FloatArray) -> FloatArray:
        """Whiten against the source's own error too, so that one rotation then diagonalises all the rest."""
        shrinkage = 1 - (1 + self._error_variances) ** -0.5
        return np.asarray(rows - (rows @ self._error_directions.T * shrinkage) @ self._error_directions)

    def observations(self, projected: Projected) -> FloatArray:
        """Return `[spectra, directions, groups]`. One more direction for each group holds all the rest."""
        absorbed = self._absorbed(projected.coordinates)
        along = absorbed @ self._directions.T
        rest = absorbed - along @ self._directions
        squares, mixtures = np.linalg.eigh(projected.outside + rest @ rest.swapaxes(1, 2))
        roots = mixtures * np.sqrt(np.maximum(squares, 0))[:, None]
        return np.ascontiguousarray(np.concatenate([along, roots], axis=2).swapaxes(1, 2))

    def discounted(self, count: int) -> tuple[FloatArray, FloatArray]:
        """Return rows whose squares the precision lacks: the own error's, and the first directions."""
        shares = self._error_variances / (1 + self._error_variances)
        return np.sqrt(shares)[:, None] * self._error_directions, self._absorbed(self._directions[:count])
