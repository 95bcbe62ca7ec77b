"""Model parameters under tierra's names, each in one unit and on a known scale."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tierra.arrays import AnyArray, FloatArray, Json
from tierra.errors import InputError
from tierra.io.grids.picaso import SOLAR_CARBON_TO_OXYGEN
from tierra.lattice import is_categorical

METALLICITY = "log_metallicity"
CARBON_TO_OXYGEN = "carbon_to_oxygen"
_MAX_PARAMETERS = 256
_ALIASES = {
    METALLICITY: r"log(10)?_?\(?(metallicity|met|z|m_?/?h|fe_?/?h)\)?|\[(m|fe)/h\]",
    "metallicity": r"metallicity|metal|met|z|m_?/?h|fe_?/?h",
    CARBON_TO_OXYGEN: r"carbon_to_oxygen",
    "co": r"(c[_/-]?o|cto|ctoo|c_to_o|c2o)(_?ratio)?",
    "heat_redistribution": r"heat_redis",
}
# No grid reaches 10,000 times solar, so a larger value is not a logarithm.
_LARGEST_LOG_METALLICITY = 4.0
_LARGEST_RATIO = 10.0


def _category(value: Any) -> str:
    if value is None:
        return "none"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _typed(values: Sequence[Any]) -> AnyArray:
    """Return numbers if every value is one, and otherwise categories."""
    try:
        numbers = np.array([float(value) for value in values])
    except (TypeError, ValueError, OverflowError):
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
        too_large = values.max() > _LARGEST_LOG_METALLICITY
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


def _absolute_ratio(name: str, values: FloatArray, unit: str, scale: str | None) -> FloatArray:
    if values.min() < 0 or values.max() > _LARGEST_RATIO:
        raise InputError(
            f"{name} runs from {values.min():g} to {values.max():g}, which is no C/O "
            "ratio; give it another name"
        )
    scale = scale or ("solar" if "solar" in unit.lower() else None)
    if scale is None and 1 in values and values.max() >= 2 and not np.any(values % 0.25):
        raise InputError(
            f"{name} takes the values {np.unique(values).tolist()}, which look like multiples of the solar "
            f"C/O ({SOLAR_CARBON_TO_OXYGEN}). Say which they are with `carbon_to_oxygen='solar'` or "
            "`carbon_to_oxygen='absolute'`."
        )
    return np.round(values * SOLAR_CARBON_TO_OXYGEN, 9) if scale == "solar" else values


def _alias(name: str) -> str:
    return next((alias for alias, form in _ALIASES.items() if re.fullmatch(form, name.lower())), name)


def reconcile(
    rows: Sequence[Json],
    units: Sequence[Mapping[str, str]],
    metallicity: str | None,
    carbon_to_oxygen: str | None,
) -> tuple[dict[str, AnyArray], dict[str, str]]:
    """Return each parameter's values by model, and its unit."""
    names = list(dict.fromkeys(name for row in rows for name in row))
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
        key = _alias(name)
        if not is_categorical(values):
            values = _in_one_unit(name, values, given)
            if key == "metallicity":
                signed = any(str(value).startswith("+") for value in raw)
                key = METALLICITY
                values = _log_metallicity(name, values, unit, signed, metallicity)
            elif key in ("co", CARBON_TO_OXYGEN):
                scale = carbon_to_oxygen if key == "co" else "absolute"
                key = CARBON_TO_OXYGEN
                values = _absolute_ratio(name, values, unit, scale)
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
    if METALLICITY in parameters and np.abs(parameters[METALLICITY]).max() > 2 * _LARGEST_LOG_METALLICITY:
        raise InputError(
            f"{METALLICITY} reaches {parameters[METALLICITY].max():g}, which is not in dex; name a linear "
            "value metallicity, and give scaled ones in a parameter table"
        )
    return parameters, {key: unit for key, unit in merged_units.items() if unit}
