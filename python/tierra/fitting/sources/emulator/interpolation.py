"""A smooth function through compressed models, and an estimate of how wrong it is at each place."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tierra.arrays import AnyArray, FloatArray, IndexArray
from tierra.fitting.algebra import principal_rows, spread_sample
from tierra.fitting.inputs.priors import Parameter
from tierra.fitting.sources.emulator import holes
from tierra.fitting.sources.emulator.axes import categorical_axis, numeric_axis
from tierra.fitting.sources.emulator.axis_errors import errors_along
from tierra.fitting.sources.emulator.compression import SAMPLED_MODELS, Basis, deviations_of
from tierra.fitting.sources.emulator.scattered import regress
from tierra.fitting.steps import Step
from tierra.kernel_tables import Tables
from tierra.lattice import Lattice, is_categorical

_STARTING_NODES = 256


@dataclass(frozen=True)
class Emulator:
    function: str
    """Of `rust/core/src/model/sources/grid.rs`."""
    arrays: dict[str, FloatArray]
    error_shapes: FloatArray
    """`error_shapes.T @ error_shapes` is the covariance of an interpolation error of unit chi-square."""
    nodes: FloatArray
    """`[some nodes, axes]`"""
    error_chi2: FloatArray
    """What to expect around each of those."""
    two_node_changes: dict[str, float]

    def step(self, basis: Basis, baseline: float, parameters: list[Parameter]) -> Step:
        rows = np.vstack(basis)
        # The first coefficient is always 1.
        rows[0] -= baseline
        tables = self.arrays | {
            "ranks": np.array([len(part) for part in basis], np.float64),
            "moments": np.vstack([rows.mean(axis=1), deviations_of(rows)]),
        }
        names = [parameter.name for parameter in parameters]
        return Step(self.function, names, {"basis": rows}, Tables(tables))


@dataclass(frozen=True)
class _Table:
    """A value at every node, with the errors of those that had no model."""

    values: FloatArray
    variance: FloatArray
    misses: FloatArray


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


def _error_shapes(examples: list[FloatArray], metric: FloatArray) -> FloatArray:
    """Pool error vectors to a unit chi-square. Tiny ones hardly count, and huge ones do not swamp."""
    pooled = np.vstack([rows[spread_sample(len(rows), 4 * SAMPLED_MODELS)] for rows in examples])
    sizes = np.linalg.norm(pooled @ metric, axis=1, keepdims=True)
    pooled = pooled / np.sqrt(1 + sizes**2 / 4)
    total = max(float(np.linalg.norm(pooled @ metric)), 1e-3)
    return principal_rows(pooled / total)


def emulate(
    parameters: Mapping[str, AnyArray], values: FloatArray, metric: FloatArray, models: IndexArray
) -> Emulator:
    """Interpolate `values[models]`, for which `|difference @ metric|^2` is a chi-square."""
    lattice = Lattice({name: column[models] for name, column in parameters.items()}, len(models))
    if lattice.is_scattered:
        found = regress(lattice, values[models], metric, _STARTING_NODES)
        shapes = _error_shapes([found.misses], metric)
        return Emulator("scattered", found.arrays, shapes, found.nodes, found.variance, {})
    if not parameters:
        return Emulator("lattice", {"table": values[0]}, values[:0], np.empty((1, 0)), np.zeros(1), {})
    table = _complete_table(lattice, values[models], metric)
    variance = table.variance.copy()
    examples = [table.misses]
    arrays = {"table": table.values}
    changes = {}
    places = np.unravel_index(spread_sample(variance.size, _STARTING_NODES), variance.shape)
    starts = []
    for position, (name, nodes) in enumerate(zip(lattice.names, lattice.nodes, strict=True)):
        if is_categorical(nodes):
            axis = categorical_axis(len(nodes))
        else:
            errors = errors_along(nodes, np.moveaxis(table.values, position, 0), metric)
            axis = numeric_axis(nodes, cubic=errors.cubic)
            # A node takes the mean of the cells beside it.
            cells = np.concatenate([errors.variance[:1], errors.variance, errors.variance[-1:]])
            variance += np.moveaxis(cells[1:] + cells[:-1], 0, position) / 2
            examples.append(errors.examples.reshape(-1, table.values.shape[-1]))
            changes[name] = errors.two_node_change
        starts.append(axis.nodes[places[position]])
        for key in ("edges", "first", "weights"):
            arrays[f"{key}{position}"] = np.array(getattr(axis, key), np.float64)
    shapes = _error_shapes(examples, metric)
    return Emulator("lattice", arrays, shapes, np.column_stack(starts), variance[places], changes)
