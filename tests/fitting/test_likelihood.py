"""The likelihood, each bin's share of it and the offsets, against dense algebra on every bin."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special

import tierra
from helpers import BARE, CORRELATED, LOWER, WAVELENGTH, blackbody_star, observe, toy_depth, toy_grid
from reference.likelihood import Dense, log_marginal
from tierra import kernels
from tierra.fitting import pipeline
from tierra.fitting.likelihood.precision import Precision
from tierra.fitting.posterior.offsets import offsets_of
from tierra.fitting.posterior.pointwise import Pointwise
from tierra.grid import Bins

NOISE = {"discrepancy": True, "band": True, "inflation": True}
TERMS = {
    "none": BARE,
    "cloud and haze": BARE | {"cloud": True, "priors": {"haze_slope": (0, 4)}},
    "shift, scale and dilution": BARE | {"shift": True, "feature_scale": True, "dilution": True},
    "star": BARE | {"star": blackbody_star()},
    "offset prior": BARE | NOISE | {"priors": {"offset[2]": tierra.Normal(0, 50)}},
    "tie": BARE | NOISE | {"tie": [2, 3]},
    "default": {"self_test": False},
}


def many_bins(grid, precision, *, correlated):
    """A cloudy, rescaled model on 240 bins, with a band that the grid lacks."""
    edges = np.geomspace(2.9, 5.1, 241)
    depth = grid.binned(Bins(edges[:-1], edges[1:]))[[30, 54, 57], 0].mean(axis=0)
    depth = np.maximum(depth, np.quantile(depth, 0.2)) + 1e-4 * np.exp(-(((edges[1:] - 4.05) / 0.07) ** 2))
    lags = np.abs(np.subtract.outer(np.arange(240), np.arange(240)))
    covariance = (2e-4 / precision) ** 2 * (0.5**lags if correlated else lags == 0)
    depth += np.linalg.cholesky(covariance) @ kernels.standard_normal(240, seed=1)
    errors = {"covariance": covariance} if correlated else {"sigma": 2e-4 / precision}
    return tierra.Spectrum(edges[:-1], edges[1:], depth, **errors)


def oracle(fit, grid):
    """Only the interpolation error, which the manual gives no formula for, is taken from the fit."""
    data = fit.model.data
    [spectrum] = data.spectra
    errors = np.diag(spectrum.sigma**2) if spectrum.covariance is None else spectrum.covariance
    own = fit.model.error_mixtures @ fit.model.projection.shapes.errors
    models = grid.binned(Bins(spectrum.lower, spectrum.upper))[:, 0]
    length = fit.settings.discrepancy_length
    return Dense(spectrum.wavelength, errors + own.T @ own, models, data.segment, data.members, length)


def values_at(fit, point):
    return {name: fit.model.predictor.values(name, point) for name in fit.model.predictor.slots}


def largest_difference(fit, grid):
    dense = oracle(fit, grid)
    points = fit.posterior.some_points(6)
    residuals = fit.model.data.depth - fit.model.predict(points)
    expected = [
        dense.log_likelihood(*pair)
        for pair in zip(residuals, map(values_at, [fit] * 6, points, strict=True), strict=True)
    ]
    return np.abs(fit.log_density.log_likelihood(points) - expected).max()


@pytest.mark.parametrize("terms", TERMS)
@pytest.mark.parametrize(("precision", "correlated"), [(1, False), (1, True), (10, False)])
def test_the_likelihood_is_the_dense_one_over_the_posterior(grid, terms, precision, correlated):
    spectrum = many_bins(grid, precision, correlated=correlated)
    found = tierra.fit(grid, spectrum, split=[3.5, 4.2], effective_samples=100, **TERMS[terms])
    assert len(found.model.projection.reduction.bins) < len(spectrum) * 0.7
    assert largest_difference(found, grid) < 0.05


@pytest.mark.parametrize("length", [0.045, 0.2])
def test_the_whole_model_is_the_manual_s_at_a_node(length):
    spectrum = observe(toy_depth(0.8, 1))
    options = {"shift": False, "interpolation_error": False, "self_test": False, "discrepancy_length": length}
    found = tierra.fit(toy_grid(), spectrum, split=[4], priors={"haze_slope": (0, 4)}, **options)
    dense = oracle(found, toy_grid())
    point = np.array([1, 1, 0.9, 0.02, -2, 1.5, 70, np.log(1.2), np.log(2)])
    values = values_at(found, point)
    expected = dense.log_likelihood(spectrum.depth - dense.spectrum(7, values), values)
    assert found.log_density.log_likelihood(point) == pytest.approx(expected, abs=0.02)
    assert found.summaries["discrepancy"]["prior"] == f"uniform 0 to {0.7e6 * dense.feature_size:.4g}"


def test_too_few_bins_are_noticed_and_more_are_taken_or_the_fit_abstains(grid, monkeypatch):
    monkeypatch.setattr(pipeline, "FINE", replace(pipeline.FINE, lost_by_reduction=0.1))
    spectrum = many_bins(grid, 3, correlated=False)
    assert largest_difference(tierra.fit(grid, spectrum, self_test=False), grid) < 0.05
    monkeypatch.setattr(pipeline, "FINE", replace(pipeline.FINE, lost_by_reduction=30))
    assert "likelihood_inexact" in tierra.fit(grid, spectrum, self_test=False).reasons
    assert (
        "likelihood_inexact" in tierra.fit_many(grid, spectrum, [spectrum.depth], self_test=False).reasons[0]
    )


@pytest.fixture(scope="module", params=["independent", "correlated", "tied"])
def case(request):
    """A fit with every term, and a point with each of them in use."""
    depth = toy_depth(0.4, 1.2) + 2e-4 * np.exp(-(((WAVELENGTH - 5) / 0.1) ** 2))
    covariance = None if request.param == "independent" else CORRELATED
    spectrum = observe(depth + 1e-4 * (WAVELENGTH > 4.05), covariance=covariance, segment=LOWER > 4)
    curved = toy_grid(depth=lambda z, other: toy_depth(z + 0.5 * np.sin(3 * z), other * other))
    fit = tierra.fit(
        curved, spectrum, self_test=False, split=[3.2], tie=[1, 2] if request.param == "tied" else []
    )
    assert np.abs(fit.model.error_mixtures @ fit.model.projection.shapes.errors).max() > 1e-5
    point = np.array([0.4, 0.9, 0.004, 1.05, 0.03, -2.5, 60, np.log(1.1), np.log(2), np.log(1.5)])
    return fit.model, point, oracle(fit, curved), values_at(fit, point)


def with_and_without_a_band(model, point, dense, values):
    """Yield the precision of a draw of each kind, with its dense covariance."""
    matrices = dense.covariances(values)
    draws = [Precision(model, point[None], seed) for seed in range(100)]
    with_band = next(draw for draw in draws if draw.band[0] < len(matrices) - 1)
    yield with_band, matrices[with_band.band[0]]
    yield next(draw for draw in draws if draw.band[0] == len(matrices) - 1), matrices[-1]


def test_each_bin_is_conditioned_on_the_others(case):
    model, point, dense, _ = case
    residual = model.data.depth - model.predict(point[None])[0]
    for precision, matrix in with_and_without_a_band(*case):
        for left_out in (0, 17, 33):
            rest = np.arange(40) != left_out
            others = log_marginal(residual[rest], matrix[np.ix_(rest, rest)], dense.members[:, rest])
            expected = log_marginal(residual, matrix, dense.members) - others
            found = Pointwise(model, precision).log_density(np.array([left_out]))
            assert found[0, 0] == pytest.approx(expected, abs=0.01)


def test_the_offsets_are_least_squares_and_the_corrected_model_leaves_only_the_expected_noise(case):
    model, point, dense, values = case
    data = model.data
    residual = data.depth - model.predict(point[None])[0]
    noise = data.colour(np.eye(40)) * dense.inflation(values)
    contrast = np.eye(len(dense.members))[-1] - np.eye(len(dense.members))[0]
    for precision, matrix in with_and_without_a_band(*case):
        pulls = np.linalg.solve(matrix, dense.members.T).T
        spread = np.linalg.inv(pulls @ dense.members.T)
        left = noise.T @ noise @ (np.linalg.inv(matrix) - pulls.T @ spread @ pulls) @ residual
        np.testing.assert_allclose(data.depth - Pointwise(model, precision).mean_corrected(), left, atol=5e-7)
        last = offsets_of(model, point[None], precision)[data.segments[-1]]
        assert last.estimate == pytest.approx(1e6 * contrast @ spread @ pulls @ residual, abs=0.5)
        assert last.error == pytest.approx(1e6 * np.sqrt(contrast @ spread @ contrast), rel=0.01)


def test_bands_are_drawn_by_their_posterior(case):
    model, point, dense, values = case
    expected = special.softmax(dense.by_band(model.data.depth - model.predict(point[None])[0], values))
    drawn = Precision(model, np.tile(point, (4000, 1)), seed=0).band
    np.testing.assert_allclose(np.bincount(drawn, minlength=expected.size) / 4000, expected, atol=0.03)
