"""An atmosphere's spectrum through petitRADTRANS's transfer: a check on tierra's own."""

import contextlib
import io
import os
import tempfile
import threading
from collections.abc import Mapping
from functools import cached_property, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tierra.arrays import FloatArray, Json, PathLike
from tierra.atmosphere import library
from tierra.atmosphere.columns import QUOTED_BAR, Columns, Recipe
from tierra.atmosphere.gases import ELECTRON, HYDRIDE, POLARISABILITIES, molar_mass
from tierra.atmosphere.model import Atmosphere, Chemistry, Names
from tierra.cleanup import scratch_folder
from tierra.errors import InputError, about, reading
from tierra.planet import JUPITER_GM, JUPITER_RADIUS_M, SOLAR_RADIUS_M, Planet
from tierra.provenance import hash_file, hash_values, source_state

_BARS = np.geomspace(1e-7, 10, 113)
_CM_PER_M = 100.0
# petitRADTRANS keeps the points whose centres lie inside its range, so it is given a wider one.
_MARGIN = 1.03
# Its haze is given at this wavelength, in microns.
_HAZE_MICRON = 0.35
_ELECTRON_MASS = 5.486e-4
_SCATTERERS = [gas for gas in POLARISABILITIES if gas != "NH3"]
# The library keeps state in Fortran modules.
_ONE_AT_A_TIME = threading.Lock()


def import_radtrans() -> Any:
    """Without the variable it starts MPI, which forks cannot share."""
    os.environ.setdefault("pRT_emcee_mode", "True")
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            from petitRADTRANS.radtrans import Radtrans
    except ImportError as error:
        raise InputError(
            f"this needs petitRADTRANS ({error}). With a Fortran compiler, install it with tierra's "
            "petitradtrans extra: pip install '.[petitradtrans]'"
        ) from None
    return Radtrans


def _linked(folder: Path, absorber: str, path: Path) -> str:
    """Put a table where petitRADTRANS looks for it, since it goes online for any that it misses."""
    from petitRADTRANS.opacities.opacities import CIAOpacity, CorrelatedKOpacity

    is_pair = "--" in absorber
    kind = CIAOpacity if is_pair else CorrelatedKOpacity
    species = kind.get_species_isotopologue_name(absorber, join=True)
    place = folder / (library.COLLISIONS if is_pair else library.LINES) / absorber / species
    name = f"{species}__linked.R1000_0.1-250mu"
    place.mkdir(parents=True)
    (place / (name + (library.COLLISION_SUFFIX if is_pair else library.LINE_SUFFIX))).symlink_to(path)
    return name


@lru_cache(maxsize=2)
def _radtrans(
    tables: tuple[tuple[str, Path], ...], species: tuple[str, ...], microns: tuple[float, float]
) -> Any:
    """Workers load the tables themselves."""
    radtrans = import_radtrans()
    with scratch_folder(Path(tempfile.gettempdir())) as folder, contextlib.redirect_stdout(io.StringIO()):
        names = [_linked(folder, absorber, path) for absorber, path in tables]
        hydride = [HYDRIDE] if ELECTRON in species else []
        with about("petitRADTRANS"), reading("opacity tables"):
            return radtrans(
                pressures=_BARS,
                wavelength_boundaries=np.array([microns[0] / _MARGIN, microns[1] * _MARGIN]),
                line_species=[name for name in names if "--" not in name],
                gas_continuum_contributors=[name for name in names if "--" in name] + hydride,
                rayleigh_species=[gas for gas in _SCATTERERS if gas in species],
                path_input_data=str(folder),
            )


