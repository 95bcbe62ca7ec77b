"""One absorption band that the grid lacks, at any wavelength. The likelihood sums over its place."""

import numpy as np

from tierra.arrays import FloatArray
from tierra.fitting.terms.base import Context, Term, even_points

PROBABILITY = 0.5
WIDTH = 0.02
"""The standard deviation of its profile, in ln(wavelength)."""
HEIGHT = 0.5
"""The standard deviation of its height's prior, in feature sizes."""


class Band(Term):
    name = "band"
    help = "no local band that the grid lacks"
    requires = "discrepancy"
    applies_to_flat_line = True

    def arrays(self, context: Context) -> dict[str, FloatArray]:
        log_wavelength = np.log(context.data.wavelength)
        centres = even_points(log_wavelength, WIDTH)
        profiles = np.exp(-0.5 * ((centres[:, None] - log_wavelength) / WIDTH) ** 2)
        return {"centres": np.exp(centres), "shapes": HEIGHT * context.feature_size * profiles}
