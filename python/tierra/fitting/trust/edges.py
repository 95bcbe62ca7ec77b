"""How far a truth beyond the edge of one axis could move another."""

import numpy as np

from tierra.arrays import FloatArray
from tierra.axis_names import CARBON_TO_OXYGEN, is_abundance
from tierra.fitting.algebra import median
from tierra.fitting.inputs.priors import Parameter
from tierra.fitting.likelihood.model import Model
from tierra.fitting.posterior.samples import Posterior

PROBED_POINTS = 8
# An axis is taken this share of its range inward from its edge, to see how that moves the target.
_EDGE_STEP = 0.25
_SLOPE_STEP = 1 / 12
# Near this C/O water vanishes and methane appears, so a grid that stops short understates what lies beyond.
_CARBON_RICH = 0.9
_CARBON_RICH_PULL = 3.0
# An axis is fully against its edge if its median is within the first share of its range, and not at all
# beyond the second.
_NEAR_EDGE = (0.1, 0.3)
# The same in standard deviations. Half a Gaussian has its median at 1.1, and an exponential at 0.7.
_AGAINST_EDGE = (1.2, 2.2)
# A gas below this log mixing ratio is absent, and nothing lies beyond that.
_ABSENT = -6.0


def _pressure(distances: FloatArray) -> float:
    """From 0 to 1: whether samples, at these shares of the range from an edge, are near and against it."""
    middle = median(distances)
    near = np.interp(middle, _NEAR_EDGE, (1, 0))
    against = np.interp(middle / (distances.std() + 1e-9), _AGAINST_EDGE, (1, 0))
    return float(near * against)


def _moved(points: FloatArray, column: int, values: FloatArray | float) -> FloatArray:
    moved = points.copy()
    moved[:, column] = values
    return moved


def _pull(model: Model, points: FloatArray, own: int, other: int, edge: float, inward: float) -> float:
    """Return the change in column `own` that best mimics a step of column `other` from `inward` to `edge`."""
    low, high = model.free[own].bounds
    at_edge = _moved(points, other, edge)
    above = np.minimum(points[:, own] + _SLOPE_STEP * (high - low), high)
    below = np.maximum(points[:, own] - _SLOPE_STEP * (high - low), low)
    probes = [
        at_edge,
        _moved(points, other, inward),
        _moved(at_edge, own, above),
        _moved(at_edge, own, below),
    ]
    spectra = model.data.centred(model.predict(np.vstack(probes))) / model.data.sigma
    outer, inner, raised, lowered = spectra.reshape(len(probes), len(points), -1)
    slope = (raised - lowered) / (above - below)[:, None]
    # The size of the features is fitted too, so only a change of shape counts.
    along_features = np.sum(slope * outer, axis=1) / (np.sum(outer**2, axis=1) + 1e-30)
    slope -= along_features[:, None] * outer
    pulls = np.sum(slope * (outer - inner), axis=1) / (np.sum(slope**2, axis=1) + 1e-30)
    return min(abs(median(pulls)), high - low)


def edge_pulls(posterior: Posterior, quantity: Parameter) -> dict[str, float]:
    """For each axis that is pressed against its edge. A derived quantity has no direction, and so no pull."""
    model = posterior.model
    own = model.predictor.columns.get(quantity.name)
    if own is None:
        return {}
    points = posterior.run.points
    probed = posterior.some_points(PROBED_POINTS)
    pulls = {}
    for column, axis in enumerate(model.free):
        if column == own or not axis.may_lie_beyond:
            continue
        low, high = (axis.internal(limit) for limit in axis.limits)
        is_nearer_top = points[:, column].mean() > (low + high) / 2
        edge, far = (high, low) if is_nearer_top else (low, high)
        # Where the user's prior stops short of the grid's edge, the truth is not beyond it.
        if edge not in axis.bounds:
            continue
        if is_abundance(axis.name) and not is_nearer_top and edge <= _ABSENT:
            continue
        if pressure := _pressure((points[:, column] - edge) / (far - edge)):
            inward = float(np.clip(edge + _EDGE_STEP * (far - edge), *axis.bounds))
            pulls[axis.name] = pressure * _pull(model, probed, own, column, edge, inward)
            if axis.meaning == CARBON_TO_OXYGEN and is_nearer_top and edge < _CARBON_RICH:
                pulls[axis.name] *= _CARBON_RICH_PULL
    return pulls
