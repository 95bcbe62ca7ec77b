"""An atmosphere in place of a grid: in fits, on the command line and in what is written."""

import json
import shutil
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import tierra
from helpers import WASP_39, covers
from tierra import InputError, kernels
from tierra.fitting.inputs.problem import set_up
from tierra.fitting.model_error import MULTIPLES
from tierra.fitting.posterior import sampling
from tierra.fitting.sources.atmosphere import resolving_power_for
from tierra.planet import EARTH_MASS, EARTH_RADIUS, planet_of
from tierra.report import methods

pytestmark = pytest.mark.filterwarnings("ignore::tierra.Notice")
PLANET = "mass=0.28,radius=1.279,star_radius=0.932,temperature=1170"
EDGES = np.geomspace(2.9, 5.15, 47)
QUICK = {"effective_samples": 200, "model_error": 0}
TRUTH = {"temperature": 950, "log_H2O": -2.5, "log_CO": -2.5, "log_CO2": -4.5, "log_cloud_top": -1}
REPORTED = [
    "log_metallicity",
    "carbon_to_oxygen",
    "log_H2O",
    "log_SO2",
    "mean_molecular_weight",
    "temperature",
    "log_cloud_top",
]


def observed(air, sigma=3e-5, edges=EDGES, **truth):
    depth = kernels.bin_shifted(*air(**truth), edges[:-1], edges[1:], 0)[0]
    return tierra.Spectrum(
        edges[:-1], edges[1:], depth + sigma * kernels.standard_normal(depth.size, seed=0), sigma
    )


@pytest.fixture(scope="module")
def air(opacities):
    return tierra.Atmosphere(WASP_39, opacities, "free", "H2O,CO,CO2,SO2", (2.9, 5.15))


@pytest.fixture(scope="module")
def data(air):
    return observed(air, **TRUTH)


@pytest.fixture(scope="module")
def found(air, data):
    return tierra.fit(air, data, **QUICK)


def test_free_abundances_and_what_follows_from_them_are_recovered(found):
    assert found.decision == "conditional_accept"
    hydrogen = 2 * 0.9937 / 1.17 + 2 * 10**-2.5
    expected = TRUTH | {
        "log_metallicity": np.log10((3 * 10**-2.5 + 3 * 10**-4.5) / hydrogen / 7.59e-4),
        "carbon_to_oxygen": 0.5,
        "mean_molecular_weight": 2.305 * 0.9937 + 46 * 10**-2.5,
    }
    for name, truth in expected.items():
        low, high = np.quantile(found.samples[name], [0.005, 0.995])
        assert low < truth < high, name
    assert found.intervals["log_CO2"].constraint == "measurement"
    assert found.intervals["log_SO2"].constraint == "upper_limit"
    samples = {name: values[5] for name, values in found.samples.items()}
    carbon = 10 ** samples["log_CO"] + 10 ** samples["log_CO2"]
    oxygen = carbon + 10 ** samples["log_CO2"] + 10 ** samples["log_H2O"] + 2 * 10 ** samples["log_SO2"]
    assert samples["carbon_to_oxygen"] == pytest.approx(carbon / oxygen, rel=1e-3)


def test_the_fit_s_spectrum_is_the_call_s(found, air):
    source = found.posterior.problem.source
    point = dict(zip(found.model.predictor.columns, found.best.point, strict=True))
    values = {item.name: max(point[item.name], item.low) for item in source.parameters}
    same = tierra.Atmosphere(WASP_39, air.folder.path, "free", air.gases, EDGES[[0, -1]])
    expected = kernels.bin_shifted(*same(**values), EDGES[:-1], EDGES[1:], 0)[0]
    np.testing.assert_allclose(
        source.predictor.predict(np.array([[*values.values()]]))[0], expected, atol=2e-8
    )


def test_ratios_never_sum_above_one_and_the_evidence_allows_for_that(air):
    flat = tierra.Spectrum(EDGES[:-1], EDGES[1:], np.full(46, WASP_39.depth), 0.5)
    priors = {"log_H2O": (-0.5, 0), "log_CO2": (-0.5, 0), "log_CO": -12, "log_SO2": -12}
    found = tierra.fit(air, flat, priors=priors, **QUICK)
    assert 0.98 < np.max(10 ** found.samples["log_H2O"] + 10 ** found.samples["log_CO2"]) <= 1.0001
    assert found.log_evidence == pytest.approx(found.flat_log_evidence, abs=0.25)
    with pytest.raises(InputError, match="sum to one or less"):
        tierra.fit(air, flat, priors={"log_H2O": -0.1, "log_CO2": -0.1})


