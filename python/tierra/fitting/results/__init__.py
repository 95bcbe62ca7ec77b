"""What fits return."""

from tierra.fitting.results.base import Verdict
from tierra.fitting.results.comparison import Comparison
from tierra.fitting.results.fit import Fit

__all__ = ["Comparison", "Fit", "Verdict"]
