"""Smooth physics that the grid lacks: a Gaussian process whose amplitude is fitted."""

import numpy as np

from tierra.arrays import FloatArray
from tierra.fitting.algebra import principal_rows
from tierra.fitting.priors import Parameter
from tierra.fitting.terms.base import PPM, Context, Term, even_points

MATERN_LENGTH = 0.045
"""The default, in ln(wavelength)."""
_INDUCING_PER_LENGTH = 3
_GRID_SHARE = 0.1
_MOST_GRID_SHAPES = 32
_LARGEST_IN_FEATURES = 0.7


def _matern(a: FloatArray, b: FloatArray) -> FloatArray:
    distance = np.sqrt(3) * np.abs(a[:, None] - b)
    return np.asarray((1 + distance) * np.exp(-distance))


def _smooth_shapes(positions: FloatArray) -> FloatArray:
    """For positions in correlation lengths."""
    inducing = even_points(positions, 1 / _INDUCING_PER_LENGTH)
    root = np.linalg.cholesky(_matern(inducing, inducing) + 1e-9 * np.eye(inducing.size))
    return np.asarray(np.linalg.solve(root, _matern(inducing, positions)), np.float64)


def _grid_shapes(samples: list[FloatArray]) -> FloatArray:
    """Return the ways in which the models differ, with a mean variance of `_GRID_SHARE` in a bin."""
    varying = np.vstack([(rows - rows.mean(axis=0)) / np.sqrt(len(rows)) for rows in samples])
    size = max(float(np.linalg.norm(varying)), 1e-12)
    scale = np.sqrt(varying.shape[1] * _GRID_SHARE) / size
    return principal_rows(varying * scale)[:_MOST_GRID_SHAPES]


class Discrepancy(Term):
    name = "discrepancy"
    help = "no correlated discrepancy, and no band"
    applies_to_flat_line = True
    in_self_test = True

    def parameters(self, context: Context) -> list[Parameter]:
        ceiling = _LARGEST_IN_FEATURES * context.feature_size / PPM
        return [
            Parameter("discrepancy", 0, ceiling, (0, 1e6), unit="ppm", label="discrepancy", in_corner=True)
        ]

    def arrays(self, context: Context) -> dict[str, FloatArray]:
        """Return `shapes`, for which `shapes.T @ shapes` is the covariance at an amplitude of 1 ppm."""
        smooth = _smooth_shapes(np.log(context.data.wavelength) / context.discrepancy_length)
        return {"shapes": np.vstack([smooth, _grid_shapes(context.samples)]) * PPM}
