"""A smooth function through compressed models, and an estimate of how wrong it is at each place."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tierra.arrays import AnyArray, FloatArray, IndexArray
from tierra.fitting.algebra import principal_rows, spread_sample
from tierra.fitting.emulator import holes
from tierra.fitting.emulator.axes import categorical_axis, numeric_axis
from tierra.fitting.emulator.axis_errors import errors_along
from tierra.fitting.emulator.compression import SAMPLED_MODELS, Compressed
from tierra.fitting.emulator.scattered import regress
from tierra.fitting.emulator.surfaces import Surface, Tabulated
from tierra.lattice import Lattice, is_categorical

_STARTING_NODES = 256


@dataclass(frozen=True)
class Emulator:
    surface: Surface
    """Gives the coefficients of the compressed models."""
    error_shapes: FloatArray
    """`error_shapes.T @ error_shapes` is their covariance for an interpolation error of unit chi-square."""
    nodes: FloatArray
    """`[some nodes, axes]`"""
    error_variance: FloatArray
    """The chi-square of the error to expect around each of those."""


@dataclass(frozen=True)
class _Table:
    """A value at every node, with the errors of those that had no model."""

    values: FloatArray
    variance: FloatArray
    misses: FloatArray


def flat_line() -> Emulator:
    return Emulator(Tabulated([], np.ones(1)), np.empty((0, 1)), np.empty((1, 0)), np.zeros(1))


def _complete_table(lattice: Lattice, values: FloatArray, metric: FloatArray) -> _Table:
    table = np.full((*lattice.shape, values.shape[1]), np.nan)
    table[tuple(lattice.index.T)] = values
    missing = np.isnan(table[..., 0])
    variance = np.zeros(missing.shape)
    if not missing.any():
        return _Table(table, variance, values[:0])

    known = []
    wanted = []
    for axis, arc in enumerate(holes.arc_lengths(lattice, values @ metric)):
        known.append(arc[lattice.index[:, axis]])
        wanted.append(arc[np.nonzero(missing)[axis]])
    filled = holes.fill(np.column_stack(known), values, np.column_stack(wanted), metric)
    table[missing] = filled.values
    variance[missing] = filled.variance
    return _Table(table, variance, filled.misses)


def _error_shapes(examples: list[FloatArray], compressed: Compressed) -> FloatArray:
    """Pool error vectors to a unit chi-square. Tiny ones hardly count, and huge ones do not swamp."""
    pooled = np.vstack([rows[spread_sample(len(rows), 4 * SAMPLED_MODELS)] for rows in examples])
    sizes = np.linalg.norm(pooled @ compressed.metric, axis=1, keepdims=True)
    pooled = pooled / np.sqrt(1 + sizes**2 / 4)
    total = max(float(np.linalg.norm(pooled @ compressed.metric)), 1e-3)
    return principal_rows(pooled / total)


def emulate(parameters: Mapping[str, AnyArray], compressed: Compressed, models: IndexArray) -> Emulator:
    """Interpolate the chosen models."""
    lattice = Lattice({name: values[models] for name, values in parameters.items()}, len(models))
    if lattice.is_scattered:
        found = regress(lattice, compressed.coefficients[models], compressed.metric, _STARTING_NODES)
        return Emulator(found.surface, _error_shapes([found.misses], compressed), found.nodes, found.variance)
    table = _complete_table(lattice, compressed.coefficients[models], compressed.metric)
    variance = table.variance.copy()
    examples = [table.misses]
    axes = []
    for position, nodes in enumerate(lattice.nodes):
        if is_categorical(nodes):
            axes.append(categorical_axis(len(nodes)))
            continue
        errors = errors_along(nodes, np.moveaxis(table.values, position, 0), compressed.metric)
        axes.append(numeric_axis(nodes, cubic=errors.cubic))
        # A node takes the mean of the cells beside it.
        cells = np.concatenate([errors.variance[:1], errors.variance, errors.variance[-1:]])
        variance += np.moveaxis(cells[1:] + cells[:-1], 0, position) / 2
        examples.append(errors.examples.reshape(-1, table.values.shape[-1]))
    places = np.unravel_index(spread_sample(variance.size, _STARTING_NODES), variance.shape)
    starts = np.column_stack([axis.nodes[place] for axis, place in zip(axes, places, strict=True)])
    return Emulator(
        Tabulated(axes, table.values), _error_shapes(examples, compressed), starts, variance[places]
    )
