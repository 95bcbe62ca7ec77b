"""Each figure of a result is what it says, and the choice of the target changes no other."""

from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, stats

import tierra
from benchmarks import truths
from helpers import BARE, LOWER, WAVELENGTH, binned, in_memory, observe, part_of, toy_depth, toy_grid
from tierra.fitting.posterior.interval import Interval, Marginal
from tierra.report import fit_words, latex, methods
from tierra.report.quantities import quoted

CASES = Path(__file__).parents[1] / "io/cases/users"


def test_the_best_model_of_a_linear_grid_is_least_squares_with_its_gaussian_priors():
    data = observe(toy_depth(0.4, 1.2))
    base = binned(toy_depth(0, 0))
    design = np.array([binned(toy_depth(1, 0)) - base, binned(toy_depth(0, 1)) - base, np.ones(40)]).T / 4e-5
    residual = (data.depth - base) / 4e-5
    best = np.linalg.lstsq(np.vstack([design, [0, 20, 0]]), np.append(residual, 20))[0]
    found = tierra.fit(toy_grid(), data, **BARE, priors={"other": tierra.Normal(1, 0.05)})
    assert [found.summaries[name]["best"] for name in ("log_metallicity", "other")] == pytest.approx(
        best[:2], abs=1e-3
    )
    assert found.chi2 == pytest.approx(np.sum((residual - design @ best) ** 2), abs=0.02)


def test_the_best_model_is_steady_and_a_global_search_finds_none_better(spectrum):
    data = spectrum.between(*truths.SHARED_RANGE)
    data = data.replace(sigma=data.sigma / 3)
    data = data.replace(depth=truths.stand_in_truths("disequilibrium")[3:4].observed(data, 0)[0])
    fits = [tierra.fit(truths.prt_grid(), data, seed=seed, self_test=False) for seed in range(3)]
    assert np.ptp([found.chi2 for found in fits]) < 0.5
    model = fits[0].model
    scale = model.predictor.columns["feature_scale"]

    def objective(columns):
        points = np.atleast_2d(columns.T)
        misses = model.data.centred(data.depth - model.predict(points))
        return model.data.chi2(misses) + ((points[:, scale] - 1) / 0.2) ** 2

    bounds = fits[0].log_density.bounds
    theirs = optimize.differential_evolution(
        objective, bounds, seed=0, vectorized=True, updating="deferred", tol=1e-4, polish=False
    )
    assert objective(fits[0].best.point)[0] < theirs.fun + 0.5


@pytest.mark.parametrize("target", ["carbon_to_oxygen", "heat_redistribution", "cloud_level", "inflation"])
def test_the_target_changes_no_other_number(grid, spectrum, example_fit, target, tmp_path):
    found = tierra.fit(grid, spectrum, target=target)
    assert found.summaries == example_fit.summaries
    assert (found.chi2, found.log_evidence) == (example_fit.chi2, example_fit.log_evidence)
    assert found.interval == example_fit.intervals[target]
    assert tierra.write_fit(found, tmp_path / "out", figures=target == "inflation")["target"] == target


def test_a_parameter_that_follows_the_axes_can_be_the_target():
    source = toy_grid()
    radius = 1 + 0.1 * source.parameters["log_metallicity"] + 0.01 * source.parameters["other"]
    grid = tierra.Grid(source.parameters | {"radius": radius}, *in_memory(source))
    found = tierra.fit(grid, observe(toy_depth(0.4, 1)), **BARE, target="radius")
    expected = 1 + 0.1 * found.samples["log_metallicity"] + 0.01 * found.samples["other"]
    np.testing.assert_allclose(found.samples["radius"], expected, atol=1e-6)


def gas_grid(height, nodes=(-9, -7, -6, -5, -4, -3)):
    """The gas's band saturates at this height, and also raises the metallicity's."""
    points = [(z, gas) for z in (-1, 0, 1, 2) for gas in nodes]
    depths = [with_gas(z, gas, height) for z, gas in points]
    return tierra.Grid(
        dict(zip(("log_metallicity", "log_H2S"), np.array(points, float).T, strict=True)), WAVELENGTH, depths
    )


def with_gas(z, gas, height):
    strength = height * ((gas + 9) / 6) ** 2
    return toy_depth(z + strength, 1 + strength)