class PetitRadtrans:
    """An `Atmosphere` whose spectra petitRADTRANS computes, on 113 levels. It is called in the same way.

    It is thousands of times slower, so it serves `compute_grid` and not `fit`. Nothing is downloaded.

    Args:
        planet: The planet.
        wavelengths: The range to cover, as (low, high) in microns.
        opacities: As for `Atmosphere`. The tables must share their wavelengths.
        chemistry: As for `Atmosphere`.
        gases: As for `Atmosphere`.
        without: As for `Atmosphere`.
        free: Gases that each get an axis of their own, in place of their equilibrium abundance.
        line_lists: As for `Atmosphere`.
        cloud_top: Whether `.axes` has one for the top of an opaque cloud.

    Raises:
        InputError: If petitRADTRANS is not installed, or as for `Atmosphere`.
    """

    name = "petitRADTRANS"
    units = Atmosphere.units

    def __init__(
        self,
        planet: Planet,
        wavelengths: ArrayLike,
        opacities: PathLike | None = None,
        *,
        chemistry: Chemistry = "equilibrium",
        gases: Names | None = None,
        without: Names = (),
        free: Names = (),
        line_lists: Mapping[str, str] | Names = (),
        cloud_top: bool = False,
    ) -> None:
        import_radtrans()
        air = Atmosphere(
            planet,
            opacities,
            chemistry,
            gases,
            wavelengths,
            free=free,
            without=without,
            line_lists=line_lists,
        )
        self.atmosphere = air
        self.missing = air.missing
        self.axes = air.grid_axes(cloud_top=cloud_top)

    @property
    def planet(self) -> Planet:
        return self.atmosphere.planet

    @cached_property
    def _recipe(self) -> Recipe:
        return self.atmosphere.recipe_for(self.atmosphere.absorbers, _BARS)

    @property
    def provenance(self) -> Json:
        """The conventions, the codes' versions, and each table's SHA-256 and DOI."""
        stated = self.atmosphere.provenance
        codes = stated["codes"] | {"petitRADTRANS": version("petitRADTRANS")}
        return stated | {
            "codes": codes,
            "model_sha256": hash_values(source_state(), hash_file(Path(__file__))),
        }

    def _radii(self, columns: Columns, row: int, radius: float) -> tuple[FloatArray, FloatArray]:
        """Return microns and metres, for a planet that has this radius at the quoted pressure."""
        absorbers = self.atmosphere.absorbers
        tables = tuple((name, table.path) for name, table in absorbers.tables.items())
        code = _radtrans(tables, tuple(columns.species), self.atmosphere.own_range)
        mass, log_cloud_top, clear, haze, slope = columns.rows[row, :5]
        fractions = {
            gas: ratios[row] * (molar_mass(gas) or _ELECTRON_MASS) / columns.molar_masses[row]
            for gas, ratios in columns.ratios.items()
        }
        by_table = dict(zip(code.line_species, (fractions[gas] for gas in absorbers.lines), strict=True))

        def through(cloud_top: float | None) -> tuple[FloatArray, FloatArray]:
            centimetres, radii, _ = code.calculate_transit_radii(
                temperatures=columns.kelvins[row],
                mass_fractions=fractions | by_table,
                mean_molar_masses=columns.molar_masses[row],
                reference_gravity=JUPITER_GM * mass / radius**2 * _CM_PER_M,
                reference_pressure=QUOTED_BAR,
                planet_radius=radius * _CM_PER_M,
                opaque_cloud_top_pressure=cloud_top,
                power_law_opacity_350nm=haze * _HAZE_MICRON**slope if haze else None,
                power_law_opacity_coefficient=slope if haze else None,
            )
            return centimetres * 1e4, radii / _CM_PER_M

        microns, radii = through(10**log_cloud_top if 10**log_cloud_top < _BARS[-1] else None)
        if clear:
            radii = np.sqrt(clear * through(None)[1] ** 2 + (1 - clear) * radii**2)
        low, high = self.atmosphere.own_range
        kept = slice(
            max(np.searchsorted(microns, low, side="right") - 1, 0), np.searchsorted(microns, high) + 1
        )
        return microns[kept], radii[kept]

    def _spectrum(self, columns: Columns, row: int) -> tuple[FloatArray, FloatArray]:
        """Another reference radius adds one constant to every 1 / radius. The second pass starts from it."""
        star = self.planet.star_radius * SOLAR_RADIUS_M
        reference = self.planet.radius * JUPITER_RADIUS_M
        for _ in range(2):
            microns, radii = self._radii(columns, row, reference)
            shift = 0.0
            for _ in range(4):
                inverse = star / radii + shift
                shift += (np.mean(inverse**-2) - self.planet.depth) / (2 * np.mean(inverse**-3))
            reference = star / (star / reference + shift)
        return microns, (star / radii + shift) ** -2

    def __call__(self, **given: ArrayLike) -> tuple[FloatArray, FloatArray]:
        columns, shape = self.atmosphere.columns_at(given, self._recipe)
        with _ONE_AT_A_TIME:
            spectra = [self._spectrum(columns, row) for row in range(len(columns.rows))]
        return spectra[0][0], np.reshape([depths for _, depths in spectra], (*shape, -1))
