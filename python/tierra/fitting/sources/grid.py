"""A grid as a source: its models, compressed and interpolated. A single model is a grid without axes."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from tierra.arrays import FloatArray, IndexArray
from tierra.atmosphere.words import is_ours
from tierra.axis_names import is_of_limb, is_of_mixing, is_temperature
from tierra.fitting.algebra import median, spread_sample
from tierra.fitting.inputs.data import Data
from tierra.fitting.inputs.priors import PPM, Parameter
from tierra.fitting.settings import Settings
from tierra.fitting.sources import held_out
from tierra.fitting.sources.base import EXAMPLES, Fold, Notes, OwnError, Source
from tierra.fitting.sources.binned import BinnedGrid
from tierra.fitting.sources.emulator.compression import Compressed, compress
from tierra.fitting.sources.emulator.interpolation import emulate
from tierra.fitting.sources.fine_spectra import fine_spectra
from tierra.fitting.sources.shift import shift_parameter
from tierra.fitting.steps import Predictor
from tierra.grid import Grid
from tierra.lattice import is_categorical
from tierra.origins import grid_words
from tierra.prose import listed, named

FEATURE_SIZE = "feature_size"
# Two nodes that differ by more than this share of the features say nothing of what lies between them.
_LARGEST_TWO_NODE_CHANGE = 0.5
# Fits find the limb of a hot giant at about this share of its equilibrium temperature.
_LIMB_OVER_EQUILIBRIUM = 0.75


def _is_in_equilibrium(grid: Grid) -> bool:
    """A grid is taken to be, unless it has a parameter for mixing or free chemistry."""
    is_mixed = any(map(is_of_mixing, [*grid.parameters, *grid.fixed]))
    return not is_mixed and grid.provenance.get("chemistry") != "free"


class GridSource(Source):
    noun = "the grid"
    optional_terms = ("feature_scale", "dilution", "cloud")

    def __init__(
        self,
        binned: BinnedGrid,
        data: Data,
        settings: Settings,
        compressed: Compressed | None = None,
        models: IndexArray | None = None,
    ) -> None:
        """Only the chosen `models` are interpolated; by default all."""
        super().__init__(data)
        grid = binned.grid
        self._binned = binned
        self._settings = settings
        self._compressed = compressed or compress(binned.shifted, binned.shift_reach, data)
        self._models = np.arange(len(binned.spectra)) if models is None else models
        self._emulator = emulate(
            binned.coordinates, self._compressed.coefficients, self._compressed.metric, self._models
        )
        self.name = grid.name
        self.planet = grid.planet
        self.is_ours = is_ours(grid.provenance)
        self.is_in_equilibrium = _is_in_equilibrium(grid)
        self.notes = Notes(binned.followers, binned.outliers, grid.holes, binned.is_prebinned)
        lone = {name: values[0].item() for name, values in grid.parameters.items() if len(grid) == 1}
        self.stated = grid.fixed | lone | {"gases left out": grid.provenance.get("without") or None}
        self.parameters = binned.parameters(self._models)
        basis = self._compressed.basis
        if settings.shift:
            self.parameters.append(shift_parameter(data, binned.shift_reach))
        else:
            basis = (basis[0], basis[1][:0], basis[2][:0])
        self.baseline = float(basis[0][0].mean())
        self.step = self._emulator.step(basis, self.baseline, self.parameters)
        self.derived = [
            Parameter(name, values.min(), values.max(), unit=grid.units.get(name, ""))
            for name, values in self._followers.items()
        ]
        if settings.interpolation_error and binned.axes:
            shapes = np.vstack([basis[0], self._compressed.lost])
            self.own_error = OwnError(shapes, self._emulator.error_shapes, self._emulator.error_chi2)

    @cached_property
    def examples(self) -> FloatArray:
        spectra = self._binned.spectra
        return spectra[spread_sample(len(spectra), EXAMPLES)]

    @property
    def starts(self) -> FloatArray:
        return self._emulator.nodes

    def planet_kelvin(self, draws: Callable[[str], FloatArray]) -> float:
        """Without a planet, a temperature axis tells: by its middle, or by the fit if that is cooler."""
        grid = self._binned.grid
        names = [name for name in grid.parameters if is_temperature(name)]
        names = [name for name in names if not is_categorical(grid.parameters[name])]
        if self.planet or not names:
            return super().planet_kelvin(draws)
        name = names[0]
        middle = float(grid.parameters[name].min() + grid.parameters[name].max()) / 2
        if name not in self._binned.axes:
            return middle
        share = _LIMB_OVER_EQUILIBRIUM if is_of_limb(name) else 1.0
        return min(middle, median(draws(name)) / share)

    @cached_property
    def _followers(self) -> dict[str, FloatArray]:
        """Each model's values of what follows from the axes. Even a lone model has a size of features."""
        grid = self._binned.grid
        numeric = [name for name in self.notes.followers if not is_categorical(grid.parameters[name])]
        spectra = self._compressed.coefficients @ self._compressed.spread
        values = {name: grid.parameters[name][self._binned.indices] for name in numeric}
        return {FEATURE_SIZE: np.linalg.norm(spectra, axis=1) / PPM} | values

    def derive(self, name: str, values: Mapping[str, FloatArray]) -> FloatArray:
        known = self._followers[name][:, None]
        centred = known - known.mean()
        emulator = emulate(self._binned.coordinates, centred, np.eye(1) / (known.std() or 1), self._models)
        axes = self._binned.parameters(self._models)
        step = emulator.step((np.eye(1), np.empty((0, 1)), np.empty((0, 1))), 0.0, axes)
        count = len(next(iter(values.values()), known))
        points = np.reshape([axis.internal(values[axis.name]) for axis in axes], (len(axes), count)).T
        found = Predictor(axes, [step], 1, float(known.mean())).predict(points)[:, 0]
        return np.asarray(np.clip(found, known.min(), known.max()))

    def folds(self, name: str, trials: int, stream: int) -> list[Fold] | None:
        if name not in self._binned.axes:
            return None
        # The truths are not shifted, and a parameter less makes the test quicker.
        settings = self._settings.replace(shift=False)
        return [
            Fold(
                GridSource(self._binned, self.data, settings, self._compressed, rest),
                self._binned.spectra[chosen],
                self._binned.axes[name][chosen],
            )
            for rest, chosen in held_out.folds(self._binned, name, trials, stream)
        ]

    def is_too_coarse(self, parameters: list[Parameter]) -> bool:
        changes = self._emulator.two_node_changes
        return any(
            changes.get(axis.name, 0) > _LARGEST_TWO_NODE_CHANGE
            and (axis.is_free or axis.low not in self._binned.axes[axis.name])
            for axis in parameters
        )

    def finely(self, predictor: Predictor, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        return fine_spectra(self._binned, self._compressed, self.data, predictor, points)

    @cached_property
    def words(self) -> str:  # type: ignore[override]
        binned = self._binned
        sentences = [grid_words(binned.grid)]
        if binned.is_prebinned:
            sentences.append("The models were already on the data's bins, and were used as they are.")
        if binned.outliers:
            count = len(binned.outliers)
            sentences.append(
                f"Of the models, {count} lay far from what their neighbours predict, and were left out."
            )
        if binned.axes:
            in_logarithm = listed(map(named, binned.log_origins))
            sentences.append(
                "We interpolated between the models"
                + (f", in the logarithm of {in_logarithm}," if in_logarithm else "")
                + f" and {'allowed for' if self.own_error else 'neglected'} the error of doing so."
            )
        return " ".join(sentences)
