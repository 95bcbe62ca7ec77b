"""Isothermal transmission spectra in chemical equilibrium, computed by petitRADTRANS."""

import contextlib
import io
import threading
import warnings
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tierra.arrays import FloatArray, Json, PathLike, as_number, in_unit
from tierra.errors import InputError, Notice, about, reading
from tierra.forward import chemistry
from tierra.forward import opacities as tables
from tierra.forward.nodes import Axes
from tierra.planet import JUPITER_RADIUS_M, SOLAR_RADIUS_M, Planet
from tierra.provenance import hash_file, hash_values

# Nodes are closest where the spectrum changes fastest: where metals raise the molecular weight, where carbon
# takes the last free oxygen, and at low temperatures, where methane takes over from CO.
_METALLICITIES = [-1.0, -0.5, 0.0, 0.5, 1.0, 1.4, 1.8, 2.2, 2.6, 3.0]
_RATIOS = [0.1, 0.25, 0.45, 0.65, 0.78, 0.9, 1.0, 1.2]
_TEMPERATURE_FACTORS = np.geomspace(0.5, 1.4, 9)
CLOUD_TOPS = [-5.0, -4.0, -3.0, -2.0, -1.0, 1.0]
FREE_ABUNDANCES = [-9.0, -7.0, -6.0, -5.0, -4.0, -3.0]

_REFERENCE_BAR = 3e-3
_CM_PER_M = 100.0
_GAS_CONSTANT = 8314.46
# petitRADTRANS keeps the points whose centres lie inside its range, so it is given a wider one.
_MARGIN = 1.03
# The geopotential at the column's top may be this share of that which would free the gas.
_MOST_UNBOUND = 0.8
# Both libraries keep state in Fortran modules.
_ONE_AT_A_TIME = threading.Lock()

_CONVENTIONS = {
    "temperature": "isothermal",
    "chemistry": "equilibrium with condensates and no rain-out; solar abundances of Asplund et al. 2009",
    "carbon_to_oxygen": "varied at a fixed sum of carbon and oxygen",
    "radius": "each model's mean depth over its wavelengths is the planet's",
    "pressures_bar": [chemistry.PRESSURES_BAR[0], chemistry.PRESSURES_BAR[-1], chemistry.PRESSURES_BAR.size],
    "log_cloud_top": "log10 of the pressure in bar below which the atmosphere is opaque",
    "log_GAS": "log10 of a volume mixing ratio that is the same at all pressures",
}


@dataclass(frozen=True)
class _Setup:
    """What `Radtrans` is built of. It travels to workers, which load the tables themselves."""

    lines: tuple[str, ...]
    collisions: tuple[str, ...]
    microns: tuple[float, float]
    folder: Path | None


@lru_cache(maxsize=2)
def _radtrans(setup: _Setup) -> Any:
    tables.import_petitradtrans()
    from petitRADTRANS.radtrans import Radtrans

    # Downloads show their progress, and may ask which line list to take.
    quiet = contextlib.redirect_stdout(io.StringIO()) if setup.folder else contextlib.nullcontext()
    with about(setup.folder or "petitRADTRANS's input data"), reading("opacity tables"), quiet:
        return Radtrans(
            pressures=chemistry.PRESSURES_BAR,
            wavelength_boundaries=np.array([setup.microns[0] / _MARGIN, setup.microns[1] * _MARGIN]),
            line_species=list(setup.lines),
            gas_continuum_contributors=list(setup.collisions),
            rayleigh_species=["H2", "He"],
            path_input_data=setup.folder and str(setup.folder),
        )


def _range_of(wavelengths: ArrayLike) -> tuple[float, float]:
    if isinstance(wavelengths, tuple | list):
        wavelengths = [in_unit("wavelengths", end, "micron") for end in wavelengths]
    microns = in_unit("wavelengths", wavelengths, "micron")
    if microns.size < 2 or not 0.1 <= microns.min() < microns.max() <= 50:
        raise InputError("the wavelengths need two ends, between 0.1 and 50 microns")
    return float(microns.min()), float(microns.max())


def _names(given: str | Iterable[str]) -> list[str]:
    return [name.strip() for name in (given.split(",") if isinstance(given, str) else given)]


