"""The error of interpolating between the grid's nodes. The emulator supplies its covariance."""

from tierra.fitting.terms.base import Term


class InterpolationError(Term):
    name = "interpolation_error"
    help = "take the interpolated grid as exact"
