"""Models that are already on the data's bins are used as they are, and so without a shift."""

import numpy as np

from tierra.arrays import FloatArray
from tierra.fitting.data import Data
from tierra.fitting.terms.base import Term

# A model's point may be this share of a bin's width from its centre, as rounding would put it.
_OFF_CENTRE = 0.05
_EXTRA_POINTS = 1.1


def own_points(wavelength: FloatArray, data: Data) -> FloatArray | None:
    """Return the model's wavelength for each bin, if it has one at each centre and few others."""
    if any(spectrum.resolving_power or spectrum.throughput for spectrum in data.spectra):
        return None
    points = np.sort(wavelength)
    widths = data.upper - data.lower
    inside = np.searchsorted(np.sort(data.lower), points, "right") > np.searchsorted(
        np.sort(data.upper), points
    )
    if inside.sum() > _EXTRA_POINTS * len(data):
        return None
    for centres in (data.wavelength, (data.lower + data.upper) / 2):
        nearest = points[np.searchsorted((points[1:] + points[:-1]) / 2, centres)]
        if np.all(np.abs(nearest - centres) <= _OFF_CENTRE * widths):
            return np.asarray(nearest)
    return None


class Prebinned(Term):
    name = "prebinned"
    help = "bin the models even if they have one point at the centre of each bin"
