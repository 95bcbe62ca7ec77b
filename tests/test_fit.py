"""The fit's numbers, against dense algebra, quadrature and another sampler."""

import itertools

import emcee
import numpy as np
import pytest
from scipy import special, stats

import tierra
from helpers import BARE, LOWER, UPPER, WAVELENGTH, observe, toy_depth, toy_grid
from tierra import example, kernels
from tierra.fitting import noise
from tierra.fitting.axes import numeric_axis
from tierra.fitting.data import Data
from tierra.fitting.leave_one_out import smoothed_weights
from tierra.fitting.pointwise import pointwise
from tierra.grid import Bins

CORRELATED = (4e-5) ** 2 * 0.4 ** np.abs(np.subtract.outer(np.arange(40), np.arange(40)))


def binned(depth):
    return kernels.bin_shifted(WAVELENGTH, depth, LOWER, UPPER, [0.0])[..., 0, :]


def log_marginal(residual, covariance, members):
    """A Gaussian's log density, with each segment's offset integrated under a flat prior of unit density."""
    inverse = np.linalg.inv(covariance)
    curvature = members @ inverse @ members.T
    pull = members @ inverse @ residual
    chi2 = residual @ inverse @ residual - pull @ np.linalg.solve(curvature, pull)
    return -0.5 * (
        chi2 + np.linalg.slogdet(2 * np.pi * covariance)[1] + np.linalg.slogdet(curvature / (2 * np.pi))[1]
    )


def test_the_example_is_accepted_and_converged(example_fit):
    assert example_fit.decision == "conditional_accept"
    assert example_fit.self_test.passed
    assert (
        abs(example_fit.estimate - example.TRUTH["log_metallicity"])
        < example_fit.upper - example_fit.lower
        < 0.45
    )
    assert example_fit.effective_samples >= 2000
    assert max(row["r_hat"] for row in example_fit.summaries.values()) < 1.02


@pytest.mark.parametrize("covariance", [None, CORRELATED])
def test_a_linear_model_gives_its_analytic_posterior_and_evidence(covariance):
    data = observe(toy_depth(0.4, 1.2), covariance=covariance)
    found = tierra.fit(toy_grid(), data, **BARE)
    base = binned(toy_depth(0, 0))
    matrix = np.diag(data.sigma**2) if covariance is None else covariance
    design = np.array([binned(toy_depth(1, 0)) - base, binned(toy_depth(0, 1)) - base, np.ones(40)])
    spread = np.linalg.inv(design @ np.linalg.solve(matrix, design.T))
    mean = (spread @ design @ np.linalg.solve(matrix, data.depth - base))[0]
    sd = np.sqrt(spread[0, 0])
    assert [found.lower, found.estimate, found.upper] == pytest.approx(
        mean + sd * stats.norm.ppf([0.05, 0.5, 0.95]), abs=0.12 * sd
    )
    assert found.log_evidence == pytest.approx(
        log_marginal(data.depth - base, matrix, design) - np.log(3 * 2), abs=0.05
    )
    assert found.flat_log_evidence == pytest.approx(log_marginal(data.depth, matrix, design[2:]), abs=0.05)


@pytest.mark.parametrize("covariance", [None, CORRELATED])
def test_the_likelihood_and_leave_one_out_match_dense_algebra(covariance, monkeypatch):
    monkeypatch.setattr(noise, "_NEGLIGIBLE_VARIANCE", 1e-9)
    errors = 3e-5 * np.random.default_rng(1).standard_normal((3, 40))
    original = noise.build_noise
    seen = []
    monkeypatch.setattr(
        "tierra.fitting.problem.build_noise",
        lambda d, s, _, *a, **k: seen.append(s) or original(d, s, errors, *a, **k),
    )
    data = observe(
        toy_depth(0.4, 1.2) + 2e-4 * np.exp(-(((WAVELENGTH - 5) / 0.1) ** 2)),
        covariance=covariance,
        segment=LOWER > 4,
    )
    model = tierra.fit(toy_grid(), data, self_test=False, effective_samples=100).model
    shift = 0.004
    dilution = 0.03
    level = -0.5
    amplitude = 40.0
    inflation = np.where(LOWER > 4, 1.5, 1.1)
    point = np.array([[0.7, 0.9, shift, dilution, level, amplitude, np.log(1.1), np.log(1.5)]])
    clear = kernels.bin_shifted(WAVELENGTH, toy_depth(0.7, 0.9), LOWER, UPPER, [shift])[0] / (1 + dilution)
    cloudy = clear.std() * np.logaddexp(clear / clear.std(), clear.mean() / clear.std() + level)
    np.testing.assert_allclose(model.predict(point)[0], cloudy, atol=1e-7)

    x = np.log(data.wavelength)
    members = Data(data).members
    residual = data.depth - model.predict(point)[0]
    shared = (
        (np.diag(data.sigma**2) if covariance is None else covariance)
        + errors.T @ errors
        + amplitude**2 * seen[0].shapes.T @ seen[0].shapes
    )
    bands = 0.5 * seen[0].feature_size * np.exp(-0.5 * ((model.noise.band_centres[:, None] - x) / 0.02) ** 2)
    matrices = [(shared + np.outer(band, band)) * np.outer(inflation, inflation) for band in [*bands, 0 * x]]
    expected = special.logsumexp(
        [log_marginal(residual, m, members) for m in matrices], b=[*[0.5 / len(bands)] * len(bands), 0.5]
    )
    assert model.core.log_likelihood(data.depth, point)[0] == pytest.approx(expected, abs=1e-5)

    found = pointwise(model, data.depth, point, seed=0)
    matrix = matrices[
        -1 if np.isnan(found.band[0]) else np.argmin(np.abs(model.noise.band_centres - np.log(found.band[0])))
    ]
    for left_out in (0, 17, 33):
        rest = np.arange(40) != left_out
        conditional = log_marginal(residual, matrix, members) - log_marginal(
            residual[rest], matrix[np.ix_(rest, rest)], members[:, rest]
        )
        assert found.log_density[0, left_out] == pytest.approx(conditional, abs=1e-5)


