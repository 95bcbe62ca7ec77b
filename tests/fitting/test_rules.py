"""Each rule of the model error and the verdict, on either side of its threshold in the manual."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import tierra
from helpers import BARE, WAVELENGTH, binned, observe, toy_depth, toy_grid
from tierra.fitting import model_error
from tierra.fitting.inputs.priors import Parameter
from tierra.fitting.sources.base import FlatLine
from tierra.fitting.trust import estimates, misfit, symptoms, verdict

HEALTHY = model_error.Symptoms(
    median=0.5,
    discrepancy=0.1,
    least_discrepancy=0.05,
    noise=0.04,
    edge_pulls={},
    lacks_carbon_to_oxygen=False,
    lacks_a_band=False,
    chi2=40,
)


@pytest.mark.parametrize(
    ("change", "of_metallicity", "of_ratio"),
    [
        ({}, {}, {}),
        ({"median": 3}, {"metal_rich": 0.62}, {}),
        ({"noise": 0.015}, {"precision": 0.175}, {"precision": 0.08}),
        ({"noise": 0.015, "discrepancy": 0.5}, {"precision": 0.2625}, {"precision": 0.12}),
        ({"edge_pulls": {"a": 0.05, "b": 0.2}}, {"edge": 0.16}, {"edge": 0.122}),
        ({"lacks_carbon_to_oxygen": True}, {"fixed_ratio": 0.16}, {}),
        ({"lacks_a_band": True}, {"range": 0.2}, {"range": 0.09}),
    ],
)
def test_each_part_of_the_model_error_has_its_size(change, of_metallicity, of_ratio):
    for name, parts in {
        "log_metallicity": {"codes": 0.1} | of_metallicity,
        "carbon_to_oxygen": {"codes": 0.18} | of_ratio,
    }.items():
        found = model_error.sized(model_error.COEFFICIENTS[name], replace(HEALTHY, **change))
        assert found.parts == pytest.approx(parts)
        assert found.size == pytest.approx(math.hypot(*parts.values()))


def test_an_error_is_folded_back_at_both_ends():
    folded = model_error.reflected(np.array([0.5, 1.5, 3.5, 6.5, -1.5]), 1, 3)
    assert folded == pytest.approx([1.5, 1.5, 2.5, 2.5, 2.5])


def test_errors_follow_the_seed_and_the_stream():
    orders = {tuple(model_error.unit_errors(20, *key)) for key in ((0, 0), (0, 1), (1, 0))}
    assert len(orders) == 3


@pytest.mark.parametrize(
    ("low", "high", "lacks"), [(3.3, 4.4, False), (3.6, 5.5, True), (2.5, 4.15, True), (4.5, 5.5, True)]
)
def test_the_range_must_hold_the_bands_of_carbon_dioxide_and_of_water(low, high, lacks):
    found = tierra.fit(toy_grid(), observe(toy_depth(0.5, 1)).between(low, high), **BARE)
    assert found.judgement.target.symptoms.lacks_a_band == lacks
    assert found.judgement.target.symptoms.lacks_carbon_to_oxygen


def test_the_noise_and_the_discrepancy_are_shares_of_the_features():
    found = tierra.fit(toy_grid(), observe(toy_depth(0.5, 1)), **BARE).judgement.target.symptoms
    size = binned(toy_depth(0.5, 1)).std() * math.hypot(1, 0.15)
    bins_in_a_length = 40 / (math.log(5.5 / 2.5) / 0.045)
    assert found.noise == pytest.approx(4e-5 / math.sqrt(bins_in_a_length) / size, rel=0.05)
    assert found.discrepancy == pytest.approx(0.15 / math.hypot(1, 0.15))
    assert found.least_discrepancy == 0
    assert found.median == pytest.approx(0.5, abs=0.15)
    assert 15 < found.chi2 < 70


def test_an_axis_presses_its_edge_only_if_it_is_near_and_piled_against_it():
    shares = (np.arange(1000) + 0.5) / 1000
    assert symptoms._pressure(stats.expon.ppf(shares, scale=0.05)) == 1
    assert symptoms._pressure(stats.norm.ppf(shares, 0.05, 0.01)) == 0
    assert symptoms._pressure(shares) == 0
    assert symptoms._pressure(stats.halfnorm.ppf(shares, scale=0.2 / 0.6745)) == pytest.approx(0.5, abs=0.01)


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
    found = tierra.fit(grid, data, **BARE).judgement.target.symptoms
    assert found.edge_pulls == pytest.approx({name: factor * abs(pull)}, rel=0.1)
    assert found.lacks_carbon_to_oxygen == (name == "other")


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
    found = replace(HEALTHY, edge_pulls={"a": 0.01, "b": pull}, least_discrepancy=least)
    assert verdict._is_beyond_an_axis(SimpleNamespace(quantity=quantity, symptoms=found)) == abstains


def test_features_need_three_nats_over_a_flat_line():
    noise = observe(toy_depth(0.5, 1), 1e-3)
    found = tierra.fit(toy_grid(), noise, **BARE)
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


def test_features_are_a_large_misfit_of_a_flat_line_that_is_also_smooth():
    data = tierra.fit(toy_grid(), observe(toy_depth(0.5, 1)), **BARE).model.data
    wave = data.sigma * np.sin(np.arange(40) / 3)
    zigzag = data.sigma * (-1) ** np.arange(40)
    cases = [3 * wave, wave, 3 * zigzag, 3 * wave + 1.6 * zigzag]
    assert [misfit.has_features(data, depth) for depth in cases] == [True, False, False, False]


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


def test_features_that_the_model_fits_count_whatever_a_flat_line_s_discrepancy_can_do():
    found = tierra.fit(toy_grid(), observe(toy_depth(0.5, 1)), **BARE)
    assert verdict.Judgement(found.judgement.target, found.log_evidence, self_test_passed=True).reasons == []
    of_flat_line = found.model.data.chi2(found.model.data.centred(found.model.data.depth))
    explained = [
        misfit.explains_the_misfit(found.posterior, replace(HEALTHY, chi2=share * of_flat_line))
        for share in (0.3, 0.4)
    ]
    assert explained == [True, False]


def test_an_atmosphere_s_error_grows_for_a_heavy_gas_and_for_one_too_rare_to_see():
    def size(name, median):
        return model_error.sized(model_error.OF_ATMOSPHERES[name], replace(HEALTHY, median=median)).size

    assert [size("a derived gas", -3), size("a derived gas", -10)] == pytest.approx([0.5, math.hypot(0.5, 2)])
    assert size("mean_molecular_weight", 4.3) == pytest.approx(math.hypot(0.02, 1))


def test_what_may_well_be_absent_has_no_lower_bound():
    quantity = Parameter("clear_fraction", 0, 1, may_be_absent=True)
    rising = 2 * np.sqrt((np.arange(1000) + 0.5) / 1000) - 1
    assert estimates._open_edges(quantity, rising) == (True, True)
    assert estimates._open_edges(quantity, (rising + 1) / 2) == (False, True)
