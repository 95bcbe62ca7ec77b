"""A quantity's posterior with its model error, and without."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tierra.arrays import FloatArray
from tierra.axis_names import CARBON_TO_OXYGEN, METALLICITY, is_abundance
from tierra.fitting.algebra import median
from tierra.fitting.inputs.priors import Parameter
from tierra.fitting.model_error import (
    T_SCALE,
    ModelError,
    Symptoms,
    calibrated_parts,
    leverage,
    reflected,
    unit_errors,
)
from tierra.fitting.posterior.interval import TAIL, Edges, Marginal, either, piled_edges
from tierra.fitting.posterior.samples import Posterior
from tierra.fitting.posterior.sampling import Effort, Link, sample
from tierra.fitting.trust.edges import edge_pulls
from tierra.fitting.trust.symptoms import symptoms_of

# A lower bound on a gas claims that it is there. So the odds on its absence, the lowest share of its range,
# must have fallen as far as a detection needs.
_ABSENCE = 0.1
_LOG_ODDS_OF_DETECTION = 3.0
# A Gaussian prior keeps samples from the edges. They say nothing if they keep this much of its width.
_UNINFORMED_WIDTH = 0.75


def _open_edges(quantity: Parameter, chains: FloatArray) -> Edges:
    low, high = quantity.bounds
    may_be_absent = quantity.may_be_absent and bool(np.mean(chains <= quantity.floor) > TAIL)
    if is_abundance(quantity.name) and quantity.low == quantity.limits[0]:
        lowest = quantity.floor + _ABSENCE * (high - quantity.floor)
        prior_share = (lowest - low) / (high - low)
        may_be_absent = bool(np.mean(chains < lowest) > prior_share * math.exp(-_LOG_ODDS_OF_DETECTION))
    return either(piled_edges(chains, (low, high)), (may_be_absent, False))


@dataclass(frozen=True)
class Estimate:
    posterior: Posterior
    quantity: Parameter

    @cached_property
    def symptoms(self) -> Symptoms:
        return symptoms_of(self.posterior)

    @cached_property
    def edge_pulls(self) -> dict[str, float]:
        is_metallicity = self.quantity.meaning == METALLICITY
        return self.symptoms.pulls if is_metallicity else edge_pulls(self.posterior, self.quantity)

    def leverage(self, kind: str) -> float:
        typical = median(self.posterior.draws(self.quantity))
        return leverage(kind, typical, is_fitted=self.quantity in self.posterior.problem.parameters)

    @cached_property
    def error(self) -> ModelError:
        problem = self.posterior.problem
        parts = problem.stated_errors(self.quantity)
        if kind := problem.error_kind(self.quantity):
            parts = calibrated_parts(self.symptoms, kind, self.leverage(kind)) | parts
        return ModelError(parts)

    @cached_property
    def chains(self) -> FloatArray:
        """The sampler's own internal `[steps, chains]`, behind the headline."""
        return self.posterior.chains(self.quantity, self.posterior.linked_run or self.posterior.run)

    def _is_set_by_prior(self, chains: FloatArray, edges: Edges) -> bool:
        quantity = self.quantity
        source = self.posterior.problem.source
        if quantity.normal and quantity in source.parameters:
            return bool(chains.std() > _UNINFORMED_WIDTH * quantity.prior_sd)
        # Free gases reach the top of C/O where the prior leaves out unseen water, which is no evidence.
        return quantity.meaning == CARBON_TO_OXYGEN and source.has_free_chemistry and edges[1]

    def _marginal(self, chains: FloatArray) -> Marginal:
        quantity = self.quantity
        edges = _open_edges(quantity, chains)
        if self._is_set_by_prior(chains, edges):
            edges = (True, True)
        is_free_gas = is_abundance(quantity.name) and quantity in self.posterior.problem.parameters
        return Marginal(quantity.natural(chains), (quantity.low, quantity.high), edges, is_free_gas)

    @cached_property
    def within_grid(self) -> Marginal:
        if self.posterior.linked_run is None:
            return self._marginal(self.chains)
        return self._marginal(self.posterior.chains(self.quantity, self.posterior.run))

    def widened(self, size: float) -> Marginal:
        """An edge is also open where the error would carry the central interval's end beyond it."""
        problem = self.posterior.problem
        apparent = self._marginal(self.chains) if self.posterior.linked_run else self.within_grid
        if not size:
            return apparent
        stream = list(problem.named).index(self.quantity.name)
        errors = unit_errors(apparent.draws.size, problem.settings.seed, stream)
        moved = apparent.draws + size * errors.reshape(apparent.draws.shape)
        low, high = apparent.bounds
        if apparent.is_free_gas:
            # An absent gas has no amount to be wrong about.
            moved = np.where(apparent.draws > low, moved, low)
        crossed = (bool(np.mean(moved < low) > TAIL), bool(np.mean(moved > high) > TAIL))
        return replace(apparent, draws=reflected(moved, low, high), edges=either(apparent.edges, crossed))

    @cached_property
    def headline(self) -> Marginal:
        is_sampled = self.quantity in self.posterior.problem.linked
        return self.widened(0.0 if is_sampled else self.error.size)


def with_true_values(posterior: Posterior, effort: Effort, stream: int) -> Posterior:
    """Sample again where a user's prior bears on a value with a model error.

    The prior is then on the true value, and the source is free to imitate the planet at another.
    """
    problem = posterior.problem
    if not problem.linked:
        return posterior
    model = posterior.model.with_parameters(problem.apparent)
    links = [
        Link(truth, model.predictor.columns[truth.name], T_SCALE * Estimate(posterior, truth).error.size)
        for truth in problem.linked
    ]
    [run] = sample(problem, model, model.observe(posterior.depth[None]), effort, [stream], links)
    samples, truths = np.split(run.samples, [len(model.free)], axis=2)
    samples[..., [link.apparent for link in links]] = truths
    return replace(posterior, linked_run=replace(run, samples=np.ascontiguousarray(samples)))
