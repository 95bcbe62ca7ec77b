"""Small files read whole: bounded bytes, JSON, and their format versions."""

import gzip
import io
import json
import math
import os
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tierra.arrays import Json
from tierra.errors import InputError, about, reading

MAX_DOCUMENT_BYTES = 128 << 20


def require_size(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"holds more than the limit of {limit / 2**20:g} MiB")


def require_file(path: Path, limit: int | None = None) -> None:
    """Refuse anything but a regular file of at most `limit` bytes."""
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"cannot be opened: {error.strerror}") from None
    if not stat.S_ISREG(status.st_mode):
        raise InputError("is a folder, not a file" if path.is_dir() else "is not a regular file")
    if limit is not None:
        require_size(status.st_size, limit)


def read_bytes(path: Path, limit: int = MAX_DOCUMENT_BYTES) -> bytes:
    require_file(path, limit)
    return path.read_bytes()


def gunzipped(content: bytes, limit: int) -> bytes:
    """Return the content, decompressed if it is gzip."""
    if not content.startswith(b"\x1f\x8b"):
        return content
    parts = []
    size = 0
    with reading("gzip"), gzip.open(io.BytesIO(content)) as stream:
        while part := stream.read(1 << 20):
            parts.append(part)
            require_size(size := size + len(part), limit)
    return b"".join(parts)


def _unique_keys(pairs: list[tuple[str, Any]]) -> Json:
    document: Json = {}
    for key, value in pairs:
        if key in document:
            raise InputError(f"the key {key!r} appears twice")
        document[key] = value
    return document


def parse_json(content: bytes) -> Json:
    with reading("JSON"):
        document = json.loads(content, object_pairs_hook=_unique_keys)
    if not isinstance(document, dict):
        raise InputError("must hold a JSON object")
    return document


def read_json(path: Path, limit: int = MAX_DOCUMENT_BYTES) -> Json:
    with about(path):
        return parse_json(read_bytes(path, limit))


def write_json(path: Path, document: Mapping[str, Any], *, indent: int | None = 2) -> None:
    path.write_bytes(json.dumps(document, indent=indent, allow_nan=False).encode() + b"\n")


def require_version(document: Mapping[str, Any], key: str, known: int, *, default: int | None = None) -> None:
    version: Any = document.get(key, default)
    if type(version) not in (int, float) or not 1 <= version < math.inf or version % 1:
        raise InputError(f"{key} must be {known}, not {version!r:.40}")
    if version > known:
        raise InputError(
            f"has {key} {version}, newer than the {known} that this tierra reads; upgrade tierra"
        )


def field(document: Json, key: str, kind: type) -> Any:
    """Return a required field of the given JSON type."""
    if key not in document:
        raise InputError(f"lacks the field {key!r}")
    if not isinstance(document[key], kind):
        names: dict[type, str] = {str: "text", list: "a list", dict: "an object"}
        raise InputError(f"the field {key!r} must be {names.get(kind, kind.__name__)}")
    return document[key]


def first_difference(stored: Any, fresh: Any, place: str = "") -> str | None:
    """Describe where two JSON values differ: floats by 1e-9 absolute and 1e-12 relative, all else at all."""
    if isinstance(stored, dict) and isinstance(fresh, dict):
        if stored.keys() != fresh.keys():
            return f"{place or 'the document'} differs in its fields: {sorted(stored.keys() ^ fresh.keys())}"
        children = [(stored[key], fresh[key], f"{place}.{key}".lstrip(".")) for key in fresh]
    elif isinstance(stored, list) and isinstance(fresh, list) and len(stored) == len(fresh):
        children = [
            (old, new, f"{place}[{i}]") for i, (old, new) in enumerate(zip(stored, fresh, strict=True))
        ]
    else:
        if isinstance(fresh, float) and type(stored) in (int, float):
            same = abs(stored) < 1e308 and abs(stored - fresh) <= 1e-9 + 1e-12 * abs(fresh)
        else:
            same = type(stored) is type(fresh) and stored == fresh
        return None if same else f"{place} is {stored!r:.80} in the file, but recomputes to {fresh!r:.80}"
    return next(filter(None, (first_difference(*child) for child in children)), None)


def printable_name(name: str) -> str:
    """Return a file's name without the bytes that are not UTF-8."""
    return os.fsencode(name).decode(errors="replace")
