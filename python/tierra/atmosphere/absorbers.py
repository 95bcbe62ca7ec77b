"""Which gases a model has over one range of wavelengths, and from which tables."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tierra.arrays import Json
from tierra.atmosphere import library
from tierra.atmosphere.folders import TableFile, chosen_table, tables_in
from tierra.atmosphere.gases import CARRIERS, HYDRIDE, gases_that_matter, has_band
from tierra.atmosphere.opacities import CollisionTable, LineTable, Table, read_collisions, read_lines
from tierra.errors import InputError, Notice

# These can be in an atmosphere without a table of lines.
TRANSPARENT = ("N2", "O2")
_NEEDED_PAIRS = ("H2--H2", "H2--He")
# Tables that share a range may end a bin or so apart.
_SAME_END = 1.015


class Folder:
    """A folder's tables, each read when it is first asked for."""

    def __init__(self, path: Path, line_lists: Mapping[str, str]) -> None:
        self.path = path
        self._files: dict[str, list[TableFile]] = {}
        for file in tables_in(path):
            self._files.setdefault(file.absorber, []).append(file)
        self.gases = [name for name in self._files if "--" not in name]
        self.pairs = [name for name in self._files if "--" in name]
        if not self.gases:
            raise InputError(
                f"{path}: holds no k-table of a main isotopologue, named like "
                f"{Path(library.ENTRIES['H2O'].path).name}; give petitRADTRANS's input_data folder"
            )
        self.line_lists = {self.named(gas): wish for gas, wish in line_lists.items()}
        self._lines: dict[str, LineTable] = {}

    def named(self, given: str) -> str:
        """Return the name of a gas or a pair, whatever its letter case."""
        names = [*self._files, HYDRIDE, *TRANSPARENT]
        found = [name for name in names if name == given] or [n for n in names if n.lower() == given.lower()]
        if not found:
            raise InputError(f"there is no opacity table of {given!r}; the gases are {', '.join(self.gases)}")
        return found[0]

    def lines(self, gas: str) -> LineTable:
        if gas not in self._lines:
            self._lines[gas] = read_lines(chosen_table(self._files[gas], self.line_lists).path)
        return self._lines[gas]

    def collisions(self, pair: str) -> CollisionTable:
        return read_collisions(chosen_table(self._files[pair], self.line_lists).path)

    def span(self, gases: Sequence[str] | None) -> tuple[float, float]:
        """Return the microns that any of these gases' tables covers; by default, of the main gases."""
        usable = [gas for gas in gases or CARRIERS if gas in self.gases] or self.gases
        ends = [self.lines(gas).microns[[0, -1]] for gas in usable]
        return float(min(low for low, _ in ends)), float(max(high for _, high in ends))


@dataclass(frozen=True)
class Absorbers:
    gases: list[str]
    """Each has an abundance to report, whether or not it absorbs."""
    lines: dict[str, LineTable]
    collisions: dict[str, CollisionTable]
    missing: list[str]
    """What can matter in this range, and has no table."""
    without: list[str]

    @property
    def has_hydride(self) -> bool:
        return HYDRIDE in self.gases and HYDRIDE not in self.without

    @property
    def tables(self) -> dict[str, Table]:
        return {**self.lines, **self.collisions}

    @property
    def record(self) -> Json:
        tables = {name: table.record for name, table in self.tables.items()}
        return {"gases": self.gases, "opacities": tables, "missing": self.missing, "without": self.without}

    def short_of(self, coolest: float, hottest: float) -> dict[str, str]:
        """Return the range of each table of lines that ends inside these temperatures."""
        ends = {gas: table.kelvins[[0, -1]] for gas, table in self.lines.items()}
        return {
            gas: f"{low:g} to {high:g} K"
            for gas, (low, high) in ends.items()
            if low > coolest or high < hottest
        }


def _require_range(gas: str, table: LineTable, low: float, high: float) -> None:
    """Beyond its table a gas is taken as clear, which is harmless only where it has no band."""
    first, last = table.microns[[0, -1]]
    lacking = [(start, end) for start, end in ((low, first), (last, high)) if end > start * _SAME_END]
    text = f"the table of {gas}, {table.path.name}, covers only {first:.4g} to {last:.4g} micron"
    if any(has_band(gas, max(start, low), min(end, high)) for start, end in lacking):
        raise InputError(f"{text}; keep inside that range, use another table, or leave out that gas")
    if lacking:
        warnings.warn(
            f"{text}. It has no strong band beyond, and is taken as clear there.", Notice, stacklevel=2
        )


def absorbers_of(
    folder: Folder,
    microns: tuple[float, float],
    temperature: float,
    gases: Sequence[str] | None,
    added: Sequence[str],
    without: Sequence[str],
) -> Absorbers:
    """Without a list of `gases`, they are those that can matter, and any that are `added`."""
    important = gases_that_matter(*microns, temperature)
    available = [*folder.gases, HYDRIDE]
    if gases is None:
        missing = [gas for gas in important if gas not in available]
        gases = [gas for gas in (*CARRIERS, *important) if gas in available]
    else:
        missing = []
    present = list(dict.fromkeys([*gases, *added, *without]))
    lines = {gas: folder.lines(gas) for gas in present if gas in folder.gases and gas not in without}
    if not lines:
        raise InputError("no gas with an opacity table is left")
    for gas, table in lines.items():
        _require_range(gas, table, *microns)
    partners = {"H2", "He", "N2", *present}
    pairs = [pair for pair in folder.pairs if partners.issuperset(pair.split("--"))]
    missing += [pair for pair in _NEEDED_PAIRS if pair not in pairs]
    # The notice is for what the user can get; the paragraph names all.
    if obtainable := [name for name in missing if name in library.ENTRIES]:
        message = (
            f"the opacities lack {', '.join(obtainable)}, which can matter from {microns[0]:.3g} to "
            f"{microns[1]:.3g} micron. The models are computed without."
        )
        warnings.warn(message, Notice, stacklevel=2)
    collisions = {pair: folder.collisions(pair) for pair in pairs}
    return Absorbers(present, lines, collisions, missing, [*without])
