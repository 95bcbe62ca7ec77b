"""A fit's CSV and LaTeX tables. Names come from users' files, and must stay text."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tierra.fitting.record import FitRecord, IntervalRecord, VerdictRecord
from tierra.fitting.results import Fit
from tierra.fitting.summaries import Summary
from tierra.report import words

_LATEX = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a row's end, LaTeX would take these as options of the line break.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "\n": " ",
    "\r": " ",
}


def _csv(rows: Iterable[Sequence[Any]]) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    stream = io.StringIO()
    for row in rows:
        csv.writer(stream).writerow(
            f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell
            for cell in row
        )
    return stream.getvalue()


def _latex(text: str) -> str:
    return text.translate(str.maketrans(_LATEX))


def _target_cells(interval: IntervalRecord) -> dict[str, float | str]:
    """A limit has only its one end."""
    kept = {
        "measurement": ("median", "lower", "upper"),
        "lower_limit": ("lower",),
        "upper_limit": ("upper",),
        "unconstrained": (),
    }
    values = {"median": interval["estimate"], "lower": interval["lower"], "upper": interval["upper"]}
    cells = {key: value if key in kept[interval["constraint"]] else "" for key, value in values.items()}
    return cells | {"constraint": interval["constraint"]}


def summary_csv(record: FitRecord) -> str:
    target = record["target"]
    rows: list[dict[str, Any]] = []
    if len(record["grids"]) > 1:
        rows.append({"grid": "average", "parameter": target, **_target_cells(record)})
    for name, grid in record["grids"].items():
        for parameter, summary in grid["parameters"].items():
            row = {"grid": name, "parameter": parameter, **summary}
            if "probabilities" in summary:
                row["categories"] = words.summary_text(summary)
            rows.append(row | _target_cells(grid) if parameter == target else row)
        rows.append(
            {"grid": name, "parameter": f"{target} within the grid", **_target_cells(grid["within_grid"])}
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
        "segment": np.array(data.segments)[data.segment],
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


def _latex_interval(centre: float, lower: float, upper: float) -> str:
    places = words.decimals(lower, upper)
    return f"${centre:.{places}f}^{{+{upper - centre:.{places}f}}}_{{-{centre - lower:.{places}f}}}$"


def _latex_target(interval: IntervalRecord) -> str:
    if interval["constraint"] == "measurement":
        return _latex_interval(interval["estimate"], interval["lower"], interval["upper"])
    text = words.interval_text(interval)
    return text if interval["constraint"] == "unconstrained" else f"${text}$"


def _latex_value(summary: Summary) -> str:
    if "probabilities" in summary:
        return _latex(words.summary_text(summary))
    return _latex_interval(summary["median"], summary["lower"], summary["upper"])


def _latex_heading(title: str, verdict: VerdictRecord) -> list[str]:
    text = _latex(f"{title}: {verdict['decision'].replace('_', ' ')}")
    return [r"\hline", rf"\multicolumn{{4}}{{l}}{{{text}}} \\"]


def summary_latex(record: FitRecord) -> str:
    lines = [
        r"\begin{tabular}{llll}",
        r"\hline",
        rf"Parameter & Median and {record['level'] * 100:g}\% interval & Unit & Prior \\",
    ]
    if len(record["grids"]) > 1:
        average = _latex_target(record)
        lines += _latex_heading("Average of the grids", record)
        lines.append(rf"{_latex(record['target'])} & {average} & & \\")
    for grid_name, grid in record["grids"].items():
        lines += _latex_heading(grid_name, grid)
        for name, summary in grid["parameters"].items():
            value = _latex_target(grid) if name == record["target"] else _latex_value(summary)
            cells = [_latex(name), value, _latex(summary["unit"]), _latex(summary["prior"])]
            lines.append(" & ".join(cells) + r" \\")
    return "\n".join([*lines, r"\hline", r"\end{tabular}", ""])
