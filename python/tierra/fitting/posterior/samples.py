"""One spectrum's posterior."""

from dataclasses import dataclass, replace

import numpy as np

from tierra.arrays import FloatArray
from tierra.fitting.algebra import spread_sample
from tierra.fitting.inputs.priors import Parameter
from tierra.fitting.inputs.problem import Problem
from tierra.fitting.likelihood.model import Model
from tierra.fitting.posterior.sampling import Run


@dataclass(frozen=True)
class Posterior:
    problem: Problem
    model: Model
    depth: FloatArray
    """On the model's bins, which may be only some of the problem's."""
    run: Run
    """If the source's own code had made the planet."""
    linked_run: Run | None = None
    """The same with the model error in the problem's `linked` parameters, if there are any."""
    is_exact: bool = True
    """Whether the likelihood on a few bins was that on all."""

    def some_points(self, count: int) -> FloatArray:
        return self.run.points[spread_sample(len(self.run.points), count)]

    def values(self, name: str) -> FloatArray:
        """Return a parameter's natural `[draws]`, without the model error."""
        return self.model.predictor.values(name, self.run.points)

    def draws(self, quantity: Parameter) -> FloatArray:
        """The same of any parameter, free or fixed, or of a derived quantity."""
        if quantity in self.problem.source.derived:
            return self.chains(quantity, self.run).ravel()
        return self.values(quantity.name)

    def chains(self, quantity: Parameter, run: Run) -> FloatArray:
        """Return the internal `[steps, chains]` of a free parameter or a derived quantity."""
        predictor = self.model.predictor
        if quantity.name in predictor.columns:
            return run.samples[..., predictor.columns[quantity.name]]
        source = self.problem.source
        values = {item.name: predictor.values(item.name, run.points) for item in source.parameters}
        derived = source.derive(quantity.name, values)
        return np.resize(derived, run.log_likelihood.shape)

    def at(self, point: FloatArray) -> Run:
        """Return a run of this one point."""
        return replace(self.run, samples=point[None, None], log_likelihood=np.zeros((1, 1)))

    def of_chains(self, chains: slice) -> Posterior:
        linked_run = self.linked_run and self.linked_run.of_chains(chains)
        return replace(self, run=self.run.of_chains(chains), linked_run=linked_run)
