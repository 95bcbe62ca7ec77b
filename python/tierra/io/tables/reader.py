"""Any table file as named columns with their declared units."""

import io
import re
import unicodedata
import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tierra.arrays import AnyArray, FloatArray
from tierra.errors import InputError, reading
from tierra.io.documents import gunzipped
from tierra.io.formats import is_container
from tierra.io.tables import layout as text
from tierra.io.tables.containers import as_text, open_container
from tierra.io.tables.units import known_unit

MAX_TABLE_BYTES = 64 << 20
# Larger numbers stand for missing values, and would overflow when squared.
_LARGEST_VALUE = 1e100
_MISSING = {"", "-", "--", "---", "...", "na", "n/a", "#n/a", "null", "none", "masked"}
_GROUPED = r"[-+]?[1-9]\d?\d?([{}]\d\d\d)+"


@dataclass(frozen=True)
class Column:
    name: str
    unit: str
    values: AnyArray
    line_numbers: list[int] | None = None
    decimal_comma: bool = False
    """Whether some cell of the table proves that commas are decimal marks."""

    def text(self) -> list[str]:
        return [as_text(value).strip() for value in self.values.tolist()]

    def is_numeric(self) -> bool:
        """Return whether most of the filled cells start like a number."""
        if self.values.dtype.kind in "fiub":
            return True
        cells = [cell for cell in self.text() if cell.lower() not in _MISSING]
        return 2 * sum(bool(re.match(r"[-+−]?([.,]?\d|nan)[^a-df-z]*$", cell, re.I)) for cell in cells) > len(
            cells
        )

    def numbers(self) -> FloatArray:
        """Return the values, with NaN for empty cells; refuse anything else that is not a number."""
        numeric = self.values.dtype.kind in "fiub"
        values = np.array(
            self.values if numeric else [self._number(cell, row) for row, cell in enumerate(self.text())],
            np.float64,
        )
        return np.where(np.abs(values) > _LARGEST_VALUE, np.inf, values)

    def _number(self, cell: str, row: int) -> float:
        plain = unicodedata.normalize("NFKC", cell).replace("−", "-").lower()
        if plain in _MISSING:
            return np.nan
        if re.fullmatch(_GROUPED.format(" ") + r"([.,]\d*)?", plain):
            plain = plain.replace(" ", "")
        grouping, decimal = ".," if self.decimal_comma else ",."
        if grouping in plain and re.fullmatch(_GROUPED.format(grouping) + rf"([{decimal}]\d*)?", plain):
            if decimal not in plain and plain.count(grouping) == 1:
                mark = "point" if self.decimal_comma else "comma"
                raise self.refusal(
                    row, f"could have a decimal or a thousands {mark}; use decimal points and no grouping"
                )
            plain = plain.replace(grouping, "")
        try:
            return float(plain.replace(",", ".").replace("d", "e").replace("_", "?"))
        except ValueError:
            raise self.refusal(row, "is not a number") from None

    def refusal(self, row: int, cause: str) -> InputError:
        place = f"line {self.line_numbers[row]}" if self.line_numbers else f"row {row + 1}"
        return InputError(f"{place}, column {self.name!r}: {self.text()[row]!r:.80} {cause}")


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    has_header: bool = True
    notes: list[str] = field(default_factory=list)
    """Titles, comments and metadata."""


def _from_astropy(table: Any) -> Table:
    columns = []
    for column in table.itercols():
        values = np.asarray(column)
        # One row of arrays is the other usual way to store a spectrum in FITS.
        values = values[0] if values.ndim == 2 and len(values) == 1 else values
        if np.ma.is_masked(column):
            missing = np.ma.getmaskarray(column).reshape(values.shape)
            filler = np.nan if values.dtype.kind in "fiub" else ""
            values = np.where(missing, filler, values)
        if values.ndim == 1:
            columns.append(Column(column.name, str(column.unit or ""), values))
    meta = {**table.meta, **table.meta.get("keywords", {})}
    return Table(columns, notes=[f"{key} = {value}" for key, value in meta.items() if key != "keywords"])


def _read_with_astropy(source: Any, kind: str, label: str, **options: Any) -> Any:
    from astropy.io import ascii

    with reading(label), warnings.catch_warnings(action="ignore"):
        return ascii.read(source, format=kind, guess=False, **options)


def _only(tables: list[Table], is_header: text.HeaderTest) -> Table:
    """Choose among a file's extensions or groups."""
    if not tables:
        raise InputError("holds no table")
    usable = [table for table in tables if is_header([column.name for column in table.columns])]
    if len(usable) > 1:
        names = "; ".join(", ".join(column.name for column in table.columns[:3]) for table in usable)
        raise InputError(f"holds {len(usable)} tables ({names}); save the one you want on its own")
    return (usable or tables)[0]


def _stacked(parts: list[Table], labels: list[str]) -> list[Table]:
    """Join extensions that have the same columns, and record in a new column which one each row is from."""
    if len(parts) < 2 or len({tuple((c.name, c.unit) for c in part.columns) for part in parts}) > 1:
        return parts
    columns = [
        replace(same[0], values=np.concatenate([column.values for column in same]))
        for same in zip(*(part.columns for part in parts), strict=True)
    ]
    origin = np.repeat(labels, [len(part.columns[0].values) for part in parts])
    detectors = all(re.search("order|nrs|det", label, re.IGNORECASE) for label in labels)
    return [
        Table([*columns, Column("detector" if detectors else "reduction", "", origin)], notes=parts[0].notes)
    ]


