"""`tierra grid`: a grid for a planet, computed or rescaled."""

import inspect
from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any

from numpy.typing import ArrayLike

from tierra.errors import InputError
from tierra.forward.computing import ForwardModel, checked_axes, computed
from tierra.grid import Grid
from tierra.io.grids.journal import CacheJournal
from tierra.provenance import hash_values
from tierra.tasks import single_threaded_blas


def _identity(model: ForwardModel) -> Any:
    """Return what tells this model from another, as far as that can be seen without calling it."""
    if hasattr(model, "provenance"):
        return hash_values(model.provenance)
    function = model if inspect.isroutine(model) else type(model).__call__
    code = getattr(function, "__code__", None)
    constants = [value for value in code.co_consts if not inspect.iscode(value)] if code else []
    return [getattr(function, "__qualname__", ""), code and code.co_code.hex(), repr(constants)]


def compute_grid(
    model: ForwardModel, axes: Mapping[str, ArrayLike] | None = None, executor: Executor | None = None
) -> Grid:
    """Compute a model at every combination of the axes' values, on all of this machine's cores.

    Finished nodes are kept in the cache, so the same call resumes after an interruption.

    Args:
        model: Any callable `model(**point) -> (wavelength, depth)`, in microns and fractional depths. If it
            has `planet`, `units` or `provenance` attributes, the grid keeps them.
        axes: Each parameter's values, by its name. By default, the model's own `axes`.
        executor: Runs the model in place of this machine's cores, as a Dask client's `get_executor()` does.

    Returns:
        The grid. A node at which the model raised or was not finite is in `.holes`, with the cause.

    Raises:
        InputError: If the axes are malformed, or most nodes fail; the message has the model's error.
    """
    if not callable(model):
        raise InputError(
            f"model must be callable, as model(**point) -> (wavelength, depth), not {model!r:.60}"
        )
    checked = checked_axes(getattr(model, "axes", None) if axes is None else axes)
    journal = CacheJournal([_identity(model), list(checked.items())])
    with single_threaded_blas():
        grid = computed(model, checked, journal, executor)
    journal.discard()
    return grid
