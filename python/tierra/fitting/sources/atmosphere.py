"""An atmosphere as a source: the kernel's spectrum on the model's cells, averaged over the data's bins."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tierra import kernels
from tierra.arrays import BoolArray, FloatArray
from tierra.atmosphere.cells import cells_for
from tierra.atmosphere.columns import BARS, FRAGILE, GRADED_DECADES, QUOTED_BAR, Columns
from tierra.atmosphere.gases import HYDRIDE, SOLAR, atoms_in
from tierra.atmosphere.model import Atmosphere
from tierra.atmosphere.parameters import LARGEST_SUM, usual_kelvins
from tierra.atmosphere.transit import Transit, depths_from
from tierra.atmosphere.words import fitted_words
from tierra.axis_names import CARBON_TO_OXYGEN, METALLICITY, MOLECULAR_WEIGHT
from tierra.errors import InputError
from tierra.fitting.inputs.data import Data
from tierra.fitting.inputs.priors import Parameter, prior_draws, with_priors
from tierra.fitting.model_error import GAS, LIGHTEST
from tierra.fitting.settings import Settings
from tierra.fitting.sources.atmosphere_priors import derived_of, parameters_of
from tierra.fitting.sources.base import EXAMPLES, Source
from tierra.fitting.steps import Predictor, Step
from tierra.kernel_tables import Tables
from tierra.planet import Planet
from tierra.provenance import hash_values

_RESOLVING_POWERS = (100.0, 200.0, 400.0)
# What is finer than a cell has about this many scale heights, so noise above that hides it.
_FINE_STRUCTURE = 0.25
# The line-spread function's reach, in its full widths, and the points that it needs in one.
_SPREAD_REACH = 2.2
_SPREAD_POINTS = 2.5
_AEROSOLS = ("log_cloud_top", "clear_fraction", "log_haze", "haze_slope")
_NO_WEIGHT = 1e-7
_QUOTED_LEVEL = int(np.argmin(np.abs(BARS - QUOTED_BAR)))


def resolving_power_for(data: Data, planet: Planet) -> float:
    """Return the least that reaches twice the bins' own, or at which the noise hides finer structure."""
    widths = np.log(data.upper / data.lower)
    scale_height = planet.height_per_kelvin * planet.temperature / (LIGHTEST * planet.typical_mass)
    structure = _FINE_STRUCTURE * 2 * planet.depth * scale_height
    seen = np.minimum(2 / widths, structure**2 / (data.sigma**2 * widths))
    wanted = np.quantile(seen, 0.5, weights=data.sigma**-2, method="inverted_cdf")
    return next(
        (power for power in _RESOLVING_POWERS if power * math.sqrt(2) >= wanted), _RESOLVING_POWERS[-1]
    )


def _range_for(air: Atmosphere, data: Data) -> tuple[float, float]:
    ends = []
    for spectrum in data.spectra:
        reach = _SPREAD_REACH / np.interp(spectrum.wavelength, *spectrum.resolving_power or ([1], [np.inf]))
        ends += [np.min(spectrum.lower * (1 - reach)), np.max(spectrum.upper * (1 + reach))]
    low, high = float(min(ends)), float(max(ends))
    air.require_covered(low, high)
    if (
        air.wavelengths
        and not air.wavelengths[0] <= data.lower.min() < data.upper.max() <= air.wavelengths[1]
    ):
        first, last = air.wavelengths
        raise InputError(
            f"the data reach beyond the atmosphere's wavelengths; keep `between({first:g}, {last:g})`"
        )
    return (min(low, air.wavelengths[0]), max(high, air.wavelengths[1])) if air.wavelengths else (low, high)


def _bin_weights(microns: FloatArray, data: Data) -> FloatArray:
    """Return `[cells, bins]`."""
    weights = []
    for bins in data.bins(*data.within(microns[0], microns[-1]), np.zeros(1)):
        points = microns
        if bins.resolving_power:
            count = _SPREAD_POINTS * bins.resolving_power[1].max() * math.log(microns[-1] / microns[0])
            points = np.union1d(microns, np.geomspace(microns[0], microns[-1], int(count) + 3)[1:-1])
        binner = kernels.Binner(
            points, bins.lower, bins.upper, resolving_power=bins.resolving_power, throughput=bins.throughput
        )
        weights.append(np.array([binner(np.interp(points, microns, one))[0] for one in np.eye(microns.size)]))
    return np.hstack(weights)


