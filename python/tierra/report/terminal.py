"""What the commands print."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tierra.arrays import Json
from tierra.report import words

if TYPE_CHECKING:
    from tierra.fitting.record import FitRecord, GridRecord

_LISTED = 10


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in rows
    ]


def _decision(decision: str, reasons: list[str]) -> list[str]:
    lines = [f"Decision: {decision}"]
    for reason in reasons:
        explanation = (words.REASONS | words.RETIRED_REASONS)[reason]
        lines += [f"  {reason}: {explanation.meaning}", f"    Remedy: {explanation.remedy}"]
    return lines


def _users_priors(record: FitRecord, grid: GridRecord) -> list[str]:
    given = record["settings"]["priors"]
    priors = {name: summary["prior"] for name, summary in grid["parameters"].items()} | grid["fixed"]
    return [
        f"Your prior for {name}: {prior}"
        for name, prior in priors.items()
        if name in given or name.partition("[")[0] in given
    ]


def _rivals(record: FitRecord) -> list[str]:
    rows = [["grid", record["target"], "ln(Z / flat line)", "weight", "share", "decision"]]
    for name, grid in record["grids"].items():
        odds = grid["log_evidence"] - record["flat_log_evidence"]
        decision = ", ".join(grid["reasons"]) or grid["decision"]
        rows.append(
            [
                name,
                words.interval_text(grid),
                f"{odds:.1f}",
                f"{grid['weight']:.2f}",
                f"{grid['share']:.2f}",
                decision,
            ]
        )
    return [*table(rows), words.disagreement_text(record)]


def fit_lines(record: FitRecord) -> list[str]:
    leading = next(iter(record["grids"].values()))
    lines = [
        f"{item['name']}: {item['reading']}; {item['bins_fitted']} bins fitted"
        for item in record["inputs"]["spectra"]
    ]
    lines += [
        f"{Path(item['path']).name}: {item['models']} models ({item['kind']})"
        for item in record["inputs"]["grids"]
    ]
    lines += [
        words.headline(record),
        words.width_budget(record),
        *_decision(record["decision"], record["reasons"]),
    ]
    lines += [
        *words.remarks(record),
        words.fit_quality(leading),
        words.offsets_text(leading),
        *_users_priors(record, leading),
    ]
    if len(record["grids"]) == 1:
        lines.append(f"Self-test {words.self_test_text(leading['self_test'])}")
    else:
        lines += _rivals(record)
    lines += [f"Without {name}: {words.interval_text(found)}" for name, found in record["without"].items()]
    return list(filter(None, lines))


def audit_lines(report: Json) -> list[str]:
    seen = report["observation"]
    calibration = report["score_calibration"]
    counts = calibration["validation"]
    covered = words.proportion(
        counts["accepted_covered"], counts["accepted"], counts["accepted_coverage_wilson95"]
    )
    return [
        *_decision(report["decision"], report["reasons"]),
        f"Posterior mean {seen['mean']:.3f}; 90% interval on the labels [{seen['lower']:g}, "
        f"{seen['upper']:g}], which spans the grid cell [{seen['grid_cell'][0]:g}, "
        f"{seen['grid_cell'][1]:g}]. Labels are discrete: the cell is the resolution.",
        f"Minimum chi-square {seen['minimum_chi2']:.1f}, against a threshold of "
        f"{calibration['threshold']:.1f}",
        "Validation: accepted "
        f"{words.proportion(counts['accepted'], counts['states'], counts['acceptance_wilson95'])}; covered "
        f"{covered}",
    ]


def protocol_lines(report: Json) -> list[str]:
    keys = ("rmse_dex", "coverage", "mean_width_dex", "acceptance", "accepted_coverage")
    seeds = len(report["seeds"])
    lines = [
        f"Evidence: {report['evidence']}. Means over {seeds} {'seeds' if seeds > 1 else 'seed'} "
        "and the primary conditions."
    ]
    for family, methods in report["summary"].items():
        rows = [
            [method, *("-" if row[key] is None else f"{row[key]:.3f}" for key in keys)]
            for method, row in methods.items()
        ]
        lines += [
            "",
            *table(
                [[f"{family} family", "RMSE", "coverage", "width", "accepted", "accepted coverage"], *rows]
            ),
        ]
    verdicts = [
        [method, "passed" if gate["passed"] else "failed", f"{gate['seed_passes']} of {seeds} seeds pass"]
        for method, gate in report["gates"].items()
    ]
    return [
        *lines,
        "",
        "Gates (a smoke run passes none):" if report["evidence"] == "smoke" else "Gates:",
        *table(verdicts),
    ]


def _values(values: Sequence[float | str]) -> str:
    cells = [value if isinstance(value, str) else f"{value:g}" for value in values]
    return ", ".join(cells if len(cells) <= 16 else [*cells[:4], "...", *cells[-4:]])


def _listing(title: str, count: int, items: list[str]) -> list[str]:
    lines = [f"{title}: {count or 'none'}", *(f"  {item}" for item in items[:_LISTED])]
    if count > _LISTED:
        lines.append("  ...")
    return lines


def inspection_lines(facts: Json) -> list[str]:
    low, high = facts["wavelength_range_um"]
    if facts["kind"] == "spectrum":
        return [
            f"Spectrum: {facts['summary']}",
            f"Median depth {facts['median_depth'] * 1e6:.1f} ppm, error {facts['median_sigma'] * 1e6:.1f} "
            f"ppm, resolving power {facts['median_resolving_power']:.0f}",
            *(f"  {name}: {count} bins" for name, count in facts["segments"].items()),
        ]
    axes = [
        [name, facts["units"].get(name, ""), f"{len(nodes)} values", _values(nodes)]
        for name, nodes in facts["axes"].items()
    ]
    missing = [
        ", ".join(f"{name}={_values([value])}" for name, value in node.items())
        for node in facts["missing_examples"]
    ]
    outliers = [f"{name}: {miss * 1e6:.0f} ppm rms" for name, miss in facts["outliers"].items()]
    duplicates = [" = ".join(group[:_LISTED]) for group in facts["duplicates"]]
    fewest, most = facts["points"]
    points = f"{fewest} to {most}" if most > fewest else fewest
    lines = [f"Grid: {facts['summary']}", *table(axes)]
    if planet := facts["planet"]:
        lines.append(f"Planet: {', '.join(f'{key}={value:.4g}' for key, value in planet.items() if value)}")
    if not facts["not_compared"]:
        lines.append(f"Median depth {facts['median_depth'] * 1e6:.1f} ppm")
    lines.append(f"Wavelength coverage of every model: {low:.4g} to {high:.4g} micron, with {points} points")
    lines += _listing(f"Missing nodes, of {facts['nodes']}", facts["missing_nodes"], missing)
    holes = [f"{name}: {cause}" for name, cause in facts["holes"].items()]
    lines += _listing("Unusable models", len(holes), holes)
    lines += _listing("Duplicates", len(duplicates), duplicates)
    if facts["not_compared"]:
        return [*lines, f"Outliers: not looked for, because {facts['not_compared']}"]
    return lines + _listing("Outliers (far from what their neighbours predict)", len(outliers), outliers)


def demo_lines(results: Json) -> list[str]:
    lines = [
        "The grids and the spectrum are stand-ins that ship with tierra. They are not PICASO models,",
        "and nothing below is a scientific result.",
        "\n== Fit ==",
        *fit_lines(results["fit"]),
        f"Known truth: log_metallicity = {results['truth']['log_metallicity']}",
        "\n== Protocol ==",
        *protocol_lines(results["protocol"]),
    ]
    for name, report in results["audits"].items():
        lines += [
            f"\n== Audit: {name} ==",
            *([f"Rejected: {report['rejected']}"] if "rejected" in report else audit_lines(report)),
        ]
    return lines


REPORT_LINES: dict[str, Callable[[Any], list[str]]] = {
    "protocol": protocol_lines,
    "audit": audit_lines,
    "fit": fit_lines,
}
