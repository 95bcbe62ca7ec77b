"""Offsets with a prior, each from the first segment. All other offsets are free, and integrated out."""

import numpy as np

from tierra.arrays import FloatArray
from tierra.fitting.priors import Parameter
from tierra.fitting.terms.base import PPM, Context, Term

_LIMITS = (-1e5, 1e5)


class Offsets(Term):
    """It has no switch: a prior on an offset switches it on."""

    name = "offsets"
    changes_spectrum = True
    applies_to_flat_line = True

    def parameters(self, context: Context) -> list[Parameter]:
        """The user's prior replaces each one's value."""
        return [
            Parameter("offset", 0, 0, _LIMITS, unit="ppm", label="offset", segment=segment)
            for segment in context.data.layout.linked
        ]

    def arrays(self, context: Context) -> dict[str, FloatArray]:
        """Return `steps[parameters, bins]`: what one ppm of each adds."""
        data = context.data
        linked = data.layout.linked.values()
        return {"steps": np.array([np.isin(data.layout.labels, segments) * PPM for segments in linked])}
