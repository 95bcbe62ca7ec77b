"""A smooth function through a binned grid, and an estimate of how wrong it is at each place."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tierra.arrays import AnyArray, FloatArray
from tierra.fitting import holes
from tierra.fitting.axes import MAX_NODES_PER_MODEL, Axis, categorical_axis, numeric_axis
from tierra.fitting.data import Data
from tierra.lattice import Lattice, is_categorical

# The compression may lose this much chi-square from the average model.
_LOST_CHI2 = 0.05
_MAX_RANK = 96
_CURVATURE_RANK = 6
_SAMPLED_MODELS = 600
# An error goes as ((x - a)(b - x))^p between nodes a and b: p is 1 if the grid is smooth, 1/2 at a kink.
_SMOOTH = 1.0
_KINKED = 0.5
_RMS_PARABOLA = math.sqrt(1 / 30)
# Two nodes say nothing of curvature. The error is taken as a share of their difference, which grows as that
# nears the size of the features themselves.
_TWO_NODE_ERROR = 0.03
_TWO_NODE_GROWTH = 0.2
_NEGLIGIBLE_CHI2 = 0.01
# An error that slides the spectrum along its axis moves the answer without a residual, so it counts extra.
_ALONG_AXIS = 2.0


@dataclass(frozen=True)
class Compressed:
    """Binned models as `coefficients @ basis[0]`; the other two multiply the shift and its square."""

    coefficients: FloatArray
    basis: tuple[FloatArray, FloatArray, FloatArray]
    metric: FloatArray
    """`|difference @ metric|^2` is the chi-square of a difference in coefficients, with free offsets."""
    lost: FloatArray
    """`lost.T @ lost` is the covariance of what the compression drops."""


@dataclass(frozen=True)
class Emulator:
    axes: list[Axis]
    table: FloatArray
    """`[*nodes, coefficients]`"""
    error_shapes: FloatArray
    """`error_shapes.T @ error_shapes` is the covariance of an interpolation error of unit chi-square."""
    error_variance: FloatArray
    """`[*nodes]`: the chi-square of the error to expect around each node."""


def principal_rows(rows: FloatArray) -> FloatArray:
    """Return orthogonal rows, longest first, with the same `rows.T @ rows`."""
    if len(rows) <= rows.shape[1]:
        return np.asarray(np.linalg.eigh(rows @ rows.T)[1].T[::-1] @ rows)
    values, vectors = np.linalg.eigh(rows.T @ rows)
    return np.asarray((vectors * np.sqrt(np.maximum(values, 0))).T[::-1])


def spread_sample(count: int, size: int) -> AnyArray:
    """Return up to `size` distinct indices, by steps that do not fall into step with a grid's axes."""
    return (
        np.arange(count)
        if count <= size
        else np.unique((np.arange(size) * 0.618033988749895 % 1 * count).astype(int))
    )


def compress(binned: FloatArray, shift_bound: float, data: Data) -> Compressed:
    """Reduce `[models, shifts, bins]`, at shifts 0 or (0, -bound, +bound), to principal components."""
    sample = binned[spread_sample(len(binned), _SAMPLED_MODELS)]
    mean = sample[:, 0].mean(axis=0)
    rows = principal_rows((sample[:, 0] - mean) / data.sigma / np.sqrt(len(sample)))
    power = np.sum(rows**2, axis=1)
    needed = (np.cumsum(power[::-1])[::-1] > _LOST_CHI2) | (np.arange(len(rows)) < 2)
    rank = min(int(np.sum(needed & (power > 1e-14 * power[0]))), _MAX_RANK)
    directions = rows[:rank] / np.sqrt(power[:rank, None])
    coefficients = np.ones((len(binned), rank + 1))
    coefficients[:, 1:] = binned[:, 0] @ (directions / data.sigma).T - directions @ (mean / data.sigma)
    plain = np.vstack([mean, directions * data.sigma])
    slope = np.empty((0, mean.size))
    curvature = np.empty((0, mean.size))
    if binned.shape[1] > 1:
        design = coefficients[spread_sample(len(binned), _SAMPLED_MODELS)]
        slope = np.linalg.lstsq(design, (sample[:, 2] - sample[:, 1]) / (2 * shift_bound))[0]
        bend = (sample[:, 2] + sample[:, 1] - 2 * sample[:, 0]) / (2 * shift_bound**2)
        curvature = np.linalg.lstsq(design[:, :_CURVATURE_RANK], bend)[0]
    metric = principal_rows(data.whiten(data.centred(plain)).T).T
    return Compressed(
        coefficients, (plain, slope, curvature), metric, rows[rank : rank + _MAX_RANK] * data.sigma
    )


def _complete_table(
    lattice: Lattice, compressed: Compressed, values: FloatArray
) -> tuple[list[AnyArray], FloatArray, holes.Filled | None, AnyArray]:
    """Return nodes, a value at each, how any were filled, and which."""
    nodes = lattice.nodes
    count = len(values)
    scattered = lattice.size > max(MAX_NODES_PER_MODEL * count, 2048)
    if scattered:
        steps = max(3, math.ceil((MAX_NODES_PER_MODEL / 2 * count) ** (1 / len(nodes))))
        nodes = [
            n if is_categorical(n) or len(n) <= steps else np.linspace(n[0], n[-1], steps) for n in nodes
        ]
    table = np.full((*map(len, nodes), values.shape[1]), np.nan)
    if not scattered:
        table[tuple(lattice.index.T)] = values
    missing = np.isnan(table[..., 0])
    if not missing.any():
        return nodes, table, None, missing
    arcs = holes.arc_lengths(lattice, values @ compressed.metric)
    at_nodes = [
        arc if len(new) == len(old) else np.interp(new, old, arc)
        for new, old, arc in zip(nodes, lattice.nodes, arcs, strict=True)
    ]
    known = np.column_stack([arc[index] for arc, index in zip(arcs, lattice.index.T, strict=True)])
    wanted = np.column_stack([arc[index] for arc, index in zip(at_nodes, np.nonzero(missing), strict=True)])
    filled = holes.fill(known, values, wanted, compressed.metric)
    table[missing] = filled.values
    return nodes, table, filled, missing


