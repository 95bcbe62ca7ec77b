"""A grid on the bins of the data."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from tierra.arrays import AnyArray, BoolArray, FloatArray, IndexArray
from tierra.axis_names import standard_name
from tierra.errors import InputError, about
from tierra.fitting.inputs.data import Data
from tierra.fitting.inputs.priors import Normal, Parameter
from tierra.fitting.settings import Settings
from tierra.fitting.sources.emulator.axes import independent_axes, log_origin
from tierra.fitting.sources.shift import shift_reach
from tierra.grid import Grid
from tierra.lattice import Lattice, is_categorical

_ROUNDING = 1e-9
_SAME_SPECTRUM_CHI2 = 0.01
# A model's point may be this share of a bin's width from its centre, as rounding would put it.
_OFF_CENTRE = 0.05
# With more points than this in each bin, it is chance that one lies at the centre.
_EXTRA_POINTS = 1.1

Span = tuple[float, float]


@dataclass(frozen=True)
class BinnedGrid:
    grid: Grid
    indices: IndexArray
    """Each model's place in the grid."""
    axes: dict[str, AnyArray]
    """Each model's values."""
    log_origins: dict[str, float]
    """For the axes that are taken in their logarithm."""
    outliers: list[str]
    """The IDs of the models that were left out as damaged."""
    shifted: FloatArray
    """`[models, shifts, bins]`, at a shift of 0 and, if `shift_reach` is not 0, of minus and plus that."""
    shift_reach: float
    is_prebinned: bool

    @property
    def spectra(self) -> FloatArray:
        """Unshifted `[models, bins]`."""
        return self.shifted[:, 0]

    @property
    def followers(self) -> list[str]:
        """The parameters that vary, but only with the axes."""
        return [name for name in self.grid.parameters if name not in self.axes and len(self.grid) > 1]

    @property
    def coordinates(self) -> dict[str, AnyArray]:
        """The axes as they are interpolated."""
        logarithms = {name: np.log(self.axes[name] - origin) for name, origin in self.log_origins.items()}
        return self.axes | logarithms

    def parameters(self, models: IndexArray) -> list[Parameter]:
        """Return the axes, each uniform as far as these models span it, or over its categories."""
        axes = []
        for name, every_value in self.axes.items():
            values = np.unique(every_value[models])
            categories = tuple(values.tolist()) if is_categorical(values) else ()
            span = (0.0, float(len(categories))) if categories else (float(values[0]), float(values[-1]))
            axes.append(
                Parameter(
                    name,
                    *span,
                    unit=self.grid.units.get(name, ""),
                    meaning=standard_name(name, every_value),
                    log_origin=self.log_origins.get(name),
                    categories=categories,
                    is_main=True,
                    may_lie_beyond=not categories,
                )
            )
        return axes

    def on_models(self, kept: BoolArray) -> BinnedGrid:
        if kept.all():
            return self
        axes = {name: values[kept] for name, values in self.axes.items()}
        return replace(self, axes=axes, shifted=self.shifted[kept], indices=self.indices[kept])


def _own_points(grid: Grid, data: Data, settings: Settings) -> FloatArray | None:
    """Return the models' wavelength for each bin, if they have one at each centre and few others."""
    if not settings.prebinned or any(item.resolving_power or item.throughput for item in data.spectra):
        return None
    points = np.sort(grid.model(0)[0])
    begun = np.searchsorted(np.sort(data.lower), points, "right")
    ended = np.searchsorted(np.sort(data.upper), points)
    if np.sum(begun > ended) > _EXTRA_POINTS * len(data):
        return None
    for centres in (data.wavelength, (data.lower + data.upper) / 2):
        nearest = points[np.searchsorted((points[1:] + points[:-1]) / 2, centres)]
        if np.all(np.abs(nearest - centres) <= _OFF_CENTRE * (data.upper - data.lower)):
            return np.asarray(nearest)
    return None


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


def _span_of_all_models(grid: Grid, data: Data, points: FloatArray | None) -> Span:
    low = grid.coverage[:, 0].max()
    high = grid.coverage[:, 1].min()
    lower, upper = data.within(low, high) if points is None else (points, points)
    if lower.min() < low or upper.max() > high:
        raise InputError(
            f"the data cover {data.lower.min():.5g} to {data.upper.max():.5g} micron, outside "
            f"the {low:.5g} to {high:.5g} of the models. Keep the bins inside that range with "
            f"`between({low * 1.0001:.5g}, {high * 0.9999:.5g})`."
        )
    return low, high


def _log_origins(axes: dict[str, AnyArray], settings: Settings) -> dict[str, float]:
    """The sampler takes a Gaussian prior only on a linear axis."""
    origins = {}
    for name, values in axes.items():
        wanted = settings.log_axes and not isinstance(settings.priors.get(name), Normal)
        if wanted and (origin := log_origin(values)) is not None:
            origins[name] = origin
    return origins


def _without_outliers(binned: BinnedGrid) -> BinnedGrid:
    count = len(binned.indices)
    outliers = list(Lattice(binned.coordinates, count).outliers(binned.spectra))
    rest = binned.on_models(~np.isin(np.arange(count), outliers))
    if any(np.unique(values).size < 2 for values in rest.axes.values()):
        return binned
    return replace(rest, outliers=[binned.grid.ids[index] for index in binned.indices[outliers].tolist()])


def bin_grid(grid: Grid, data: Data, settings: Settings, executor: Executor | None) -> BinnedGrid:
    def binned_within(low: float, high: float) -> tuple[FloatArray, float]:
        edges = data.within(low, high)
        reach = shift_reach(data, settings, low, high)
        if points is not None:
            # The mean over a sliver is the value at its point.
            edges = (np.maximum(points * (1 - _ROUNDING), low), np.minimum(points * (1 + _ROUNDING), high))
            reach = 0.0
        shifts = np.array([0.0, -reach, reach] if reach else [0.0])
        return grid.binned(*data.bins(*edges, shifts), executor=executor), reach

    with about(grid.name):
        points = _own_points(grid, data, settings)
        axes = independent_axes(grid.parameters)
        first, _ = grid.model(0)
        try:
            shifted, reach = binned_within(first.min(), first.max())
        except InputError:
            # Only a failure justifies a pass over every model to learn what they all cover.
            shifted, reach = binned_within(*_span_of_all_models(grid, data, points))
        distinct = _distinct_models(grid, axes, shifted[:, 0], data)
    origins = _log_origins(axes, settings)
    binned = BinnedGrid(grid, np.arange(len(grid)), axes, origins, [], shifted, reach, points is not None)
    binned = binned.on_models(distinct)
    return _without_outliers(binned) if settings.outlier_removal else binned
