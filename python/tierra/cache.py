"""A disposable on-disk cache of grid indexes, binned spectra and opacities."""

import json
import os
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

import tierra
from tierra import _core
from tierra.arrays import AnyArray
from tierra.cleanup import scratch_folder
from tierra.provenance import hash_values

MAX_CACHE_BYTES = 2 << 30
_SUFFIX = ".tierra-cache"
_DAMAGE = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile)


def stamp_of(path: str | Path) -> tuple[int, ...]:
    """Return values that change whenever a file does; the change time cannot be set back."""
    status = os.stat(path)  # noqa: PTH116
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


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
    with scratch_folder(entry.parent) as staging:
        np.savez(staging / "entry.npz", value=value)
        (staging / "entry.npz").replace(entry)
    total = 0
    for path in sorted(entry.parent.glob(f"*{_SUFFIX}"), key=lambda path: -path.stat().st_mtime):
        if (total := total + path.stat().st_size) > MAX_CACHE_BYTES:
            path.unlink()


def cached_array(key: list[Any], compute: Callable[[], AnyArray]) -> AnyArray:
    """Return the stored array for `key`, or compute and store it. A cache that fails only costs time."""
    entry = entry_for(key)
    if entry is None:
        return compute()
    with suppress(*_DAMAGE), entry.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        entry.touch()
        return np.asarray(archive["value"])
    value = compute()
    if value.nbytes < MAX_CACHE_BYTES // 2:
        with suppress(OSError):
            _store(entry, value)
    return value


def cached_json(key: list[Any], compute: Callable[[], Any]) -> Any:
    return json.loads(
        cached_array(key, lambda: np.frombuffer(json.dumps(compute()).encode(), np.uint8)).tobytes()
    )