def _left_out(nodes: FloatArray, lines: FloatArray, node: int, *, cubic: bool) -> FloatArray:
    """Return the error of predicting one node of `lines[nodes, ...]` from the others."""
    near = [at for at in range(max(node - 2, 0), min(node + 3, len(nodes))) if at != node]
    weights = numeric_axis(nodes[near], cubic=cubic).weights_at(nodes[node])
    return np.asarray(np.tensordot(weights, lines[near], 1) - lines[node])


def _axis_errors(
    nodes: FloatArray, lines: FloatArray, metric: FloatArray
) -> tuple[bool, FloatArray, FloatArray]:
    """Choose cubics or lines for an axis. Return also the mean chi-square of the error in each cell, and
    vectors that show its shape.

    Leaving a node out doubles the gap, so its error must be scaled down to the real cell: by much where it is
    small beside the change across the cell, and by little where the nodes do not resolve a transition.
    """

    def size(errors: FloatArray) -> FloatArray:
        return np.asarray(np.linalg.norm(errors @ metric, axis=-1) + 1e-12)

    def by_cell(values: FloatArray) -> FloatArray:
        return values.reshape(-1, *[1] * (lines.ndim - 2))

    changes = np.diff(lines, axis=0)
    steps = np.diff(nodes)
    if len(nodes) == 2:
        nearness = np.minimum(size(changes) / size(lines).mean(), 1)
        error = size(changes) * (_TWO_NODE_ERROR + _TWO_NODE_GROWTH * nearness**2)
        # Its direction is unknown too, so it takes those in which the models differ.
        guesses = np.concatenate([changes, lines - lines.mean(axis=tuple(range(lines.ndim - 1)))])
        return False, error**2, guesses * (error / size(guesses))[..., None]
    curved, straight = (
        np.array([_left_out(nodes, lines, node, cubic=cubic) for node in range(1, len(nodes) - 1)])
        for cubic in (True, False)
    )
    cubic = (
        size(curved).mean() <= 1.2 * size(straight).mean()
        and size(straight).max() ** 2 > 16 * _NEGLIGIBLE_CHI2
    )
    # A cubic spreads one sharp cell's error to nodes that a line would predict well.
    errors = np.where((size(curved) < size(straight))[..., None] & cubic, curved, straight)
    variance = np.ones(changes.shape[:-1])
    for inner in (np.clip(np.arange(steps.size) - side, 0, len(errors) - 1) for side in (0, 1)):
        unresolved = np.minimum(2 * size(errors)[inner] / size(changes), 1)
        power = _SMOOTH + (_KINKED - _SMOOTH) * unresolved
        variance *= (
            size(errors)[inner] * by_cell(_RMS_PARABOLA * steps**2 / (steps[1:] * steps[:-1])[inner]) ** power
        )
    along = changes * (np.sqrt(variance) / size(changes))[..., None] * _ALONG_AXIS
    return bool(cubic), variance, np.concatenate([errors * _RMS_PARABOLA**_KINKED, along])


def _error_shapes(errors: list[FloatArray], compressed: Compressed) -> FloatArray:
    """Pool error vectors to a unit chi-square. Tiny ones hardly count, and huge ones do not swamp."""
    pooled = np.vstack([rows[spread_sample(len(rows), 4 * _SAMPLED_MODELS)] for rows in errors])
    sizes = np.linalg.norm(pooled @ compressed.metric, axis=1)[:, None]
    pooled = pooled / np.sqrt(1 + sizes**2 / 4)
    return (
        principal_rows(pooled / max(float(np.linalg.norm(pooled @ compressed.metric)), 1e-3))
        @ compressed.basis[0]
    )


def emulate(parameters: Mapping[str, AnyArray], compressed: Compressed, models: AnyArray) -> Emulator:
    """Interpolate the chosen models."""
    lattice = Lattice({name: values[models] for name, values in parameters.items()}, len(models))
    all_nodes, table, filled, missing = _complete_table(lattice, compressed, compressed.coefficients[models])
    variance = np.zeros(missing.shape)
    axes = []
    examples = []
    if filled is not None:
        variance[missing] = filled.variance
        examples.append(filled.misses)
    for position, nodes in enumerate(all_nodes):
        if is_categorical(nodes):
            axes.append(categorical_axis(len(nodes)))
            continue
        cubic, in_cells, errors = _axis_errors(nodes, np.moveaxis(table, position, 0), compressed.metric)
        axes.append(numeric_axis(nodes, cubic=cubic))
        beside = np.concatenate([in_cells[:1], in_cells, in_cells[-1:]])
        variance += np.moveaxis(beside[1:] + beside[:-1], 0, position) / 2
        examples.append(errors.reshape(-1, table.shape[-1]))
    return Emulator(axes, table, _error_shapes(examples, compressed), variance)
