"""The error between codes: its form, where it enters, and whether it covers."""

import json

import h5py
import numpy as np
import pytest
from scipy import stats

import tierra
from benchmarks import truths
from helpers import BARE, covers, observe, part_of, toy_depth, toy_grid
from tierra.fitting.model_error import unit_errors


def test_the_error_is_student_s_t_with_a_gaussian_s_90_percent_interval():
    expected = stats.t.ppf((np.arange(1000) + 0.5) / 1000, 4) * stats.norm.ppf(0.95) / stats.t.ppf(0.95, 4)
    np.testing.assert_allclose(np.sort(unit_errors(1000, 0, 0)), expected, rtol=1e-4)


def test_a_number_sets_it_and_zero_leaves_it_out():
    data = observe(toy_depth(0.5, 1), 1e-6)
    given = tierra.fit(toy_grid(), data, **BARE | {"model_error": 0.2})
    assert given.upper - given.lower == pytest.approx(2 * 1.645 * 0.2, rel=0.02)
    without = tierra.fit(toy_grid(), data, **BARE)
    assert without.interval == without.within_grid == given.within_grid


def test_every_output_agrees_with_the_headline(example_fit, tmp_path):
    headline = [example_fit.lower, example_fit.estimate, example_fit.upper]
    assert example_fit.lower < example_fit.within_grid.lower
    assert example_fit.upper > example_fit.within_grid.upper
    assert np.quantile(example_fit.samples["log_metallicity"], [0.05, 0.5, 0.95]) == pytest.approx(headline)
    tierra.write_fit(example_fit, tmp_path / "out", figures=False)
    summary = json.loads((tmp_path / "out/result.json").read_text())["grids"]["equilibrium"]["parameters"]
    assert [summary["log_metallicity"][key] for key in ("lower", "median", "upper")] == headline
    with h5py.File(tmp_path / "out/samples.nc") as file:
        assert np.quantile(file["posterior/log_metallicity"], 0.95) == pytest.approx(example_fit.upper)
        within = np.quantile(file["within_grid/log_metallicity"], 0.95)
        assert within == pytest.approx(example_fit.within_grid.upper)
        assert np.std(file["posterior/carbon_to_oxygen"]) > np.std(file["within_grid/carbon_to_oxygen"])


@pytest.mark.parametrize(("target", "floor"), [("log_metallicity", 0.87), ("carbon_to_oxygen", 0.85)])
def test_intervals_cover_truths_from_another_code(grid, spectrum, target, floor):
    precise = spectrum.between(*truths.SHARED_RANGE)
    precise = precise.replace(sigma=precise.sigma / 3)
    known = truths.prt_truths()
    found = tierra.fit_many(grid, precise, known.observed(precise, seed=0), target=target, self_test=False)
    assert found.accepted.mean() > 0.7
    assert covers(found, getattr(known, target))[found.accepted].mean() >= floor


def test_a_grid_with_c_to_o_fixed_covers(grid, spectrum):
    data = spectrum.between(*truths.SHARED_RANGE)
    known = truths.stand_in_truths("clear")[:150]
    narrow = part_of(grid, grid.parameters["carbon_to_oxygen"] == 0.458)
    found = tierra.fit_many(narrow, data, known.observed(data, seed=0), self_test=False)
    assert covers(found, known.log_metallicity)[found.accepted].mean() >= 0.87


def test_better_data_give_no_wider_interval(spectrum):
    data = spectrum.between(*truths.SHARED_RANGE)
    pairs = [
        (truths.prt_grid(), truths.stand_in_truths("clear")),
        (truths.stand_in_grid(), truths.prt_truths()),
    ]

    def width(precision, grid, known):
        precise = data.replace(sigma=data.sigma / precision)
        found = tierra.fit_many(grid, precise, known[:40].observed(precise, seed=0), self_test=False)
        return np.median(found.upper - found.lower)

    widths = [np.mean([width(precision, *pair) for pair in pairs]) for precision in (3, 10, 30)]
    assert max(widths[1:]) < 1.1 * widths[0]
