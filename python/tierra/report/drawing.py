"""What every figure shares. No global Matplotlib state is touched."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from tierra.errors import InputError

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
DEPTH_LABEL = "Transit depth (ppm)"
_FORMATS = (".png", ".pdf", ".svg")
_STYLE: Any = {
    # Users' names may hold dollar signs, which are not mathematics.
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "font.size": 9,
    "pdf.fonttype": 42,
    "legend.frameon": False,
    "xtick.direction": "in",
    "ytick.direction": "in",
}


@contextmanager
def new_figure(
    size: tuple[float, float], *paths: Path, layout: Literal["constrained"] | None = "constrained"
) -> Iterator[Figure]:
    """Yield a figure, and then save it to each path."""
    if any(path.suffix.lower() not in _FORMATS for path in paths):
        raise InputError(f"a figure's name must end in one of {', '.join(_FORMATS)}")
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
        figure = Figure(figsize=size, dpi=150, layout=layout)
        yield figure
        for path in paths:
            figure.savefig(path)
            figure.set_layout_engine("none")


def label(text: str, length: int = 40) -> str:
    """Shorten a user's name. A legend would drop one that starts with an underscore."""
    text = "".join(character if character.isprintable() else "?" for character in text)
    text = text if len(text) <= length else f"{text[: length // 2 - 1]}…{text[-length // 2 :]}"
    return f" {text}" if text.startswith("_") else text


def wavelength_axis(axes: Axes, low: float, high: float) -> None:
    axes.set_xlabel("Wavelength (µm)")
    if high > 3 * low:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 4, 5, 7)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlim(low, high)
