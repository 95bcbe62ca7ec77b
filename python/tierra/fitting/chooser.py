"""Building a problem's models, and choosing for each spectrum the size of the interpolation error."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tierra.arrays import FloatArray, IndexArray
from tierra.errors import InputError
from tierra.fitting.emulator.interpolation import Emulator, flat_line
from tierra.fitting.forward import Forward, forward_of
from tierra.fitting.model import Model
from tierra.fitting.priors import Parameter, with_priors
from tierra.fitting.problem import Problem
from tierra.fitting.reduction import prior_draws, reduction_of
from tierra.fitting.space import Shapes, Space

_ERROR_STEP = 4.0
_LOWEST_ERROR_STEP = -3
_SMALLEST_ERROR_VARIANCE = 0.1


@dataclass(frozen=True)
class Accuracy:
    lost_by_reduction: float
    """The root of the mean chi-square, over the prior, that using only a few bins may lose."""
    negligible_variance: float
    """The share of the noise below which a correlated mode is left out."""


FINE = Accuracy(0.012, 0.002)
ROUGH = Accuracy(0.15, 0.1)
"""For the self-test, in which only coverage counts."""


@dataclass(frozen=True)
class Batch:
    """Some of many spectra, which share a model."""

    model: Model
    rows: IndexArray
    observations: FloatArray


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


def array_of(problem: Problem, term: str, name: str, otherwise: FloatArray) -> FloatArray:
    return next((active.arrays[name] for active in problem.terms if active.term.name == term), otherwise)


def _space_of(
    problem: Problem, forward: Forward, errors: FloatArray, accuracy: Accuracy, also_at: FloatArray | None
) -> Space:
    data = problem.data
    points = prior_draws([parameter for parameter in forward.parameters if parameter.is_free])
    if also_at is not None:
        points = np.vstack([points, also_at])
    members = data.members if forward.slots_of("inflation") else np.ones((1, len(data)))
    reduction = reduction_of(forward, points, data.sigma, members, accuracy.lost_by_reduction)
    nothing = errors[:0]
    shapes = Shapes(
        errors,
        array_of(problem, "discrepancy", "shapes", nothing),
        array_of(problem, "band", "shapes", nothing),
    )
    largest = max((forward.parameters[slot].high for slot in forward.slots_of("discrepancy")), default=0.0)
    return Space(data, reduction, shapes, largest, accuracy.negligible_variance)


def space_for(
    problem: Problem,
    emulator: Emulator,
    parameters: list[Parameter],
    accuracy: Accuracy,
    also_at: FloatArray | None = None,
) -> Space:
    """Return a space that holds the spectra of the prior, and of any further points."""
    compressed = problem.compressed
    forward = forward_of(emulator.surface, compressed.basis, problem.terms, parameters)
    errors = np.vstack([compressed.basis[0], compressed.lost])
    return _space_of(
        problem, forward, errors if problem.settings.interpolation_error else errors[:0], accuracy, also_at
    )


def _starts(parameters: list[Parameter], nodes: FloatArray) -> FloatArray:
    """Return points at these nodes of the grid, with each nuisance at an ordinary value."""
    starts = np.tile([parameter.internal_start for parameter in parameters], (len(nodes), 1))
    starts[:, : nodes.shape[1]] = nodes
    low, high = np.transpose([parameter.bounds for parameter in parameters])
    is_free = [parameter.is_free for parameter in parameters]
    return np.ascontiguousarray(np.clip(starts, low, high)[:, is_free])


def _model_of(problem: Problem, forward: Forward, space: Space, nodes: FloatArray) -> Model:
    """As yet without an interpolation error."""
    return Model(
        forward=forward,
        reduced=forward.on_bins(space.reduction.bins),
        space=space,
        error_mixtures=np.empty((0, len(space.shapes.errors))),
        band_centres=array_of(problem, "band", "centres", np.empty(0)),
        starts=_starts(forward.parameters, nodes),
        level=problem.data.levels(problem.compressed.mean)[problem.data.group],
    )


def flat_model(problem: Problem) -> Model:
    """Return a featureless atmosphere, with the terms that still matter to it."""
    terms = [active for active in problem.terms if active.term.applies_to_flat_line]
    nuisances = [parameter for active in terms for parameter in active.parameters]
    parameters = with_priors(nuisances, problem.settings.priors)
    if not any(parameter.is_free for parameter in parameters):
        # The sampler needs something to move.
        parameters.append(Parameter("unused", 0, 1, limits=(0, 1)))
    line = np.full((1, len(problem.data)), problem.compressed.mean.mean())
    emulator = flat_line()
    forward = forward_of(emulator.surface, (line, line[:0], line[:0]), terms, parameters)
    return _model_of(problem, forward, _space_of(problem, forward, line[:0], FINE, None), emulator.nodes)


class ModelChooser:
    """One emulator's models, which differ only in the size of the interpolation error.

    Each spectrum gets the size that holds around the nodes that it resembles, and keeps it while it is
    sampled: an error that varied with position would repel the posterior from wherever it was overstated.
    """

    def __init__(
        self,
        problem: Problem,
        emulator: Emulator,
        parameters: list[Parameter],
        space: Space,
        error_weight: float,
    ) -> None:
        forward = forward_of(emulator.surface, problem.compressed.basis, problem.terms, parameters)
        self._plain = _model_of(problem, forward, space, emulator.nodes)
        self._error_shapes = emulator.error_shapes
        self._at_starts = emulator.error_variance * error_weight + _SMALLEST_ERROR_VARIANCE
        self._typical = float(self._at_starts.mean())
        self._built: dict[int, Model] = {}

    def _at(self, step: int) -> Model:
        """Return the model whose error variance is the grid's mean times `_ERROR_STEP ** step`."""
        count = len(self._plain.space.shapes.errors)
        if not count:
            return self._plain
        if step not in self._built:
            channels = self._error_shapes.shape[1]
            size = np.sqrt(self._typical * _ERROR_STEP**step)
            of_emulator = np.pad(size * self._error_shapes, ((0, 0), (0, count - channels)))
            # What the compression lost follows the channels, and keeps its own size.
            mixtures = np.vstack([of_emulator, np.eye(count)[channels:]])
            self._built[step] = replace(self._plain, error_mixtures=mixtures)
        return self._built[step]

    def batches(self, depths: FloatArray) -> list[Batch]:
        """Return each model that some of `depths[n, bins]` need, with those rows."""
        typical = self._at(0)
        projected = typical.space.project(depths)
        log_likelihood = typical.log_likelihood(typical.covariance.observations(projected), typical.starts)
        # Halving the log likelihood lets the nodes on every side of the spectrum count.
        weights = np.exp((log_likelihood - log_likelihood.max(axis=1, keepdims=True)) / 2)
        local = weights @ self._at_starts / weights.sum(axis=1)
        steps = np.maximum(
            np.round(np.log(local / self._typical) / math.log(_ERROR_STEP)), _LOWEST_ERROR_STEP
        )
        batches = []
        for step in np.unique(steps):
            model = self._at(int(step))
            rows = np.flatnonzero(steps == step)
            batches.append(Batch(model, rows, model.covariance.observations(projected.of(rows))))
        return batches
