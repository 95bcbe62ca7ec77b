"""Smooth physics that the source lacks: a Gaussian process whose amplitude is fitted."""

import numpy as np

from tierra.arrays import FloatArray
from tierra.fitting.algebra import principal_rows
from tierra.fitting.inputs.priors import PPM, Parameter
from tierra.fitting.terms.base import Context, Noise, Term, even_points

DEFAULT_LENGTH = 0.045
"""The default, in ln(wavelength)."""
# So many points in each correlation length carry nine tenths of the variance or more.
_INDUCING_PER_LENGTH = 5
# Another code's spectra differ partly as this one's do among themselves.
_OWN_SHARE = 0.1
_MOST_OWN_SHAPES = 32
# A larger discrepancy could be the features themselves.
_LARGEST_IN_FEATURES = 0.7


def _kernel(a: FloatArray, b: FloatArray) -> FloatArray:
    """A smoother one would need a larger amplitude for each finer misfit that better data show."""
    return np.asarray(np.exp(-np.abs(a[:, None] - b)))


def _smooth_shapes(positions: FloatArray) -> FloatArray:
    """For positions in correlation lengths."""
    inducing = even_points(positions, 1 / _INDUCING_PER_LENGTH)
    root = np.linalg.cholesky(_kernel(inducing, inducing) + 1e-9 * np.eye(inducing.size))
    return np.asarray(np.linalg.solve(root, _kernel(inducing, positions)), np.float64)


def _own_shapes(examples: list[FloatArray]) -> FloatArray:
    """Return the ways in which the models differ, with a mean variance of `_OWN_SHARE` in a bin."""
    varying = np.vstack([(rows - rows.mean(axis=0)) / np.sqrt(len(rows)) for rows in examples])
    size = max(float(np.linalg.norm(varying)), 1e-12)
    scale = np.sqrt(varying.shape[1] * _OWN_SHARE) / size
    return principal_rows(varying * scale)[:_MOST_OWN_SHAPES]


class Discrepancy(Term):
    name = "discrepancy"
    help = "no correlated discrepancy, and no band"
    suits_every_source = True
    is_missing_physics = True
    in_self_test = True

    def __init__(self, context: Context) -> None:
        ceiling = _LARGEST_IN_FEATURES * context.feature_size / PPM
        self.parameters = [Parameter("discrepancy", 0, ceiling, (0, 1e6), "ppm", is_main=True)]
        self.words = (
            r"missing physics, as a Gaussian process \citep{KennedyOHagan2001} with a correlation length of "
            rf"{context.discrepancy_length:g} in $\ln\lambda$"
        )
        smooth = _smooth_shapes(np.log(context.data.wavelength) / context.discrepancy_length)
        self._shapes = np.vstack([smooth, _own_shapes(context.examples)]) * PPM

    def add_noise(self, noise: Noise) -> None:
        noise.correlated = self._shapes
        noise.amplitude = "discrepancy"
