"""Rebuild the embedded example from the full stand-in grids: `python tools/embed_example.py FOLDER`.

Each grid becomes a netCDF cube of 16-bit depths, in steps of 0.1 ppm. So do the truths that the benchmarks
use.
"""

import json
import shutil
import sys
from pathlib import Path

import h5py
import numpy as np

import tierra
from tierra.io.stored.cubes import cube_attributes
from tierra.lattice import Lattice

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "python" / "tierra" / "example"
UNITS = {"log_metallicity": "dex", "tint": "K"}
STEP = 1e-7
OFFSET = 0.02
FILL = np.int16(-32768)


def embed(archive: Path) -> None:
    grid = tierra.read_grid(archive)
    lattice = Lattice(grid.parameters, len(grid))
    wavelength = grid.model(0)[0][::-1]
    steps = np.round((np.array([grid.model(at)[1][::-1] for at in range(len(grid))]) - OFFSET) / STEP)
    assert np.abs(steps).max() < 32767
    cube = np.full((*lattice.shape, wavelength.size), FILL)
    cube[tuple(lattice.index.T)] = steps
    with h5py.File(EXAMPLE / f"{archive.stem}.nc", "w", track_order=True) as file:
        file.attrs.update(cube_attributes(grid), fixed="{}", parameter_units=json.dumps(UNITS))
        file.attrs["title"] = f"tierra stand-in grid ({archive.stem}); not for scientific claims"
        depth = file.create_dataset(
            "transit_depth", data=cube, chunks=(1, *cube.shape[1:]), shuffle=True, compression=9
        )
        depth.attrs.update(scale_factor=STEP, add_offset=OFFSET, _FillValue=FILL, units="fraction")
        units = {"wavelength": "micron", "tint": "K"}
        for at, (name, values) in enumerate(
            [*zip(lattice.names, lattice.nodes, strict=True), ("wavelength", wavelength)]
        ):
            file[name] = values
            file[name].attrs["units"] = units.get(name, "")
            file[name].make_scale(name)
            depth.dims[at].attach_scale(file[name])


def embed_truths(path: Path) -> None:
    truths = dict(np.load(path))
    kept = (truths["wavelength"] > 2.25) & (truths["wavelength"] < 5.45)
    arrays = {"wavelength": truths["wavelength"][kept], "step": STEP, "offset": OFFSET}
    for family in ("clear", "disequilibrium", "cloudy"):
        arrays[f"{family}_steps"] = np.round((truths[f"{family}_depth"][:, kept] - OFFSET) / STEP).astype(
            np.int16
        )
        arrays |= {key: truths[key] for key in (f"{family}_log_mh", f"{family}_cto")}
    np.savez_compressed(ROOT / "benchmarks/data/stand_in_truths.npz", **arrays)


if __name__ == "__main__":
    source = Path(sys.argv[1])
    for family in ("equilibrium", "disequilibrium", "cloudy"):
        embed(source / f"{family}.zip")
    embed_truths(source / "off_grid.npz")
    shutil.copyfile(source / "simulated_spectrum.csv", EXAMPLE / "simulated_spectrum.csv")
