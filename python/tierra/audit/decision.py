"""Calibration sets the threshold, validation qualifies it, and the observation meets it."""

from dataclasses import asdict, dataclass

import numpy as np

from tierra import kernels
from tierra.arrays import BoolArray, FloatArray, Json, as_floats, as_integer, as_number
from tierra.audit.bundle import Bundle
from tierra.audit.identities import check_identities
from tierra.calibration import covers, narrow_enough, score_threshold, share, wilson_interval

VERSION = 1
LEVEL = 0.9
_ABOVE_THRESHOLD = "observation_score_above_calibrated_threshold"
_TOO_WIDE = "observation_interval_above_width_cap"
_ON_BOUNDARY = "observation_interval_touches_support_boundary"
_BELOW_FLOOR = {
    "acceptance": "validation_acceptance_below_floor",
    "accepted_coverage": "validation_accepted_coverage_below_floor",
}
REASONS = (*_BELOW_FLOOR.values(), _ABOVE_THRESHOLD, _TOO_WIDE, _ON_BOUNDARY)


@dataclass(frozen=True, kw_only=True)
class Criteria:
    """The audit's five criteria.

    Args:
        minimum_states: The fewest calibration states, and the fewest validation states.
        score_quantile: The calibration quantile of the minimum chi-square that sets its threshold.
        minimum_acceptance: The share of validation states that the rule must accept.
        minimum_accepted_coverage: The share of those whose intervals must hold their labels.
        maximum_width: The widest interval to accept, in the labels' unit.
    """

    minimum_states: int = 10
    score_quantile: float = 0.9
    minimum_acceptance: float = 0.7
    minimum_accepted_coverage: float = 0.85
    maximum_width: float = 0.6

    def checked(self) -> Json:
        values = asdict(self)
        return {
            "minimum_states": as_integer("minimum_states", values.pop("minimum_states"), 1, 10**9),
            "maximum_width": as_number("maximum_width", values.pop("maximum_width"), 0),
        } | {name: as_number(name, value, 0, 1) for name, value in values.items()}


def _grid_cell(labels: FloatArray, lower: float, upper: float) -> list[float]:
    """Widen an interval to the midpoints between labels; at the support's end it stops at the label."""
    edges = np.concatenate([labels[:1], (labels[1:] + labels[:-1]) / 2, labels[-1:]])
    return [float(edges[np.searchsorted(labels, lower)]), float(edges[np.searchsorted(labels, upper) + 1])]


def _counts(accepted: BoolArray, covered: BoolArray) -> Json:
    states = accepted.size
    kept = int(accepted.sum())
    right = int((accepted & covered).sum())
    return {
        "states": states,
        "accepted": kept,
        "acceptance": kept / states,
        "accepted_covered": right,
        "accepted_coverage": share(right, kept),
        "acceptance_wilson95": wilson_interval(kept, states),
        "accepted_coverage_wilson95": wilson_interval(right, kept),
    }


def _input_record(bundle: Bundle) -> Json:
    record = {
        key: bundle.manifest[key] for key in ("dataset_id", "source", "source_fingerprint", "data_sha256")
    }
    return record | {"manifest_sha256": bundle.manifest_sha256, "states": len(bundle.manifest["state_ids"])}


def audit(bundles: dict[str, Bundle], criteria: Criteria) -> Json:
    """Return the audit report."""
    limits = criteria.checked()
    check_identities(bundles, limits["minimum_states"])
    support, calibration, validation, observation = (bundle.arrays for bundle in bundles.values())
    # One pass over the support serves all three roles; each row's result depends on that row alone.
    observed = np.vstack(
        [calibration["observations"], validation["observations"], observation["observation"]]
    )
    posterior = kernels.enumerate_posterior(
        observed, support["spectra"], support["labels"], observation["sigma"], level=LEVEL
    )
    count = len(calibration["labels"])
    rows = {"calibration": slice(0, count), "validation": slice(count, -1)}
    labels = np.array(sorted(set(as_floats("labels", support["labels"]).tolist())))
    threshold = score_threshold(posterior.min_chi2[rows["calibration"]], limits["score_quantile"])
    failures = {
        _ABOVE_THRESHOLD: posterior.min_chi2 > threshold,
        _TOO_WIDE: ~narrow_enough(posterior.lower, posterior.upper, limits["maximum_width"]),
        _ON_BOUNDARY: (posterior.lower <= labels[0]) | (posterior.upper >= labels[-1]),
    }
    accepted = ~np.any(list(failures.values()), axis=0)
    counts = {
        role: _counts(
            accepted[part],
            covers(posterior.lower[part], posterior.upper[part], bundles[role].arrays["labels"]),
        )
        for role, part in rows.items()
    }
    reasons = [
        reason
        for key, reason in _BELOW_FLOOR.items()
        if counts["validation"][key] is None or counts["validation"][key] < limits[f"minimum_{key}"]
    ]
    qualified = not reasons
    reasons += [reason for reason, failed in failures.items() if failed[-1]]
    lower = float(posterior.lower[-1])
    upper = float(posterior.upper[-1])
    shape = support["spectra"].shape
    return {
        "schema_version": VERSION,
        "decision": "abstain" if reasons else "conditional_accept",
        "reasons": reasons,
        "criteria": limits,
        "score_calibration": {"threshold": threshold, "qualified": qualified, **counts},
        "observation": {
            "mean": float(posterior.mean[-1]),
            "lower": lower,
            "upper": upper,
            "interval_width": upper - lower,
            "grid_cell": _grid_cell(labels, lower, upper),
            "minimum_chi2": float(posterior.min_chi2[-1]),
            "support_boundary": bool(failures[_ON_BOUNDARY][-1]),
        },
        "support": {
            "states": shape[0],
            "nuisance_states": shape[1] if len(shape) == 3 else 1,
            "bins": shape[-1],
            "label_range": [float(labels[0]), float(labels[-1])],
            "interval_level": LEVEL,
        },
        "inputs": {role: _input_record(bundle) for role, bundle in bundles.items()},
    }