def test_marginal_and_evidence_match_quadrature_with_nuisances_and_a_gaussian_prior():
    options = {"cloud": True, "discrepancy": True, "band": True, "priors": {"other": tierra.Normal(0.2, 0.5)}}
    found = tierra.fit(toy_grid(), observe(toy_depth(1.0, 0.3), 1e-4), **BARE | options)
    axes = [
        low + (np.arange(size) + 0.5) / size * (high - low)
        for (low, high), size in zip(found.log_density.bounds, (60, 16, 24, 16), strict=True)
    ]
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    density = (
        found.log_density.log_likelihood(points)
        + stats.truncnorm.logpdf(points[..., 1], -0.4, 3.6, 0.2, 0.5)
        + np.log(2)
    )
    assert found.log_evidence == pytest.approx(special.logsumexp(density) - np.log(density.size), abs=0.05)
    cumulative = np.cumsum(special.softmax(density).sum(axis=(1, 2, 3)))
    assert (
        np.abs(
            [np.mean(found.samples["log_metallicity"] < edge) for edge in axes[0] + 0.025] - cumulative
        ).max()
        < 0.03
    )


def test_an_outside_sampler_agrees_on_the_same_density(example_fit):
    density = example_fit.log_density
    width = len(example_fit.log_density.names)
    sampler = emcee.EnsembleSampler(64, width, density, vectorize=True, moves=emcee.moves.DEMove())
    sampler.random_state = np.random.RandomState(0).get_state()
    sampler.run_mcmc(0.1 * np.random.default_rng(0).standard_normal((64, width)), 4000)
    theirs = density.parameters(sampler.get_chain(discard=1000, flat=True))
    ours = example_fit.chains.reshape(-1, width)
    difference = np.quantile(theirs, [0.1, 0.5, 0.9], axis=0) - np.quantile(ours, [0.1, 0.5, 0.9], axis=0)
    assert np.all(np.abs(difference) < 0.2 * ours.std(axis=0))


def test_fit_many_is_held_to_fit(grid, spectrum):
    models = grid.binned(Bins(spectrum.lower, spectrum.upper))[:, 0]
    depths = np.vstack([(models[[30, 70, 100]] + models[[54, 95, 125]]) / 2, models[-1], np.full(127, 0.02)])
    depths += kernels.standard_normal(depths.shape, seed=3) * spectrum.sigma
    many = tierra.fit_many(grid, spectrum, depths, self_test=False)
    for at, depth in enumerate(depths):
        one = tierra.fit(grid, spectrum.replace(depth=depth), self_test=False)
        assert [many.estimate[at], many.lower[at], many.upper[at]] == pytest.approx(
            [one.estimate, one.lower, one.upper], abs=0.15 * (one.upper - one.lower)
        )
        assert many.accepted[at] == (one.decision == "conditional_accept")
        assert many.log_evidence[at] == pytest.approx(one.log_evidence, abs=0.4)
    assert many.accepted.any()
    assert not many.accepted.all()


def test_results_depend_on_the_seed_but_not_on_threads_and_the_self_test_not_on_the_data():
    first = tierra.fit(toy_grid(), data := observe(toy_depth(0.4, 1)))
    kernels.set_threads(1)
    again = tierra.fit(toy_grid(), data)
    kernels.set_threads(None)
    np.testing.assert_array_equal(first.chains, again.chains)
    assert tierra.fit(toy_grid(), data, seed=1, self_test=False).estimate != first.estimate
    np.testing.assert_array_equal(
        tierra.fit(toy_grid(), observe(toy_depth(1.5, 0))).self_test.lower, first.self_test.lower
    )


