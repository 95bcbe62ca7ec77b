"""`tierra grid`: a grid for a planet, computed or rescaled."""

from collections.abc import Mapping
from concurrent.futures import Executor
from pathlib import Path

from numpy.typing import ArrayLike

from tierra.arrays import PathLike
from tierra.cache import entry_for
from tierra.errors import InputError
from tierra.forward.computing import ForwardModel, Journal, computed
from tierra.forward.nodes import Description, checked_axes, description_of
from tierra.forward.petitradtrans import PetitRadtrans
from tierra.grid import Grid
from tierra.io.stored.checkpoints import CachedNodes, Checkpoint
from tierra.tasks import single_threaded_blas


def _journal(model: ForwardModel, description: Description, checkpoint: PathLike | None) -> Journal:
    """Nothing shows that another's callable is unchanged, nor a subclass: their helpers are out of sight."""
    if checkpoint is not None:
        return Checkpoint(Path(checkpoint), description.digest)
    if type(model) is PetitRadtrans:
        return CachedNodes(entry_for(["nodes", description.digest]))
    return CachedNodes(None)


def compute_grid(
    model: ForwardModel,
    axes: Mapping[str, ArrayLike] | None = None,
    executor: Executor | None = None,
    *,
    checkpoint: PathLike | None = None,
) -> Grid:
    """Compute a model at every combination of the axes' values, on all of this machine's cores.

    The nodes of tierra's own models stay in the cache, so the same call resumes after an interruption or a
    failed write. Any other model resumes only from a `checkpoint`.

    Args:
        model: Any callable `model(**point) -> (wavelength, depth)`, in microns and fractional depths. The
            grid keeps its `planet` if that is a `Planet`, and its `units` and `provenance` if those are
            mappings of plain values.
        axes: Each parameter's values, by its name. By default, the model's own `axes`. An astropy quantity
            reaches the model as a number: in the model's own unit if it has one, and else in its own.
        executor: Runs the model in place of this machine's cores, as a Dask client's `get_executor()` does.
        checkpoint: A file that keeps every finished node. Those that it holds are not computed again, so
            delete it when you change the model.

    Returns:
        The grid. A node at which the model raised, crashed or was not finite is in `.holes`, with the cause.

    Raises:
        InputError: If the axes are malformed, the checkpoint is another model's, or most nodes fail; the
            message then has the model's error.
    """
    if not callable(model):
        raise InputError(
            f"model must be callable, as model(**point) -> (wavelength, depth), not {model!r:.60}"
        )
    given = getattr(model, "axes", None) if axes is None else axes
    description = description_of(model, given)
    checked = checked_axes(given, description.units)
    with single_threaded_blas():
        return computed(model, description, checked, _journal(model, description, checkpoint), executor)
