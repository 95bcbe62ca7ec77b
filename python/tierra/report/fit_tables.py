"""A fit's CSV tables. Names come from users' files, and must stay text."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tierra.fitting.findings.exclusion import Exclusion
from tierra.fitting.findings.gases import Detections
from tierra.fitting.posterior.interval import Interval
from tierra.fitting.results import Fit, Verdict
from tierra.report.finding_words import driving_text
from tierra.report.quantities import categories_text


def _csv(rows: Iterable[Sequence[Any]]) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    stream = io.StringIO()
    for row in rows:
        csv.writer(stream).writerow(
            f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell
            for cell in row
        )
    return stream.getvalue()


def _target_cells(interval: Interval) -> dict[str, float | str]:
    """A limit has only its one end."""
    kept = {
        "measurement": ("median", "lower", "upper"),
        "lower_limit": ("lower",),
        "upper_limit": ("upper",),
        "unconstrained": (),
    }
    values = {"median": interval.estimate, "lower": interval.lower, "upper": interval.upper}
    cells = {key: value if key in kept[interval.constraint] else "" for key, value in values.items()}
    return cells | {"constraint": interval.constraint}


def summary_csv(result: Verdict) -> str:
    target = result.target.name
    rows: list[dict[str, Any]] = []
    if len(result.ranked) > 1:
        rows.append({"grid": "average", "parameter": target, **_target_cells(result.interval)})
    for fit in result.ranked:
        for name, summary in fit.summaries.items():
            row = {"grid": fit.name, "parameter": name, **summary}
            if "probabilities" in summary:
                row["categories"] = categories_text(summary["probabilities"])
            rows.append(row | _target_cells(fit.interval) if name == fit.target.name else row)
        rows.append(
            {"grid": fit.name, "parameter": f"{target} within the grid", **_target_cells(fit.within_grid)}
        )
    keys = (
        "grid",
        "parameter",
        "median",
        "lower",
        "upper",
        "best",
        "unit",
        "prior",
        "effective_samples",
        "r_hat",
        "categories",
        "constraint",
    )
    return _csv([keys, *([row.get(key, "") for key in keys] for row in rows)])


def spectrum_csv(fit: Fit) -> str:
    data = fit.model.data
    loo = fit.leave_one_out
    columns = {
        "segment": data.segmentation.labels,
        "wavelength_lower_um": data.lower,
        "wavelength_upper_um": data.upper,
        "transit_depth": data.depth,
        "transit_depth_error": data.sigma,
        "best_model": fit.best_model,
        "model_with_discrepancy": fit.corrected_model,
        "loo_log_density": loo.log_density,
        "loo_pareto_k": loo.pareto_k,
        "loo_target_shift": loo.target_shift,
    }
    return _csv([list(columns), *zip(*(values.tolist() for values in columns.values()), strict=True)])


def detections_csv(detections: Detections) -> str:
    factors = ("log_bayes_factor", "log_bayes_factor_error", "log_bayes_factor_without_discrepancy")
    rows: list[list[Any]] = [
        ["gas", *factors, "median", "lower", "upper", "constraint", "driven_by_um", "stand_ins"]
    ]
    for gas, found in detections.items():
        values = [*(getattr(found, name) for name in factors), *_target_cells(found.abundance).values()]
        rows.append([gas, *values, driving_text(found).replace("–", " to "), " ".join(found.stand_ins)])
    return _csv(rows)


def exclusion_csv(exclusion: Exclusion) -> str:
    tops, metallicities = np.meshgrid(exclusion.log_cloud_top, exclusion.log_metallicity, indexing="ij")
    columns = np.round([tops, metallicities, exclusion.sigma, exclusion.usual_sigma], 3).reshape(4, -1)
    return _csv([["log_cloud_top", "log_metallicity", "sigma", "usual_sigma"], *columns.T.tolist()])
