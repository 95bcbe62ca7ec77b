"""A grid from any forward model, node by node."""

import itertools
import json
import math
import warnings
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import Executor
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from tierra.arrays import FloatArray, Json, in_unit
from tierra.errors import InputError, Notice
from tierra.forward.nodes import Axes, Description
from tierra.grid import ArrayStorage, Grid
from tierra.tasks import run_fragile_tasks

type ForwardModel = Callable[..., tuple[ArrayLike, ArrayLike]]
"""Takes one keyword for each axis, and returns wavelengths in microns and fractional transit depths."""

_MOST_TASKS = 2000
# The work stops when failures exceed half of the nodes by this many standard errors.
_FAILURE_SIGMAS = 3.0
_CRASHED = "the model crashed its process, or ran out of memory"


class Curve(NamedTuple):
    wavelength: FloatArray
    depth: FloatArray


class Journal(Protocol):
    """Where finished nodes are kept, by their points."""

    def finished(self) -> dict[str, Curve]: ...
    def add(self, nodes: Mapping[str, Curve]) -> None: ...


def _curve(model: ForwardModel, point: Json) -> Curve:
    wavelength, depth = model(**point)
    # The copies keep a model that reuses its arrays from changing earlier nodes.
    curve = Curve(in_unit("wavelength", wavelength, "micron").copy(), in_unit("depth", depth, "").copy())
    if curve.wavelength.ndim != 1 or curve.wavelength.size < 2 or curve.depth.shape != curve.wavelength.shape:
        raise InputError(f"wavelength has shape {curve.wavelength.shape} and depth {curve.depth.shape}")
    if not np.isfinite(np.array(curve)).all():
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
    shared = shared if isinstance(shared, tuple) else ()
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


def _key_of(point: Json) -> str:
    """The same for 1 and 1.0, and whatever the axes' order."""
    exact = {name: value if isinstance(value, str) else float(value) for name, value in point.items()}
    return json.dumps(exact, sort_keys=True)


def _resumed(points: list[Json], journal: Journal) -> dict[int, Curve]:
    finished = journal.finished()
    if not finished:
        return {}
    keys = map(_key_of, points)
    curves = {node: finished[key] for node, key in enumerate(keys) if key in finished}
    if curves:
        message = f"{len(curves)} of {len(points)} nodes were kept from an earlier run"
        warnings.warn(message, Notice, stacklevel=4)
    return curves


def _all_outcomes(
    model: ForwardModel, tasks: list[dict[int, Json]], executor: Executor | None
) -> Generator[dict[int, Curve | str]]:
    """A task that crashes is tried again node by node, so that only the guilty ones are holes."""
    with closing(
        run_fragile_tasks(partial(_outcomes, model), tasks, "computing models", executor)
    ) as results:
        for task, outcomes in results:
            if outcomes is not None:
                yield outcomes
            elif len(task) == 1:
                yield dict.fromkeys(task, _CRASHED)
            else:
                yield from _all_outcomes(model, [{node: point} for node, point in task.items()], executor)


def _refuse_if_most_fail(failures: dict[str, str], done: int, total: int) -> None:
    margin = 0 if done == total else _FAILURE_SIGMAS * math.sqrt(done) / 2
    if len(failures) > min(done / 2 + margin, total / 2):
        causes = list(failures.values())
        commonest = max(failures, key=lambda name: causes.count(failures[name]))
        raise InputError(f"{len(failures)} of {done} nodes failed; at {commonest}: {failures[commonest]}")


def _assembled(
    description: Description, points: list[Json], curves: dict[int, Curve], holes: dict[str, str]
) -> Grid:
    nodes = sorted(curves)
    blocks = [(curves[node].wavelength, curves[node].depth[None]) for node in nodes]
    if all(np.array_equal(wavelength, blocks[0][0]) for wavelength, _ in blocks):
        blocks = [(blocks[0][0], np.concatenate([depth for _, depth in blocks]))]
    return Grid(
        {name: [points[node][name] for node in nodes] for name in points[0]},
        name=description.name,
        units=description.units,
        planet=description.planet,
        provenance=description.provenance,
        holes=holes,
        models=ArrayStorage([_name_of(points[node]) for node in nodes], blocks),
    )


def computed(
    model: ForwardModel, description: Description, axes: Axes, journal: Journal, executor: Executor | None
) -> Grid:
    points = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    curves = _resumed(points, journal)
    tasks = _tasks(model, {node: point for node, point in enumerate(points) if node not in curves})
    failures: dict[str, str] = {}
    with closing(_all_outcomes(model, tasks, executor)) as results:
        for outcomes in results:
            fresh = {node: found for node, found in outcomes.items() if isinstance(found, Curve)}
            journal.add({_key_of(points[node]): curve for node, curve in fresh.items()})
            curves |= fresh
            for node in outcomes.keys() - fresh.keys():
                failures[_name_of(points[node])] = str(outcomes[node])
            _refuse_if_most_fail(failures, len(curves) + len(failures), len(points))
    holes = dict(sorted(failures.items()))
    if holes:
        first, cause = next(iter(holes.items()))
        message = (
            f"{len(holes)} of {len(points)} nodes failed, and are holes in the grid; at {first}: {cause}"
        )
        warnings.warn(message, Notice, stacklevel=3)
    return _assembled(description, points, curves, holes)
