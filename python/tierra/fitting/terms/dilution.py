"""Grey light from another source, which divides every depth by 1 + dilution."""

from tierra.fitting.priors import Parameter
from tierra.fitting.terms.base import Context, Term


class Dilution(Term):
    name = "dilution"
    help = "no grey dilution"
    changes_spectrum = True

    def parameters(self, context: Context) -> list[Parameter]:
        return [Parameter("dilution", 0, 0.1, limits=(0, 10), label="dilution", may_be_absent=True)]
