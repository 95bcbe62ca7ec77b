from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal

import tierra
from helpers import (
    LOWER,
    UPPER,
    WASP_39,
    WAVELENGTH,
    in_memory,
    observe,
    part_of,
    toy_depth,
    toy_grid,
    with_band,
)
from reference import kernels as oracle
from tierra.fitting.settings import SWITCHES

NOTHING = dict.fromkeys(SWITCHES, False)
BAND = 4e-4 * np.exp(-0.5 * (np.log(WAVELENGTH / 3.9) / 0.012) ** 2)


def single(depth):
    return tierra.Grid({}, WAVELENGTH, depth[None])


def test_two_models_without_nuisances_give_the_likelihood_ratio():
    models = [toy_depth(0.5, 1) + BAND / 4, toy_depth(0.5, 1)]
    spectrum = observe(models[0])
    # A very wide Gaussian stands for the free offset.
    noise = multivariate_normal(cov=np.diag(spectrum.sigma**2) + 1e-2**2)
    binned = [np.ravel(oracle.bin_shifted(WAVELENGTH, model, LOWER, UPPER, [0])) for model in models]
    expected = noise.logpdf(spectrum.depth - binned[0]) - noise.logpdf(spectrum.depth - binned[1])
    found = tierra.compare(*map(single, models), spectrum, **NOTHING)
    assert found.log_bayes_factor == pytest.approx(expected, abs=0.1)
    assert found.contributions.sum() == pytest.approx(expected, abs=0.1)


def test_a_band_is_found_where_it_is_and_not_when_it_is_absent():
    grid = toy_grid()
    with_it = with_band(grid, 3.9)
    present = tierra.compare(with_it, grid, observe(toy_depth(0.5, 1) + BAND))
    assert 3 < present.log_bayes_factor < present.log_bayes_factor_without_discrepancy
    assert present.log_bayes_factor_error < 0.3
    low, high = present.driving_ranges[0]
    assert 3.6 < low < 3.9 < high < 4.2
    assert "evidence for it" in str(present)
    assert tierra.compare(with_it, grid, observe(toy_depth(0.5, 1))).log_bayes_factor < 0


def test_the_sides_may_be_swapped_and_need_no_target():
    models = [toy_depth(0.5, other) + BAND for other in (0, 1, 2)]
    untargeted = tierra.Grid({"kind": ["a", "b", "c"]}, WAVELENGTH, models)
    sides = (untargeted, toy_grid())
    spectrum = observe(models[1])
    options = {"priors": {"log_metallicity": 0.5}}
    forward = tierra.compare(*sides, spectrum, **options).log_bayes_factor
    assert forward > 3
    assert tierra.compare(*sides[::-1], spectrum, **options).log_bayes_factor == pytest.approx(
        -forward, abs=0.3
    )


def test_wasp_39_b_has_carbon_dioxide_and_no_methane(reference_data):
    def model(suffix):
        table = np.loadtxt(reference_data / f"published/scchimera/ScCHIMERA_MODEL{suffix}.txt")
        return tierra.Grid({}, *table.T)

    spectrum = tierra.read_spectrum(
        reference_data / "published/spectra/FIREFLy_transit_spectrum.txt"
    ).between(3.02, 5.3)
    assert tierra.compare(model(""), model("_noCO2"), spectrum).log_bayes_factor > 10
    assert abs(tierra.compare(model(""), model("_noCH4"), spectrum).log_bayes_factor) < 2


def test_a_narrower_side_gains_nothing_by_it():
    wide = toy_grid(np.linspace(-1, 9, 41), np.linspace(0, 10, 21))
    z, other = wide.parameters.values()
    narrow = with_band(part_of(wide, (abs(z - 0.5) < 0.3) & (abs(other - 1) < 0.6)), 3.9, (0, 1e-5, 2e-5))
    sliced = with_band(part_of(wide, (z == 0.5) & (other == 1)), 3.9, (0, 1e-5, 2e-5))
    for with_it in (narrow, sliced):
        found = tierra.compare(with_it, wide, observe(toy_depth(0.5, 1)))
        assert abs(found.log_bayes_factor) < 0.6
        assert [difference.name for difference in found.differences] == ["height"]


def test_an_axis_that_alone_sets_the_sides_apart_is_what_is_tested():
    grid = toy_grid()
    found = tierra.compare(grid, part_of(grid, grid.parameters["other"] == 0), observe(toy_depth(0.5, 2)))
    assert found.log_bayes_factor > 3
    assert "Tested: other (uniform 0 to 2 with it, fixed at 0 without)" in str(found)


def test_sides_for_other_planets_or_ranges_are_refused():
    def for_planet(planet):
        return tierra.Grid(toy_grid().parameters, *in_memory(toy_grid()), planet=planet)

    data = observe(toy_depth(0.5, 1))
    with pytest.raises(tierra.InputError, match="different planets, with a mass of 0.28 and of 0.56"):
        tierra.compare(for_planet(WASP_39), for_planet(replace(WASP_39, mass=0.56)), data)
    with pytest.raises(tierra.InputError, match="share no range of log_metallicity"):
        tierra.compare(toy_grid((-1, 0)), toy_grid((1, 2)), data)


def test_it_says_why_the_loser_fails():
    heavier = toy_grid(depth=lambda z, other: 0.02 + (toy_depth(z, other) - 0.02) / 2.5)
    found = tierra.compare(toy_grid(), heavier, observe(toy_depth(0.5, 1)))
    assert "feature_size_far_from_grid" in found.faults_of_loser
    assert "wrong mass" in str(found)


def test_it_shows_a_rejection_that_the_cloud_would_hide():
    flat = np.full(WAVELENGTH.size, 0.02)
    found = tierra.compare(single(toy_depth(0.5, 1)), single(flat), observe(flat))
    assert abs(found.log_bayes_factor) < 5
    assert found.chi2_as_given[0] > 1000 > 60 > found.chi2_as_given[1]
    assert "does not test the models as they stand" in str(found)
    assert "free absorption band" in str(found)
