"""What the name of a column says about its role and unit.

A name is cut into words. Those in `vocabulary.py` give its role, and the rest are its label, which ties an
error to its depth and tells one reduction from another.
"""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from tierra.io.tables.units import FOREIGN, RADIUS_RATIO, known_unit
from tierra.io.tables.vocabulary import SUPERSEDED, TOOLS, WORDS

_KIND_OF = {word: kind for kind, words in WORDS.items() for word in words.split()}
_RATIO = r"(r_?p(lanet|l)?[\s_]*(/|over)?[\s_]*r_?(star|s|\*|⋆|★)|radius[\s_]*ratio|^(ror|k|rp)(?![a-z\d]))"
_SPELLED_OUT = {
    r"\\(rm|mathrm|text)\s*|[{}$\\]": "",
    r"r_?p[\s^*]*2[\s_/]*r_?(star|s|\*)[\s^*]*2": " ratio squared ",
    r"(\^|\*\*)\s*2(?!\d)": " squared ",
    rf"{_RATIO}\)?2(?![\da-z])": " ratio squared ",
    _RATIO: " ratio ",
    # Whether this is a square or a second limb, only its author knows.
    r"^rp2(?![\da-z])": " radius ",
    r"^d[\s_]+(?=[wl])": " width ",
    r"\+/?-|±": " error ",
    r"\+": " plus ",
    r"(^|(?<=[\s_(]))-(?=\w)|-\s*\)?\s*$": " minus ",
}
_SCALE = re.compile(r"([x×*]\s*)?(10\s*(\^|\*\*|-)-?|1e[-+]?)\d+|[x×*]\s*10+|cm\W*-1", re.IGNORECASE)
_FOREIGN = re.compile(
    rf"{_SCALE.pattern}|mag\b|\bkm\b|1\s*/\s*cm|wave_?n(um|o)|^wno?$|(?<![a-z])(log(10)?|ln)(?![a-z])"
    r"|[(\[_\s]r_?(jup|earth|sun|j\b|e\b)|(err|unc)[a-z]*[\s_]*\d\d\s*%",
    re.IGNORECASE,
)
# Containers often carry a ratio of squared radii as the unit of a plain fraction.
_AREA_RATIO = re.compile(r"r_?\w+\s*(\*|\^2).*/.*r_?\w+", re.IGNORECASE)


@dataclass(frozen=True)
class Meaning:
    quantity: str
    """wavelength, width, depth, eclipse, bad, good, segment, reduction or other; none for a bare error."""
    is_error: bool = False
    side: str = ""
    """low or high"""
    unit: str | None = None
    is_ratio: bool = False
    label: frozenset[str] = frozenset()
    extent: str = ""
    """full or half"""
    sigmas: int = 1
    """How many standard deviations an error column holds."""

    @property
    def is_depth(self) -> bool:
        """Itself, and neither its error nor a bound."""
        return self.quantity == "depth" and not (self.is_error or self.side)

    @property
    def depth_unit(self) -> str | None:
        return self.unit or (RADIUS_RATIO if self.is_ratio else None)


def _in_plain_words(name: str) -> str:
    for pattern, words in (entry for names in TOOLS.values() for entry in names.items()):
        if match := re.fullmatch(pattern, name.lower()):
            return match.expand(words)
    # In machine-readable tables, E_ is the upper error and e_ the lower or only one.
    return re.sub("^e_", "error low ", re.sub("^E_", "error high ", name))


def _split_unit(name: str) -> tuple[str, str | None]:
    """Separate a unit in brackets, or written as a word, from the rest of a name."""
    for match in re.finditer(r"[(\[]([^()\[\]]+)[)\]]", name):
        if (unit := known_unit(match[1])) and unit != RADIUS_RATIO:
            return f"{name[: match.start()]} {name[match.end() :]}", unit
    for match in reversed(list(re.finditer(r"%|[^\s_,/()\[\]%-]+", name))):
        # One letter is a unit only at the end, and never after an error, where m means minus.
        is_last = match.start() > 0 and match.end() == len(name) and "err" not in name.lower()
        unit = known_unit(match[0])
        if (len(match[0]) > 1 or match[0] == "%" or is_last) and unit not in (None, RADIUS_RATIO):
            return f"{name[: match.start()]} {name[match.end() :]}", unit
    return name, None


@lru_cache(maxsize=4096)
def _unglued(word: str) -> list[str] | None:
    """Cut a word such as centralwavelng, if it is made wholly of known ones."""
    if word in _KIND_OF:
        return [word]
    for end in range(min(len(word) - 2, 16), 1, -1):
        if word[:end] in _KIND_OF and (rest := _unglued(word[end:])):
            return [word[:end], *rest]
    return None


