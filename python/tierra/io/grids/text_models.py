"""Text models: their spectra, and their parameters from a name pattern or a table."""

import re
import unicodedata
from collections import Counter
from pathlib import PurePosixPath

import numpy as np

from tierra.arrays import FloatArray, Json
from tierra.errors import InputError
from tierra.io.documents import gunzipped
from tierra.io.grids.damage import Damaged
from tierra.io.grids.members import MAX_MEMBER_BYTES
from tierra.io.spectra.edges import width_extent
from tierra.io.tables import units
from tierra.io.tables.column_names import meaning_of, names_a_spectrum
from tierra.io.tables.layout import find_layout, text_lines
from tierra.io.tables.reader import Column, Table, plain_table, read_table

_NUMBER = r"[-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"
_MAX_FIELDS = 12
_HEAD_ROWS = 8


def _columns(table: Table) -> list[int]:
    """Return the places of the wavelength and the depth."""
    names = [column.name for column in table.columns]
    if table.has_header:
        plain = ["" if meaning.is_error or meaning.side else meaning.quantity for meaning in table.meanings()]
        if plain.count("wavelength") != 1 or plain.count("depth") != 1:
            raise InputError(f"needs one wavelength and one transit depth column, but has {names}")
        return [plain.index("wavelength"), plain.index("depth")]
    # TauREx writes wavelength, depth, an error or zeros, and the bins' widths.
    if len(names) != 2 and not (
        len(names) == 4 and width_extent(table.columns[0].numbers(), table.columns[3].numbers())
    ):
        raise InputError(f"has {len(names)} columns and no header; a model needs two, wavelength and depth")
    return [0, 1]


def read_text_model(
    content: bytes, wavelength_unit: str | None, depth_unit: str | None
) -> tuple[FloatArray, FloatArray, str]:
    """Return ascending microns, fractional depths, and how the columns were read."""
    try:
        layout = find_layout(text_lines(gunzipped(content, MAX_MEMBER_BYTES)))
        head = plain_table(layout, names_a_spectrum, _HEAD_ROWS)
    except InputError as error:
        raise Damaged(error) from None
    places = _columns(head)
    rows = layout.rows
    if layout.separator != "," and any("," in row for row in rows[:3]):
        rows = [row.replace(",", ".") for row in rows]
    try:
        # Comments are gone already, and #DIV/0! must not pass for one.
        delimiter = layout.separator.strip(" ") or None
        wavelength, values = np.loadtxt(
            rows, float, None, delimiter, usecols=places, quotechar='"', ndmin=2
        ).T
    except ValueError as error:
        raise Damaged(f"cannot be read as a text model ({error})") from None
    if not np.isfinite(values + wavelength).any():
        raise Damaged("has no finite depths")
    wavelength, order = np.unique(wavelength, return_index=True)
    if len(order) < len(values):
        raise InputError("repeats a wavelength")
    axis, depth = (head.columns[place] for place in places)
    in_wavenumbers = not head.has_header and units.WAVENUMBER.search(" ".join(layout.preamble[-1:]))
    declared = units.FOREIGN if in_wavenumbers else meaning_of(axis.name, axis.unit).unit
    wavelength_unit = wavelength_unit or units.wavelength_unit(wavelength, declared)
    depth_unit = depth_unit or units.depth_unit(values, meaning_of(depth.name, depth.unit).depth_unit)
    reading = f"wavelength {axis.name!r} in {wavelength_unit}, depth {depth.name!r} as {depth_unit}"
    microns = wavelength * units.MICRONS_PER[wavelength_unit]
    return microns, units.as_fraction(values[order], depth_unit), reading


def _spelled_numbers(texts: tuple[str, ...]) -> list[str]:
    """Read m1.0, p0.5 and 1p5, the usual ways to keep signs and points out of a name."""
    spelled = [re.fullmatch(r"([mp]?)(\d+)(?:[.p](\d+))?", text) for text in texts]
    signs = {"m": "-", "p": "+", "": ""}
    numbers = [f"{signs[match[1]]}{match[2]}.{match[3] or 0}" for match in spelled if match]
    return numbers if len(numbers) == len(texts) else list(texts)


