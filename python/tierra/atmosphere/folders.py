"""Finding opacity tables: a petitRADTRANS folder, or one of loose files that are named as its are."""

import configparser
import os
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from tierra.arrays import PathLike
from tierra.atmosphere import library
from tierra.atmosphere.gases import ELEMENTS, usual_name
from tierra.errors import InputError, Notice, about, reading

_ATOM = re.compile(r"(\d*)([A-Z][a-z]?)(\d*)")
_MIXTURE = re.compile(r"[-_]+(NatAbund|all(_iso)?)$")
_SAMPLING = re.compile(r"[._]+(?=(R|Delta\w+?)[\d.e+-]+_)")
# How deep petitRADTRANS keeps a table, under the folder that holds its input_data.
_DEEPEST = 6


class TableFile(NamedTuple):
    path: Path
    absorber: str
    """A gas, or a pair such as H2--He."""
    is_mixture: bool
    """Of isotopologues, in their natural shares; otherwise it is the main one."""
    line_list: str
    resolving_power: float


def _gas_named(isotopologue: str) -> str | None:
    """Return nothing for an ion, or for a rarer isotopologue such as HDO's 1H-2H-16O."""
    if not re.fullmatch(rf"(-?{_ATOM.pattern})+", isotopologue):
        return None
    formula = ""
    for part in isotopologue.split("-"):
        for mass, element, count in _ATOM.findall(part):
            if element not in ELEMENTS or (mass and int(mass) != ELEMENTS[element][1]):
                return None
            formula += element + count
    return usual_name(formula)


def _table_file(path: Path) -> TableFile | None:
    """A name begins ISOTOPOLOGUE__LINELIST.SAMPLING_RANGE, where ExoMol has __ for the dot."""
    stem = path.name.removesuffix(library.LINE_SUFFIX).removesuffix(library.COLLISION_SUFFIX)
    sampling = _SAMPLING.search(stem)
    species, _, line_list = stem[: sampling.start() if sampling else None].partition("__")
    gases = [_gas_named(part) for part in _MIXTURE.sub("", species).split("--")]
    is_pair = path.name.endswith(library.COLLISION_SUFFIX)
    if stem == path.name or None in gases or len(gases) != 1 + is_pair:
        return None
    power = re.search(r"[._]R(\d+)_", stem)
    absorber = "--".join(map(str, gases))
    return TableFile(
        path, absorber, bool(_MIXTURE.search(species)), line_list, float(power[1]) if power else 0
    )


def _petitradtrans_settings() -> configparser.ConfigParser:
    settings = configparser.ConfigParser(interpolation=None)
    path = Path.home() / ".petitradtrans" / "petitradtrans_config_file.ini"
    with about(path), reading("petitRADTRANS's settings"):
        settings.read(path, encoding="utf-8")
    return settings


def _pointer() -> Path:
    import platformdirs

    return platformdirs.user_config_path("tierra", appauthor=False) / "opacities"


def remember(folder: Path) -> None:
    """Make this the folder of fits that name none."""
    _pointer().parent.mkdir(parents=True, exist_ok=True)
    _pointer().write_bytes(os.fsencode(folder.resolve()))


def tables_in(folder: Path) -> list[TableFile]:
    paths = [path for depth in range(_DEEPEST + 1) for path in folder.glob("*/" * depth + "*.h5")]
    return [table for path in sorted(paths) if path.is_file() and (table := _table_file(path))]


def folder_of(given: PathLike | None) -> Path:
    """Without one, it is the folder that was last fetched, or else petitRADTRANS's own."""
    if given is not None:
        if not isinstance(given, str | os.PathLike) or not Path(given).expanduser().is_dir():
            raise InputError(f"{given}: is no folder; give one of opacity tables, such as an input_data")
        return Path(given).expanduser().resolve()
    fetched = os.fsdecode(_pointer().read_bytes()) if _pointer().is_file() else None
    theirs = _petitradtrans_settings().get("Paths", "prt_input_data_path", fallback=None)
    for folder in filter(None, (fetched, os.environ.get("PRT_INPUT_DATA_PATH"), theirs)):
        if tables_in(Path(folder)):
            return Path(folder).resolve()
    raise InputError(
        "there are no opacity tables yet. Download them once with tierra fetch `opacities=True` "
        "`output=input_data`, or name a folder that has them with `opacities=`"
    )


def _asked_for(candidates: list[TableFile], wish: str) -> list[TableFile]:
    named = [table for table in candidates if table.line_list.lower() == wish.lower()]
    found = named or [table for table in candidates if wish.lower() in table.path.name.lower()]
    if not found:
        listing = ", ".join(table.path.name for table in candidates)
        raise InputError(
            f"no table of {candidates[0].absorber} has the line list {wish!r}; there are {listing}"
        )
    return found


def chosen_table(candidates: list[TableFile], line_lists: Mapping[str, str]) -> TableFile:
    """Return the table that the user asks for, here or in petitRADTRANS's settings, or else the usual one."""
    absorber = candidates[0].absorber
    if absorber in line_lists:
        candidates = _asked_for(candidates, line_lists[absorber])
    settings = _petitradtrans_settings()
    defaults = list(settings["Default files"].values()) if "Default files" in settings else []
    usual = library.ENTRIES[absorber].name if absorber in library.ENTRIES else ""

    def preference(table: TableFile) -> tuple[bool, bool, bool, float]:
        is_usual = f"__{table.line_list}." in usual
        return table.path.name not in defaults, table.is_mixture, not is_usual, -table.resolving_power

    best = min(candidates, key=preference)
    others = {table.line_list for table in candidates} - {best.line_list}
    if others and best.path.name not in defaults:
        message = (
            f"{absorber} has the line list {best.line_list}; the folder also holds "
            f"{', '.join(sorted(others))}. Choose with `line_lists={absorber}={min(others)}`"
        )
        warnings.warn(message, Notice, stacklevel=2)
    return best
