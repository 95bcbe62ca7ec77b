"""The two sides of a comparison, made alike in all but what is tested.

The evidence rewards a narrow prior, and whatever else helps a side to fit. All of that would go to the gas.
"""

import copy
import math
from dataclasses import replace
from typing import NamedTuple

from tierra.axis_names import is_abundance
from tierra.errors import InputError
from tierra.fitting.inputs.priors import Parameter
from tierra.fitting.sources.base import Source

# Catalogues round a planet's values by less than this.
_SAME_PLANET = 0.01


class Difference(NamedTuple):
    """A parameter, and its prior or value on each side; empty where a side does not have it."""

    name: str
    with_it: str
    without_it: str


def _check_same_planet(first: Source, second: Source) -> None:
    if first.planet is None or second.planet is None:
        return
    for name in ("mass", "radius", "star_radius", "temperature"):
        attribute = "typical_mass" if name == "mass" else name
        values = (getattr(first.planet, attribute), getattr(second.planet, attribute))
        if not math.isclose(*values, rel_tol=_SAME_PLANET):
            raise InputError(
                f"the two sides are for different planets, with a {name} of {values[0]:g} and of "
                f"{values[1]:g}; the evidence would credit that to what is tested"
            )


def _described(source: Source) -> dict[str, str]:
    """By standard name."""
    stated = {name: str(value) for name, value in source.stated.items() if value is not None}
    stated |= {
        name: f"fixed at {value:z.4g}" for name, value in source.stated.items() if type(value) is float
    }
    for parameter in source.parameters:
        stated[parameter.meaning] = ", ".join(parameter.categories) or parameter.describe()
    return stated


def _narrowed(own: Parameter, other: Source, *, pins: bool) -> Parameter:
    """Return a parameter on the range that the other side has too."""
    twin = next((item for item in other.parameters if item.meaning == own.meaning), None)
    held = other.stated.get(own.meaning)
    if own.categories or (twin and twin.categories):
        return own
    if twin:
        low = max(own.low, twin.low)
        high = min(own.high, twin.high)
        if low > high:
            raise InputError(f"the two sides share no range of {own.name}; give both the same values of it")
        return replace(
            own,
            low=low,
            high=high,
            limits=(max(own.limits[0], twin.limits[0]), min(own.limits[1], twin.limits[1])),
        )
    if pins and isinstance(held, float) and own.low <= held <= own.high and not is_abundance(own.name):
        return own.with_prior(held)
    return own


def aligned(first: Source, second: Source) -> tuple[list[Source], list[Difference]]:
    """An axis that one side holds fixed is fixed on the other too, unless it is all that sets them apart."""
    _check_same_planet(first, second)
    pins = _described(first).keys() != _described(second).keys() or any(
        is_abundance(item.name) for item in first.parameters + second.parameters
    )
    sources = [copy.copy(first), copy.copy(second)]
    for source, other in zip(sources, (second, first), strict=True):
        source.parameters = [_narrowed(own, other, pins=pins) for own in source.parameters]
    ours, theirs = map(_described, sources)
    found = [Difference(name, ours.get(name, ""), theirs.get(name, "")) for name in ours | theirs]
    return sources, [difference for difference in found if difference.with_it != difference.without_it]
