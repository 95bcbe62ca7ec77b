"""The likelihood and each bin's share of it, against dense algebra."""

import numpy as np
import pytest
from scipy import special

import tierra
from helpers import CORRELATED, LOWER, WAVELENGTH, observe, toy_depth, toy_grid
from reference.likelihood import log_marginal
from tierra.fitting import covariance
from tierra.fitting.chooser import users_parameters
from tierra.fitting.emulator.interpolation import emulate
from tierra.fitting.model import build_model
from tierra.fitting.pointwise import pointwise
from tierra.fitting.run import set_up

AMPLITUDE = 40.0
POINT = np.array([[0.7, 0.9, 0.004, 1.05, 0.03, -0.5, AMPLITUDE, np.log(1.1), np.log(1.5)]])
INFLATION = np.where(LOWER > 4, 1.5, 1.1)


@pytest.fixture(params=[None, CORRELATED], ids=["independent", "correlated"])
def case(request, monkeypatch):
    """A model, and its whole covariance at `POINT` with each band and last with none."""
    monkeypatch.setattr(covariance, "_NEGLIGIBLE_VARIANCE", 1e-9)
    depth = toy_depth(0.4, 1.2) + 2e-4 * np.exp(-(((WAVELENGTH - 5) / 0.1) ** 2))
    spectrum = observe(depth, covariance=request.param, segment=LOWER > 4)
    [problem] = set_up([toy_grid()], spectrum, tierra.Settings(), None)
    data = problem.data
    emulator = emulate(problem.grid.axes, problem.compressed, np.arange(12))
    errors = 3e-5 * np.random.default_rng(1).standard_normal((3, 40))
    model = build_model(data, emulator, errors, problem.terms, users_parameters(problem))

    [shapes] = [active.arrays["shapes"] for active in problem.terms if active.term.name == "discrepancy"]
    noise = np.diag(data.sigma**2) if request.param is None else request.param
    shared = noise + errors.T @ errors + AMPLITUDE**2 * shapes.T @ shapes
    distance = np.log(model.band_centres[:, None] / data.wavelength)
    bands = 0.5 * problem.feature_size * np.exp(-0.5 * (distance / 0.02) ** 2)
    scale = np.outer(INFLATION, INFLATION)
    return model, [(shared + np.outer(band, band)) * scale for band in [*bands, np.zeros(40)]]


def test_the_likelihood_sums_over_the_bands(case):
    model, matrices = case
    residual = model.data.depth - model.predict(POINT)[0]
    bands = len(matrices) - 1
    each = [log_marginal(residual, matrix, model.data.members) for matrix in matrices]
    expected = special.logsumexp(each, b=[*[0.5 / bands] * bands, 0.5])
    assert model.core.log_likelihood(model.data.depth, POINT)[0] == pytest.approx(expected, abs=1e-5)


def with_and_without_a_band(model, matrices):
    """Yield the pointwise values, the row and the covariance of a draw of each kind."""
    found = pointwise(model, model.data.depth, np.tile(POINT, (200, 1)), seed=0)
    with_band = np.flatnonzero(np.isfinite(found.band))[0]
    yield found, with_band, matrices[list(model.band_centres).index(found.band[with_band])]
    yield found, np.flatnonzero(np.isnan(found.band))[0], matrices[-1]


def test_each_bin_is_conditioned_on_the_others(case):
    data = case[0].data
    residual = data.depth - case[0].predict(POINT)[0]
    for found, row, matrix in with_and_without_a_band(*case):
        for left_out in (0, 17, 33):
            rest = np.arange(40) != left_out
            others = log_marginal(residual[rest], matrix[np.ix_(rest, rest)], data.members[:, rest])
            expected = log_marginal(residual, matrix, data.members) - others
            assert found.log_density[row, left_out] == pytest.approx(expected, abs=1e-5)


def test_the_corrected_model_leaves_only_the_expected_noise(case):
    data = case[0].data
    residual = data.depth - case[0].predict(POINT)[0]
    noise = data.colour(np.eye(40)) * INFLATION
    for found, row, matrix in with_and_without_a_band(*case):
        inverse = np.linalg.inv(matrix)
        pulls = data.members @ inverse
        precision = inverse - pulls.T @ np.linalg.solve(pulls @ data.members.T, pulls)
        expected = noise.T @ noise @ precision @ residual
        np.testing.assert_allclose(data.depth - found.corrected[row], expected, atol=1e-9)


def test_bands_are_drawn_by_their_posterior(case):
    model, matrices = case
    residual = model.data.depth - model.predict(POINT)[0]
    each = [log_marginal(residual, matrix, model.data.members) for matrix in matrices]
    each[-1] += np.log(len(matrices) - 1)
    drawn = pointwise(model, model.data.depth, np.tile(POINT, (4000, 1)), seed=0).band
    shares = [*(np.mean(drawn == centre) for centre in model.band_centres), np.mean(np.isnan(drawn))]
    np.testing.assert_allclose(shares, special.softmax(each), atol=0.03)
