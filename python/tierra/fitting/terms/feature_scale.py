"""The size of the features about their mean. Mass, temperature and molecular weight are never known well."""

from tierra.fitting.priors import Normal, Parameter
from tierra.fitting.terms.base import Context, Term

_SD = 0.2
_LIMITS = (0.2, 3.0)


class FeatureScale(Term):
    name = "feature_scale"
    help = "take the size of the grid's features as exact"
    changes_spectrum = True

    def parameters(self, context: Context) -> list[Parameter]:
        scale = Parameter("feature_scale", *_LIMITS, _LIMITS, label="feature scale", in_corner=True)
        return [scale.with_prior(Normal(1.0, _SD))]
