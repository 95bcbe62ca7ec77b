"""Bin edges from centres, with or without widths."""

import numpy as np

from tierra.arrays import FloatArray, IndexArray
from tierra.errors import InputError

# One missing row doubles the spacing; a change of binning does not widen it on both sides.
_GAP_RATIO = 1.75
_NEIGHBOURS = 3
_MAX_RUNS = 8


def midpoint_edges(centres: FloatArray) -> FloatArray:
    """Return the edges halfway between ascending centres, with the outer two mirrored."""
    middles = (centres[1:] + centres[:-1]) / 2
    return np.concatenate([[2 * centres[0] - middles[0]], middles, [2 * centres[-1] - middles[-1]]])


def sweeps(centres: FloatArray) -> list[IndexArray]:
    """Return the rows of each pass through wavelength, sorted. Overlapping orders are separate passes."""
    rows = np.flatnonzero(np.isfinite(centres))
    steps = np.diff(centres[rows])
    direction = 1 if (steps > 0).sum() >= (steps < 0).sum() else -1
    runs = np.split(rows, np.flatnonzero(steps * direction <= 0) + 1)
    if len(runs) > _MAX_RUNS or min(map(len, runs)) < 2 * _NEIGHBOURS:
        runs = [rows]
    return [run[np.argsort(centres[run], kind="stable")] for run in runs]


def width_extent(
    centres: FloatArray,
    widths: FloatArray,
    groups: list[IndexArray] | None = None,
    *,
    agreement: float = 0.5,
    tolerance: float = 0.2,
) -> str | None:
    """Return "full" or "half" if neighbouring bins then touch, and None if they do in neither case."""
    runs = [rows[run] for rows in groups or [np.arange(centres.size)] for run in sweeps(centres[rows])]
    with np.errstate(all="ignore"):
        ratios = np.concatenate(
            [(widths[run][1:] + widths[run][:-1]) / 2 / np.diff(centres[run]) for run in runs]
        )
    ratios = ratios[~np.isnan(ratios)]
    for extent, expected in (("full", 1.0), ("half", 0.5)):
        if ratios.size and np.mean(np.abs(ratios / expected - 1) < tolerance) > agreement:
            return extent
    return None


def _local_spacing(spacing: FloatArray) -> FloatArray:
    """Return, for each step, the larger of the typical steps before and after it."""
    sides = []
    for steps in (spacing, spacing[::-1]):
        padded = np.concatenate([np.full(_NEIGHBOURS, np.inf), steps[:-1]])
        before = np.sort(np.lib.stride_tricks.sliding_window_view(padded, _NEIGHBOURS), axis=1)
        known = np.minimum(np.arange(steps.size), _NEIGHBOURS)
        sides.append(np.where(known, before[np.arange(steps.size), np.maximum(known - 1, 0) // 2], 0.0))
    return np.maximum(sides[0], sides[1][::-1]) if spacing.size > 1 else spacing


def inferred_edges(centres: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return lower and upper edges at the midpoints; beside a gap, a bin mirrors its other half."""
    lower, upper = np.full((2, centres.size), np.nan)
    for run in sweeps(centres):
        spacing = np.diff(centres[run])
        if not spacing.size:
            raise InputError(
                "gives no bin widths, and one wavelength is too few to infer them; add a width column"
            )
        if not spacing.all():
            raise InputError(
                f"gives no bin widths and repeats the wavelength {centres[run][np.argmin(spacing)]:g}; "
                "remove the duplicate row, or add a width column or one that names each row's order"
            )
        local = _local_spacing(spacing)
        half = np.where(spacing > _GAP_RATIO * local, np.nan, spacing / 2)
        left = np.append(np.nan, half)
        right = np.append(half, np.nan)
        alone = np.fmin(np.append(np.nan, local), np.append(local, np.nan)) / 2
        left, right = (
            np.where(np.isnan(a), np.where(np.isnan(b), alone, b), a)
            for a, b in ((left, right), (right, left))
        )
        lower[run] = centres[run] - left
        upper[run] = centres[run] + right
    return lower, upper
