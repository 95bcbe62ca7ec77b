"""Pieces of the LaTeX in which each part of a model describes itself. It needs no package but natbib."""

import re
import unicodedata
from collections.abc import Iterable

from tierra.axis_names import is_abundance

_SYMBOLS = {
    "log_metallicity": r"\mathrm{[M/H]}",
    "carbon_to_oxygen": r"\mathrm{C/O}",
    "temperature": "T",
    "tint": r"T_\mathrm{int}",
    "teq": r"T_\mathrm{eq}",
    "logkzz": r"\log_{10} K_{zz}",
    "log_cloud_top": r"\log_{10} P_\mathrm{cloud}",
    "mean_molecular_weight": r"\mu",
    "mass": r"M_\mathrm{p}",
    "quench_temperature": r"T_\mathrm{quench}",
    "co2_quench_temperature": r"T_\mathrm{quench,CO_2}",
    "log_loss_pressure": r"\log_{10} P_\mathrm{loss}",
    "log_haze": r"\log_{10} \kappa_\mathrm{haze}",
    "spot_fraction": r"f_\mathrm{spot}",
    "spot_temperature": r"T_\mathrm{spot}",
    "facula_fraction": r"f_\mathrm{fac}",
    "facula_temperature": r"T_\mathrm{fac}",
}
_ESCAPES = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a row's end, LaTeX would take these as options of the line break.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "–": "--",
    "—": "---",
    "−": "$-$",
    "±": r"$\pm$",
    "≥": r"$\geq$",
    "×": r"$\times$",
    "°": r"$^\circ$",
    "’": "'",
    "‘": "`",
    "“": "``",
    "”": "''",
}
_LETTERS = dict(zip("ßøØłŁæÆœŒ", ("ss", "o", "O", "l", "L", "ae", "AE", "oe", "OE"), strict=True))
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon "
    "phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_GREEK = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", _GREEK_NAMES.split(), strict=True))


def _character(character: str) -> str:
    """One that LaTeX's own fonts lack is given by its code point."""
    base, *marks = list(unicodedata.normalize("NFD", character))
    if character in _ESCAPES:
        return _ESCAPES[character]
    if character.isspace():
        return " "
    if character.isascii() and character.isprintable():
        return character
    if character in _LETTERS:
        return f"{{\\{_LETTERS[character]}}}"
    if character in _GREEK:
        return f"$\\{_GREEK[character]}$"
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"{{\\{_ACCENTS[marks[0]]}{{{base}}}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"


def escaped(text: str) -> str:
    """Return a user's text so that it stays text."""
    return "".join(map(_character, unicodedata.normalize("NFKC", text)))


def listed(items: Iterable[str], joint: str = "and") -> str:
    *first, last = [*items] or [""]
    return f"{', '.join(first)} {joint} {last}" if first else last


def formula(gas: str) -> str:
    if gas == "H-":
        return "H$^-$"
    return re.sub(r"\d+", r"$_{\g<0>}$", escaped(gas))


def symbol(name: str) -> str:
    """Return mathematics that both LaTeX and Matplotlib set, or nothing if there is no usual symbol."""
    if is_abundance(name) and (gas := re.fullmatch(r"log_([A-Z]\w*?)", name)) and "_" not in gas[1]:
        subscripted = re.sub(r"\d+", r"_{\g<0>}", gas[1])
        return rf"\log_{{10}} X_\mathrm{{{subscripted}}}"
    return _SYMBOLS.get(name, "")


def named(name: str) -> str:
    """Return a parameter's symbol, or else its name."""
    return f"${symbol(name)}$" if symbol(name) else escaped(name.replace("_", " "))


def with_signs(text: str) -> str:
    """Return tierra's own text about numbers, with its minus and plus-minus signs set as such."""
    return re.sub(r"(?<![\w-])-(?=\d)", "$-$", escaped(text.replace("+-", "±")))


def pressures(text: str) -> str:
    """Set tierra's own range or limit, whose numbers may have exponents."""
    powers = re.sub(r"e-0*(\d+)", r"\\times10^{-\1}", text)
    return f"${powers.replace(' to ', '$ to $')}$"
