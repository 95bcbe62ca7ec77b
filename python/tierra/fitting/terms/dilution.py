"""Grey light from another source, which divides every depth by 1 + dilution."""

from tierra.fitting.inputs.priors import Parameter
from tierra.fitting.terms.base import Context, Term


class Dilution(Term):
    name = "dilution"
    help = "no grey dilution"
    words = "grey dilution"

    def __init__(self, context: Context) -> None:
        self.parameters = [Parameter("dilution", 0, 0.1, (0, 10), may_be_absent=True)]
        self.step = self.own_step()
