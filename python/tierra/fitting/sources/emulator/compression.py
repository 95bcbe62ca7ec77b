"""Binned models as a few principal components."""

from dataclasses import dataclass

import numpy as np

from tierra.arrays import FloatArray, IndexArray
from tierra.fitting.algebra import principal_rows, spread_sample
from tierra.fitting.inputs.data import Data

# The compression may lose this much chi-square from the average model.
_LOST_CHI2 = 0.05
_NEGLIGIBLE_CHI2 = 0.01
_MIN_RANK = 2
_MAX_RANK = 96
_CURVATURE_RANK = 6
SAMPLED_MODELS = 600

Basis = tuple[FloatArray, FloatArray, FloatArray]
"""`[components, bins]` that multiply 1, the shift and its square. The first component is the mean model."""


@dataclass(frozen=True)
class Compressed:
    """Unshifted models are `coefficients @ basis[0]`."""

    coefficients: FloatArray
    basis: Basis
    metric: FloatArray
    """`|difference @ metric|^2` is the chi-square of a difference in coefficients, with free offsets."""
    lost: FloatArray
    """`lost.T @ lost` is the covariance of what the compression drops."""
    spread: FloatArray
    """`|coefficients @ spread|` is a model's standard deviation over the bins."""


def deviations_of(rows: FloatArray) -> FloatArray:
    """Return `D`, for which `|D @ amounts|` is the standard deviation of `amounts @ rows`."""
    return np.asarray(np.linalg.qr((rows.T - rows.mean(axis=1)) / np.sqrt(rows.shape[1]), mode="r"))


def _rank(power: FloatArray) -> int:
    """Return how many of the components, whose chi-squares descend, must be kept."""
    lost_from_here = np.cumsum(power[::-1])[::-1]
    needed = (lost_from_here > _LOST_CHI2) | (np.arange(power.size) < _MIN_RANK)
    above_rounding = power > 1e-14 * power[0]
    return min(int(np.sum(needed & above_rounding)), _MAX_RANK)


def _shift_bases(
    shifted: FloatArray, sampled: IndexArray, coefficients: FloatArray, reach: float
) -> tuple[FloatArray, FloatArray]:
    """Regress the slope and the curvature of the sampled models in the shift on their coefficients."""
    if not reach:
        nothing = np.empty((0, shifted.shape[-1]))
        return nothing, nothing

    def regressed(on: FloatArray, stencil: list[int]) -> FloatArray:
        """One shift at a time, which keeps a single copy of the models in memory."""
        inverse = np.linalg.pinv(on[sampled], rtol=1e-13)
        parts = [weight * inverse @ shifted[sampled, at] for at, weight in enumerate(stencil) if weight]
        return np.asarray(np.sum(parts, axis=0))

    slope = regressed(coefficients, [0, -1, 1]) / (2 * reach)
    curvature = regressed(coefficients[:, :_CURVATURE_RANK], [-2, 1, 1]) / (2 * reach**2)
    return slope, curvature


def compress(shifted: FloatArray, reach: float, data: Data) -> Compressed:
    """Reduce `[models, shifts, bins]`, at shifts 0 or (0, -reach, +reach), to principal components."""
    sampled = spread_sample(len(shifted), SAMPLED_MODELS)
    sample = shifted[sampled, 0]
    mean = sample.mean(axis=0)
    sample -= mean
    sample /= data.sigma * np.sqrt(len(sample))
    rows = principal_rows(sample)
    power = np.sum(rows**2, axis=1)
    rank = _rank(power)
    directions = rows[:rank] / np.sqrt(power[:rank, None])
    coefficients = np.ones((len(shifted), rank + 1))
    coefficients[:, 1:] = shifted[:, 0] @ (directions / data.sigma).T - directions @ (mean / data.sigma)
    plain = np.vstack([mean, directions * data.sigma])
    return Compressed(
        coefficients=coefficients,
        basis=(plain, *_shift_bases(shifted, sampled, coefficients, reach)),
        metric=principal_rows(data.whiten(data.centred(plain)).T).T,
        lost=rows[rank:][power[rank:] > _NEGLIGIBLE_CHI2][:_MAX_RANK] * data.sigma,
        spread=deviations_of(plain).T,
    )
