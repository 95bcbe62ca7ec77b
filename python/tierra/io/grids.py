"""The one reader of model grids."""

import zipfile
from concurrent.futures import Executor
from pathlib import Path

from tierra.arrays import Json, PathLike
from tierra.errors import InputError, about
from tierra.grid import Grid, Models
from tierra.io import units
from tierra.io.containers import is_container
from tierra.io.cube import read_cube
from tierra.io.documents import read_bytes, require_file
from tierra.io.members import Members
from tierra.io.model_files import ModelFiles, scan
from tierra.io.parameters import reconcile
from tierra.io.text_models import match_pattern, pattern_advice, read_parameter_table

_CONTAINER_SUFFIXES = (".nc", ".nc4", ".h5", ".hdf5", ".cdf")
_TABLE_SUFFIXES = (".csv", ".tsv", ".ecsv")
_TABLE_WORDS = ("param", "index", "table", "manifest", "catalog")
_MAX_TABLES_TRIED = 4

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
    if pattern is not None:
        return match_pattern(pattern, names), {}
    if {"manifest.json", "grid.npz"} <= set(names):
        raise InputError("is a prepared grid, binned for the protocol; give the models that it was made from")
    if containers := [name for name in names if name.lower().endswith(_CONTAINER_SUFFIXES)]:
        return {name: {} for name in containers}, {}
    if selection := _table_among(members, names):
        return selection
    raise InputError(f"holds no PICASO files and no CSV table of parameters. {pattern_advice(names)}")


def _magic(path: Path) -> bytes:
    require_file(path, 1 << 50)
    with path.open("rb") as stream:
        return stream.read(8)


def _open(
    path: Path,
    pattern: str | None,
    table: Path | None,
    model_units: tuple[str | None, str | None],
    executor: Executor | None,
) -> tuple[Models, list[Json], list[dict[str, str]], str]:
    names = None
    if path.is_dir():
        members = Members(path, zipped=False)
    elif is_container(magic := _magic(path)):
        if cube := read_cube(path, *model_units):
            return cube[0], cube[1], [cube[2]] * len(cube[1]), f"a netCDF cube, depth as {cube[0].depth_unit}"
        members = Members(path.parent, zipped=False)
        names = [path.name]
    elif magic.startswith(b"PK") or zipfile.is_zipfile(path):
        members = Members(path, zipped=True)
    else:
        members = Members(path.parent, zipped=False)
        table = path
    names = names or members.names()
    given, given_units = _select(members, names, pattern, table)
    ids = sorted(given)
    stamp, records = scan(members, ids, executor)
    models = ModelFiles(ids, members, stamp, records, *model_units)
    rows = [record.get("values", {}) | given[name] for name, record in zip(ids, records, strict=True)]
    kind = "PICASO files" if "places" in records[0] else "text models"
    if kind == "text models":
        next(models.blocks())
    ignored = f", {len(names) - len(ids)} other files ignored" if len(names) > len(ids) else ""
    return models, rows, [record.get("units", {}) | given_units for record in records], kind + ignored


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

    Text models take their parameters from `pattern`, such as `model_{log_metallicity}_{tint}.txt`, or from a
    table: one in the folder, `parameters`, or `path` itself. `metallicity` ("linear" or "log"),
    `carbon_to_oxygen` ("absolute" or "solar") and the two units settle what the files leave open.
    """
    options = {
        key: str(value)
        for key, value in locals().items()
        if value is not None and key not in ("path", "executor")
    }
    scales = (
        units.choice("metallicity", metallicity, ("linear", "log")),
        units.choice("carbon-to-oxygen", carbon_to_oxygen, ("absolute", "solar")),
    )
    model_units = (
        units.chosen_unit("model-wavelength-unit", wavelength_unit, tuple(units.MICRONS_PER)),
        units.chosen_unit("model-depth-unit", depth_unit, units.DEPTH_UNITS),
    )
    source = Path(path).resolve()
    with about(path):
        table = None if parameters is None else Path(parameters)
        models, rows, given_units, kind = _open(source, pattern, table, model_units, executor)
        values, value_units = reconcile(rows, given_units, *scales)
        reading = {"path": str(path), "options": options, "kind": kind}
        return Grid(
            values,
            name=source.stem if source.is_file() else source.name,
            units=value_units,
            models=models,
            reading=reading,
        )
