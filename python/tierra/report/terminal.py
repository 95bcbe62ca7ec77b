"""What the commands print."""

from collections.abc import Sequence
from pathlib import Path

from tierra.arrays import Json
from tierra.report import words

_LISTED = 10


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in rows
    ]


def decision_lines(decision: str, reasons: list[str]) -> list[str]:
    lines = [f"Decision: {decision}"]
    for reason in reasons:
        explanation = words.REASONS[reason]
        lines += [f"  {reason}: {explanation.meaning}", f"    Remedy: {explanation.remedy}"]
    return lines


def input_lines(inputs: Json) -> list[str]:
    spectra = [
        f"{item['name']}: {item['reading']}; {item['bins_fitted']} bins fitted" for item in inputs["spectra"]
    ]
    grids = [
        f"{Path(item['path']).name}: {item['models']} models ({item['kind']})" for item in inputs["grids"]
    ]
    return spectra + grids


def audit_lines(report: Json) -> list[str]:
    seen = report["observation"]
    calibration = report["score_calibration"]
    counts = calibration["validation"]
    covered = words.proportion(
        counts["accepted_covered"], counts["accepted"], counts["accepted_coverage_wilson95"]
    )
    return [
        *decision_lines(report["decision"], report["reasons"]),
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


def demo_lines(results: Json, atmosphere_lines: list[str], fit_lines: list[str]) -> list[str]:
    truths = [f"{name} = {value:g}" for name, value in results["atmosphere_truth"].items()]
    lines = [
        "The opacities, the grids and the spectra are stand-ins. They are not line lists or PICASO models,",
        "and nothing below is a scientific result.",
        "\n== Fit of an atmosphere ==",
        *input_lines(results["atmosphere"]["inputs"]),
        *atmosphere_lines,
        f"Known truth: {', '.join(truths)}",
        "\n== Fit of a grid ==",
        *input_lines(results["fit"]["inputs"]),
        *fit_lines,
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