def _words(text: str) -> list[str]:
    for pattern, words in _SPELLED_OUT.items():
        text = re.sub(pattern, words, text.strip(), flags=re.IGNORECASE)
    # A letter with a digit, as u1, is one word.
    found = re.findall(r"(?<![a-z])[a-z]\d|[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())
    return [part for word in found for part in _unglued(word) or [word]]


def _quantity(kinds: set[str], unit: str | None, is_labelled: bool, is_word: bool) -> str:
    is_depth = bool(kinds & {"depth", "ratio"}) or ("perhaps depth" in kinds and not is_labelled)
    is_wavelength = "wavelength" in kinds or (unit in ("um", "nm", "angstrom") and not is_depth)
    if "other" in kinds:
        return "other"
    if not is_wavelength and (marks := [kind for kind in ("eclipse", "bad", "good") if kind in kinds]):
        return marks[0]
    if ("width" in kinds and not is_depth) or (is_wavelength and "error" in kinds):
        return "width"
    if is_wavelength or is_depth:
        return "wavelength" if is_wavelength else "depth"
    if "error" in kinds or is_labelled:
        return "none" if "error" in kinds else "other"
    if labels := [kind for kind in ("segment", "reduction") if kind in kinds]:
        return labels[0]
    if is_word and kinds & {"centre", "low", "high"}:
        return "wavelength"
    return "depth" if unit in ("ppm", "percent") else "other"


def meaning_of(name: str, declared_unit: str = "") -> Meaning:
    name = unicodedata.normalize("NFKC", name[:200].replace("²", "^2")).replace("−", "-").strip()
    text, unit = _split_unit(_in_plain_words(name))
    unit = known_unit(declared_unit) or unit
    is_foreign_unit = (
        unit is None and _FOREIGN.search(f" {declared_unit}") and not _AREA_RATIO.search(declared_unit)
    )
    if _FOREIGN.search(text) or is_foreign_unit:
        unit = FOREIGN
        text = re.sub("(?i)^wno?$|wave_?n[a-z]+", "wave", _SCALE.sub(" ", text))
    multiple = re.search(r"(?<![\d^*s])([123])[\s_-]?(?=sig|σ)", text, re.IGNORECASE)
    words = _words(text.replace(multiple[0], " ", 1) if multiple else text)
    kinds = {_KIND_OF[word] for word in words if word in _KIND_OF}
    unknown = {word for word in words if word not in _KIND_OF}
    is_labelled = any(not word.isdecimal() for word in unknown) or {"perhaps depth", "centre"} <= kinds
    quantity = _quantity(kinds, unit, is_labelled, len(name) > 2)
    is_altered = quantity != "width" and ("half" in words or ("squared" in kinds and "ratio" not in kinds))
    if ({"radius", "radii"} & set(words) and unit is None) or "foreign" in kinds or is_altered:
        unit = FOREIGN
    side = next((side for side in ("low", "high") if side in kinds), "")
    label = frozenset(word for word in words if _KIND_OF.get(word) in (None, "segment", "reduction", "other"))
    if quantity == "width":
        is_half = "error" in kinds or {"half", "hw"} & set(words)
        extent = "half" if is_half else "full" if {"full", "fw"} & set(words) else ""
        return Meaning(quantity, False, side, unit, label=label, extent=extent)
    is_ratio = "ratio" in kinds and "squared" not in kinds and (unit is None or "depth" not in kinds)
    return Meaning(
        quantity, "error" in kinds, side, unit, is_ratio, label, sigmas=int(multiple[1]) if multiple else 1
    )


def meanings_of(names: list[str], units: list[str]) -> list[Meaning]:
    """Each name's meaning beside the others. The 2 of rprs_2 squares it, unless there is an rprs_1."""
    lower = [name.lower() for name in names]
    if any(re.match(rf"{_RATIO}_?1(?!\d)", name) for name in lower):
        names = [re.sub(rf"(?i){_RATIO}(?=\d)", r"\1_", name) for name in names]
    else:
        names = [re.sub(rf"(?i){_RATIO}_2(?!\d|_(value|error(neg|pos)))", r"\1^2", name) for name in names]
    names = ["model" if SUPERSEDED.get(name.lower()) in lower else name for name in names]
    return list(map(meaning_of, names, units, strict=True))


def names_a_spectrum(names: list[str]) -> bool:
    """Return whether these could be the column names of a spectrum."""
    meanings = [meaning_of(name) for name in names if not re.fullmatch(r"[-+.,\deE]*\d", name)]
    found = {meaning.quantity for meaning in meanings}
    only_units = all(known_unit(name) or not name.strip(" -") for name in names)
    has_signal = bool(found & {"depth", "eclipse"}) or any(meaning.is_error for meaning in meanings)
    return "wavelength" in found and has_signal and not only_units
