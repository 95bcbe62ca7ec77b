"""The protocol's instrument: a spectrum's bins and errors, without its depths."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tierra.arrays import FloatArray, PathLike
from tierra.errors import InputError, about
from tierra.io.documents import read_bytes
from tierra.io.spectra.columns import assign_roles
from tierra.io.spectra.edges import midpoint_edges
from tierra.io.spectra.reader import bins_of, measured
from tierra.io.tables import units
from tierra.io.tables.column_names import names_a_spectrum
from tierra.io.tables.reader import MAX_TABLE_BYTES, read_table


def _unit_by_size(typical_error: float) -> str | None:
    if typical_error < 1e-3:
        return "fraction"
    return "ppm" if typical_error > 1 else None


@dataclass(frozen=True)
class Instrument:
    """Touching bins and their errors."""

    edges: FloatArray
    sigma: FloatArray
    sha256: str
    summary: str


def read_instrument(path: PathLike, *, shortest: float) -> Instrument:
    """Read the bins from `shortest` microns up, and their errors. Observed depths play no part."""
    with about(path):
        content = read_bytes(Path(path), MAX_TABLE_BYTES)
        roles = assign_roles(read_table(content, names_a_spectrum), None, None)
        error = np.mean([np.abs(measured(item)) for item in roles.errors], axis=0)
        typical = units.finite_median(error, "error")
        unit = roles.errors[0].unit or roles.depth.unit or _unit_by_size(typical)
        if unit not in units.FRACTION_PER or not 1e-7 < typical * units.FRACTION_PER[unit] < 1e-2:
            raise InputError(
                f"a median error of {typical:.3g} is not clearly a depth in fraction, percent or ppm; "
                "put the unit in the column's name, as in depth_error_ppm"
            )
        bins = bins_of(roles, np.zeros(error.size), None, None)
        order = np.argsort(bins.centre)
        lower = bins.lower[order]
        upper = bins.upper[order]
        edges = np.append(lower, upper[-1]) if roles.edges else midpoint_edges(bins.centre[order])
        first = int(np.searchsorted(edges[:-1], shortest - 1e-12))
        sigma = units.as_fraction(error[order][first:], unit)
        if sigma.size < 3 or not (np.all(sigma > 0) and np.isfinite(edges).all()):
            raise InputError(f"needs three or more bins above {shortest} micron, each with a positive error")
        if np.any(np.abs(lower[1:] - upper[:-1])[first:] > 0.25 * np.diff(edges)[1:][first:]):
            raise InputError("has gaps or overlaps between its bins; the protocol needs bins that touch")
    summary = (
        f"{sigma.size} bins, {edges[first]:.4g}-{edges[-1]:.4g} micron; edges "
        f"{'as given' if roles.edges else 'at midpoints'}; error {roles.errors[0].column.name!r} as {unit}; "
        f"depths unused; {first} rows dropped (below {shortest} micron)"
    )
    return Instrument(edges[first:], sigma, hashlib.sha256(content).hexdigest(), summary)
