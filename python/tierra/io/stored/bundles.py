"""Audit bundles: `data.npz` beside a `manifest.json` that binds it to its identities."""

import hashlib
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from tierra.arrays import AnyArray, Json, PathLike, in_unit
from tierra.audit.bundle import Bundle
from tierra.errors import InputError, about
from tierra.io.documents import field, parse_json, read_bytes, require_version, write_json
from tierra.io.npz import open_npz, write_npz
from tierra.io.outputs import new_directory
from tierra.provenance import hash_file, hash_values

VERSION = 1
MAX_STATES = 200_000
MAX_BINS = 100_000
_LABELLED = {"wavelength_microns": "bins", "observations": "states bins", "sigma": "bins", "labels": "states"}
ROLES = {
    "support": {"wavelength_microns": "bins", "spectra": "states nuisance bins", "labels": "states"},
    "calibration": _LABELLED,
    "validation": _LABELLED,
    "observation": {"wavelength_microns": "bins", "observation": "bins", "sigma": "bins"},
}
_FIXED_FIELDS = {"data_file": "data.npz", "wavelength_unit": "micron", "spectral_quantity": "transit_depth"}
_SHA256 = re.compile(r"[0-9a-f]{64}")


def _check_manifest(manifest: Json, role: str) -> None:
    require_version(manifest, "schema_version", VERSION)
    for key, expected in {"role": role, **_FIXED_FIELDS}.items():
        if field(manifest, key, str) != expected:
            raise InputError(f"{key} must be {expected!r}, not {manifest[key]!r:.60}")
    ids = field(manifest, "state_ids", list)
    fingerprints = field(manifest, "state_fingerprints", list)
    if not 1 <= len(ids) <= MAX_STATES or len(ids) != len(fingerprints):
        raise InputError(
            f"has {len(ids)} state_ids and {len(fingerprints)} state_fingerprints; "
            f"it needs one of each for every state, and from 1 to {MAX_STATES:,} states"
        )
    texts = {key: [field(manifest, key, str)] for key in ("dataset_id", "source")} | {"state_ids": ids}
    for key, values in texts.items():
        if not all(isinstance(value, str) and value.strip() for value in values):
            raise InputError(f"{key} must be text that is not empty")
    digests = {key: [field(manifest, key, str)] for key in ("source_fingerprint", "data_sha256")}
    for key, values in (digests | {"state_fingerprints": fingerprints}).items():
        if not all(isinstance(value, str) and _SHA256.fullmatch(value) for value in values):
            raise InputError(f"{key} must be SHA-256 hashes of 64 lowercase hex characters")
    for key in ("state_ids", "state_fingerprints"):
        value, count = Counter[str](manifest[key]).most_common(1)[0]
        if count > 1:
            raise InputError(f"{key} must be distinct, but has the duplicate {value!r:.80}")


def _check_shapes(shapes: Mapping[str, tuple[int, ...]], role: str, states: int) -> None:
    expected = ROLES[role]
    for problem, names in (("extra", shapes.keys() - expected), ("missing", expected.keys() - shapes)):
        if names:
            raise InputError(
                f"has {problem} members {sorted(names)}; a {role} bundle holds exactly {list(expected)}"
            )
    if role == "observation" and states != 1:
        raise InputError(f"an observation is one state, but the manifest has {states} state_ids")
    axis = shapes["wavelength_microns"]
    if len(axis) != 1 or not 2 <= axis[0] <= MAX_BINS:
        raise InputError(f"wavelength_microns has shape {axis}; it needs one axis of 2 to {MAX_BINS:,} bins")
    for name, dimensions in expected.items():
        shape = shapes[name]
        sizes = {
            "states": (states,),
            "bins": axis,
            "nuisance": (max(shape[1], 1),) if len(shape) == 3 else (),
        }
        if shape != sum((sizes[dimension] for dimension in dimensions.split()), ()):
            raise InputError(
                f"{name} has shape {shape}, but must be [{dimensions.replace(' ', ', ')}] "
                f"for {states} state_ids and {axis[0]} wavelengths"
            )


