"""Model parameters under tierra's names, each in one unit and on a known scale."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tierra.arrays import AnyArray, FloatArray, Json
from tierra.axis_names import CARBON_TO_OXYGEN, LARGEST_LOG_METALLICITY, METALLICITY, alias_of
from tierra.errors import InputError
from tierra.io.grids.picaso import SOLAR_CARBON_TO_OXYGEN
from tierra.io.tables.units import choice
from tierra.lattice import is_categorical

_MAX_PARAMETERS = 256
_LARGEST_RATIO = 10.0
_SOLAR_RATIOS = (SOLAR_CARBON_TO_OXYGEN, 0.549)
_FINAL_NAMES = {"co": CARBON_TO_OXYGEN, "metallicity": METALLICITY}
_PICASO_OUTPUTS = ("effective_temp",)


class Conventions:
    """What the user says of a grid's parameters; `read_grid` describes each."""

    def __init__(
        self, metallicity: Any, carbon_to_oxygen: Any, drop: str | Sequence[str] | None, is_picaso: bool
    ) -> None:
        self.metallicity = choice("metallicity", metallicity, ("linear", "log"))
        self.dropped = [
            name.strip().lower() for name in (drop.split(",") if isinstance(drop, str) else drop or [])
        ]
        self.is_picaso = is_picaso
        factors = {"none": None, "absolute": 1.0, "solar": SOLAR_CARBON_TO_OXYGEN}
        said = str(carbon_to_oxygen).lower()
        if said not in factors and not re.fullmatch(r"0?\.[3-7]\d*", said):
            raise InputError(
                f"`carbon_to_oxygen=` must be absolute, solar or the solar ratio, as 0.549, not {said!r}"
            )
        self.ratio_factor = factors[said] if said in factors else float(said)

    def kept(self, names: list[str]) -> list[str]:
        """A relative C/O adds nothing beside the absolute one."""
        spellings = {name: {name.lower(), _FINAL_NAMES.get(alias_of(name), alias_of(name))} for name in names}
        if unknown := set(self.dropped).difference(*spellings.values(), _PICASO_OUTPUTS):
            raise InputError(f"has no parameter {min(unknown)!r} to drop; it has {', '.join(names)}")
        dropped = {*self.dropped, *(_PICASO_OUTPUTS if self.is_picaso else ())}
        if "cto_absolute" in names:
            dropped |= {"cto_relative", "cto"}
        return [name for name in names if not spellings[name] & dropped]


_ABSOLUTE = Conventions(None, "absolute", None, is_picaso=False)


def _category(value: Any) -> str:
    if value is None:
        return "none"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _typed(values: Sequence[Any]) -> AnyArray:
    """Return numbers if every value is one, and otherwise categories."""
    try:
        numbers = np.array([float(value) for value in values])
    except TypeError, ValueError, OverflowError:
        return np.array([_category(value) for value in values])
    return numbers if np.isfinite(numbers).all() else numbers.astype(str)


def _merge_near_equal(values: FloatArray, tolerance: float) -> FloatArray:
    """Give one value to those that differ only by rounding, so that it creates no axis or node."""
    distinct, place = np.unique(values, return_inverse=True)
    starts = np.append(True, np.diff(distinct) > tolerance * np.abs(distinct[1:]))
    return np.asarray(distinct[starts][np.cumsum(starts) - 1][place])


def _in_one_unit(name: str, values: FloatArray, given: Sequence[str | None]) -> FloatArray:
    distinct = list(dict.fromkeys(unit for unit in given if unit))
    if len(distinct) < 2:
        return _merge_near_equal(values, 2e-7)
    from astropy.units import Unit

    try:
        factors = {unit: Unit(unit).to(distinct[0]) for unit in distinct}
    except ValueError:
        raise InputError(f"the parameter {name} comes in units that do not convert: {distinct}") from None
    return _merge_near_equal(values * np.array([factors.get(unit or "", 1.0) for unit in given]), 1e-4)


def _log_metallicity(name: str, values: FloatArray, unit: str, signed: bool, scale: str | None) -> FloatArray:
    if scale is None:
        too_large = values.max() > LARGEST_LOG_METALLICITY
        if (values.min() <= 0 and not too_large) or signed or re.search("dex|log", unit, re.IGNORECASE):
            scale = "log"
        elif (too_large and values.min() > 0) or re.search("x|×|times", unit, re.IGNORECASE):
            scale = "linear"
        else:
            raise InputError(
                f"{name} runs from {values.min():g} to {values.max():g}, which could be linear (times "
                "solar) or logarithmic (dex). Say which with `metallicity='linear'` or `metallicity='log'`."
            )
    if scale == "linear" and values.min() <= 0:
        raise InputError(f"{name} reaches {values.min():g}, so it cannot be linear")
    return np.log10(values).round(9) if scale == "linear" else values


