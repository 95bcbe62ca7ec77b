"""The fit's likelihood by dense algebra."""

import numpy as np


def log_marginal(residual, covariance, members):
    """A Gaussian's log density, with each segment's offset integrated under a flat prior of unit density."""
    inverse = np.linalg.inv(covariance)
    curvature = members @ inverse @ members.T
    pull = members @ inverse @ residual
    chi2 = residual @ inverse @ residual - pull @ np.linalg.solve(curvature, pull)
    return -0.5 * (
        chi2 + np.linalg.slogdet(2 * np.pi * covariance)[1] + np.linalg.slogdet(curvature / (2 * np.pi))[1]
    )
