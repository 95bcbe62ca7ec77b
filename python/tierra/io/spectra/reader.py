"""Observed spectra, as their authors saved them."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tierra.arrays import AnyArray, BoolArray, FloatArray, PathLike
from tierra.errors import InputError, about
from tierra.io.documents import printable_name, read_bytes
from tierra.io.formats import is_container
from tierra.io.spectra.columns import Roles, Tagged, assign_roles, choose_reduction
from tierra.io.spectra.covariance import read_covariance
from tierra.io.spectra.curves import read_curve
from tierra.io.spectra.edges import inferred_edges, overlapping_runs, width_extent
from tierra.io.tables import units
from tierra.io.tables.column_names import names_a_spectrum
from tierra.io.tables.reader import MAX_TABLE_BYTES, Column, read_table
from tierra.spectrum import Reading, Spectrum, impossible_bin

_SENTINELS = (-99.0, -99.9, -99.99, -999.0, -9999.0, -99999.0)
_TRUE = {"true", "t", "yes", "y"}
_FALSE = {"false", "f", "no", "n", ""}
_LISTED = 12
MAX_ROWS = 200_000


@dataclass(frozen=True)
class _Bins:
    centre: FloatArray
    lower: FloatArray
    upper: FloatArray
    description: str


def measured(item: Tagged) -> FloatArray:
    """A value such as -99 stands for a missing one, unless its column has others like it."""
    values = item.column.numbers()
    is_round = np.isin(values, _SENTINELS)
    lowest = values[~is_round & np.isfinite(values)].min(initial=0)
    return np.where((is_round & (values < 3 * lowest)) | np.isinf(values), np.nan, values)


def _labels(items: list[Tagged], depth: FloatArray) -> AnyArray:
    """Join the columns that mark detectors or orders."""
    parts = []
    for item in items:
        cells = [" ".join(unicodedata.normalize("NFKC", cell).split()) for cell in item.column.text()]
        empty = np.flatnonzero(np.isin(cells, ["", "nan"]) & np.isfinite(depth))
        if empty.size:
            raise item.column.refusal(
                int(empty[0]), f"is empty, as {len(empty) - 1} more cells are; mark every row"
            )
        if item.column.is_numeric():
            cells = [f"{item.column.name.lower()} {value:g}" for value in item.column.numbers()]
        spelling = {cell.lower(): cell for cell in reversed(cells)}
        parts.append([spelling[cell.lower()] for cell in cells])
    return np.array([" ".join(cells) for cells in zip(*parts, strict=True)] if parts else [""] * depth.size)


def _origins(roles: Roles, segment: AnyArray) -> AnyArray:
    """Name each row's reduction: by a column, or by its turn if the file goes through the same bins again."""
    depths = measured(roles.depth)
    named = _labels(roles.reductions, depths)
    wavelengths = [measured(item).tolist() for item in ([roles.centre] if roles.centre else roles.edges)]
    seen = Counter[Any]()
    turns = []
    first_rows = dict[Any, int]()
    for row, place in enumerate(zip(named.tolist(), segment.tolist(), *wavelengths, strict=True)):
        seen[place] += 1
        turns.append(seen[place])
        if (first := first_rows.setdefault((place, depths[row]), row)) != row:
            raise roles.depth.column.refusal(
                row, f"repeats the wavelength and depth of row {first + 1}; remove the duplicate"
            )
    repeated = sum(turn > 1 for turn in turns) > len(seen) / 2
    if not repeated:
        return named
    return np.array([f"{name} pass {turn}".strip() for name, turn in zip(named, turns, strict=True)])


def _chosen_rows(
    origin: AnyArray, segment: AnyArray, reduction: str | int | None
) -> tuple[BoolArray, AnyArray]:
    """Return the rows of the chosen reduction, and their segments; with `all`, each becomes a segment."""
    origins = list(dict.fromkeys(origin.tolist()))
    if len(origins) == 1 or reduction == "all":
        return np.ones(len(origin), bool), np.char.strip(np.char.add(np.char.add(origin, " "), segment))
    advice = " If they are independent observations, `reduction='all'` keeps them as segments."
    return origin == origins[choose_reduction(origins, reduction, advice)], segment


