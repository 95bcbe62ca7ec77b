"""The geometry of a grid: its nodes, holes, duplicates and neighbours."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tierra.arrays import AnyArray, FloatArray, IndexArray

# Models are scattered if their lattice has more nodes than this for each of them, unless it is small.
_MAX_NODES_PER_MODEL = 8
_SMALL_LATTICE = 2048
_UNEXPLAINED_VARIANCE = 0.2
# A model is flagged when it misses its neighbours' prediction by this many times the usual miss...
_OUTLIER_FACTOR = 6.0
# ...and by this share of the typical spectrum's standard deviation.
_OUTLIER_FLOOR = 0.05
# A corner's prediction is an extrapolation along every axis, which misses by more.
_CORNER_FLOOR = 0.15


def is_categorical(values: AnyArray) -> bool:
    return values.dtype.kind == "U"


class Lattice:
    """`nodes[axis]` holds each axis's distinct values, and `index[model, axis]` each model's place."""

    def __init__(self, parameters: Mapping[str, AnyArray], count: int) -> None:
        pairs = [np.unique(values, return_inverse=True) for values in parameters.values()]
        self.names = list(parameters)
        self.nodes: list[AnyArray] = [nodes for nodes, _ in pairs]
        self.index: IndexArray = np.array([index for _, index in pairs], np.intp).reshape(len(pairs), count).T
        self.shape = tuple(len(nodes) for nodes in self.nodes)
        self.size = math.prod(self.shape)

    @property
    def is_scattered(self) -> bool:
        return self.size > max(_MAX_NODES_PER_MODEL * len(self.index), _SMALL_LATTICE)

    def duplicates(self) -> list[list[int]]:
        """Return the groups of models that share every parameter."""
        groups: dict[tuple[int, ...], list[int]] = {}
        for model, place in enumerate(self.index.tolist()):
            groups.setdefault(tuple(place), []).append(model)
        return [group for group in groups.values() if len(group) > 1]

    def missing(self) -> Iterator[dict[str, Any]]:
        present = set(map(tuple, self.index.tolist()))
        for place in itertools.product(*map(range, self.shape)):
            if place not in present:
                yield {
                    name: nodes[at].item()
                    for name, nodes, at in zip(self.names, self.nodes, place, strict=True)
                }

    def neighbours(self, axis: int, step: int) -> IndexArray:
        """Return the model `step` models further along an axis, with all else equal, or -1."""
        others = np.delete(self.index, axis, axis=1)
        order = np.lexsort([self.index[:, axis], *others.T])
        target = np.arange(len(order)) + step
        other = order[np.clip(target, 0, len(order) - 1)]
        on_line = (target >= 0) & (target < len(order)) & (others[other] == others[order]).all(axis=1)
        found = np.empty_like(order)
        found[order] = np.where(on_line & (self.index[other, axis] != self.index[order, axis]), other, -1)
        return found

    def _misses_along(self, axis: int, spectra: FloatArray) -> FloatArray:
        """Return each model's rms distance from the line through its two nearest neighbours on an axis."""
        before, after, far_before, far_after = (self.neighbours(axis, step) for step in (-1, 1, -2, 2))
        first = np.where(before >= 0, before, after)
        second = np.where(before < 0, far_after, np.where(after < 0, far_before, after))
        position = self.nodes[axis][self.index[:, axis]]
        span = np.where(second >= 0, position[second] - position[first], np.inf)
        weight = (position - position[first]) / np.where(span == 0, np.inf, span)
        miss = spectra - spectra[first] - weight[:, None] * (spectra[second] - spectra[first])
        return np.asarray(np.where(first >= 0, np.sqrt(np.mean(miss**2, axis=1)), np.nan))

    def outliers(self, spectra: FloatArray) -> dict[int, float]:
        """Return the models far from what their neighbours predict on every axis, with the rms miss."""
        axes = [axis for axis, nodes in enumerate(self.nodes) if not is_categorical(nodes)]
        if not axes or len(spectra) < 5:
            return {}
        # A bad model misses along every axis, and its neighbours only along the axis that they share.
        misses = np.fmin.reduce([self._misses_along(axis, spectra) for axis in axes])
        if np.isnan(misses).all():
            return {}
        adjacent = np.array([self.neighbours(axis, step) for axis in axes for step in (-1, 1)])
        around = np.where(adjacent >= 0, misses[adjacent], np.nan)
        is_corner = ~(adjacent >= 0).reshape(len(axes), 2, -1).all(axis=1).any(axis=0)
        floor = np.where(is_corner, _CORNER_FLOOR, _OUTLIER_FLOOR) * np.median(spectra.std(axis=1))
        limit = np.maximum(_OUTLIER_FACTOR * np.nanmedian(misses), floor)
        if len(axes) > 1:
            known = np.maximum(np.isfinite(around).sum(axis=0) - 1, 0)
            median_around = np.sort(around, axis=0)[known // 2, np.arange(len(misses))]
            local = _OUTLIER_FACTOR * median_around
        else:
            local = np.fmax.reduce(around)
        flagged = (misses > limit) & (misses >= np.nan_to_num(local))
        return {int(model): float(misses[model]) for model in np.flatnonzero(flagged)}


def _is_predicted_by(rest: IndexArray, values: FloatArray) -> bool:
    design = np.column_stack([np.ones(len(rest)), rest, rest**2, rest**3])
    residual = values - design @ np.linalg.lstsq(design, values)[0]
    return bool(np.var(residual) < _UNEXPLAINED_VARIANCE * np.var(values))


def _follows_the_rest(lattice: Lattice, axis: int) -> bool:
    """Return whether an axis is ranked as another is, or is a smooth function of a lattice of the others."""
    own = lattice.index[:, axis]
    rest = np.delete(lattice.index, axis, axis=1)
    if any(np.array_equal(own, other) or np.array_equal(own, other.max() - other) for other in rest.T):
        return True
    count = len(own)
    sizes = [size for at, size in enumerate(lattice.shape) if at != axis]
    on_a_lattice = (
        bool(sizes) and max(sizes) <= count / 2 and math.prod(sizes) <= _MAX_NODES_PER_MODEL * count
    )
    if not on_a_lattice or is_categorical(lattice.nodes[axis]) or lattice.shape[axis] <= 3:
        return False
    tells_models_apart = len(np.unique(rest, axis=0)) < len(np.unique(lattice.index, axis=0))
    # A staggered design also gives each node one value, but not one that the other axes predict.
    return not tells_models_apart and _is_predicted_by(rest, lattice.nodes[axis][own])


def without_followers(parameters: Mapping[str, AnyArray], kept_anyway: str) -> dict[str, AnyArray]:
    """Return the parameters without those that merely follow the rest, as a radius may."""
    kept = dict(parameters)
    by_distinct_values = sorted(kept, key=lambda name: np.unique(kept[name]).size)
    for name in reversed(by_distinct_values):
        if name != kept_anyway and _follows_the_rest(Lattice(kept, len(kept[name])), list(kept).index(name)):
            del kept[name]
    return kept
