import gzip
import itertools
import os
import shutil
import zipfile

import h5py
import numpy as np
import pytest
from scipy.io import netcdf_file

import tierra
from helpers import LOWER, UPPER, WAVELENGTH, archive_name, toy_depth, write_picaso
from reference import kernels as oracle
from tierra import InputError, example, read_grid
from tierra.grid import Bins
from tierra.io.grids import model_files
from tierra.io.grids.members import Members

BINS = Bins(LOWER, UPPER)


def assert_toy_models(grid):
    parameters = zip(
        grid.parameters["log_metallicity"], grid.parameters.get("other", np.zeros(len(grid))), strict=True
    )
    expected = [oracle.bin_shifted(WAVELENGTH, toy_depth(*node), LOWER, UPPER, [0]) for node in parameters]
    np.testing.assert_allclose(grid.binned(BINS), expected, atol=1e-6)


def write_text_grid(folder, nodes, name="m_{}_{}.txt"):
    folder.mkdir(exist_ok=True)
    for node in nodes:
        np.savetxt(folder / name.format(*node), np.column_stack([WAVELENGTH, toy_depth(*node)]))
    return folder


def test_picaso_files_of_both_eras_in_a_folder_or_a_mac_zip(tmp_path):
    old = {
        "mh": 10.0,
        "cto": 0.458,
        "tint": 100,
        "rp": {"value": 1.0, "unit": "jupiterRad"},
        "logkzz": "None",
    }
    new = {"mh": 2, "co": 0.916, "tint": 100, "rp": {"value": 7149200000.0, "unit": "cm"}}
    write_picaso(
        tmp_path / "g" / archive_name(1, 1.0),
        old,
        toy_depth(1),
        code='{"spectrum": "x"}',
        cloud_params="{'fsed': 1}",
    )
    other_axis = np.linspace(2, 6, 900)
    write_picaso(
        tmp_path / "g" / archive_name(2, 2.0),
        new,
        toy_depth(2, 0, other_axis),
        wavelength=other_axis,
        classic=True,
        code="picaso",
        cloud_params="{'fsed': 3}",
    )
    with zipfile.ZipFile(shutil.make_archive(tmp_path / "g", "zip", tmp_path, "g"), "a") as archive:
        archive.writestr("__MACOSX/g/._model.nc", "junk")
        archive.writestr("g/.DS_Store", "junk")
    for grid in (read_grid(tmp_path / "g"), read_grid(tmp_path / "g.zip")):
        expected = {"log_metallicity": [1, 2], "carbon_to_oxygen": [0.458, 0.916], "fsed": [1, 3]}
        assert {name: values.tolist() for name, values in grid.parameters.items()} == expected
        assert_toy_models(grid)


@pytest.mark.parametrize("stored", [{"mh": 3.0}, {"cto": 0.229}, {"tint": 300}])
def test_a_name_that_disagrees_with_the_metadata_is_refused(tmp_path, stored):
    write_picaso(tmp_path / archive_name(), {"mh": 10.0, "cto": 0.458, "tint": 100} | stored)
    with pytest.raises(InputError, match=f"disagrees with the stored {next(iter(stored))}"):
        read_grid(tmp_path)


@pytest.mark.parametrize(
    ("stored", "scale", "expected"),
    [
        ([-1, 1], None, [-1, 1]),
        ([1, 100], None, [0, 2]),
        ([1, 2], "log", [1, 2]),
        ([0.1, 1], "linear", [-1, 0]),
    ],
)
def test_the_scale_of_metallicity_is_inferred_or_asked_for(tmp_path, stored, scale, expected):
    for at, value in enumerate(stored):
        write_picaso(tmp_path / f"{at}.nc", {"mh": value})
    if scale:
        with pytest.raises(InputError, match="`metallicity='linear'` or `metallicity='log'`"):
            read_grid(tmp_path)
    assert read_grid(tmp_path, metallicity=scale).parameters["log_metallicity"].tolist() == expected


