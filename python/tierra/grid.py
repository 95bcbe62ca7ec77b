"""A grid of model spectra, which are streamed and never all held in memory."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from tierra.arrays import AnyArray, FloatArray, Json, PathLike, in_unit
from tierra.errors import InputError, about, reading
from tierra.kernels import Binner
from tierra.planet import Planet
from tierra.provenance import hash_values
from tierra.shown import Shown
from tierra.tasks import run_tasks

Knots = tuple[FloatArray, FloatArray]
Block = tuple[FloatArray, AnyArray]
"""A wavelength axis in microns, and `depth[models, points]` on it."""

MAX_BINNED_VALUES = 10**9


@dataclass(frozen=True)
class Bins:
    """Where to bin, and through what response."""

    lower: FloatArray
    upper: FloatArray
    shifts: FloatArray = field(default_factory=lambda: np.zeros(1))
    resolving_power: Knots | None = None
    throughput: Knots | None = None

    def fingerprint(self) -> str:
        return hash_values(*(None if part is None else np.asarray(part) for part in vars(self).values()))


class Storage(ABC):
    """Where a grid's spectra are kept. A part can be sent to another process."""

    ids: Sequence[str]

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """Yield every model, in order."""

    @abstractmethod
    def part(self, start: int, stop: int) -> Storage: ...

    @abstractmethod
    def hashes(self) -> Sequence[str]:
        """Return a SHA-256 for each model."""

    def parts(self) -> list[Storage]:
        size = min(128, max(32, len(self.ids) // 16))
        return [self.part(start, start + size) for start in range(0, len(self.ids), size)]

    def concurrency(self) -> Literal["serial", "processes"]:
        return "serial"

    def refresh(self, executor: Executor | None) -> None:  # noqa: B027
        """Catch up with files that have changed since they were read."""

    def codes(self) -> Sequence[Any]:
        """Return what each model says of the code that made it."""
        return [None] * len(self.ids)

    def coverage(self) -> FloatArray:
        found = run_tasks(_coverage_of_part, self.parts(), "reading models", locally=self.concurrency())
        return np.concatenate(list(found))

    def binned(self, bins: list[Bins], executor: Executor | None) -> FloatArray:
        out = np.empty((len(self.ids), bins[0].shifts.size, sum(item.lower.size for item in bins)))
        work = partial(_bin_part, bins)
        start = 0
        for part in run_tasks(work, self.parts(), "binning models", executor, locally=self.concurrency()):
            out[start : start + len(part)] = part
            start += len(part)
        return out


def _bin_part(bins: Sequence[Bins], models: Storage) -> FloatArray:
    axis = np.empty(0)
    binners = []
    done = 0
    results = []
    for wavelength, depth in models.blocks():
        first = f"model {models.ids[done]}"
        if not np.array_equal(wavelength, axis):
            with about(first):
                axis = wavelength
                binners = [Binner(wavelength, **vars(item)) for item in bins]
        with about(first if len(depth) == 1 else f"counting from {first}"):
            results.append(np.concatenate([binner(depth) for binner in binners], axis=-1))
        done += len(depth)
    binned = np.concatenate(results)
    implausible = (np.abs(binned) >= 1).any(axis=(1, 2))
    if implausible.any():
        raise InputError(
            f"model {models.ids[int(np.argmax(implausible))]}: depths must be fractions, below 1"
        )
    return binned


def _coverage_of_part(models: Storage) -> FloatArray:
    rows = []
    for wavelength, depth in models.blocks():
        for finite in np.isfinite(depth):
            usable = wavelength[finite] if finite.any() else np.array([np.nan])
            rows.append((usable.min(), usable.max(), wavelength.size))
    return np.array(rows)


@dataclass(frozen=True)
class ArrayStorage(Storage):
    ids: Sequence[str]
    arrays: Sequence[Block]
    """One block for each model, or one for them all."""

    def blocks(self) -> Iterator[Block]:
        return iter(self.arrays)

    def part(self, start: int, stop: int) -> ArrayStorage:
        if len(self.arrays) > 1:
            return ArrayStorage(self.ids[start:stop], self.arrays[start:stop])
        return ArrayStorage(self.ids[start:stop], [(self.arrays[0][0], self.arrays[0][1][start:stop])])

    def hashes(self) -> list[str]:
        axes = ((hash_values(wavelength), depth) for wavelength, depth in self.arrays)
        return [hash_values(axis, row) for axis, depth in axes for row in depth]


def _blocks_from_arrays(wavelength: Any, depth: Any) -> list[Block]:
    if wavelength is None or depth is None:
        raise InputError("a grid needs wavelength and depth")
    shared = np.ndim(wavelength) == 0 or not len(wavelength) or np.ndim(wavelength[0]) == 0
    if not shared and len(wavelength) != len(depth):
        raise InputError(f"there are {len(wavelength)} wavelength axes for {len(depth)} models")
    blocks = []
    for axis, values in [(wavelength, depth)] if shared else zip(wavelength, depth, strict=True):
        axis = in_unit("wavelength", axis, "micron")
        values = np.atleast_2d(in_unit("depth", values, ""))
        if axis.ndim != 1 or values.shape[1:] != axis.shape:
            raise InputError(f"depth has shape {values.shape}, but needs [models, {axis.size} wavelengths]")
        blocks.append((axis, values))
    return blocks


def _checked_parameter(name: str, given: Any, count: int) -> AnyArray:
    with about(f"parameter {name}"), reading("an array"):
        values = np.asarray(given)
    if values.shape != (count,):
        raise InputError(f"parameter {name} has shape {values.shape}, but there are {count} models")
    if values.dtype.kind not in "fiu":
        return values.astype(str)
    if not np.isfinite(values).all():
        raise InputError(f"parameter {name} is not finite for model {np.argmin(np.isfinite(values))}")
    return values.astype(np.float64) + 0.0


class Grid(Shown):
    """Model spectra with their parameters. `read_grid` makes one from files.

    `.parameters` holds the axes, which are the parameters that vary, and `.fixed` the rest. A lone model
    keeps them all in `.parameters`.

    Args:
        parameters: For each name, one value for each model. Text makes an axis categorical.
        wavelength: Microns or an astropy quantity: one axis, or one for each model.
        depth: Fractional transit depths, `[models, points]`.
        name: What reports call it.
        units: The parameters' units, by name.
        planet: The planet that the models are for, if it is known.
        provenance: How they were made, as JSON values, which `write` keeps.
        holes: Why each model that was left out is unusable, by its name.
        models: For readers: where the spectra are kept, in place of `wavelength` and `depth`.
        reading: For readers: how the files were understood.

    Raises:
        InputError: If the shapes disagree, or a parameter is not finite.
    """

    def __init__(
        self,
        parameters: Mapping[str, ArrayLike],
        wavelength: ArrayLike | Sequence[ArrayLike] | None = None,
        depth: ArrayLike | Sequence[ArrayLike] | None = None,
        *,
        name: str = "grid",
        units: Mapping[str, str] | None = None,
        planet: Planet | None = None,
        provenance: Json | None = None,
        holes: Mapping[str, str] | None = None,
        models: Storage | None = None,
        reading: Json | None = None,
    ) -> None:
        if models is None:
            blocks = _blocks_from_arrays(wavelength, depth)
            models = ArrayStorage([str(i) for i in range(sum(len(block[1]) for block in blocks))], blocks)
        if not models.ids:
            raise InputError("a grid needs at least one model")
        self.name = name
        self.planet = planet
        self.provenance = dict(provenance or {})
        self.holes = dict(holes or {})
        self.models = models
        self.units = dict(units or {})
        self.reading = reading
        self.parameters: dict[str, AnyArray] = {}
        self.fixed: Json = {}
        for key, given in parameters.items():
            if (unit := getattr(given, "unit", None)) is not None and str(unit):
                given = in_unit(f"parameter {key}", given, self.units.setdefault(key, str(unit)))
            values = _checked_parameter(key, given, len(self))
            if len(self) == 1 or (values != values[0]).any():
                self.parameters[str(key)] = values
            else:
                self.fixed[str(key)] = values[0].item()

    def __len__(self) -> int:
        return len(self.models.ids)

    def __repr__(self) -> str:
        if len(self) == 1:
            return f"<Grid {self.name}: one model>"
        return f"<Grid {self.name}: {len(self)} models over {', '.join(self.parameters)}>"

    @property
    def ids(self) -> Sequence[str]:
        """Each model's name, in the order of `parameters`."""
        return self.models.ids

    def fingerprint(self) -> str:
        """Return a SHA-256 of every model and its parameters."""
        return hash_values(list(self.models.hashes()), list(self.parameters), *self.parameters.values())

    def model(self, index: int) -> tuple[FloatArray, FloatArray]:
        """Return one model's wavelength and depth, as stored."""
        index = range(len(self))[index]
        self.models.refresh(None)
        wavelength, depth = next(self.models.part(index, index + 1).blocks())
        return wavelength, depth[0].astype(np.float64)

    def rescaled(self, planet: Planet, source: Planet | None = None) -> Grid:
        """Return the grid for another planet. Each wavelength keeps its geopotential, GM (1 / R - 1 / r).

        Args:
            planet: The planet to rescale to.
            source: The planet that the models are for, if their files do not say. A `gravity` among the
                parameters, in m/s2, takes the place of its mass.

        Returns:
            The same models and axes, in which the chemistry is still that of their own temperature.

        Raises:
            InputError: If the source is unknown or does not match the depths, or `planet` is far cooler or
                hotter than any model.
        """
        from tierra.forward.rescaling import rescaled

        with about(self.name):
            return rescaled(self, planet, source)

    def write(self, path: PathLike) -> None:
        """Write a netCDF cube that `read_grid` and xarray open, with the planet, provenance and holes.

        Args:
            path: A new file.

        Raises:
            InputError: If `path` exists, or the models are scattered and not on a lattice.
        """
        from tierra.io.outputs import new_file
        from tierra.io.stored.cubes import write_cube

        with new_file(path) as staged:
            write_cube(self, staged)

    def binned(self, *bins: Bins, executor: Executor | None = None) -> FloatArray:
        """Return `[models, shifts, bins]`, with several sets of bins joined along the last axis."""
        count = len(self) * bins[0].shifts.size * sum(item.lower.size for item in bins)
        if count > MAX_BINNED_VALUES:
            raise InputError(
                f"the binned grid would hold {count:,} values, above the limit of {MAX_BINNED_VALUES:,}; "
                "use fewer bins or models"
            )
        self.models.refresh(executor)
        return self.models.binned(list(bins), executor)

    @cached_property
    def coverage(self) -> FloatArray:
        """For each model: its shortest and longest wavelength with a finite depth, and its point count."""
        self.models.refresh(None)
        return self.models.coverage()
