"""The files of a folder or zip, read in place."""

import os
import zipfile
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from tierra.cache import stamp_of
from tierra.errors import InputError, reading
from tierra.io.documents import read_bytes
from tierra.io.npz import require_plain_member
from tierra.provenance import hash_values

MAX_MEMBERS = 1_000_000
MAX_MEMBER_BYTES = 256 << 20


@lru_cache(maxsize=4)
def _open_zip(path: Path, stamp: tuple[int, ...], process: int) -> zipfile.ZipFile:
    """Parse a zip's directory once. A forked child must not share its parent's file position."""
    with reading("a zip archive"):
        return zipfile.ZipFile(path)


def _is_clutter(name: str) -> bool:
    return any(part == "__MACOSX" or (part.startswith(".") and part.strip(".")) for part in name.split("/"))


@dataclass(frozen=True)
class Members:
    path: Path
    """Absolute, so that it holds in other processes and after a change of directory."""
    zipped: bool

    def _archive(self) -> zipfile.ZipFile:
        return _open_zip(self.path, stamp_of(self.path), os.getpid())

    def names(self) -> list[str]:
        """Return every file's name, sorted, without hidden files and macOS's leftovers."""
        names = self._archive().namelist() if self.zipped else self._walk()
        if len(names) > MAX_MEMBERS:
            raise InputError(f"holds more than the limit of {MAX_MEMBERS:,} files")
        names = sorted(name for name in names if not name.endswith("/") and not _is_clutter(name))
        for name, following in pairwise(names):
            if name == following:
                raise InputError(f"has the duplicate member {name!r}")
        return names

    def _walk(self) -> list[str]:
        def fail(error: OSError) -> None:
            raise error

        names: list[str] = []
        visited: set[Path] = set()
        for folder, subfolders, files in os.walk(self.path, onerror=fail, followlinks=True):
            # A link may lead back to a folder that has been read.
            is_done = Path(folder).resolve() in visited or len(names) > MAX_MEMBERS
            visited.add(Path(folder).resolve())
            subfolders[:] = [] if is_done else sorted(name for name in subfolders if not _is_clutter(name))
            if is_done:
                continue
            prefix = Path(folder).relative_to(self.path).as_posix()
            names += files if prefix == "." else [f"{prefix}/{name}" for name in files]
        return names

    def read(self, name: str) -> bytes:
        if not self.zipped:
            return read_bytes(self.path / name, MAX_MEMBER_BYTES)
        archive = self._archive()
        with reading("a zip member"):
            member = archive.getinfo(name)
            require_plain_member(member, MAX_MEMBER_BYTES, archive.start_dir)
            with archive.open(member) as stream:
                # An unbounded read would inflate past a size that the directory understates.
                return stream.read(member.file_size + 1)

    def stamp(self, names: list[str]) -> str:
        """Return a digest that changes if any of these files does."""
        paths = [str(self.path)] if self.zipped else [f"{self.path}/{name}" for name in names]
        return hash_values(str(self.path), names, [stamp_of(path) for path in paths])
