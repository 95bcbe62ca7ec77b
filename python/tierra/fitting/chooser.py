"""Choosing, for each spectrum, the size of the interpolation error."""

import math

import numpy as np

from tierra.arrays import FloatArray, IndexArray
from tierra.errors import InputError
from tierra.fitting.algebra import spread_sample
from tierra.fitting.emulator.interpolation import Emulator
from tierra.fitting.model import STARTING_NODES, Model, build_model
from tierra.fitting.priors import Parameter, with_priors
from tierra.fitting.problem import Problem

_ERROR_STEP = 4.0
_LOWEST_ERROR_STEP = -3
_SMALLEST_ERROR_VARIANCE = 0.1


def default_parameters(problem: Problem, models: IndexArray) -> list[Parameter]:
    """Return the axes, as far as these models span them, and then the nuisances."""
    nuisances = [parameter for term in problem.terms for parameter in term.parameters]
    return problem.grid.parameters(models) + nuisances


def users_parameters(problem: Problem) -> list[Parameter]:
    """Return the whole grid's parameters, with the user's priors."""
    defaults = default_parameters(problem, np.arange(len(problem.grid.spectra)))
    parameters = with_priors(defaults, problem.settings.priors)
    if not parameters[0].is_free:
        raise InputError(f"the target {problem.settings.target} cannot be fixed")
    return parameters


class ModelChooser:
    """One emulator's models, which differ only in the size of the interpolation error.

    Each spectrum gets the size that holds around the nodes that it resembles, and keeps it while it is
    sampled: an error that varied with position would repel the posterior from wherever it was overstated.
    """

    def __init__(
        self, problem: Problem, emulator: Emulator, parameters: list[Parameter], error_weight: float
    ) -> None:
        self._problem = problem
        self._emulator = emulator
        self._parameters = parameters
        variance = emulator.error_variance.ravel() * error_weight + _SMALLEST_ERROR_VARIANCE
        self._typical = float(variance.mean())
        self._at_starts = variance[spread_sample(variance.size, STARTING_NODES)]
        self._built: dict[int, Model] = {}

    def _error_shapes(self, step: int) -> FloatArray:
        if not self._problem.settings.interpolation_error:
            return np.empty((0, len(self._problem.data)))
        size = np.sqrt(self._typical * _ERROR_STEP**step)
        return np.vstack([self._emulator.error_shapes * size, self._problem.compressed.lost])

    def _at(self, step: int) -> Model:
        """Return the model whose error variance is the grid's mean times `_ERROR_STEP ** step`."""
        if step not in self._built:
            errors = self._error_shapes(step)
            problem = self._problem
            self._built[step] = build_model(
                problem.data, self._emulator, errors, problem.terms, self._parameters
            )
        return self._built[step]

    def _step_for(self, depth: FloatArray) -> int:
        model = self._at(0)
        log_likelihood = model.core.log_likelihood(model.levelled(depth), model.starts)
        # Halving the log likelihood lets the nodes on every side of the spectrum count.
        weights = np.exp((log_likelihood - log_likelihood.max()) / 2)
        local = np.average(self._at_starts, weights=weights)
        return max(round(math.log(local / self._typical, _ERROR_STEP)), _LOWEST_ERROR_STEP)

    def model_for(self, depth: FloatArray) -> Model:
        return self._at(self._step_for(depth))

    def grouped(self, depths: FloatArray) -> list[tuple[Model, IndexArray]]:
        """Return each model that some of `depths[n, bins]` need, with those rows."""
        steps = np.array([self._step_for(depth) for depth in depths])
        return [(self._at(step), np.flatnonzero(steps == step)) for step in sorted(set(steps.tolist()))]