def test_text_models_by_pattern(tmp_path):
    folder = write_text_grid(tmp_path / "g", [(-1, 0), (0, 0), (0, 1.5)])
    (folder / "m_1_0.txt.gz").write_bytes(
        gzip.compress(
            "".join(f"{w * 1e3};{d * 1e6}\n" for w, d in zip(WAVELENGTH, toy_depth(1), strict=True))
            .replace(".", ",")
            .join(["Wave (nm);Depth (ppm)\n", ""])
            .encode()
        )
    )
    with pytest.raises(InputError, match=r"pattern='m_\{a\}_\{b\}.txt'"):
        read_grid(folder)
    assert len(grid := read_grid(folder, pattern="m_{log_metallicity}_{other}.txt")) == 4
    assert_toy_models(grid)


@pytest.mark.parametrize(
    "text",
    [
        "file,metallicity,other,chemistry\nm_0_0.txt,1,0,eq\nm_1_0.5.txt,10,0.5,quench\n",
        "My grid\n\nOTHER;[M/H];Chemistry;File\r\n0;0;eq;m_0_0\r\n;;;\r\n0,5;1;Quench;m_1_0.5\r\n",
    ],
)
def test_text_models_by_parameter_table(tmp_path, text):
    folder = write_text_grid(tmp_path / "g", [(0, 0), (1, 0.5)])
    (folder / "models.csv").write_text(text)
    for grid in (read_grid(folder), read_grid(folder / "models.csv")):
        assert grid.parameters["chemistry"].tolist() == ["eq", "quench"]
        assert grid.parameters["other"].tolist() == [0, 0.5]
        assert_toy_models(grid)
    (folder / "m_0_0.txt").unlink()
    with pytest.raises(InputError, match="m_0_0.* is not a file of this grid"):
        read_grid(folder)


@pytest.mark.parametrize("classic", [True, False])
def test_a_cube_with_a_hole_and_wavelength_in_the_middle(tmp_path, classic):
    axes = {"mh": np.array([0.1, 1, 10]), "wavelength": WAVELENGTH * 1e3, "other": np.array([0.0, 1])}
    cube = np.array([[toy_depth(z, other) for other in (0, 1)] for z in (-1, 0, 1)]).swapaxes(1, 2)
    cube[1, :, 1] = -9
    if classic:
        with netcdf_file(tmp_path / "cube.nc", "w") as file:
            for name, values in axes.items():
                file.createDimension(name, values.size)
                file.createVariable(name, "d", (name,))[:] = values
            depth = file.createVariable("transit_depth", "d", tuple(axes))
            depth[:] = cube
            depth._FillValue = -9.0
            file.variables["wavelength"].units = "nm"
    else:
        with h5py.File(tmp_path / "cube.nc", "w") as file:
            file.update(axes | {"transit_depth": cube})
            file["transit_depth"].attrs["_FillValue"] = -9.0
            file["wavelength"].attrs["units"] = "nm"
            for at, name in enumerate(axes):
                file[name].make_scale(name)
                file["transit_depth"].dims[at].attach_scale(file[name])
    assert len(grid := read_grid(tmp_path / "cube.nc")) == 5
    assert_toy_models(grid)


def test_a_repeat_reads_nothing_and_a_changed_file_is_noticed(tmp_path, monkeypatch):
    for z in (0, 1):
        write_picaso(tmp_path / f"{z}.nc", {"mh": z}, toy_depth(z))
    before = (held := read_grid(tmp_path)).binned(BINS)
    times = (tmp_path / "1.nc").stat()
    with monkeypatch.context() as patch:
        patch.setattr(Members, "read", None)
        np.testing.assert_array_equal(read_grid(tmp_path).binned(BINS), before)
    write_picaso(tmp_path / "1.nc", {"mh": 1}, toy_depth(1) + 1e-3)
    os.utime(tmp_path / "1.nc", ns=(times.st_atime_ns, times.st_mtime_ns + (os.name == "nt") * 10**9))
    for grid in (read_grid(tmp_path), held):
        np.testing.assert_allclose((grid.binned(BINS) - before)[:, 0, 0], [0, 1e-3], atol=1e-12)


