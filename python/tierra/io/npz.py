"""NPZ archives: read with every header checked before any allocation, written reproducibly."""

import hashlib
import io
import math
import stat
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib import format as npy

from tierra.arrays import AnyArray
from tierra.errors import InputError, about, reading
from tierra.io.documents import require_file, require_size

MAX_ARCHIVE_BYTES = 4 << 30
MAX_COMPRESSION_RATIO = 100
_SMALL_MEMBER_BYTES = 16 << 20
_MAX_HEADER_BYTES = 4096
_MAX_MEMBERS = 1024


def require_plain_member(member: zipfile.ZipInfo, limit: int, archive_bytes: int) -> None:
    """Refuse links, unbounded codecs, and sizes that the archive cannot honestly hold."""
    if stat.S_ISLNK(member.external_attr >> 16):
        raise InputError("is a symbolic link")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError("must be stored or deflated, not compressed in another way")
    require_size(member.file_size, limit)
    packed = min(member.compress_size, archive_bytes)
    if member.file_size > max(_SMALL_MEMBER_BYTES, MAX_COMPRESSION_RATIO * packed):
        raise InputError(
            f"claims to expand more than {MAX_COMPRESSION_RATIO} times, like a compression bomb; "
            "store it uncompressed"
        )


class _Header(NamedTuple):
    member: zipfile.ZipInfo
    shape: tuple[int, ...]


class Npz:
    """An open archive whose members all hold real numbers, in the amount that their headers say."""

    def __init__(self, stream: io.BufferedReader, size: int) -> None:
        self._stream = stream
        self._headers: dict[str, _Header] = {}
        with reading("an NPZ archive"):
            self._archive = zipfile.ZipFile(stream)
        members = self._archive.infolist()
        if len(members) > _MAX_MEMBERS:
            raise InputError(f"has more than {_MAX_MEMBERS} members")
        require_size(sum(member.file_size for member in members), MAX_ARCHIVE_BYTES)
        for member in members:
            name = member.filename.removesuffix(".npy")
            if name in self._headers:
                raise InputError(f"has the duplicate member {member.filename!r}")
            if name == member.filename:
                raise InputError(f"has the extra member {name!r}, which is not an NPY array")
            with about(member.filename):
                require_plain_member(member, MAX_ARCHIVE_BYTES, size)
                self._headers[name] = _Header(member, self._shape_of(member))
        self.shapes = {name: header.shape for name, header in self._headers.items()}

    def _shape_of(self, member: zipfile.ZipInfo) -> tuple[int, ...]:
        with reading("an NPY array"), self._archive.open(member) as stream:
            short = npy.read_magic(stream) == (1, 0)
            # NumPy reads a header whole before it checks the length.
            if int.from_bytes(stream.read(2 if short else 4), "little") > _MAX_HEADER_BYTES:
                raise InputError(f"has an NPY header above the limit of {_MAX_HEADER_BYTES} bytes")
            stream.seek(npy.MAGIC_LEN)
            shape, _, dtype = (npy.read_array_header_1_0 if short else npy.read_array_header_2_0)(stream)
            held = member.file_size - stream.tell()
        if dtype.kind not in "fiu":
            raise InputError(f"must hold real numbers, not {dtype}")
        if min(shape, default=0) < 0 or math.prod(shape) * dtype.itemsize != held:
            raise InputError(f"has a header that declares shape {shape} of {dtype}, but holds {held} bytes")
        return shape

    def sha256(self) -> str:
        self._stream.seek(0)
        return hashlib.file_digest(self._stream, "sha256").hexdigest()

    def __getitem__(self, name: str) -> AnyArray:
        if name not in self._headers:
            raise InputError(f"lacks the array {name!r}")
        member = self._headers[name].member
        with about(member.filename), reading("an NPY array"), self._archive.open(member) as stream:
            array: AnyArray = npy.read_array(stream, allow_pickle=False)
        if array.size and not (np.isfinite(array.min()) and np.isfinite(array.max())):
            raise InputError(f"{name} holds non-finite values")
        return array


@contextmanager
def open_npz(path: Path) -> Iterator[Npz]:
    with about(path):
        require_file(path, MAX_ARCHIVE_BYTES)
        with path.open("rb") as stream:
            yield Npz(stream, path.stat().st_size)


def write_npz(path: Path, arrays: Mapping[str, AnyArray]) -> None:
    """Write arrays so that equal arrays give equal bytes, on any day and system."""
    with zipfile.ZipFile(path, "x") as archive:
        for name, values in arrays.items():
            array = np.asarray(values, order="C")
            member = zipfile.ZipInfo(f"{name}.npy")
            member.create_system = 3
            member.file_size = array.nbytes
            with archive.open(member, "w") as stream:
                npy.write_array_header_1_0(stream, npy.header_data_from_array_1_0(array))
                stream.write(array.reshape(-1).view(np.uint8).data)
