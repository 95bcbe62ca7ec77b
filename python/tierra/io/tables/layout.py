"""Finding the data, its separator and its header in a plain text table."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tierra.errors import InputError

HeaderTest = Callable[[list[str]], bool]

MAX_COLUMNS = 4096
MAX_LINE_LENGTH = 1 << 17
_SEPARATORS = (";", "\t", "|", "&", ",", " ")
_SAMPLED_LINES = 24
_MAX_PREAMBLE_LINES = 1000
_NUMBER = re.compile(r"[-+−]?((\d[\d.,]*|[.,]\d+)([edED][-+−]?\d+)?|nan|inf)", re.IGNORECASE)
_NAME = re.compile(r"(?!(n/?a|nan|inf|null|none)$)[^\d#]*[^\W\d]\D*", re.IGNORECASE)
_SPREADSHEET_ERROR = re.compile(r"#(N/A|DIV/0!|VALUE!|REF!|NUM!|NAME\?)")
_BLANK = " \t,;|&\"'`=-_"
_COMMENT_MARKS = ("#", "%", "!", "//", '"#')
_BRACKETED = r"(?:\([^()]*\)|\[[^\[\]]*\])"
_PHRASE = re.compile(
    r"\b(transit|central|bin|half|full|radius|lower|upper|min|max)\.? (?=[a-z])", re.IGNORECASE
)
_TRAILING_ERROR = re.compile(r"(?<=[a-z)]) (?=(err|unc|sigma|width|cent))", re.IGNORECASE)
_LISTED_COLUMN = re.compile(r"(?:col(?:umn)?\.?\s*)?\(?(\d{1,3})\s*[:=.)-]\s+(.+)", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int
    preamble: list[str]
    rows: list[str]
    line_numbers: list[int]
    comments: list[str]
    """Those between the rows."""


def text_lines(content: bytes) -> list[str]:
    text = content.decode("utf-8-sig", errors="replace")
    if "\0" in text[:8] or content.startswith(b"PK\x03\x04"):
        raise InputError("is not a UTF-8 text table (UTF-16, a spreadsheet or binary?); save it as UTF-8 CSV")
    if text.lstrip().startswith("<") or content[257:262] == b"ustar":
        raise InputError("is XML, HTML or a tar archive; save a table as CSV, and unpack a grid")
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    if max(map(len, lines)) > MAX_LINE_LENGTH:
        raise InputError(f"has a line longer than the limit of {MAX_LINE_LENGTH} characters")
    return lines


def split_cells(line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == " " else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _count_numbers(line: str, separator: str) -> tuple[int, int]:
    cells = split_cells(line, separator)
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells), len(cells)


def is_comment(line: str) -> bool:
    return line.lstrip().startswith(_COMMENT_MARKS) and not _SPREADSHEET_ERROR.match(line)


def find_layout(lines: list[str]) -> Layout:
    """Locate the rows of numbers. Titles above them, comments and empty rows are set aside."""
    kept = [index for index, line in enumerate(lines) if line.strip(_BLANK) and not is_comment(line)]
    rows = {index: lines[index].partition(" #")[0].removesuffix("\\\\") for index in kept}
    sample = [rows[index] for index in kept[-_SAMPLED_LINES:]]
    counts = {mark: [_count_numbers(line, mark) for line in sample] for mark in _SEPARATORS}
    separator = max(counts, key=lambda mark: sum(found for found, cells in counts[mark] if cells > 1))
    shapes = Counter(shape for shape in counts[separator] if shape[0] and shape[1] > 1)
    if not shapes:
        raise InputError("holds no table: no row has numbers in two or more columns")
    numbers, width = max(shapes, key=lambda shape: shapes[shape] * shape[0])
    if width > MAX_COLUMNS:
        raise InputError(f"has more than the limit of {MAX_COLUMNS} columns")

    def is_data(index: int) -> bool:
        cells = split_cells(rows[index], separator)
        found = [bool(_NUMBER.fullmatch(cell)) for cell in cells]
        # A header can hold numbers too, as a table of stellar temperatures does, but starts with a name.
        starts_with_name = numbers == width and any(map(_NAME.fullmatch, cells[:1]))
        return (
            not starts_with_name
            and 2 * sum(found) >= numbers
            and (sum(found) > 1 or (numbers == 1 and len(cells) == width))
        )

    first = next((at for at, index in enumerate(kept[:_MAX_PREAMBLE_LINES]) if is_data(index)), None)
    if first is None:
        raise InputError(f"holds no row of numbers in its first {_MAX_PREAMBLE_LINES} lines")
    last = len(kept)
    while not _count_numbers(rows[kept[last - 1]], separator)[0] and len(kept) - last < _SAMPLED_LINES:
        last -= 1
    preamble = [line for line in lines[: kept[first]] if line.strip(_BLANK)][-_MAX_PREAMBLE_LINES:]
    comments = [line for line in lines[kept[first] : kept[last - 1]] if is_comment(line)][
        :_MAX_PREAMBLE_LINES
    ]
    data = [index for index in kept[first:last] if not preamble or lines[index] != preamble[-1]]
    return Layout(
        separator, width, preamble, [rows[index] for index in data], [index + 1 for index in data], comments
    )


def _readings(line: str, separator: str) -> Iterator[list[str]]:
    """Yield the ways to cut a header line, which need not use the data's separator."""
    line = line.lstrip("#%!/ ").removesuffix("\\\\")
    line = re.sub(r"^(columns?|format|header)\s*[:=]\s*", "", line, flags=re.IGNORECASE)
    for mark in (separator, *_SEPARATORS):
        if mark != " ":
            yield split_cells(line, mark)
            yield split_cells(line.strip(mark + " "), mark)
    yield re.split(r"\s{2,}|\t", line.strip())
    yield split_cells(line, " ")
    glued = _PHRASE.sub(r"\1_", line)
    for text in (line, glued, _TRAILING_ERROR.sub("_", glued)):
        yield re.findall(rf"(?:{_BRACKETED}|\S)+(?:\s{_BRACKETED}(?!\S))*", text)