def test_spelled_signs_in_names_and_radii_in_place_of_depths(tmp_path):
    for name in ("z_m1p5.txt", "z_p0.5.txt"):
        np.savetxt(tmp_path / name, np.column_stack([WAVELENGTH, toy_depth(0)]))
    assert read_grid(tmp_path, pattern="z_{mh}.txt").parameters["log_metallicity"].tolist() == [-1.5, 0.5]
    (tmp_path / "z_m1p5.txt").write_text("Wavelength (um),Transit radius (RJup)\n1,1.3\n2,1.31\n")
    with pytest.raises(InputError, match="convert it to a depth"):
        read_grid(tmp_path, pattern="z_{mh}.txt")


def test_attributes_that_are_empty_or_in_an_array(tmp_path):
    write_picaso(tmp_path / "a.nc", {}, planet_params=np.array([b'{"mh": 100}']), code=h5py.Empty("S1"))
    assert read_grid(tmp_path).parameters["log_metallicity"].tolist() == [2]


def test_bad_members_are_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.nc", bytes(20 << 20))
    (tmp_path / "g").mkdir()
    (tmp_path / "g/a.nc").write_text("truncated")
    for path, message in (
        ("bomb.zip", "compression bomb"),
        ("g", "a.nc: is neither"),
        ("absent", "No such file|cannot find"),
    ):
        with pytest.raises(InputError, match=message):
            read_grid(tmp_path / path)


def test_inspect_finds_holes_duplicates_and_an_unconverged_model(tmp_path, command):
    nodes = [node for node in itertools.product((-1, 0, 1, 2), (0, 1, 2, 3)) if node != (2, 3)]
    folder = write_text_grid(tmp_path / "g", [*nodes, (-1.0, 0)])
    np.savetxt(
        folder / "m_1_1.txt", np.column_stack([WAVELENGTH, toy_depth(1, 1) + 2e-4 * np.sin(9 * WAVELENGTH)])
    )
    facts = tierra.inspect(folder, pattern="m_{log_metallicity}_{other}.txt", figure=tmp_path / "grid.png")
    assert facts["missing_examples"] == [{"log_metallicity": 2, "other": 3}]
    assert facts["missing_nodes"] == 1
    assert facts["duplicates"] == [["m_-1.0_0.txt", "m_-1_0.txt"]]
    assert list(facts["outliers"]) == ["m_1_1.txt"]
    assert facts["wavelength_range_um"] == [2, 6]
    assert (tmp_path / "grid.png").read_bytes()[1:4] == b"PNG"
    assert "Missing nodes, of 128: 12" in command("inspect", example.DISEQUILIBRIUM)[1]
    assert "127 bins" in command("inspect", example.SPECTRUM, "--figure", tmp_path / "s.pdf")[1]


def test_published_picaso_files(reference_data):
    (transit,) = (reference_data / "published/picaso").glob("profile*")
    parameters = read_grid(transit).parameters
    assert (parameters["log_metallicity"][0], parameters["carbon_to_oxygen"][0]) == (2, 0.916)
    with pytest.raises(InputError, match="no transit depth.*'fsed': 3"):
        read_grid(transit.with_name("model_storage_basecase.nc"))


def test_inspect_parses_each_text_model_once(tmp_path, monkeypatch):
    for z in range(4):
        np.savetxt(tmp_path / f"m_{z}.txt", np.column_stack([WAVELENGTH, toy_depth(z)]))
    calls = []
    parse = model_files.read_text_model
    monkeypatch.setattr(model_files, "read_text_model", lambda *given: calls.append(1) or parse(*given))
    assert tierra.inspect(tmp_path, pattern="m_{log_metallicity}.txt")["points"] == [400, 400]
    assert len(calls) == 4
