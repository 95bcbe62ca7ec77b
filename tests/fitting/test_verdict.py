"""When a fit abstains, and what it refuses."""

from dataclasses import replace

import numpy as np
import pytest

import tierra
from helpers import LOWER, UPPER, WAVELENGTH, observe, toy_depth, toy_grid
from tierra import InputError, kernels
from tierra.fitting.diagnostics import verdict


def test_a_truth_beyond_the_grid_gives_a_limit_that_runs_to_the_edge():
    found = tierra.fit(toy_grid(), observe(toy_depth(2.15, 1)), self_test=False)
    assert found.reasons == ["posterior_on_grid_edge"]
    assert found.upper == 2
    assert found.lower == pytest.approx(np.quantile(found.samples["log_metallicity"], 0.1))


@pytest.mark.parametrize("options", [{}, {"cloud": False}])
def test_nonsense_is_not_a_measurement(grid, spectrum, options):
    draws = kernels.standard_normal((4, 127), seed=0) * spectrum.sigma
    level = spectrum.depth.mean()
    cases = {
        "no_better_than_flat_line": [level + 0 * draws[0], level + draws[0], spectrum.depth[::-1]],
        "no_model_fits": [
            level + 6 * draws[1],
            spectrum.depth + 5 * draws[2],
            level + 3e-3 * np.sin(8 * spectrum.wavelength),
        ],
        "depth_level_far_from_grid": [0.6 * spectrum.depth],
    }
    for reason, depths in cases.items():
        found = tierra.fit_many(grid, spectrum, depths, self_test=False, **options)
        assert all(reason in reasons for reasons in found.reasons)
        assert not found.accepted.any()


def test_one_bad_data_set_spoils_a_joint_fit():
    good = observe(toy_depth(0.4, 1))
    for reason, bad in {
        "depth_level_far_from_grid": observe(toy_depth(0.4, 1) - 0.01),
        "no_model_fits": observe(toy_depth(0.4, 1), 1e-3).replace(sigma=1e-4),
    }.items():
        assert reason in tierra.fit(toy_grid(), [good, bad.between(3, 4.5)], self_test=False).reasons
    with pytest.raises(InputError, match="given twice"):
        tierra.fit(toy_grid(), [good, good])


def test_chains_that_disagree_are_a_reason(example_fit, spectrum):
    samples = example_fit.chains.copy()
    samples[:, :8, 0] -= 0.2
    run = replace(example_fit.run, samples=samples)
    judgement = verdict.Rule(0.9, 0.6, 3e-4, True).judge(example_fit.model, spectrum.depth, run, 0)
    assert judgement.reasons == ["chains_disagree"]


def test_bad_data_and_grids():
    data = observe(toy_depth(0))
    with pytest.raises(InputError, match="between\\(2.0002, 5.9994\\)"):
        tierra.fit(toy_grid(), data.replace(lower=LOWER + 1, upper=UPPER + 1))
    with pytest.raises(InputError, match="duplicates"):
        tierra.fit(
            tierra.Grid({"log_metallicity": [0, 1, 1]}, WAVELENGTH, [toy_depth(z) for z in range(3)]), data
        )
    with pytest.raises(InputError, match=r"depths\[1\]"):
        tierra.fit_many(toy_grid(), data, [data.depth, data.depth * 1e6])
