"""From binned grids and settings to what their models are built of. No observed depth enters here."""

import re
from dataclasses import dataclass

import numpy as np

from tierra.errors import InputError
from tierra.fitting.algebra import spread_sample
from tierra.fitting.binned import BinnedGrid
from tierra.fitting.data import Data, Spectra, checked_spectra
from tierra.fitting.emulator.compression import Compressed, compress
from tierra.fitting.segments import Layout, find_segment, layout_of, segment_labels
from tierra.fitting.settings import Settings
from tierra.fitting.terms.base import ActiveTerm, Context
from tierra.fitting.terms.offsets import Offsets

_SAMPLED_MODELS = 400
# Keeps the priors of a featureless grid from having no width.
_SMALLEST_FEATURE_IN_ERRORS = 1e-3


@dataclass(frozen=True)
class Problem:
    """What all fits of one grid on one set of bins and errors share."""

    data: Data
    settings: Settings
    grid: BinnedGrid
    compressed: Compressed
    terms: list[ActiveTerm]
    feature_size: float


def segmented(spectrum: Spectra, settings: Settings) -> tuple[Data, Settings]:
    """Join the spectra and find their segments. In the settings, priors then name segments in full."""
    spectra = checked_spectra(spectrum)
    labels = segment_labels(spectra, gaps=settings.gap_offsets, splits=settings.split)
    priors = {}
    with_priors = []
    for name, prior in settings.priors.items():
        if match := re.fullmatch(r"offset\[(.+)\]", name):
            with_priors.append(find_segment(match[1], Layout(labels).segments))
            name = f"offset[{with_priors[-1]}]"
        priors[name] = prior
    return Data(spectra, layout_of(labels, settings.tie, with_priors)), settings.replace(priors=priors)


def _context(grids: list[BinnedGrid], data: Data, settings: Settings) -> Context:
    samples = [grid.spectra[spread_sample(len(grid.spectra), _SAMPLED_MODELS)] for grid in grids]
    centred = [sample - sample.mean(axis=1, keepdims=True) for sample in samples]
    size = float(np.mean([np.median(rows.std(axis=1)) for rows in centred]))
    size = max(size, _SMALLEST_FEATURE_IN_ERRORS * float(np.median(data.sigma)))
    return Context(
        data,
        centred,
        size,
        grids[0].shift_reach,
        settings.star,
        grids[0].source.planet,
        settings.discrepancy_length,
    )


def problems_of(grids: list[BinnedGrid], data: Data, settings: Settings) -> list[Problem]:
    """Return each grid's problem. These grids share their terms, and so their nuisances' priors."""
    context = _context(grids, data, settings)
    wanted = [*settings.terms, Offsets()] if data.layout.with_priors else settings.terms
    terms = [ActiveTerm(term, term.parameters(context), term.arrays(context)) for term in wanted]
    return [
        Problem(
            data, settings, grid, compress(grid.shifted, grid.shift_reach, data), terms, context.feature_size
        )
        for grid in grids
    ]


def check_names(problems: list[Problem]) -> None:
    """Refuse an axis with a nuisance's name, and a prior for a parameter that no grid's model has."""
    nuisances = [parameter for problem in problems for term in problem.terms for parameter in term.parameters]
    families = {parameter.family for parameter in nuisances}
    for problem in problems:
        if taken := problem.grid.axes.keys() & families:
            raise InputError(
                f"{problem.grid.name}: the axis {min(taken)!r} has the name of a nuisance; rename it"
            )
    axes = [name for problem in problems for name in problem.grid.axes]
    names = list(dict.fromkeys(axes + [parameter.name for parameter in nuisances]))
    if unknown := problems[0].settings.priors.keys() - {*names, *families}:
        if "offset" in unknown:
            raise InputError("a prior for an offset must name its segment, as in offset[2]")
        raise InputError(
            f"there is a prior for {min(unknown)!r}, but the parameters that are switched on are {names}"
        )
