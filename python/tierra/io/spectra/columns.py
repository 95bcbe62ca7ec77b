"""Which column of a spectrum table is which."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tierra.errors import InputError
from tierra.io.spectra.edges import width_extent
from tierra.io.tables.column_names import Meaning, meaning_of, meanings_of
from tierra.io.tables.reader import Column, Table
from tierra.io.tables.units import FOREIGN, WAVENUMBER, known_unit

_ROLES = {
    "wavelength": Meaning("wavelength"),
    "lower": Meaning("wavelength", side="low"),
    "upper": Meaning("wavelength", side="high"),
    "width": Meaning("width"),
    "half-width": Meaning("width", extent="half"),
    "full-width": Meaning("width", extent="full"),
    "depth": Meaning("depth"),
    "error": Meaning("none", is_error=True),
    "error-low": Meaning("none", is_error=True, side="low"),
    "error-high": Meaning("none", is_error=True, side="high"),
    "flag": Meaning("bad"),
    "keep": Meaning("good"),
    "segment": Meaning("segment"),
    "-": Meaning("other"),
}
_NAME_THEM = (
    "Name the columns with `columns=`, in order as in wavelength,width,depth,error "
    f"or by name as in wavelength=NAME,depth=NAME,error=NAME. Roles: {', '.join(_ROLES)}"
)
_ECLIPSE = "is an eclipse (emission) table; tierra reads transmission spectra only"


@dataclass(frozen=True)
class Tagged:
    column: Column
    meaning: Meaning
    position: int

    @property
    def unit(self) -> str | None:
        return self.meaning.depth_unit


@dataclass
class Roles:
    depth: Tagged
    errors: list[Tagged]
    centre: Tagged | None = None
    edges: list[Tagged] = field(default_factory=list)
    widths: list[Tagged] = field(default_factory=list)
    others: list[Column] = field(default_factory=list)
    """The columns that play no part."""
    flags: list[Tagged] = field(default_factory=list)
    segments: list[Tagged] = field(default_factory=list)
    reductions: list[Tagged] = field(default_factory=list)


def _listing(columns: Sequence[Column]) -> str:
    return ", ".join(repr(column.name) for column in columns[:24])


def _named_by_user(table: Table, wanted: str | Sequence[str]) -> list[Meaning]:
    items = [item.strip() for item in (wanted.split(",") if isinstance(wanted, str) else map(str, wanted))]
    names = [column.name.lower() for column in table.columns]
    meanings = [_ROLES["-"]] * len(names)
    if not any("=" in item for item in items) and len(items) != len(names):
        raise InputError(
            f"`columns=` names {len(items)} columns, but there are {len(names)}; skip one with -"
        )
    for position, item in enumerate(items):
        role, _, name = (part.strip() for part in item.lower().partition("="))
        role = role.replace("_", "-").replace("sigma", "error")
        if role not in _ROLES:
            raise InputError(f"`columns=` has the unknown role {role!r}. {_NAME_THEM}")
        if (name and name not in names) or position >= len(names):
            raise InputError(f"has no column {name or item!r}; it has {_listing(table.columns)}")
        position = names.index(name) if name else position
        own = meaning_of(table.columns[position].name, table.columns[position].unit)
        meanings[position] = replace(_ROLES[role], unit=own.unit, is_ratio=own.is_ratio, sigmas=own.sigmas)
    return meanings


def _without_header(table: Table) -> list[Meaning]:
    """Three columns are wavelength, depth and error. A fourth is taken only if the numbers prove its role."""
    count = len(table.columns)
    doubt = re.search(r"r_?p\s*/\s*r(?!\w*\*?\)?\s*(\^|\*\*|²))|radius ratio", " ".join(table.notes), re.I)
    if WAVENUMBER.search(" ".join(table.notes)):
        raise InputError("seems to give wavenumbers; convert them to wavelengths")
    if count == 3 and not doubt:
        return _named_by_user(table, "wavelength,depth,error")
    if count == 4 and not doubt:
        values = [column.numbers() for column in table.columns]
        if (
            np.all(values[0] < values[1])
            and width_extent((values[0] + values[1]) / 2, values[1] - values[0], agreement=0.8) == "full"
        ):
            return _named_by_user(table, "lower,upper,depth,error")
        widths = [
            at for at in (1, 2, 3) if width_extent(values[0], values[at], agreement=0.8, tolerance=0.05)
        ]
        roles = ["wavelength", "depth", "error"]
        if len(widths) == 1:
            return _named_by_user(table, [*roles[: widths[0]], "width", *roles[widths[0] :]])
    raise InputError(f"has {count} columns and no header that says which is which. {_NAME_THEM}")


def _errors_of(depth: Tagged, depths: list[Tagged], tagged: list[Tagged]) -> list[Tagged]:
    """Return the error, or the pair of them, that goes with a depth column."""
    errors = [
        item
        for item in tagged
        if (item.meaning.is_error and item.meaning.quantity in ("depth", "none"))
        or (item.meaning.quantity == "depth" and item.meaning.side)
    ]
    # An error that names no quantity belongs to the depth column before it.
    rivals = {item.position for item in depths if item is not depth}
    errors = [item for item in errors if item.meaning.quantity == "depth" or item.position - 1 not in rivals]
    alike = [item for item in errors if item.meaning.label == depth.meaning.label]
    same_kind = [item for item in alike if item.meaning.is_ratio == depth.meaning.is_ratio]
    alike = same_kind if len(depths) > 1 else same_kind or alike
    # A word that no other column has ties an error to none of them.
    others = {item.meaning.label for item in tagged if not item.meaning.is_error and item is not depth}
    loose = [item for item in errors if not item.meaning.label or item.meaning.label not in others]
    candidates = alike or loose
    following = min(
        (item.position for item in depths if item.position > depth.position), default=len(tagged) + 1e9
    )
    adjacent = [item for item in candidates if depth.position < item.position < following]
    candidates = adjacent or (candidates if alike or len(depths) == 1 else [])
    if len(candidates) == 1 and (lone := candidates[0]).meaning.side:
        opposite = [item for item in errors if item.meaning.side not in ("", lone.meaning.side)]
        candidates += [item for item in opposite if abs(item.position - lone.position) == 1][:1]
    pair = [[item for item in candidates if item.meaning.side == side] for side in ("low", "high")]
    if all(len(side) == 1 for side in pair):
        return [pair[0][0], pair[1][0]]
    same_unit = [item for item in candidates if item.meaning.unit == depth.meaning.unit]
    candidates = same_unit or candidates
    if (
        len(candidates) == 2
        and np.mean(np.sign(candidates[0].column.numbers()) == -np.sign(candidates[1].column.numbers())) > 0.5
    ):
        return candidates
    if len(candidates) > 1:
        raise InputError(
            f"has several error columns: {_listing([item.column for item in candidates])}. {_NAME_THEM}"
        )
    return candidates


def _same_measurement(first: Tagged, second: Tagged) -> bool:
    """Return whether two depth columns differ only by their unit."""
    a, b = (item.column.numbers() ** (2 if item.meaning.is_ratio else 1) for item in (first, second))
    with np.errstate(all="ignore"):
        ratios = (a / b)[np.isfinite(a / b) & (a * b > 0)]
    decades = np.round(np.log10(np.median(ratios))) if ratios.size else 0
    converted = bool(decades) or first.meaning.is_ratio != second.meaning.is_ratio
    return converted and bool(np.allclose(ratios, 10.0**decades, rtol=3e-3, atol=0))


def choose_reduction(names: list[str], reduction: str | int | None, advice: str = "") -> int:
    """Return the index of the reduction that the user asked for, by name, part of a name, or number."""
    asked = str(reduction).strip().lower()
    matches = [at for at, name in enumerate(names) if name.lower() == asked]
    if not matches and asked.isdecimal():
        matches = [at for at in range(len(names)) if str(at + 1) == asked]
    matches = matches or [at for at, name in enumerate(names) if asked in name.lower()]
    if reduction is not None and len(matches) == 1:
        return matches[0]
    listing = "; ".join(f"{at + 1}: {name}" for at, name in enumerate(names[:24]))
    problem = "" if reduction is None else f", and {reduction!r} does not single one out"
    raise InputError(
        f"holds {len(names)} reductions ({listing}){problem}. "
        f"Choose one by number or name, as in `reduction=1`.{advice}"
    )


def _depth_and_errors(
    table: Table, tagged: list[Tagged], reduction: str | int | None
) -> tuple[Tagged, list[Tagged]]:
    depths = [
        item
        for item in tagged
        if item.meaning.quantity == "depth" and not (item.meaning.is_error or item.meaning.side)
    ]
    depths = [item for item in depths if item.column.is_numeric() and item.unit != FOREIGN] or depths
    if len(depths) > 1 or any(item.meaning.quantity == "eclipse" for item in tagged):
        depths = [item for item in depths if np.isfinite(item.column.numbers()).any()]
    if not depths and any(item.meaning.quantity == "eclipse" for item in tagged):
        raise InputError(_ECLIPSE)
    if not depths:
        raise InputError(f"has no transit depth column among {_listing(table.columns)}. {_NAME_THEM}")
    options: list[tuple[Tagged, list[Tagged]]] = []
    for depth in sorted(depths, key=lambda item: item.meaning.is_ratio):
        errors = _errors_of(depth, depths, tagged)
        if errors and not any(_same_measurement(depth, earlier) for earlier, _ in options):
            options.append((depth, errors))
    if not options:
        raise InputError(f"has no error column for the depth among {_listing(table.columns)}. {_NAME_THEM}")
    options.sort(key=lambda option: option[0].position)
    return options[
        choose_reduction([d.column.name for d, _ in options], reduction) if len(options) > 1 else 0
    ]


def _refuse_eclipse_notes(table: Table, depth: Column) -> None:
    """A line that describes the depth column itself outweighs the others, which may name a fixed ratio."""
    own = [
        note for note in table.notes if re.match(rf"(?i)\W*(column\s+)?{re.escape(depth.name)}\s*[:=]", note)
    ]
    notes = " ".join(own or table.notes).lower()
    says_eclipse = re.search(
        r"eclipse|emission spectr|occultation|dayside|f_?p\s*/\s*f|spec_type.{0,20}emission", notes
    )
    if says_eclipse and not re.search(
        r"transit|transmission|r_?p\s*/\s*r(?!\S*\s*[:=]\s*\d)|\btr_", f"{notes} {depth.name.lower()}"
    ):
        raise InputError(
            f"{_ECLIPSE}. If its comments are wrong about that, name the columns with `columns=`"
        )


def _directive_unit(notes: list[str]) -> str | None:
    """Read a unit that a comment or a directive gives for all depths, as `@DEPTH_UNITS ppm` does."""
    match = re.search(
        r"depths?[_ ](?:units?\b|(?:are |is )?in\b)[\s:=]*(%|[a-z]+)\b(?!,|\))", "\n".join(notes), re.I
    )
    return known_unit(match[1]) if match else None


def _pick(tagged: list[Tagged], quantity: str, side: str | None = None) -> list[Tagged]:
    return [
        item for item in tagged if item.meaning.quantity == quantity and side in (None, item.meaning.side)
    ]


def _one(candidates: list[Tagged], what: str) -> list[Tagged]:
    """Keep the filled candidates, which must agree; `x` is a wavelength only when nothing else is."""
    candidates = [item for item in candidates if item.column.name.lower() != "x"] or candidates
    candidates = [item for item in candidates if np.nan_to_num(item.column.numbers()).any()]
    for other in candidates[1:]:
        first = candidates[0].column.numbers()
        second = other.column.numbers()
        if not np.allclose(first / np.nanmax(first), second / np.nanmax(second), rtol=1e-5, equal_nan=True):
            raise InputError(
                f"has several {what} columns: {_listing([c.column for c in candidates])}. {_NAME_THEM}"
            )
    return candidates[:1]


def _marks_rows(item: Tagged, is_asked_for: bool) -> bool:
    """A column with one value marks nothing, and one that numbers the rows does so only if the user says."""
    cells = [cell.lower() for cell in item.column.text()]
    return len(set(cells)) > 1 and (is_asked_for or len(set(cells)) <= max(2, len(cells) // 2))


def assign_roles(table: Table, columns: str | Sequence[str] | None, reduction: str | int | None) -> Roles:
    if columns is not None:
        meanings = _named_by_user(table, columns)
    elif table.has_header:
        meanings = meanings_of(
            [column.name for column in table.columns], [column.unit for column in table.columns]
        )
    else:
        meanings = _without_header(table)
    tagged = [Tagged(*pair, at) for at, pair in enumerate(zip(table.columns, meanings, strict=True))]
    depth, errors = _depth_and_errors(table, tagged, reduction)
    if columns is None:
        _refuse_eclipse_notes(table, depth.column)
    if depth.unit is None:
        depth = replace(depth, meaning=replace(depth.meaning, unit=_directive_unit(table.notes)))
    # Where each reduction has its own bins, their columns share the depth's name.
    for quantity in ("wavelength", "width"):
        if own := [
            item
            for item in _pick(tagged, quantity)
            if depth.meaning.label and depth.meaning.label <= item.meaning.label
        ]:
            tagged = [item for item in tagged if item.meaning.quantity != quantity] + own
    roles = Roles(depth, errors, next(iter(_one(_pick(tagged, "wavelength", ""), "wavelength")), None))
    edges = [_one(_pick(tagged, "wavelength", side), "bin edge") for side in ("low", "high")]
    sides = [_one(_pick(tagged, "width", side), "width") for side in ("low", "high")]
    roles.edges = edges[0] + edges[1] if all(edges) else []
    roles.widths = sides[0] + sides[1] if all(sides) else _one(_pick(tagged, "width", ""), "width")
    if roles.centre is None and not roles.edges:
        raise InputError(
            f"has no wavelength column, or pair of edges, among {_listing(table.columns)}. {_NAME_THEM}"
        )
    # The NASA Exoplanet Archive marks upper limits for each quantity; only the depth's marks count.
    limit = f"{depth.column.name}lim".lower()
    flags = _pick(tagged, "bad") + _pick(tagged, "good")
    roles.flags = [
        item
        for item in flags
        if not item.column.name.lower().endswith("lim") or item.column.name.lower() == limit
    ]
    roles.segments = [item for item in _pick(tagged, "segment") if _marks_rows(item, columns is not None)]
    roles.reductions = [item for item in _pick(tagged, "reduction") if _marks_rows(item, False)]
    used = [
        depth,
        roles.centre,
        *errors,
        *(roles.edges or roles.widths),
        *roles.flags,
        *roles.segments,
        *roles.reductions,
    ]
    roles.others = [
        column
        for at, column in enumerate(table.columns)
        if at not in {item.position for item in used if item}
    ]
    return roles
