"""A grid from any forward model, node by node."""

import itertools
import math
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import BrokenExecutor, Executor
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from tierra.arrays import FloatArray, Json, in_unit
from tierra.errors import InputError, Notice
from tierra.grid import ArraySource, Grid
from tierra.tasks import run_tasks

ForwardModel: TypeAlias = Callable[..., tuple[ArrayLike, ArrayLike]]
"""Takes one keyword for each axis, and returns wavelengths in microns and fractional transit depths."""
Axes: TypeAlias = dict[str, list[float] | list[str]]

MAX_NODES = 1_000_000
_MOST_TASKS = 2000
# The work stops when failures exceed half of the nodes by this many standard errors.
_FAILURE_SIGMAS = 3.0


class Curve(NamedTuple):
    wavelength: FloatArray
    depth: FloatArray


class Journal(Protocol):
    """Where finished nodes are kept until the grid is whole."""

    def finished(self) -> dict[int, Curve]: ...
    def add(self, nodes: Mapping[int, Curve]) -> None: ...
    def discard(self) -> None: ...


def _checked_axis(name: str, given: Any) -> list[float] | list[str]:
    values = np.atleast_1d(np.asarray(list(given) if isinstance(given, range | set) else given))
    is_text = values.dtype.kind == "U"
    if values.ndim != 1 or not values.size or not (is_text or values.dtype.kind in "fiu"):
        raise InputError(f"the axis {name} must be a list of numbers or of names, not {given!r:.60}")
    if not is_text and not np.isfinite(values).all():
        raise InputError(f"the axis {name} has a value that is not finite")
    if np.unique(values).size < values.size:
        raise InputError(f"the axis {name} repeats a value")
    nodes: list[float] | list[str] = np.sort(values).tolist()
    return nodes


def checked_axes(axes: Any) -> Axes:
    if not isinstance(axes, Mapping) or not axes or not all(isinstance(name, str) for name in axes):
        raise InputError("axes must map each parameter's name to its values")
    checked = {name: _checked_axis(name, values) for name, values in axes.items()}
    if (count := math.prod(map(len, checked.values()))) > MAX_NODES:
        raise InputError(f"the axes have {count:,} nodes, above the limit of {MAX_NODES:,}")
    return checked


def _curve(model: ForwardModel, point: Json) -> Curve:
    wavelength, depth = model(**point)
    # The copies keep a model that reuses its arrays from changing earlier nodes.
    curve = Curve(in_unit("wavelength", wavelength, "micron").copy(), in_unit("depth", depth, "").copy())
    if curve.wavelength.ndim != 1 or curve.wavelength.size < 2 or curve.depth.shape != curve.wavelength.shape:
        raise InputError(f"wavelength has shape {curve.wavelength.shape} and depth {curve.depth.shape}")
    if not np.isfinite(curve).all():
        raise InputError("the spectrum is not finite")
    if np.abs(curve.depth).max() >= 1:
        raise InputError("depths must be fractions, below 1")
    order = np.argsort(curve.wavelength)
    return Curve(curve.wavelength[order], curve.depth[order])


def _outcomes(model: ForwardModel, points: dict[int, Json]) -> dict[int, Curve | str]:
    """Return each node's spectrum, or why it has none."""
    outcomes: dict[int, Curve | str] = {}
    for node, point in points.items():
        try:
            outcomes[node] = _curve(model, point)
        except InputError as error:
            outcomes[node] = str(error)
        except (Exception, SystemExit) as error:
            outcomes[node] = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    return outcomes


def _tasks(model: ForwardModel, points: dict[int, Json]) -> list[dict[int, Json]]:
    """Nodes that share work go together. The order is mixed, so that early failures speak for the whole."""
    shared = getattr(model, "costly_axes", None)
    size = math.ceil(len(points) / _MOST_TASKS)
    groups: dict[Any, dict[int, Json]] = {}
    for node, point in points.items():
        key = tuple(point.get(name) for name in shared) if shared else node // size
        groups.setdefault(key, {})[node] = point
    tasks = list(groups.values())
    return [tasks[at] for at in np.random.default_rng(0).permutation(len(tasks))]


def _name_of(point: Json) -> str:
    return ", ".join(
        f"{name}={value}" if isinstance(value, str) else f"{name}={value:g}" for name, value in point.items()
    )


def _resumed(model: ForwardModel, points: list[Json], journal: Journal) -> dict[int, Curve]:
    """Only a model's `provenance` proves that it is unchanged. Any other must reproduce one stored node."""
    finished = journal.finished()
    if finished and not hasattr(model, "provenance"):
        node, stored = next(iter(finished.items()))
        fresh = _outcomes(model, {node: points[node]})[node]
        if isinstance(fresh, str) or not np.array_equal(fresh, stored):
            journal.discard()
            return {}
    return finished


def _refuse_if_most_fail(failures: dict[str, str], done: int, total: int) -> None:
    margin = 0 if done == total else _FAILURE_SIGMAS * math.sqrt(done) / 2
    if len(failures) > min(done / 2 + margin, total / 2):
        causes = list(failures.values())
        commonest = max(failures, key=lambda name: causes.count(failures[name]))
        raise InputError(f"{len(failures)} of {done} nodes failed; at {commonest}: {failures[commonest]}")


def _assembled(
    model: ForwardModel, points: list[Json], curves: dict[int, Curve], holes: dict[str, str]
) -> Grid:
    nodes = sorted(curves)
    blocks = [(curves[node].wavelength, curves[node].depth[None]) for node in nodes]
    if all(np.array_equal(wavelength, blocks[0][0]) for wavelength, _ in blocks):
        blocks = [(blocks[0][0], np.concatenate([depth for _, depth in blocks]))]
    return Grid(
        {name: [points[node][name] for node in nodes] for name in points[0]},
        name=getattr(model, "name", "grid"),
        units={name: unit for name, unit in getattr(model, "units", {}).items() if name in points[0]},
        planet=getattr(model, "planet", None),
        provenance=getattr(model, "provenance", {}),
        holes=holes,
        models=ArraySource([_name_of(points[node]) for node in nodes], blocks),
    )


def computed(model: ForwardModel, axes: Axes, journal: Journal, executor: Executor | None) -> Grid:
    points = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    curves = _resumed(model, points, journal)
    tasks = _tasks(model, {node: point for node, point in enumerate(points) if node not in curves})
    failures: dict[str, str] = {}
    results = run_tasks(
        partial(_outcomes, model), tasks, "computing models", executor, locally="processes", ordered=False
    )
    try:
        with closing(results):
            for outcomes in results:
                fresh = {node: found for node, found in outcomes.items() if not isinstance(found, str)}
                journal.add(fresh)
                curves |= fresh
                failures |= {
                    _name_of(points[node]): found
                    for node, found in outcomes.items()
                    if isinstance(found, str)
                }
                _refuse_if_most_fail(failures, len(curves) + len(failures), len(points))
    except BrokenExecutor:
        raise InputError(
            "the model crashed its process, or ran out of memory; finished nodes are kept"
        ) from None
    holes = dict(sorted(failures.items()))
    if holes:
        first, cause = next(iter(holes.items()))
        message = (
            f"{len(holes)} of {len(points)} nodes failed, and are holes in the grid; at {first}: {cause}"
        )
        warnings.warn(message, Notice, stacklevel=3)
    return _assembled(model, points, curves, holes)
