"""A fit's report as one self-contained HTML page."""

import base64
from importlib.resources import files

import jinja2

from tierra.arrays import Json
from tierra.fitting.findings.gathered import Findings
from tierra.fitting.posterior.leave_one_out import RELIABLE_K
from tierra.fitting.results import Verdict
from tierra.report import finding_words, fit_words, words
from tierra.report.quantities import in_bar, quantities, quoted


def page(
    result: Verdict, findings: Findings | None, figures: dict[str, bytes], inputs: Json, environment: Json
) -> str:
    """`figures` holds PNG files by name. The template escapes every value."""
    templates = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    template = files("tierra.report").joinpath("fit_page.html.jinja").read_text(encoding="utf-8")
    return templates.from_string(template).render(
        result=result,
        findings=findings,
        found=finding_words,
        inputs=inputs,
        environment=environment,
        quoted=quoted,
        reasons=words.REASONS,
        figures={name: base64.b64encode(content).decode() for name, content in figures.items()},
        quantities={fit.name: quantities(fit) for fit in result.ranked},
        words=fit_words,
        in_bar=in_bar,
        reliable_k=RELIABLE_K,
    )
