"""A planet and its star, as far as a transmission spectrum depends on them."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tierra.arrays import as_number, in_unit
from tierra.errors import InputError

# The IAU's nominal values of 2015, which astropy and petitRADTRANS use too.
JUPITER_RADIUS_M = 7.1492e7
JUPITER_GM = 1.2668653e17
SOLAR_RADIUS_M = 6.957e8
_GAS_CONSTANT = 8314.46
EARTH_MASS = 3.986004e14 / JUPITER_GM
EARTH_RADIUS = 6.3781e6 / JUPITER_RADIUS_M

_JUPITER_DENSITY = 1.240
_MASSES = (3e-4, 30.0)
_LARGEST_DEPTH = 0.25
# A smaller star is a white dwarf, which a planet can hide altogether.
_LARGEST_WHITE_DWARF = 0.03
_SMALLEST_STAR = 0.08
# From the puffiest planet known to a brown dwarf, in m/s2 and in g/cm3.
_GRAVITIES = (0.3, 5000.0)
_LARGEST_DENSITY = 100.0
_USUAL_MASS_ERROR = 0.1
_HEAVIEST_IN_EARTHS = 0.1
_EARTH_UNITS = (
    "If they are in Earth units, say so, as in mass=8.6earth,radius=2.6earth or with astropy's units"
)
# Planets of one radius lie within this factor of the mass that is usual for it.
_MASS_SCATTER = 5.0
_GIANT_MASSES = (0.05, 13.0)
_FORM = "mass=0.28,radius=1.279,star_radius=0.932,temperature=1170"
_REQUIRED = ("radius", "star_radius", "temperature")
_MASS_UNITS = {
    "(m_?)?(e|earths?|⊕)|earth_?mass(es)?": EARTH_MASS,
    "(m_?)?(j|jup|jupiters?)|jupiter_?mass": 1.0,
}
# Each value's units beside its own, as patterns in small letters.
_UNITS = {
    "mass": _MASS_UNITS,
    "mass_error": _MASS_UNITS,
    "mass_limit": _MASS_UNITS,
    "radius": {
        "(r_?)?(e|earths?|⊕)|earth_?rad(ius|ii)?": EARTH_RADIUS,
        "(r_?)?(j|jup|jupiters?)|jupiter_?rad": 1.0,
    },
    "star_radius": {"(r_?)?(sun|sol|☉)|solrad": 1.0},
    "temperature": {"k": 1.0},
    "gravity": {"m/s\\^?2": 1.0, "cm/s\\^?2|cgs": 0.01},
}


@dataclass(frozen=True)
class Units:
    """A body that planets are measured by, with its own mass and radius in Jupiter's."""

    plural: str
    subscript: str
    mass: float
    radius: float


def usual_units(mass: float) -> Units:
    """Return those in which papers quote a planet of this many Jupiter masses."""
    if mass < _HEAVIEST_IN_EARTHS:
        return Units("Earths", r"\oplus", EARTH_MASS, EARTH_RADIUS)
    return Units("Jupiters", r"\mathrm{J}", 1.0, 1.0)


def _plausible(name: str, value: Any, unit: str, words: str, low: float, high: float) -> float:
    if getattr(value, "unit", None) is not None:
        value = in_unit(name, value, unit)[()]
    number = as_number(f"the planet's {name}", value)
    if not low <= number <= high:
        advice = f". {_EARTH_UNITS}" if number > high and "Jupiter" in words else ""
        given = f"{number:g} {words}" if "Jupiter" in words else f"{number:g}"
        raise InputError(f"the planet's {name} must be from {low:g} to {high:g} {words}, not {given}{advice}")
    return number


def _masses_for(radius: float) -> tuple[float, float]:
    """Return the Jupiter masses that a radius allows, around the relation of Chen and Kipping 2017."""
    earth_radii = radius / EARTH_RADIUS
    if earth_radii > 9:
        return _GIANT_MASSES
    rocky = EARTH_MASS * (earth_radii / 1.008) ** (1 / 0.279)
    usual = min(rocky, EARTH_MASS * (earth_radii / 0.808) ** (1 / 0.589))
    # Pure iron is about two and a half times as heavy as rock of the same size.
    return usual / _MASS_SCATTER, min(usual * _MASS_SCATTER, 2.5 * rocky)


