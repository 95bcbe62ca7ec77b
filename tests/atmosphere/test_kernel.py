"""The spectrum of an atmosphere, against a slow oracle and the analytic case."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import tierra
from helpers import WASP_39
from opacity_tables import write_table
from reference import transit as slow
from tierra import InputError, kernels

pytestmark = pytest.mark.filterwarnings("ignore::tierra.Notice")
RANGE = (2.85, 5.2)
K2_18 = tierra.Planet(mass=0.0272, radius=0.233, star_radius=0.444, temperature=255)


@pytest.fixture(scope="module")
def air(opacities):
    return tierra.Atmosphere(WASP_39, opacities, "free", wavelengths=RANGE)


@pytest.mark.parametrize("planet", [WASP_39, K2_18])
@pytest.mark.parametrize(("gradient", "power", "cloud"), [(0, 0, 2), (0.05, 0.5, 2), (-0.01, -0.2, -2.025)])
def test_it_agrees_with_every_g_point_along_every_ray(opacities, planet, gradient, power, cloud):
    air = tierra.Atmosphere(planet, opacities, "free", wavelengths=RANGE)

    def profiles(bars):
        ratios = {"H2O": 3e-2, "CO": 1e-3, "CO2": 1e-5, "CH4": 1e-4 * (bars / 1e-3) ** power}
        return planet.temperature * (bars / 1e-3) ** gradient, ratios

    microns, ours = kernels.transit_depths(air, *profiles(air.pressures), log_cloud_top=cloud)
    paths = {name: table.path for name, table in air.absorbers.tables.items()}
    expected = slow.transit_depths(planet, paths, microns, *profiles(slow.BARS), 10.0**cloud)
    assert np.std(ours - expected) < 0.02 * np.std(expected)


def test_the_isothermal_radius_is_the_analytic_one_above_a_deck(tmp_path):
    """R = R0 + H (0.5772 + ln tau0 + E1(tau0)), by Betremieux and Swain 2017 and Heng and Kitzmann 2017."""
    from scipy.special import exp1

    microns = np.geomspace(2, 6, 111)
    cross_section = np.geomspace(1e-25, 1e-19, 111)
    write_table(
        tmp_path / "1H2-16O__ramp.R100_2-6mu.ktable.petitRADTRANS.h5", microns, cross_section[:, None]
    )
    heavy = replace(WASP_39, mass=10)
    _, depth = tierra.Atmosphere(heavy, tmp_path, "free")(log_H2O=-3, temperature=1000, log_cloud_top=-2)
    height = 8314.46 * 1000 / (0.999 * 2.305 + 0.018) / heavy.gravity
    radius = 1.279 * 7.1492e7
    tau = 1e-3 * 1e3 / (1.380649e-23 * 1000) * cross_section * 1e-4 * np.sqrt(2 * np.pi * radius * height)
    expected = height * (np.euler_gamma + np.log(tau) + exp1(tau))
    found = np.sqrt(depth) * 0.932 * 6.957e8
    np.testing.assert_allclose(found - found[0], expected - expected[0], rtol=0.005, atol=0.02 * height)


def test_a_call_has_the_planet_s_mean_and_arrays_give_rows(air):
    microns, depth = air(temperature=900, log_H2O=-3, log_cloud_top=-1)
    assert microns[0] <= RANGE[0] < RANGE[1] <= microns[-1]
    assert depth.mean() == pytest.approx(WASP_39.depth, rel=1e-7)
    _, rows = air(temperature=np.linspace(500, 900, 37), log_H2O=[[-5], [-3]], log_cloud_top=-1)
    assert rows.shape == (2, 37, microns.size)
    np.testing.assert_allclose(rows[1, -1], depth, atol=1e-9)
    same = kernels.transit_depths(air, 900, {"H2O": 1e-3}, log_cloud_top=-1)[1]
    np.testing.assert_allclose(same, depth, atol=2e-8)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(air))(temperature=900)[1], air(temperature=900)[1]
    )


def test_a_temperature_beyond_the_usual_does_not_depend_on_earlier_calls(air, opacities):
    air(log_CO2=-4)
    fresh = tierra.Atmosphere(WASP_39, opacities, "free", wavelengths=RANGE)
    np.testing.assert_allclose(
        air(temperature=250, log_CO2=-4)[1], fresh(temperature=250, log_CO2=-4)[1], atol=1e-9
    )


def test_features_shrink_with_the_molecular_weight_down_to_a_pure_gas(air):
    pure = air(log_CO2=0, log_cloud_top=-5)[1]
    assert np.ptp(pure) > 1e-6
    sizes = [np.ptp(air(log_H2O=-3, heavy_background=share, log_cloud_top=-2)[1]) for share in (0.5, 1)]
    assert sizes[0] / sizes[1] == pytest.approx(28.0 / 15.16, rel=0.1)


def test_a_patchy_deck_lies_between_and_a_haze_has_its_slope(opacities):
    air = tierra.Atmosphere(replace(WASP_39, mass=3), opacities, "free", wavelengths=(0.6, 2))
    cloudy, patchy, clear = air(log_H2O=-3, log_cloud_top=-3, clear_fraction=[0, 0.3, 1])[1]
    assert np.std(patchy - 0.3 * clear - 0.7 * cloudy) < 0.01 * np.std(clear)
    microns, hazy = air(log_haze=-1, haze_slope=-3)
    height = 8314.46 * 1170 / 2.305 / air.planet.gravity
    assert np.polyfit(np.log(microns), np.sqrt(hazy) * 0.932 * 6.957e8, 1)[0] == pytest.approx(
        -3 * height, rel=0.02
    )


@pytest.mark.parametrize(
    ("point", "message"),
    [
        ({"log_H2O": -0.1, "log_CO2": -0.1}, "sum to 1.589"),
        ({"log_metallicity": 1}, "with free chemistry there is no log_metallicity"),
        ({"temperature": np.nan}, "temperature must be from"),
        ({"temperature": [900, 1000], "log_CO": [-3, -4, -5]}, "do not agree"),
        ({"temperature": 9000, "mass": 0.05}, "not bound"),
    ],
)
def test_an_impossible_call_is_refused(air, point, message):
    with pytest.raises(InputError, match=message):
        air(**point)


def test_coarser_models_are_the_mean_of_finer_ones(tmp_path):
    microns = np.geomspace(2.5, 5.5, 790)
    lines = 1e-22 * np.exp(np.random.default_rng(0).normal(0, 2, (790, 1)) + np.linspace(-3, 3, 16))
    write_table(tmp_path / "1H2-16O__lines.R1000_2-6mu.ktable.petitRADTRANS.h5", microns, lines)
    fine, coarse = (
        tierra.Atmosphere(WASP_39, tmp_path, "free", resolving_power=power)(log_H2O=-3)[1]
        for power in (1000, 100)
    )
    means = fine[1:781].reshape(-1, 10).mean(axis=1)
    assert np.std(coarse[1:79] - means) < 0.02 * np.std(means)
