"""Interpolation through grids of every kind."""

import itertools

import numpy as np
import pytest

import tierra
from helpers import BARE, WAVELENGTH, binned, covers, observe, toy_depth, toy_grid
from tierra.fitting.sources.emulator.axes import numeric_axis


@pytest.mark.parametrize("scale", [1, 0.05])
def test_intervals_cover_between_the_nodes_of_a_curved_grid_with_holes(scale):
    def curved(z, other):
        return scale * toy_depth(z + 0.2 * z * z, other * other / 2 + 0.2 * z * other)

    rng = np.random.default_rng(0)
    nodes = np.delete(list(itertools.product((-1, -0.2, 0.5, 1.5, 2), (0, 0.6, 1.3, 2))), [5, 10, 19], axis=0)
    holey = tierra.Grid(
        {"log_metallicity": nodes[:, 0], "other": nodes[:, 1]}, WAVELENGTH, [curved(*node) for node in nodes]
    )
    truths = rng.uniform([-1, 0], [2, 2], (200, 2))
    depths = binned([curved(*truth) for truth in truths]) + scale * 3e-5 * rng.standard_normal((200, 40))
    found = tierra.fit_many(holey, observe(curved(0, 0), scale * 3e-5), depths)
    assert np.mean((found.lower <= truths[:, 0]) & (truths[:, 0] <= found.upper)) >= 0.85
    assert np.median([within.upper - within.lower for within in found.within_grid]) < 0.6


def test_cubic_weights_reproduce_a_parabola_on_uneven_nodes():
    nodes = np.array([0, 0.3, 1, 1.2, 2.5])
    for x in (0.1, 0.3, 0.77, 1.1, 2.4):
        assert numeric_axis(nodes, cubic=True).weights_at(x) @ (nodes - 1) ** 2 == pytest.approx((x - 1) ** 2)


def test_the_prior_is_uniform_in_the_parameter_and_not_by_node():
    found = tierra.fit(toy_grid((-1, 1.7, 1.8, 1.9, 2)), observe(toy_depth(0), 0.1), **BARE)
    assert np.quantile(found.samples["log_metallicity"], [0.25, 0.5, 0.75]) == pytest.approx(
        [-0.25, 0.5, 1.25], abs=0.1
    )


def nodes_of(kind):
    rng = np.random.default_rng(0)
    if kind == "scattered":
        return dict(
            zip(
                ("log_metallicity", "other", "idle"),
                rng.uniform([-1, 0, 0], [2, 2, 1], (150, 3)).T,
                strict=True,
            )
        )
    if kind == "staggered":
        z, idle = np.indices((7, 7)).reshape(2, -1)
        return {"log_metallicity": z / 2 - 1, "idle": idle / 1, "other": (z + 2 * idle) % 5 / 2}
    axes = {"log_metallicity": [-1.0, 0, 1, 2]}
    axes |= {"other": [0.0, 1, 2]} if kind != "one axis" else {}
    axes |= {f"idle{at}": [0.0, 1.0] for at in range(4 * (kind == "six axes"))}
    parameters = dict(zip(axes, np.array(list(itertools.product(*axes.values()))).T, strict=True))
    return parameters | (
        {"radius": 1 + 0.01 * parameters["other"] + 0.1 * parameters["log_metallicity"]}
        if kind == "dependent"
        else {}
    )


@pytest.mark.parametrize(
    "kind", ["one axis", "six axes", "scattered", "staggered", "dependent", "categorical"]
)
def test_any_kind_of_grid(kind):
    parameters = nodes_of(kind)
    z = parameters["log_metallicity"]
    depths = [toy_depth(*node) for node in zip(z, parameters.get("other", z * 0 + 1), strict=True)]
    if kind == "categorical":
        parameters["other"] = np.array(["wet", "dry", "icy"])[parameters["other"].astype(int)]
    found = tierra.fit(tierra.Grid(parameters, WAVELENGTH, depths), observe(toy_depth(0.4, 1)))
    assert found.decision == "conditional_accept"
    assert found.estimate == pytest.approx(0.4, abs=0.2)
    assert "radius" not in found.samples
    assert kind != "categorical" or found.summaries["other"]["probabilities"]["dry"] > 0.95


@pytest.mark.parametrize("nodes", [(1e5, 1e7, 1e9, 1e11), (0, 1, 10, 100, 1000)])
def test_an_axis_that_spans_decades_is_taken_in_its_logarithm(nodes):
    origin = -1 if nodes[0] == 0 else 0
    low, high = np.log(np.array([nodes[0], nodes[-1]]) - origin)

    def depth(z, factor):
        return toy_depth(z, 2 * (np.log(factor - origin) - low) / (high - low))

    grid = toy_grid(others=nodes, depth=depth)
    truth = 3 * nodes[2]
    options = BARE | {"log_axes": True}
    found = tierra.fit(grid, observe(depth(0.4, truth), 1e-7), **options)
    assert found.summaries["other"]["median"] == pytest.approx(truth, rel=0.02)
    prior = tierra.fit(grid, observe(depth(0.4, truth), 0.1), **options).samples["other"]
    assert np.median(np.log(prior - origin)) == pytest.approx((low + high) / 2, abs=0.05 * (high - low))


def test_a_damaged_model_is_left_out_and_named(tmp_path):
    def depth(z, other):
        return toy_depth(z + 1.5 * ((z, other) == (0.5, 1)), other)

    damaged = toy_grid(np.linspace(-1, 2, 7), np.linspace(0, 2, 5), depth)
    found = tierra.fit(damaged, observe(toy_depth(0.5, 1), 1e-5), **BARE | {"outlier_removal": True})
    assert found.outliers == ["17"]
    assert found.estimate == pytest.approx(0.5, abs=0.05)
    tierra.write_fit(found, tmp_path / "out", figures=False)
    assert "neighbours predict: 17" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_intervals_cover_among_scattered_models_on_eight_axes():
    rng = np.random.default_rng(0)

    def depth(point):
        z, other, *idle = point
        return toy_depth(z + 0.15 * np.sin(3 * z + other), other + 0.1 * np.prod(idle[:2])) * (
            1 + 1e-3 * sum(idle)
        )

    nodes, truths = (rng.uniform([-1, 0, *[0] * 6], [2, 2, *[1] * 6], (count, 8)) for count in (700, 150))
    names = ["log_metallicity", "other", *(f"idle{at}" for at in range(6))]
    grid = tierra.Grid(dict(zip(names, nodes.T, strict=True)), WAVELENGTH, list(map(depth, nodes)))
    depths = binned(list(map(depth, truths))) + 1e-5 * rng.standard_normal((150, 40))
    found = tierra.fit_many(grid, observe(toy_depth(0), 1e-5), depths, model_error=0)
    assert found.self_test.passed
    assert covers(found, truths[:, 0]).mean() >= 0.85
    assert np.median(found.upper - found.lower) < 0.3
