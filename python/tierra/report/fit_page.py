"""A fit's report as one self-contained HTML page."""

import base64
from importlib.resources import files

import jinja2

from tierra.fitting.diagnostics.leave_one_out import RELIABLE_K
from tierra.fitting.record import FitRecord
from tierra.fitting.results import Comparison, Fit, fits_of
from tierra.report import words
from tierra.report.quantities import quantities


def page(record: FitRecord, result: Fit | Comparison, figures: dict[str, bytes]) -> str:
    """`figures` holds PNG files by name. The template escapes every value."""
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    template = files("tierra.report").joinpath("fit_page.html.jinja").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        record=record,
        figures={name: base64.b64encode(content).decode() for name, content in figures.items()},
        quantities={fit.name: quantities(fit) for fit in fits_of(result)},
        words=words,
        reliable_k=RELIABLE_K,
    )
