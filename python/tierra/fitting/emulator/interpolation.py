"""A smooth function through compressed models, and an estimate of how wrong it is at each place."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tierra.arrays import AnyArray, FloatArray, IndexArray
from tierra.fitting.algebra import principal_rows, spread_sample
from tierra.fitting.emulator import holes
from tierra.fitting.emulator.axes import Axis, categorical_axis, numeric_axis
from tierra.fitting.emulator.axis_errors import errors_along
from tierra.fitting.emulator.compression import SAMPLED_MODELS, Basis, Compressed
from tierra.lattice import MAX_NODES_PER_MODEL, Lattice, is_categorical

# A lattice of up to this many nodes is kept, however few of them have a model.
_SMALL_LATTICE = 2048


@dataclass(frozen=True)
class Emulator:
    axes: list[Axis]
    table: FloatArray
    """`[*nodes, coefficients]`"""
    basis: Basis
    error_shapes: FloatArray
    """`error_shapes.T @ error_shapes` is the covariance of an interpolation error of unit chi-square."""
    error_variance: FloatArray
    """`[*nodes]`: the chi-square of the error to expect around each node."""

    @property
    def mean(self) -> FloatArray:
        return np.asarray(self.basis[0][0])


@dataclass(frozen=True)
class _Table:
    """A value at every node, with the errors of those that had no model."""

    nodes: list[AnyArray]
    values: FloatArray
    variance: FloatArray
    misses: FloatArray


def flat_line(depth: float, bins: int) -> Emulator:
    nothing = np.empty((0, bins))
    return Emulator([], np.ones(1), (np.full((1, bins), depth), nothing, nothing), nothing, np.zeros(()))


def _coarse_nodes(lattice: Lattice, models: int) -> list[AnyArray]:
    """Return a lattice with a few nodes for each of the scattered models."""
    steps = math.ceil((MAX_NODES_PER_MODEL / 2 * models) ** (1 / len(lattice.nodes)))
    steps = max(3, steps)
    return [
        nodes if is_categorical(nodes) or len(nodes) <= steps else np.linspace(nodes[0], nodes[-1], steps)
        for nodes in lattice.nodes
    ]


def _complete_table(lattice: Lattice, values: FloatArray, metric: FloatArray) -> _Table:
    scattered = lattice.size > max(MAX_NODES_PER_MODEL * len(values), _SMALL_LATTICE)
    nodes = _coarse_nodes(lattice, len(values)) if scattered else lattice.nodes
    table = np.full((*map(len, nodes), values.shape[1]), np.nan)
    if not scattered:
        table[tuple(lattice.index.T)] = values
    missing = np.isnan(table[..., 0])
    variance = np.zeros(missing.shape)
    if not missing.any():
        return _Table(nodes, table, variance, values[:0])

    known = []
    wanted = []
    for axis, arc in enumerate(holes.arc_lengths(lattice, values @ metric)):
        known.append(arc[lattice.index[:, axis]])
        if len(nodes[axis]) != len(arc):
            arc = np.interp(nodes[axis], lattice.nodes[axis], arc)
        wanted.append(arc[np.nonzero(missing)[axis]])
    filled = holes.fill(np.column_stack(known), values, np.column_stack(wanted), metric)
    table[missing] = filled.values
    variance[missing] = filled.variance
    return _Table(nodes, table, variance, filled.misses)


def _error_shapes(examples: list[FloatArray], compressed: Compressed) -> FloatArray:
    """Pool error vectors to a unit chi-square. Tiny ones hardly count, and huge ones do not swamp."""
    pooled = np.vstack([rows[spread_sample(len(rows), 4 * SAMPLED_MODELS)] for rows in examples])
    sizes = np.linalg.norm(pooled @ compressed.metric, axis=1, keepdims=True)
    pooled = pooled / np.sqrt(1 + sizes**2 / 4)
    total = max(float(np.linalg.norm(pooled @ compressed.metric)), 1e-3)
    return principal_rows(pooled / total) @ compressed.basis[0]


def emulate(parameters: Mapping[str, AnyArray], compressed: Compressed, models: IndexArray) -> Emulator:
    """Interpolate the chosen models."""
    lattice = Lattice({name: values[models] for name, values in parameters.items()}, len(models))
    table = _complete_table(lattice, compressed.coefficients[models], compressed.metric)
    variance = table.variance.copy()
    examples = [table.misses]
    axes = []
    for position, nodes in enumerate(table.nodes):
        if is_categorical(nodes):
            axes.append(categorical_axis(len(nodes)))
            continue
        errors = errors_along(nodes, np.moveaxis(table.values, position, 0), compressed.metric)
        axes.append(numeric_axis(nodes, cubic=errors.cubic))
        # A node takes the mean of the cells beside it.
        cells = np.concatenate([errors.variance[:1], errors.variance, errors.variance[-1:]])
        variance += np.moveaxis(cells[1:] + cells[:-1], 0, position) / 2
        examples.append(errors.examples.reshape(-1, table.values.shape[-1]))
    return Emulator(axes, table.values, compressed.basis, _error_shapes(examples, compressed), variance)
