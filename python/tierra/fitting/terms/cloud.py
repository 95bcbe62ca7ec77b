"""A soft floor under the spectrum, which mimics a grey cloud or, with a slope, a haze."""

import numpy as np

from tierra.arrays import FloatArray
from tierra.fitting.priors import Parameter
from tierra.fitting.terms.base import Context, Term

# In standard deviations of the spectrum. The lower half leaves it clear, and the top makes it flat.
_LEVELS = (-14.0, 6.0)
# Rayleigh scattering is the steepest usual haze.
_RAYLEIGH_SLOPE = 4.0
# Data beyond this wavelength do not see a haze.
_HAZE_MICRONS = 2.0


class Cloud(Term):
    name = "cloud"
    help = "no cloud floor or haze"
    changes_spectrum = True
    in_self_test = True

    def parameters(self, context: Context) -> list[Parameter]:
        sees_haze = context.data.lower.min() < _HAZE_MICRONS
        steepest = _RAYLEIGH_SLOPE if sees_haze else 0.0
        return [
            Parameter(
                "cloud_level", *_LEVELS, limits=(-20, 20), label="cloud level", start=-1.5, in_corner=True
            ),
            Parameter("cloud_softness", 1, 1, limits=(0.01, 10), label="cloud softness"),
            Parameter("haze_slope", 0, steepest, limits=(0, 20), label="haze slope", may_be_absent=True),
        ]

    def arrays(self, context: Context) -> dict[str, FloatArray]:
        log_wavelength = np.log(context.data.wavelength)
        return {"log_wavelength": log_wavelength - log_wavelength.mean()}
