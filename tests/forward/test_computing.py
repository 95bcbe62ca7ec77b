"""A grid from any callable: its nodes, holes, resumption and file."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
import xarray
from astropy import units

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


needs_two_cores = pytest.mark.skipif(kernels.threads() < 2, reason="one core runs the model in this process")


@pytest.fixture(params=["fork", "loky"])
def any_platform(request, monkeypatch):
    if request.param == "loky":
        monkeypatch.setattr(sys, "platform", "darwin")


@needs_two_cores
def test_the_work_leaves_this_process_on_every_platform(any_platform):
    grid = tierra.compute_grid(lambda x: ([1, 2], [0, os.getpid() * 1e-9]), {"x": range(4)})
    assert grid.model(0)[1][1] != os.getpid() * 1e-9


@needs_two_cores
def test_a_node_that_crashes_its_worker_is_a_hole_and_its_companions_are_not(any_platform):
    def model(x, y):
        if (x, y) == (2, 1):
            os._exit(1)
        return [1, 2], [0.01, x / 100]

    model.costly_axes = ("x",)
    with pytest.warns(Notice, match="1 of 8 nodes failed"):
        grid = tierra.compute_grid(model, {"x": range(4), "y": [0, 1]})
    assert "crashed" in grid.holes["x=2, y=1"]


@needs_two_cores
def test_a_model_that_always_crashes_is_refused():
    with pytest.raises(InputError, match="crashed"):
        tierra.compute_grid(lambda x: os._exit(1), {"x": range(4)})


@needs_two_cores
def test_ctrl_c_ends_a_node_that_hangs():
    script = """
import os, signal, time, tierra
def model(x):
    if x == 0:
        os.kill(os.getppid(), signal.SIGINT)
    time.sleep(600)
tierra.compute_grid(model, {"x": range(4)})
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert "KeyboardInterrupt" in done.stderr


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


def test_another_s_model_is_never_resumed_unasked_even_with_a_provenance(one_process):
    first = Interrupted(after=15)
    second = Interrupted(after=None, scale=2)
    first.provenance = second.provenance = {"code": "toy"}
    with pytest.raises(KeyboardInterrupt):
        tierra.compute_grid(first, AXES)
    assert_holds(tierra.compute_grid(second, AXES), second)


def test_a_named_checkpoint_resumes_outlives_the_call_and_refuses_another_planet(one_process, tmp_path):
    checkpoint = tmp_path / "nodes"
    with pytest.raises(KeyboardInterrupt):
        tierra.compute_grid(Interrupted(after=15), AXES, checkpoint=checkpoint)
    for kept in (15, 21):
        model = Interrupted(after=None)
        with pytest.warns(Notice, match=f"{kept} of 21 nodes were kept"):
            grid = tierra.compute_grid(model, dict(reversed(AXES.items())), checkpoint=checkpoint)
        assert model.calls == 21 - kept
        assert_holds(grid, toy)
    model.planet = WASP_39
    with pytest.raises(InputError, match="another planet or model"):
        tierra.compute_grid(model, AXES, checkpoint=checkpoint)


def test_a_checkpoint_never_replaces_another_file(tmp_path):
    (tmp_path / "paper.tex").write_text("A year's work")
    with pytest.raises(InputError, match="cannot be used as a checkpoint"):
        tierra.compute_grid(toy, AXES, checkpoint=tmp_path / "paper.tex")
    assert (tmp_path / "paper.tex").read_text() == "A year's work"


def test_an_axis_keeps_its_unit_or_takes_the_model_s():
    def model(temperature):
        return [1, 2], [0.01, temperature * 1e-6]

    assert tierra.compute_grid(model, {"temperature": [1, 2] * units.kK}).units == {"temperature": "kK"}
    model.units = {"temperature": "K"}
    grid = tierra.compute_grid(model, {"temperature": [1 * units.kK, 2000 * units.K]})
    assert grid.model(1)[1][1] == pytest.approx(2e-3)
    with pytest.raises(InputError, match="is in m, not K"):
        tierra.compute_grid(model, {"temperature": [1, 2] * units.m})
    assert tierra.Grid({"t": [1, 2] * units.K}, [1, 2], [[0, 0], [0, 0]]).units == {"t": "K"}


@pytest.mark.parametrize("name", ["planet", "units", "provenance", "name", "costly_axes"])
@pytest.mark.parametrize("value", ["WASP-39 b", 7, {"made by": object()}])
def test_a_model_s_own_attributes_are_its_own(name, value, tmp_path, one_process):
    model = Interrupted(after=None)
    setattr(model, name, value)
    tierra.compute_grid(model, AXES).write(tmp_path / "grid.nc")
    assert_holds(tierra.read_grid(tmp_path / "grid.nc"), toy)


def test_models_on_slightly_different_wavelengths_are_written_exactly_and_stay_small(tmp_path):
    def model(z, other):
        wavelength = np.linspace(2, 6, 300 + int(other)) * (1 + 1e-5 * z)
        return wavelength, toy_depth(z, other, wavelength)

    tierra.compute_grid(model, {"z": range(20), "other": range(5)}).write(tmp_path / "grid.nc")
    assert (tmp_path / "grid.nc").stat().st_size < 3 * 100 * 300 * 8
    assert_holds(tierra.read_grid(tmp_path / "grid.nc"), model)
    with xarray.open_dataset(tmp_path / "grid.nc") as cube:
        assert cube.wavelength.dims == cube.transit_depth.dims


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
            list(map(toy_depth, z, other, strict=True)),
        ),
    }
    for name, grid in grids.items():
        grid.write(tmp_path / name)
        np.testing.assert_equal(tierra.read_grid(tmp_path / name).parameters, grid.parameters)