def _could_be_relative(values: FloatArray, is_picaso: bool) -> bool:
    """PICASO stores either. Its absolute values are a solar ratio times round numbers."""
    if not is_picaso:
        return bool(1 in values and values.max() >= 2 and not np.any(values % 0.25))
    quarters = [4 * values / solar for solar in _SOLAR_RATIOS]
    misses = np.min([np.abs(each - each.round()) for each in quarters], axis=0)
    is_absolute = np.all(misses < 0.05) and np.any(values % 0.25)
    return bool(values.max() >= 1 and np.ptp(values) and not is_absolute)


def _absolute_ratio(name: str, values: FloatArray, unit: str, conventions: Conventions) -> FloatArray:
    if values.min() < 0 or values.max() > _LARGEST_RATIO:
        raise InputError(
            f"{name} runs from {values.min():g} to {values.max():g}, which is no C/O ratio; give it "
            "another name"
        )
    factor = conventions.ratio_factor
    is_relative = "solar" in unit.lower() or "rel" in name.lower()
    if factor is None and is_relative and not conventions.is_picaso:
        factor = SOLAR_CARBON_TO_OXYGEN
    if factor is None and (is_relative or _could_be_relative(values, conventions.is_picaso)):
        raise InputError(
            f"{name} takes the values {np.unique(values).tolist()[:12]}, which may be multiples of the solar "
            "C/O. Give `carbon_to_oxygen='absolute'`, or the solar ratio: `carbon_to_oxygen=0.458` (PICASO "
            "before version 4, also called `carbon_to_oxygen='solar'`) or `carbon_to_oxygen=0.549` (since)."
        )
    return values if factor in (None, 1) else np.round(values * (factor or 1), 9)


def reconcile(
    rows: Sequence[Json], units: Sequence[Mapping[str, str]], conventions: Conventions
) -> tuple[dict[str, AnyArray], dict[str, str]]:
    """Return each parameter's values by model, and its unit."""
    names = conventions.kept(list(dict.fromkeys(name for row in rows for name in row)))
    if len(names) > _MAX_PARAMETERS:
        raise InputError(f"has more than the limit of {_MAX_PARAMETERS} parameters")
    merged: dict[str, list[Any]] = {}
    merged_units = {}
    for name in names:
        holders = [at for at, row in enumerate(rows) if name in row]
        raw = [rows[at][name] for at in holders]
        given = [units[at].get(name) for at in holders]
        values = _typed(raw)
        unit = next(filter(None, given), "")
        key = alias_of(name)
        if not is_categorical(values):
            values = _in_one_unit(name, values, given)
            if key == "metallicity":
                signed = any(str(value).startswith("+") for value in raw)
                key = METALLICITY
                values = _log_metallicity(name, values, unit, signed, conventions.metallicity)
            elif key in ("co", CARBON_TO_OXYGEN):
                values = _absolute_ratio(name, values, unit, conventions if key == "co" else _ABSOLUTE)
                key = CARBON_TO_OXYGEN
        column = merged.setdefault(key, [None] * len(rows))
        for at, value in zip(holders, values.tolist(), strict=True):
            if column[at] not in (None, value) and not (
                isinstance(value, float) and abs(column[at] - value) < 2e-3
            ):
                raise InputError(
                    f"{name} gives {key} {value}, which disagrees with {column[at]} from another source"
                )
            column[at] = value if column[at] is None else column[at]
        merged_units[key] = {METALLICITY: "dex", CARBON_TO_OXYGEN: "", "logkzz": ""}.get(key, unit)
    parameters = {key: _typed(column) for key, column in merged.items()}
    if METALLICITY in parameters and is_categorical(parameters[METALLICITY]):
        raise InputError("some models have no numeric metallicity; select the others with `pattern=`")
    if METALLICITY in parameters and np.abs(parameters[METALLICITY]).max() > 2 * LARGEST_LOG_METALLICITY:
        raise InputError(
            f"{METALLICITY} reaches {parameters[METALLICITY].max():g}, which is not in dex; name a linear "
            "value metallicity, and give scaled ones in a parameter table"
        )
    return parameters, {key: unit for key, unit in merged_units.items() if unit}