def test_a_gas_gets_a_lower_bound_only_if_its_absence_is_ruled_out():
    def constraint(height):
        data = observe(with_gas(0.5, -3, height)).replace(depth=binned(with_gas(0.5, -3, height)))
        return tierra.fit(gas_grid(height), data, **BARE).intervals["log_H2S"].constraint

    assert constraint(0.17) == "unconstrained"
    assert constraint(1) == "lower_limit"


def test_an_absent_gas_is_no_reason_to_extend_its_axis():
    def axes_on_edge(name, nodes):
        source = toy_grid(depth=lambda z, gas: toy_depth(z + gas, gas))
        parameters = {
            "log_metallicity": source.parameters["log_metallicity"],
            name: nodes + 3 * source.parameters["other"],
        }
        grid = tierra.Grid(parameters, *in_memory(source))
        return tierra.fit(grid, observe(toy_depth(0.5, -0.2)), self_test=False).axes_on_edge

    assert axes_on_edge("log_SO2", -9) == []
    assert axes_on_edge("log_SO2", -4) == ["log_SO2"]
    assert axes_on_edge("log_haze", -9) == ["log_haze"]


@pytest.mark.parametrize("edges", [(False, False), (True, False), (False, True)])
def test_no_zero_has_a_sign(edges):
    for ends in ((-1e-4, -1, 1), (0.5, -1e-4, 1), (-0.5, -1, -1e-4)):
        found = quoted(Interval(*ends, edges))
        assert "-0.0" not in found.text


def other_code(z, other):
    return toy_depth(z - 2.3, other) + 1e-4 * np.sin(25 * WAVELENGTH)


@pytest.fixture(scope="module")
def rivals():
    """The second has no weight, and puts the planet beyond its edge."""
    found = tierra.fit([toy_grid(), toy_grid(depth=other_code)], observe(toy_depth(0, 1)), self_test=False)
    assert found.weights["grid 2"] < 0.01
    assert found.shares["grid 2"] > 0.2
    return found


def test_a_rival_s_limit_opens_the_mixture_if_it_has_a_share(rivals):
    assert [fit.constraint for fit in rivals.ranked] == ["measurement", "lower_limit"]
    assert rivals.constraint == "lower_limit"
    assert rivals.within_grid.constraint == "measurement"


def test_the_words_credit_the_width_to_the_rival(rivals):
    text = " ".join(methods.paragraph(rivals).split())
    assert "differences between the sets" in text
    assert f"set 2, with a share of {rivals.shares['grid 2']:.2f}, gives $>" in text
    assert "of grid 2, >" in fit_words.width_budget(rivals)


def test_a_mixture_s_samples_are_chains(rivals):
    arviz = pytest.importorskip("arviz")
    found = rivals.to_arviz()
    assert found.posterior.sizes["chain"] > 1
    assert float(arviz.rhat(found)["log_metallicity"]) < 1.02
    assert np.isin(rivals.samples["log_metallicity"], rivals.ranked[1].samples["log_metallicity"]).mean() == (
        pytest.approx(rivals.shares["grid 2"], abs=0.001)
    )


@pytest.mark.parametrize("options", [{"priors": {"offset[2]": tierra.Normal(0, 200)}}, {"tie": [1, 2]}])
def test_segments_that_share_an_offset_keep_their_own_inflations(options):
    noise = np.where(LOWER > 4, 2.4, 1) * 4e-5 * np.random.default_rng(1).standard_normal(40)
    data = observe(toy_depth(0.5, 1), segment=np.where(LOWER > 4, "b", "a"))
    data = data.replace(depth=binned(toy_depth(0.5, 1)) + noise)
    free, shared = (tierra.fit(toy_grid(), data, **BARE | {"inflation": True} | own) for own in ({}, options))
    for name in ("inflation[a]", "inflation[b]"):
        assert shared.summaries[name]["median"] == pytest.approx(free.summaries[name]["median"], rel=0.05)
    assert shared.upper - shared.lower < 1.03 * (free.upper - free.lower)


@pytest.mark.parametrize("mass_error", [None, 0.09])
def test_a_grid_for_the_wrong_mass_covers_or_names_the_mass(mass_error):
    stored = tierra.read_grid(CASES / "lighter_planet_grid.nc")
    planet = tierra.Planet(**vars(stored.planet) | {"mass_error": mass_error})
    grid = tierra.Grid(stored.parameters, *in_memory(stored), planet=planet)
    found = tierra.fit(grid, tierra.read_spectrum(CASES / "lighter_planet.csv"))
    assert "feature_size_far_from_grid" in found.reasons
    assert "mass" in methods.paragraph(found).partition("does not support")[2]


