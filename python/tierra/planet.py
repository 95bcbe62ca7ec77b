"""A planet and its star, as far as a transmission spectrum depends on them."""

from dataclasses import dataclass
from typing import Any

from tierra.arrays import as_number, in_unit
from tierra.errors import InputError

# The IAU's nominal values of 2015, which astropy and petitRADTRANS use too.
JUPITER_RADIUS_M = 7.1492e7
JUPITER_GM = 1.2668653e17
SOLAR_RADIUS_M = 6.957e8

_LARGEST_DEPTH = 0.25
# From the puffiest planet known to a brown dwarf, in m/s2.
_GRAVITIES = (0.3, 5000.0)


def _plausible(name: str, value: Any, unit: str, words: str, low: float, high: float) -> float:
    if getattr(value, "unit", None) is not None:
        value = in_unit(name, value, unit)[()]
    number = as_number(f"the planet's {name}", value)
    if not low <= number <= high:
        raise InputError(f"the planet's {name} must be from {low:g} to {high:g} {words}, not {number:g}")
    return number


@dataclass(frozen=True, kw_only=True)
class Planet:
    """A transiting planet. Each value is a number in the unit below, or an astropy quantity.

    Args:
        mass: Jupiter masses.
        radius: The measured transit radius, in Jupiter radii.
        star_radius: Solar radii.
        temperature: The equilibrium temperature, in kelvin.
        mass_error: The mass's standard deviation, in Jupiter masses. It sets the prior of `feature_scale`.

    Raises:
        InputError: If a value is implausible in its unit.
    """

    mass: float
    radius: float
    star_radius: float
    temperature: float
    mass_error: float | None = None

    def __post_init__(self) -> None:
        mass = _plausible("mass", self.mass, "jupiterMass", "Jupiter masses", 3e-4, 30)
        checked = {
            "mass": mass,
            "radius": _plausible("radius", self.radius, "jupiterRad", "Jupiter radii", 0.03, 2.5),
            "star_radius": _plausible("star_radius", self.star_radius, "solRad", "solar radii", 0.08, 10),
            "temperature": _plausible("temperature", self.temperature, "K", "kelvin", 100, 5000),
        }
        if self.mass_error is not None:
            checked["mass_error"] = _plausible(
                "mass_error", self.mass_error, "jupiterMass", "Jupiter masses", 0, mass
            )
        vars(self).update(checked)
        if self.depth > _LARGEST_DEPTH:
            raise InputError(
                f"a planet of {self.radius:g} Jupiter radii would hide {self.depth:.0%} of a star of "
                f"{self.star_radius:g} solar radii; check those units"
            )
        if not _GRAVITIES[0] <= self.gravity <= _GRAVITIES[1]:
            raise InputError(
                f"{self.mass:g} Jupiter masses in {self.radius:g} Jupiter radii give an implausible gravity "
                f"of {self.gravity:.3g} m/s2; check those units"
            )

    @property
    def gravity(self) -> float:
        """At the transit radius, in m/s2."""
        return JUPITER_GM * self.mass / (JUPITER_RADIUS_M * self.radius) ** 2

    @property
    def depth(self) -> float:
        """The transit depth, as a fraction."""
        return (JUPITER_RADIUS_M * self.radius / (SOLAR_RADIUS_M * self.star_radius)) ** 2
