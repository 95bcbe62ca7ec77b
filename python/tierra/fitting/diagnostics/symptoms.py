"""What a posterior shows of how far its grid can be trusted."""

from dataclasses import dataclass

import numpy as np

from tierra.arrays import FloatArray
from tierra.fitting.algebra import median, quantile_of_sorted, spread_sample
from tierra.fitting.model import Model
from tierra.fitting.terms.base import PPM
from tierra.fitting.terms.discrepancy import MATERN_LENGTH

_PROBED_POINTS = 8
# What other codes typically leave, for a fit without the term that measures it.
_TYPICAL_DISCREPANCY = 0.15
# An axis is taken this share of its range inward from its edge, to see how that moves the target.
_EDGE_STEP = 0.25
_SLOPE_STEP = 1 / 12
# Near this C/O water vanishes and methane appears, so a grid that stops short understates what lies beyond.
_CARBON_RICH = 0.9
_CARBON_RICH_PULL = 3.0
# The metallicity shows in the ratio of the CO2 band to those of water, which lie below it.
_CO2_BAND = (4.2, 4.45)
_WATER_BELOW = 3.5


@dataclass(frozen=True)
class Symptoms:
    """For one parameter. The discrepancy and the noise are shares of the fitted features' size."""

    median: float
    discrepancy: float
    least_discrepancy: float
    """The 10th percentile: what the data demand."""
    noise: float
    """Over one correlation length of the discrepancy."""
    edge_pulls: dict[str, float]
    """For each other axis that is pressed against its edge, how far a truth beyond could move this one."""
    lacks_carbon_to_oxygen: bool
    lacks_a_band: bool


def _ramp(value: float, zero: float, one: float) -> float:
    return min(max((value - zero) / (one - zero), 0.0), 1.0)


def _pressure(distances: FloatArray) -> float:
    """From 0 to 1: whether samples, at these shares of the range from an edge, are near and against it."""
    middle = median(distances)
    near = _ramp(middle, 0.3, 0.1)
    # The median is 1.1 standard deviations from a wall for half a Gaussian, and 0.7 for an exponential.
    against = _ramp(middle / (float(distances.std()) + 1e-9), 2.2, 1.2)
    return near * against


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


def _edge_pulls(model: Model, points: FloatArray, probed: FloatArray, own: int) -> dict[str, float]:
    pulls = {}
    axes = model.parameters[: len(model.forward.surface.axes)]
    for column, axis in enumerate(axis for axis in axes if axis.is_free):
        if column == own or axis.categories:
            continue
        low, high = (axis.internal(limit) for limit in axis.limits)
        is_nearer_top = points[:, column].mean() > (low + high) / 2
        edge, far = (high, low) if is_nearer_top else (low, high)
        # Where the user's prior stops short of the grid's edge, the truth is not beyond it.
        if edge not in axis.bounds:
            continue
        if pressure := _pressure((points[:, column] - edge) / (far - edge)):
            inward = float(np.clip(edge + _EDGE_STEP * (far - edge), *axis.bounds))
            pulls[axis.name] = pressure * _pull(model, probed, own, column, edge, inward)
            if axis.name == "carbon_to_oxygen" and is_nearer_top and edge < _CARBON_RICH:
                pulls[axis.name] *= _CARBON_RICH_PULL
    return pulls


def symptoms_of(model: Model, points: FloatArray, own: int) -> Symptoms:
    """For the parameter in column `own` of the posterior's `points`."""
    data = model.data
    probed = points[spread_sample(len(points), _PROBED_POINTS)]
    features = median(data.centred(model.predict(probed)).std(axis=1))
    least = 0.0
    typical = _TYPICAL_DISCREPANCY * features
    for amplitude in model.family("discrepancy"):
        amplitudes = np.sort(model.values_of(amplitude, points)) * PPM
        least = quantile_of_sorted(amplitudes, 0.1)
        typical = quantile_of_sorted(amplitudes, 0.5)
    size = float(np.hypot(features, typical)) + 1e-30
    correlation_lengths = np.log(data.upper.max() / data.lower.min()) / MATERN_LENGTH
    sees_co2 = np.any((data.upper > _CO2_BAND[0]) & (data.lower < _CO2_BAND[1]))
    return Symptoms(
        median=median(points[:, own]),
        discrepancy=float(typical) / size,
        least_discrepancy=float(least) / size,
        noise=float(np.sqrt(correlation_lengths / np.sum(data.sigma**-2))) / size,
        edge_pulls=_edge_pulls(model, points, probed, own),
        lacks_carbon_to_oxygen=not model.family("carbon_to_oxygen"),
        lacks_a_band=not (sees_co2 and data.lower.min() < _WATER_BELOW),
    )
