"""Array types, and conversion of what callers pass."""

import math
import operator
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tierra.errors import InputError

type FloatArray = NDArray[np.float64]
type IndexArray = NDArray[np.intp]
type BoolArray = NDArray[np.bool_]
type AnyArray = NDArray[Any]
type Json = dict[str, Any]
type PathLike = str | os.PathLike[str]


def as_floats(name: str, values: Any) -> FloatArray:
    """Return real values as aligned C-ordered float64, copying only if needed. Masked values become NaN."""
    try:
        array = np.asarray(values)
    except TypeError, ValueError:
        raise InputError(f"{name} must be a rectangular array of real numbers") from None
    if array.dtype.kind not in "fiub":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}")
    array = np.asarray(array, dtype=np.float64, order="C")
    if type(values) is not np.ndarray and hasattr(values, "filled"):
        return np.where(np.ma.getmaskarray(values), np.nan, array)
    return array if array.flags.aligned else array.copy()


def in_unit(name: str, values: Any, unit: str) -> FloatArray:
    """Return values as floats, converted to `unit` if they are an astropy quantity or column."""
    if getattr(values, "unit", None) is None:
        return as_floats(name, values)
    from astropy import units

    given = "1e-6" if str(values.unit) == "ppm" else values.unit
    try:
        return as_floats(name, values) * float(units.Unit(given).to(unit))
    except ValueError:
        raise InputError(f"{name} is in {values.unit}, not {unit or 'a dimensionless unit'}") from None


def as_switch(name: str, value: Any) -> bool:
    """Return `value` if it is true or false."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be true or false, not {value!r:.60}")
    return bool(value)


def as_integer(name: str, value: Any, low: int = 0, high: int = 2**64 - 1) -> int:
    """Return `value` if it is a whole number from `low` to `high`."""
    try:
        number = operator.index(value)
    except TypeError:
        number = low - 1
    if not low <= number <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
    return number


def as_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """Return `value` if it is a finite number from `low` to `high`."""
    value = value.item() if isinstance(value, np.generic) else value
    is_real = isinstance(value, int | float) and not isinstance(value, bool)
    if not (is_real and low <= value <= high and abs(value) < 1e308):
        span = "" if (low, high) == (-math.inf, math.inf) else f" from {low:g} to {high:g}"
        raise InputError(f"{name} must be a finite number{span}, not {value!r:.60}")
    return float(value)
