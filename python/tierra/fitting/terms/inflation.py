"""Errors that were underestimated: a factor on each segment's whole covariance."""

from dataclasses import replace

from tierra.fitting.inputs.priors import Parameter
from tierra.fitting.terms.base import Context, Noise, Term

_FACTOR = Parameter(
    "inflation", 1, 4, (1, 1000), label="error inflation", start=1.2, log_origin=0, may_be_absent=True
)


class Inflation(Term):
    name = "inflation"
    help = "no error inflation"
    words = "underestimated errors in each segment"
    suits_every_source = True

    def __init__(self, context: Context) -> None:
        segments = context.data.segments
        self.parameters = [_FACTOR]
        if len(segments) > 1:
            self.parameters = [replace(_FACTOR, segment=segment) for segment in segments]

    def add_noise(self, noise: Noise) -> None:
        noise.inflations = [factor.name for factor in self.parameters]