def _banded(weights: FloatArray) -> dict[str, FloatArray]:
    """Return each bin's first cell, its count of cells, and their weights."""
    counts = np.abs(weights) > _NO_WEIGHT
    first = counts.argmax(axis=0)
    count = len(weights) - counts[::-1].argmax(axis=0) - first
    cells = np.minimum(first + np.arange(count.max())[:, None], len(weights) - 1)
    return {"first": 1.0 * first, "count": 1.0 * count, "weights": np.take_along_axis(weights, cells, axis=0)}


@dataclass(frozen=True)
class Contributions:
    """Depths on one scale: all have one column and reference radius, and only their opacities differ."""

    wavelength: FloatArray
    total: FloatArray
    floor: FloatArray
    """Of the cloud, the haze, scattering and collisions."""
    gases: dict[str, FloatArray]
    """Of each gas, above that floor."""

    def raised(self, by: FloatArray) -> Contributions:
        gases = {gas: depths + by for gas, depths in self.gases.items()}
        return Contributions(self.wavelength, self.total + by, self.floor + by, gases)


class AtmosphereSource(Source):
    noun = "the model atmosphere"

    def __init__(self, air: Atmosphere, data: Data, settings: Settings) -> None:
        super().__init__(data)
        if "chemistry" in settings.priors:
            raise InputError("the chemistry takes no prior; choose it with `chemistry=`")
        microns = _range_for(air, data)
        absorbers = air.absorbers_over(microns)
        free = air.free_gases(absorbers)
        # Starlight makes far more SO2 than equilibrium does, and nitrogen is quenched far deeper than carbon.
        unruly = ("SO2",) if air.chemistry == "equilibrium" else ("SO2", "NH3")
        self._free = [gas for gas in absorbers.gases if gas in (*free, *unruly)]
        self._recipe = air.recipe_for(absorbers)
        self._absorbers = absorbers
        self.air = air
        self.name = air.name
        self.planet = air.planet
        self.baseline = air.planet.depth
        self.is_ours = True
        self.is_in_equilibrium = air.chemistry == "equilibrium"
        self.has_free_chemistry = air.chemistry == "free"
        self._last_composition: dict[str, dict[str, FloatArray]] = {}
        every = parameters_of(air.planet, air.chemistry, self._free)
        idle = [] if settings.cloud else [*_AEROSOLS]
        if not set(FRAGILE) & absorbers.lines.keys() - set(self._free):
            idle.append("log_loss_pressure")
        self.parameters = [item for item in every if item.name not in idle]
        self.derived = derived_of(
            air.planet, air.chemistry, [gas for gas in absorbers.gases if gas not in self._free]
        )
        self.stated = {"chemistry": air.chemistry, "gases left out": absorbers.without or None}

        power = air.resolving_power or resolving_power_for(data, air.planet)
        self.cells = cells_for(next(iter(absorbers.lines.values())), *microns, power)
        kelvins = self._kelvins(settings)
        transit = Transit(air.planet, absorbers, self._recipe.species, self.cells, kelvins)
        scale = {"mass_is_logarithm": np.array([air.planet.mass is None], np.float64)}
        tables = Tables(self._recipe.arrays(self._free) | scale, transit.tables)
        self._shares = transit.tables.arrays["shares"]
        names = [parameter.name for parameter in self.parameters]
        self.bin_weights = _bin_weights(self.cells.microns, data)
        self.step = Step("atmosphere", names, _banded(self.bin_weights), tables)
        self.provenance = air.provenance_of(absorbers)
        short = absorbers.short_of(*usual_kelvins(air.planet))
        self.words = fitted_words(self.provenance, names, air.planet, self.cells.resolving_power, short)

    def _kelvins(self, settings: Settings) -> tuple[float, float]:
        """Return the temperatures that the default priors and the user's can reach."""
        either = [*self.parameters, *with_priors(self.parameters, settings.priors)]
        kelvins = [end for item in either if item.name == "temperature" for end in (item.low, item.high)]
        slopes = [
            end for item in either if item.name == "temperature_gradient" for end in (item.low, item.high)
        ]
        factor = math.exp(GRADED_DECADES * max(map(abs, slopes)))
        return min(kelvins) / factor, max(kelvins) * factor

    @cached_property
    def examples(self) -> FloatArray:
        """Clear ones, as a grid's are: most of the prior's clouds would leave no features to scale by."""
        clear = with_priors(
            self.parameters, {"log_cloud_top": 1.0, "log_haze": -12.0, "heavy_background": 0.0}
        )
        predictor = replace(self.predictor, parameters=clear)
        return predictor.predict(prior_draws(predictor.free, EXAMPLES))

    def error_kind(self, quantity: Parameter) -> str | None:
        is_gas = quantity.name.removeprefix("log_") in self.provenance["gases"]
        return GAS if is_gas else super().error_kind(quantity)

    def allows(self, values: Mapping[str, FloatArray]) -> BoolArray:
        return np.asarray(sum(10 ** values[f"log_{gas}"] for gas in self._free) <= LARGEST_SUM)

    @cached_property
    def _atoms(self) -> dict[str, FloatArray]:
        return {
            element: np.array([atoms_in(gas)[element] for gas in self._recipe.species], float)
            for element in "HCO"
        }

    def _composition(self, values: Mapping[str, FloatArray]) -> dict[str, FloatArray]:
        """Return every quantity that follows from the gases at the quoted pressure."""
        columns = self._recipe.columns(values)
        ratios = {gas: profile[:, _QUOTED_LEVEL] for gas, profile in columns.ratios.items()}
        hydrogen, carbon, oxygen = (
            self._atoms[element] @ np.array([*ratios.values()]) + 1e-30 for element in "HCO"
        )
        return {f"log_{gas}": np.log10(ratio + 1e-30) for gas, ratio in ratios.items()} | {
            MOLECULAR_WEIGHT: columns.molar_masses[:, _QUOTED_LEVEL].copy(),
            METALLICITY: np.log10((carbon + oxygen) / hydrogen / (SOLAR["C"] + SOLAR["O"])),
            CARBON_TO_OXYGEN: carbon / oxygen,
        }

    def derive(self, name: str, values: Mapping[str, FloatArray]) -> FloatArray:
        """One set of samples is asked for each quantity in turn, so the last set's are kept."""
        own = {item.name: values[item.name] for item in self.parameters}
        key = hash_values(*own.values())
        found = self._last_composition.get(key) or self._composition(own)
        self._last_composition = {key: found}
        [quantity] = [item for item in self.derived if item.name == name]
        return np.asarray(np.clip(found[name], quantity.low, quantity.high))

    @property
    def absorbing(self) -> list[str]:
        """The gases with bands of their own."""
        return [*self._absorbers.lines, *([HYDRIDE] if self._absorbers.has_hydride else [])]

    def has_table_for(self, gas: str) -> bool:
        return gas in self._absorbers.lines or f"{gas}--{gas}" in self._absorbers.collisions

    def on_cells(self, values: Mapping[str, FloatArray | float]) -> FloatArray:
        """Return `[atmospheres, cells]` above the baseline. What has no value is absent."""
        rows = dict(zip(values, np.broadcast_arrays(*values.values()), strict=True))
        return depths_from(self.step.tables, self._recipe.columns(rows), len(self.bin_weights))

    @cached_property
    def _unanchored(self) -> Tables:
        """Without weights for a mean depth, the kernel leaves the reference radius where it is."""
        return Tables({"shares": np.zeros_like(self._shares)}, self.step.tables)

    def _with_only(self, values: Mapping[str, FloatArray], choices: list[list[str]]) -> FloatArray:
        """Return one atmosphere's `[choices, cells]`, in each of which only the chosen gases absorb."""
        whole = self._recipe.columns(values)
        columns = Columns(np.repeat(whole.rows, 1 + len(choices), axis=0), whole.species)
        for row, chosen in enumerate(choices, start=1):
            for gas in set(self.absorbing) - set(chosen):
                columns.ratios[gas][row] = 0
        loose, *parts = depths_from(self._unanchored, columns, len(self.bin_weights))
        [anchored] = self.on_cells(values)
        # Moving the reference radius also stretches the features a little.
        stretch = anchored.std() / (loose.std() or np.inf)
        return np.asarray(self.baseline + anchored + stretch * (parts - loose))

    def contributions(self, values: Mapping[str, FloatArray]) -> Contributions:
        gases = self.absorbing
        total, floor, *each = self._with_only(values, [gases, [], *([gas] for gas in gases)])
        return Contributions(self.cells.microns, total, floor, dict(zip(gases, each, strict=True)))

    def added_by(self, gas: str, values: Mapping[str, FloatArray]) -> FloatArray:
        """Return how much deeper one gas's opacity makes each of the data's bins."""
        others = [other for other in self.absorbing if other != gas]
        total, without = self._with_only(values, [self.absorbing, others])
        return np.asarray((total - without) @ self.bin_weights)

    def finely(self, predictor: Predictor, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """What the terms add is interpolated from the data's bins."""
        microns = self.cells.microns
        on_cells = replace(self.step, by_bin=_banded(np.eye(microns.size)))
        spectra = replace(predictor, steps=[on_cells], bins=microns.size).predict(points)
        order = np.argsort(self.data.wavelength)
        added = (predictor.predict(points) - replace(predictor, steps=[self.step]).predict(points))[:, order]
        return microns, spectra + [np.interp(microns, self.data.wavelength[order], row) for row in added]
