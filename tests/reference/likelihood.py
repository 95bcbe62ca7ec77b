"""The fit's likelihood by dense algebra, on every bin and in double precision."""

import numpy as np
from scipy import linalg, special


def log_marginal(residual, covariance, members):
    """A Gaussian's log density, with each segment's offset integrated under a flat prior of unit density."""
    root = linalg.cholesky(covariance, lower=True)
    white = linalg.solve_triangular(root, residual, lower=True)
    design = linalg.solve_triangular(root, members.T, lower=True)
    misses = white - design @ np.linalg.lstsq(design, white)[0]
    log_determinants = 2 * np.log(np.diag(root)).sum() + np.linalg.slogdet(design.T @ design)[1]
    return -0.5 * (misses @ misses + log_determinants + (len(residual) - len(members)) * np.log(2 * np.pi))


def values_at(model, point):
    return {parameter.name: model.values_of(parameter, point) for parameter in model.parameters}


def inflation_at(model, point):
    factors = [model.values_of(factor, point) for factor in model.family("inflation")]
    return np.array(factors) @ model.data.members if factors else np.ones(len(model.data))


def covariances(model, point):
    """Return the whole covariance with each band, and last with none."""
    shapes = model.space.shapes
    noise = linalg.block_diag(
        *(
            np.diag(part.sigma**2) if part.covariance is None else part.covariance
            for part in model.data.spectra
        )
    )
    errors = model.error_mixtures @ shapes.errors
    amplitude = values_at(model, point).get("discrepancy", 0)
    shared = noise + errors.T @ errors + amplitude**2 * shapes.discrepancy.T @ shapes.discrepancy
    scale = np.outer(*[inflation_at(model, point)] * 2)
    return [(shared + np.outer(band, band)) * scale for band in [*shapes.bands, np.zeros(len(noise))]]


def by_band(model, point):
    """Return the log of the prior times the likelihood, with each band and last with none."""
    residual = model.data.depth - model.predict(point[None])[0]
    each = np.array(
        [log_marginal(residual, matrix, model.data.members) for matrix in covariances(model, point)]
    )
    bands = len(each) - 1
    return each + np.log([*[0.5 / bands] * bands, 0.5]) if bands else each


def log_likelihood(model, point):
    return special.logsumexp(by_band(model, point))
