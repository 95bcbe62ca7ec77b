"""Choosing, for each spectrum, the size of the interpolation error."""

import math

import numpy as np

from tierra.arrays import AnyArray, FloatArray, IndexArray
from tierra.fitting.emulator import emulate, spread_sample
from tierra.fitting.model import Model
from tierra.fitting.priors import apply_priors, axis_parameter
from tierra.fitting.problem import STARTING_NODES, BinnedGrid, Problem

_ERROR_STEP = 4.0
_LOWEST_ERROR_STEP = -3
_SMALLEST_ERROR_VARIANCE = 0.1


class GridModels:
    """One grid's models, which differ only in the size of the interpolation error.

    Each spectrum gets the size that holds around the nodes that it resembles, and keeps it while it is
    sampled: an error that varied with position would repel the posterior from wherever it was overstated.
    """

    def __init__(
        self,
        problem: Problem,
        grid: BinnedGrid,
        *,
        error_weight: float = 1.0,
        without: AnyArray | None = None,
    ) -> None:
        """Models `without` part of the grid are for the self-test, and have the default priors."""
        kept = np.arange(len(grid.spectra)) if without is None else np.flatnonzero(~without)
        parameters = {
            name: axis_parameter(name, values[kept], grid.units.get(name, ""))
            for name, values in grid.axes.items()
        } | problem.nuisances
        self._parameters = apply_priors(parameters, problem.settings) if without is None else parameters
        self._problem = problem
        self._compressed = grid.compressed
        self._emulator = emulate(grid.axes, grid.compressed, kept)
        variance = self._emulator.error_variance.ravel() * error_weight + _SMALLEST_ERROR_VARIANCE
        self._typical = float(variance.mean())
        self._at_starts = variance[spread_sample(variance.size, STARTING_NODES)]
        self._built: dict[int, Model] = {}

    def at(self, step: int) -> Model:
        """Return the model whose error variance is the grid's mean times `_ERROR_STEP ** step`."""
        if step not in self._built:
            errors = np.vstack(
                [
                    self._emulator.error_shapes * np.sqrt(self._typical * _ERROR_STEP**step),
                    self._compressed.lost,
                ]
            )
            errors = errors if self._problem.settings.interpolation_error else errors[:0]
            self._built[step] = self._problem.assemble(
                self._emulator, self._compressed.basis, errors, self._parameters
            )
        return self._built[step]

    def step_for(self, depth: FloatArray) -> int:
        model = self.at(0)
        log_likelihood = model.core.log_likelihood(model.levelled(depth), model.starts)
        # Halving the log likelihood lets the nodes on every side of the spectrum count.
        local = np.average(self._at_starts, weights=np.exp((log_likelihood - log_likelihood.max()) / 2))
        return max(round(math.log(local / self._typical, _ERROR_STEP)), _LOWEST_ERROR_STEP)

    def grouped(self, depths: FloatArray) -> list[tuple[Model, IndexArray]]:
        """Return each model that some of `depths[n, bins]` need, with those rows."""
        steps = np.array([self.step_for(depth) for depth in depths])
        return [(self.at(step), np.flatnonzero(steps == step)) for step in sorted(set(steps.tolist()))]