class PetitRadtrans:
    """A forward model for `compute_grid`: isothermal, with easyCHEM's equilibrium chemistry.

    Call it with `log_metallicity` in dex, `carbon_to_oxygen`, `temperature` in kelvin and, if it has them,
    `log_cloud_top` in log10 bar and `log_GAS`, the log10 volume mixing ratio of each free gas. It returns
    microns and fractional depths, whose mean is the planet's depth. C/O is varied at a fixed sum of carbon
    and oxygen. `.axes` holds nodes that suit the planet, and `.missing` the absorbers that matter and have no
    table.

    Args:
        planet: The planet.
        wavelengths: The range to cover, as (low, high) in microns.
        opacities: A petitRADTRANS `input_data` folder, of whose gases those that equilibrium makes, or that
            are `free`, are used. Nothing is then downloaded. By default petitRADTRANS uses its own folder,
            and downloads what it lacks.
        without: Gases whose opacity is left out. They still count in the chemistry and the molecular weight.
        free: Gases that each get an axis of their own, in place of their equilibrium abundance.
        cloud_top: Whether to add an axis for the top of an opaque cloud.

    Raises:
        InputError: If petitRADTRANS is not installed, or the folder lacks a named gas or the range.
    """

    name = "petitRADTRANS"
    costly_axes = ("log_metallicity", "carbon_to_oxygen", "temperature")
    """Nodes with the same values of these share their chemistry."""

    def __init__(
        self,
        planet: Planet,
        wavelengths: ArrayLike,
        opacities: PathLike | None = None,
        *,
        without: str | Iterable[str] = (),
        free: str | Iterable[str] = (),
        cloud_top: bool = False,
    ) -> None:
        if not isinstance(planet, Planet):
            raise InputError(f"planet must be a tierra.Planet, not {planet!r:.60}")
        self.planet = planet
        self.wavelengths = _range_of(wavelengths)
        self.units = {"log_metallicity": "dex", "temperature": "K", "log_cloud_top": "log10 bar"}
        with contextlib.redirect_stdout(io.StringIO()):
            tables.import_petitradtrans()
        self._folder = None if opacities is None else self._input_data(Path(opacities))
        self._lines, self._collisions = self._available(_names(free))
        self.without = self._among_lines(_names(without))
        self.free = self._among_lines(_names(free))
        if both := set(self.without) & set(self.free):
            raise InputError(f"{min(both)} cannot be both free and left out")
        if absent := set(self.without) - set(chemistry.gases()):
            raise InputError(
                f"equilibrium makes no {min(absent)} here, so leaving it out changes nothing. To test for "
                "it, "
                "compare the default grid with one in which `free=` names it"
            )
        needed = [*tables.gases_that_matter(*self.wavelengths, planet.temperature), *tables.COLLISIONS]
        self.missing = [name for name in needed if name not in self._lines | self._collisions]
        # A gas that equilibrium never makes, as SO2, would only cost time.
        present = {*chemistry.gases(), *self.free} - {"H2", "He", *self.without}
        self._lines = {gas: table for gas, table in self._lines.items() if gas in present}
        if not self._lines:
            raise InputError("no gas with an opacity table is left")
        self._require_range()
        self.axes = self._default_axes(cloud_top)
        self._give_notice()

    @staticmethod
    def _input_data(path: Path) -> Path:
        if not path.expanduser().is_dir():
            raise InputError(f"{path}: is no folder; give petitRADTRANS's input_data folder")
        inner = path.expanduser().resolve() / "input_data"
        return inner if inner.is_dir() else inner.parent

    def _available(self, free: list[str]) -> tuple[dict[str, tables.Table], dict[str, tables.Table]]:
        if self._folder:
            return tables.line_tables(self._folder), tables.collision_tables(self._folder)
        gases = [*tables.gases_that_matter(*self.wavelengths, self.planet.temperature), *free]
        lines = {gas: tables.Table("CO-NatAbund" if gas == "CO" else gas) for gas in gases}
        return lines, {pair: tables.Table(pair) for pair in tables.COLLISIONS}

    def _among_lines(self, names: list[str]) -> list[str]:
        known = {gas.lower(): gas for gas in self._lines}
        for name in names:
            if name.lower() not in known:
                raise InputError(
                    f"there is no opacity table of {name!r}; the gases are {', '.join(self._lines)}"
                )
        return list(dict.fromkeys(known[name.lower()] for name in names))

    def _require_range(self) -> None:
        """The first table sets the wavelengths, and is water's if there is one."""
        gas, table = next(iter(self._lines.items()))
        if table.path:
            low, high = tables.span_of(table.path)
            if self.wavelengths[0] < low or self.wavelengths[1] > high:
                raise InputError(
                    f"the table of {gas} covers only {low:.4g} to {high:.4g} micron; ask for a range "
                    "inside that"
                )

    def _default_axes(self, cloud_top: bool) -> Axes:
        axes: Axes = {
            "log_metallicity": list(_METALLICITIES),
            "carbon_to_oxygen": list(_RATIOS),
            "temperature": np.round(self.planet.temperature * _TEMPERATURE_FACTORS).tolist(),
        }
        if cloud_top:
            axes["log_cloud_top"] = list(CLOUD_TOPS)
        return axes | {f"log_{gas}": list(FREE_ABUNDANCES) for gas in self.free}

    def _give_notice(self) -> None:
        if self._folder is None:
            message = (
                f"petitRADTRANS will download any table of {', '.join(self._lines | self._collisions)} "
                "that its "
                "input_data folder lacks, some hundreds of MB each. To forbid that, give `opacities=`."
            )
            warnings.warn(message, Notice, stacklevel=3)
        elif self.missing:
            message = (
                f"the opacities lack {', '.join(self.missing)}, which can matter from "
                f"{self.wavelengths[0]:g} to "
                f"{self.wavelengths[1]:g} micron. The models are computed without."
            )
            warnings.warn(message, Notice, stacklevel=3)

    @property
    def _loaded(self) -> Any:
        lines = tuple(table.species for table in self._lines.values())
        collisions = tuple(table.species for table in self._collisions.values())
        return _radtrans(_Setup(lines, collisions, self.wavelengths, self._folder))

    @cached_property
    def _table_records(self) -> Json:
        paths = tables.paths_of(self._lines, self._collisions, self._loaded.path_input_data)
        return {
            name: {"file": path.name, "sha256": hash_file(path), "doi": tables.dois_of(path)}
            for name, path in paths.items()
        }

    @property
    def provenance(self) -> Json:
        """The conventions, the codes' versions, and each table's SHA-256 and DOI. It loads the tables."""
        code = [hash_file(Path(module)) for module in (__file__, chemistry.__file__)]
        return {
            "codes": {name: version(name) for name in ("petitRADTRANS", "easychem", "tierra")},
            "conventions": _CONVENTIONS,
            "wavelengths_um": list(self.wavelengths),
            "opacities": self._table_records,
            "missing": self.missing,
            "without": self.without,
            "free": self.free,
            "model_sha256": hash_values(asdict(self.planet), self.free, code),
        }

    def _column(self, chemical: tuple[float, float, float], abundances: dict[str, float]) -> chemistry.Column:
        from molmass import Formula

        column = chemistry.equilibrium(*chemical)
        for name, value in abundances.items():
            gas = name.removeprefix("log_")
            if gas not in self.free or gas == name:
                raise InputError(f"the model has no axis {name}; it has {', '.join(self.axes)}")
            column = column.with_gas(gas, 10 ** as_number(name, value, -30, -0.01), Formula(gas).mass)
        return column

    def _transit_radii(
        self, column: chemistry.Column, temperature: float, cloud_top: float | None
    ) -> tuple[FloatArray, FloatArray]:
        """Return microns, and metres for a planet whose radius lies at the reference pressure."""
        radius = self.planet.radius * JUPITER_RADIUS_M
        scale_height = _GAS_CONSTANT * temperature / (column.mean_molar_mass.min() * self.planet.gravity)
        if scale_height * np.log(_REFERENCE_BAR / chemistry.PRESSURES_BAR[0]) > _MOST_UNBOUND * radius:
            raise InputError("so hot and light an atmosphere is not bound to the planet")
        nothing = np.zeros(chemistry.PRESSURES_BAR.size)
        fractions = {
            table.species: column.mass_fractions.get(gas, nothing) for gas, table in self._lines.items()
        }
        centimetres, radii, _ = self._loaded.calculate_transit_radii(
            temperatures=nothing + temperature,
            mass_fractions=fractions | {gas: column.mass_fractions[gas] for gas in ("H2", "He")},
            mean_molar_masses=column.mean_molar_mass,
            reference_gravity=self.planet.gravity * _CM_PER_M,
            reference_pressure=_REFERENCE_BAR,
            planet_radius=radius * _CM_PER_M,
            opaque_cloud_top_pressure=cloud_top,
        )
        return centimetres * 1e4, radii / _CM_PER_M

    def _at_planet_s_depth(self, radii: FloatArray) -> FloatArray:
        """Another reference radius adds one constant to every geopotential, and so to every 1 / radius."""
        inverse = self.planet.star_radius * SOLAR_RADIUS_M / radii
        for _ in range(4):
            inverse += (np.mean(inverse**-2) - self.planet.depth) / (2 * np.mean(inverse**-3))
        return np.asarray(inverse**-2)

    def __call__(
        self,
        log_metallicity: float,
        carbon_to_oxygen: float,
        temperature: float,
        log_cloud_top: float | None = None,
        **abundances: float,
    ) -> tuple[FloatArray, FloatArray]:
        chemical = (
            as_number("log_metallicity", log_metallicity, -4, 4),
            as_number("carbon_to_oxygen", carbon_to_oxygen, 1e-3, 10),
            as_number("temperature", temperature, 50, 7000),
        )
        cloud_top = (
            None if log_cloud_top is None else 10 ** as_number("log_cloud_top", log_cloud_top, -6.5, 3)
        )
        with _ONE_AT_A_TIME:
            wavelength, radii = self._transit_radii(
                self._column(chemical, abundances), temperature, cloud_top
            )
        low, high = self.wavelengths
        first = np.searchsorted(wavelength, low, side="right") - 1
        kept = slice(max(first, 0), np.searchsorted(wavelength, high) + 1)
        return wavelength[kept], self._at_planet_s_depth(radii[kept])
