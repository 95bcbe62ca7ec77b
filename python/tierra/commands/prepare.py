"""`tierra prepare`: bin a grid onto the protocol's instrument."""

from concurrent.futures import Executor
from pathlib import Path
from typing import Any

import numpy as np

from tierra.arrays import Json, PathLike
from tierra.errors import InputError, about
from tierra.grid import Bins, Grid
from tierra.io.documents import require_file
from tierra.io.grids.reader import read_grid
from tierra.io.outputs import new_directory
from tierra.io.spectra.instrument import read_instrument
from tierra.io.stored.configs import read_config
from tierra.io.stored.prepared import write_prepared
from tierra.io.tables import units
from tierra.protocol import published
from tierra.protocol.config import STORED_SPLIT_NAMES, split_states
from tierra.protocol.prepared import SHIFTS_IN_HALF_WIDTHS
from tierra.provenance import hash_file, hash_values

SHORTEST_MICRONS = 2.3
_LAYOUT_FIELDS = ("log_metallicity", "carbon_to_oxygen", "tint", "heat_redistribution", "logkzz")


def _archive_sums(path: Path, family: str) -> Json:
    pin = published.ARCHIVES.get(family)
    advice = "For any other grid, use `family='custom'`."
    if path.is_dir():
        if pin:
            raise InputError(
                f"is a folder, but the {family} family is the pinned archive {pin.name}. {advice}"
            )
        return {"archive_bytes": None, "archive_md5": None, "archive_sha256": None}
    require_file(path)
    size = path.stat().st_size
    if pin and size != pin.size:
        raise InputError(f"has a size of {size} bytes, but the pinned {pin.name} has {pin.size}. {advice}")
    md5 = hash_file(path, "md5")
    sha256 = hash_file(path)
    if pin and (md5, sha256) != (pin.md5, pin.sha256):
        raise InputError(f"its checksums (SHA-256 {sha256}) are not those of the pinned {pin.name}. {advice}")
    return {"archive_bytes": size, "archive_md5": md5, "archive_sha256": sha256}


def _states(grid: Grid) -> list[Json]:
    if taken := grid.parameters.keys() & {"id", "sha256", "code"}:
        raise InputError(
            f"a parameter may not be called {taken.pop()!r}, which the prepared layout uses; rename it"
        )
    shared = {key: grid.fixed.get(key) for key in _LAYOUT_FIELDS}
    axes = {name: values.tolist() for name, values in grid.parameters.items()}
    return [
        {
            "id": name,
            "sha256": digest,
            **shared,
            **{key: values[at] for key, values in axes.items()},
            "code": code,
        }
        for at, (name, digest, code) in enumerate(
            zip(grid.ids, grid.models.hashes(), grid.models.codes(), strict=True)
        )
    ]


def prepare(
    archive: PathLike,
    instrument: PathLike,
    output: PathLike,
    *,
    family: str = "rcte",
    executor: Executor | None = None,
    **grid_options: Any,
) -> Json:
    """Bin a grid onto the protocol's instrument.

    Args:
        archive: The models, as `read_grid` reads them.
        instrument: A spectrum, for its bins from 2.3 micron up and their errors. Its depths are not used.
        output: A new directory.
        family: `rcte` or `photochemical`, which must be the authors' pinned archives, or `custom`.
        executor: Reads and bins the models, in place of this machine's cores.
        **grid_options: Those of `read_grid`, such as `pattern`.

    Returns:
        The prepared grid's manifest.

    Raises:
        InputError: If an input cannot be read or is not the pinned one, or `output` exists.
    """
    family = units.choice("family", family, (*published.ARCHIVES, "custom")) or "rcte"
    with new_directory(output) as folder:
        with about(archive):
            sums = _archive_sums(Path(archive), family)
        bins = read_instrument(instrument, shortest=SHORTEST_MICRONS)
        grid = read_grid(archive, executor=executor, **{"verbatim": True, **grid_options})
        bound = float(np.median(np.diff(bins.edges))) / 2
        shifts = bound * np.array(SHIFTS_IN_HALF_WIDTHS)
        with about(archive):
            spectra = grid.binned(Bins(bins.edges[:-1], bins.edges[1:], shifts), executor=executor)
            states = _states(grid)
        fields = {
            "family": family,
            "archive": Path(archive).resolve().name,
            **sums,
            "archive_sha256": sums["archive_sha256"]
            or hash_values(list(grid.ids), list(grid.models.hashes())),
            "prism_sha256": bins.sha256,
            "instrument_reading": bins.summary,
            "shift_bound_um": bound,
            "shifts_um": shifts.tolist(),
        }
        if family == "rcte":
            splits = split_states(read_config(), states)
            fields["splits"] = {stored: splits[name].tolist() for name, stored in STORED_SPLIT_NAMES.items()}
        elif family == "photochemical":
            fields["splits"] = {"external": list(range(len(states)))}
        return write_prepared(folder, spectra, bins.sigma, bins.edges, fields | {"states": states})
