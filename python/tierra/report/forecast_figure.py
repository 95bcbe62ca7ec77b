"""A forecast's figure."""

import numpy as np
from matplotlib.figure import Figure

from tierra.fitting.forecasting import Forecast
from tierra.prose import symbol
from tierra.report.drawing import COLOURS, ONE_COLUMN, label, new_figure


def forecast_figure(found: Forecast) -> Figure:
    order = np.argsort(found.transits)
    transits = found.transits[order]
    width = found.width[order]
    name = f"${symbol(found.target)}$" if symbol(found.target) else label(found.target)
    with new_figure((ONE_COLUMN, 3.6)) as figure:
        top, bottom = figure.subplots(2, sharex=True, height_ratios=[2.5, 1])
        top.fill_between(
            transits, *found.width_range[:, order], color=COLOURS[0], alpha=0.2, lw=0, label="68% of planets"
        )
        top.plot(transits, width, "o-", ms=4, color=COLOURS[0], label="median")
        top.plot(transits, width[0] * np.sqrt(transits[0] / transits), ":", color="0.3", label="noise alone")
        top.axhline(found.floor, color=COLOURS[1], ls="--", lw=1, label="floor")
        top.set(ylabel=f"Width of the {found.level:.0%}\ninterval of {name}", ylim=(0, None))
        bottom.plot(transits, found.coverage[order], "o-", ms=3, color="black", label="cover")
        bottom.plot(transits, found.accepted[order], "s--", ms=3, color=COLOURS[2], label="accepted")
        bottom.set(xscale="log", xlabel="Transits", ylabel="Share", ylim=(0, 1.1))
        bottom.set_xticks(transits, [f"{count:g}" for count in transits])
        bottom.minorticks_off()
        figure.legend(*top.get_legend_handles_labels(), loc="outside upper center", ncols=2)
        bottom.legend(loc="lower left", ncols=2)
    return figure
