"""The host star's spectra."""

import numpy as np
from numpy.typing import ArrayLike

from tierra.arrays import FloatArray, as_floats, as_number, in_unit
from tierra.errors import InputError

COOLEST_SPOT = 1500.0
HOTTEST_FACULA = 700.0
"""The default priors' largest differences from the photosphere, in kelvin."""
_SECOND_RADIATION_CONSTANT = 14387.77


def log_black_body(kelvins: FloatArray, microns: FloatArray) -> FloatArray:
    """Return ln of the flux for each unit of wavelength, but for a constant, as `[kelvins, microns]`."""
    exponents = _SECOND_RADIATION_CONSTANT / np.outer(kelvins, microns)
    return np.asarray(-5 * np.log(microns) - exponents - np.log(-np.expm1(-exponents)))


class Star:
    """Model spectra of the host star, for a fit with unocculted spots and faculae.

    Args:
        wavelength: Microns, in any order.
        temperatures: Two or more distinct values, in kelvin.
        flux: `[temperatures, wavelength]`, in any one unit.
        photosphere: The temperature of the clean photosphere, in kelvin.

    Raises:
        InputError: If the shapes disagree, or `photosphere` lies outside `temperatures`.
    """

    def __init__(
        self, wavelength: ArrayLike, temperatures: ArrayLike, flux: ArrayLike, *, photosphere: float
    ) -> None:
        microns = in_unit("wavelength", wavelength, "micron")
        kelvins = in_unit("temperatures", temperatures, "K")
        table = as_floats("flux", flux)
        shapes_agree = kelvins.ndim == 1 and table.shape == (kelvins.size, microns.size)
        if not shapes_agree or np.unique(kelvins).size < max(2, kelvins.size):
            raise InputError(
                "a star needs flux[temperatures, wavelength] at two or more distinct temperatures"
            )
        rows = np.argsort(kelvins)
        columns = np.argsort(microns)
        self.wavelength = microns[columns]
        self.temperatures = kelvins[rows]
        self.flux = table[np.ix_(rows, columns)]
        self.photosphere = as_number("the star's temperature", photosphere, kelvins.min(), kelvins.max())
