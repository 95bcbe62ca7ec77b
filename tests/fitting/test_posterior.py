"""The posterior and the evidence, against analytic cases, quadrature and another sampler."""

import emcee
import numpy as np
import pytest
from scipy import special, stats

import tierra
from helpers import BARE, CORRELATED, binned, observe, toy_depth, toy_grid
from reference.likelihood import log_marginal
from tierra import example, kernels
from tierra.grid import Bins


def test_the_example_is_accepted_and_converged(example_fit):
    assert example_fit.decision == "conditional_accept"
    assert example_fit.self_test.passed
    assert example_fit.lower < example.TRUTH["log_metallicity"] < example_fit.upper
    assert example_fit.within_grid.upper - example_fit.within_grid.lower < 0.6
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