def match_pattern(pattern: str, names: list[str]) -> dict[str, Json]:
    """Return the `{field}` values of each name that fits. `*` is any text, and `.gz` is optional."""
    pieces = re.split(r"\{([^{}:]*)(?::[^{}]*)?\}", pattern.removesuffix(".gz"))
    fields = [field.strip() for field in pieces[1::2]]
    if len(set(fields)) < len(fields) or not all(fields) or len(fields) + pattern.count("*") > _MAX_FIELDS:
        raise InputError(f"the pattern {pattern!r} needs distinct {{names}}, at most {_MAX_FIELDS} of them")
    literals = [re.escape(piece).replace(r"\*", "[^/]*") for piece in pieces[::2]]
    expression = re.compile(rf"({_NUMBER}|[^/]+?)".join(literals) + r"(?:\.gz)?", re.IGNORECASE)
    tails = ("/".join(name.split("/")[-pattern.count("/") - 1 :])[:255] for name in names)
    matches = {
        name: match for name, tail in zip(names, tails, strict=True) if (match := expression.fullmatch(tail))
    }
    if not matches:
        raise InputError(f"no file matches the pattern {pattern!r}. {pattern_advice(names)}")
    columns = [
        _spelled_numbers(texts) for texts in zip(*(match.groups() for match in matches.values()), strict=True)
    ]
    return {
        name: {field: column[row] for field, column in zip(fields, columns, strict=True)}
        for row, name in enumerate(matches)
    }


def pattern_advice(names: list[str]) -> str:
    """Suggest a pattern, with a field for each number that varies among the commonest kind of name."""
    split = [re.split(f"({_NUMBER})", PurePosixPath(name).name) for name in names[:2000]]
    if not split:
        return "It holds no files."
    skeleton = Counter(tuple(parts[::2]) for parts in split).most_common(1)[0][0]
    alike = [parts for parts in split if tuple(parts[::2]) == skeleton]
    letters = iter("abcdefghijklmnopqrstuvwxyz" * 10)
    example = "".join(
        part[0] if len(set(part)) == 1 else f"{{{next(letters)}}}" for part in zip(*alike, strict=True)
    )
    return (
        f"For names like {''.join(alike[0])!r}, give `pattern='{example}'` with each "
        "parameter's name in the braces, such as {log_metallicity}."
    )


def parameter_name(header: str) -> tuple[str, str]:
    """Return a column's name in lower case with underscores, and the unit in brackets after it."""
    text = unicodedata.normalize("NFKC", header).strip()
    match = re.fullmatch(r"(?!log(?:10)?\s*\()(.+?)\s*[(\[]([^()\[\]]*)[)\]]", text, re.IGNORECASE)
    name, unit = match.groups() if match else (text, "")
    return re.sub(r"\s+", "_", name.lower()), unit


def _cell_values(column: Column) -> list[float] | list[str]:
    if not column.is_numeric():
        return [unicodedata.normalize("NFKC", cell).lower() or "none" for cell in column.text()]
    numbers = column.numbers()
    if not np.isfinite(numbers).all():
        raise column.refusal(int(np.argmin(np.isfinite(numbers))), "is not a value; every model needs one")
    return [float(number) for number in numbers]


def _names_parameters(cells: list[str]) -> bool:
    """A row of units is no header, though [M/H] looks like a unit."""
    has_units = any(re.fullmatch(r"(?!.*/h)[(\[].*[)\]]|k|dex|-", cell, re.IGNORECASE) for cell in cells)
    return sum(any(map(str.isalpha, cell)) for cell in cells) > 1 and not has_units


def read_parameter_table(content: bytes, names: list[str]) -> tuple[dict[str, Json], dict[str, str]] | None:
    """Return each model's parameters and their units, or None if no column names the files."""
    files: dict[str, list[str]] = {}
    for name in names:
        whole = PurePosixPath(name.lower())
        path = PurePosixPath(name.lower().removesuffix(".gz"))
        for key in {str(whole), whole.name, str(path), "/".join(path.parts[1:]), path.name, path.stem}:
            files.setdefault(key, []).append(name)

    def named(cell: str) -> list[str]:
        return files.get(cell.lower().replace("\\", "/").removeprefix("./"), []) if cell else []

    table = read_table(content, _names_parameters)
    naming = max(table.columns, key=lambda column: sum(bool(named(cell)) for cell in column.text()))
    if not any(named(cell) for cell in naming.text()):
        return None
    for line in table.notes:
        if any(map(named, re.split(r"[\s,;|\"]+", line))) and not line.lstrip().startswith("#"):
            raise InputError(f"the row {line.strip()!r:.80} names a model, but lacks the other rows' numbers")
    if not table.has_header:
        raise InputError("needs a header that names each parameter")
    values = {}
    given_units = {}
    for column in (column for column in table.columns if column is not naming and column.name):
        name, unit = parameter_name(column.name)
        if name in values:
            raise InputError("has two columns with one name")
        values[name] = _cell_values(column)
        given_units[name] = unit or column.unit
    models: dict[str, Json] = {}
    for row, found in enumerate(map(named, naming.text())):
        if len(found) != 1:
            raise naming.refusal(row, "matches several files" if found else "is not a file of this grid")
        if found[0] in models:
            raise naming.refusal(row, "is listed twice")
        models[found[0]] = {name: column[row] for name, column in values.items()}
    return models, {name: unit for name, unit in given_units.items() if unit}