def cut_to_width(line: str, layout: Layout) -> Iterator[list[str]]:
    """Yield the readings of a line that give one cell for each column."""
    padded = layout.separator != " " and layout.rows[0].rstrip(" ").endswith(layout.separator)
    for cells in _readings(line, layout.separator):
        if len(cells) == layout.width:
            yield cells
        elif padded and len(cells) == layout.width - 1:
            yield [*cells, ""]


def _without_numbers(lines: list[str], layout: Layout) -> list[str]:
    """A damaged first row must not pass for a note under the header."""
    for line in lines:
        numbers, cells = _count_numbers(line, layout.separator)
        if not is_comment(line) and cells == layout.width and numbers > 1:
            raise InputError(f"the row {line.strip()!r:.80} has text where the other rows have numbers")
    return lines


def _require_one_header(names: list[str], layout: Layout, is_header: HeaderTest) -> None:
    for comment in layout.comments:
        later = next(filter(is_header, cut_to_width(comment, layout)), names)
        if [name.lower() for name in later] != [name.lower() for name in names]:
            raise InputError(
                f"has a second, different header ({comment.strip()!r:.80}); save each table on its own"
            )


def find_header(layout: Layout, is_header: HeaderTest) -> tuple[list[str], list[str]] | None:
    """Return the column names nearest above the data, and the lines between them and the data."""
    for position in reversed(range(len(layout.preamble))):
        for names in cut_to_width(layout.preamble[position], layout):
            if is_header(names):
                _require_one_header(names, layout, is_header)
                return names, _without_numbers(layout.preamble[position + 1 :], layout)
    listed = [_LISTED_COLUMN.match(line.lstrip("#%!/ \t")) for line in layout.preamble]
    names = [match[2].strip() for match in listed if match]
    return (names, []) if len(names) == layout.width and is_header(names) else None
