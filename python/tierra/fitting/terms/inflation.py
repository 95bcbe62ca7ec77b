"""Errors that were underestimated: a factor on each segment's whole covariance."""

from dataclasses import replace

from tierra.fitting.priors import Parameter
from tierra.fitting.terms.base import Context, Term

_FACTOR = Parameter(
    "inflation", 1, 4, (1, 1000), label="error inflation", start=1.2, log_origin=0, may_be_absent=True
)


class Inflation(Term):
    name = "inflation"
    help = "no error inflation"
    applies_to_flat_line = True

    def parameters(self, context: Context) -> list[Parameter]:
        """Return one factor for each group of segments, in their order."""
        groups = context.data.groups
        if len(groups) == 1:
            return [_FACTOR]
        return [replace(_FACTOR, segment=group) for group in groups]
