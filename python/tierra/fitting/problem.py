"""From grids, bins and settings to models. No observed depth enters here."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from tierra import _core
from tierra.arrays import AnyArray, FloatArray
from tierra.errors import InputError, about
from tierra.fitting.axes import independent_axes
from tierra.fitting.data import Data, distinct_names
from tierra.fitting.emulator import Compressed, Emulator, compress, spread_sample
from tierra.fitting.model import Forward, Model, stellar_contrast
from tierra.fitting.noise import Discrepancy, build_noise, discrepancy_of
from tierra.fitting.priors import Parameter, apply_priors, nuisance_parameters, slot_names
from tierra.fitting.settings import Normal, Settings
from tierra.grid import Grid
from tierra.lattice import Lattice

# The default shift is half a bin, but coarse bins do not make the wavelengths less certain than this.
_LARGEST_RELATIVE_SHIFT = 0.003
STARTING_NODES = 384
_SHAPE_SAMPLE = 400
_PRIOR_REACH_IN_SD = 4
_ROUNDING = 1e-9


@dataclass(frozen=True)
class BinnedGrid:
    name: str
    axes: dict[str, AnyArray]
    units: dict[str, str]
    spectra: FloatArray
    """Unshifted `[models, bins]`."""
    compressed: Compressed
    followers: list[str]
    """Parameters that vary, but only with the axes."""


def _distinct_models(grid: Grid, axes: dict[str, AnyArray], spectra: FloatArray, data: Data) -> AnyArray:
    keep = np.ones(len(grid), dtype=bool)
    for first, *copies in Lattice(axes, len(grid)).duplicates():
        for copy in copies:
            if np.sum(data.whiten(data.centred(spectra[copy] - spectra[first])) ** 2) > 0.01:
                raise InputError(
                    f"models {grid.ids[first]} and {grid.ids[copy]} are duplicates in every parameter but "
                    "differ in their spectra; remove one, or name the parameter that tells them apart"
                )
            keep[copy] = False
    return keep


def _require_coverage(grid: Grid, data: Data) -> None:
    low = grid.coverage[:, 0].max()
    high = grid.coverage[:, 1].min()
    if data.lower.min() < low or data.upper.max() > high:
        raise InputError(
            f"the data cover {data.lower.min():.5g} to {data.upper.max():.5g} micron, outside the {low:.5g} "
            f"to {high:.5g} of the models. Keep the bins inside with --range "
            f"{low * 1.0001:.5g}:{high * 0.9999:.5g} (in Python, spectrum.between)."
        )


def _room_to_shift(ranges: Sequence[tuple[float, float]], data: Data) -> float:
    room = min(min(data.lower.min() - low, high - data.upper.max()) for low, high in ranges)
    return float(room * (1 - _ROUNDING)) if room > 1e-6 else 0.0


def _shift_bounds(settings: Settings, data: Data, room: float) -> tuple[float, float]:
    """Return the default bound of the shift, and how far the grid must be binned for the user's prior."""
    width = min(float(np.median(spectrum.upper - spectrum.lower)) for spectrum in data.spectra)
    default = (
        min(width / 2, _LARGEST_RELATIVE_SHIFT * float(np.median(data.wavelength)), room)
        if settings.shift
        else 0.0
    )
    prior = settings.priors.get("shift", 0.0)
    if isinstance(prior, Normal):
        prior = abs(prior.mean) + _PRIOR_REACH_IN_SD * prior.sd
    asked = np.abs(prior).max() if np.asarray(prior).dtype.kind in "fi" and np.size(prior) else 0.0
    return default, max(default, min(float(asked), max(2 * width, default), room)) if settings.shift else 0.0


