"""The adapter, on tiny tables. Nothing here may reach the network."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import tierra
from benchmarks import truths
from helpers import WASP_39
from opacity_tables import GASES, cross_section
from tierra import InputError, Notice
from tierra.forward import chemistry

pytestmark = pytest.mark.filterwarnings("ignore::tierra.Notice")
PLANET = "mass=0.28,radius=1.279,star_radius=0.932,temperature=1170"
POINT = {"log_metallicity": 1, "carbon_to_oxygen": 0.5, "temperature": 1000}


def adapter(folder, **options):
    return tierra.PetitRadtrans(WASP_39, wavelengths=(2.85, 5.2), opacities=folder, **options)


def test_the_radius_rises_by_a_scale_height_for_each_e_fold_of_opacity(input_data):
    model = adapter(input_data, without=["CO", "CO2", "CH4"])
    wavelength, depth = model(**POINT)
    assert wavelength[0] <= 2.85
    assert wavelength[-1] >= 5.2
    assert depth.mean() == pytest.approx(WASP_39.depth, rel=1e-9)
    strong = wavelength < 3.4
    inverse_radius = 1 / (np.sqrt(depth[strong]) * 0.932 * 6.957e8)
    slope = np.polyfit(np.log(cross_section("H2O", wavelength[strong])), inverse_radius, 1)[0]
    molar_mass = chemistry.equilibrium(1, 0.5, 1000).mean_molar_mass[30]
    assert -slope == pytest.approx(8314.46 * 1000 / molar_mass / (0.28 * 1.2668653e17), rel=0.03)


def test_the_chemistry_keeps_the_ratio_and_the_sum_of_carbon_and_oxygen(input_data):
    def moles(ratio):
        fractions = chemistry.equilibrium(0, ratio, 2000).mass_fractions
        return {gas: fractions[gas][-1] / GASES[gas][1] for gas in ("CO", "H2O")}

    assert moles(0.2)["CO"] / moles(0.5)["CO"] == pytest.approx((0.2 / 1.2) / (0.5 / 1.5), rel=0.01)
    assert moles(1.2)["H2O"] < 0.05 * moles(0.5)["H2O"]


def test_a_free_gas_has_its_mixing_ratio_and_the_fractions_still_sum_alike(input_data):
    plain = chemistry.equilibrium(1, 0.5, 700)
    column = plain.with_gas("CH4", 0.01, 16.04)
    np.testing.assert_allclose(column.mass_fractions["CH4"] * column.mean_molar_mass / 16.04, 0.01)
    np.testing.assert_allclose(
        sum(column.mass_fractions.values()), sum(plain.mass_fractions.values()), rtol=1e-3
    )


def test_a_free_gas_a_gas_left_out_and_a_cloud_each_change_their_own_part(input_data):
    def height(microns, model, **point):
        wavelength, depth = model(**POINT | point)
        return np.interp(microns, wavelength, depth) - np.interp(2.9, wavelength, depth)

    free = adapter(input_data, free="so2", cloud_top=True)
    assert list(free.axes)[3:] == ["log_cloud_top", "log_SO2"]
    assert height(4.05, free, log_SO2=-4) > height(4.05, free, log_SO2=-9) + 3e-4
    assert height(4.35, adapter(input_data, without="CO2")) < height(4.35, adapter(input_data)) - 3e-4
    assert height(3.9, free, log_cloud_top=-4) > height(3.9, free, log_cloud_top=1) + 3e-4


def test_missing_gases_are_named_and_never_fetched(input_data, tmp_path):
    folder = shutil.copytree(input_data, tmp_path / "input_data")
    lines = folder / "opacities/lines/correlated_k"
    (lines / "CO2/12C-16O2").rename(lines / "CO2/misplaced")
    with pytest.warns(Notice, match="lack CO2, NH3, H2S, HCN, H2--H2, H2--He"):
        model = adapter(tmp_path)
    assert list(model.provenance["opacities"]) == ["H2O", "CH4", "CO"]
    for options, message in (
        ({"without": "SO2"}, "equilibrium makes no SO2"),
        ({"without": "CO2"}, "no opacity table of 'CO2'"),
        ({"free": "CO", "without": "co"}, "both"),
    ):
        with pytest.raises(InputError, match=message):
            adapter(folder, **options)
    with pytest.raises(InputError, match="covers only"):
        tierra.PetitRadtrans(WASP_39, (1, 5), folder)
    with pytest.raises(InputError, match="holds no k-table"):
        adapter(lines)


def test_without_a_folder_it_says_first_that_it_will_download(input_data):
    with pytest.warns(Notice, match="will download any table of H2O, CO, CO2"):
        adapter(None)


def test_the_command_writes_the_planet_the_versions_and_the_hashes(input_data, tmp_path, command):
    axes = (
        "--axis log_metallicity=0:2:3 --axis carbon_to_oxygen=0.5 --axis temperature=900,1100 --without CO2"
    )
    words = ("grid", "--planet", PLANET, "--range", "2.85:5.2", "--opacities", input_data, *axes.split())
    status, printed = command(*words, "--output", tmp_path / "grid.nc")
    assert status == 0
    assert "lack NH3" in printed
    grid = tierra.read_grid(tmp_path / "grid.nc")
    assert grid.planet == WASP_39
    assert grid.fixed == {"carbon_to_oxygen": 0.5}
    assert grid.provenance["codes"]["petitRADTRANS"].startswith("3.")
    assert len(grid.provenance["opacities"]["H2O"]["sha256"]) == 64
    expected = adapter(input_data, without="CO2")(1, 0.5, 1100)
    np.testing.assert_allclose(grid.model(3), expected, rtol=1e-9)
    assert "the axes are" in command(*words, "--axis", "mass=1,2", "--output", tmp_path / "other.nc")[1]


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
    model.planet = replace(WASP_39, mass=0.5)
    assert np.ptp(tierra.compute_grid(model, axes).model(0)[1]) < 0.7 * np.ptp(first.model(0)[1])
