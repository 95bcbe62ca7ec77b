"""The fit's likelihood by dense algebra, on every bin and in double precision, from docs/model.md alone.

It imports nothing of tierra's. Its spectra are the grid's own models, so it serves at the nodes.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, special


def log_marginal(residual, covariance, members):
    """A Gaussian's log density, with each offset integrated under a flat prior of unit density."""
    root = linalg.cholesky(covariance, lower=True)
    white = linalg.solve_triangular(root, residual, lower=True)
    design = linalg.solve_triangular(root, members.T, lower=True)
    misses = white - design @ np.linalg.lstsq(design, white)[0]
    log_determinants = 2 * np.log(np.diag(root)).sum() + np.linalg.slogdet(design.T @ design)[1]
    return -0.5 * (misses @ misses + log_determinants + (len(residual) - len(members)) * np.log(2 * np.pi))


def evenly(positions, step):
    """The fewest evenly spaced points, from the first position to the last, that are closer than `step`."""
    return np.linspace(positions.min(), positions.max(), int(np.ptp(positions) / step) + 2)


def exponential(a, b, length):
    return np.exp(-np.abs(np.subtract.outer(a, b)) / length)


@dataclass
class Dense:
    wavelength: np.ndarray
    errors: np.ndarray
    """The data's covariance, with the interpolation error if there is one."""
    models: np.ndarray
    """`[models, bins]`"""
    segment: np.ndarray
    """Each bin's, from 0."""
    members: np.ndarray
    """`[free offsets, bins]`"""
    length: float = 0.045

    @property
    def feature_size(self):
        return np.median(self.models.std(axis=1))

    def spectrum(self, model, values):
        depth = self.models[model]
        depth = depth.mean() + values.get("feature_scale", 1) * (depth - depth.mean())
        depth = depth / (1 + values.get("dilution", 0))
        if "cloud_level" not in values:
            return depth
        softness = values.get("cloud_softness", 1) * depth.std()
        blueness = np.log(self.wavelength).mean() - np.log(self.wavelength)
        floor = (
            depth.mean()
            + values["cloud_level"] * depth.std()
            + softness * values.get("haze_slope", 0) * blueness
        )
        return softness * np.logaddexp(depth / softness, floor / softness)

    def discrepancy(self):
        position = np.log(self.wavelength)
        knots = evenly(position, self.length / 5)
        across = exponential(knots, position, self.length)
        smooth = across.T @ np.linalg.solve(exponential(knots, knots, self.length), across)
        own = np.cov(self.models - self.models.mean(axis=1, keepdims=True), rowvar=False)
        return smooth + 0.1 * own / np.diag(own).mean()

    def bands(self):
        position = np.log(self.wavelength)
        return (
            0.5
            * self.feature_size
            * np.exp(-0.5 * ((evenly(position, 0.02)[:, None] - position) / 0.02) ** 2)
        )

    def inflation(self, values):
        factors = [value for name, value in values.items() if name.startswith("inflation")]
        return np.array(factors)[self.segment] if factors else np.ones(self.segment.size)

    def covariances(self, values):
        """Return the whole covariance with each band, and last with none."""
        scale = np.outer(self.inflation(values), self.inflation(values))
        if "discrepancy" not in values:
            return [self.errors * scale]
        shared = self.errors + (values["discrepancy"] * 1e-6) ** 2 * self.discrepancy()
        return [(shared + np.outer(band, band)) * scale for band in self.bands()] + [shared * scale]

    def by_band(self, residual, values):
        """Return the log of the prior times the likelihood, with each band and last with none."""
        each = np.array([log_marginal(residual, matrix, self.members) for matrix in self.covariances(values)])
        bands = len(each) - 1
        return each + np.log([*[0.5 / bands] * bands, 0.5]) if bands else each

    def log_likelihood(self, residual, values):
        return special.logsumexp(self.by_band(residual, values))
