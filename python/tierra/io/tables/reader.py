"""Any table file as named columns with their declared units."""

import io
import re
import unicodedata
import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from tierra.arrays import AnyArray, FloatArray
from tierra.errors import InputError, reading
from tierra.io.documents import gunzipped
from tierra.io.formats import is_container
from tierra.io.tables import layout as text
from tierra.io.tables.column_names import Meaning, meanings_of
from tierra.io.tables.containers import as_text, open_container
from tierra.io.tables.printed import expanded, is_value
from tierra.io.tables.units import known_unit

MAX_TABLE_BYTES = 64 << 20
# Larger numbers stand for missing values, and would overflow when squared.
_LARGEST_VALUE = 1e100
_LISTED_LINES = 3
_MISSING = {"", "-", "--", "---", "...", "na", "n/a", "#n/a", "null", "none", "masked"}
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d*)?(e[-+]?\d+)?")
_DECIMAL_COMMA = re.compile(r"[-+−]?[\d.]*,\d+([eE][-+]?\d+)?")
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
        cells: list[str] = self.values.tolist()
        return cells if self.line_numbers else [as_text(cell).strip() for cell in cells]

    def is_numeric(self) -> bool:
        """Return whether most of the filled cells start like a number."""
        if self.values.dtype.kind in "fiub":
            return True
        cells = [cell for cell in self.text()[:1000] if cell.lower() not in _MISSING]
        return 2 * sum(bool(re.match(r"[-+−]?([.,]?\d|nan)[^a-df-z]*$", cell, re.I)) for cell in cells) > len(
            cells
        )

    def numbers(self) -> FloatArray:
        """Return the values, with NaN for empty cells; refuse anything else that is not a number."""
        return self._numbers.copy()

    @cached_property
    def _numbers(self) -> FloatArray:
        numeric = self.values.dtype.kind in "fiub"
        values = np.array(
            self.values if numeric else list(map(self._number, self.text(), count())), np.float64
        )
        return np.where(np.abs(values) > _LARGEST_VALUE, np.inf, values)

    def _number(self, cell: str, row: int) -> float:
        if not self.decimal_comma and _PLAIN_NUMBER.fullmatch(cell):
            return float(cell)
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

    def meanings(self) -> list[Meaning]:
        return meanings_of([column.name for column in self.columns], [column.unit for column in self.columns])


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


def _read_with_astropy(lines: list[str], kind: str, label: str) -> Table:
    from astropy.io import ascii

    with reading(label), warnings.catch_warnings(action="ignore"):
        return _from_astropy(ascii.read([*lines, ""], format=kind, guess=False))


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
        for cells in text.readings(line, layout.separator):
            if len(cells) == len(names) and any(known_unit(cell) for cell in cells):
                return cells
    described = {}
    for line in layout.preamble:
        if match := re.fullmatch(
            r"\W*(?:column\s+)?(\S+)\s*[:=].*[(\[]([^()\[\]]+)[)\]]\W*", line[:300], re.I
        ):
            described[match[1]] = match[2]
    return [described.get(name, "") for name in names]


def _cells_by_column(layout: text.Layout, rows: list[str]) -> list[list[str]]:
    """Between spaces, a last column of text may hold spaces of its own."""
    split = text.split_rows(rows, layout.separator)
    if len(split) < len(rows):
        raise InputError("has a quotation mark that its line does not close")
    shortest = min((row for row in split if len(row) > layout.values), key=len, default=[])
    has_label = layout.separator == " " and len(shortest) > 1 and not is_value(shortest[-1])
    width = len(shortest) if has_label else layout.width
    for row in split:
        if len(row) > width and has_label and not is_value(row[width - 1]):
            row[width - 1 :] = [" ".join(row[width - 1 :])]
    if odd := [at for at, row in enumerate(split) if len(row) != width]:
        lines = [
            f"line {layout.line_numbers[at]} has {len(split[at])} columns ({rows[at]!r:.80})" for at in odd
        ]
        raise InputError(f"{'; '.join(lines[:_LISTED_LINES])}, but the other rows have {width}")
    return [list(map(str.strip, cells)) for cells in zip(*split, strict=True)]


def plain_table(layout: text.Layout, is_header: text.HeaderTest, rows: int | None = None) -> Table:
    """Of the first `rows`. A header may name each part of a compound cell, and omit text at the end."""
    cells = _cells_by_column(layout, layout.rows[:rows])
    parts = [expanded(column) for column in cells]
    is_text = [not any(map(is_value, column[:100])) for column in cells]
    widths = {len(cells), sum(map(len, parts))}
    for at in range(2, len(cells)):
        widths |= {at, at + 1} if all(is_text[at:]) else set()
        widths |= {at + 1} if is_text[at] and layout.separator == " " else set()
    header = text.find_header(layout, widths, is_header)
    if header is None:
        text.require_no_row(layout.preamble[-1:], layout)
    names = header[0] if header else [str(number + 1) for number in range(sum(map(len, parts)))]
    units = _declared_units(layout, *header) if header else [""] * len(names)
    if len(names) > len(cells):
        parts = [{"": column} for part in parts for column in part.values()]
    elif len(names) < len(cells) and is_text[len(names) - 1]:
        parts[len(names) - 1 :] = [{"": list(map(" ".join, zip(*cells[len(names) - 1 :], strict=True)))}]
    unnamed = [""] * len(parts)
    with_commas = (cell for part in parts for column in part.values() for cell in column if "," in cell)
    decimal_comma = any(
        _DECIMAL_COMMA.fullmatch(cell) and not re.fullmatch(_GROUPED.format(","), cell)
        for cell in with_commas
    )
    columns = [
        Column(name + suffix, unit, np.array(column, object), layout.line_numbers, decimal_comma)
        for name, unit, part in zip([*names, *unnamed], [*units, *unnamed], parts, strict=False)
        for suffix, column in part.items()
        if any(cell not in ("", "±", "+/-", "+-") for cell in column)
    ]
    return Table(columns, header is not None, layout.preamble)


def read_table(content: bytes, is_header: text.HeaderTest) -> Table:
    """Read CSV, whitespace, LaTeX, ECSV, IPAC, MRT, FITS, HDF5 or netCDF, told apart by content.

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
        return _read_with_astropy(filled, "ecsv", "ECSV")
    if any(line.startswith("Byte-by-byte Description") for line in filled[:200]):
        return _read_with_astropy(filled, "mrt", "a machine-readable table")
    body = [line for line in filled if not line.startswith("\\")]
    if body and body[0].startswith("|") and "|" not in body[-1]:
        return _read_with_astropy(filled, "ipac", "an IPAC table")
    return plain_table(text.find_layout(lines), is_header)
