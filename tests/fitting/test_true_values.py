"""A prior is about the planet's true value, which differs from the apparent one by the model error."""

import numpy as np
import pytest
from scipy import stats

import tierra
from helpers import BARE, WAVELENGTH, in_memory, observe, part_of, toy_depth, toy_grid

SCALE = stats.norm.ppf(0.95) / stats.t.ppf(0.95, 4)
QUANTILES = [0.05, 0.5, 0.95]


@pytest.mark.parametrize(
    ("prior", "density"),
    [
        (tierra.Normal(0.3, 0.1), stats.norm(0.3, 0.1).pdf),
        (tierra.Normal(0.7, 0.01), stats.norm(0.7, 0.01).pdf),
        ((0.55, 1.2), stats.uniform(0.55, 0.65).pdf),
    ],
)
def test_the_posterior_is_the_prior_times_the_likelihood_spread_by_the_error(prior, density):
    data = observe(toy_depth(0.5, 1))
    apparent = tierra.fit(toy_grid(), data, **BARE).samples["log_metallicity"][::4]
    truth = np.linspace(0, 1.3, 1301)
    posterior = density(truth) * stats.t.pdf(truth[:, None] - apparent, 4, scale=0.2 * SCALE).mean(axis=1)
    expected = np.interp(QUANTILES, np.cumsum(posterior) / posterior.sum(), truth)
    options = BARE | {"model_error": 0.2, "priors": {"log_metallicity": prior}}
    found = tierra.fit(toy_grid(), data, **options)
    tolerance = 0.05 * np.ptp(expected)
    assert np.quantile(found.samples["log_metallicity"], QUANTILES) == pytest.approx(expected, abs=tolerance)
    exact = tierra.fit(toy_grid(), data, **options | {"model_error": 0})
    assert found.within_grid.upper == pytest.approx(exact.upper, abs=0.01)
    many = tierra.fit_many(toy_grid(), data, [data.depth], **options)
    assert many.estimate[0] == pytest.approx(expected[1], abs=3 * tolerance)


@pytest.mark.parametrize("priors", [{}, {"log_metallicity": (-1, 2)}])
def test_data_that_say_nothing_return_the_prior(priors):
    found = tierra.fit(toy_grid(), observe(toy_depth(0), 0.1), **BARE | {"model_error": 0.8}, priors=priors)
    shares = np.histogram(found.samples["log_metallicity"], 6, (-1, 2))[0] / found.chains[..., 0].size
    assert shares == pytest.approx(np.full(6, 1 / 6), abs=0.025)


def test_samples_keep_to_the_prior_that_the_table_prints(grid, spectrum, example_fit):
    ratios = grid.parameters["carbon_to_oxygen"]
    samples = example_fit.samples["carbon_to_oxygen"]
    assert ratios.min() <= samples.min() < samples.max() <= ratios.max()
    ranged = tierra.fit(grid, spectrum, self_test=False, priors={"carbon_to_oxygen": (0.4, 0.45)})
    assert 0.4 < ranged.samples["carbon_to_oxygen"].min() < ranged.samples["carbon_to_oxygen"].max() < 0.45


def test_a_tight_c_to_o_keeps_its_width_and_leaves_the_metallicity_its_error(grid, spectrum, example_fit):
    found = tierra.fit(
        grid, spectrum, self_test=False, priors={"carbon_to_oxygen": tierra.Normal(0.55, 0.02)}
    )
    assert np.std(found.samples["carbon_to_oxygen"]) == pytest.approx(0.02, rel=0.1)
    assert found.upper - found.lower > 0.9 * (example_fit.upper - example_fit.lower)


def test_c_to_o_fixed_by_a_prior_gets_the_error_of_a_sliced_grid(grid, spectrum):
    sliced = tierra.fit(
        part_of(grid, grid.parameters["carbon_to_oxygen"] == 0.458), spectrum, self_test=False
    )
    fixed = tierra.fit(grid, spectrum, self_test=False, priors={"carbon_to_oxygen": 0.458})
    assert fixed.model_error.parts["narrow"] == pytest.approx(sliced.model_error.parts["narrow"], rel=0.3)


def test_the_error_is_not_counted_as_mixing():
    data = observe(toy_depth(0.5, 1))
    sizes = [
        tierra.fit(toy_grid(), data, **BARE | {"model_error": size}).effective_samples for size in (0, 1)
    ]
    assert sizes[0] == sizes[1]


def test_axes_under_their_short_names_get_the_same_error(grid, spectrum, example_fit):
    short = {"log_metallicity": "mh", "carbon_to_oxygen": "co"}
    renamed = tierra.Grid(
        {short.get(key, key): one for key, one in grid.parameters.items()}, *in_memory(grid)
    )
    found = tierra.fit(renamed, spectrum, target="mh", self_test=False)
    assert found.model_error.size == pytest.approx(example_fit.model_error.size, abs=0.01)
    assert np.std(found.samples["co"]) > 1.2 * np.std(found.within_grid_samples["co"])
    assert tierra.fit(renamed, spectrum, self_test=False).interval == found.interval


def test_a_metallicity_on_an_unknown_scale_says_that_it_gets_none():
    linear = tierra.Grid({"mh": [1, 2, 3]}, WAVELENGTH, [toy_depth(z) for z in range(3)])
    with pytest.warns(tierra.Notice, match="gets no model error"):
        tierra.fit(linear, observe(toy_depth(1)), target="mh", self_test=False)
