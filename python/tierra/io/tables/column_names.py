"""What the name of a column says about its role and unit."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

from tierra.io.tables.units import FOREIGN, RADIUS_RATIO, known_unit

Quantity = Literal[
    "wavelength", "width", "depth", "eclipse", "bad", "good", "segment", "reduction", "none", "other"
]
Side = Literal["low", "high", ""]

# Runs of these words are written without separators, as in CENTRALWAVELNG or yerrLow.
_WORDS = re.compile(
    r"wavelengths?|wavelng|wavelen|waves?|lambda|central|band|width|half|full"
    r"|transit|trandep|transdep|especlipdep|depth|dppm|ratror|errors?|err|sigma|lower|upper|low|upp|high"
    r"|negative|positive|neg|pos|minus|minimum|maximum|min|max|plus|lim$"
)
_WAVELENGTH = re.compile(r"wave(length|lng|len)?s?|wn|wav|wl[sc]?|wvl?|wvs|wlen|w|lam(bda|b|da)?|λ|x")
_WIDTH = re.compile(r"widths?|wdth|wid|[hfb]w|binsize|size|d(wl|wv|w|wave|lam(bda)?|λ|x)|delta|δλ?")
_DEPTH = re.compile(
    r"depths?|dep|dppm|td|transit|trans?dep|tran|trans|transmission|tr|spectrum|spec|yval|y|d|δ"
)
_ERROR = re.compile(
    r"err(or)?s?|unc(ert|ertainty|ertainties)?|sig(ma)?|σ|std(dev|ev)?|sd|e|dy|errorbars?|ebar"
)
_LOW = re.compile(r"low(er)?|lo|min(imum|us)?|neg(ative)?|left|start|down|blue|l|m|n|16")
_HIGH = re.compile(r"upp(er)?|up|high(er)?|hi[gh]?|max(imum)?|pos(itive)?|plus|right|end|stop|red|u|p|h|84")
_RATIO = re.compile(
    r"r_?p(lanet|l)?[\s_]*(/|over|_)?[\s_]*r_?(star|s|\*|⋆|★)|ratror|radius[\s_]*ratio"
    r"|^(rp|ror|k)(?![a-z])"
)
_SQUARED = re.compile(r"^\)?[\s_]*(\^|\*\*)?[\s_]*(2|sq(uared?)?)(?![0-9a-z])")
_SQUARED_FIRST = re.compile(
    r"r_?p[\s^*]*2[\s_/]*r_?(?:star|s|\*)[\s^*]*2|squared?[\s_]*(?=\(?r_?p|radius)", re.IGNORECASE
)
_SCALE = re.compile(r"([x×*]\s*)?(10\s*(\^|\*\*|-)-?|1e[-+]?)\d+|[x×*]\s*10+|cm\W*-1", re.IGNORECASE)
_FOREIGN = re.compile(
    rf"{_SCALE.pattern}|mag\b|\bkm\b|1\s*/\s*cm|wave_?n(um|o)|^wno?$"
    r"|(?<![a-z])(log(10)?|ln)(?![a-z])|[(\[_\s]r_?(jup|earth|sun|j\b|e\b)|radius(?![\s_]*ratio)|radii"
    r"|(?<![a-z])(rel(ative)?|frac(tional)?)[\s_]*(err|unc)",
    re.IGNORECASE,
)
_NAMED: dict[Quantity, re.Pattern[str]] = {
    "eclipse": re.compile(r"ecl(ipse)?|especlipdep|fp|fpfs|fpfstar|emission|occultation|secondary|dayside"),
    "other": re.compile(r"model|fit|bestfit|resid(uals?)?|authors?|url|time|mid|duration|index|i|ld|u[1-4]"),
    "bad": re.compile(
        r"quality|qual|flag(s|ged)?|bad(pix(el)?)?|ignored?|dq|mask(ed)?|reject(ed)?|excluded?|outlier|lim"
    ),
    "good": re.compile(r"(is)?good|used?|valid|keep|ok|included?"),
    "segment": re.compile(
        r"order|detector|det|instrument|instr?|instrname|channel|grating|segment|mode|dataset|visit"
    ),
    "reduction": re.compile(r"reduction|pipeline|planet|target|plnname|plntname"),
}
_FILLER = {
    "bin",
    "bins",
    "edge",
    "edges",
    "value",
    "val",
    "bar",
    "in",
    "of",
    "on",
    "the",
    "pl",
    "pln",
    "1",
    "2",
}
_CENTRE = {"central", "center", "centre", "centers", "centres", "cen", "mid", "middle"}


@dataclass(frozen=True)
class Meaning:
    quantity: Quantity
    is_error: bool = False
    side: Side = ""
    unit: str | None = None
    is_ratio: bool = False
    stem: frozenset[str] = frozenset()
    """The words that tell one reduction's columns from another's."""
    extent: Literal["full", "half", ""] = ""
    sigmas: int = 1
    """How many standard deviations an error column holds."""

    @property
    def depth_unit(self) -> str | None:
        return self.unit or (RADIUS_RATIO if self.is_ratio else None)


def _split_unit(name: str) -> tuple[str, str | None]:
    """Separate a unit in brackets, or written as a word, from the rest of a name."""
    for match in re.finditer(r"[(\[]([^()\[\]]+)[)\]]", name):
        if (unit := known_unit(match[1])) and unit != RADIUS_RATIO:
            return f"{name[: match.start()]} {name[match.end() :]}", unit
    for match in reversed(list(re.finditer(r"%|[^\s_,/()\[\]%-]+", name))):
        # One letter is a unit only at the end, and never after an error, where m means minus.
        doubtful = (
            len(match[0]) == 1
            and match[0] != "%"
            and (match.end() < len(name) or not match.start() or "err" in name.lower())
        )
        if not doubtful and (unit := known_unit(match[0])):
            return f"{name[: match.start()]} {name[match.end() :]}", unit
    return name, None


def _words(text: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    spaced = re.sub(r"\+/?-|±", " err ", spaced)
    spaced = re.sub(r"(^|(?<=[\s_(]))-(?=\w)|-\s*\)?\s*$", " minus ", spaced.replace("+", " plus "))
    return re.findall(r"[^\W\d_]+|\d+", _WORDS.sub(r" \g<0> ", spaced))


def _side_of(name: str, says_low: bool, says_high: bool, archive_number: str) -> Side:
    # The NASA Exoplanet Archive calls the upper error ERR1 and the lower ERR2.
    if says_low or archive_number == "2":
        return "low"
    # In machine-readable tables, E_ is the upper error and e_ the lower or only one.
    if says_high or archive_number or name.startswith("E_"):
        return "high"
    return "low" if name.startswith("e_") else ""


def meaning_of(name: str, declared_unit: str = "", *, numbered: bool = False) -> Meaning:
    """With `numbered`, the 2 of `rprs_2` counts a visit and does not square."""
    text, unit = _split_unit(unicodedata.normalize("NFKC", name[:200]).replace("−", "-").strip())
    unit = known_unit(declared_unit) or unit
    text = _SQUARED_FIRST.sub(" depth ", re.sub(r"\\(rm|mathrm|text)\s*|[{}$\\]", "", text)).strip()
    # Containers often carry a ratio of radii as the unit of a plain fraction.
    if _FOREIGN.search(text) or (
        unit is None and _FOREIGN.search(f" {declared_unit}") and ")/(" not in declared_unit
    ):
        unit = FOREIGN
        text = _SCALE.sub(" ", text)
    # The NASA Exoplanet Archive's depths are in percent, which its CSV files do not say.
    unit = unit or ("percent" if re.fullmatch(r"pl_trandep|plntransdep", text.lower()) else None)
    multiple = re.search(r"(?<![\d^*s])([23])[\s_-]?(?=sig|σ)", text, re.IGNORECASE)
    text, sigmas = (text.replace(multiple[0], " ", 1), int(multiple[1])) if multiple else (text, 1)
    is_ratio = False
    if ratio := _RATIO.search(text.lower()):
        rest = text.lower()[ratio.end() :]
        rest, squares = (rest, 0) if numbered and re.match(r"_?2", rest) else _SQUARED.subn(" ", rest)
        is_ratio = not squares and (unit is None or "depth" not in text.lower())
        text = f"{text.lower()[: ratio.start()]} depth {rest}"
    words = ["planet"] if text.lower() == "pl_name" else _words(text)

    def has(pattern: re.Pattern[str]) -> bool:
        return any(pattern.fullmatch(word) for word in words)

    is_error = has(_ERROR)
    archive = re.search(r"(?:dep|ratror)err([12])$", name.strip().lower())
    side = _side_of(name, has(_LOW), has(_HIGH), archive[1] if archive else "")
    stem = frozenset(
        word for word in words if not any(p.fullmatch(word) for p in (_DEPTH, _ERROR, _LOW, _HIGH))
    )
    stem -= {"1", "2"} if archive else set()
    is_wavelength = has(_WAVELENGTH) or (unit in ("um", "nm", "angstrom") and not has(_DEPTH))
    plain = stem - _FILLER
    for quantity, pattern in _NAMED.items():
        measured = is_wavelength and (quantity != "other" or _CENTRE & stem)
        if (
            has(pattern)
            and not measured
            and not (quantity in ("segment", "reduction") and (has(_DEPTH) or is_error))
        ):
            return Meaning(quantity, is_error)
    if (has(_WIDTH) and not (has(_DEPTH) and "depth" in words)) or (
        is_wavelength and (is_error or words[:1] == ["d"])
    ):
        if is_error or "half" in words or "hw" in words:
            return Meaning("width", False, side, unit, stem=stem, extent="half")
        return Meaning("width", False, side, unit, stem=stem, extent="full" if {"full", "fw"} & stem else "")
    is_bare_edge = side and not is_error and not has(_DEPTH) and not plain and len(text.strip()) > 2
    if is_wavelength or (plain and plain <= _CENTRE) or is_bare_edge:
        return Meaning("wavelength", False, side, unit, stem=stem)
    if has(_DEPTH) or "radius" in words or (unit in ("ppm", "percent") and not is_error and not plain):
        return Meaning("depth", is_error, side, unit, is_ratio, stem, sigmas=sigmas)
    return Meaning("none" if is_error else "other", is_error, side, unit, stem=stem, sigmas=sigmas)


def numbers_its_ratios(names: list[str]) -> bool:
    return any(re.match(rf"(?:{_RATIO.pattern})_?1(?!\d)", name.lower()) for name in names)


def names_a_spectrum(names: list[str]) -> bool:
    """Return whether these could be the column names of a spectrum."""
    meanings = [meaning_of(name) for name in names if not re.fullmatch(r"[-+.,\deE]*\d", name)]
    found = {meaning.quantity for meaning in meanings}
    only_units = all(known_unit(name) or not name.strip(" -") for name in names)
    has_signal = bool(found & {"depth", "eclipse"}) or any(meaning.is_error for meaning in meanings)
    return "wavelength" in found and has_signal and not only_units