def test_what_keeps_the_width_of_its_default_prior_is_unconstrained(opacities, data):
    air = tierra.Atmosphere(WASP_39, opacities, "equilibrium", "H2O,CO2")
    found = tierra.fit(air, data.replace(sigma=0.01), **QUICK)
    assert found.samples["log_metallicity"].mean() == pytest.approx(0.71, abs=0.2)
    constraints = {found.intervals[name].constraint for name in ("log_metallicity", "temperature", "mass")}
    assert constraints == {"unconstrained"}


@pytest.mark.parametrize("chemistry", ["free", "equilibrium", "quenched", "either"])
def test_every_chemistry_reports_the_same_quantities_and_each_can_be_the_target(opacities, data, chemistry):
    air = tierra.Atmosphere(WASP_39, opacities, chemistry, "H2O,CO,CO2,SO2")
    found = tierra.fit(air, data, target="mean_molecular_weight", **QUICK)
    assert found.intervals.keys() >= set(REPORTED)
    assert found.interval == found.intervals["mean_molecular_weight"]
    assert 2.3 < found.estimate < 3
    paragraph = " ".join(methods.paragraph(found).split())
    phrases = {
        "either": "was either in chemical equilibrium or",
        "free": "of its own",
        "equilibrium": "was in chemical equilibrium",
        "quenched": "was quenched",
    }
    assert [kind for kind, phrase in phrases.items() if phrase in paragraph] == [chemistry]
    assert "rough stand-ins" in paragraph
    assert "grid" not in paragraph
    methods.bibliography(paragraph)


def test_many_fits_are_the_same_in_other_processes_and_a_forecast_runs(opacities, data):
    air = tierra.Atmosphere(WASP_39, opacities, "equilibrium", "H2O,CO,CO2")
    truths = np.linspace(0, 2, 6)
    depths = kernels.bin_shifted(*air(log_metallicity=truths), EDGES[:-1], EDGES[1:], 0)[:, 0]
    here = tierra.fit_many(air, data, depths, model_error=0)
    assert covers(here, truths).sum() >= 5
    with ProcessPoolExecutor(1) as pool:
        there = tierra.fit_many(air, data, depths, model_error=0, executor=pool)
    np.testing.assert_array_equal(here.lower, there.lower)
    held = {
        "log_cloud_top": 1,
        "log_haze": -6,
        "haze_slope": -4,
        "clear_fraction": 0,
    }
    widths = tierra.forecast(
        air, data, {"log_metallicity": 1}, (1, 4), trials=10, priors=held, model_error=0, discrepancy=False
    ).width
    assert widths[1] < widths[0]


def test_a_line_spread_function_smooths_the_model(air, data):
    [sharp], [smooth] = (
        set_up([air], spectrum, tierra.Settings(), None)
        for spectrum in (data, data.replace(resolving_power=30))
    )
    assert np.ptp(smooth.mean_spectrum) < 0.97 * np.ptp(sharp.mean_spectrum)


@pytest.mark.parametrize(
    ("bins", "sigma", "power"), [(30, 1e-5, 100), (340, 2e-4, 200), (340, 2e-5, 400), (340, 2e-3, 100)]
)
def test_the_resolving_power_follows_the_bins_and_the_noise(air, bins, sigma, power):
    [problem] = set_up(
        [air], observed(air, sigma, np.geomspace(2.9, 5.15, bins + 1)), tierra.Settings(), None
    )
    assert resolving_power_for(problem.data, WASP_39) == power


def test_an_unknown_mass_is_fitted(air, data):
    unknown = tierra.Atmosphere(replace(WASP_39, mass=None), air.folder.path, "free", air.gases)
    found = tierra.fit(
        unknown,
        data,
        target="mass",
        priors=TRUTH | {"heavy_background": 0, "temperature_gradient": 0, "dilution": 0},
        **QUICK,
    )
    assert found.lower < 0.28 < found.upper < 0.35
    assert "an unknown mass" in " ".join(methods.paragraph(found).split())


