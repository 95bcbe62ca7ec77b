"""Models kept as files in a folder or zip."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from tierra.arrays import FloatArray, Json
from tierra.cache import cached_array, cached_json
from tierra.errors import InputError, about
from tierra.grid import Bins, Block, Storage
from tierra.io.formats import is_container
from tierra.io.grids import picaso
from tierra.io.grids.damage import Damaged, extent_of
from tierra.io.grids.members import Members
from tierra.io.grids.text_models import read_text_model
from tierra.tasks import run_tasks

Units = tuple[str | None, str | None]
"""The user's for the wavelength and the depth."""

_FILES_PER_TASK = 32
# Below these, forking costs more than it saves. Text is slower to read than HDF5.
_FORK_ABOVE_FILES = {"picaso": 1000, "text": 64}
# 128 MiB of wavelengths and depths.
_MOST_KEPT_POINTS = 1 << 23


Parsed = dict[str, tuple[FloatArray, FloatArray]]
"""Text models' wavelengths and depths, by their files' SHA-256."""


def _record(name: str, content: bytes, model_units: Units, parsed: Parsed, digest: str) -> Json:
    if is_container(content):
        record = picaso.read_header(name, content)
        return record | {"extent": extent_of(*picaso.read_arrays(content, record["places"]))}
    if name.lower().endswith(".nc"):
        raise Damaged("is neither netCDF-4 (HDF5) nor classic netCDF")
    wavelength, depth, reading = read_text_model(content, *model_units)
    parsed[digest] = (wavelength, depth)
    return {"extent": extent_of(wavelength, depth), "reading": reading, "points": wavelength.size}


def _scan_part(members: Members, model_units: Units, names: list[str]) -> tuple[list[Json], Parsed]:
    records = []
    parsed: Parsed = {}
    for name in names:
        with about(name):
            content = members.read(name)
            digest = hashlib.sha256(content).hexdigest()
            try:
                record = _record(name, content, model_units, parsed, digest)
            except Damaged as damage:
                record = {"extent": str(damage)}
        records.append({"sha256": digest, **record})
    return records, parsed


def scan(
    members: Members, names: list[str], model_units: Units, executor: Executor | None
) -> tuple[list[Json], Parsed]:
    """Return each file's hash, its extent or its damage and, for PICASO files, its header.

    Text is slow to parse, so what had to be parsed for that is returned too, as far as there is room.
    """
    kept: Parsed = {}

    def read_all() -> list[Json]:
        parts = [names[start : start + _FILES_PER_TASK] for start in range(0, len(names), _FILES_PER_TASK)]
        locally: Literal["serial", "processes"] = "processes" if len(parts) > 2 else "serial"
        work = partial(_scan_part, members, model_units)
        records = []
        points = 0
        for part, parsed in run_tasks(work, parts, "reading models", executor, locally=locally):
            records += part
            points += sum(wavelength.size for wavelength, _ in parsed.values())
            kept.update(parsed if points <= _MOST_KEPT_POINTS else {})
        return records

    return cached_json(["index", members.stamp(names), model_units], read_all), kept


@dataclass
class FileStorage(Storage):
    ids: list[str]
    members: Members
    stamp: str
    records: list[Json]
    model_units: Units
    parsed: Parsed

    def blocks(self) -> Iterator[Block]:
        for name, record in zip(self.ids, self.records, strict=True):
            with about(f"model {name}"):
                content = self.members.read(name)
                if hashlib.sha256(content).hexdigest() != record["sha256"]:
                    raise InputError("has changed since the grid was read; read the grid again")
                if "places" in record:
                    wavelength, depth = picaso.read_arrays(content, record["places"])
                elif record["sha256"] in self.parsed:
                    wavelength, depth = (values.copy() for values in self.parsed[record["sha256"]])
                else:
                    wavelength, depth, _ = read_text_model(content, *self.model_units)
            yield wavelength, depth[None]

    def part(self, start: int, stop: int) -> FileStorage:
        needed: list[Json] = [
            {key: r[key] for key in ("sha256", "places") if key in r} for r in self.records[start:stop]
        ]
        digests = [record["sha256"] for record in needed]
        parsed = {digest: self.parsed[digest] for digest in digests if digest in self.parsed}
        return replace(self, ids=self.ids[start:stop], records=needed, parsed=parsed)

    def coverage(self) -> FloatArray:
        if all("points" in record for record in self.records):
            return np.array([[*record["extent"][:2], record["points"]] for record in self.records])
        return super().coverage()

    def hashes(self) -> list[str]:
        return [record["sha256"] for record in self.records]

    def codes(self) -> list[Json | str | None]:
        return [record.get("code") for record in self.records]

    def concurrency(self) -> Literal["serial", "processes"]:
        kind = "picaso" if "places" in self.records[0] else "text"
        return "processes" if len(self.ids) - len(self.parsed) > _FORK_ABOVE_FILES[kind] else "serial"

    def refresh(self, executor: Executor | None) -> None:
        stamp = self.members.stamp(self.ids)
        if stamp == self.stamp:
            return
        records, parsed = scan(self.members, self.ids, self.model_units, executor)
        for name, old, new in zip(self.ids, self.records, records, strict=True):
            if old.get("values") != new.get("values"):
                raise InputError(
                    f"the parameters of {name} have changed since the grid was read; read it again"
                )
        self.stamp = stamp
        self.records = records
        self.parsed = parsed

    def binned(self, bins: list[Bins], executor: Executor | None) -> FloatArray:
        key = ["binned", self.hashes(), self.model_units, [b.fingerprint() for b in bins]]
        return cached_array(key, partial(super().binned, bins, executor))
