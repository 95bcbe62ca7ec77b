"""The prepared-grid layout: `grid.npz` beside `manifest.json`."""

from pathlib import Path

import numpy as np

from tierra.arrays import FloatArray, Json, PathLike, as_floats
from tierra.errors import InputError, about
from tierra.io.documents import field, parse_json, read_bytes, require_version, write_json
from tierra.io.npz import open_npz, write_npz
from tierra.protocol.prepared import SHIFTS_IN_HALF_WIDTHS, PreparedGrid
from tierra.provenance import hash_file

VERSION = 1


def write_prepared(
    folder: Path, spectra: FloatArray, sigma: FloatArray, edges: FloatArray, fields: Json
) -> Json:
    write_npz(folder / "grid.npz", {"spectra": spectra, "sigma": sigma, "edges": edges})
    manifest = {"version": VERSION, "grid_sha256": hash_file(folder / "grid.npz"), **fields}
    write_json(folder / "manifest.json", manifest)
    return manifest


def read_prepared(path: PathLike) -> PreparedGrid:
    folder = Path(path)
    if not (folder / "manifest.json").exists():
        raise InputError(
            f"{path}: is not a prepared grid (it has no manifest.json); make one with tierra prepare"
        )
    with about(folder / "manifest.json"):
        manifest = parse_json(read_bytes(folder / "manifest.json"))
        for key in ("version", "schema_version"):
            require_version(manifest, key, VERSION, default=1)
        states = field(manifest, "states", list)
        digest = field(manifest, "grid_sha256", str)
        if not states or not all(
            isinstance(state, dict) and isinstance(state.get("id"), str) for state in states
        ):
            raise InputError("states must be a list of objects, each with an id")
    with open_npz(folder / "grid.npz") as archive:
        if archive.sha256() != digest:
            raise InputError("does not match the grid_sha256 hash in its manifest")
        sigma = as_floats("sigma", archive["sigma"])
        needed = {
            "sigma": (sigma.size,),
            "edges": (sigma.size + 1,),
            "spectra": (len(states), len(SHIFTS_IN_HALF_WIDTHS), sigma.size),
        }
        for name, shape in needed.items():
            if archive.shapes.get(name) != shape:
                raise InputError(
                    f"{name} has shape {archive.shapes.get(name)}, but the manifest and sigma need {shape}"
                )
        spectra = as_floats("spectra", archive["spectra"])
        edges = as_floats("edges", archive["edges"])
        if sigma.size < 2 or np.any(sigma <= 0) or np.any(np.diff(edges) <= 0):
            raise InputError("needs two or more bins, a positive sigma and increasing edges")
    return PreparedGrid(spectra, sigma, edges, manifest, hash_file(folder / "manifest.json"))
