"""Reading k-tables and collision tables, in the layout that petitRADTRANS and ExoMol share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tierra.arrays import AnyArray, FloatArray, Json
from tierra.atmosphere.words import dois_in
from tierra.cache import cached_json, stamp_of
from tierra.errors import InputError, about, reading
from tierra.provenance import hash_file

_MICRON_WAVENUMBERS = 1e4


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import h5py

    with about(path), reading("an opacity table"), h5py.File(path) as file:
        yield file


def _axis(file: Any, name: str) -> FloatArray:
    if name not in file:
        raise InputError(f"has no dataset {name!r}, as an opacity table in petitRADTRANS's layout does")
    values = np.ravel(file[name][()]).astype(np.float64)
    if not values.size or not np.all(np.isfinite(values) & (values >= 0)):
        raise InputError(f"its {name!r} must hold numbers that are finite and not negative")
    return values


def _ascending(file: Any, name: str) -> FloatArray:
    values = _axis(file, name)
    if np.any(np.diff(values) <= 0):
        raise InputError(f"its {name!r} must ascend")
    return values


def _checked(values: AnyArray, name: str) -> AnyArray:
    """Tables hold small negative values where a line list has nothing, and petitRADTRANS takes those as 0."""
    if not np.isfinite(values).all():
        raise InputError(f"its {name!r} holds a value that is not finite")
    return np.asarray(np.maximum(values, 0, out=values))


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    kelvins: FloatArray
    microns: FloatArray
    """Ascending."""
    dois: list[str]

    @cached_property
    def sha256(self) -> str:
        key = ["sha256", str(self.path), stamp_of(self.path)]
        return str(cached_json(key, lambda: hash_file(self.path)))

    @property
    def record(self) -> Json:
        return {"file": self.path.name, "sha256": self.sha256, "doi": self.dois}


@dataclass(frozen=True, eq=False)
class LineTable(Table):
    edges: FloatArray
    """Of its bins, in ln(micron)."""
    bars: FloatArray
    weights: FloatArray
    is_reversed: bool
    """Whether the file runs from long wavelengths to short, as it usually does."""

    def cross_sections(self, kelvins: slice, bins: slice) -> AnyArray:
        """Return `[pressures, temperatures, bins, g]`, in cm2 for each molecule."""
        count = self.microns.size
        stored = slice(count - bins.stop, count - bins.start) if self.is_reversed else bins
        with _opened(self.path) as file:
            values = _checked(file["kcoeff"][:, kelvins, stored].astype(np.float32, copy=False), "kcoeff")
        return values[:, :, ::-1] if self.is_reversed else values


@dataclass(frozen=True, eq=False)
class CollisionTable(Table):
    absorption: FloatArray
    """`[temperatures, wavelengths]`, in 1/cm for each amagat squared."""


def _dois(file: Any) -> list[str]:
    """Some tables hold a placeholder there."""
    return dois_in(str(file["DOI"][()])) if "DOI" in file else []


def read_lines(path: Path) -> LineTable:
    with _opened(path) as file:
        microns = _MICRON_WAVENUMBERS / _axis(file, "bin_centers")
        bars = _ascending(file, "p")
        kelvins = _ascending(file, "t")
        weights = _axis(file, "weights")
        shape = (bars.size, kelvins.size, microns.size, weights.size)
        if "kcoeff" not in file or file["kcoeff"].shape != shape or microns.size < 3:
            raise InputError(f"its 'kcoeff' must have the shape {shape}, of p, t, bin_centers and weights")
        ordered = np.sort(microns)
        # Files differ in what their own bin_edges hold, so the edges are put midway.
        centres = np.log(ordered)
        padded = np.concatenate([[2 * centres[0] - centres[1]], centres, [2 * centres[-1] - centres[-2]]])
        edges = (padded[1:] + padded[:-1]) / 2
        is_reversed = bool(microns[0] > microns[-1])
        return LineTable(
            path, kelvins, ordered, _dois(file), edges, bars, weights / weights.sum(), is_reversed
        )


def read_collisions(path: Path) -> CollisionTable:
    with _opened(path) as file:
        wavenumbers = _axis(file, "wavenumbers")
        kelvins = _ascending(file, "t")
        if "alpha" not in file or file["alpha"].shape != (kelvins.size, wavenumbers.size):
            raise InputError("its 'alpha' must have a row for each of t, and a column for each wavenumber")
        order = np.argsort(-wavenumbers)[: np.count_nonzero(wavenumbers)]
        absorption = _checked(file["alpha"][()].astype(np.float64), "alpha")[:, order]
        return CollisionTable(
            path, kelvins, _MICRON_WAVENUMBERS / wavenumbers[order], _dois(file), absorption
        )
