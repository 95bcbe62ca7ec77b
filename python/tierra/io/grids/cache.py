"""A disposable on-disk cache of grid indexes and binned spectra."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

import tierra
from tierra import _core
from tierra.arrays import AnyArray
from tierra.errors import InputError
from tierra.io.grids.members import stamp_of
from tierra.io.npz import open_npz, write_npz
from tierra.io.outputs import new_file
from tierra.provenance import hash_values

MAX_CACHE_BYTES = 2 << 30
_SUFFIX = ".tierra-cache"


def _folder() -> Path | None:
    if chosen := os.environ.get("TIERRA_CACHE"):
        return None if chosen.lower() == "off" else Path(chosen)
    import platformdirs

    return platformdirs.user_cache_path("tierra", appauthor=False)


def entry_for(key: list[Any]) -> Path | None:
    """Return the file for a key in this build of tierra, or None if the cache is off."""
    folder = _folder()
    return folder and folder / (hash_values(tierra.__version__, stamp_of(_core.__file__), key) + _SUFFIX)


def _store(entry: Path, value: AnyArray) -> None:
    entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    entry.unlink(missing_ok=True)
    with new_file(entry) as staged:
        write_npz(staged, {"value": value})
    total = 0
    for path in sorted(entry.parent.glob(f"*{_SUFFIX}"), key=lambda path: -path.stat().st_mtime):
        if (total := total + path.stat().st_size) > MAX_CACHE_BYTES:
            path.unlink()


def cached_array(key: list[Any], compute: Callable[[], AnyArray]) -> AnyArray:
    """Return the stored array for `key`, or compute and store it. A cache that fails only costs time."""
    entry = entry_for(key)
    if entry is None:
        return compute()
    with suppress(InputError, OSError), open_npz(entry) as archive:
        entry.touch()
        return archive["value"]
    value = compute()
    if value.nbytes < MAX_CACHE_BYTES // 2:
        with suppress(InputError, OSError):
            _store(entry, value)
    return value


def cached_json(key: list[Any], compute: Callable[[], Any]) -> Any:
    return json.loads(
        cached_array(key, lambda: np.frombuffer(json.dumps(compute()).encode(), np.uint8)).tobytes()
    )
