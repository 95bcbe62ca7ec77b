"""Several data sets, the star and rival grids."""

import numpy as np
import pytest

import tierra
from helpers import BARE, LOWER, UPPER, WAVELENGTH, observe, toy_depth, toy_grid
from tierra import example, kernels
from tierra.fitting import pipeline
from tierra.fitting.posterior.dropping import reweighted
from tierra.grid import Bins


def test_an_offset_on_one_data_set_changes_nothing(grid, spectrum):
    blue = spectrum.between(None, 4.0)
    red = spectrum.between(3.8, None)
    first, second = (
        tierra.fit(grid, [blue, red.replace(depth=red.depth + step)], self_test=False) for step in (0, 3e-4)
    )
    np.testing.assert_array_equal(first.chains, second.chains)
    np.testing.assert_allclose(
        second.best_model - first.best_model, np.repeat([0, 3e-4], [len(blue), len(red)]), atol=1e-8
    )
    assert len(first.without) == 2
    assert all(found.upper - found.lower > first.upper - first.lower for found in first.without.values())


def test_each_data_set_gets_its_own_inflation_and_response():
    blurred = kernels.bin_shifted(WAVELENGTH, toy_depth(0.5, 1), LOWER, UPPER, [0], resolving_power=25)[0]
    quiet = tierra.Spectrum(LOWER, UPPER, blurred, 1e-5, resolving_power=25, name="quiet")
    noisy = observe(toy_depth(0.5, 1), 1e-4, name="noisy").replace(sigma=4e-5)
    found = tierra.fit(toy_grid(), [quiet, noisy], **BARE | {"inflation": True})
    assert [found.summaries[f"inflation[{name}]"]["median"] for name in ("quiet", "noisy")] == pytest.approx(
        [1, 2.2], abs=0.4
    )
    np.testing.assert_allclose(found.best_model[:40], blurred, atol=1e-5)


def test_dropping_a_data_set_bins_nothing_again(monkeypatch):
    grid = toy_grid()
    calls = []
    monkeypatch.setattr(
        grid, "binned", lambda *bins, **options: calls.append(bins) or toy_grid().binned(*bins)
    )
    data = observe(toy_depth(0.5, 1))
    parts = [data.between(None, 4.3), data.between(4.3, None)]
    found = tierra.fit(grid, parts, **BARE)
    assert len(calls) == 1
    alone = tierra.fit(toy_grid(), parts[1], **BARE)
    assert found.without["spectrum 1"].estimate == pytest.approx(alone.estimate, abs=0.02)


def test_one_of_many_data_sets_is_dropped_without_a_new_chain(monkeypatch):
    visits = [observe(toy_depth(0.5, 1), 1e-4, seed=seed, name=f"visit {seed}") for seed in range(6)]
    options = BARE | {"inflation": True}
    alone = tierra.fit(toy_grid(), visits[1:], **options)
    seeds = [options | {"seed": seed} for seed in range(4)]
    refitted = [tierra.fit(toy_grid(), visits[1:], **seeded) for seeded in seeds]
    dropped = [tierra.fit(toy_grid(), visits, **seeded).without["visit 0"] for seeded in seeds]
    ends = [np.mean([[one.lower, one.estimate, one.upper] for one in way], 0) for way in (refitted, dropped)]
    assert ends[1] == pytest.approx(ends[0], abs=0.015)
    chains = []
    sample = pipeline.sample
    monkeypatch.setattr(pipeline, "sample", lambda *words: chains.append(1) or sample(*words))
    joint = tierra.fit(toy_grid(), visits, **options)
    assert len(chains) == 2, "the fit and its flat line"
    kept = joint.model.data.source > 0
    rest = joint.model.on_bins(joint.model.data.on_bins(kept), kept)
    reweighed = reweighted(joint.model, joint.posterior.run, rest)
    assert reweighed.log_evidence == pytest.approx(alone.log_evidence, abs=0.15)


def test_evidence_picks_the_cloudy_grid_for_a_cloudy_truth(grid, spectrum):
    cloudy = tierra.read_grid(example.CLOUDY)
    near = (
        np.isin(cloudy.parameters["log_kappa"], [-2.5, -2])
        & (cloudy.parameters["log_metallicity"] == 1)
        & (cloudy.parameters["carbon_to_oxygen"] == 0.458)
    )
    depth = (
        cloudy.binned(Bins(spectrum.lower, spectrum.upper))[near, 0].mean(axis=0)
        + kernels.standard_normal(127, seed=1) * spectrum.sigma
    )
    found = tierra.fit([grid, cloudy], spectrum.replace(depth=depth), cloud=False, self_test=False)
    assert found.weights["cloudy"] > 0.99
    assert found.lower < 1 < found.upper


def test_rival_grids_have_equal_prior_mass_and_may_disagree():
    dense = toy_grid(np.linspace(-1, 2, 31))
    relabelled = toy_grid(depth=lambda z, other: toy_depth(z - 1, other))
    found = tierra.fit([dense, relabelled], observe(toy_depth(0, 1)), **BARE)
    assert list(found.weights.values()) == pytest.approx([0.5, 0.5], abs=0.03)
    assert found.disagreements == [("grid 1", "grid 2")]
    assert found.lower < 0.05
    assert found.upper > 0.95
    assert found.reasons == []
    capped = tierra.fit([dense, relabelled], observe(toy_depth(0, 1)), **BARE, maximum_width=0.6)
    assert capped.reasons == ["interval_above_width_cap"]


def test_a_rival_that_fits_less_well_still_widens_the_answer():
    def other_code(z, other):
        return toy_depth(z - 0.8, other) + 1e-4 * np.sin(25 * WAVELENGTH)

    data = observe(toy_depth(0, 1))
    found = tierra.fit([toy_grid(), toy_grid(depth=other_code)], data, self_test=False)
    assert found.weights["grid 2"] < 0.01
    assert found.within_grid.upper < 0.5
    assert found.upper > found.fits["grid 2"].estimate > 0.6


def test_a_rival_of_no_weight_that_abstains_changes_nothing(grid, spectrum):
    other_planet = tierra.Grid(
        toy_grid().parameters, WAVELENGTH, [toy_depth(*node) / 2 for node in np.ndindex(4, 3)], name="other"
    )
    alone = tierra.fit(grid, spectrum, self_test=False)
    found = tierra.fit([grid, other_planet], spectrum, self_test=False)
    assert found.fits["other"].decision == "abstain"
    assert found.decision == "conditional_accept"
    assert [found.lower, found.upper] == pytest.approx([alone.lower, alone.upper], abs=0.002)
