"""What every figure shares. No global Matplotlib state is touched."""

import io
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

# Okabe and Ito's colours, and then Paul Tol's, which readers with colour blindness can tell apart.
COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#332288",
    "#882255",
    "#999933",
    "#777777",
)
# In inches, as the astronomical journals print them.
ONE_COLUMN = 3.4
TWO_COLUMNS = 7.1
DEPTH_LABEL = "Transit depth (ppm)"
_FORMATS = (".png", ".pdf", ".svg")
_STYLE: Any = {
    "text.parse_math": True,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "font.size": 8,
    "legend.fontsize": 7.5,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "pdf.fonttype": 42,
    "legend.frameon": False,
    "xtick.direction": "in",
    "ytick.direction": "in",
}


class _NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows a plain figure only once pyplot has been used."""
        stream = io.BytesIO()
        self.savefig(stream, format="png")
        return stream.getvalue()


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
        yield


def save(figure: Figure, *paths: Path) -> None:
    if any(path.suffix.lower() not in _FORMATS for path in paths):
        raise InputError(f"a figure's name must end in one of {', '.join(_FORMATS)}")
    with _styled():
        for path in paths:
            quickly: Any = {"pil_kwargs": {"compress_level": 3}} if path.suffix.lower() == ".png" else {}
            figure.savefig(path, **quickly)
            # The layout is found once. With an engine, even "none", each file would be drawn twice.
            figure.set_layout_engine(None)


@contextmanager
def new_figure(
    size: tuple[float, float], *paths: Path, layout: Literal["constrained"] | None = "constrained"
) -> Iterator[Figure]:
    """Yield a figure, and then save it to each path."""
    with _styled():
        figure = _NotebookFigure(figsize=size, dpi=150, layout=layout)
        yield figure
    save(figure, *paths)


def label(text: str, length: int = 40) -> str:
    """Shorten a user's name, in which no dollar starts mathematics. A legend drops a leading underscore."""
    text = "".join(character if character.isprintable() else "?" for character in text)
    text = text if len(text) <= length else f"{text[: length // 2 - 1]}…{text[-length // 2 :]}"
    text = text.replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def wavelength_axis(axes: Axes, low: float, high: float) -> None:
    axes.set_xlabel("Wavelength (µm)")
    if high > 3 * low:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 4, 5, 7)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlim(low, high)
