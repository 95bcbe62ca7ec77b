"""From what a user gives to `fit`, to sources. Nothing after this asks which kind it has."""

from collections.abc import Sequence
from concurrent.futures import Executor

from tierra.atmosphere.model import Atmosphere
from tierra.errors import InputError
from tierra.fitting.inputs.data import Data
from tierra.fitting.inputs.segments import distinct_names
from tierra.fitting.settings import Settings
from tierra.fitting.sources.atmosphere import AtmosphereSource
from tierra.fitting.sources.base import Source
from tierra.fitting.sources.binned import bin_grid
from tierra.fitting.sources.grid import GridSource
from tierra.fitting.terms import TERMS
from tierra.grid import Grid

type Models = Atmosphere | Grid | type[Source]

_REQUIRED = ("name", "parameters", "step", "baseline", "words")


def _checked(source: Source) -> Source:
    """Of a source that a user wrote."""
    kind = type(source).__name__
    if unset := [name for name in _REQUIRED if not hasattr(source, name)]:
        raise InputError(f"the source {kind} does not set {', '.join(unset)}")
    if unknown := set(source.optional_terms) - {term.name for term in TERMS}:
        raise InputError(f"the source {kind} names a term {min(unknown)!r}, which does not exist")
    return source


def _source_of(models: Models, data: Data, settings: Settings, executor: Executor | None) -> Source:
    if isinstance(models, Atmosphere):
        return AtmosphereSource(models, data, settings)
    if isinstance(models, Grid):
        return GridSource(bin_grid(models, data, settings, executor), data, settings)
    if isinstance(models, type) and issubclass(models, Source):
        return _checked(models(data))
    raise InputError("the models must be a tierra.Atmosphere or a tierra.Grid, as read_grid returns")


def sources_of(
    models: Sequence[Models], data: Data, settings: Settings, executor: Executor | None
) -> list[Source]:
    if not models:
        raise InputError("a fit needs an atmosphere or a grid")
    sources = [_source_of(item, data, settings, executor) for item in models]
    for source, name in zip(sources, distinct_names([source.name for source in sources]), strict=True):
        source.name = name
    return sources