class Problem:
    """What all fits on one set of bins and errors share. Rival grids share their nuisance priors too."""

    def __init__(
        self, grids: Sequence[Grid], data: Data, settings: Settings, executor: Executor | None
    ) -> None:
        if not grids or not all(isinstance(grid, Grid) for grid in grids):
            raise InputError("grid must be a tierra.Grid, as read_grid returns")
        self.data = data
        self.settings = settings
        self.names = distinct_names([grid.name for grid in grids])
        first_axes = [grid.model(0)[0] for grid in grids]
        try:
            self._bin(
                grids, _room_to_shift([(axis.min(), axis.max()) for axis in first_axes], data), executor
            )
        except InputError:
            # Only a failure justifies a pass over every model to learn what they all cover.
            for grid in grids:
                with about(grid.name):
                    _require_coverage(grid, data)
            ranges = [(grid.coverage[:, 0].max(), grid.coverage[:, 1].min()) for grid in grids]
            self._bin(grids, _room_to_shift(ranges, data), executor)
        samples = [grid.spectra[spread_sample(len(grid.spectra), _SHAPE_SAMPLE)] for grid in self.grids]
        self.discrepancy: Discrepancy = discrepancy_of(samples, data)
        self.nuisances = nuisance_parameters(settings, data, self._shifts, self.discrepancy.feature_size)
        self._contrast = stellar_contrast(settings.star, data)
        names = [*dict.fromkeys(name for grid in self.grids for name in grid.axes), *self.nuisances]
        if unknown := settings.priors.keys() - {*names, *(name.partition("[")[0] for name in names)}:
            raise InputError(
                f"there is a prior for {min(unknown)!r}, but the parameters that are switched on are {names}"
            )

    def _bin(self, grids: Sequence[Grid], room: float, executor: Executor | None) -> None:
        self._shifts = _shift_bounds(self.settings, self.data, room)
        bound = self._shifts[1]
        self.grids = []
        for name, grid in zip(self.names, grids, strict=True):
            with about(name):
                axes = independent_axes(grid.parameters, self.settings.target)
                if taken := axes.keys() & {*_core.NUISANCES, "inflation"}:
                    raise InputError(f"the axis {taken.pop()!r} has the name of a nuisance; rename it")
                binned = grid.binned(
                    *self.data.bins(np.array([0.0, -bound, bound] if bound else [0.0])), executor=executor
                )
                keep = _distinct_models(grid, axes, binned[:, 0], self.data)
            binned = binned if keep.all() else binned[keep]
            axes = {key: values[keep] for key, values in axes.items()}
            self.grids.append(
                BinnedGrid(
                    name,
                    axes,
                    grid.units,
                    binned[:, 0].copy(),
                    compress(binned, bound, self.data),
                    [key for key in grid.parameters if key not in axes],
                )
            )

    def assemble(
        self,
        emulator: Emulator,
        basis: Sequence[FloatArray],
        errors: FloatArray,
        parameters: dict[str, Parameter],
    ) -> Model:
        data = self.data
        log_wavelength = np.log(self.data.wavelength)
        forward = Forward(
            emulator.axes,
            emulator.table,
            [len(part) for part in basis],
            np.vstack(basis).T,
            log_wavelength - log_wavelength.mean() if "cloud_level" in parameters else np.empty(0),
            *self._contrast,
        )
        largest = parameters["discrepancy"].high if "discrepancy" in parameters else 0.0
        noise = build_noise(
            data, self.discrepancy, errors, largest, band=self.settings.band and self.settings.discrepancy
        )
        slots = slot_names(list(parameters)[: len(emulator.axes)], data)
        return Model(
            forward,
            noise,
            slots,
            parameters,
            _starts(parameters, emulator),
            data,
            data.levels(basis[0][0])[data.segment],
        )

    def flat_model(self) -> Model:
        """Return a featureless atmosphere with the nuisances that still matter to it."""
        kept = ("spot", "facula", "discrepancy", "inflation")
        parameters = apply_priors(
            {name: p for name, p in self.nuisances.items() if name.startswith(kept)}, self.settings
        )
        # A shift does nothing to a flat line; it keeps the sampler from running out of parameters.
        if not any(parameter.is_free for parameter in parameters.values()):
            parameters["shift"] = Parameter("shift", 0, 1, (0, 1))
        line = np.full((1, len(self.data)), np.mean([grid.spectra.mean() for grid in self.grids]))
        nothing = np.empty((0, len(self.data)))
        return self.assemble(
            Emulator([], np.ones(1), nothing, np.zeros(())), [line, nothing, nothing], nothing, parameters
        )


def _starts(parameters: dict[str, Parameter], emulator: Emulator) -> FloatArray:
    """Return some of the grid's nodes, with each nuisance at an ordinary value."""
    variance = emulator.error_variance
    places = np.unravel_index(spread_sample(variance.size, STARTING_NODES), variance.shape or (1,))
    on_axes = {
        name: axis.nodes[place] for name, axis, place in zip(parameters, emulator.axes, places, strict=False)
    }
    columns = [
        np.clip(
            on_axes.get(
                p.name, np.full(places[0].size, sum(p.bounds) / 2 if p.start is None else p.internal(p.start))
            ),
            *p.bounds,
        )
        for p in parameters.values()
        if p.is_free
    ]
    return np.column_stack(columns)
