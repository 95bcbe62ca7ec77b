"""A problem's models, which differ only in the size of the source's own error."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tierra.arrays import FloatArray, IndexArray
from tierra.fitting.inputs.priors import prior_draws
from tierra.fitting.inputs.problem import Problem
from tierra.fitting.likelihood.covariance import Covariance
from tierra.fitting.likelihood.model import Model
from tierra.fitting.likelihood.projection import Projection, Shapes
from tierra.fitting.likelihood.reduction import reduction_of

_SNAPSHOTS = 512
# Sizes are rounded to powers of this, so that many spectra share each covariance.
_ERROR_STEP = 4.0
# A smaller own error than this, in chi-square, changes nothing.
_SMALLEST_ERROR = 0.1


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


def projection_of(problem: Problem, accuracy: Accuracy, also_at: FloatArray | None = None) -> Projection:
    """Return one that holds the spectra of the prior, and those at any further points."""
    data = problem.data
    noise = problem.noise
    predictor = replace(problem.predictor, parameters=problem.apparent)
    points = prior_draws(predictor.free, _SNAPSHOTS)
    if also_at is not None:
        points = np.vstack([points, also_at])
    members = data.in_segment if noise.inflations else np.ones((1, len(data)))
    reduction = reduction_of(predictor, points, data.sigma, members, accuracy.lost_by_reduction)
    own_error = problem.source.own_error
    shapes = Shapes(own_error.shapes if own_error else noise.bands[:0], noise.correlated, noise.bands)
    largest = problem.named[noise.amplitude].high if noise.amplitude else 0.0
    return Projection(data, reduction, shapes, largest, accuracy.negligible_variance)


class ModelFamily:
    """Each spectrum gets the size of error that holds around the starts that it resembles.

    It keeps that while it is sampled: an error that varied with position would repel the posterior from
    wherever it was overstated.
    """

    def __init__(self, problem: Problem, projection: Projection) -> None:
        self._problem = problem
        self._projection = projection
        self._reduced = problem.predictor.on_bins(projection.reduction.bins)
        own_error = problem.source.own_error
        self._mixtures = own_error.mixtures if own_error else np.empty((0, 0))
        self._at_starts = (own_error.chi2 if own_error else 0) * problem.error_weight + _SMALLEST_ERROR
        self._typical = float(np.mean(self._at_starts))
        self._built: dict[int, Model] = {}

    def _at(self, step: int) -> Model:
        """Return the model whose error variance is the typical one times `_ERROR_STEP ** step`."""
        if step not in self._built:
            predictor = self._problem.predictor
            noise = self._problem.noise
            count = len(self._projection.shapes.errors)
            scaled = self._mixtures.shape[1]
            size = np.sqrt(self._typical * _ERROR_STEP**step)
            mixtures = np.pad(size * self._mixtures, ((0, 0), (0, count - scaled)))
            mixtures = np.vstack([mixtures, np.eye(count)[scaled:]])
            covariance = Covariance(self._projection, mixtures, noise, predictor.slots)
            self._built[step] = Model(predictor, self._reduced, self._projection, noise, mixtures, covariance)
        return self._built[step]

    def batches(self, depths: FloatArray) -> list[Batch]:
        """Return each model that some of `depths[n, bins]` need, with those rows."""
        typical = self._at(0)
        projected = self._projection.project(depths)
        observations = typical.covariance.observations(projected)
        # Every start may be one that the source does not allow.
        log_likelihood = np.maximum(typical.log_likelihood(observations, self._problem.starts), -1e30)
        # Halving the log likelihood lets the nodes on every side of the spectrum count.
        weights = np.exp((log_likelihood - log_likelihood.max(axis=1, keepdims=True)) / 2)
        local = np.sum(weights * self._at_starts, axis=1) / weights.sum(axis=1)
        steps = np.round(np.log(local / self._typical) / math.log(_ERROR_STEP))
        batches = []
        for step in np.unique(steps):
            model = self._at(int(step))
            rows = np.flatnonzero(steps == step)
            batches.append(Batch(model, rows, model.covariance.observations(projected.of(rows))))
        return batches
