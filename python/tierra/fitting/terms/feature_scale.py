"""The size of the features about their mean. Mass, temperature and molecular weight are never known well."""

import math

from tierra.fitting.priors import Normal, Parameter
from tierra.fitting.terms.base import Context, Term

_SD = 0.2
# What remains of that beside a typical error of a tenth in the mass.
_SD_WITHOUT_MASS = 0.173
_LIMITS = (0.2, 3.0)


class FeatureScale(Term):
    name = "feature_scale"
    help = "take the size of the grid's features as exact"
    changes_spectrum = True
    in_self_test = True

    def parameters(self, context: Context) -> list[Parameter]:
        sd = _SD
        if context.planet and context.planet.mass_error is not None:
            sd = math.hypot(_SD_WITHOUT_MASS, context.planet.mass_error / context.planet.mass)
        scale = Parameter("feature_scale", *_LIMITS, _LIMITS, label="feature scale", in_corner=True)
        return [scale.with_prior(Normal(1.0, sd))]
