"""From binned grids and settings to what their models are built of. No observed depth enters here."""

from dataclasses import dataclass

import numpy as np

from tierra.errors import InputError
from tierra.fitting.algebra import spread_sample
from tierra.fitting.binned import BinnedGrid
from tierra.fitting.data import Data
from tierra.fitting.emulator.compression import Compressed, compress
from tierra.fitting.settings import Settings
from tierra.fitting.terms.base import ActiveTerm, Context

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


def _context(grids: list[BinnedGrid], data: Data, settings: Settings) -> Context:
    samples = [grid.spectra[spread_sample(len(grid.spectra), _SAMPLED_MODELS)] for grid in grids]
    centred = [sample - sample.mean(axis=1, keepdims=True) for sample in samples]
    size = float(np.mean([np.median(rows.std(axis=1)) for rows in centred]))
    size = max(size, _SMALLEST_FEATURE_IN_ERRORS * float(np.median(data.sigma)))
    return Context(data, centred, size, grids[0].shift_reach, settings.star)


def problems_of(grids: list[BinnedGrid], data: Data, settings: Settings) -> list[Problem]:
    """Return each grid's problem. Rival grids share their terms, and so their nuisances' priors."""
    context = _context(grids, data, settings)
    terms = [ActiveTerm(term, term.parameters(context), term.arrays(context)) for term in settings.terms]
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
        raise InputError(
            f"there is a prior for {min(unknown)!r}, but the parameters that are switched on are {names}"
        )
