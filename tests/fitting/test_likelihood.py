"""The likelihood and each bin's share of it, against dense algebra on every bin."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special

import tierra
from helpers import BARE, CORRELATED, LOWER, WAVELENGTH, blackbody_star, observe, toy_depth, toy_grid
from reference import likelihood as dense
from tierra import kernels
from tierra.fitting import run
from tierra.fitting.pointwise import Pointwise
from tierra.grid import Bins

TERMS = {
    "none": BARE,
    "cloud and haze": BARE | {"cloud": True, "priors": {"haze_slope": (0, 4)}},
    "shift, scale and dilution": BARE | {"shift": True, "feature_scale": True, "dilution": True},
    "star": BARE | {"star": blackbody_star()},
    "offset prior": BARE | {"inflation": True, "priors": {"offset[2]": tierra.Normal(0, 50)}},
    "default": {"self_test": False},
}


def many_bins(grid, precision, *, correlated):
    """A cloudy, rescaled model on 240 bins in three segments, with a band that the grid lacks."""
    edges = np.geomspace(2.9, 5.1, 241)
    depth = grid.binned(Bins(edges[:-1], edges[1:]))[[30, 54, 57], 0].mean(axis=0)
    depth = np.maximum(depth, np.quantile(depth, 0.2)) + 1e-4 * np.exp(-(((edges[1:] - 4.05) / 0.07) ** 2))
    lags = np.abs(np.subtract.outer(np.arange(240), np.arange(240)))
    covariance = (2e-4 / precision) ** 2 * (0.5**lags if correlated else lags == 0)
    depth += np.linalg.cholesky(covariance) @ kernels.standard_normal(240, seed=1)
    errors = {"covariance": covariance} if correlated else {"sigma": 2e-4 / precision}
    return tierra.Spectrum(edges[:-1], edges[1:], depth, segment=np.arange(240) // 80, **errors)


def largest_difference(fit):
    points = fit.run.points[:: len(fit.run.points) // 8]
    expected = [dense.log_likelihood(fit.model, point) for point in points]
    return np.abs(fit.log_density.log_likelihood(points) - expected).max()


@pytest.mark.parametrize("terms", TERMS)
@pytest.mark.parametrize(("precision", "correlated"), [(1, False), (1, True), (10, False)])
def test_the_likelihood_is_the_dense_one_over_the_posterior(grid, terms, precision, correlated):
    spectrum = many_bins(grid, precision, correlated=correlated)
    found = tierra.fit(
        grid, spectrum.replace(segment=None), split=[3.5, 4.2], effective_samples=100, **TERMS[terms]
    )
    assert len(found.model.space.reduction.bins) < len(spectrum) * 0.7
    assert largest_difference(found) < 0.05


def test_too_few_bins_are_noticed_and_more_are_taken(grid, monkeypatch):
    monkeypatch.setattr(run, "FINE", replace(run.FINE, lost_by_reduction=0.1))
    spectrum = many_bins(grid, 3, correlated=False).replace(segment=None)
    assert largest_difference(tierra.fit(grid, spectrum, self_test=False)) < 0.05
    monkeypatch.setattr(run, "_REDUCTIONS", 1)
    assert largest_difference(tierra.fit(grid, spectrum, self_test=False)) > 0.05


@pytest.fixture(scope="module", params=[None, CORRELATED], ids=["independent", "correlated"])
def case(request):
    """A model with every term, and a point with each of them in use."""
    depth = toy_depth(0.4, 1.2) + 2e-4 * np.exp(-(((WAVELENGTH - 5) / 0.1) ** 2))
    spectrum = observe(depth + 1e-4 * (WAVELENGTH > 4.05), covariance=request.param, segment=LOWER > 4)
    curved = toy_grid(depth=lambda z, other: toy_depth(z + 0.5 * np.sin(3 * z), other * other))
    model = tierra.fit(curved, spectrum, self_test=False).model
    assert model.covariance.error.variances.max() > 0.1
    return model, np.array([0.4, 0.9, 0.004, 1.05, 0.03, -2.5, 60, np.log(1.1), np.log(1.5)])


def with_and_without_a_band(model, point):
    """Yield the pointwise values of a draw of each kind, with its covariance."""
    matrices = dict(zip([*model.band_centres, None], dense.covariances(model, point), strict=True))
    draws = [Pointwise(model, point[None], seed) for seed in range(200)]
    with_band = next(draw for draw in draws if np.isfinite(draw.band[0]))
    yield with_band, matrices[with_band.band[0]]
    yield next(draw for draw in draws if np.isnan(draw.band[0])), matrices[None]


def test_each_bin_is_conditioned_on_the_others(case):
    model, point = case
    members = model.data.members
    residual = model.data.depth - model.predict(point[None])[0]
    for found, matrix in with_and_without_a_band(*case):
        for left_out in (0, 17, 33):
            rest = np.arange(40) != left_out
            others = dense.log_marginal(residual[rest], matrix[np.ix_(rest, rest)], members[:, rest])
            expected = dense.log_marginal(residual, matrix, members) - others
            assert found.log_density(np.array([left_out]))[0, 0] == pytest.approx(expected, abs=0.01)


def test_the_offsets_are_least_squares_and_the_corrected_model_leaves_only_the_expected_noise(case):
    model, point = case
    data = model.data
    spectrum = model.predict(point[None])[0]
    residual = data.depth - spectrum
    inflation = dense.inflation_at(model, point)
    noise = data.colour(np.eye(40)) * inflation
    for found, matrix in with_and_without_a_band(*case):
        inverse = np.linalg.inv(matrix)
        pulls = data.members @ inverse
        precision = inverse - pulls.T @ np.linalg.solve(pulls @ data.members.T, pulls)
        np.testing.assert_allclose(
            data.depth - found.mean_corrected(), noise.T @ noise @ precision @ residual, atol=5e-7
        )
    offsets = np.linalg.lstsq(data.whiten(data.members / inflation).T, data.whiten(residual / inflation))[0]
    np.testing.assert_allclose(found.model(np.arange(40))[0], spectrum + offsets @ data.members, atol=1e-7)


def test_bands_are_drawn_by_their_posterior(case):
    model, point = case
    drawn = Pointwise(model, np.tile(point, (4000, 1)), seed=0).band
    shares = [*(np.mean(drawn == centre) for centre in model.band_centres), np.mean(np.isnan(drawn))]
    np.testing.assert_allclose(shares, special.softmax(dense.by_band(model, point)), atol=0.03)
