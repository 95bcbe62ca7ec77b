"""What kind of file a path holds, told by its content and not by its name."""

import zipfile
from enum import Enum, auto
from pathlib import Path

from tierra.io.documents import require_file

HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"
_START_BYTES = 1 << 14


class Format(Enum):
    FOLDER = auto()
    CONTAINER = auto()
    """HDF5, netCDF-4 or classic netCDF."""
    ZIP = auto()
    OTHER = auto()


def is_container(content: bytes) -> bool:
    return content.startswith((HDF5_MAGIC, b"CDF\x01", b"CDF\x02"))


def start_of(path: Path) -> bytes:
    """Return the first bytes of a regular file of any size."""
    require_file(path)
    with path.open("rb") as stream:
        return stream.read(_START_BYTES)


def format_of(path: Path) -> Format:
    if path.is_dir():
        return Format.FOLDER
    start = start_of(path)
    if is_container(start):
        return Format.CONTAINER
    if start.startswith(b"PK") or zipfile.is_zipfile(path):
        return Format.ZIP
    return Format.OTHER
