"""What is to be computed: the axes' values, and what a model says of itself."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from tierra.arrays import Json, in_unit
from tierra.errors import InputError
from tierra.planet import Planet
from tierra.provenance import hash_values

type Axes = dict[str, list[float] | list[str]]

MAX_NODES = 1_000_000


@dataclass(frozen=True)
class Description:
    name: str
    planet: Planet | None
    units: dict[str, str]
    provenance: Json

    @property
    def digest(self) -> str:
        return hash_values(self.planet and asdict(self.planet), self.units, self.provenance)


def _attribute(model: object, name: str, kind: type, otherwise: Any) -> Any:
    """A user's class may have the same name for something of its own."""
    value = getattr(model, name, None)
    return value if isinstance(value, kind) else otherwise


def _as_json(mapping: Mapping[str, Any]) -> Json:
    try:
        document: Json = json.loads(json.dumps(dict(mapping)))
    except TypeError, ValueError:
        return {}
    return document


def _as_quantity(name: str, values: Any) -> Any:
    """Join a list of astropy quantities into one."""
    if not isinstance(values, list | tuple) or not any(hasattr(value, "unit") for value in values):
        return values
    from astropy.units import Quantity

    try:
        return Quantity(values)
    except TypeError, ValueError:
        raise InputError(f"the values of the axis {name} are in units that do not convert") from None


def description_of(model: object, axes: Any) -> Description:
    if not isinstance(axes, Mapping) or not axes or not all(isinstance(name, str) for name in axes):
        raise InputError("axes must map each parameter's name to its values")
    own_units = _attribute(model, "units", Mapping, {})
    units = {}
    for name, values in axes.items():
        unit = own_units.get(name) or getattr(_as_quantity(name, values), "unit", None)
        if unit is not None and str(unit):
            units[name] = str(unit)
    return Description(
        name=_attribute(model, "name", str, "grid"),
        planet=_attribute(model, "planet", Planet, None),
        units=units,
        provenance=_as_json(_attribute(model, "provenance", Mapping, {})),
    )


def _checked_axis(name: str, given: Any, unit: str) -> list[float] | list[str]:
    given = _as_quantity(name, given)
    if getattr(given, "unit", None) is not None:
        given = in_unit(f"the axis {name}", given, unit)
    values = np.atleast_1d(np.asarray(list(given) if isinstance(given, range | set) else given))
    is_text = values.dtype.kind == "U"
    if values.ndim != 1 or not values.size or not (is_text or values.dtype.kind in "fiu"):
        raise InputError(f"the axis {name} must be a list of numbers or of names, not {given!r:.60}")
    if not is_text and not np.isfinite(values).all():
        raise InputError(f"the axis {name} has a value that is not finite")
    if np.unique(values).size < values.size:
        raise InputError(f"the axis {name} repeats a value")
    nodes: list[float] | list[str] = np.sort(values).tolist()
    return nodes


def checked_axes(axes: Any, units: Mapping[str, str]) -> Axes:
    checked = {name: _checked_axis(name, values, units.get(name, "")) for name, values in axes.items()}
    if (count := math.prod(map(len, checked.values()))) > MAX_NODES:
        raise InputError(f"the axes have {count:,} nodes, above the limit of {MAX_NODES:,}")
    return checked
