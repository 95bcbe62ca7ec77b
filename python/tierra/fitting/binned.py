"""Grids on the bins of the data."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from tierra.arrays import AnyArray, BoolArray, FloatArray, IndexArray
from tierra.errors import InputError, about
from tierra.fitting.data import Data
from tierra.fitting.emulator.axes import independent_axes
from tierra.fitting.priors import Normal, Parameter, axis_parameter
from tierra.fitting.segments import distinct_names
from tierra.fitting.settings import Settings
from tierra.fitting.terms.log_axes import log_origin
from tierra.fitting.terms.prebinned import own_points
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
    source: Grid
    indices: IndexArray
    """Each model's place in the source."""
    axes: dict[str, AnyArray]
    """Each model's values, with the target first."""
    log_origins: dict[str, float]
    """For the axes that are taken in their logarithm."""
    outliers: list[str]
    """The IDs of the models that were left out as damaged."""
    followers: list[str]
    """Parameters that vary, but only with the axes."""
    shifted: FloatArray
    """`[models, shifts, bins]`, at a shift of 0 and, if `shift_reach` is not 0, of minus and plus that."""
    shift_reach: float
    is_prebinned: bool

    @property
    def spectra(self) -> FloatArray:
        """Unshifted `[models, bins]`."""
        return self.shifted[:, 0]

    @property
    def coordinates(self) -> dict[str, AnyArray]:
        """The axes as they are interpolated."""
        logarithms = {name: np.log(self.axes[name] - origin) for name, origin in self.log_origins.items()}
        return self.axes | logarithms

    def parameters(self, models: IndexArray) -> list[Parameter]:
        """Return the axes, as far as these models span them."""
        return [
            axis_parameter(name, values[models], self.source.units.get(name, ""), self.log_origins.get(name))
            for name, values in self.axes.items()
        ]

    def on_models(self, kept: BoolArray) -> "BinnedGrid":
        if kept.all():
            return self
        axes = {name: values[kept] for name, values in self.axes.items()}
        return replace(self, axes=axes, shifted=self.shifted[kept], indices=self.indices[kept])

    def on_bins(self, kept: BoolArray) -> "BinnedGrid":
        return replace(self, shifted=self.shifted[:, :, kept])


def _distinct_models(grid: Grid, axes: dict[str, AnyArray], spectra: FloatArray, data: Data) -> BoolArray:
    keep = np.ones(len(grid), dtype=bool)
    if len(grid) == 1:
        return keep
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


def _span_of_all_models(grid: Grid, data: Data, settings: Settings) -> Span:
    low = grid.coverage[:, 0].max()
    high = grid.coverage[:, 1].min()
    points = own_points(grid.model(0)[0], data) if settings.prebinned else None
    lower, upper = data.within(low, high) if points is None else (points, points)
    if lower.min() < low or upper.max() > high:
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


def _log_origins(axes: dict[str, AnyArray], settings: Settings) -> dict[str, float]:
    """The sampler takes a Gaussian prior only on a linear axis."""
    origins = {}
    for name, values in axes.items():
        wanted = settings.log_axes and not isinstance(settings.priors.get(name), Normal)
        if wanted and (origin := log_origin(values)) is not None:
            origins[name] = origin
    return origins


def _without_outliers(grid: BinnedGrid) -> BinnedGrid:
    count = len(grid.indices)
    outliers = list(Lattice(grid.coordinates, count).outliers(grid.spectra))
    rest = grid.on_models(~np.isin(np.arange(count), outliers))
    if any(np.unique(values).size < 2 for values in rest.axes.values()):
        return grid
    return replace(rest, outliers=[grid.source.ids[index] for index in grid.indices[outliers].tolist()])


def _bin_grid(
    grid: Grid,
    name: str,
    target: str | None,
    data: Data,
    settings: Settings,
    span: Span,
    reach: float,
    executor: Executor | None,
) -> BinnedGrid:
    points = own_points(grid.model(0)[0], data) if settings.prebinned else None
    edges = data.within(*span)
    if points is not None:
        # The mean over a sliver is the value at its point.
        edges = (np.maximum(points * (1 - _ROUNDING), span[0]), np.minimum(points * (1 + _ROUNDING), span[1]))
        reach = 0.0
    shifts = np.array([0.0, -reach, reach] if reach else [0.0])
    with about(name):
        axes = independent_axes(grid.parameters, target)
        shifted = grid.binned(*data.bins(*edges, shifts), executor=executor)
        distinct = _distinct_models(grid, axes, shifted[:, 0], data)
    binned = BinnedGrid(
        name=name,
        source=grid,
        indices=np.arange(len(grid)),
        axes=axes,
        log_origins=_log_origins(axes, settings),
        outliers=[],
        followers=[parameter for parameter in grid.parameters if parameter not in axes],
        shifted=shifted,
        shift_reach=reach,
        is_prebinned=points is not None,
    ).on_models(distinct)
    if not settings.outlier_removal or not axes:
        return binned
    return _without_outliers(binned)


def named(grids: Sequence[Grid]) -> dict[str, Grid]:
    if not grids or not all(isinstance(grid, Grid) for grid in grids):
        raise InputError("a grid must be a tierra.Grid, as read_grid returns")
    return dict(zip(distinct_names([grid.name for grid in grids]), grids, strict=True))


def bin_grids(
    grids: Mapping[str, Grid],
    data: Data,
    settings: Settings,
    executor: Executor | None,
    *,
    needs_target: bool = True,
) -> list[BinnedGrid]:
    """Bin each grid, with as much room for the shift as they all have."""
    target = settings.target if needs_target else None

    def bin_within(spans: list[Span]) -> list[BinnedGrid]:
        reach = _shift_reach(spans, data, settings)
        return [
            _bin_grid(grid, name, target, data, settings, span, reach, executor)
            for (name, grid), span in zip(grids.items(), spans, strict=True)
        ]

    try:
        return bin_within([_span_of_first_model(grid) for grid in grids.values()])
    except InputError:
        # Only a failure justifies a pass over every model to learn what they all cover.
        return bin_within([_span_of_all_models(grid, data, settings) for grid in grids.values()])
