"""An error in the wavelength calibration. A grid applies it as a parabola through three binnings."""

import numpy as np

from tierra.fitting.inputs.data import Data
from tierra.fitting.inputs.priors import Normal, Parameter
from tierra.fitting.settings import Settings

# The default is half a bin, but coarse bins do not make the wavelengths less certain than this.
_LARGEST_RELATIVE_SHIFT = 0.003
_PRIOR_REACH_IN_SD = 4
# Beyond this, a parabola no longer follows the spectrum.
_LARGEST_REACH_IN_BINS = 2
# In microns: room that only rounding has left.
_NO_ROOM = 1e-6


def _bin_width(data: Data) -> float:
    return min(float(np.median(spectrum.upper - spectrum.lower)) for spectrum in data.spectra)


def _default_bound(data: Data) -> float:
    return min(_bin_width(data) / 2, _LARGEST_RELATIVE_SHIFT * float(np.median(data.wavelength)))


def shift_reach(data: Data, settings: Settings, low: float, high: float) -> float:
    """Return how far, in microns, models that cover `low` to `high` should be binned to either side."""
    room = float(min(data.lower.min() - low, high - data.upper.max()))
    if not settings.shift or room <= _NO_ROOM:
        return 0.0
    prior = settings.priors.get("shift", 0.0)
    asked = 0.0
    if isinstance(prior, Normal):
        asked = abs(prior.mean) + _PRIOR_REACH_IN_SD * prior.sd
    elif not isinstance(prior, str):
        asked = float(np.abs(prior).max())
    wanted = max(min(asked, _LARGEST_REACH_IN_BINS * _bin_width(data)), _default_bound(data))
    return min(wanted, room - _NO_ROOM / 2)


def shift_parameter(data: Data, reach: float) -> Parameter:
    bound = min(_default_bound(data), reach)
    return Parameter("shift", -bound, bound, (-reach, reach), unit="micron", label="wavelength shift")