@dataclass(frozen=True, init=False)
class Planet:
    """A transiting planet. Each value is a number in the unit below, or an astropy quantity.

    Args:
        radius: The measured transit radius, in Jupiter radii.
        star_radius: Solar radii.
        temperature: The equilibrium temperature, in kelvin.
        mass: Jupiter masses. Without it or `gravity`, a fit allows any mass that planets of this size have.
        mass_error: The mass's standard deviation, in Jupiter masses; by default a tenth of it.
        mass_limit: In place of the mass, an upper limit on it.
        gravity: In place of the mass, that at the transit radius, in m/s2.

    Raises:
        InputError: If a value is implausible in its unit, or the mass is given in two ways.
    """

    mass: float | None
    radius: float
    star_radius: float
    temperature: float
    mass_error: float | None
    mass_limit: float | None

    def __init__(
        self,
        *,
        radius: float,
        star_radius: float,
        temperature: float,
        mass: float | None = None,
        mass_error: float | None = None,
        mass_limit: float | None = None,
        gravity: float | None = None,
    ) -> None:
        if sum(value is not None for value in (mass, mass_limit, gravity)) > 1:
            raise InputError("give only one of the planet's mass, mass_limit and gravity")
        radius = _plausible("radius", radius, "jupiterRad", "Jupiter radii", 0.03, 2.5)
        if gravity is not None:
            gravity = _plausible("gravity", gravity, "m / s2", "m/s2", *_GRAVITIES)
            mass = gravity * (JUPITER_RADIUS_M * radius) ** 2 / JUPITER_GM
        if mass is not None:
            mass = _plausible("mass", mass, "jupiterMass", "Jupiter masses", *_MASSES)
        if mass_limit is not None:
            mass_limit = _plausible("mass_limit", mass_limit, "jupiterMass", "Jupiter masses", *_MASSES)
        if mass_error is not None:
            if mass is None:
                raise InputError("the planet has a mass_error, but no mass")
            mass_error = _plausible("mass_error", mass_error, "jupiterMass", "Jupiter masses", 0, mass)
        vars(self).update(
            mass=mass,
            radius=radius,
            star_radius=_plausible("star_radius", star_radius, "solRad", "solar radii", 0.005, 10),
            temperature=_plausible("temperature", temperature, "K", "kelvin", 100, 5000),
            mass_error=mass_error,
            mass_limit=mass_limit,
        )
        self._check_together()

    def _check_together(self) -> None:
        if _LARGEST_WHITE_DWARF < self.star_radius < _SMALLEST_STAR:
            raise InputError(
                f"a star_radius of {self.star_radius:g} solar radii is no star's or white dwarf's"
            )
        if self.depth > _LARGEST_DEPTH and self.star_radius >= _SMALLEST_STAR:
            raise InputError(
                f"a planet of {self.radius:g} Jupiter radii would hide {self.depth:.0%} of a star of "
                f"{self.star_radius:g} solar radii; check those units. {_EARTH_UNITS}"
            )
        mass = self.mass_limit or self.typical_mass
        given = f"{mass:g} Jupiter masses in {self.radius:g} Jupiter radii give an implausible"
        if (density := _JUPITER_DENSITY * mass / self.radius**3) > _LARGEST_DENSITY:
            raise InputError(f"{given} density of {density:.3g} g/cm3. {_EARTH_UNITS}")
        if self.mass and not _GRAVITIES[0] <= self.gravity <= _GRAVITIES[1]:
            raise InputError(f"{given} gravity of {self.gravity:.3g} m/s2; check those units")

    @property
    def possible_masses(self) -> tuple[float, float]:
        """Where no mass is known, the range that the radius and any limit allow."""
        low, high = _masses_for(self.radius)
        high = min(high, self.mass_limit or high)
        return min(low, high / _MASS_SCATTER), high

    @property
    def typical_mass(self) -> float:
        """The mass, or else the middle of `possible_masses`."""
        return self.mass or math.sqrt(math.prod(self.possible_masses))

    @property
    def relative_mass_error(self) -> float:
        if self.mass is None:
            low, high = self.possible_masses
            return math.log(high / low) / math.sqrt(12)
        return _USUAL_MASS_ERROR if self.mass_error is None else self.mass_error / self.mass

    @property
    def gravity(self) -> float:
        """At the transit radius, in m/s2."""
        return JUPITER_GM * self.typical_mass / (JUPITER_RADIUS_M * self.radius) ** 2

    @property
    def height_per_kelvin(self) -> float:
        """A scale height in planet's radii is this times T / (molar mass x Jupiter masses)."""
        return _GAS_CONSTANT * (self.radius * JUPITER_RADIUS_M) / JUPITER_GM

    @property
    def depth(self) -> float:
        """The transit depth, as a fraction."""
        return (JUPITER_RADIUS_M * self.radius / (SOLAR_RADIUS_M * self.star_radius)) ** 2


def _in_own_unit(name: str, given: Any) -> Any:
    """Text may have a unit after its number."""
    if not isinstance(given, str):
        return given
    if found := re.fullmatch(r"\s*([+-]?[\d.]+(?:e[+-]?\d+)?)[\s_*]*(.*?)\s*", given.lower()):
        for pattern, factor in ({"": 1.0} | _UNITS[name]).items():
            if re.fullmatch(pattern, found[2]) and re.fullmatch(r"[^.]*\d\.?[^.]*|[+-]?\.\d[^.]*", found[1]):
                return factor * float(found[1])
    raise InputError(
        f"the planet's {name} needs a number, with a decimal point, not {given!r}. {_EARTH_UNITS}"
    )


def planet_of(given: Any) -> Planet:
    """Return the planet of a mapping, or of text such as `mass=8.6earth,radius=2.6earth,...`."""
    if isinstance(given, str):
        tidy = re.sub(r"\s*=?\s*<\s*", "_limit=", re.sub(r"\s*=\s*", "=", given.strip(" ,;")))
        pairs = [item.partition("=")[::2] for item in re.split(r"[,;\s]+(?=[\w-]+=)", tidy)]
    elif isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        raise InputError(f"`planet=` must be a table or text, as {_FORM}, not {given!r:.60}")
    values = {str(name).lower().replace("-", "_"): value for name, value in pairs}
    wrong = [name for name in values if name not in _UNITS]
    absent = [name for name in _REQUIRED if name not in values]
    if not values.keys() & {"mass", "mass_limit", "gravity"}:
        absent.append("mass (which may be unknown, or a limit such as mass<2)")
    if wrong or absent or len(values) < len(pairs):
        cause = (
            f"has no {wrong[0]!r}" if wrong else f"lacks {', '.join(absent)}" if absent else "repeats a name"
        )
        raise InputError(f"the planet {cause}; give it in Jupiter and solar units and kelvin, as {_FORM}")
    if str(values.get("mass")).lower() == "unknown":
        del values["mass"]
    return Planet(**{name: _in_own_unit(name, value) for name, value in values.items()})