@pytest.mark.parametrize("scale", [1, 0.05])
def test_intervals_cover_between_the_nodes_of_a_curved_grid_with_holes(scale):
    def curved(z, other):
        return scale * toy_depth(z + 0.2 * z * z, other * other / 2 + 0.2 * z * other)

    rng = np.random.default_rng(0)
    nodes = np.delete(list(itertools.product((-1, -0.2, 0.5, 1.5, 2), (0, 0.6, 1.3, 2))), [5, 10, 19], axis=0)
    holey = tierra.Grid(
        {"log_metallicity": nodes[:, 0], "other": nodes[:, 1]}, WAVELENGTH, [curved(*node) for node in nodes]
    )
    truths = rng.uniform([-1, 0], [2, 2], (200, 2))
    depths = binned([curved(*truth) for truth in truths]) + scale * 3e-5 * rng.standard_normal((200, 40))
    found = tierra.fit_many(holey, observe(curved(0, 0), scale * 3e-5), depths)
    assert np.mean((found.lower <= truths[:, 0]) & (truths[:, 0] <= found.upper)) >= 0.85
    assert np.median(found.upper - found.lower) < 0.6


def test_cubic_weights_reproduce_a_parabola_on_uneven_nodes():
    nodes = np.array([0, 0.3, 1, 1.2, 2.5])
    for x in (0.1, 0.3, 0.77, 1.1, 2.4):
        assert numeric_axis(nodes, cubic=True).weights_at(x) @ (nodes - 1) ** 2 == pytest.approx((x - 1) ** 2)


def test_the_prior_is_uniform_in_the_parameter_and_not_by_node():
    found = tierra.fit(toy_grid((-1, 1.7, 1.8, 1.9, 2)), observe(toy_depth(0), 0.1), **BARE)
    assert np.quantile(found.samples["log_metallicity"], [0.25, 0.5, 0.75]) == pytest.approx(
        [-0.25, 0.5, 1.25], abs=0.1
    )


def nodes_of(kind):
    rng = np.random.default_rng(0)
    if kind == "scattered":
        return dict(
            zip(
                ("log_metallicity", "other", "idle"),
                rng.uniform([-1, 0, 0], [2, 2, 1], (150, 3)).T,
                strict=True,
            )
        )
    if kind == "staggered":
        z, idle = np.indices((7, 7)).reshape(2, -1)
        return {"log_metallicity": z / 2 - 1, "idle": idle / 1, "other": (z + 2 * idle) % 5 / 2}
    axes = {"log_metallicity": [-1.0, 0, 1, 2]}
    axes |= {"other": [0.0, 1, 2]} if kind != "one axis" else {}
    axes |= {f"idle{at}": [0.0, 1.0] for at in range(4 * (kind == "six axes"))}
    parameters = dict(zip(axes, np.array(list(itertools.product(*axes.values()))).T, strict=True))
    return parameters | (
        {"radius": 1 + 0.01 * parameters["other"] + 0.1 * parameters["log_metallicity"]}
        if kind == "dependent"
        else {}
    )


@pytest.mark.parametrize(
    "kind", ["one axis", "six axes", "scattered", "staggered", "dependent", "categorical"]
)
def test_any_kind_of_grid(kind):
    parameters = nodes_of(kind)
    z = parameters["log_metallicity"]
    depths = [toy_depth(*node) for node in zip(z, parameters.get("other", z * 0 + 1), strict=True)]
    if kind == "categorical":
        parameters["other"] = np.array(["wet", "dry", "icy"])[parameters["other"].astype(int)]
    found = tierra.fit(tierra.Grid(parameters, WAVELENGTH, depths), observe(toy_depth(0.4, 1)))
    assert found.decision == "conditional_accept"
    assert found.estimate == pytest.approx(0.4, abs=0.2)
    assert "radius" not in found.samples
    assert kind != "categorical" or found.summaries["other"]["probabilities"]["dry"] > 0.95


def test_pareto_smoothing_matches_arviz():
    arviz = pytest.importorskip("arviz")
    log_ratios = np.random.default_rng(0).standard_normal((1000, 3)) ** 2 * [0.05, 0.25, 0.45]
    weights, shape = smoothed_weights(log_ratios)
    expected = arviz.psislw(log_ratios.T.copy())
    np.testing.assert_allclose(shape, expected[1], atol=1e-6)
    np.testing.assert_allclose(np.log(weights.T), expected[0], atol=1e-5)
