"""How wrong interpolation along one axis is, from predicting each inner node without itself."""

import math
from dataclasses import dataclass

import numpy as np

from tierra.arrays import FloatArray
from tierra.fitting.sources.emulator.axes import numeric_axis

# An error goes as ((x - a)(b - x))^p between nodes a and b. These are the powers p.
_SMOOTH = 1.0
_KINKED = 0.5
_RMS_PARABOLA = math.sqrt(1 / 30)
# Two nodes say nothing of curvature. The error is taken as a share of their difference, which grows as that
# nears the size of the features themselves.
_TWO_NODE_ERROR = 0.03
_TWO_NODE_GROWTH = 0.2
# Straight lines serve where they miss by less than this, or where cubics do this many times worse.
_NEGLIGIBLE_CHI2 = 0.16
_CUBIC_HANDICAP = 1.2
# An error that slides the spectrum along its axis moves the answer without a residual, so it counts extra.
_ALONG_AXIS = 2.0


@dataclass(frozen=True)
class AxisErrors:
    cubic: bool
    """Whether the axis should use cubics or straight lines."""
    variance: FloatArray
    """`[cells, *other axes]`: the mean chi-square of the error."""
    examples: FloatArray
    """`[..., coefficients]`: vectors that show the error's shape."""
    two_node_change: float = 0.0
    """If there are only two nodes, their mean difference as a share of the features."""


def _size(errors: FloatArray, metric: FloatArray) -> FloatArray:
    """Return the root of each error's chi-square."""
    return np.asarray(np.linalg.norm(errors @ metric, axis=-1) + 1e-12)


def _left_out(nodes: FloatArray, lines: FloatArray, *, cubic: bool) -> FloatArray:
    """Return the error of predicting each inner node from its neighbours."""
    errors = []
    for node in range(1, len(nodes) - 1):
        near = [at for at in range(max(node - 2, 0), min(node + 3, len(nodes))) if at != node]
        weights = numeric_axis(nodes[near], cubic=cubic).weights_at(nodes[node])
        errors.append(np.tensordot(weights, lines[near], 1) - lines[node])
    return np.array(errors)


def _two_node_errors(lines: FloatArray, metric: FloatArray) -> AxisErrors:
    changes = np.diff(lines, axis=0)
    change = _size(changes, metric)
    nearness = np.minimum(change / _size(lines, metric).mean(), 1)
    error = change * (_TWO_NODE_ERROR + _TWO_NODE_GROWTH * nearness**2)
    # Its direction is unknown too, so it takes those in which the models differ.
    mean = lines.reshape(-1, lines.shape[-1]).mean(axis=0)
    guesses = np.concatenate([changes, lines - mean])
    return AxisErrors(
        False, error**2, guesses * (error / _size(guesses, metric))[..., None], float(nearness.mean())
    )


def _cell_variance(steps: FloatArray, misses: FloatArray, changes: FloatArray) -> FloatArray:
    """Scale the sizes of the inner nodes' misses down to the real cells.

    Leaving a node out doubles the gap. The real error is far smaller where the miss is small beside the
    change across the cell, and little smaller where the nodes do not resolve a transition. A cell takes the
    product of the estimates from its two ends.
    """
    cells = np.arange(steps.size)
    variance = np.ones(changes.shape)
    for end in (cells, cells - 1):
        inner = np.clip(end, 0, len(misses) - 1)
        unresolved = np.minimum(2 * misses[inner] / changes, 1)
        power = _SMOOTH + (_KINKED - _SMOOTH) * unresolved
        gap_ratio = _RMS_PARABOLA * steps**2 / (steps[1:] * steps[:-1])[inner]
        gap_ratio = np.expand_dims(gap_ratio, tuple(range(1, changes.ndim)))
        variance *= misses[inner] * gap_ratio**power
    return variance


def errors_along(nodes: FloatArray, lines: FloatArray, metric: FloatArray) -> AxisErrors:
    """For `lines[nodes, *other axes, coefficients]`."""
    if len(nodes) == 2:
        return _two_node_errors(lines, metric)
    curved = _left_out(nodes, lines, cubic=True)
    straight = _left_out(nodes, lines, cubic=False)
    curved_size = _size(curved, metric)
    straight_size = _size(straight, metric)
    lines_suffice = straight_size.max() ** 2 <= _NEGLIGIBLE_CHI2
    cubic = not lines_suffice and curved_size.mean() <= _CUBIC_HANDICAP * straight_size.mean()
    errors = straight
    if cubic:
        # A cubic spreads one sharp cell's error to nodes that a line would predict well.
        errors = np.where((curved_size < straight_size)[..., None], curved, straight)
    changes = np.diff(lines, axis=0)
    change = _size(changes, metric)
    variance = _cell_variance(np.diff(nodes), _size(errors, metric), change)
    along = changes * (np.sqrt(variance) / change)[..., None] * _ALONG_AXIS
    return AxisErrors(bool(cubic), variance, np.concatenate([errors * _RMS_PARABOLA**_KINKED, along]))
