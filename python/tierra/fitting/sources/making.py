"""From what a user gives to `fit`, to sources. Nothing after this asks which kind it has."""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import TypeAlias

from tierra.errors import InputError
from tierra.fitting.inputs.data import Data
from tierra.fitting.inputs.segments import distinct_names
from tierra.fitting.settings import Settings
from tierra.fitting.sources.base import Source
from tierra.fitting.sources.binned import bin_grid
from tierra.fitting.sources.grid import GridSource
from tierra.grid import Grid

Models: TypeAlias = Grid | type[Source]


def _source_of(models: Models, data: Data, settings: Settings, executor: Executor | None) -> Source:
    if isinstance(models, Grid):
        return GridSource(bin_grid(models, data, settings, executor), data, settings)
    if isinstance(models, type) and issubclass(models, Source):
        return models(data)
    raise InputError("a grid must be a tierra.Grid, as read_grid returns")


def sources_of(
    models: Sequence[Models], data: Data, settings: Settings, executor: Executor | None
) -> list[Source]:
    if not models:
        raise InputError("a fit needs a grid")
    sources = [_source_of(item, data, settings, executor) for item in models]
    for source, name in zip(sources, distinct_names([source.name for source in sources]), strict=True):
        source.name = name
    return sources
