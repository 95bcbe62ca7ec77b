"""Averaging the fits of rival grids."""

import itertools

import numpy as np

from tierra.arrays import FloatArray
from tierra.fitting.diagnostics import verdict
from tierra.fitting.diagnostics.interval import either, interval_of
from tierra.fitting.results import Comparison, Fit

_AVERAGED_SAMPLES = 20_000
# A grid with less of the posterior than this has no say in the verdict.
_SIGNIFICANT_WEIGHT = 0.1
# Evidence says which code imitates the planet best, not which has its metallicity right. So this much of the
# headline is shared equally among the grids that would be accepted alone.
_SHARED_EQUALLY = 0.5


def _disagree(a: Fit, b: Fit) -> bool:
    return not (a.lower <= b.estimate <= a.upper or b.lower <= a.estimate <= b.upper)


def _mixture(samples: list[FloatArray], weights: FloatArray) -> FloatArray:
    counts = np.round(weights * _AVERAGED_SAMPLES).astype(int)
    return np.concatenate(
        [
            np.quantile(draws, (np.arange(count) + 0.5) / count)
            for draws, count in zip(samples, counts, strict=True)
            if count
        ]
    )


def _shares(fits: list[Fit], weights: FloatArray) -> FloatArray:
    accepted = np.array([not fit.reasons for fit in fits])
    if fits[0].settings.model_error == 0 or not accepted.any():
        return weights
    return np.asarray((1 - _SHARED_EQUALLY) * weights + _SHARED_EQUALLY * accepted / accepted.sum())


def average(fits: list[Fit]) -> Comparison:
    settings = fits[0].settings
    names = [fit.name for fit in fits]
    evidences = np.array([fit.log_evidence for fit in fits])
    weights = np.exp(evidences - np.logaddexp.reduce(evidences))
    shares = _shares(fits, weights)
    is_leading = weights >= min(_SIGNIFICANT_WEIGHT, weights.max())
    leading = list(itertools.compress(fits, is_leading))
    targets = [fit.model.free[0] for fit in leading]
    bounds = (min(target.low for target in targets), max(target.high for target in targets))

    headline = _mixture([fit.samples[settings.target] for fit in fits], shares)
    edges = either(*(fit.interval.edges for fit in leading))
    within_grid = _mixture([fit.within_grid_samples[settings.target] for fit in fits], weights)
    piled = either(*(fit.within_grid.edges for fit in leading))
    inherited = [reason for fit in leading for reason in fit.reasons if reason != verdict.TOO_WIDE]
    return Comparison(
        settings=settings,
        interval=interval_of(headline, bounds, settings.level, edges),
        within_grid=interval_of(within_grid, bounds, settings.level, piled),
        reasons=list(dict.fromkeys(inherited + verdict.interval_reasons(headline, bounds, edges, settings))),
        marginal=sorted({check for fit in leading for check in fit.marginal}),
        flat_log_evidence=fits[np.argmax(weights)].flat_log_evidence,
        without={},
        fits=dict(zip(names, fits, strict=True)),
        weights=dict(zip(names, weights.tolist(), strict=True)),
        shares=dict(zip(names, shares.tolist(), strict=True)),
        disagreements=[(a.name, b.name) for a, b in itertools.combinations(fits, 2) if _disagree(a, b)],
        samples={settings.target: headline},
        within_grid_samples={settings.target: within_grid},
    )
