"""Offsets with a prior, each from the first segment. All other offsets are free, and integrated out."""

import numpy as np

from tierra.fitting.inputs.priors import PPM, Parameter
from tierra.fitting.terms.base import Context, Term

_LIMITS = (-1e5, 1e5)


class Offsets(Term):
    """It has no switch: a prior on an offset switches it on, and replaces that offset's value."""

    name = "offsets"
    words = "offsets from the first segment"
    suits_every_source = True

    def __init__(self, context: Context) -> None:
        layout = context.data.segmentation
        self.parameters = [Parameter("offset", 0, 0, _LIMITS, "ppm", segment=name) for name in layout.linked]
        steps = [np.isin(layout.labels, moved) * PPM for moved in layout.linked.values()]
        self.step = self.own_step(steps=np.array(steps))
