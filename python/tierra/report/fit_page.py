"""A fit's report as one self-contained HTML page."""

import base64
from collections.abc import Iterable, Sequence
from html import escape

from tierra.arrays import Json
from tierra.report import words
from tierra.report.fit_tables import category_text, parameter_rows

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2530; max-width: 60rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: anywhere; background: white }
h1 { font-size: 1.5rem } h2 { font-size: 1.2rem; margin-top: 2.2rem; border-bottom: 1px solid #d5dbe2 }
.verdict { border-left: 6px solid #0a7d55; background: #f1f8f5; padding: .2rem 1rem }
.abstain { border-color: #c25e00; background: #fdf5ec }
.scroll { overflow-x: auto } table { border-collapse: collapse; font-size: .9rem; overflow-wrap: normal }
td:nth-child(2), th { white-space: nowrap } td:first-child { max-width: 16rem; overflow-wrap: break-word }
th, td { text-align: left; padding: .2rem 1rem .2rem 0; border-bottom: 1px solid #e6eaef }
figure { margin: 1rem 0 } img { max-width: 100%; max-height: 50rem }
figcaption, small { color: #55616e; font-size: .9rem }
"""
_CAPTIONS = {
    "spectrum": (
        "The data, with the segments' offsets removed, and the most probable grid's posterior band. "
        "Residuals are from the best model."
    ),
    "corner": (
        "The posterior of the axes and the main nuisances. Contours hold 68% and 95%; dashed lines "
        "mark the median and interval."
    ),
    "self_test": (
        "Models held out of the interpolation, with this spectrum's bins and errors. The "
        "observed depths play no part."
    ),
    "influence": (
        "How the target's mean moves when one bin is left out. Bins with a Pareto k above 0.7 are too "
        "influential to estimate so."
    ),
    "comparison": "The target under each grid, and with each data set dropped.",
}


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    body = "".join(f"<tr>{''.join(_tag('td', cell) for cell in row)}</tr>" for row in rows)
    return (
        "<div "
        f'class="scroll"><table><tr>{"".join(_tag("th", cell) for cell in header)}</tr>{body}</table></div>'
    )


def _figure(name: str, figures: dict[str, bytes]) -> str:
    if name not in figures:
        return ""
    source = base64.b64encode(figures[name]).decode()
    return (
        f'<figure><img alt="{name} figure" '
        f'src="data:image/png;base64,{source}">{_tag("figcaption", _CAPTIONS[name])}</figure>'
    )


def _verdict(record: Json) -> str:
    reasons = "".join(
        f"<li>{escape(words.REASONS[reason][0])} <i>Remedy:</i> {escape(words.REASONS[reason][1])} "
        f"<small>{reason}</small></li>"
        for reason in record["reasons"]
    )
    detail = f"<ul>{reasons}</ul>" if reasons else _tag("p", words.CONDITION)
    summary = f"<p>{_tag('b', words.headline(record))}</p>{_tag('p', 'Decision: ' + record['decision'])}"
    return f'<div class="verdict {"abstain" * bool(reasons)}">{summary}{detail}</div>'


def _parameters(record: Json, name: str, grid: Json) -> str:
    rows = [
        [
            key,
            category_text(row) if "probabilities" in row else words.interval_text(row, "median"),
            row["unit"],
            row["prior"],
            f"{row['effective_samples']:.0f}",
            f"{row['r_hat']:.3f}",
        ]
        for key, row in parameter_rows(record, grid)
    ]
    best = grid["best_model"]
    band = grid["band"]
    notes = [f"{words.fit_quality(grid)}."]
    notes += [
        "Offsets in ppm: "
        + "; ".join(f"{segment} {offset:+.0f}" for segment, offset in best["offsets_ppm"].items())
        + "."
    ]
    if band and band["probability"] > 0.75:
        notes.append(
            f"A band that the grid lacks, near {band['centre_um']:.2f} micron, has probability "
            f"{band['probability']:.2f}."
        )
    notes += [f"{key} is {value}." for key, value in grid["fixed"].items()]
    header = ["Parameter", f"Median [{record['level'] * 100:g}% interval]", "Unit", "Prior", "ESS", "R-hat"]
    return _tag("h3", name) + _table(header, rows) + _tag("p", " ".join(notes))


def _evidence(record: Json) -> str:
    flat = record["flat_log_evidence"]
    rows = [
        [
            name,
            words.interval_text(grid),
            f"{grid['log_evidence'] - flat:.2f} ± {grid['log_evidence_error']:.2f}",
            f"{grid['weight']:.3f}",
            ", ".join(grid["reasons"]) or grid["decision"],
        ]
        for name, grid in record["grids"].items()
    ]
    table = _table(
        ["Grid", record["target"], "ln(Z / flat line)", "Weight", "Decision"],
        [*rows, ["flat line", "", "0", "", ""]],
    )
    return table + (_tag("p", words.disagreement_text(record)) if len(rows) > 1 else "")


def _influence(record: Json) -> str:
    loo = next(iter(record["grids"].values()))["leave_one_out"]
    text = (
        f"Leave-one-out log predictive density {loo['elpd']:.1f}; largest Pareto k "
        f"{loo['largest_pareto_k']:.2f}; bins above 0.7: {loo['unreliable_bins']}."
    )
    rows = [
        [
            f"the bin at {row['wavelength_um']:.3f} micron",
            f"{row['target_shift']:+.3f}",
            f"k = {row['pareto_k']:.2f}",
        ]
        for row in loo["most_influential"]
    ]
    dropped = [
        [name, f"{found['shift']:+.3f}", words.interval_text(found)]
        for name, found in record["without"].items()
    ]
    return _tag("p", text) + _table(["Without", "Target moves by", ""], dropped + rows)


def _provenance(record: Json) -> str:
    items = [item for group in record["inputs"].values() for item in group]
    lines = [
        f"{item.get('path', item.get('name'))}: {item.get('reading', item.get('kind', ''))}" for item in items
    ]
    digests = [f"SHA-256 {item.get('sha256', item.get('data_sha256'))}" for item in items]
    listing = "".join(
        f"<li>{escape(line)}<br>{_tag('small', digest)}</li>"
        for line, digest in zip(lines, digests, strict=True)
    )
    settings = "; ".join(f"{key} {value}" for key, value in (record["settings"] | record["versions"]).items())
    return f"<ul>{listing}</ul><p>{_tag('small', settings)}</p>"


def page(record: Json, figures: dict[str, bytes]) -> str:
    title = "tierra fit of " + ", ".join(item["name"] for item in record["inputs"]["spectra"])
    grids = record["grids"].items()
    sections = {
        "Parameters": "".join(_parameters(record, name, grid) for name, grid in grids)
        + _figure("corner", figures),
        "Evidence": _evidence(record) + _figure("comparison", figures),
        "Self-test": "".join(
            _tag("p", f"{name}: {words.self_test_text(grid['self_test'])}.") for name, grid in grids
        )
        + _figure("self_test", figures),
        "What drives the answer": _influence(record) + _figure("influence", figures),
        "Inputs and settings": _provenance(record),
    }
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><meta name="viewport" '
        'content="width=device-width, initial-scale=1">'
        f"{_tag('title', title)}<style>{_STYLE}</style></head>\n"
        f"<body>{_tag('h1', title)}{_verdict(record)}{_figure('spectrum', figures)}\n"
        + "\n".join(_tag("h2", name) + content for name, content in sections.items())
        + "</body></html>\n"
    )