def test_an_axis_of_two_distant_nodes_abstains_unless_it_is_fixed_on_one(spectrum):
    data = spectrum.between(*truths.SHARED_RANGE)
    coarse = part_of(truths.prt_grid(), np.isin(truths.prt_grid().parameters["temperature"], [550, 1750]))
    for prior, abstains in (((550, 1750), True), (1000, True), (1750, False)):
        found = tierra.fit(coarse, data, self_test=False, priors={"temperature": prior})
        assert ("axis_too_coarse" in found.reasons) == abstains


def test_two_modes_are_named_in_every_text():
    folded = toy_grid(np.linspace(-2, 3, 21), depth=lambda z, other: toy_depth(abs(z - 0.5), other))
    found = tierra.fit(folded, observe(toy_depth(1, 1)), self_test=False)
    assert found.cautions == ["several_modes"]
    assert [mode.value for mode in found.modes] == pytest.approx([-0.5, 1.5], abs=0.2)
    for text in (
        methods.paragraph(found),
        " ".join(fit_words.fit_lines(found)),
        *latex.tables(found).values(),
    ):
        assert "separate solution" in " ".join(text.split())


@pytest.mark.parametrize(
    ("parts", "count"),
    [
        ([(0, 1, 1)], 0),
        ([(0, 1, 0.5), (2, 1, 0.5)], 0),
        ([(0, 1, 0.98), (9, 0.3, 0.02)], 0),
        ([(0, 1, 0.9), (7, 1, 0.1)], 2),
        ([(0, 1, 0.4), (7, 1, 0.3), (14, 1, 0.3)], 3),
    ],
)
def test_modes_need_a_deep_valley_and_a_share(parts, count):
    random = np.random.default_rng(0)
    draws = np.concatenate([random.normal(mean, sd, int(5000 * share)) for mean, sd, share in parts])
    assert len(Marginal(draws, (-9, 20), (False, False)).modes()) == count


@pytest.mark.parametrize(("lowest", "absent"), [(-12, 0.0), (-12, 0.6), (-25, 0.9)])
def test_a_gas_s_limit_follows_the_likelihood_whatever_the_prior_below_it(lowest, absent):
    """The likelihood is level up to -5, and then falls as a unit Gaussian does."""
    amounts = np.linspace(lowest, 0, 5001)
    shares = np.cumsum(np.exp(-(np.maximum(amounts + 5, 0) ** 2) / 2))
    present = np.interp((np.arange(4000) + 0.5) / 4000, shares / shares[-1], amounts)
    draws = np.append(present, np.full(int(4000 * absent / (1 - absent)), lowest))
    marginal = Marginal(draws, (lowest, 0), (True, False), is_free_gas=True)
    assert marginal.interval(0.9).upper == pytest.approx(-5 + stats.norm.ppf(0.95), abs=0.03)
    assert np.quantile(draws, 0.95) < -4


def test_errors_far_above_the_scatter_draw_a_remark():
    found = tierra.fit(toy_grid(), observe(toy_depth(0.5, 1), 1e-5).replace(sigma=7e-5), self_test=False)
    assert found.cautions == ["errors_too_large"]
    assert 6 < float(fit_words.cautions(found)[0].split()[4]) < 10
    assert tierra.fit(toy_grid(), observe(toy_depth(0.5, 1)), self_test=False).cautions == []


@pytest.mark.parametrize(("ripple", "abstains"), [(4e-5, False), (2.6e-4, True)])
def test_a_huge_chi_square_draws_a_remark_and_abstains_if_the_misfit_rivals_the_features(ripple, abstains):
    found = tierra.fit(
        toy_grid(), observe(toy_depth(0.5, 1) + ripple * np.sin(9 * WAVELENGTH), 5e-6), self_test=False
    )
    assert found.chi2 > 600
    assert "large_chi2" in found.cautions
    assert ("no_model_fits" in found.reasons) == abstains


def test_the_prior_transform_gives_the_fit_s_evidence_by_simple_monte_carlo():
    found = tierra.fit(toy_grid(), observe(toy_depth(0.5, 1), 2e-4), **BARE | {"feature_scale": True})
    density = found.log_density
    points = density.prior_transform(np.random.default_rng(0).uniform(size=(100_000, 3)))
    estimate = np.logaddexp.reduce(density.log_likelihood(points)) - np.log(len(points))
    assert found.log_evidence == pytest.approx(estimate, abs=0.05)
