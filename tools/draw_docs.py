"""Redraw the manual's figures from the embedded example: `python tools/draw_docs.py`."""

from pathlib import Path

import tierra
from tierra.report.drawing import COLOURS, TWO_COLUMNS, new_figure, save

DOCS = Path(__file__).parents[1] / "docs"
CHANGES = {
    "log_metallicity": (0.5, 1.2, 1.9),
    "feature_scale": (0.7, 1.0, 1.3),
    "cloud_level": (-14, -1, 1),
}

grid = tierra.read_grid(tierra.example.EQUILIBRIUM)
spectrum = tierra.read_spectrum(tierra.example.SPECTRUM, name="Simulated PRISM")
result = tierra.fit(grid, spectrum)
save(result.plot(), DOCS / "example-fit.png")
forecast = tierra.forecast(grid, spectrum, {"log_metallicity": 1.0}, [1, 2, 4, 8])
save(forecast.plot(), DOCS / "example-forecast.png")

with new_figure((TWO_COLUMNS, 2.4), DOCS / "terms.png") as figure:
    for axes, (name, values) in zip(figure.subplots(1, 3, sharey=True), CHANGES.items(), strict=True):
        for value, colour in zip(values, COLOURS, strict=False):
            model = result.model_at(**{"cloud_level": -14, "feature_scale": 1, name: value})
            depth = (model.depth - model.depth.mean()) * 1e6
            axes.plot(model.wavelength, depth, color=colour, lw=1, label=f"{value:g}")
        axes.set(title=name, xlabel="Wavelength (µm)")
        axes.legend(loc="upper left", ncols=3, columnspacing=0.8, handlelength=1)
    figure.axes[0].set(ylabel="Depth about its mean (ppm)", ylim=(None, 1800))
