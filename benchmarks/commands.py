"""Whole processes, and grids far larger than the stand-ins."""

import io
import json
import os
import shutil
import tempfile
import time
from functools import cache
from itertools import count, product
from pathlib import Path

import h5py
import numpy as np

import tierra
from benchmarks.common import ROOT, best_time, example_spectrum, python, row
from tierra import example
from tierra.grid import Bins

SCRATCH = tempfile.TemporaryDirectory()
_NAMES = count()
_PEAK_MEMORY = (
    "import resource, subprocess, sys; done = subprocess.run([sys.executable, '-m', 'tierra', "
    "*sys.argv[1:]]); "
    "print(done.returncode, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def fresh():
    return Path(SCRATCH.name, str(next(_NAMES)))


def command(*words, repeats=3):
    return best_time(
        lambda: python(
            "-m", "tierra", *(fresh() if word is fresh else word for word in words), TIERRA_CACHE="off"
        ),
        repeats,
    )


def measured_command(*words, status=0):
    """Return the seconds, and the peak gigabytes of its largest process."""
    start = time.perf_counter()
    printed = python("-c", _PEAK_MEMORY, *words, TIERRA_CACHE="off")
    found, kilobytes = map(int, printed.stdout.split()[-2:])
    assert found == status, printed.stderr
    return time.perf_counter() - start, kilobytes / 1e6


def stand_in(name):
    return example.FOLDER / f"{name}.nc"


@cache
def prepared(name):
    tierra.prepare(stand_in(name), example.SPECTRUM, folder := fresh(), family="custom")
    return folder


def start_up():
    row(
        "`tierra --help`",
        command("--help", repeats=10),
        "`import numpy`",
        best_time(lambda: python("-c", "import numpy"), 10),
    )
    row("`tierra inspect`, a spectrum", command("inspect", example.SPECTRUM))
    row("`tierra inspect`, 384 models", command("inspect", stand_in("cloudy")))
    row(
        "`tierra prepare`, 192 models",
        command(
            "prepare",
            "--family",
            "custom",
            "--archive",
            stand_in("equilibrium"),
            "--instrument",
            example.SPECTRUM,
            "--output",
            fresh,
        ),
    )


def protocol():
    grids = (prepared("equilibrium"), prepared("disequilibrium"))
    ours = command("protocol", "--grid", grids[0], "--external-grid", grids[1], "--output", fresh, repeats=5)
    theirs = best_time(
        lambda: python("-m", "reference.protocol", ROOT / "configs/physical-grid-v1.json", *grids), 2
    )
    row(
        "`tierra protocol`, five seeds, both families, files written",
        ours,
        "vectorised NumPy, nothing written",
        theirs,
    )
    tierra.run_protocol(grids[0], run := fresh(), external_grid=grids[1])
    row("`tierra replay` of that run", command("replay", run))


def audit():
    bundles = tierra.write_grid_bundles(prepared("equilibrium"), fresh())
    red = np.load(prepared("equilibrium") / "grid.npz")
    arrays = {
        "wavelength_microns": (red["edges"][1:] + red["edges"][:-1]) / 2,
        "observation": example_spectrum().depth,
        "sigma": red["sigma"],
    }
    bundles["observation"] = tierra.write_bundle(
        fresh(), "observation", dataset_id="prism", source="PRISM", **arrays
    )
    words = [word for role, path in bundles.items() for word in (f"--{role}", path)]
    row("`tierra audit`, protocol size", command("audit", *words, "--output", fresh))


def write_grid(models, points):
    """Write PICASO files on five axes: the stand-in's four, and a stretch of its features."""
    source = tierra.read_grid(example.EQUILIBRIUM)
    folder = fresh()
    wavelength = np.geomspace(5.98, 0.51, points)
    base = [np.interp(wavelength, *source.model(at)) for at in range(len(source))]
    with h5py.File(template := io.BytesIO(), "w", track_order=True) as file:
        for name in ("wavelength", "transit_depth", *(f"gas{at}" for at in range(8))):
            file[name] = wavelength if len(name) > 4 else np.zeros(91)
        file.attrs.update(
            planet_params=np.bytes_("@" * 300),
            stellar_params=np.bytes_('{"steff": 5326.6}'),
            code=np.bytes_("{}"),
        )
        offset = file["transit_depth"].id.get_offset()
    folder.mkdir()
    # Attributes lie in a checksummed block, so only h5py may change them.
    for at, (model, scale) in enumerate(
        product(range(len(source)), np.linspace(0.9, 1.1, models // len(source)))
    ):
        values = {name: float(column[model]) for name, column in source.parameters.items()}
        content = io.BytesIO(template.getvalue())
        with h5py.File(content, "r+") as file:
            file.attrs.modify("planet_params", np.bytes_(json.dumps(values | {"stretch": scale})))
        content.getbuffer()[offset : offset + 8 * points] = (0.02 + scale * (base[model] - 0.02)).tobytes()
        (folder / f"model_{at:05}.nc").write_bytes(content.getvalue())
    return folder


def reading():
    folder = write_grid(3840, 1500)
    red = example_spectrum()
    shifts = np.array([-1, 0, 1]) * 0.0119

    def plain_loop():
        edges = np.append(red.lower, red.upper[-1]) + shifts[:, None]
        for path in sorted(folder.iterdir()):
            with h5py.File(path) as file:
                json.loads(file.attrs["planet_params"])
                x = file["wavelength"][:][::-1]
                y = file["transit_depth"][:][::-1]
            np.diff(
                np.interp(edges, x, np.append(0, np.cumsum(np.diff(x) * (y[1:] + y[:-1]) / 2)))
            ) / np.diff(edges)

    theirs = best_time(plain_loop, 2)
    for label, folder_or_off in (("", "off"), (", again", str(fresh()))):
        os.environ["TIERRA_CACHE"] = folder_or_off
        ours = best_time(lambda: tierra.read_grid(folder).binned(Bins(red.lower, red.upper, shifts)), 3)
        row(
            f"Reading and binning 3,840 PICASO files{label}",
            ours,
            "plain h5py loop",
            theirs,
        )
    os.environ["TIERRA_CACHE"] = "off"


def scale():
    for models in (3840, 38400):
        folder = write_grid(models, 5000)
        jobs = {
            "prepare": ["--family", "custom", "--archive", folder, "--instrument", example.SPECTRUM],
            "fit": ["--grid", folder, "--spectrum", example.SPECTRUM],
        }
        for name, words in jobs.items():
            seconds, gigabytes = measured_command(name, *words, "--output", fresh())
            label = f"`tierra {name}`, {models:,} models of 5,000 points"
            row(label, seconds, remark=f"peak memory {gigabytes:.2f} GB")
        shutil.rmtree(folder)
