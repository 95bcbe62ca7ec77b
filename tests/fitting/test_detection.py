import numpy as np
import pytest
from scipy.stats import multivariate_normal

import tierra
from helpers import LOWER, UPPER, WAVELENGTH, observe, toy_depth, toy_grid, with_band
from reference import kernels as oracle
from tierra.fitting.terms import TERMS

NOTHING = {term.name: False for term in TERMS if term.default}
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
