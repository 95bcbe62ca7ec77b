"""Rebuild the embedded example from the full stand-in grids: `python tools/embed_example.py FOLDER`.

Each grid becomes a netCDF cube of 16-bit depths, in steps of 0.1 ppm.
"""

import shutil
import sys
from pathlib import Path

import h5py
import numpy as np

import tierra
from tierra.lattice import Lattice

EXAMPLE = Path(__file__).parents[1] / "python" / "tierra" / "example"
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


if __name__ == "__main__":
    source = Path(sys.argv[1])
    for family in ("equilibrium", "disequilibrium", "cloudy"):
        embed(source / f"{family}.zip")
    shutil.copyfile(source / "simulated_spectrum.csv", EXAMPLE / "simulated_spectrum.csv")
