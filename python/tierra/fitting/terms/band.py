"""One absorption band that the source lacks, at any wavelength. The likelihood sums over its place."""

import numpy as np

from tierra.fitting.terms.base import Context, Noise, Term, even_points

_PROBABILITY = 0.5
# The standard deviations of its profile, in ln(wavelength), and of its height, in feature sizes: about SO2's.
_WIDTH = 0.02
_HEIGHT = 0.5


class Band(Term):
    name = "band"
    help = "no local band that the models lack"
    words = "one absorption band, at any wavelength, that the models may lack"
    suits_every_source = True
    is_missing_physics = True

    def __init__(self, context: Context) -> None:
        self.parameters = []
        log_wavelength = np.log(context.data.wavelength)
        self._centres = even_points(log_wavelength, _WIDTH)
        profiles = np.exp(-0.5 * ((self._centres[:, None] - log_wavelength) / _WIDTH) ** 2)
        self._shapes = _HEIGHT * context.feature_size * profiles

    def add_noise(self, noise: Noise) -> None:
        noise.bands = self._shapes
        noise.band_centres = np.exp(self._centres)
        noise.band_probability = _PROBABILITY
