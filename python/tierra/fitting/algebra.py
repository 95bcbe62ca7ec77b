"""Small pieces of linear algebra and sampling that the parts of a fit share."""

from functools import lru_cache

import numpy as np

from tierra import kernels
from tierra.arrays import FloatArray, IndexArray

_GOLDEN_RATIO = 0.618033988749895
_DEALING_STREAM = 1 << 57


def principal_rows(rows: FloatArray) -> FloatArray:
    """Return orthogonal rows, longest first, with the same `rows.T @ rows`."""
    if len(rows) <= rows.shape[1]:
        _, mixtures = np.linalg.eigh(rows @ rows.T)
        return np.asarray(mixtures.T[::-1] @ rows)
    variances, directions = np.linalg.eigh(rows.T @ rows)
    lengths = np.sqrt(np.maximum(variances, 0))
    return np.asarray((directions * lengths).T[::-1])


def leading_directions(rows: FloatArray, negligible: float) -> tuple[FloatArray, FloatArray]:
    """Return the orthonormal directions of `rows.T @ rows` whose variances matter, and those."""
    rows = principal_rows(rows)
    power = np.sum(rows**2, axis=1)
    kept = power > max(negligible, 1e-13 * power.max(initial=0))
    return rows[kept] / np.sqrt(power[kept, None]), power[kept]


def pivots(deviations: FloatArray, allowed: float) -> tuple[list[int], FloatArray]:
    """Choose columns until the rest follow to within `allowed` in their summed squares, by pivoted Cholesky.

    Returns them, and the `[chosen, columns]` that give every column from them.
    """
    snapshots, columns = deviations.shape
    unexplained = np.einsum("sb,sb->b", deviations, deviations)
    # With more, the choice would fit these snapshots and no others.
    factor = np.empty((min(columns, snapshots * 2 // 3), columns))
    chosen: list[int] = []
    while len(chosen) < len(factor) and unexplained.sum() > allowed:
        pivot = int(np.argmax(unexplained))
        done = factor[: len(chosen)]
        overlaps = deviations[:, pivot] @ deviations - done[:, pivot] @ done
        factor[len(chosen)] = overlaps / np.sqrt(unexplained[pivot])
        unexplained -= factor[len(chosen)] ** 2
        chosen.append(pivot)
    factor = factor[: len(chosen)]
    return chosen, np.asarray(np.linalg.solve(factor[:, chosen], factor), np.float64)


def quantile_of_sorted(ordered: FloatArray, probability: float) -> float:
    """As `np.quantile`, whose overhead would be most of the cost of judging a spectrum."""
    rank, fraction = divmod(probability * (ordered.size - 1), 1)
    below = ordered[int(rank)]
    above = ordered[min(int(rank) + 1, ordered.size - 1)]
    return float(below + fraction * (above - below))


def median(values: FloatArray) -> float:
    return quantile_of_sorted(np.sort(values, axis=None), 0.5)


@lru_cache(maxsize=64)
def spread_sample(count: int, size: int) -> IndexArray:
    """Return up to `size` distinct indices, by steps that do not fall into step with a grid's axes.

    Callers share the array, and must not change it.
    """
    if count <= size:
        return np.arange(count)
    fractions = np.arange(size) * _GOLDEN_RATIO % 1
    return np.unique((fractions * count).astype(np.intp))


def dealt(shares: FloatArray, count: int, seed: int) -> IndexArray:
    """Return an owner for each of `count` places, in a random order, so that each has its share of them."""
    order = np.argsort(kernels.standard_uniform(count, seed=seed, stream=_DEALING_STREAM))
    return np.asarray(np.searchsorted(np.cumsum(shares)[:-1], (order + 0.5) / count))
