"""Convergence and leave-one-out, against ArviZ."""

import numpy as np
import pytest

from tierra.fitting.posterior.leave_one_out import smoothed_weights
from tierra.fitting.posterior.sampling import mixing_of


def test_pareto_smoothing_matches_arviz():
    arviz = pytest.importorskip("arviz_stats.base").array_stats
    # With a square number of samples the tail's length is whole. ArviZ rounds it down, and tierra up.
    log_ratios = np.random.default_rng(0).standard_normal((900, 3)) ** 2 * [0.05, 0.25, 0.45]
    weights, shape = smoothed_weights(log_ratios)
    expected = arviz.psislw(-log_ratios.T)
    np.testing.assert_allclose(shape, expected[1], atol=1e-6)
    np.testing.assert_allclose(np.log(weights.T), expected[0], atol=1e-5)


def chains_of(kind):
    draws = np.random.default_rng(0).standard_normal((501, 8))
    for step in range(1, len(draws)):
        draws[step] += 0.6 * draws[step - 1]
    if kind == "narrow":
        draws[:, :4] /= 5
    elif kind == "apart":
        draws[:, 0] += 2
    elif kind == "heavy tails":
        draws = np.sinh(4 * draws)
    elif kind == "ties":
        draws = np.maximum(draws, 0)
    return draws


@pytest.mark.parametrize("kind", ["mixed", "narrow", "apart", "heavy tails", "ties"])
def test_r_hat_and_the_sample_size_match_arviz(kind):
    arviz = pytest.importorskip("arviz")
    draws = chains_of(kind)
    found = mixing_of(draws)
    assert found.r_hat == pytest.approx(arviz.rhat(draws.T), abs=1e-3)
    assert found.effective_samples == pytest.approx(arviz.ess(draws.T), rel=0.03)
