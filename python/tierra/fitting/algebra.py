"""Small pieces of linear algebra and sampling that the parts of a fit share."""

import numpy as np

from tierra.arrays import FloatArray, IndexArray

_GOLDEN_RATIO = 0.618033988749895


def principal_rows(rows: FloatArray) -> FloatArray:
    """Return orthogonal rows, longest first, with the same `rows.T @ rows`."""
    if len(rows) <= rows.shape[1]:
        _, mixtures = np.linalg.eigh(rows @ rows.T)
        return np.asarray(mixtures.T[::-1] @ rows)
    variances, directions = np.linalg.eigh(rows.T @ rows)
    lengths = np.sqrt(np.maximum(variances, 0))
    return np.asarray((directions * lengths).T[::-1])


def spread_sample(count: int, size: int) -> IndexArray:
    """Return up to `size` distinct indices, by steps that do not fall into step with a grid's axes."""
    if count <= size:
        return np.arange(count)
    fractions = np.arange(size) * _GOLDEN_RATIO % 1
    return np.unique((fractions * count).astype(np.intp))
