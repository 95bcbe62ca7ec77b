"""The one reader of model grids."""

from concurrent.futures import Executor
from pathlib import Path

import numpy as np

from tierra.arrays import Json, PathLike
from tierra.errors import InputError, about
from tierra.grid import Grid
from tierra.io.documents import read_bytes
from tierra.io.formats import Format, format_of, start_of
from tierra.io.grids.cube import depth_cube, read_cube
from tierra.io.grids.members import Members
from tierra.io.grids.model_files import FileSource, scan
from tierra.io.grids.opened import Opened
from tierra.io.grids.parameters import reconcile
from tierra.io.grids.planets import GENERIC_ATMO, is_generic_atmo, planet_of
from tierra.io.grids.text_models import match_pattern, pattern_advice, read_parameter_table
from tierra.io.tables import units
from tierra.io.tables.containers import open_container

_CONTAINER_SUFFIXES = (".nc", ".nc4", ".h5", ".hdf5", ".cdf")
_TABLE_SUFFIXES = (".csv", ".tsv", ".ecsv")
_TABLE_WORDS = ("param", "index", "table", "manifest", "catalog")
_MAX_TABLES_TRIED = 4
_ZIPPED_DOCUMENTS = (".xlsx", ".ods", ".npz")

Selection = tuple[dict[str, Json], dict[str, str]]
"""The parameters that a pattern or table gives each chosen file, and their units."""


def _table_among(members: Members, names: list[str]) -> Selection | None:
    tables = [name for name in names if name.lower().endswith(_TABLE_SUFFIXES)]
    named = [name for name in names if any(word in name.lower().rpartition("/")[2] for word in _TABLE_WORDS)]
    if len(tables) > _MAX_TABLES_TRIED:
        tables = sorted(tables, key=lambda name: sum(map(str.isdigit, name)))[:1]
    for name in dict.fromkeys((named if len(named) <= _MAX_TABLES_TRIED else []) + tables):
        with about(name):
            if selection := read_parameter_table(
                members.read(name), [other for other in names if other != name]
            ):
                return selection
    return None


def _select(members: Members, names: list[str], pattern: str | None, table: Path | None) -> Selection:
    if table is not None:
        with about(table.name):
            selection = read_parameter_table(read_bytes(table), names)
        if selection is None:
            raise InputError(
                f"{table.name} is not a grid or its parameter table: no column names the model files"
            )
        return selection
    if pattern is None and is_generic_atmo(names):
        pattern = GENERIC_ATMO
    if pattern is not None:
        return match_pattern(pattern, names), {}
    if {"manifest.json", "grid.npz"} <= set(names):
        raise InputError("is a prepared grid, binned for the protocol; give the models that it was made from")
    if containers := [name for name in names if name.lower().endswith(_CONTAINER_SUFFIXES)]:
        return {name: {} for name in containers}, {}
    if selection := _table_among(members, names):
        return selection
    raise InputError(f"holds no PICASO files and no CSV table of parameters. {pattern_advice(names)}")


def is_grid(path: Path) -> bool:
    """Return whether a path holds models, and not one observed spectrum."""
    match format_of(path):
        case Format.FOLDER:
            return True
        case Format.ZIP:
            return path.suffix.lower() not in _ZIPPED_DOCUMENTS
        case Format.CONTAINER:
            with open_container(path) as container:
                has_errors = any("err" in name or "unc" in name for name in container.variables)
                is_picaso_model = "planet_params" in container.attributes and not has_errors
                return is_picaso_model or depth_cube(container) is not None
    # A parameter table names the files beside it, outside its comments.
    rows = b"\n".join(line for line in start_of(path).splitlines() if not line.startswith(b"#"))
    return sum(other.name.encode(errors="replace") in rows for other in path.parent.glob("*.*")) > 2


