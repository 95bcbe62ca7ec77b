"""`Atmosphere`: a planet's air, described by its chemistry and its opacities."""

import copy
import warnings
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Literal, get_args

from numpy.typing import ArrayLike

import tierra
from tierra.arrays import FloatArray, Json, PathLike, as_number, in_unit
from tierra.atmosphere import equilibrium, parameters
from tierra.atmosphere.absorbers import TRANSPARENT, Absorbers, Folder, absorbers_of
from tierra.atmosphere.cells import cells_for
from tierra.atmosphere.columns import BARS, Columns, Recipe
from tierra.atmosphere.folders import folder_of
from tierra.atmosphere.gases import CARRIERS, ELECTRON
from tierra.atmosphere.transit import Transit
from tierra.errors import InputError, Notice
from tierra.planet import Planet

type Chemistry = Literal["free", "equilibrium", "quenched", "either"]
type Names = str | Iterable[str]

DEFAULT_CHEMISTRY: Chemistry = "either"
_NAMES = {"free": "free chemistry", "either": "equilibrium or quenched"}
# For a call, where no data choose them.
_RESOLVING_POWER = 200.0
_WIDEST_MICRONS = (0.5, 15.0)


def _range_of(wavelengths: ArrayLike) -> tuple[float, float]:
    if isinstance(wavelengths, tuple | list):
        wavelengths = [in_unit("wavelengths", end, "micron") for end in wavelengths]
    microns = in_unit("wavelengths", wavelengths, "micron")
    if microns.size < 2 or not 0.1 <= microns.min() < microns.max() <= 50:
        raise InputError("the wavelengths need two ends, between 0.1 and 50 microns")
    return float(microns.min()), float(microns.max())


def _line_lists(given: Mapping[str, str] | Names) -> dict[str, str]:
    if isinstance(given, Mapping):
        return {str(gas): str(wish) for gas, wish in given.items()}
    pairs = [item.partition("=") for item in names_in("line_lists", given)]
    if not all(wish for _, _, wish in pairs):
        raise InputError("`line_lists=` needs each gas with its line list, as in H2O=HITEMP")
    return {gas.strip(): wish.strip() for gas, _, wish in pairs}


def names_in(option: str, given: Names) -> list[str]:
    """Return the names of a list, or of text with commas between them."""
    items = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if not all(isinstance(item, str) for item in items):
        raise InputError(f"{option} must be a name or a list of names, not {given!r:.60}")
    return [name.strip() for item in items for name in item.split(",") if name.strip()]


