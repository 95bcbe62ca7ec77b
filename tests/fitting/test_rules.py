"""Each rule of the model error and the verdict, on either side of its threshold in the manual."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import tierra
from helpers import BARE, WASP_39, WAVELENGTH, binned, in_memory, observe, toy_depth, toy_grid
from tierra.fitting import model_error
from tierra.fitting.inputs.priors import Parameter
from tierra.fitting.sources.base import FlatLine
from tierra.fitting.trust import edges, estimates, misfit, verdict
from tierra.report import fit_words

HEALTHY = model_error.Symptoms(
    discrepancy=0.1,
    least_discrepancy=0.05,
    chi2=40,
    flat_chi2=540,
    metallicity=0.5,
    pulls={},
    has_free_ratio=True,
    chemistry_risk=0,
    has_free_chemistry=False,
)


@pytest.mark.parametrize(
    ("change", "added"),
    [
        ({}, {}),
        ({"metallicity": 3}, {"metal_rich": 2}),
        ({"discrepancy": 0.5}, {}),
        ({"pulls": {"a": 0.05, "b": 0.2}}, {"narrow": 0.02}),
        ({"has_free_ratio": False}, {"narrow": 0.038}),
        ({"chemistry_risk": 0.5}, {"chemistry": 0.5}),
        ({"has_free_chemistry": True}, {"free_gases": 1}),
    ],
)
def test_each_part_of_the_model_error_has_its_driver(change, added):
    drivers = {"codes": 1} | added
    expected = {part: 2 * model_error.SIZES[part] * driver for part, driver in drivers.items()}
    found = model_error.calibrated_parts(replace(HEALTHY, **change), "log_metallicity", 2)
    assert found == pytest.approx(expected)
    of_ratio = model_error.calibrated_parts(replace(HEALTHY, **change), "carbon_to_oxygen", 1)
    assert of_ratio.keys() == expected.keys() - {"chemistry"}
    assert model_error.ModelError(found).size == pytest.approx(math.hypot(*expected.values()))


@pytest.mark.parametrize(
    ("axis", "values", "planet", "is_quenched"),
    [
        ("other", (0, 1, 2), replace(WASP_39, temperature=700), True),
        ("other", (0, 1, 2), replace(WASP_39, temperature=1500), False),
        ("log_Kzz", (0, 1, 2), replace(WASP_39, temperature=700), False),
        ("Teq", (500, 700, 900), None, True),
        ("temperature", (1000, 1500, 2000), None, False),
        ("tint", (100, 200, 300), None, False),
    ],
)
def test_a_cool_planet_s_grid_in_equilibrium_is_widened_and_points_to_the_atmosphere(
    axis, values, planet, is_quenched
):
    toy = toy_grid()
    parameters = toy.parameters | {axis: np.take(values, toy.parameters["other"].astype(int))}
    grid = tierra.Grid(
        {key: parameters[key] for key in ("log_metallicity", axis)}, *in_memory(toy), planet=planet
    )
    found = tierra.fit(grid, observe(toy_depth(0.5, 1)), self_test=False, effective_samples=200)
    assert ("chemistry" in found.model_error.parts) == is_quenched
    assert any("The default atmosphere" in remark for remark in fit_words.remarks(found)) == is_quenched


@pytest.mark.parametrize(
    ("axis", "other", "is_quenched"),
    [("temperature", 0.1, True), ("temperature", 1, False), ("temperature", 0.5, False), ("Teq", 0.5, True)],
)
def test_a_wide_grid_for_no_planet_goes_by_the_temperature_that_is_fitted(axis, other, is_quenched):
    toy = toy_grid()
    parameters = {"log_metallicity": toy.parameters["log_metallicity"]}
    parameters[axis] = 450 + 850 * toy.parameters["other"]
    grid = tierra.Grid(parameters, *in_memory(toy))
    found = tierra.fit(grid, observe(toy_depth(0.5, other), 1e-5), self_test=False, effective_samples=200)
    assert found.is_likely_quenched == is_quenched


@pytest.mark.parametrize("ripple", [0, 0.4])
def test_another_code_s_grid_is_widened_where_it_misses_the_spectrum(ripple):
    depth = toy_depth(0.5, 1)
    depth += ripple * depth.std() * np.sin(12 * WAVELENGTH)
    found = tierra.fit(toy_grid(), observe(depth, 1e-5), self_test=False, effective_samples=200)
    assert ("chemistry" in found.model_error.parts) == bool(ripple)
    assert any("missing physics" in remark for remark in fit_words.remarks(found)) == bool(ripple)


@pytest.mark.parametrize(
    ("is_ours", "discrepancy", "wanted"),
    [
        (False, 0.15, [1, 0.5, 0, 0]),
        (False, 0.225, [1, 0.625, 0.25, 0.25]),
        (False, 0.6, [1, 0.75, 0.5, 0.5]),
        (True, 0.0, [1, 0.825, 0.65, 0.4]),
    ],
)
def test_the_chemistry_is_riskiest_in_equilibrium_for_a_cool_planet(is_ours, discrepancy, wanted):
    risks = [
        model_error.chemistry_risk(kelvin, discrepancy, is_in_equilibrium=is_settled, is_ours=is_ours)
        for kelvin, is_settled in ((600, True), (975, True), (1500, True), (600, False))
    ]
    assert risks == pytest.approx(wanted)


def test_an_error_is_folded_back_at_both_ends():
    folded = model_error.reflected(np.array([0.5, 1.5, 3.5, 6.5, -1.5]), 1, 3)
    assert folded == pytest.approx([1.5, 1.5, 2.5, 2.5, 2.5])


def test_errors_follow_the_seed_and_the_stream():
    orders = {tuple(model_error.unit_errors(20, *key)) for key in ((0, 0), (0, 1), (1, 0))}
    assert len(orders) == 3


def test_the_symptoms_of_a_good_fit():
    data = observe(toy_depth(0.5, 1))
    found = tierra.fit(toy_grid(), data, **BARE).judgement.target.symptoms
    assert found.discrepancy == pytest.approx(0.15 / math.hypot(1, 0.15))
    assert found.least_discrepancy == 0
    assert found.metallicity == pytest.approx(0.5, abs=0.15)
    assert 15 < found.chi2 < 70
    assert found.flat_chi2 == pytest.approx(40 * data.depth.var() / 4e-5**2)


def test_an_axis_presses_its_edge_only_if_it_is_near_and_piled_against_it():
    shares = (np.arange(1000) + 0.5) / 1000
    assert edges._pressure(stats.expon.ppf(shares, scale=0.05)) == 1
    assert edges._pressure(stats.norm.ppf(shares, 0.05, 0.01)) == 0
    assert edges._pressure(shares) == 0
    assert edges._pressure(stats.halfnorm.ppf(shares, scale=0.2 / 0.6745)) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(("name", "factor"), [("other", 1), ("carbon_to_oxygen", 3)])
def test_a_pull_is_the_move_of_the_target_that_a_quarter_of_the_axis_imitates(name, factor):
    def depth(z, other):
        own_band = 3e-3 * np.exp(-0.5 * ((WAVELENGTH - 5.2) / 0.1) ** 2)
        return toy_depth(z + 2 * other) + own_band * (other - 0.6)

    nodes = [(z, other) for z in (-2, -1, 0, 1, 2) for other in (0.2, 0.4, 0.6)]
    axes = dict(zip(("log_metallicity", name), np.transpose(nodes), strict=True))
    grid = tierra.Grid(axes, WAVELENGTH, [depth(*node) for node in nodes])
    data = observe(depth(-1, 0.61), 1e-5)

    spectra = [binned(depth(*at)) for at in ((-1, 0.6), (-1, 0.5), (0, 0.6))]
    edge, inward, raised = (row - row.mean() for row in spectra)
    _, pull = np.linalg.lstsq(np.transpose([edge, raised - edge]), edge - inward)[0]
    found = tierra.fit(grid, data, **BARE).judgement.target
    assert found.edge_pulls == pytest.approx({name: factor * abs(pull)}, rel=0.1)


@pytest.mark.parametrize(
    ("target", "pull", "least", "abstains"),
    [
        ("log_metallicity", 0.19, 0.04, True),
        ("log_metallicity", 0.17, 0.04, False),
        ("log_metallicity", 0.19, 0.02, False),
        ("other", 0.41, 0.04, True),
        ("other", 0.39, 0.04, False),
    ],
)
def test_a_truth_beyond_an_axis_needs_a_pull_and_a_misfit(target, pull, least, abstains):
    quantity = tierra.fit(toy_grid(), observe(toy_depth(0.5, 1)), **BARE, target=target).target
    symptoms = replace(HEALTHY, least_discrepancy=least)
    found = SimpleNamespace(quantity=quantity, symptoms=symptoms, edge_pulls={"a": 0.01, "b": pull})
    assert verdict._is_beyond_an_axis(found) == abstains


def test_features_need_three_nats_over_a_flat_line():
    found = tierra.fit(toy_grid(), observe(toy_depth(0.5, 1)), **BARE)
    for lead, abstains in ((2.9, True), (3.1, False)):
        judged = verdict.Judgement(found.judgement.target, found.log_evidence - lead, self_test_passed=True)
        assert (verdict.NO_FEATURES in judged.reasons) == abstains


def test_a_chi_square_is_large_at_five_sigma_and_small_at_three():
    assert [misfit.is_large(chi2, SimpleNamespace(freedom=50)) for chi2 in (99, 101)] == [False, True]
    edge = stats.chi2.ppf(stats.norm.cdf(-3), 50)
    assert [misfit.is_small(edge * factor, 50) for factor in (0.98, 1.02)] == [True, False]


@pytest.mark.parametrize(
    ("chi2", "discrepancy", "fails"), [(410, 0.26, True), (390, 0.26, False), (410, 0.24, False)]
)
def test_a_far_miss_fails_only_with_a_large_discrepancy(chi2, discrepancy, fails):
    posterior = tierra.fit(toy_grid(), observe(toy_depth(0.5, 1)), **BARE).posterior
    assert misfit.no_model_fits(posterior, replace(HEALTHY, chi2=chi2, discrepancy=discrepancy)) == fails


@pytest.mark.parametrize(
    ("inflations", "fails"),
    [((1.9, 1.9), False), ((2.1, 2.1), True), ((1, 3.4), False), ((1, 3.6), True)],
)
def test_errors_may_be_doubled_or_in_one_segment_more(inflations, fails):
    found = tierra.fit(toy_grid(), observe(toy_depth(0.5, 1)), **BARE | {"inflation": True}, split=4.6)
    samples = found.chains.copy()
    columns = [found.model.predictor.columns[name] for name in found.model.noise.inflations]
    samples[..., columns] = np.log(inflations)
    posterior = replace(found.posterior, run=replace(found.posterior.run, samples=samples))
    assert misfit._inflation_is_large(posterior) == fails


def test_without_noise_terms_a_misfit_fails_by_its_chi_square():
    understated = observe(toy_depth(0.5, 1), 1e-4).replace(sigma=4e-5)
    assert tierra.fit(toy_grid(), understated, **BARE).reasons == ["no_model_fits"]


@pytest.mark.parametrize(("ratio", "fails"), [(1.2, False), (1.3, True), (1 / 1.2, False), (1 / 1.3, True)])
def test_another_planet_is_a_quarter_deeper_or_shallower(ratio, fails):
    data = observe(toy_depth(0.5, 1) + 0.0202 * (ratio - 1))
    assert ("depth_level_far_from_grid" in tierra.fit(toy_grid(), data, **BARE).reasons) == fails


def test_a_source_of_one_s_own_is_checked_and_a_flat_line_can_be_a_side():
    data = observe(toy_depth(0.5, 1))
    assert tierra.compare(toy_grid(), FlatLine, data).log_bayes_factor > 10
    misspelt = type("Misspelt", (FlatLine,), {"optional_terms": ("clouds",)})
    with pytest.raises(tierra.InputError, match="'clouds'"):
        tierra.fit(misspelt, data)


def test_a_fitted_discrepancy_is_measured_against_the_features():
    rippled = observe(toy_depth(0.5, 1) + 1e-4 * np.sin(40 * np.log(WAVELENGTH)), 1e-5)
    found = tierra.fit(toy_grid(), rippled, **BARE | {"discrepancy": True})
    least, typical = np.quantile(found.samples["discrepancy"], [0.1, 0.5]) * 1e-6
    size = math.hypot(binned(toy_depth(0.5, 1)).std(), typical)
    seen = found.judgement.target.symptoms
    assert [seen.least_discrepancy, seen.discrepancy] == pytest.approx(
        [least / size, typical / size], rel=0.15
    )


def test_a_depth_within_its_noise_or_the_features_is_not_another_planet_s():
    noisy = observe(toy_depth(0.5, 1) + 0.007, 1e-9).replace(sigma=0.01)
    assert "depth_level_far_from_grid" not in tierra.fit(toy_grid(), noisy, **BARE).reasons
    shallow = toy_grid(depth=lambda z, other: toy_depth(z, other) - 0.019)
    assert tierra.fit(shallow, observe(toy_depth(0.5, 1) - 0.018), **BARE).reasons == []


def test_many_spectra_are_projected_alike_in_pieces(monkeypatch):
    model = tierra.fit(toy_grid(), observe(toy_depth(0.5, 1)), **BARE).model
    depths = binned([toy_depth(z, 1) for z in np.linspace(0, 1, 7)])
    whole = model.observe(depths)
    monkeypatch.setattr("tierra.fitting.likelihood.projection._VALUES_AT_ONCE", 80)
    np.testing.assert_allclose(model.observe(depths), whole, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize(
    ("change", "is_unexplained"),
    [
        ({"discrepancy": 0.7}, False),
        ({"discrepancy": 0.72}, True),
        ({"flat_chi2": 50}, False),
        ({"flat_chi2": 48}, True),
    ],
)
def test_features_are_explained_if_the_model_carries_more_of_them_than_the_noise_terms(
    change, is_unexplained
):
    assert misfit.leaves_features_unexplained(replace(HEALTHY, **change)) == is_unexplained


def test_the_flat_line_gets_no_discrepancy_and_no_band():
    data = observe(toy_depth(0.5, 1), 2e-4)
    found = [tierra.fit(toy_grid(), data, self_test=False, discrepancy=has_it) for has_it in (True, False)]
    assert found[0].flat_log_evidence == found[1].flat_log_evidence
    assert found[0].reasons == []


def test_correlated_noise_whose_chi_square_is_ordinary_is_no_feature():
    wave = observe(0.02 + 6e-5 * np.sin(25 * np.log(WAVELENGTH)), 1e-5).replace(sigma=4e-5)
    found = tierra.fit(toy_grid(), wave, self_test=False)
    judged = verdict.Judgement(found.judgement.target, found.log_evidence - 10, self_test_passed=True)
    assert set(judged.reasons) & {verdict.NO_FEATURES, verdict.UNEXPLAINED} == {verdict.NO_FEATURES}


def test_a_lone_band_that_the_models_lack_is_not_explained_by_them():
    band = 0.02 + 6e-4 * np.exp(-0.5 * (np.log(WAVELENGTH / 5) / 0.02) ** 2)
    assert "features_not_explained" in tierra.fit(toy_grid(), observe(band), self_test=False).reasons


def test_the_error_grows_for_a_heavy_gas_and_for_one_that_only_the_chemistry_speaks_for():
    gases = [(-3, False), (-10, False), (-10, True)]
    assert [model_error.leverage("gas", median, is_fitted=fitted) for median, fitted in gases] == [1, 5, 1]
    assert model_error.leverage("mean_molecular_weight", 4.3, is_fitted=False) == pytest.approx(2)


def test_what_may_well_be_absent_has_no_lower_bound():
    quantity = Parameter("clear_fraction", 0, 1, may_be_absent=True)
    rising = 2 * np.sqrt((np.arange(1000) + 0.5) / 1000) - 1
    assert estimates._open_edges(quantity, rising) == (True, True)
    assert estimates._open_edges(quantity, (rising + 1) / 2) == (False, True)