def _check_values(arrays: Mapping[str, AnyArray]) -> None:
    wavelength = arrays["wavelength_microns"]
    if wavelength[0] <= 0 or np.any(wavelength[1:] <= wavelength[:-1]):
        raise InputError("wavelength_microns must be positive and strictly increasing")
    if "sigma" in arrays and np.any(arrays["sigma"] <= 0):
        raise InputError("sigma must be positive")


def read_bundle(path: PathLike, role: str) -> Bundle:
    folder = Path(path)
    for part in (folder, folder / "manifest.json", folder / "data.npz"):
        if part.is_symlink():
            raise InputError(f"{part}: is a symbolic link; a bundle must hold its own files")
    with about(folder / "manifest.json"):
        content = read_bytes(folder / "manifest.json", 64 << 20)
        manifest = parse_json(content)
        _check_manifest(manifest, role)
    with open_npz(folder / "data.npz") as archive:
        _check_shapes(archive.shapes, role, len(manifest["state_ids"]))
        if archive.sha256() != manifest["data_sha256"]:
            raise InputError("its SHA-256 hash does not match data_sha256 in the manifest")
        arrays = {name: archive[name] for name in ROLES[role]}
        _check_values(arrays)
    return Bundle(manifest, hashlib.sha256(content).hexdigest(), arrays)


def write_bundle(
    output: PathLike,
    role: str,
    *,
    dataset_id: str,
    source: str,
    state_ids: Sequence[str] | None = None,
    state_fingerprints: Sequence[str] | None = None,
    source_fingerprint: str | None = None,
    **arrays: ArrayLike,
) -> Path:
    """Write one bundle for the audit. The same arguments give the same bytes.

    Args:
        output: A new directory.
        role: `support`, `calibration`, `validation` or `observation`.
        dataset_id: A name that no other role's bundle has.
        source: Where the states came from, in words.
        state_ids: A name for each physical state.
        state_fingerprints: A SHA-256 for each. The default hashes the state's row, which catches a copied
            row but not one atmosphere reused with fresh noise.
        source_fingerprint: A SHA-256; by default that of `source` and the states.
        **arrays: Every role takes `wavelength_microns`. Support adds `spectra` and `labels`; calibration and
            validation `observations`, `sigma` and `labels`; the observation `observation` and `sigma`.
            Depths are fractions.

    Returns:
        The bundle's directory.

    Raises:
        InputError: If an array is missing, misshapen or not finite, or `output` exists.
    """
    if role not in ROLES:
        raise InputError(f"role must be one of {', '.join(ROLES)}, not {role!r}")
    data = {
        name: in_unit(name, arrays[name], "micron" if "wavelength" in name else "") for name in sorted(arrays)
    }
    states = data["labels"].size if "labels" in data else 1
    _check_shapes({name: values.shape for name, values in data.items()}, role, states)
    for name, values in data.items():
        if not np.isfinite(values).all():
            raise InputError(f"{name} holds non-finite values")
    _check_values(data)
    rows = data[list(ROLES[role])[1]].reshape(states, -1)
    fingerprints = (
        [hash_values(row) for row in rows] if state_fingerprints is None else list(state_fingerprints)
    )
    ids = [f"{dataset_id}:{state}" for state in range(states)] if state_ids is None else list(state_ids)
    if len(ids) != states:
        raise InputError(f"there are {len(ids)} state_ids for {states} states")
    with new_directory(output) as folder:
        write_npz(folder / "data.npz", data)
        manifest = {
            "schema_version": VERSION,
            "role": role,
            "dataset_id": dataset_id,
            "source": source,
            "source_fingerprint": source_fingerprint or hash_values(source, fingerprints),
            "state_ids": ids,
            "state_fingerprints": fingerprints,
            "data_sha256": hash_file(folder / "data.npz"),
            **_FIXED_FIELDS,
        }
        _check_manifest(manifest, role)
        write_json(folder / "manifest.json", manifest)
    return Path(output)
