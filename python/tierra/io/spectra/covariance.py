"""A spectrum's covariance matrix, checked bin by bin against its errors."""

from pathlib import Path
from typing import Any

import numpy as np

from tierra.arrays import BoolArray, FloatArray, as_floats
from tierra.errors import InputError, about, reading
from tierra.io.documents import read_bytes
from tierra.io.tables.reader import read_table
from tierra.io.tables.units import FRACTION_PER, RADIUS_RATIO

_MAX_BYTES = 512 << 20
# Averaging two-sided errors, or rounding them, may leave them this far from the roots of the diagonal.
_TOLERANCE = 1.25


def _matrix(source: Any) -> FloatArray:
    if not isinstance(source, str | Path):
        return as_floats("the covariance", source)
    with about(source):
        content = read_bytes(Path(source), _MAX_BYTES)
        if not content.startswith(b"\x93NUMPY"):
            return np.array([column.numbers() for column in read_table(content, lambda _: False).columns])
        with reading("an NPY array"):
            return np.array(np.load(source, mmap_mode="r"), dtype=np.float64)


def read_covariance(
    source: Any, depth: FloatArray, sigma: FloatArray, keep: BoolArray
) -> tuple[FloatArray, str]:
    """Return the kept rows' matrix as a squared fraction, and the unit that its diagonal shows."""
    whole = _matrix(source)
    if whole.shape != (keep.size, keep.size):
        raise InputError(f"the covariance has shape {whole.shape}, but the spectrum has {keep.size} rows")
    rows = np.flatnonzero(keep)
    matrix = whole[np.ix_(rows, rows)]
    is_unusable = ~np.isfinite(matrix).all(axis=1) | ~(np.diag(matrix) > 0)
    if is_unusable.any():
        raise InputError(
            f"row {rows[is_unusable][0] + 1} of the covariance has a NaN, an infinity or no positive variance"
        )
    scales = {unit: np.full(rows.size, scale) for unit, scale in FRACTION_PER.items()}
    scales[RADIUS_RATIO] = 2 * np.sqrt(np.abs(depth[rows]) + 1e-300)
    misses = {unit: np.log(np.sqrt(np.diag(matrix)) * scale / sigma[rows]) for unit, scale in scales.items()}
    unit = min(misses, key=lambda unit: np.abs(np.median(misses[unit])))
    with np.errstate(all="ignore"):
        backwards = np.log(np.sqrt(np.diag(whole)[::-1][rows]) * scales[unit] / sigma[rows])
    is_reversed = misses[unit].std() > 2 * backwards.std() + 1e-3
    worst = np.argmax(np.abs(misses[unit]))
    if is_reversed or abs(misses[unit][worst]) > np.log(_TOLERANCE):
        cause = (
            "Its rows seem to run the other way from the spectrum's"
            if is_reversed
            else "They must agree in every bin"
        )
        raise InputError(
            f"the covariance's diagonal disagrees with the errors: read as {unit} squared, its root is "
            f"{np.exp(misses[unit][worst]):.3g} times the error in row {rows[worst] + 1}. {cause}"
        )
    return matrix * np.outer(scales[unit], scales[unit]), unit
