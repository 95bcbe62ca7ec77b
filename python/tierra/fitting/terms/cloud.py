"""A soft floor under the spectrum, which mimics a grey cloud or, with a slope, a haze."""

import numpy as np

from tierra.fitting.inputs.priors import Parameter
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
    in_self_test = True

    def __init__(self, context: Context) -> None:
        sees_haze = context.data.lower.min() < _HAZE_MICRONS
        self.words = f"a grey cloud{' or a haze' if sees_haze else ''}, as a soft floor under the spectrum"
        self.parameters = [
            Parameter("cloud_level", *_LEVELS, (-20, 20), start=-1.5, is_main=True),
            Parameter("cloud_softness", 1, 1, (0.01, 10)),
            Parameter("haze_slope", 0, _RAYLEIGH_SLOPE if sees_haze else 0, (0, 20), may_be_absent=True),
        ]
        log_wavelength = np.log(context.data.wavelength)
        self.step = self.own_step(log_wavelength=log_wavelength - log_wavelength.mean())
