"""Models kept as files in a folder or zip."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from tierra.arrays import FloatArray, Json
from tierra.errors import InputError, about
from tierra.grid import Bins, Block, Source
from tierra.io.formats import is_container
from tierra.io.grids import picaso
from tierra.io.grids.cache import cached_array, cached_json
from tierra.io.grids.members import Members
from tierra.io.grids.text_models import read_text_model
from tierra.tasks import run_tasks

_FILES_PER_TASK = 64
# Below these, forking costs more than it saves. Text is slower to read than HDF5.
_FORK_ABOVE_FILES = {"picaso": 1000, "text": 64}


def _scan_part(members: Members, names: list[str]) -> list[Json]:
    records = []
    for name in names:
        with about(name):
            content = members.read(name)
            if name.lower().endswith(".nc") and not is_container(content):
                raise InputError("is neither netCDF-4 (HDF5) nor classic netCDF")
            header = picaso.read_header(name, content) if is_container(content) else {}
        records.append({"sha256": hashlib.sha256(content).hexdigest(), **header})
    return records


def scan(members: Members, names: list[str], executor: Executor | None) -> tuple[str, list[Json]]:
    """Return the files' stamp, and each one's hash and, for PICASO files, header."""

    def read_all() -> list[Json]:
        parts = [names[start : start + _FILES_PER_TASK] for start in range(0, len(names), _FILES_PER_TASK)]
        locally: Literal["serial", "processes"] = "processes" if len(parts) > 2 else "serial"
        results = run_tasks(partial(_scan_part, members), parts, "reading models", executor, locally=locally)
        return [record for part in results for record in part]

    stamp = members.stamp(names)
    return stamp, cached_json(["index", stamp], read_all)


@dataclass
class FileSource(Source):
    ids: list[str]
    members: Members
    stamp: str
    records: list[Json]
    wavelength_unit: str | None
    depth_unit: str | None

    def blocks(self) -> Iterator[Block]:
        for name, record in zip(self.ids, self.records, strict=True):
            with about(f"model {name}"):
                content = self.members.read(name)
                if hashlib.sha256(content).hexdigest() != record["sha256"]:
                    raise InputError("has changed since the grid was read; read the grid again")
                if "places" in record:
                    wavelength, depth = picaso.read_arrays(content, record["places"])
                else:
                    wavelength, depth = read_text_model(content, self.wavelength_unit, self.depth_unit)
            yield wavelength, depth[None]

    def part(self, start: int, stop: int) -> "FileSource":
        needed: list[Json] = [
            {key: r[key] for key in ("sha256", "places") if key in r} for r in self.records[start:stop]
        ]
        return replace(self, ids=self.ids[start:stop], records=needed)

    def hashes(self) -> list[str]:
        return [record["sha256"] for record in self.records]

    def codes(self) -> list[Json | str | None]:
        return [record.get("code") for record in self.records]

    def concurrency(self) -> Literal["serial", "processes"]:
        kind = "picaso" if "places" in self.records[0] else "text"
        return "processes" if len(self.ids) > _FORK_ABOVE_FILES[kind] else "serial"

    def refresh(self, executor: Executor | None) -> None:
        if self.members.stamp(self.ids) == self.stamp:
            return
        stamp, records = scan(self.members, self.ids, executor)
        for name, old, new in zip(self.ids, self.records, records, strict=True):
            if old.get("values") != new.get("values"):
                raise InputError(
                    f"the parameters of {name} have changed since the grid was read; read it again"
                )
        self.stamp = stamp
        self.records = records

    def binned(self, bins: list[Bins], executor: Executor | None) -> FloatArray:
        key = [
            "binned",
            self.hashes(),
            self.wavelength_unit,
            self.depth_unit,
            [b.fingerprint() for b in bins],
        ]
        return cached_array(key, partial(super().binned, bins, executor))
