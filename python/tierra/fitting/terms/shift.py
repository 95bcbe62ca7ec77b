"""An error in the wavelength calibration. The emulator applies it, as a parabola through three binnings."""

import numpy as np

from tierra.fitting.data import Data
from tierra.fitting.priors import Normal, Parameter, Prior
from tierra.fitting.terms.base import Context, Term

# The default is half a bin, but coarse bins do not make the wavelengths less certain than this.
_LARGEST_RELATIVE_SHIFT = 0.003
_PRIOR_REACH_IN_SD = 4
# Beyond this, a parabola no longer follows the spectrum.
_LARGEST_REACH_IN_BINS = 2


def _bin_width(data: Data) -> float:
    return min(float(np.median(spectrum.upper - spectrum.lower)) for spectrum in data.spectra)


def _default_bound(data: Data) -> float:
    return min(_bin_width(data) / 2, _LARGEST_RELATIVE_SHIFT * float(np.median(data.wavelength)))


def _reach_of(prior: Prior | None) -> float:
    if isinstance(prior, Normal):
        return abs(prior.mean) + _PRIOR_REACH_IN_SD * prior.sd
    if prior is None or isinstance(prior, str):
        return 0.0
    return float(np.abs(prior).max())


def reach_for(data: Data, prior: Prior | None) -> float:
    """Return how far, in microns, the models should be binned to either side."""
    asked = min(_reach_of(prior), _LARGEST_REACH_IN_BINS * _bin_width(data))
    return max(asked, _default_bound(data))


class Shift(Term):
    name = "shift"
    help = "no wavelength shift"

    def parameters(self, context: Context) -> list[Parameter]:
        reach = context.shift_reach
        bound = min(_default_bound(context.data), reach)
        return [Parameter("shift", -bound, bound, limits=(-reach, reach), unit="micron", label="shift")]
