"""Wavelength and depth units: as declared, checked for sense, or as the magnitudes show them."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import numpy as np

from tierra.arrays import FloatArray
from tierra.errors import InputError

MICRONS_PER = {"um": 1.0, "nm": 1e-3, "angstrom": 1e-4, "mm": 1e3, "cm": 1e4, "m": 1e6}
FRACTION_PER = {"fraction": 1.0, "percent": 1e-2, "ppt": 1e-3, "ppm": 1e-6}
RADIUS_RATIO = "radius-ratio"
FOREIGN = "foreign"
"""A unit or scale that is declared, but that tierra does not convert."""
DEPTH_UNITS = (*FRACTION_PER, RADIUS_RATIO)
WAVENUMBER = re.compile(r"wave_?number|cm\W*-1", re.IGNORECASE)

_SPELLINGS = {
    "um": r"[uμ�]+m|mum|mu m|microns?|micromet(er|re)s?",
    "nm": r"nm|nanomet(er|re)s?",
    "angstrom": r"a|aa|å|ang|[aå]ngstr[oö]ms?|0\.1 nm",
    "mm": r"mm|millimet(er|re)s?",
    "cm": r"cm",
    "m": r"m|met(er|re)s?",
    "fraction": r"frac(tion(al)?)?",
    "percent": r"%|per ?cent(age)?|pct|perc|1e-0?2|10(\*\*|\^)?-2",
    "ppt": r"ppt|‰|parts per thousand|1e-0?3|10(\*\*|\^)?-3",
    "ppm": r"ppm|parts per million|1e-0?6|10(\*\*|\^)?-6",
    RADIUS_RATIO: r"radius[-_ ]ratio|r_?p ?/ ?r_?(s|\*|star)",
}
# The span of transmission spectroscopy, and of the depths seen so far but for a few extreme systems.
_PLAUSIBLE_MICRONS = (0.1, 40.0)
_PLAUSIBLE_DEPTH = (1e-5, 0.1)


def known_unit(text: str) -> str | None:
    """Return our name for a unit, or None."""
    plain = unicodedata.normalize("NFKC", text).lower().strip("()[]{}$ ").replace("\\", "")
    return next((unit for unit, spelling in _SPELLINGS.items() if re.fullmatch(spelling, plain)), None)


@contextmanager
def advising(form: str) -> Iterator[None]:
    """Reword the advice on units, which names a spectrum's options, for a file that those do not reach."""
    try:
        yield
    except InputError as error:
        error.args = (re.sub(r"`((wavelength|depth)_unit='?([\w-]*)'?)`", form, str(error)),)
        raise


def choice(option: str, value: str | None, allowed: Collection[str]) -> str | None:
    """Check an option that takes one of a few words, or a unit in any spelling."""
    word = value and (known_unit(str(value)) or str(value).lower())
    if value is not None and word not in allowed:
        raise InputError(f"`{option}=` must be one of {', '.join(allowed)}, not {value!r}")
    return word


def finite_median(values: FloatArray, what: str) -> float:
    finite = values[np.isfinite(values)]
    if not finite.size:
        raise InputError(f"has no finite {what}")
    return float(np.median(finite))


def _unclear(quantity: str, median: float, declared: str | None, choices: Collection[str]) -> InputError:
    claim = f"is implausible as {declared}, the declared unit" if declared else "has no clear unit"
    advice = " or ".join(f"`{quantity}_unit={unit!r}`" for unit in choices)
    return InputError(f"a median {quantity} of {median:.4g} {claim}. Say which with {advice}.")


def wavelength_unit(values: FloatArray, declared: str | None) -> str:
    """Return the declared unit if it makes sense, or else the only usual unit that does."""
    if declared == FOREIGN:
        raise InputError("gives wavenumbers, logarithms or scaled values; convert them to wavelengths")
    median = finite_median(values, "wavelength")
    low, high = _PLAUSIBLE_MICRONS
    plausible = [unit for unit, scale in MICRONS_PER.items() if low <= median * scale <= high]
    if declared in plausible:
        return declared
    usual = [unit for unit in plausible if unit not in ("mm", "cm")]
    if usual == ["nm", "angstrom"] and np.nanmin(values) < 1100:
        usual = ["nm"]
    declared = declared if declared in MICRONS_PER else None
    if declared or len(usual) != 1:
        raise _unclear("wavelength", median, declared, plausible or MICRONS_PER)
    return usual[0]


def as_fraction(values: FloatArray, unit: str) -> FloatArray:
    return values * np.abs(values) if unit == RADIUS_RATIO else values * FRACTION_PER[unit]


def has_mean_removed(depths: FloatArray) -> bool:
    return bool(min(np.mean(depths < 0), np.mean(depths > 0)) > 0.1)


def depth_unit(values: FloatArray, declared: str | None) -> str:
    """Return the declared unit if it makes sense, or else the one that the magnitude leaves no doubt of."""
    if declared == FOREIGN:
        raise InputError(
            "declares that the spectrum is a radius, or gives a magnitude or a scale that tierra does not "
            f"convert; convert it to a depth. If it is one already, give `depth_unit=`: "
            f"{', '.join(DEPTH_UNITS)}."
        )
    median = finite_median(values, "depth")
    low, high = _PLAUSIBLE_DEPTH
    plausible = [unit for unit in DEPTH_UNITS if low <= as_fraction(np.array(median), unit) <= high]
    if declared in plausible or (declared in FRACTION_PER and has_mean_removed(values)):
        return declared
    declared = declared if declared in DEPTH_UNITS else None
    for unit, start, end in (("fraction", low, 0.05), ("percent", 0.4, 5.0), ("ppm", 50.0, 1e5)):
        if start <= median <= end and not declared:
            return unit
    if median < 1:
        plausible = list(dict.fromkeys([*(unit for unit in plausible if unit != "ppt"), "fraction"]))
    raise _unclear(
        "depth", median, declared, DEPTH_UNITS if has_mean_removed(values) else plausible or DEPTH_UNITS
    )
