"""From one seed's stored arrays to its radii, intervals and metrics."""

from typing import NamedTuple

import numpy as np

from tierra.arrays import BoolArray, FloatArray, Json
from tierra.calibration import conformal_radius, covers, narrow_enough, score_threshold, share
from tierra.protocol.draws import CONDITIONS, PRIMARY
from tierra.protocol.estimators import FAMILIES, LEARNED, METHODS, REFERENCES, Arrays


class Intervals(NamedTuple):
    """Each is `[conditions, states, draws]`."""

    estimate: FloatArray
    lower: FloatArray
    upper: FloatArray
    accepted: BoolArray


def calibrate(config: Json, arrays: Arrays, labels: FloatArray) -> Json:
    """Return each regressor's radii, by nuisance group and by rule, and the residual check's threshold."""
    radii = {}
    for name in dict.fromkeys(regressor for regressor, _ in LEARNED.values()):
        errors = arrays[f"calibration.{name}.estimate"] - labels[:, None]
        groups = [conformal_radius(group, level=config["level"]) for group in errors]
        radii[name] = {"clean": groups[0], "worst_group": max(groups), "groups": groups}
    threshold = score_threshold(arrays["calibration.nominal.min_chi2"], config["residual_quantile"])
    return {"radii": radii, "residual_threshold": threshold}


def intervals(config: Json, arrays: Arrays, calibration: Json, family: str, method: str) -> Intervals:
    source, rule = (LEARNED | REFERENCES)[method]
    estimate = arrays[f"{family}.{source}.estimate"]
    if method in LEARNED:
        lower = estimate - calibration["radii"][source][rule]
        upper = estimate + calibration["radii"][source][rule]
    else:
        lower = arrays[f"{family}.{rule}.lower"]
        upper = arrays[f"{family}.{rule}.upper"]
    accepted = narrow_enough(lower, upper, config["maximum_width_dex"])
    if method == "grid_nominal_checked":
        accepted &= arrays[f"{family}.nominal.min_chi2"] <= calibration["residual_threshold"]
    return Intervals(estimate, lower, upper, accepted)


def _by_condition(found: Intervals, squared: FloatArray, covered: BoolArray) -> Json:
    draws = covered[0].size
    axes = (1, 2)
    columns = {
        "rmse_dex": np.sqrt(squared.mean(axes)),
        "coverage": np.count_nonzero(covered, axes) / draws,
        "mean_width_dex": (found.upper - found.lower).mean(axes),
        "accepted": np.count_nonzero(found.accepted, axes),
        "accepted_covered": np.count_nonzero(found.accepted & covered, axes),
        "paired_response_rms_dex": np.sqrt(np.square(found.estimate - found.estimate[0]).mean(axes)),
    }
    accepted_squared = (squared * found.accepted).sum(axes)
    metrics = {}
    for at, condition in enumerate(CONDITIONS):
        row = {key: column[at].item() for key, column in columns.items()}
        mean_square = share(accepted_squared[at], row["accepted"])
        metrics[condition] = row | {
            "acceptance": row["accepted"] / draws,
            "accepted_coverage": share(row["accepted_covered"], row["accepted"]),
            "accepted_rmse_dex": None if mean_square is None else float(np.sqrt(mean_square)),
        }
    return metrics


def seed_metrics(config: Json, arrays: Arrays, labels: dict[str, FloatArray]) -> tuple[Json, Arrays]:
    """Return a seed's calibration and metrics, and `[conditions, states]` arrays of per-state metrics."""
    calibration = calibrate(config, arrays, labels["calibration"])
    metrics: Json = {family: {} for family in FAMILIES if family in labels}
    by_state = {}
    for family in metrics:
        truth = labels[family][:, None]
        for method in METHODS:
            found = intervals(config, arrays, calibration, family, method)
            squared = np.square(found.estimate - truth)
            covered = covers(found.lower, found.upper, truth)
            metrics[family][method] = _by_condition(found, squared, covered)
            by_state[f"{family}.{method}.state_rmse_dex"] = np.sqrt(squared.mean(axis=2))
            by_state[f"{family}.{method}.state_coverage"] = covered.mean(axis=2)
    return calibration | {"metrics": metrics}, by_state


def _pooled(rows: list[Json]) -> Json:
    means = ("rmse_dex", "coverage", "mean_width_dex", "acceptance")
    counts = (sum(row[key] for row in rows) for key in ("accepted_covered", "accepted"))
    return {key: sum(row[key] for row in rows) / len(rows) for key in means} | {
        "accepted_coverage": share(*counts)
    }


def summarise(seeds: list[Json], conditions: tuple[str, ...] = PRIMARY) -> Json:
    """Return means over seeds and conditions; accepted coverage pools the accepted draws."""
    return {
        family: {
            method: _pooled(
                [seed["metrics"][family][method][condition] for seed in seeds for condition in conditions]
            )
            for method in METHODS
        }
        for family in seeds[0]["metrics"]
    }


def summarise_states(by_state: list[Arrays], family: str) -> Json:
    """Return each state's coverage and error, as means over seeds and primary conditions."""
    return {
        method: {
            key: np.mean(
                [seed[f"{family}.{method}.state_{key}"][: len(PRIMARY)] for seed in by_state], axis=(0, 1)
            ).tolist()
            for key in ("coverage", "rmse_dex")
        }
        for method in METHODS
    }
