"""Tables against wavelength: resolving power and throughput."""

import re
from pathlib import Path
from typing import Any

from tierra.arrays import FloatArray, PathLike
from tierra.errors import InputError, about
from tierra.io.documents import read_bytes
from tierra.io.tables import units
from tierra.io.tables.column_names import meaning_of
from tierra.io.tables.reader import MAX_TABLE_BYTES, Column, read_table

_VALUE_NAMES = {"resolving power": r"r|res.*", "throughput": r"through.*|trans.*|resp.*|pce|eff.*|sens.*|t"}
_INDEX = re.compile(r"index|unnamed: 0|#", re.IGNORECASE)


def _is_wavelength(name: str) -> bool:
    return meaning_of(name).quantity == "wavelength"


def against_wavelength(path: PathLike) -> tuple[FloatArray, list[Column]]:
    table = read_table(read_bytes(Path(path), MAX_TABLE_BYTES), lambda names: any(map(_is_wavelength, names)))
    axis = next((column for column in table.columns if _is_wavelength(column.name)), None)
    if len(table.columns) < 2 or (axis is None and table.has_header):
        raise InputError("needs a wavelength column and at least one other")
    axis = axis or table.columns[0]
    values = axis.numbers()
    with units.advising(r"the header \2_\3"):
        unit = units.wavelength_unit(values, meaning_of(axis.name, axis.unit).unit)
    # Only the first column may be an index without a name. Elsewhere a name has been lost.
    others = table.columns[not table.columns[0].name :]
    kept = [column for column in others if column is not axis and not _INDEX.fullmatch(column.name)]
    return values * units.MICRONS_PER[unit], kept


def read_curve(source: Any, kind: str) -> Any:
    """Read a resolving power or throughput table. Anything but a path is returned as it is."""
    if not isinstance(source, str | Path):
        return source
    with about(source):
        wavelength, columns = against_wavelength(source)
        named = [column for column in columns if re.fullmatch(_VALUE_NAMES[kind], column.name, re.IGNORECASE)]
        if len(named or columns) != 1:
            raise InputError(f"needs exactly one {kind} column; it has {[column.name for column in columns]}")
        return wavelength, (named or columns)[0].numbers()
