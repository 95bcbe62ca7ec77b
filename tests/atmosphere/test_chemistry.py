"""The tabulated chemistry and what the kernel does with it."""

from dataclasses import replace

import numpy as np
import pytest

import tierra
from helpers import WASP_39
from tierra.atmosphere.columns import BARS, Recipe
from tierra.atmosphere.gases import SOLAR, atoms_in, molar_mass

SPECIES = [
    "H2O",
    "CO",
    "CO2",
    "CH4",
    "NH3",
    "H2S",
    "SO2",
    "HCN",
    "C2H2",
    "OCS",
    "Na",
    "K",
    "SiO",
    "H2",
    "He",
    "N2",
    "H",
]
MILLIBAR = 12


def column(**values):
    found = Recipe(SPECIES, 1.0, True).columns(
        {name: np.array([value], float) for name, value in values.items()}
    )
    return {gas: ratios[0] for gas, ratios in found.ratios.items()} | {"mass": found.molar_masses[0]}


def equilibrium(z, ratio, kelvin, **more):
    return column(log_metallicity=z, carbon_to_oxygen=ratio, temperature=kelvin, **more)


def test_between_its_nodes_the_table_is_what_cantera_solves():
    from tools import tabulate_chemistry as tool

    rng = np.random.default_rng(0)
    misses = []
    for z, ratio, kelvin, level in rng.uniform([-1, 0.1, 400, 6], [3, 0.72, 2800, 21], (40, 4)):
        solved, _ = tool.solve(tool.elements_of(z, ratio), kelvin, BARS[int(level)], np.zeros(5))
        ours = equilibrium(z, ratio, kelvin)
        assert ours["mass"][int(level)] == pytest.approx(np.exp(solved[-1]), rel=0.03)
        for gas in ("H2O", "CO", "CO2", "CH4", "NH3", "H2S"):
            if (expected := solved[tool.STORED.index(gas)]) > np.log(1e-9):
                misses.append(abs(np.log(ours[gas][int(level)]) - expected) / np.log(10))
    assert np.median(misses) < 0.01
    assert max(misses) < 0.15


@pytest.mark.parametrize("z", [0, 2])
def test_the_gas_sums_to_one_and_keeps_its_elements_but_for_the_silicate(z):
    found = {gas: ratios[MILLIBAR] for gas, ratios in equilibrium(z, 0.5, 900).items()}
    mass = found.pop("mass")
    atoms = {element: sum(atoms_in(gas)[element] * x for gas, x in found.items()) for element in "HCO"}
    assert sum(found.values()) == pytest.approx(1, abs=0.015)
    assert mass == pytest.approx(sum(molar_mass(gas) * x for gas, x in found.items()), rel=0.05)
    both = 10**z * (SOLAR["C"] + SOLAR["O"])
    assert atoms["C"] / atoms["H"] == pytest.approx(both / 3, rel=0.03)
    assert atoms["O"] / atoms["H"] == pytest.approx(both * 2 / 3 - 3 * 10**z * SOLAR["Si"], rel=0.03)


def test_at_one_bar_methane_gives_way_to_carbon_monoxide_near_1130_kelvin():
    ratios = [equilibrium(0, 0.55, kelvin) for kelvin in (1050, 1250)]
    assert [found["CO"][21] > found["CH4"][21] for found in ratios] == [False, True]


def test_metal_rich_gas_makes_sulphur_dioxide_and_cool_gas_loses_its_alkalis():
    assert 1e-5 < equilibrium(3, 0.3, 1100)["SO2"][6] < 1e-2
    assert equilibrium(0, 0.5, 1300)["Na"][MILLIBAR] == pytest.approx(1.7 * SOLAR["Na"], rel=0.1)
    assert equilibrium(0, 0.5, 600)["Na"][MILLIBAR] < 1e-10


def test_water_that_froze_out_below_does_not_return():
    found = equilibrium(2, 0.5, 200, temperature_gradient=0.1)
    # The vapour pressure over ice at 200 K is 0.163 Pa (Murphy and Koop 2005).
    assert equilibrium(2, 0.5, 200)["H2O"][0] == pytest.approx(0.163e-5 / 10, rel=0.05)
    assert np.all(np.diff(found["H2O"]) >= 0)
    assert found["H2O"][0] < 1e-4


def test_a_quenched_gas_keeps_the_deep_molecules_and_a_loss_takes_only_the_fragile():
    deep = equilibrium(1, 0.5, 1500)
    quenched = equilibrium(1, 0.5, 600, quench_temperature=1500)
    np.testing.assert_allclose(quenched["CO"] + quenched["CO2"], deep["CO"][-1] + deep["CO2"][-1], rtol=1e-3)
    np.testing.assert_allclose(quenched["CH4"], deep["CH4"][-1], rtol=1e-3)
    constants = [
        one["CO2"] * one["H2"] / (one["CO"] * one["H2O"]) for one in (quenched, equilibrium(1, 0.5, 1000))
    ]
    assert constants[0][MILLIBAR] == pytest.approx(constants[1][MILLIBAR], rel=0.05)
    assert quenched["Na"][MILLIBAR] < 1e-10
    lost = equilibrium(1, 0.5, 600, quench_temperature=1500, log_loss_pressure=-2)
    assert lost["CH4"][MILLIBAR] / quenched["CH4"][MILLIBAR] == pytest.approx(1 / 101, rel=1e-3)
    np.testing.assert_allclose(lost["H2O"], quenched["H2O"])


def test_a_free_gas_has_its_ratio_and_the_others_keep_their_proportions():
    plain = equilibrium(1, 0.5, 700)
    found = equilibrium(1, 0.5, 700, log_CH4=-1)
    np.testing.assert_allclose(found["CH4"], 0.1, rtol=1e-5)
    np.testing.assert_allclose(found["H2O"] / found["H2"], plain["H2O"] / plain["H2"], rtol=1e-5)
    assert found["mass"][MILLIBAR] == pytest.approx(1.604 + 0.9 * plain["mass"][MILLIBAR], rel=0.02)


@pytest.mark.filterwarnings("ignore::tierra.Notice")
def test_only_a_hot_planet_has_the_hydrogen_ion(opacities):
    assert "H-" not in tierra.Atmosphere(WASP_39, opacities).gases
    assert "H-" in tierra.Atmosphere(replace(WASP_39, temperature=2300), opacities).gases