def test_the_command_fits_rivals_drops_bins_beyond_the_tables_and_replays(opacities, data, tmp_path, command):
    folder = shutil.copytree(opacities, tmp_path / "tables")
    rows = np.column_stack([data.lower, data.upper, data.depth, data.sigma])
    beyond = [15, 15.2, WASP_39.depth, 1e-4]
    np.savetxt(tmp_path / "data.txt", [*rows, beyond], header="wave_low wave_high depth error", comments="")
    options = "--gases H2O,CO2 --gases CO --chemistry free --chemistry equilibrium --effective-samples 100"
    words = ("--planet", PLANET, "--opacities", folder, "--spectrum", tmp_path / "data.txt", *options.split())
    status, printed = command("fit", *words, "--no-figures", "--output", tmp_path / "out")
    assert status == 0
    assert "1 of its bins are left out" in printed
    assert "log_H2O" in printed
    result = json.loads((tmp_path / "out/result.json").read_text())
    assert result["grids"].keys() == {"free chemistry", "equilibrium"}
    assert "every value" in tierra.replay(tmp_path / "out")["checked"]
    [water] = folder.glob("1H2-16O*")
    water.write_bytes(water.read_bytes() + b"\0")
    with pytest.raises(InputError, match="1H2-16O.* does not match its hash"):
        tierra.replay(tmp_path / "out")
    assert "needs --planet" in command("fit", *words[2:], "--output", tmp_path / "other")[1]


def test_the_grid_command_computes_with_the_kernel(opacities, tmp_path, command):
    axes = (
        "--axis log_metallicity=0:2:3 --axis carbon_to_oxygen=0.5 --axis temperature=900,1100 --without CO2"
    )
    words = ("grid", "--planet", PLANET, "--range", "2.85:5.2", "--opacities", opacities, *axes.split())
    status, printed = command(*words, "--output", tmp_path / "grid.nc")
    assert status == 0
    assert "lack HCN, C2H2" in printed
    grid = tierra.read_grid(tmp_path / "grid.nc")
    assert (grid.planet, grid.fixed) == (WASP_39, {"carbon_to_oxygen": 0.5})
    assert len(grid.provenance["opacities"]["H2O"]["sha256"]) == 64
    air = tierra.Atmosphere(WASP_39, opacities, "equilibrium", wavelengths=(2.85, 5.2), without="CO2")
    np.testing.assert_allclose(grid.model(3), air(log_metallicity=1, carbon_to_oxygen=0.5, temperature=1100))
    assert "the axes are" in command(*words, "--axis", "tint=1,2", "--output", tmp_path / "other.nc")[1]


@pytest.mark.parametrize(
    "text",
    ["mass=8.6earth,radius=2.6earth", "Mass = 8.6 M_earth; radius = 2.6 Re", "mass=8.6Me radius=2.6R⊕"],
)
def test_a_planet_in_earth_units(text):
    planet = planet_of(f"{text},star_radius=0.44,temperature=255K")
    assert [planet.mass, planet.radius] == pytest.approx([8.6 / 317.83, 2.6 / 11.209], rel=1e-4)


def test_a_planet_by_its_gravity_a_limit_or_no_mass_and_around_a_white_dwarf():
    rest = "radius=1earth,star_radius=0.3,temperature=500"
    assert planet_of(f"gravity=9.798,{rest}").mass == pytest.approx(EARTH_MASS, rel=1e-3)
    low, high = planet_of(f"mass=unknown,{rest}").possible_masses
    assert low < 0.5 * EARTH_MASS < 2 * EARTH_MASS < high < 3 * EARTH_MASS
    assert planet_of(f"mass<0.9earth,{rest}").possible_masses[1] == pytest.approx(0.9 * EARTH_MASS)
    small = tierra.Planet(mass=EARTH_MASS, radius=EARTH_RADIUS, star_radius=0.013, temperature=280)
    assert small.depth == pytest.approx(0.497, abs=0.002)
    for text, message in {
        "mass=8.6,radius=0.233,star_radius=0.44,temperature=255": "843 g/cm3.* Earth units",
        "mass=8.6,radius=2.6,star_radius=0.44,temperature=255": "Earth units",
        f"mass=1 pound,{rest}": "needs a number",
        f"mass=1earth,gravity=9,{rest}": "only one",
        rest: "lacks mass",
    }.items():
        with pytest.raises(InputError, match=message):
            planet_of(text)


