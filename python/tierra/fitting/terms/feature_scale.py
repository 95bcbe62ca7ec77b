"""The size of the features about their mean. Mass, temperature and molecular weight are never known well."""

import math

from tierra.fitting.inputs.priors import Normal, Parameter
from tierra.fitting.terms.base import Context, Term

_SD = 0.2
# What remains of that beside a typical error of a tenth in the mass.
_SD_WITHOUT_MASS = 0.173
_LIMITS = (0.2, 3.0)


class FeatureScale(Term):
    name = "feature_scale"
    help = "take the size of the grid's features as exact"
    words = "a factor on the size of the features"
    in_self_test = True

    def __init__(self, context: Context) -> None:
        sd = _SD
        if context.planet and (context.planet.mass is None or context.planet.mass_error is not None):
            sd = math.hypot(_SD_WITHOUT_MASS, context.planet.relative_mass_error)
        self.parameters = [Parameter("feature_scale", *_LIMITS, is_main=True).with_prior(Normal(1.0, sd))]
        self.step = self.own_step()
