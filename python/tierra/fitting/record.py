"""A fit as plain values: the content of `result.json`."""

from dataclasses import fields

import numpy as np

from tierra.arrays import Json
from tierra.fitting.checks import Interval
from tierra.fitting.leave_one_out import RELIABLE_K
from tierra.fitting.results import Comparison, Fit, Verdict
from tierra.fitting.settings import Normal, Settings
from tierra.provenance import hash_values

VERSION = 1


def settings_record(settings: Settings) -> Json:
    """Return the options as a TOML file holds them. The star is an input, and recorded with those."""
    values = {
        item.name: getattr(settings, item.name)
        for item in fields(settings)
        if item.name not in ("star", "priors")
    }
    priors = {
        name: {key: float(value) for key, value in prior._asdict().items()}
        if isinstance(prior, Normal)
        else np.asarray(prior).tolist()
        for name, prior in settings.priors.items()
    }
    return {key: np.asarray(value).item() for key, value in values.items() if value is not None} | {
        "priors": priors
    }


def _interval(interval: Interval) -> Json:
    limit = {(True, False): "upper", (False, True): "lower", (True, True): "unconstrained"}.get(
        interval.edges
    )
    return {"estimate": interval.estimate, "lower": interval.lower, "upper": interval.upper, "limit": limit}


def _verdict(result: Verdict) -> Json:
    return _interval(result.interval) | {
        "decision": result.decision,
        "reasons": result.reasons,
        "maximum_width": result.maximum_width,
    }


def _band(fit: Fit) -> Json | None:
    if not fit.model.noise.bands.size:
        return None
    centres, counts = np.unique(fit.pointwise.band[np.isfinite(fit.pointwise.band)], return_counts=True)
    return {
        "probability": float(counts.sum() / fit.pointwise.band.size),
        "centre_um": float(centres[counts.argmax()]) if centres.size else None,
    }


def _grid_record(fit: Fit) -> Json:
    data = fit.model.data
    loo = fit.leave_one_out
    density = fit.log_density
    return _verdict(fit) | {
        "log_evidence": fit.log_evidence,
        "log_evidence_error": fit.log_evidence_error,
        "effective_samples": fit.effective_samples,
        "parameters": fit.summaries,
        "fixed": {
            name: parameter.describe()
            for name, parameter in fit.model.parameters.items()
            if not parameter.is_free
        }
        | dict.fromkeys(fit.followers, "set by the other axes"),
        "band": _band(fit),
        "self_test": fit.self_test.summary() if fit.self_test else None,
        "best_model": {
            "chi2": float(np.sum(data.whiten(data.depth - fit.best_model) ** 2)),
            "bins": len(data),
            "offsets_ppm": dict(zip(data.segments, (fit.best_offsets * 1e6).tolist(), strict=True)),
        },
        "leave_one_out": {
            "elpd": float(loo.log_density.sum()),
            "largest_pareto_k": float(loo.pareto_k.max()),
            "unreliable_bins": int(np.sum(loo.pareto_k > RELIABLE_K)),
            "most_influential": [
                {
                    "wavelength_um": float(data.wavelength[at]),
                    "target_shift": float(loo.target_shift[at]),
                    "pareto_k": float(loo.pareto_k[at]),
                }
                for at in np.argsort(-np.abs(loo.target_shift))[:5]
            ],
        },
        "whitening": {
            "names": density.names,
            "bounds": density.bounds.tolist(),
            "anchors": density.anchors,
            "scales": density.scales,
        },
    }


def fits_of(result: Fit | Comparison) -> list[Fit]:
    """Return each grid's fit, the most probable first."""
    return (
        [result]
        if isinstance(result, Fit)
        else sorted(result.fits.values(), key=lambda fit: -fit.log_evidence)
    )


def result_record(result: Fit | Comparison) -> Json:
    fits = fits_of(result)
    weights = result.weights if isinstance(result, Comparison) else {result.name: 1.0}
    return {
        "format": "tierra-fit",
        "version": VERSION,
        "target": result.settings.target,
        "level": result.settings.level,
        **_verdict(result),
        "flat_log_evidence": result.flat_log_evidence,
        "grids": {fit.name: {"weight": weights[fit.name], **_grid_record(fit)} for fit in fits},
        "disagreements": [list(pair) for pair in result.disagreements]
        if isinstance(result, Comparison)
        else [],
        "without": {
            name: _interval(found) | {"shift": found.estimate - result.estimate}
            for name, found in result.without.items()
        },
        "settings": settings_record(result.settings),
        "model_sha256": hash_values([fit.model.fingerprint() for fit in fits]),
    }