def bins_of(roles: Roles, groups: AnyArray, wavelength_unit: str | None, width: str | None) -> _Bins:
    leading = roles.centre or roles.edges[0]
    unit = wavelength_unit or units.wavelength_unit(measured(leading), leading.unit)

    def microns(item: Tagged) -> FloatArray:
        own = item.unit if item.unit in units.MICRONS_PER and item.unit != leading.unit else None
        return measured(item) * units.MICRONS_PER[own or unit]

    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    if roles.edges:
        lower, upper = np.sort([microns(item) for item in roles.edges], axis=0)
        centre = microns(roles.centre) if roles.centre else (lower + upper) / 2
        if np.any((centre < lower) | (centre > upper)):
            names = _names(roles.edges)
            raise InputError(f"the edges {names} do not enclose the bin centres; name them with `columns=`")
        return _Bins(centre, lower, upper, f"bin edges in {unit}")
    centre = microns(leading)
    if not roles.widths:
        lower, upper = np.empty((2, centre.size))
        for rows in members:
            lower[rows], upper[rows] = inferred_edges(centre[rows])
        return _Bins(centre, lower, upper, f"centres in {unit}, edges inferred at midpoints")
    below = np.abs(microns(roles.widths[0]))
    above = np.abs(microns(roles.widths[-1]))
    extent = width or width_extent(centre, (below + above) / 2, members) or roles.widths[0].meaning.extent
    if not extent:
        raise InputError(
            f"the bins do not touch whether {roles.widths[0].column.name!r} is a full or a half width. "
            "Say which with `width='full'` or `width='half'`."
        )
    share = 0.5 if extent == "full" else 1.0
    description = f"centres and {extent} widths in {unit}"
    return _Bins(centre, centre - share * below, centre + share * above, description)


def _unmarked(bins: _Bins, keep: BoolArray) -> AnyArray:
    """Return each kept row's segment, in a file that marks none."""
    labels = np.full(keep.sum(), "", object)
    for rows in overlapping_runs(bins.centre[keep], bins.lower[keep], bins.upper[keep]):
        labels[rows] = f"{bins.lower[keep][rows].min():.2f}-{bins.upper[keep][rows].max():.2f} micron"
    return labels


def _raw_error(roles: Roles, depth: FloatArray) -> FloatArray:
    errors = np.array([measured(item) for item in roles.errors])
    if len(errors) == 1:
        return np.asarray(errors[0] * (-1 if units.finite_median(errors[0], "error") < 0 else 1))
    are_bounds = np.mean((errors[0] <= depth) & (depth <= errors[1])) > 0.9
    return np.asarray(np.abs(errors - depth if are_bounds else errors).mean(axis=0))


def _error_unit(roles: Roles, depth_unit: str) -> str:
    """Errors share the depth's unit, unless they name another unit or the other of depth and radius ratio."""
    error = roles.errors[0]
    depth = roles.depth
    declared = error.unit if error.unit != depth.unit else None
    of_depth = depth.meaning.is_ratio and error.meaning.quantity == "depth" and not error.meaning.is_ratio
    is_scaled_ratio = depth_unit == units.RADIUS_RATIO and declared not in (None, depth_unit) and not of_depth
    is_fraction = "frac" in error.column.name.lower() and "frac" not in depth.column.name.lower()
    may_be_relative = is_fraction or declared == "percent" != depth_unit
    if declared == units.FOREIGN or (of_depth and not declared) or is_scaled_ratio or may_be_relative:
        raise InputError(
            f"the unit of {error.column.name!r} is not clear beside {depth.column.name!r}. Give it with "
            f"`error_unit=`, if it is one sigma in {', '.join(units.DEPTH_UNITS)}; else convert it."
        )
    return declared if declared in units.DEPTH_UNITS else depth_unit


