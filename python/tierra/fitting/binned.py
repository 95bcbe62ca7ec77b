"""Grids on the bins of the data."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from tierra.arrays import AnyArray, BoolArray, FloatArray
from tierra.errors import InputError, about
from tierra.fitting.data import Data, distinct_names
from tierra.fitting.emulator.axes import independent_axes
from tierra.fitting.settings import Settings
from tierra.fitting.terms.shift import reach_for
from tierra.grid import Grid
from tierra.lattice import Lattice

_ROUNDING = 1e-9
_SMALLEST_SHIFT = 1e-6
_SAME_SPECTRUM_CHI2 = 0.01

Span = tuple[float, float]


@dataclass(frozen=True)
class BinnedGrid:
    name: str
    axes: dict[str, AnyArray]
    """Each model's values, with the target first."""
    units: dict[str, str]
    followers: list[str]
    """Parameters that vary, but only with the axes."""
    shifted: FloatArray
    """`[models, shifts, bins]`, at a shift of 0 and, if `shift_reach` is not 0, of minus and plus that."""
    shift_reach: float

    @property
    def spectra(self) -> FloatArray:
        """Unshifted `[models, bins]`."""
        return self.shifted[:, 0]

    def on_bins(self, kept: BoolArray) -> "BinnedGrid":
        return replace(self, shifted=self.shifted[:, :, kept])


def _distinct_models(grid: Grid, axes: dict[str, AnyArray], spectra: FloatArray, data: Data) -> BoolArray:
    keep = np.ones(len(grid), dtype=bool)
    for first, *copies in Lattice(axes, len(grid)).duplicates():
        for copy in copies:
            difference = data.whiten(data.centred(spectra[copy] - spectra[first]))
            if np.sum(difference**2) > _SAME_SPECTRUM_CHI2:
                raise InputError(
                    f"models {grid.ids[first]} and {grid.ids[copy]} are duplicates in every parameter but "
                    "differ in their spectra; remove one, or name the parameter that tells them apart"
                )
            keep[copy] = False
    return keep


def _span_of_first_model(grid: Grid) -> Span:
    wavelength, _ = grid.model(0)
    return wavelength.min(), wavelength.max()


def _span_of_all_models(grid: Grid, data: Data) -> Span:
    low = grid.coverage[:, 0].max()
    high = grid.coverage[:, 1].min()
    if data.lower.min() < low or data.upper.max() > high:
        raise InputError(
            f"{grid.name}: the data cover {data.lower.min():.5g} to {data.upper.max():.5g} micron, outside "
            f"the {low:.5g} to {high:.5g} of the models. Keep the bins inside that range with "
            f"`between({low * 1.0001:.5g}, {high * 0.9999:.5g})`."
        )
    return low, high


def _shift_reach(spans: list[Span], data: Data, settings: Settings) -> float:
    room = min(min(data.lower.min() - low, high - data.upper.max()) for low, high in spans)
    if not settings.shift or room <= _SMALLEST_SHIFT:
        return 0.0
    return min(reach_for(data, settings.priors.get("shift")), float(room * (1 - _ROUNDING)))


def _bin_grid(
    grid: Grid, name: str, data: Data, target: str, reach: float, executor: Executor | None
) -> BinnedGrid:
    shifts = np.array([0.0, -reach, reach] if reach else [0.0])
    with about(name):
        axes = independent_axes(grid.parameters, target)
        shifted = grid.binned(*data.bins(shifts), executor=executor)
        keep = _distinct_models(grid, axes, shifted[:, 0], data)
    return BinnedGrid(
        name=name,
        axes={axis: values[keep] for axis, values in axes.items()},
        units=grid.units,
        followers=[parameter for parameter in grid.parameters if parameter not in axes],
        shifted=shifted if keep.all() else shifted[keep],
        shift_reach=reach,
    )


def bin_grids(
    grids: Sequence[Grid], data: Data, settings: Settings, executor: Executor | None
) -> list[BinnedGrid]:
    """Bin each grid, with as much room for the shift as they all have."""
    if not grids or not all(isinstance(grid, Grid) for grid in grids):
        raise InputError("grid must be a tierra.Grid, as read_grid returns")
    names = distinct_names([grid.name for grid in grids])

    def bin_within(spans: list[Span]) -> list[BinnedGrid]:
        reach = _shift_reach(spans, data, settings)
        named = zip(grids, names, strict=True)
        return [_bin_grid(grid, name, data, settings.target, reach, executor) for grid, name in named]

    try:
        return bin_within([_span_of_first_model(grid) for grid in grids])
    except InputError:
        # Only a failure justifies a pass over every model to learn what they all cover.
        return bin_within([_span_of_all_models(grid, data) for grid in grids])
