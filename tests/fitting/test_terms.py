"""Each term of the model against its formula, and on truths that have it."""

import numpy as np
import pytest

import tierra
from helpers import (
    BARE,
    LOWER,
    UPPER,
    WAVELENGTH,
    binned,
    blackbody_star,
    observe,
    planck,
    toy_depth,
    toy_grid,
)
from tierra import kernels
from tierra.fitting.settings import SWITCHES
from tierra.fitting.terms import TERMS, TermOptions

CENTRES = (LOWER + UPPER) / 2
CLEAR = binned(toy_depth(0.7, 0.9))


def predicted(priors, **terms):
    """Return the model's spectrum at (0.7, 0.9), with these terms alone and their parameters fixed."""
    found = tierra.fit(
        toy_grid(), observe(toy_depth(0.7, 0.9)), **BARE | terms, priors=priors, effective_samples=100
    )
    return found.model.predict(np.array([[0.7, 0.9]]))[0]


def with_cloud(depth, wavelength, level, softness=1.0, slope=0.0):
    height = softness * depth.std()
    log_wavelength = np.log(wavelength) - np.log(wavelength).mean()
    floor = depth.mean() + level * depth.std() - height * slope * log_wavelength
    return height * np.logaddexp(depth / height, floor / height)


def test_each_option_has_its_term_s_name():
    assert [term.name for term in TERMS] == list(TermOptions.__annotations__)
    assert all(SWITCHES.values())


def test_the_shift():
    expected = kernels.bin_shifted(WAVELENGTH, toy_depth(0.7, 0.9), LOWER, UPPER, [0.004])[0]
    np.testing.assert_allclose(predicted({"shift": 0.004}, shift=True), expected, atol=1e-7)


def test_the_feature_scale():
    expected = CLEAR.mean() + 1.3 * (CLEAR - CLEAR.mean())
    np.testing.assert_allclose(predicted({"feature_scale": 1.3}, feature_scale=True), expected, atol=1e-8)


def test_larger_features_are_not_taken_for_more_metals():
    data = observe(0.02 + 1.3 * (toy_depth(0.5, 1) - 0.02), 1e-5)
    found = tierra.fit(toy_grid(), data, **BARE | {"feature_scale": True})
    assert found.estimate == pytest.approx(0.5, abs=0.05)
    assert found.summaries["feature_scale"]["median"] == pytest.approx(1.3, abs=0.02)
    assert tierra.fit(toy_grid(), data, **BARE).lower > 0.8


def test_the_dilution():
    np.testing.assert_allclose(predicted({"dilution": 0.03}, dilution=True), CLEAR / 1.03, atol=1e-8)


@pytest.mark.parametrize(
    ("level", "softness", "slope"), [(-0.5, 1, 0), (0.5, 0.2, 0), (-1, 2, 4), (-14, 1, 0)]
)
def test_the_cloud_its_softness_and_the_haze(level, softness, slope):
    found = predicted({"cloud_level": level, "cloud_softness": softness, "haze_slope": slope}, cloud=True)
    np.testing.assert_allclose(found, with_cloud(CLEAR, CENTRES, level, softness, slope), atol=1e-8)


def test_a_haze_is_fitted_only_with_data_below_two_microns():
    data = observe(toy_depth(0.5, 1), 1e-5)
    hazy = data.replace(depth=with_cloud(data.depth, CENTRES, level=0.0, slope=2.5))
    source = toy_grid()
    bluer = tierra.Grid(source.parameters, WAVELENGTH / 2, [source.model(at)[1] for at in range(12)])
    options = BARE | {"cloud": True}
    found = tierra.fit(bluer, hazy.replace(lower=LOWER / 2, upper=UPPER / 2), **options)
    assert found.summaries["haze_slope"]["median"] == pytest.approx(2.5, abs=0.2)
    assert "haze_slope" not in tierra.fit(source, hazy, **options).summaries


def test_spots_and_faculae():
    priors = {
        "spot_fraction": 0.1,
        "spot_temperature": 4110,
        "facula_fraction": 0.2,
        "facula_temperature": 5890,
    }
    flux = 0.7 + (0.1 * planck(4110, CENTRES) + 0.2 * planck(5890, CENTRES)) / planck(5300, CENTRES)
    np.testing.assert_allclose(predicted(priors, star=blackbody_star()), CLEAR / flux, rtol=3e-5)


@pytest.mark.parametrize(("kind", "kelvins", "other"), [("spot", 4100, "facula"), ("facula", 6000, "spot")])
def test_the_stellar_term_finds_a_spot_or_a_facula(kind, kelvins, other):
    contrast = 1 - planck(kelvins, WAVELENGTH) / planck(5300, WAVELENGTH)
    data = observe(toy_depth(0.5, 1) / (1 - 0.2 * contrast), 2e-6)
    priors = {f"{kind}_temperature": kelvins, f"{other}_fraction": 0, f"{other}_temperature": 5300}
    found = tierra.fit(toy_grid(), data, **BARE, star=blackbody_star(), priors=priors)
    assert found.estimate == pytest.approx(0.5, abs=0.01)
    assert found.summaries[f"{kind}_fraction"]["median"] == pytest.approx(0.2, abs=0.01)
    assert "no_model_fits" in tierra.fit(toy_grid(), data, **BARE | {"dilution": True}).reasons


def test_the_band_needs_the_discrepancy():
    assert "band" in [term.name for term in tierra.Settings().terms]
    assert "band" not in [term.name for term in tierra.Settings(discrepancy=False).terms]
