"""When a fit abstains, and what it refuses."""

import csv
from dataclasses import replace

import numpy as np
import pytest

import tierra
from helpers import BARE, LOWER, UPPER, WAVELENGTH, binned, covers, observe, part_of, toy_depth, toy_grid
from tierra import InputError, kernels
from tierra.fitting.trust import verdict
from tierra.fitting.trust.estimates import Estimate
from tierra.grid import Bins
from tierra.report import fit_words


@pytest.mark.parametrize(("truth", "constraint"), [(2.6, "lower_limit"), (-1.3, "upper_limit")])
def test_a_truth_beyond_the_grid_gives_a_limit_that_is_true(truth, constraint, tmp_path):
    found = tierra.fit(toy_grid(), observe(toy_depth(truth, 1)), self_test=False)
    assert found.decision == "conditional_accept"
    assert found.constraint == constraint
    is_lower = constraint == "lower_limit"
    end = found.lower if is_lower else found.upper
    assert end == pytest.approx(np.quantile(found.samples["log_metallicity"], 0.05 if is_lower else 0.95))
    assert (end < truth) == is_lower

    tierra.write_fit(found, tmp_path / "out", figures=False)
    assert fit_words.headline(found).startswith(f"log_metallicity {'>' if is_lower else '<'} ")
    assert f"(95% {constraint.replace('_', ' ')})" in fit_words.headline(found)
    row = next(csv.DictReader((tmp_path / "out/summary.csv").read_text().splitlines()))
    assert [row["median"], row["upper" if is_lower else "lower"]] == ["", ""]


def test_data_that_allow_the_whole_range_abstain():
    idle = toy_grid(depth=lambda z, other: toy_depth(1e-3 * z, other))
    found = tierra.fit(idle, observe(toy_depth(0, 1)), self_test=False)
    assert found.constraint == "unconstrained"
    assert found.reasons == ["target_unconstrained"]


def test_a_wide_interval_is_a_result_unless_the_user_sets_a_cap():
    data = observe(toy_depth(0.5, 1), 1.5e-4)
    found = tierra.fit(toy_grid(), data, self_test=False)
    assert found.upper - found.lower > 0.8
    assert found.decision == "conditional_accept"
    for level in (0.5, 0.9):
        capped = tierra.fit(toy_grid(), data, self_test=False, maximum_width=0.8, level=level)
        assert capped.reasons == ["interval_above_width_cap"]


def test_the_verdict_is_the_same_at_every_level():
    depths = binned([toy_depth(z, 1) for z in np.linspace(1, 2.2, 25)])
    data = observe(toy_depth(0, 1), 1e-4)
    found = [tierra.fit_many(toy_grid(), data, depths, level=level) for level in (0.5, 0.99)]
    assert set(found[0].constraint) == {"measurement", "lower_limit"}
    assert found[0].constraint.tolist() == found[1].constraint.tolist()
    assert found[0].reasons == found[1].reasons


def test_a_verdict_that_is_too_close_to_call_says_so():
    data = observe(toy_depth(0.5, 1))
    clear = tierra.fit(toy_grid(), data, **BARE, effective_samples=20_000)
    assert clear.marginal == []
    close = tierra.fit(toy_grid(), data, **BARE, maximum_width=clear.upper - clear.lower)
    assert close.marginal == ["interval_above_width_cap"]


def test_a_truth_beyond_another_axis_covers_or_abstains_with_that_cause(grid, spectrum):
    ratio = grid.parameters["carbon_to_oxygen"]
    z = grid.parameters["log_metallicity"]
    beyond = (ratio > 0.9) & (z > -0.5) & (z < 1.8)
    depths = grid.binned(Bins(spectrum.lower, spectrum.upper))[beyond, 0]
    precise = spectrum.replace(sigma=spectrum.sigma / 3)
    depths += kernels.standard_normal(depths.shape, seed=0) * precise.sigma
    found = tierra.fit_many(part_of(grid, ratio < 0.7), precise, depths, self_test=False)
    wrong = found.accepted & ~covers(found, z[beyond])
    assert wrong.mean() <= 0.1
    assert any("truth_beyond_another_axis" in reasons for reasons in found.reasons)


def test_real_data_are_a_measurement_for_every_seed_and_level(grid, reference_data):
    prism = tierra.read_spectrum(reference_data / "published/spectra/FIREFLy_transit_spectrum.txt")
    for seed, level in enumerate((0.5, 0.68, 0.9, 0.95)):
        found = tierra.fit(grid, prism.between(2.3, None), seed=seed, level=level)
        assert found.decision == "conditional_accept"
        assert found.constraint == "measurement"


@pytest.mark.parametrize("options", [{}, {"cloud": False}])
def test_nonsense_is_not_a_measurement(grid, spectrum, options):
    draws = kernels.standard_normal((4, 127), seed=0) * spectrum.sigma
    level = spectrum.depth.mean()
    cases = {
        "no_better_than_flat_line": [level + 0 * draws[0], level + draws[0]],
        "features_not_explained": [spectrum.depth[::-1]],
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


def test_chains_that_disagree_are_a_reason(example_fit):
    samples = example_fit.chains.copy()
    samples[:, :8, 0] -= 0.2
    posterior = replace(example_fit.posterior, run=replace(example_fit.posterior.run, samples=samples))
    judgement = verdict.Judgement(Estimate(posterior, example_fit.target), 0, self_test_passed=True)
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
