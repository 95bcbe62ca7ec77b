"""The pieces of a LaTeX table of three columns."""

from tierra.prose import escaped
from tierra.report.quantities import Quoted


def value_of(value: Quoted) -> str:
    return f"${value.mathematics}$" if value.mathematics else escaped(value.text)


def row(*cells: str) -> str:
    return " & ".join(cells) + r" \\"


def heading(title: str) -> list[str]:
    return [r"\hline", rf"\multicolumn{{3}}{{@{{}}l}}{{{escaped(title)}}} \\"]