def _depths(
    roles: Roles, depth_unit: str | None, error_unit: str | None
) -> tuple[FloatArray, FloatArray, str, str]:
    raw = measured(roles.depth)
    unit = depth_unit or units.depth_unit(raw, roles.depth.unit)
    own = error_unit or _error_unit(roles, unit)
    depth = units.as_fraction(raw, unit)
    error = _raw_error(roles, raw) / roles.errors[0].meaning.sigmas
    sigma = 2 * np.sqrt(np.abs(depth)) * error if own == units.RADIUS_RATIO else units.as_fraction(error, own)
    typical = units.finite_median(sigma, "error")
    level = abs(units.finite_median(depth, "depth"))
    scatter = np.abs(np.diff(depth[np.isfinite(depth)]))
    too_small = typical < 2e-6 and scatter.size and np.median(scatter) > 10 * typical
    too_large = typical > (0.01 if depth_unit or units.has_mean_removed(raw) else level)
    if error_unit is None and typical > 0 and (too_large or too_small):
        raise InputError(
            f"read as {own}, the median error is {typical * 1e6:.3g} ppm beside a depth of "
            f"{level * 1e6:.4g} ppm, which is implausible. Check the column order (`columns=`), or give the "
            f"error's unit with `error_unit=`: {', '.join(units.DEPTH_UNITS)}."
        )
    return depth, sigma, unit, own


def _is_set(column: Column) -> BoolArray:
    words = [cell.lower() for cell in column.text()]
    if set(words) <= _TRUE | _FALSE:
        return np.isin(words, list(_TRUE))
    if set(words) <= {"good", "ok", "bad", ""}:
        return np.isin(words, ["bad"])
    return np.asarray(np.nan_to_num(column.numbers()) != 0)


def _flagged(roles: Roles, rule: str | None, rows: int) -> BoolArray:
    flagged = np.zeros(rows, dtype=bool)
    for item in roles.flags if rule != "ignore" else []:
        keeps = rule == "keep-nonzero" if rule else item.meaning.quantity == "good"
        dropped = _is_set(item.column) != keeps
        if rule is None and 2 * dropped.sum() > rows:
            raise InputError(
                f"the column {item.column.name!r} would drop {dropped.sum()} of {rows} rows. Say what it "
                "means with `flags='drop-nonzero'`, `flags='keep-nonzero'` or `flags='ignore'`."
            )
        flagged |= dropped
    return flagged


def _names(items: Sequence[Tagged]) -> str:
    return " and ".join(repr(item.column.name) for item in items)


def _summary(roles: Roles, bins: _Bins, unit: str, error_unit: str, segments: int) -> list[str]:
    """Name every column that shapes a fit, and those that do not."""
    errors = _names(roles.errors) + (" averaged" if len(roles.errors) > 1 else "")
    ignored = ", ".join(
        repr(other.name) if other.name else "an unnamed column" for other in roles.others[:_LISTED]
    )
    parts = {
        f"{bins.description} ({_names(roles.of_bins)})": True,
        f"depth {roles.depth.column.name!r} as {unit}": True,
        f"error {errors}" + (f" as {error_unit}" if error_unit != unit else ""): True,
        f"{segments} segments" + (f" by {_names(roles.segments)}" if roles.segments else ""): segments > 1,
        f"reductions by {_names(roles.reductions)}": roles.reductions,
        f"flags in {_names(roles.flags)}": roles.flags,
        f"ignored {ignored}" + (", ..." if len(roles.others) > _LISTED else ""): ignored,
    }
    return [part for part, applies in parts.items() if applies]


