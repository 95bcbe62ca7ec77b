"""Averaging the posteriors of rival sources."""

import numpy as np

from tierra.arrays import FloatArray
from tierra.fitting.algebra import dealt
from tierra.fitting.posterior.interval import TAIL, Marginal
from tierra.fitting.settings import Settings

# Evidence says which code imitates the planet best, not which has its metallicity right. So this much of the
# headline is shared equally among the sources that would be accepted alone.
_SHARED_EQUALLY = 0.5


def weights_of(log_evidences: list[float]) -> FloatArray:
    return np.asarray(np.exp(np.array(log_evidences) - np.logaddexp.reduce(log_evidences)))


def shares_of(weights: FloatArray, accepted: list[bool], settings: Settings) -> FloatArray:
    if settings.model_error == 0 or not any(accepted):
        return weights
    return np.asarray((1 - _SHARED_EQUALLY) * weights + _SHARED_EQUALLY * np.divide(accepted, sum(accepted)))


def mixture(marginals: list[Marginal], shares: FloatArray, seed: int) -> Marginal:
    """Return chains that take each of their draws from one rival's chains, at that point of their run.

    An end of the mixture is open if more than a tail's worth of it may lie anywhere beyond that end.
    """
    steps, chains = marginals[np.argmax(shares)].draws.shape
    owners = dealt(shares, steps * chains, seed)
    draws = np.empty(owners.size)
    for at, marginal in enumerate(marginals):
        own = marginal.draws.T.ravel()
        draws[owners == at] = own[np.flatnonzero(owners == at) * own.size // draws.size]
    low, high = (shares @ np.array([marginal.edges for marginal in marginals]) > TAIL).tolist()
    bounds = np.array([marginals[at].bounds for at in np.unique(owners)])
    span = float(bounds.min()), float(bounds.max())
    is_free_gas = any(marginal.is_free_gas for marginal in marginals)
    return Marginal(draws.reshape(chains, steps).T, span, (low, high), is_free_gas)