def _open(
    path: Path,
    pattern: str | None,
    table: Path | None,
    model_units: tuple[str | None, str | None],
    executor: Executor | None,
) -> Opened:
    names = None
    match format_of(path):
        case Format.FOLDER:
            members = Members(path, zipped=False)
        case Format.ZIP:
            members = Members(path, zipped=True)
        case Format.CONTAINER:
            if found := read_cube(path, *model_units):
                return found
            members = Members(path.parent, zipped=False)
            names = [path.name]
        case Format.OTHER:
            members = Members(path.parent, zipped=False)
            table = path
    names = names or members.names()
    given, given_units = _select(members, names, pattern, table)
    ids = sorted(given)
    stamp, records = scan(members, ids, executor)
    models = FileSource(ids, members, stamp, records, *model_units)
    rows = [record.get("values", {}) | given[name] for name, record in zip(ids, records, strict=True)]
    kind = "PICASO files" if "places" in records[0] else "text models"
    if kind == "text models":
        next(models.blocks())
    ignored = f", {len(names) - len(ids)} other files ignored" if len(names) > len(ids) else ""
    return Opened(models, rows, [record.get("units", {}) | given_units for record in records], kind + ignored)


def _grid_of(opened: Opened, scales: tuple[str | None, str | None], name: str, reading: Json) -> Grid:
    if stated := opened.stated:
        # Our own cubes already have their final names and scales.
        rows = [row | stated["fixed"] for row in opened.rows] if len(opened.rows) > 1 else [stated["fixed"]]
        values = {key: np.array([row[key] for row in rows]) for key in rows[0]}
        value_units = stated["parameter_units"]
        planet = stated["planet"]
    else:
        values, value_units = reconcile(opened.rows, opened.units, *scales)
        planet = planet_of(opened.models.ids, values, value_units)
    return Grid(
        values,
        name=name,
        units=value_units,
        planet=planet,
        provenance=stated.get("provenance"),
        holes=stated.get("holes", {}) | opened.holes,
        models=opened.models,
        reading=reading,
    )


def read_grid(
    path: PathLike,
    *,
    pattern: str | None = None,
    parameters: PathLike | None = None,
    metallicity: str | None = None,
    carbon_to_oxygen: str | None = None,
    wavelength_unit: str | None = None,
    depth_unit: str | None = None,
    executor: Executor | None = None,
) -> Grid:
    """Read a folder or zip of PICASO files or text models, or one netCDF cube.

    Args:
        path: The folder, zip or cube; or a table of parameters that lies beside its text models.
        pattern: The names of text models, such as `model_{log_metallicity}_{tint}.txt`.
        parameters: In place of a pattern, a table of file names and parameters. One among the models is
            found.
        metallicity: `linear` (times solar) or `log` (dex), where the values leave it open.
        carbon_to_oxygen: `absolute` or `solar` (multiples of it), where the values leave it open.
        wavelength_unit: For text models and cubes: `um`, `nm`, `angstrom`, `mm`, `cm` or `m`.
        depth_unit: Likewise: `fraction`, `percent`, `ppt`, `ppm` or `radius-ratio`.
        executor: Reads the files, in place of this machine's cores.

    Returns:
        The grid, in microns and fractional depths. Its spectra stay on disk until they are binned.

    Raises:
        InputError: If a file is damaged, or could mean two things; the message names the option to give.
    """
    options = {
        key: str(value)
        for key, value in locals().items()
        if value is not None and key not in ("path", "executor")
    }
    scales = (
        units.choice("metallicity", metallicity, ("linear", "log")),
        units.choice("carbon_to_oxygen", carbon_to_oxygen, ("absolute", "solar")),
    )
    model_units = (
        units.chosen_unit("wavelength_unit", wavelength_unit, tuple(units.MICRONS_PER), for_models=True),
        units.chosen_unit("depth_unit", depth_unit, units.DEPTH_UNITS, for_models=True),
    )
    source = Path(path).resolve()
    with about(path):
        table = None if parameters is None else Path(parameters)
        opened = _open(source, pattern, table, model_units, executor)
        name = source.stem if source.is_file() else source.name
        return _grid_of(opened, scales, name, {"path": str(path), "options": options, "kind": opened.kind})