def read_spectrum(
    path: PathLike,
    *,
    wavelength_unit: str | None = None,
    depth_unit: str | None = None,
    error_unit: str | None = None,
    width: str | None = None,
    columns: str | Sequence[str] | None = None,
    reduction: str | int | None = None,
    flags: str | None = None,
    covariance: Any = None,
    resolving_power: Any = None,
    throughput: Any = None,
    name: str | None = None,
) -> Spectrum:
    """Read a transmission spectrum from CSV, whitespace, LaTeX, ECSV, IPAC, FITS, HDF5 or netCDF.

    Args:
        path: The table, as it was published.
        wavelength_unit: `um`, `nm`, `angstrom`, `mm`, `cm` or `m`.
        depth_unit: `fraction`, `percent`, `ppt`, `ppm` or `radius-ratio`.
        error_unit: The same, if the errors' unit is not the depths'.
        width: `full` or `half`, where the spacing does not tell what a width column holds.
        columns: Each column's role, as in `wavelength,width,depth,error` or `wavelength=NAME,depth=NAME,...`.
        reduction: Which of several, by name or by number from 1; `all` keeps independent visits as segments.
        flags: `drop-nonzero`, `keep-nonzero` or `ignore`.
        covariance: A matrix or its file, in the order of the rows. The roots of its diagonal must be the
            errors.
        resolving_power: For a Gaussian line-spread function: a number, a table's file or (microns, values).
        throughput: Weights within the bins: a table's file or (microns, values).
        name: What figures and tables call it, such as `NIRSpec G395H`.

    Returns:
        The spectrum, in microns and fractional depths. `.reading.summary` says how the file was understood.

    Raises:
        InputError: If the file is damaged, or could mean two things; the message names the option to give.
    """
    with about(path):
        wavelength_unit = units.choice("wavelength_unit", wavelength_unit, units.MICRONS_PER)
        depth_unit = units.choice("depth_unit", depth_unit, units.DEPTH_UNITS)
        error_unit = units.choice("error_unit", error_unit, units.DEPTH_UNITS)
        width = units.choice("width", width, ("full", "half"))
        flags = units.choice("flags", flags, ("drop-nonzero", "keep-nonzero", "ignore"))
        content = read_bytes(Path(path), MAX_TABLE_BYTES)
        if content.count(b"\n") > MAX_ROWS and not is_container(content):
            raise InputError(f"has more than the limit of {MAX_ROWS:,} rows; bin it: a fit takes 20,000")
        roles = assign_roles(read_table(content, names_a_spectrum), columns, reduction)
        segment = _labels(roles.segments, measured(roles.depth))
        origin = _origins(roles, segment)
        chosen, segment = _chosen_rows(origin, segment, reduction)
        depth, sigma, unit, error_unit = _depths(roles, depth_unit, error_unit)
        bins = bins_of(roles, np.char.add(origin, segment), wavelength_unit, width)
        flagged = _flagged(roles, flags, len(depth))
        usable = np.isfinite(depth + bins.centre) & (sigma > 0) & (bins.lower < bins.upper)
        keep = chosen & usable & ~flagged
        if not keep.any():
            raise InputError("has no row with a finite wavelength and depth, a positive error and no flag")
        if found := impossible_bin(depth[keep], sigma[keep], segment[keep]):
            raise InputError(f"data row {np.flatnonzero(keep)[found[0]] + 1} {found[1]}")
        segment = segment[keep] if len(set(segment[keep])) > 1 else _unmarked(bins, keep)
        dropped = {
            "flagged": int(np.sum(chosen & flagged)),
            "without a value": int(np.sum(chosen & ~flagged & ~usable)),
        }
        causes = ", ".join(f"{count} {cause}" for cause, count in dropped.items() if count)
        summary = [f"{keep.sum()} bins, {bins.lower[keep].min():.4g}-{bins.upper[keep].max():.4g} micron"]
        summary += _summary(roles, bins, unit, error_unit, len(set(segment)))
        if covariance is not None:
            covariance, covariance_unit = read_covariance(covariance, depth, sigma, keep)
            summary.append(f"covariance as {covariance_unit} squared")
        summary.append(f"{sum(dropped.values())} rows dropped" + (f" ({causes})" if causes else ""))
        digest = hashlib.sha256(content).hexdigest()
        reading = Reading(str(path), digest, "; ".join(summary), sum(dropped.values()))
        return Spectrum(
            bins.lower[keep],
            bins.upper[keep],
            depth[keep],
            sigma[keep],
            wavelength=bins.centre[keep],
            segment=segment,
            covariance=covariance,
            resolving_power=read_curve(resolving_power, "resolving power"),
            throughput=read_curve(throughput, "throughput"),
            name=printable_name(Path(path).name) if name is None else str(name),
            reading=reading,
        )
