"""The problem of an atmosphere, with the chemistry that a question needs."""

from typing import cast

from tierra.atmosphere.model import Atmosphere
from tierra.axis_names import METALLICITY
from tierra.errors import InputError
from tierra.fitting.inputs.data import Spectra, require_possible_bins
from tierra.fitting.inputs.problem import Problem, problems_of, segmented
from tierra.fitting.settings import Settings
from tierra.fitting.sources.atmosphere import AtmosphereSource
from tierra.fitting.trust.misfit import wrong_depths


def require_atmosphere(given: object) -> None:
    if not isinstance(given, Atmosphere):
        raise InputError(f"this needs a tierra.Atmosphere, not {given!r:.60}; for grids there is compare")


def problem_of(air: Atmosphere, spectrum: Spectra, settings: Settings) -> Problem:
    """The target and what concerns only it play no part. Nor does a prior for what this chemistry lacks."""
    require_possible_bins(spectrum)
    given_error = 0.0 if settings.model_error == 0 else None
    settings = settings.replace(target=METALLICITY, maximum_width=None, model_error=given_error)
    data, settings = segmented(spectrum, settings)
    [problem] = problems_of([AtmosphereSource(air, data, settings)], settings)
    if ratios := wrong_depths(problem, data.depth):
        raise InputError(
            f"the transit depth is {ratios[0]:.2g} times what the planet's and the star's radii give; check "
            "those and the depth's unit"
        )
    return problem


def with_settings(problem: Problem, settings: Settings) -> Problem:
    """Return the same source with other terms."""
    [changed] = problems_of([problem.source], settings)
    return changed


def source_of(problem: Problem) -> AtmosphereSource:
    return cast(AtmosphereSource, problem.source)