def _fits_tables(content: bytes) -> list[Table]:
    from astropy import table
    from astropy.io import fits

    with reading("FITS"), warnings.catch_warnings(action="ignore"), fits.open(io.BytesIO(content)) as file:
        units = [unit for unit in file if isinstance(unit, fits.BinTableHDU | fits.TableHDU)]
        parts = [_from_astropy(table.Table.read(unit, unit_parse_strict="silent")) for unit in units]
        return _stacked(parts, [unit.name or str(number + 1) for number, unit in enumerate(units)])


def _container_tables(content: bytes) -> list[Table]:
    groups: dict[tuple[str, int], list[Column]] = {}
    with open_container(content) as container:
        for path, variable in container.variables.items():
            if len(variable.shape) != 1:
                continue
            group, _, name = path.rpartition("/")
            columns = groups.setdefault((group, variable.shape[0]), [])
            if variable.stored.dtype.names and variable.stored.nbytes <= MAX_TABLE_BYTES:
                columns += [Column(key, "", variable.stored[key]) for key in variable.stored.dtype.names]
            else:
                columns.append(Column(name, variable.unit, variable.read()))
    return _stacked([Table(columns) for columns in groups.values()], [group for group, _ in groups])


def _declared_units(layout: text.Layout, names: list[str], below_header: list[str]) -> list[str]:
    """Find units in a row under the header, or in comments such as `name: ... (ppm)`."""
    for line in below_header:
        for cells in text.cut_to_width(line, layout):
            if any(known_unit(cell) for cell in cells):
                return cells
    described = {}
    for line in layout.preamble:
        if match := re.fullmatch(
            r"\W*(?:column\s+)?(\S+)\s*[:=].*[(\[]([^()\[\]]+)[)\]]\W*", line[:300], re.I
        ):
            described[match[1]] = match[2]
    return [described.get(name, "") for name in names]


def header_of(layout: text.Layout, is_header: text.HeaderTest) -> tuple[list[str], list[str]] | None:
    """Return the names and declared units of a plain table's columns."""
    header = text.find_header(layout, is_header)
    return (header[0], _declared_units(layout, *header)) if header else None


def _plain_table(lines: list[str], is_header: text.HeaderTest) -> Table:
    layout = text.find_layout(lines)
    for row, number in zip(layout.rows, layout.line_numbers, strict=True):
        if (count := len(text.split_cells(row, layout.separator))) != layout.width:
            raise InputError(f"line {number} has {count} columns, but the other rows have {layout.width}")
    rows = [row.replace("\t", " ") for row in layout.rows] if layout.separator == " " else layout.rows
    options = {"delimiter": layout.separator, "converters": {"*": str}, "fill_values": None, "comment": None}
    parsed = _read_with_astropy(
        [*rows, ""],
        "tab" if layout.separator == "\t" else "no_header",
        "a table",
        header_start=None,
        data_start=0,
        fast_reader=False,
        **options,
    )
    cells = [np.asarray(column) for column in parsed.itercols()]
    decimal_comma = any(
        re.fullmatch(r"\s*[-+−]?[\d.]*,\d+([eE][-+]?\d+)?\s*", cell)
        and not re.fullmatch(_GROUPED.format(","), cell.strip())
        for values in cells
        for cell in values[np.char.find(values, ",") >= 0].tolist()
    )
    header = header_of(layout, is_header)
    names, units = header or ([str(number + 1) for number in range(layout.width)], [""] * layout.width)
    columns = [
        Column(name, unit, values, layout.line_numbers, decimal_comma)
        for name, unit, values in zip(names, units, cells, strict=True)
        if any(cell.strip() not in ("", "±", "+/-", "+-") for cell in values.tolist())
    ]
    return Table(columns, header is not None, layout.preamble)


def read_table(content: bytes, is_header: text.HeaderTest) -> Table:
    """Read CSV, whitespace, ECSV, IPAC, MRT, FITS, HDF5 or netCDF, told apart by content and not by name.

    `is_header` recognises the wanted columns' names.
    """
    content = gunzipped(content, MAX_TABLE_BYTES)
    if is_container(content):
        return _only(_container_tables(content), is_header)
    if content.startswith(b"SIMPLE  ="):
        return _only(_fits_tables(content), is_header)
    lines = text.text_lines(content)
    filled = [line for line in lines if line.strip()]
    if filled and re.match(r"#\s*%ECSV", filled[0]):
        return _from_astropy(_read_with_astropy([*filled, ""], "ecsv", "ECSV"))
    if any(line.startswith("Byte-by-byte Description") for line in filled[:200]):
        return _from_astropy(_read_with_astropy([*filled, ""], "mrt", "a machine-readable table"))
    body = [line for line in filled if not line.startswith("\\")]
    if body and body[0].startswith("|") and "|" not in body[-1]:
        return _from_astropy(_read_with_astropy([*filled, ""], "ipac", "an IPAC table"))
    return _plain_table(lines, is_header)
