"""A joint fit without one data set, by reweighting its samples."""

from dataclasses import replace

import numpy as np

from tierra.arrays import FloatArray
from tierra.fitting.algebra import spread_sample
from tierra.fitting.likelihood.model import Model
from tierra.fitting.posterior.sampling import Run

_WEIGHED_SAMPLES = 3072
# Fewer leave the interval's ends uncertain by more than a twentieth of its width.
_FEWEST_EFFECTIVE = 300
_QUADRATURE_POINTS = 1024


def _log_mean_exp(values: FloatArray) -> float:
    return float(np.logaddexp.reduce(values) - np.log(values.size))


def _idle_columns(rest: Model) -> list[int]:
    """Return the inflations that have no bins left."""
    groups = zip(rest.noise.inflations, rest.projection.reduction.members, strict=False)
    columns = rest.predictor.columns
    return [columns[name] for name, members in groups if name in columns and not members.any()]


def _log_narrowing(
    model: Model, observation: FloatArray, centre: FloatArray, column: int, values: FloatArray
) -> FloatArray:
    """Return ln(posterior / prior) of one parameter at these values, with the others at `centre`."""
    low, high = model.free[column].bounds
    nodes = low + (high - low) * (np.arange(_QUADRATURE_POINTS) + 0.5) / _QUADRATURE_POINTS
    points = np.tile(centre, (nodes.size, 1))
    points[:, column] = nodes
    [log_likelihood] = model.log_likelihood(observation, points)
    return np.asarray(np.interp(values, nodes, log_likelihood - _log_mean_exp(log_likelihood)))


def reweighted(model: Model, run: Run, rest: Model) -> Run | None:
    """Return samples of the posterior on some of the bins, or None if too few samples count."""
    rows = spread_sample(len(run.points), _WEIGHED_SAMPLES)
    points = run.points[rows]
    [log_likelihood] = rest.log_likelihood(rest.observe(rest.data.depth[None]), points)
    log_weights = log_likelihood - run.log_likelihood.ravel()[rows]
    # A dropped inflation would spread over its whole prior, where there are no samples. It affects nothing,
    # so it may as well keep the distribution that it had.
    observation = model.observe(model.data.depth[None])
    for column in _idle_columns(rest):
        log_weights += _log_narrowing(model, observation, run.likeliest, column, points[:, column])
    weights = np.exp(log_weights - log_weights.max())
    if weights.sum() ** 2 < _FEWEST_EFFECTIVE * np.sum(weights**2):
        return None
    chosen = np.searchsorted(np.cumsum(weights), (np.arange(len(rows)) + 0.5) / len(rows) * weights.sum())
    return replace(
        run,
        samples=points[chosen, None],
        log_likelihood=log_likelihood[chosen, None],
        log_evidence=run.log_evidence + _log_mean_exp(log_weights),
    )
