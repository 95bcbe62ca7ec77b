"""Averaging the fits of rival grids."""

import itertools

import numpy as np

from tierra.fitting.diagnostics import verdict
from tierra.fitting.diagnostics.interval import interval_of
from tierra.fitting.results import Comparison, Fit

_AVERAGED_SAMPLES = 20_000
# A grid with less of the posterior than this does not impose its reasons to abstain on the average.
_SIGNIFICANT_WEIGHT = 0.1


def _disagree(a: Fit, b: Fit) -> bool:
    return not (a.lower <= b.estimate <= a.upper or b.lower <= a.estimate <= b.upper)


def average(fits: list[Fit]) -> Comparison:
    settings = fits[0].settings
    evidences = np.array([fit.log_evidence for fit in fits])
    weights = np.exp(evidences - np.logaddexp.reduce(evidences))
    pooled = []
    leading = []
    for fit, weight in zip(fits, weights, strict=True):
        count = round(weight * _AVERAGED_SAMPLES)
        pooled.append(np.quantile(fit.run.target, (np.arange(count) + 0.5) / max(count, 1)))
        if weight >= min(_SIGNIFICANT_WEIGHT, weights.max()):
            leading.append(fit)
    bounds = (min(fit.model.free[0].low for fit in leading), max(fit.model.free[0].high for fit in leading))
    interval = interval_of(np.concatenate(pooled), bounds, settings.level)
    cap = min(fit.maximum_width for fit in leading)
    inherited = [reason for fit in leading for reason in fit.reasons if reason != verdict.TOO_WIDE]
    return Comparison(
        settings=settings,
        interval=interval,
        reasons=list(dict.fromkeys(inherited + verdict.interval_reasons(interval, cap))),
        maximum_width=cap,
        flat_log_evidence=fits[0].flat_log_evidence,
        without={},
        fits={fit.name: fit for fit in fits},
        weights={fit.name: float(weight) for fit, weight in zip(fits, weights, strict=True)},
        disagreements=[(a.name, b.name) for a, b in itertools.combinations(fits, 2) if _disagree(a, b)],
    )
