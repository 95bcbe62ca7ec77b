"""Damaged files give a result or a refusal, and no other exception. HYPOTHESIS_PROFILE=long runs more."""

import contextlib
import io
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from test_spectra import LAYOUTS, D, E, W

import tierra
from helpers import LOWER, UPPER, WAVELENGTH, archive_name, toy_depth, write_picaso
from tierra import InputError
from tierra.grid import Bins
from tierra.io.stored.configs import read_config
from tierra.io.stored.fit_settings import read_request

TOKENS = [
    *b'\n \t,;|"#-.0e\0\r{}[]=\\',
    b"nan",
    b"inf",
    b"1e308",
    b"1e-320",
    b"-1",
    b"null",
    b"true",
    b"\xff",
    b"err",
    b"depth",
    b"9" * 400,
]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 997).map(lambda step: step * 0.618034 % 1),
        st.sampled_from([0, 1, 1, 3, 20, 10**6]),
        st.sampled_from([b"", *(bytes([t]) if isinstance(t, int) else t for t in TOKENS)])
        | st.binary(max_size=3),
    ),
    min_size=1,
    max_size=4,
)


def damage(content, edits):
    for position, length, insert in edits:
        start = int(position**2 * len(content))
        content = content[:start] + insert + content[start + length :]
    return content


def astropy_file(kind):
    Table({"wave": W, "depth": D, "err": E}).write(
        stream := io.BytesIO() if kind == "fits" else io.StringIO(), format=kind
    )
    return stream.getvalue()


SPECTRA = [
    text if isinstance(text, bytes) else text.encode()
    for text in (*LAYOUTS.values(), *map(astropy_file, ("fits", "ascii.ecsv", "ascii.ipac")))
]
SETTINGS = b"""level = 0.9
range = [2.3, inf]
mask = [[1, 2]]
[priors]
tint = [1, 2]
[[grid]]
path = "g"
[[spectrum]]
path = "s"
reduction = 1
[star]
path = "t"
temperature = 5300
"""


def survives(read, content, edits):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "file")).write_bytes(damage(content, edits))
        try:
            return read(path)
        except InputError as error:
            assert str(path) in str(error)
    return None


@given(st.sampled_from(SPECTRA), EDITS)
def test_spectra(content, edits):
    found = survives(tierra.read_spectrum, content, edits)
    assert found is None or (
        np.isfinite(found.depth).all() and np.all(found.sigma > 0) and np.all(found.lower < found.upper)
    )


@given(EDITS)
def test_configurations_and_settings(edits):
    config = survives(read_config, json.dumps(read_config()).encode(), edits)
    assert config is None or 0 < config["level"] < 1
    description = survives(read_request, SETTINGS, edits)
    assert description is None or all(file.path for file in description.grids)


@pytest.fixture(scope="module")
def grid_files(tmp_path_factory):
    root = tmp_path_factory.mktemp("fuzz")
    planet = {"mh": 10.0, "cto": 0.458, "rp": {"value": 1.0, "unit": "jupiterRad"}}
    for classic in (True, False):
        write_picaso(
            root / f"picaso{classic}" / archive_name(), planet, wavelength=WAVELENGTH[::21], classic=classic
        )
    (root / "text").mkdir()
    for z in range(2):
        np.savetxt(
            root / f"text/m{z}.txt",
            np.column_stack([WAVELENGTH, toy_depth(z)])[::21],
            "%.6f",
            header="wave depth",
        )
    (root / "text/parameters.csv").write_text("file,mh,C/O,T (K)\nm0.txt,0,0.5,100\nm1.txt,1,0.6,200\n")
    shutil.make_archive(root / "zip/grid", "zip", root / "text")
    return sorted(path for path in root.glob("*/*"))


@given(st.data(), EDITS)
def test_grids(grid_files, data, edits):
    victim = data.draw(st.sampled_from(grid_files))
    with tempfile.TemporaryDirectory() as name, contextlib.suppress(InputError):
        folder = shutil.copytree(victim.parent, Path(name, "grid"))
        (folder / victim.name).write_bytes(damage(victim.read_bytes(), edits))
        grid = tierra.read_grid(folder / victim.name if victim.suffix == ".zip" else folder)
        assert np.isfinite(grid.binned(Bins(LOWER, UPPER))).all()
