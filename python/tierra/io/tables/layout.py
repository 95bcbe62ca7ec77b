"""Finding the data, its separator and its header in a plain text table."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from tierra.errors import InputError
from tierra.io.tables.printed import NUMBER, PLUS_MINUS, is_value, without_latex

HeaderTest = Callable[[list[str]], bool]

MAX_COLUMNS = 4096
MAX_LINE_LENGTH = 1 << 17
_MARKS = (";", "\t", "|", "&", ",")
_SAMPLED_LINES = 24
_MAX_PREAMBLE_LINES = 1000
_NAME = re.compile(r"(?!(n/?a|nan|inf|null|none)$)[^\d#]*[^\W\d]\D*", re.IGNORECASE)
_BLANK = " \t,;|&\"'`=-_"
# A spreadsheet's errors, as #N/A, are cells.
_COMMENT = re.compile(r"""(?!#(N/A|DIV/0!|VALUE!|REF!|NUM!|NAME\?))\s*([#%!]|//|"#)""")
_BRACKETED = r"(?:\([^()]*\)|\[[^\[\]]*\])"
_PHRASE = re.compile(
    r"\b(transit|central|bin|half|full|radius|lower|upper|min|max)\.? (?=[a-z])", re.IGNORECASE
)
_TRAILING_ERROR = re.compile(r"(?<=[a-z)]) (?=(err|unc|sigma|width|cent))", re.IGNORECASE)
_LISTED_COLUMN = re.compile(r"(?:col(?:umn)?\.?\s*)?\(?(\d{1,3})\s*[:=.)-]\s+(.+)", re.IGNORECASE)
_NOT_TEXT = {
    rb"SIMPLE  =": "FITS; FITS images and tables are not read as models",
    rb"\x93NUMPY|\x80[\x02-\x05]|PAR1|%PDF|MATLAB": "not read: it is NumPy, pickle, Parquet, PDF or MATLAB",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0|BZh\d|\xfd7zXZ|.{257}ustar": "a spreadsheet or an archive; unpack a grid",
    rb"\s*(<|[\[{]\s*[\"\[{])": "XML, HTML or JSON, which is not read",
    rb".{0,7}\0": "not UTF-8 text (UTF-16, or binary?)",
}


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int
    values: int
    """How many cells of most rows are numbers."""
    preamble: list[str]
    rows: list[str]
    line_numbers: list[int]
    comments: list[str]
    """Those between the rows."""


def text_lines(content: bytes) -> list[str]:
    for start, kind in _NOT_TEXT.items():
        if re.match(start, content[:512], re.DOTALL):
            raise InputError(f"is {kind}. Save a table as UTF-8 CSV")
    lines = (
        content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    )
    if max(map(len, lines)) > MAX_LINE_LENGTH:
        raise InputError(f"has a line longer than the limit of {MAX_LINE_LENGTH} characters")
    return lines


def split_rows(lines: Iterable[str], separator: str) -> list[list[str]]:
    """Between spaces, a value and its error stay one cell."""
    if separator == " ":
        lines = (
            re.sub(rf"(?<=\d){PLUS_MINUS}(?=[\d.])", "±", line.replace("\t", " ").strip()) for line in lines
        )
    try:
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"cannot be read as a table ({error})") from None


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for row in split_rows([line], separator) for cell in row]


