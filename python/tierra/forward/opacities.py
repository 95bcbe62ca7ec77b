"""Which opacity tables petitRADTRANS is to load. With a folder, only names that it finds there."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tierra.errors import InputError, about, reading
from tierra.origins import dois_in

COLLISIONS = ("H2--H2", "H2--He")
# Where each gas has bands that can show in a transit, in microns.
_BANDS = {
    "H2O": [(0.7, 30.0)],
    "CO": [(2.3, 2.5), (4.4, 5.3)],
    "CO2": [(1.9, 2.1), (2.6, 2.9), (4.1, 4.6), (13.0, 17.0)],
    "CH4": [(0.85, 4.0), (6.0, 9.0)],
    "NH3": [(1.4, 3.2), (5.5, 14.0)],
    "H2S": [(2.5, 4.2)],
    "HCN": [(2.9, 3.2), (6.6, 7.6), (13.0, 15.0)],
    "Na": [(0.5, 0.7)],
    "K": [(0.7, 0.85)],
}
# These are gases only in the hottest planets.
_HOT_BANDS = {"TiO": [(0.4, 1.3)], "VO": [(0.4, 1.3)]}
_HOT_KELVIN = 1600
_LINES = "opacities/lines/correlated_k"
_CONTINUUM = "opacities/continuum/collision_induced_absorptions"


@dataclass(frozen=True)
class Table:
    species: str
    """What petitRADTRANS is asked for."""
    path: Path | None = None


def import_petitradtrans() -> Any:
    """Return its `opacities` module. Without the variable it starts MPI, which forks cannot share."""
    os.environ.setdefault("pRT_emcee_mode", "True")
    try:
        import easychem  # noqa: F401
        from petitRADTRANS.opacities import opacities
    except ImportError as error:
        raise InputError(
            f"computing a grid needs petitRADTRANS and easyCHEM ({error}). With a Fortran compiler, install "
            "them with tierra's petitradtrans extra: pip install '.[petitradtrans]'"
        ) from None
    return opacities


def gases_that_matter(low: float, high: float, temperature: float) -> list[str]:
    bands = _BANDS | _HOT_BANDS if temperature > _HOT_KELVIN else _BANDS
    return [gas for gas, spans in bands.items() if any(start < high and low < end for start, end in spans)]


def _species_of(path: Path) -> str:
    """A file is named ISOTOPOLOGUE__SOURCE.SAMPLING_RANGE.KIND.petitRADTRANS.h5."""
    return path.name.rsplit(".", 3)[0]


def _sampling_of(path: Path) -> str:
    return _species_of(path).partition(".")[2].partition("_")[0]


def _is_found_offline(kind: Any, path: Path, folder: Path) -> bool:
    """The folder is checked first: without it petitRADTRANS goes online, even when told not to."""
    species = _species_of(path)
    try:
        places = (
            kind.get_species_base_name(species, join=True),
            kind.get_species_isotopologue_name(species, join=True),
        )
        if places != path.parts[-3:-1]:
            return False
        return bool(
            kind.find(species, path_input_data=str(folder), find_all=True, search_online=False) == str(path)
        )
    except (ValueError, KeyError):
        return False


def _preference(path: Path) -> tuple[bool, int, str]:
    """The natural mixture of isotopes, or else the lightest isotopologue, which is the commonest."""
    digits = "".join(character if character.isdigit() else " " for character in path.parent.name)
    return "NatAbund" not in path.parent.name, sum(map(int, digits.split())), path.name


def line_tables(folder: Path) -> dict[str, Table]:
    """Return a k-table for each gas that has one, all at the resolving power that most of them share."""
    kind = import_petitradtrans().CorrelatedKOpacity
    found = (folder / _LINES).glob("*/*/*.ktable.petitRADTRANS.h5")
    files = [path for path in found if _is_found_offline(kind, path, folder)]
    if not files:
        raise InputError(f"{folder}: holds no k-table under {_LINES}; give petitRADTRANS's input_data folder")
    gases = Counter(sampling for sampling, _ in {(_sampling_of(path), path.parts[-3]) for path in files})
    chosen = max(gases, key=lambda sampling: (gases[sampling], len(sampling), sampling))
    tables: dict[str, Table] = {}
    for path in sorted(files, key=_preference):
        if _sampling_of(path) == chosen:
            tables.setdefault(path.parts[-3], Table(_species_of(path), path))
    return dict(sorted(tables.items(), key=lambda item: (item[0] != "H2O", item[0])))


def collision_tables(folder: Path) -> dict[str, Table]:
    kind = import_petitradtrans().CIAOpacity
    tables = {}
    for pair in COLLISIONS:
        for path in sorted((folder / _CONTINUUM / pair).glob("*/*.ciatable.petitRADTRANS.h5"), reverse=True):
            if _is_found_offline(kind, path, folder):
                tables[pair] = Table(_species_of(path), path)
    return tables


def paths_of(lines: dict[str, Table], collisions: dict[str, Table], folder: str) -> dict[str, Path]:
    """Return the files of tables that petitRADTRANS has loaded, and so has at hand."""
    module = import_petitradtrans()
    return {
        name: table.path or Path(kind.find(table.species, path_input_data=folder))
        for kind, chosen in ((module.CorrelatedKOpacity, lines), (module.CIAOpacity, collisions))
        for name, table in chosen.items()
    }


def span_of(path: Path) -> tuple[float, float]:
    """Return the microns that a k-table really covers. Beyond them petitRADTRANS takes its gas as clear."""
    from petitRADTRANS.radtrans import Radtrans

    with about(path), reading("a k-table"):
        _, wavenumbers, *_ = Radtrans.load_hdf5_ktables(str(path), None, None, None, False)
    return 1e4 / float(wavenumbers.max()), 1e4 / float(wavenumbers.min())


def dois_of(path: Path) -> list[str]:
    """Return the references that a table gives for its line list. Some hold a placeholder there."""
    import h5py

    with about(path), reading("an opacity table"), h5py.File(path) as file:
        text = str(file["DOI"][()]) if "DOI" in file else ""
    return dois_in(text)
