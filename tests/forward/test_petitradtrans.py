"""The adapter, on tiny tables. Nothing here may reach the network."""

from dataclasses import replace

import numpy as np
import pytest

import tierra
from benchmarks import truths
from helpers import WASP_39
from opacity_tables import cross_section
from tierra import Notice

pytestmark = pytest.mark.filterwarnings("ignore::tierra.Notice")
POINT = {"log_metallicity": 1, "carbon_to_oxygen": 0.5, "temperature": 1000}


def adapter(folder, planet=WASP_39, **options):
    return tierra.PetitRadtrans(planet, wavelengths=(2.85, 5.2), opacities=folder, **options)


def test_the_radius_rises_by_a_scale_height_for_each_e_fold_of_opacity(input_data):
    model = adapter(input_data, without=["CO", "CO2", "CH4"])
    wavelength, depth = model(**POINT)
    assert wavelength[0] <= 2.85
    assert wavelength[-1] >= 5.2
    assert depth.mean() == pytest.approx(WASP_39.depth, rel=1e-9)
    strong = wavelength < 3.4
    inverse_radius = 1 / (np.sqrt(depth[strong]) * 0.932 * 6.957e8)
    slope = np.polyfit(np.log(cross_section("H2O", wavelength[strong])), inverse_radius, 1)[0]
    molar_mass = model.atmosphere.columns_at(POINT, model.atmosphere.recipe)[0].molar_masses[0, 12]
    assert -slope == pytest.approx(8314.46 * 1000 / molar_mass / (0.28 * 1.2668653e17), rel=0.03)


def test_a_free_gas_a_gas_left_out_and_a_cloud_each_change_their_own_part(input_data):
    def height(microns, model, **point):
        wavelength, depth = model(**POINT | point)
        return np.interp(microns, wavelength, depth) - np.interp(2.9, wavelength, depth)

    free = adapter(input_data, free="so2", cloud_top=True)
    assert list(free.axes)[3:] == ["log_cloud_top", "log_SO2"]
    assert height(4.05, free, log_SO2=-4) > height(4.05, free, log_SO2=-9) + 3e-4
    assert height(4.35, adapter(input_data, without="CO2")) < height(4.35, adapter(input_data)) - 3e-4
    assert height(3.9, free, log_cloud_top=-4) > height(3.9, free, log_cloud_top=1) + 3e-4


@pytest.mark.parametrize("chemistry", ["free", "equilibrium"])
@pytest.mark.parametrize(
    "values", [(0.0272, 0.233, 0.444, 255), (0.096, 0.93, 0.67, 744), (0.69, 1.38, 1.16, 1450)]
)
def test_the_kernel_agrees_with_it(input_data, opacities, chemistry, values):
    planet = tierra.Planet(**dict(zip(("mass", "radius", "star_radius", "temperature"), values, strict=True)))
    air = tierra.Atmosphere(planet, opacities, chemistry, wavelengths=(2.85, 5.2))
    rng = np.random.default_rng(0)
    points = {
        "temperature": planet.temperature * rng.uniform(0.7, 1.2, 5),
        "temperature_gradient": rng.uniform(-0.03, 0.15, 5),
        "log_cloud_top": [2, 2, -1, -2.5, -3],
        "clear_fraction": [0, 0, 0, 0, 0.4],
        "log_haze": [-9, -1, -9, -9, -9],
    }
    if chemistry == "free":
        points |= {f"log_{gas}": rng.uniform(-7, -1.5, 5) for gas in air.gases}
    else:
        points |= {"log_metallicity": rng.uniform(-1, 3, 5), "log_loss_pressure": rng.uniform(-7, -3, 5)}
    theirs = adapter(opacities, planet, chemistry=chemistry)(**points)[1]
    misses = np.std(air(**points)[1] - theirs, axis=1) / np.std(theirs, axis=1)
    assert np.median(misses) < 0.02
    assert misses.max() < 0.06


def test_the_hydrogen_ion_agrees_with_it(input_data, opacities):
    planet = tierra.Planet(mass=1.157, radius=1.753, star_radius=1.458, temperature=2334)
    point = {"temperature": 2800, "log_metallicity": 1}
    ours, without = (
        tierra.Atmosphere(planet, opacities, "equilibrium", wavelengths=(0.7, 5), without=left_out)(**point)[
            1
        ]
        for left_out in ((), "H-")
    )
    theirs = tierra.PetitRadtrans(planet, (0.7, 5), opacities)(**point)[1]
    assert np.std(ours - theirs) < 0.1 * np.std(without - theirs)


def test_the_features_are_those_of_an_independent_grid(input_data, reference_data):
    model = adapter(reference_data / "opacities/input_data")
    theirs = truths.prt_grid()
    misses = []
    for at in np.flatnonzero(theirs.parameters["carbon_to_oxygen"] <= 0.6)[::13]:
        wavelength, depth = theirs.model(at)
        ours = np.interp(
            wavelength, *model(**{name: values[at] for name, values in theirs.parameters.items()})
        )
        misses.append(np.std(ours - depth) / np.std(depth))
    assert np.sqrt(np.mean(np.square(misses))) < 0.1


def test_its_nodes_outlive_a_failed_write_and_serve_no_other_planet(input_data):
    axes = {name: [value] for name, value in POINT.items()} | {"temperature": [910, 1110]}
    model = adapter(input_data)
    first = tierra.compute_grid(model, axes)
    with pytest.warns(Notice, match="2 of 2 nodes were kept"):
        assert tierra.compute_grid(adapter(input_data), axes).fingerprint() == first.fingerprint()
    model = adapter(input_data, replace(WASP_39, mass=0.5))
    assert np.ptp(tierra.compute_grid(model, axes).model(0)[1]) < 0.7 * np.ptp(first.model(0)[1])
