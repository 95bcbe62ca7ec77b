"""Wavelength and depth units: as declared, checked for sense, or as the magnitudes show them."""

import re
import unicodedata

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


def _option(name: str, value: str = "", *, for_models: bool = False) -> str:
    """Name an option in a message. Models and spectra have options of the same names."""
    keyword = f"{name}={value!r}" if value else f"{name}="
    return f"`read_grid({keyword})`" if for_models else f"`{keyword}`"


def choice(
    option: str, value: str | None, allowed: tuple[str, ...], *, for_models: bool = False
) -> str | None:
    """Check an option that takes one of a few words."""
    if value is not None and str(value).lower() not in allowed:
        name = _option(option, for_models=for_models)
        raise InputError(f"{name} must be one of {', '.join(allowed)}, not {value!r}")
    return value and value.lower()


def chosen_unit(
    option: str, text: str | None, allowed: tuple[str, ...], *, for_models: bool = False
) -> str | None:
    """Check a unit that the user named, in any spelling."""
    return choice(option, text and (known_unit(str(text)) or text), allowed, for_models=for_models)


def finite_median(values: FloatArray, what: str) -> float:
    finite = values[np.isfinite(values)]
    if not finite.size:
        raise InputError(f"has no finite {what}")
    return float(np.median(finite))


def _say_which(option: str, units: list[str], for_models: bool) -> str:
    return f"Say which with {' or '.join(_option(option, unit, for_models=for_models) for unit in units)}."


def wavelength_unit(values: FloatArray, declared: str | None, *, for_models: bool = False) -> str:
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
    if declared not in MICRONS_PER and len(usual) == 1:
        return usual[0]
    claim = (
        f"is implausible in {declared}, the declared unit" if declared in MICRONS_PER else "has no clear unit"
    )
    raise InputError(
        f"a median wavelength of {median:.4g} {claim}. "
        f"{_say_which('wavelength_unit', plausible or list(MICRONS_PER), for_models)}"
    )


def as_fraction(values: FloatArray, unit: str) -> FloatArray:
    return values * np.abs(values) if unit == RADIUS_RATIO else values * FRACTION_PER[unit]


def has_mean_removed(depths: FloatArray) -> bool:
    return bool(min(np.mean(depths < 0), np.mean(depths > 0)) > 0.1)


def depth_unit(values: FloatArray, declared: str | None, *, for_models: bool = False) -> str:
    """Return the declared unit if it makes sense, or else the one that the magnitude leaves no doubt of."""
    if declared == FOREIGN:
        raise InputError(
            "declares that the spectrum is a radius, or gives a magnitude or a scale that tierra does "
            "not convert; convert it to a depth. "
            f"If it is one already, give {_option('depth_unit', for_models=for_models)}: "
            f"{', '.join(DEPTH_UNITS)}."
        )
    median = finite_median(values, "depth")
    low, high = _PLAUSIBLE_DEPTH
    plausible = [unit for unit in DEPTH_UNITS if low <= as_fraction(np.array(median), unit) <= high]
    if declared in plausible or (declared in FRACTION_PER and has_mean_removed(values)):
        return declared
    if declared not in DEPTH_UNITS:
        for unit, start, end in (("fraction", low, 0.05), ("percent", 0.4, 5.0), ("ppm", 50.0, 1e5)):
            if start <= median <= end:
                return unit
    claim = (
        f"is implausible as {declared}, the declared unit" if declared in DEPTH_UNITS else "has no clear unit"
    )
    if median < 1:
        plausible = list(dict.fromkeys([*(unit for unit in plausible if unit != "ppt"), "fraction"]))
    advice = _say_which(
        "depth_unit",
        plausible if plausible and not has_mean_removed(values) else list(DEPTH_UNITS),
        for_models,
    )
    raise InputError(f"a median depth of {median:.3g} {claim}. {advice}")
