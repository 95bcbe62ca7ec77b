"""Hashes, versions and the state of tierra's own source."""

import base64
import csv
import hashlib
import json
import platform
import shutil
import subprocess
from pathlib import Path
from typing import Any

import numpy as np

import tierra
from tierra import kernels
from tierra.arrays import AnyArray, Json

_PACKAGE = Path(__file__).parent


def hash_file(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()


def hash_values(*values: Any) -> str:
    """Return the SHA-256 of arrays and JSON values, whatever their memory layout or key order."""
    digest = hashlib.sha256()
    for value in values:
        if isinstance(value, np.ndarray):
            array: AnyArray = np.ascontiguousarray(value)
            digest.update(f"{array.dtype.str}{array.shape}".encode())
            digest.update(array.data)
        else:
            digest.update(json.dumps(value, sort_keys=True).encode())
    return digest.hexdigest()


def versions() -> dict[str, str]:
    return {
        "tierra": tierra.__version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "system": f"{platform.system()} {platform.machine()}",
        "simd": kernels.instruction_set(),
    }


def _wheel_state(record: Path) -> Json:
    rows = csv.reader(record.read_text(encoding="utf-8").splitlines())
    listed = {name: digest for name, digest, _ in rows if name.startswith("tierra/") and digest}
    found = {name: hash_file(_PACKAGE.parent / name) for name in listed}
    unchanged = all(
        base64.urlsafe_b64decode(listed[name].partition("=")[2] + "==").hex() == digest
        for name, digest in found.items()
    )
    return {"kind": "wheel", "sha256": hash_values(found), "clean": unchanged}


def _git(*arguments: str) -> str:
    command = ["git", "--no-optional-locks", "-C", str(_PACKAGE), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def source_state() -> Json:
    """Identify the running code: an installed wheel by its hash, a checkout by its commit."""
    for record in _PACKAGE.parent.glob("tierra-*.dist-info/RECORD"):
        return _wheel_state(record)
    if shutil.which("git") and (commit := _git("ls-files", "__init__.py") and _git("rev-parse", "HEAD")):
        return {"kind": "checkout", "commit": commit, "clean": not _git("status", "--porcelain", "-uno")}
    return {"kind": "unidentified", "clean": False}
