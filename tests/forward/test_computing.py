"""A grid from any callable: its nodes, holes, resumption and file."""

import os
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
import xarray

import tierra
from helpers import BARE, WASP_39, WAVELENGTH, observe, toy_depth
from tierra import InputError, Notice, kernels

AXES = {"log_metallicity": np.linspace(-1, 2, 7), "other": [2, 0, 1]}


def toy(log_metallicity, other):
    return WAVELENGTH, toy_depth(log_metallicity, other)


@pytest.fixture
def one_process():
    kernels.set_threads(1)
    yield
    kernels.set_threads(None)


def assert_holds(grid, model):
    for at in range(len(grid)):
        wavelength, depth = model(**{name: values[at] for name, values in grid.parameters.items()})
        np.testing.assert_array_equal(grid.model(at), [np.sort(wavelength), depth[np.argsort(wavelength)]])


@pytest.mark.parametrize("executor", [None, ThreadPoolExecutor(2)])
def test_each_node_holds_its_model_even_from_a_lambda(executor):
    grid = tierra.compute_grid(lambda **point: toy(**point), AXES, executor)
    assert len(grid) == 21
    assert_holds(grid, toy)
    assert tierra.fit(grid, observe(toy_depth(0.3, 1)), **BARE).estimate == pytest.approx(0.3, abs=0.15)


@pytest.mark.skipif(
    kernels.threads() < 2 or os.name != "posix" or os.uname().sysname != "Linux", reason="forks"
)
def test_the_work_leaves_this_process_and_a_crash_is_a_refusal():
    grid = tierra.compute_grid(lambda x: ([1, 2], [0, os.getpid() * 1e-9]), {"x": range(4)})
    assert grid.model(0)[1][1] != os.getpid() * 1e-9
    with pytest.raises(InputError, match="crashed"):
        tierra.compute_grid(lambda x: os._exit(1), {"x": range(4)})


def test_failures_become_holes_with_their_causes(tmp_path):
    def model(log_metallicity, other):
        if (log_metallicity, other) == (0, 1):
            raise RuntimeError("no convergence")
        return WAVELENGTH, toy_depth(log_metallicity, other) * (
            np.nan if (log_metallicity, other) == (1, 2) else 1
        )

    with pytest.warns(Notice, match="2 of 21 nodes failed"):
        grid = tierra.compute_grid(model, AXES)
    assert grid.holes == {
        "log_metallicity=0, other=1": "RuntimeError: no convergence",
        "log_metallicity=1, other=2": "the spectrum is not finite",
    }
    grid.write(tmp_path / "grid.nc")
    again = tierra.read_grid(tmp_path / "grid.nc")
    assert len(again) == 19
    assert tierra.fit(again, observe(toy_depth(0, 1)), **BARE).holes == grid.holes


def test_it_stops_early_if_most_nodes_fail_but_not_for_one_bad_end(one_process):
    calls = []

    def model(x, good_from):
        calls.append(x)
        return [1, 2], [0.01, 0.02 / (x >= good_from)]

    with pytest.raises(InputError, match="ZeroDivisionError"):
        tierra.compute_grid(model, {"x": range(1000), "good_from": [950]})
    assert len(calls) < 30
    with pytest.warns(Notice):
        assert len(tierra.compute_grid(model, {"x": range(100), "good_from": [35]})) == 65


class Interrupted:
    def __init__(self, after, scale=1):
        self.after = after
        self.scale = scale
        self.calls = 0

    def __call__(self, log_metallicity, other):
        if self.calls == self.after:
            raise KeyboardInterrupt
        self.calls += 1
        return toy(self.scale * log_metallicity, other)


@pytest.mark.parametrize(("scale", "calls"), [(1, 21 - 15 + 1), (2, 21 + 1)])
def test_it_resumes_unless_the_model_has_changed(one_process, scale, calls):
    axes = AXES | {"log_metallicity": np.arange(1, 8) / 4}
    with pytest.raises(KeyboardInterrupt):
        tierra.compute_grid(Interrupted(after=15), axes)
    model = Interrupted(after=None, scale=scale)
    grid = tierra.compute_grid(model, axes)
    assert model.calls == calls
    assert_holds(grid, model)


@pytest.mark.parametrize("axes", [{}, [1], {"x": []}, {"x": [1, 1]}, {"x": [np.nan]}, {"x": [[1, 2]]}])
def test_bad_axes(axes):
    with pytest.raises(InputError, match="ax[ei]s"):
        tierra.compute_grid(toy, axes)


def test_the_cube_keeps_everything_and_xarray_opens_it(tmp_path):
    def model(z, kind, lone):
        return np.linspace(1, 5, 20 + 10 * (kind == "b")), np.full(20 + 10 * (kind == "b"), 0.1 + z / 100)

    model.planet = WASP_39
    model.provenance = {"code": "toy 1.0"}
    model.units = {"z": "km"}
    grid = tierra.compute_grid(model, {"z": [1, 2, 3], "kind": ["a", "b"], "lone": [7]})
    grid.write(tmp_path / "grid.nc")
    again = tierra.read_grid(tmp_path / "grid.nc")
    for name in ("planet", "provenance", "units", "fixed"):
        assert getattr(again, name) == getattr(grid, name)
    np.testing.assert_equal(again.parameters, grid.parameters)
    with xarray.open_dataset(tmp_path / "grid.nc") as cube:
        np.testing.assert_allclose(cube.transit_depth.sel(z=2, kind="b"), 0.12)
    with pytest.raises(InputError, match="already exists"):
        grid.write(tmp_path / "grid.nc")
    with h5py.File(tmp_path / "grid.nc", "r+") as file:
        file.attrs["tierra_grid_version"] = 9
    with pytest.raises(InputError, match="upgrade tierra"):
        tierra.read_grid(tmp_path / "grid.nc")


def test_a_lone_model_and_a_parameter_that_follows_survive_writing(tmp_path):
    z, other = np.indices((4, 3), float).reshape(2, -1)
    grids = {
        "lone": tierra.Grid({"log_metallicity": [1.0]}, WAVELENGTH, toy_depth(1)),
        "follower": tierra.Grid(
            {"log_metallicity": z, "other": other, "radius": 1 + z / 10 + other / 100},
            WAVELENGTH,
            list(map(toy_depth, z, other)),
        ),
    }
    for name, grid in grids.items():
        grid.write(tmp_path / name)
        np.testing.assert_equal(tierra.read_grid(tmp_path / name).parameters, grid.parameters)
