"""Bin edges from centres, with or without widths."""

from itertools import pairwise

import numpy as np

from tierra.arrays import FloatArray, IndexArray
from tierra.errors import InputError

# One missing row doubles the spacing; a change of binning does not widen it on both sides.
_GAP_RATIO = 1.75
# A few missing rows leave a point nearer to the rest than this many steps.
_ISOLATED_RATIO = 5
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
        # Beside a few photometric points, the local step is theirs.
        usual = np.fmin(local, _ISOLATED_RATIO * np.median(spacing))
        is_far = np.array([True, *(spacing > _ISOLATED_RATIO * usual), True])
        if isolated := ", ".join(map("{:g}".format, centres[run][is_far[1:] & is_far[:-1]][:_MAX_RUNS])):
            raise InputError(
                f"gives no bin widths, and the points at {isolated} micron lie too far from any other for "
                "theirs to be inferred, as photometry does; add a width column, or remove those rows"
            )
        left, right = np.where(np.isnan(left), right, left), np.where(np.isnan(right), left, right)
        lower[run] = centres[run] - np.where(np.isnan(left), alone, left)
        upper[run] = centres[run] + np.where(np.isnan(right), alone, right)
    return lower, upper


def _chains(lower: FloatArray, upper: FloatArray) -> list[IndexArray]:
    """Deal the bins into runs that do not overlap themselves. Each follows the run that it touches best."""
    starts = np.sort(lower)
    nearest_start = starts[np.searchsorted((starts[1:] + starts[:-1]) / 2, upper)]
    chains: list[list[int]] = []
    for row in np.argsort(lower, kind="stable").tolist():
        free = [chain for chain in chains if nearest_start[chain[-1]] <= lower[row]]
        if free:
            min(free, key=lambda chain: abs(upper[chain[-1]] - lower[row])).append(row)
        elif len(chains) < _MAX_RUNS:
            chains.append([row])
        else:
            return [np.arange(lower.size)]
    return list(map(np.array, chains))


def overlapping_runs(centres: FloatArray, lower: FloatArray, upper: FloatArray) -> list[IndexArray]:
    """Return the rows of each order or filter, if several overlap, as NIRISS's and NIRCam's do."""
    in_file = sweeps(centres)
    runs = sorted(in_file if len(in_file) > 1 else _chains(lower, upper), key=lambda rows: lower[rows].min())
    spans = sum(upper[rows].max() - lower[rows].min() for rows in runs) / (upper.max() - lower.min())
    # Bins that are all wider than their spacing also make chains, but each of those runs from end to end.
    is_distinct = len(in_file) > 1 or spans < 1 + (len(runs) - 1) / 2
    overlap = any(upper[first].max() > centres[second].min() for first, second in pairwise(runs))
    return runs if overlap and is_distinct and min(map(len, runs)) >= 2 * _NEIGHBOURS else []