def test_the_default_weighs_its_two_chemistries_by_their_evidence(opacities):
    def air(chemistry):
        return tierra.Atmosphere(replace(WASP_39, temperature=900), opacities, chemistry, "H2O,CO,CO2,CH4")

    data = observed(air("quenched"), 1.5e-4, log_metallicity=1, temperature=750, quench_temperature=1500)
    either, settled, quenched = (
        tierra.fit(air(kind), data, **QUICK) for kind in ("either", "equilibrium", "quenched")
    )
    both = np.logaddexp(np.log(3) + settled.log_evidence, quenched.log_evidence)
    assert either.log_evidence == pytest.approx(both - np.log(4), abs=0.25)
    share = either.summaries["chemistry"]["probabilities"]["quenched"]
    assert share == pytest.approx(np.exp(quenched.log_evidence - both), abs=0.08)


def test_a_hopeless_chemistry_is_not_sampled_to_the_end(opacities, monkeypatch):
    air = tierra.Atmosphere(replace(WASP_39, temperature=600), opacities, gases="H2O,CO,CO2,CH4")
    data = observed(air, 5e-6, log_metallicity=0, temperature=450)
    runs = []
    mixed = sampling._mixed
    monkeypatch.setattr(sampling, "_mixed", lambda each, priors: runs.append(each) or mixed(each, priors))
    tierra.fit(air, data, priors={"quench_temperature": (1900, 2000)}, effective_samples=400)
    settled, quenched = runs[-1]
    assert quenched.log_evidence < settled.log_evidence - 7
    assert len(quenched.samples) == 32 < len(settled.samples)


def test_abundances_and_the_molecular_weight_have_a_model_error(air, data):
    found = tierra.fit(air, data, effective_samples=100)
    size = found.model_error.size
    assert found.model_error.parts.keys() >= {"codes", "chemistry"}
    assert found.estimates["log_CO2"].error.size == pytest.approx(MULTIPLES["gas"] * size)
    metals = np.median(found.within_grid_samples["mean_molecular_weight"]) - 2.3
    expected = MULTIPLES["mean_molecular_weight"] * metals * size
    assert found.estimates["mean_molecular_weight"].error.size == pytest.approx(expected, rel=0.01)
    assert found.estimates["temperature"].error.size == 0


def test_without_the_cloud_the_air_is_clear_and_a_gas_can_be_compared(opacities, data):
    sides = [
        tierra.Atmosphere(WASP_39, opacities, "equilibrium", "H2O,CO,CO2", without=gas) for gas in ((), "CO2")
    ]
    found = tierra.compare(*sides, data, cloud=False, effective_samples=100)
    assert found.log_bayes_factor > 10
    assert [difference.name for difference in found.differences] == ["gases left out"]
    assert "log_cloud_top" not in found.fits[0].samples
    assert "It was clear." in " ".join(methods.paragraph(found.fits[0]).split())


def test_the_paragraph_gives_each_rival_its_own_nuisances_and_no_free_gas_is_lost(opacities, data, grid):
    air = tierra.Atmosphere(WASP_39, opacities, "equilibrium", "H2O,CO,CO2,CH4,NH3", free="CH4")
    found = tierra.fit([air, grid], data, self_test=False, effective_samples=100)
    paragraph = " ".join(methods.paragraph(found).split())
    assert "mixing ratio of NH$_{3}$ fell as" in paragraph
    assert "the same kinds of nuisance" not in paragraph
    assert paragraph.count("The model allowed") == 2
    assert paragraph.count("a factor on the size of the features") == 1


def test_a_prior_with_a_unit_or_on_the_chemistry_is_refused(opacities, data):
    from astropy import units

    air = tierra.Atmosphere(WASP_39, opacities)
    for priors, message in (
        ({"temperature": [700, 900] * units.K}, "plain numbers"),
        ({"chemistry": "quenched"}, "no prior"),
    ):
        with pytest.raises(InputError, match=message):
            tierra.fit(air, data, priors=priors)


def test_the_demo_s_atmosphere_covers_its_truth_and_replays(demo):
    folder, reports = demo
    found = reports["atmosphere"]
    assert found["lower"] < reports["atmosphere_truth"]["log_metallicity"] < found["upper"]
    assert "every value" in tierra.replay(folder / "atmosphere")["checked"]