class Atmosphere:
    """A planet's atmosphere, to fit in place of a grid or to call for its spectra.

    Call it with parameters by name, as `air(temperature=900, log_H2O=-3, log_cloud_top=-1)`. It returns
    microns and fractional depths whose mean is the planet's, with a row for each value if they are arrays.
    What is not named is absent; the temperature and the mass are then the planet's, and a metallicity and C/O
    the Sun's.

    Args:
        planet: The planet.
        opacities: A petitRADTRANS `input_data` folder, or one of loose k-tables. By default the one that
            `fetch` got, or else petitRADTRANS's own. Nothing is downloaded.
        chemistry: `free`, `equilibrium`, `quenched`, or `either` of those two as the evidence has it.
        gases: Those that absorb. By default, all that have a table and can matter.
        wavelengths: The range to cover, as (low, high) in microns. By default that of the data, or in a call
            that of the tables.
        free: Gases with a mixing ratio of their own in place of the chemistry's, beside SO2 in a fit.
        without: Gases whose opacity is left out. They still count in the chemistry and the molecular weight.
        line_lists: For a gas with several tables, its line list or another part of the file's name.
        resolving_power: Of the models, at most that of the tables. By default the data choose it; in a
            call it is 200.
        name: What tables and figures call it.

    Raises:
        InputError: If there are no tables, a named gas has none, or one ends short of the range.
    """

    units = parameters.UNITS

    def __init__(
        self,
        planet: Planet,
        opacities: PathLike | None = None,
        chemistry: Chemistry = DEFAULT_CHEMISTRY,
        gases: Names | None = None,
        wavelengths: ArrayLike | None = None,
        *,
        free: Names = (),
        without: Names = (),
        line_lists: Mapping[str, str] | Names = (),
        resolving_power: float | None = None,
        name: str | None = None,
    ) -> None:
        if not isinstance(planet, Planet):
            raise InputError(f"planet must be a tierra.Planet, not {planet!r:.60}")
        if planet.depth >= 1:
            raise InputError(
                "a planet larger than its star can only graze it, and such a transit is not modelled"
            )
        if not isinstance(chemistry, str) or chemistry.lower() not in get_args(Chemistry.__value__):
            raise InputError(
                f"chemistry must be free, equilibrium, quenched or either, not {chemistry!r:.60}"
            )
        self.planet = planet
        self.chemistry = chemistry.lower()
        self.name = str(name or _NAMES.get(self.chemistry, self.chemistry))
        self.folder = Folder(folder_of(opacities), _line_lists(line_lists))
        self.chosen_gases = None if gases is None else self._gases("gases", gases)
        self.free = self._gases("free", free)
        self.without = self._gases("without", without)
        if both := set(self.without) & set(self.free):
            raise InputError(f"{min(both)} cannot be both free and left out")
        self.resolving_power = None
        if resolving_power is not None:
            self.resolving_power = as_number("the models' resolving power", resolving_power, 10, 1e5)
        self.wavelengths = None if wavelengths is None else _range_of(wavelengths)
        self._transit: Transit | None = None
        if self.wavelengths:
            self.require_covered(*self.wavelengths)
            _ = self.absorbers

    def _gases(self, option: str, given: Names) -> list[str]:
        return list(dict.fromkeys(map(self.folder.named, names_in(option, given))))

    def __repr__(self) -> str:
        return f"<Atmosphere with {self.chemistry} chemistry>"

    def with_chemistry(self, chemistry: Chemistry, also: Iterable[str] = ()) -> Atmosphere:
        """Return the same with another chemistry, and with those of the gases in `also` that have a table."""
        other = copy.copy(self)
        for cached in ("absorbers", "recipe"):
            vars(other).pop(cached, None)
        other._transit = None
        other.chemistry = chemistry
        other.name = _NAMES.get(chemistry, chemistry)
        tabled = {gas for name in (*self.folder.gases, *self.folder.pairs) for gas in name.split("--")}
        # The others are there already, unless the user has left them out.
        added = [gas for gas in also if gas in tabled and gas in TRANSPARENT and gas not in self.without]
        other.free = list(dict.fromkeys([*self.free, *added]))
        return other

    @property
    def span(self) -> tuple[float, float]:
        """The microns that its tables cover."""
        return self.folder.span(self.chosen_gases)

    def require_covered(self, low: float, high: float) -> None:
        first, last = self.span
        if low < first or high > last:
            raise InputError(
                f"the opacity tables cover only {first:.4g} to {last:.4g} micron, not {low:.4g} to "
                f"{high:.4g}; keep inside that, as with `between({first * 1.0005:.4g}, {last / 1.0005:.4g})`"
            )

    def absorbers_over(self, microns: tuple[float, float]) -> Absorbers:
        found = absorbers_of(
            self.folder, microns, self.planet.temperature, self.chosen_gases, self.free, self.without
        )
        if short := found.short_of(*parameters.usual_kelvins(self.planet)):
            listing = "; ".join(
                f"{', '.join(gas for gas in short if short[gas] == span)}: {span}"
                for span in dict.fromkeys(short.values())
            )
            message = (
                f"this planet may be beyond the temperatures of some tables ({listing}). Their last are used."
            )
            warnings.warn(message, Notice, stacklevel=2)
        return found

    def recipe_for(self, absorbers: Absorbers, bars: FloatArray = BARS) -> Recipe:
        ions = ["H", ELECTRON] if absorbers.has_hydride else []
        species = [*absorbers.lines, *absorbers.gases, "H2", "He", "N2", *CARRIERS, *ions]
        return Recipe(list(dict.fromkeys(species)), self.planet.typical_mass, self.chemistry != "free", bars)

    def free_gases(self, absorbers: Absorbers) -> list[str]:
        """Return those that no chemistry sets."""
        if self.chemistry == "free":
            return absorbers.gases
        made = equilibrium.header().species
        return [gas for gas in absorbers.gases if gas in self.free or gas not in made]

    @property
    def own_range(self) -> tuple[float, float]:
        low, high = self.span
        usual = max(low, _WIDEST_MICRONS[0]), min(high, _WIDEST_MICRONS[1])
        return self.wavelengths or (usual if usual[0] < usual[1] else (low, high))

    @cached_property
    def absorbers(self) -> Absorbers:
        """Of a call."""
        return self.absorbers_over(self.own_range)

    @cached_property
    def recipe(self) -> Recipe:
        return self.recipe_for(self.absorbers)

    @property
    def gases(self) -> list[str]:
        """Those of a call. A fit chooses its own, unless the wavelengths or the gases are given."""
        return self.absorbers.gases

    @property
    def missing(self) -> list[str]:
        """The absorbers that can matter and have no table."""
        return self.absorbers.missing

    @property
    def pressures(self) -> FloatArray:
        """The levels of its column, in bar."""
        return BARS.copy()

    @property
    def axes(self) -> dict[str, list[float]]:
        """Nodes that suit the planet, for `compute_grid`."""
        return self.grid_axes(cloud_top=False)

    def grid_axes(self, *, cloud_top: bool) -> dict[str, list[float]]:
        free = self.free_gases(self.absorbers)
        return parameters.grid_axes(self.planet, self.chemistry, free, cloud_top=cloud_top)

    def provenance_of(self, absorbers: Absorbers) -> Json:
        codes = {"tierra": tierra.__version__}
        if self.chemistry != "free":
            codes["cantera"] = equilibrium.header().cantera
        return {"codes": codes, "chemistry": self.chemistry, "free": self.free, **absorbers.record}

    @property
    def provenance(self) -> Json:
        """The codes' versions, and each table's SHA-256 and DOI."""
        stated = {"conventions": parameters.CONVENTIONS, "wavelengths_um": list(self.own_range)}
        return self.provenance_of(self.absorbers) | stated

    def columns_at(self, given: Mapping[str, Any], recipe: Recipe) -> tuple[Columns, tuple[int, ...]]:
        """Return the columns of a call, and the shape of its arrays."""
        values, shape = parameters.checked(given, self.planet, self.chemistry, self.gases)
        columns = recipe.columns(values)
        parameters.require_bound(self.planet, columns, recipe.bars)
        return columns, shape

    def _spectra_of(self, columns: Columns, shape: tuple[int, ...]) -> tuple[FloatArray, FloatArray]:
        """The tables are built for the usual temperatures, and again if these columns go beyond."""
        held = self._transit.range_of_kelvins if self._transit else parameters.usual_kelvins(self.planet)
        needed = min(float(columns.kelvins.min()), held[0]), max(float(columns.kelvins.max()), held[1])
        if self._transit is None or needed != held:
            reference = next(iter(self.absorbers.lines.values()))
            cells = cells_for(reference, *self.own_range, self.resolving_power or _RESOLVING_POWER)
            self._transit = Transit(self.planet, self.absorbers, self.recipe.species, cells, needed)
        transit = self._transit
        return transit.cells.microns, transit.depths(columns).reshape(*shape, -1)

    def through_profiles(
        self, temperature: ArrayLike, mixing_ratios: Mapping[str, ArrayLike], others: Mapping[str, ArrayLike]
    ) -> tuple[FloatArray, FloatArray]:
        """The work of `kernels.transit_depths`."""
        columns, shape = parameters.given_columns(
            self.planet, self.recipe, temperature, mixing_ratios, others
        )
        return self._spectra_of(columns, shape)

    def __call__(self, **given: ArrayLike) -> tuple[FloatArray, FloatArray]:
        return self._spectra_of(*self.columns_at(given, self.recipe))
