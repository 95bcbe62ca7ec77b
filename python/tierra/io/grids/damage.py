"""Models that cannot be used, and so become holes: unconverged, unreadable, not finite or cut short."""

import numpy as np

from tierra.arrays import FloatArray
from tierra.errors import InputError

_SHORTER = 1.01
# If more than this share of the models differ from the rest, the grid was made that way.
_LARGEST_ODD_SHARE = 0.25


class Damaged(InputError):
    """A fault of one model's file, which says nothing of the others."""


def extent_of(wavelength: FloatArray, depth: FloatArray) -> list[float] | str:
    """Return the ends of a model's finite part and how many of its depths are not finite, or its damage."""
    usable = wavelength[np.isfinite(depth) & np.isfinite(wavelength)]
    return (
        [usable.min(), usable.max(), depth.size - usable.size] if usable.size > 1 else "has no finite depths"
    )


def holes_among(extents: dict[str, list[float] | str]) -> dict[str, str]:
    """Return the cause for each model that is damaged, or covers less than nearly all the others."""
    damaged = {name: cause for name, cause in extents.items() if isinstance(cause, str)}
    if 2 * len(damaged) >= len(extents):
        raise InputError(": ".join(next(iter(damaged.items()))))
    whole = {name: extent for name, extent in extents.items() if not isinstance(extent, str)}
    low, high, gaps = np.median(list(whole.values()), axis=0)
    odd = {}
    for name, (start, end, own_gaps) in whole.items():
        if start > low * _SHORTER or end < high / _SHORTER:
            odd[name] = (
                f"is truncated: it covers {start:.4g} to {end:.4g} micron, and most cover {low:.4g} to "
                f"{high:.4g}"
            )
        elif own_gaps > gaps:
            odd[name] = f"has {own_gaps} depths that are not finite"
    return damaged | odd if len(odd) <= max(_LARGEST_ODD_SHARE * len(whole), len(whole) > 2) else damaged
