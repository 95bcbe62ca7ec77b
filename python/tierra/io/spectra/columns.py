"""Which column of a spectrum table is which."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tierra.errors import InputError
from tierra.io.spectra.edges import width_extent
from tierra.io.tables.column_names import Meaning, meaning_of, names_a_spectrum
from tierra.io.tables.layout import readings
from tierra.io.tables.reader import Column, Table
from tierra.io.tables.units import FOREIGN, WAVENUMBER, known_unit
from tierra.io.tables.vocabulary import HARMLESS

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
_ERRORS_AGREE = 0.2
_SAYS_ECLIPSE = r"eclipse|emission spectr|occultation|dayside|f_?p\s*/\s*f|spec_type.{0,20}emission"
_SAYS_TRANSIT = r"transit|transmission|r_?p\s*/\s*r(?!\S*\s*[:=]\s*\d)|\btr_"
_ECLIPSE = "is an eclipse (emission) table; tierra reads transmission spectra only"


@dataclass(frozen=True, eq=False)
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

    @property
    def of_bins(self) -> list[Tagged]:
        return [*filter(None, [self.centre]), *(self.edges or self.widths)]


def _asking(problem: str, columns: Sequence[Column]) -> InputError:
    return InputError(f"{problem} {', '.join(repr(column.name) for column in columns[:24])}. {_NAME_THEM}")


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
            raise _asking(f"has no column {name or item!r}; it has", table.columns)
        position = names.index(name) if name else position
        own = meaning_of(table.columns[position].name, table.columns[position].unit)
        meanings[position] = replace(_ROLES[role], unit=own.unit, is_ratio=own.is_ratio, sigmas=own.sigmas)
    return meanings


def _unmatched_header(table: Table) -> list[str]:
    """Return the names of a line above the data that names columns, though not those of a spectrum."""
    count = len(table.columns)
    for names in (names for line in table.notes[-2:] for mark in ", " for names in readings(line, mark)):
        words = [name for name in names if any(map(str.isalpha, name)) and not known_unit(name)]
        has_wavelength = any(meaning_of(name).quantity == "wavelength" for name in words)
        is_one_each = len(words) == len(names) == count
        is_title = re.search(r"\d\d|[.:!]$", " ".join(names))
        if (is_one_each and (has_wavelength or not is_title)) or (
            len(names) <= count + 1 and names_a_spectrum(names)
        ):
            return names
    return []


def _without_header(table: Table) -> list[Meaning]:
    """Three columns are wavelength, depth and error. A fourth is taken only if the numbers prove its role."""
    count = len(table.columns)
    if names := _unmatched_header(table):
        raise InputError(
            f"has {count} columns under the names {', '.join(map(repr, names))}, which give no "
            f"wavelength, depth and error column for them. {_NAME_THEM}"
        )
    doubt = re.search(r"r_?p\s*/\s*r(?!\w*\*?\)?\s*(\^|\*\*|²))|radius ratio", " ".join(table.notes), re.I)
    if WAVENUMBER.search(" ".join(table.notes)):
        raise InputError("seems to give wavenumbers; convert them to wavelengths")
    if count == 3 and not doubt:
        return _named_by_user(table, "wavelength,depth,error")
    if count == 4 and not doubt:
        values = [column.numbers() for column in table.columns]
        between = width_extent((values[0] + values[1]) / 2, values[1] - values[0], agreement=0.8)
        if np.all(values[0] < values[1]) and between == "full":
            return _named_by_user(table, "lower,upper,depth,error")
        widths = [
            at for at in (1, 2, 3) if width_extent(values[0], values[at], agreement=0.8, tolerance=0.05)
        ]
        roles = ["wavelength", "depth", "error"]
        if len(widths) == 1:
            return _named_by_user(table, [*roles[: widths[0]], "width", *roles[widths[0] :]])
    raise InputError(f"has {count} columns and no header that says which is which. {_NAME_THEM}")


def _errors_of(depth: Tagged, depths: list[Tagged], tagged: list[Tagged]) -> list[Tagged]:
    """Return the error, or the pair of them, that goes with a depth column. Bounds serve only without one."""
    following = min((item.position for item in depths if item.position > depth.position), default=len(tagged))
    is_alone = len(depths) == 1
    # The words of other columns tie an error to those, as u1 does u1_err.
    taken = {item.meaning.label for item in tagged if not item.meaning.is_error} - {
        frozenset(),
        depth.meaning.label,
    }

    def closeness(item: Tagged) -> tuple[bool, ...]:
        own = item.meaning
        is_after = depth.position < item.position < following
        return (
            own.is_error,
            own.label == depth.meaning.label,
            own.is_ratio == depth.meaning.is_ratio,
            is_after,
        )

    named = [item for item in tagged if item.meaning.quantity == "depth" and not item.meaning.is_depth]
    named = [item for item in named if is_alone or item.meaning.is_ratio == depth.meaning.is_ratio]
    # An error that names no quantity belongs to the depth column before it.
    bare = [
        item for item in _pick(tagged, "none") if is_alone or any(closeness(item)[3:]) or item.meaning.label
    ]
    errors = [item for item in named + bare if item.meaning.label not in taken]
    best = [item for item in errors if closeness(item)[:3] == max(map(closeness, errors))[:3]]
    best = best if is_alone else [item for item in best if closeness(item)[3]] or best
    plain = [item for item in best if item.meaning.unit == depth.meaning.unit and not item.meaning.side]
    low, high = ([item for item in errors if item.meaning.side == side] for side in ("low", "high"))
    if len(best) == 1 and best[0].meaning.side:
        best = [item for item in low + high if abs(item.position - best[0].position) <= 1][:2]
    pair = [item for item in low + high if item in best]
    if len(pair) == 2 and pair[0].meaning.side != pair[1].meaning.side and _agree(pair, plain):
        return pair
    best = best if pair else plain or best
    signs = [np.sign(item.column.numbers()) for item in best]
    if len(best) > 1 and not (len(best) == 2 and np.mean(signs[0] == -signs[1]) > 0.5):
        raise _asking("has several error columns:", [item.column for item in best])
    return best


def _agree(pair: list[Tagged], others: list[Tagged]) -> bool:
    """Return whether any other error is about the mean of the two sides."""
    mean = np.mean([np.abs(item.column.numbers()) for item in pair], axis=0)
    return all(np.nanmedian(np.abs(item.column.numbers() / mean - 1)) < _ERRORS_AGREE for item in others)


def _require_understood(depth: Tagged, errors: list[Tagged]) -> None:
    """An unknown word names a reduction if depth and error share it. In one alone, it could mean anything."""
    for error in errors:
        unshared = depth.meaning.label ^ error.meaning.label
        words = {word for word in unshared if not re.fullmatch(HARMLESS, word)}
        # A pair is often numbered, but sigma2 alone may be a variance.
        words |= (error.meaning.label - depth.meaning.label) & {"2"} if len(errors) == 1 else set()
        if words and FOREIGN not in (depth.unit, error.unit):
            raise InputError(
                f"in {depth.column.name!r} and {error.column.name!r}, the word {min(words)!r} may make "
                f"one of them other than a depth with its one-sigma error. If it does not, say so. "
                f"{_NAME_THEM}"
            )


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
    depths = [item for item in tagged if item.meaning.is_depth]
    depths = [item for item in depths if item.column.is_numeric() and item.unit != FOREIGN] or depths
    if len(depths) > 1 or _pick(tagged, "eclipse"):
        depths = [item for item in depths if np.isfinite(item.column.numbers()).any()]
    if not depths and _pick(tagged, "eclipse"):
        raise InputError(_ECLIPSE)
    if not depths:
        raise _asking("has no transit depth column among", table.columns)
    options: list[tuple[Tagged, list[Tagged]]] = []
    for depth in sorted(depths, key=lambda item: item.meaning.is_ratio):
        errors = _errors_of(depth, depths, tagged)
        if errors and not any(_same_measurement(depth, earlier) for earlier, _ in options):
            options.append((depth, errors))
    if not options:
        raise _asking("has no error column for the depth among", table.columns)
    options.sort(key=lambda option: option[0].position)
    if len(options) > 1:
        return options[choose_reduction([depth.column.name for depth, _ in options], reduction)]
    _require_understood(*options[0])
    return options[0]


def _refuse_eclipse_notes(table: Table, depth: Column) -> None:
    """A line that describes the depth column itself outweighs the others, which may name a fixed ratio."""
    own = list(filter(re.compile(rf"(?i)\W*(column\s+)?{re.escape(depth.name)}\s*[:=]").match, table.notes))
    notes = " ".join(own or table.notes).lower()
    if re.search(_SAYS_ECLIPSE, notes) and not re.search(_SAYS_TRANSIT, f"{notes} {depth.name.lower()}"):
        raise InputError(f"{_ECLIPSE}. If its comments are wrong, name the columns with `columns=`")


def _directive_unit(notes: list[str]) -> str | None:
    """Read a unit that a comment or a directive gives for all depths, as `@DEPTH_UNITS ppm` does."""
    match = re.search(
        r"depths?[_ ](?:units?\b|(?:are |is )?in\b)[\s:=]*(%|[a-z]+)\b(?!,|\))", "\n".join(notes), re.I
    )
    return known_unit(match[1]) if match else None


def _pick(tagged: list[Tagged], quantity: str, side: str | None = None) -> list[Tagged]:
    found = [item for item in tagged if item.meaning.quantity == quantity]
    return [item for item in found if side in (None, item.meaning.side)]


def _one(candidates: list[Tagged], what: str) -> list[Tagged]:
    """Keep the filled candidates, which must agree; `x` is a wavelength only when nothing else is."""
    candidates = [item for item in candidates if item.column.name.lower() != "x"] or candidates
    candidates = [item for item in candidates if np.nan_to_num(item.column.numbers()).any()]
    for other in candidates[1:]:
        first = candidates[0].column.numbers()
        second = other.column.numbers()
        if not np.allclose(first / np.nanmax(first), second / np.nanmax(second), rtol=1e-5, equal_nan=True):
            raise _asking(f"has several {what} columns:", [c.column for c in candidates])
    return candidates[:1]


def _marks_rows(item: Tagged, is_asked_for: bool) -> bool:
    """A column with one value marks nothing, and one that numbers the rows does so only if the user says."""
    cells = [cell.lower() for cell in item.column.text()]
    return len(set(cells)) > 1 and (is_asked_for or len(set(cells)) <= max(2, len(cells) // 2))


def assign_roles(table: Table, columns: str | Sequence[str] | None, reduction: str | int | None) -> Roles:
    if columns is not None:
        meanings = _named_by_user(table, columns)
    elif table.has_header:
        meanings = table.meanings()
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
        own = [item for item in _pick(tagged, quantity) if depth.meaning.label <= item.meaning.label]
        if own:
            tagged = [item for item in tagged if item.meaning.quantity != quantity] + own
    roles = Roles(depth, errors, next(iter(_one(_pick(tagged, "wavelength", ""), "wavelength")), None))
    edges = [_one(_pick(tagged, "wavelength", side), "bin edge") for side in ("low", "high")]
    sides = [_one(_pick(tagged, "width", side), "width") for side in ("low", "high")]
    roles.edges = edges[0] + edges[1] if all(edges) else []
    roles.widths = sides[0] + sides[1] if all(sides) else _one(_pick(tagged, "width", ""), "width")
    if roles.centre is None and not roles.edges:
        raise _asking("has no wavelength column, or pair of edges, among", table.columns)
    # The NASA Exoplanet Archive marks upper limits for each quantity; only the depth's marks count.
    limit = f"{depth.column.name}lim".lower()
    flags = _pick(tagged, "bad") + _pick(tagged, "good")
    names = {item: item.column.name.lower() for item in flags}
    roles.flags = [item for item, name in names.items() if name == limit or not name.endswith("lim")]
    roles.segments = [item for item in _pick(tagged, "segment") if _marks_rows(item, columns is not None)]
    roles.reductions = [item for item in _pick(tagged, "reduction") if _marks_rows(item, False)]
    marks = roles.flags + roles.segments + roles.reductions
    places = {item.position for item in (depth, *errors, *roles.of_bins, *marks)}
    roles.others = [column for at, column in enumerate(table.columns) if at not in places]
    return roles