def _separator(sample: list[str]) -> str:
    """A label may hold spaces and numbers, so spaces separate only if a mark leaves numbers side by side."""
    if not any(mark in line for line in sample for mark in _MARKS):
        return " "
    rows = {mark: [_cells(line, mark) for line in sample] for mark in (*_MARKS, " ")}
    values = {mark: sum(sum(map(is_value, row)) for row in rows[mark] if len(row) > 1) for mark in rows}
    best = max(_MARKS, key=lambda mark: values[mark])
    texts = [cell for row in rows[best][-len(sample) // 2 :] for cell in row if not is_value(cell)]
    side_by_side = any(
        re.search(rf"(^|\s){NUMBER}\s+{NUMBER}($|\s)", text[:200], re.IGNORECASE) for text in texts
    )
    return " " if values[" "] >= values[best] and (side_by_side or 2 * values[best] < len(sample)) else best


def find_layout(lines: list[str]) -> Layout:
    """Locate the rows of numbers. Titles above them, comments and empty rows are set aside."""
    if any("&" in line and "\\" in line for line in lines[:_MAX_PREAMBLE_LINES]):
        lines = without_latex(lines)
    kept = [index for index, line in enumerate(lines) if line.strip(_BLANK) and not _COMMENT.match(line)]
    rows = [lines[index].partition(" #")[0] for index in kept]
    separator = _separator(rows[-_SAMPLED_LINES:])

    def values_in(row: str) -> tuple[bool, ...]:
        return tuple(map(is_value, _cells(row, separator)))

    shapes = Counter(
        shape for shape in map(values_in, rows[-_SAMPLED_LINES:]) if any(shape) and len(shape) > 1
    )
    if not shapes:
        raise InputError("holds no table: no row has numbers in two or more columns")
    usual = max(shapes, key=lambda shape: shapes[shape] * sum(shape))
    if len(usual) > MAX_COLUMNS:
        raise InputError(f"has more than the limit of {MAX_COLUMNS} columns")

    def is_data(row: str) -> bool:
        cells = _cells(row, separator)
        found = sum(map(is_value, cells))
        # A header can hold numbers too, as a table of stellar temperatures does, but begins with a name.
        is_named = any(
            is_number and _NAME.fullmatch(cell) for is_number, cell in zip(usual[:2], cells, strict=False)
        )
        # Between spaces, a note such as "400 points" would pass for a damaged row of two.
        one_is_enough = sum(usual) == 1 or separator != " "
        is_like_the_rest = found > 1 or (one_is_enough and len(cells) == len(usual))
        return not is_named and 2 * found >= sum(usual) and is_like_the_rest

    first = next((at for at, row in enumerate(rows[:_MAX_PREAMBLE_LINES]) if is_data(row)), None)
    if first is None:
        raise InputError(f"holds no row of numbers in its first {_MAX_PREAMBLE_LINES} lines")
    last = len(kept)
    while not any(values_in(rows[last - 1])) and len(kept) - last < _SAMPLED_LINES:
        last -= 1
    preamble = [line for line in lines[: kept[first]] if line.strip(_BLANK)][-_MAX_PREAMBLE_LINES:]
    between = lines[kept[first] : kept[last - 1]] if kept[last - 1] - kept[first] >= last - first else []
    data = [at for at in range(first, last) if not preamble or lines[kept[at]] != preamble[-1]]
    comments = list(filter(_COMMENT.match, between))[:_MAX_PREAMBLE_LINES]
    numbers = [kept[at] + 1 for at in data]
    return Layout(separator, len(usual), sum(usual), preamble, [rows[at] for at in data], numbers, comments)


def readings(line: str, separator: str) -> Iterator[list[str]]:
    """Yield the ways to cut a header line, which need not use the data's separator."""
    line = re.sub(r"^(columns?|format|header)\s*[:=]\s*", "", line.lstrip("#%!/ "), flags=re.IGNORECASE)
    for mark in (separator, *_MARKS):
        if mark != " ":
            yield _cells(line, mark)
            yield _cells(line.strip(mark + " "), mark)
    yield re.split(r"\s{2,}|\t", line.strip())
    line = re.sub(rf"\s{PLUS_MINUS}\s(?=[a-z])", " ", line, flags=re.IGNORECASE)
    yield _cells(line, " ")
    glued = _PHRASE.sub(r"\1_", line)
    for text in (line, glued, _TRAILING_ERROR.sub("_", glued)):
        yield re.findall(rf"(?:{_BRACKETED}|\S)+(?:\s{_BRACKETED}(?!\S))*", text)


def require_no_row(lines: list[str], layout: Layout) -> list[str]:
    """A damaged first row must not pass for a note above the data."""
    for line in lines:
        cells = _cells(line, layout.separator)
        if not _COMMENT.match(line) and len(cells) == layout.width and sum(map(is_value, cells)) > 1:
            raise InputError(f"the row {line.strip()!r:.80} has text where the other rows have numbers")
    return lines


def find_header(
    layout: Layout, widths: set[int], is_header: HeaderTest
) -> tuple[list[str], list[str]] | None:
    """Return the names nearest above the data, in one of these numbers, and the lines below them."""

    def names_in(line: str) -> list[str] | None:
        found = [
            names for names in readings(line, layout.separator) if len(names) in widths and is_header(names)
        ]
        # A reading with a name for every column has run no two names together.
        return min(found, key=lambda names: len(names) != layout.width, default=None)

    for position in reversed(range(len(layout.preamble))):
        if names := names_in(layout.preamble[position]):
            for comment in layout.comments:
                if str(names_in(comment) or names).lower() != str(names).lower():
                    raise InputError(
                        f"has a second, different header ({comment.strip()!r:.80}); save each table on "
                        "its own"
                    )
            return names, require_no_row(layout.preamble[position + 1 :], layout)
    listed = [_LISTED_COLUMN.match(line.lstrip("#%!/ \t")) for line in layout.preamble]
    names = [match[2].strip() for match in listed if match]
    return (names, []) if len(names) in widths and is_header(names) else None
