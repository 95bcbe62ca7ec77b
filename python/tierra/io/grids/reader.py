"""The one reader of model grids."""

import warnings
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path

import numpy as np

from tierra.arrays import Json, PathLike
from tierra.errors import InputError, Notice, about
from tierra.grid import Grid
from tierra.io.documents import printable_name, read_bytes
from tierra.io.formats import Format, format_of, start_of
from tierra.io.grids.cube import depth_cube, read_cube
from tierra.io.grids.damage import holes_among
from tierra.io.grids.members import Members
from tierra.io.grids.model_files import FileStorage, Units, scan
from tierra.io.grids.opened import Opened
from tierra.io.grids.parameters import Conventions, reconcile
from tierra.io.grids.planets import GENERIC_ATMO, is_generic_atmo, planet_of
from tierra.io.grids.text_models import match_pattern, pattern_advice, read_parameter_table
from tierra.io.tables import units
from tierra.io.tables.containers import open_container
from tierra.origins import recognised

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
            others = [other for other in names if other != name]
            if selection := read_parameter_table(members.read(name), others):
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
    model_units: Units,
    verbatim: bool,
    executor: Executor | None,
) -> Opened:
    names = None
    match format_of(path):
        case Format.FOLDER:
            members = Members(path, zipped=False)
        case Format.ZIP:
            members = Members(path, zipped=True)
        case Format.CONTAINER:
            if found := read_cube(path, *model_units, verbatim):
                return found
            members = Members(path.parent, zipped=False)
            names = [path.name]
        case Format.OTHER:
            members = Members(path.parent, zipped=False)
            table = path
    names = names or members.names()
    given, given_units = _select(members, names, pattern, table)
    scanned, parsed = scan(members, sorted(given), model_units, executor)
    records = dict(zip(sorted(given), scanned, strict=True))
    extents = {name: record["extent"] for name, record in records.items()}
    damaged = [f"{name}: {cause}" for name, cause in extents.items() if isinstance(cause, str)]
    if verbatim and damaged:
        raise InputError(damaged[0])
    unconverged = {name: "did not converge" for name in records if records[name].get("converged") is False}
    holes = {} if verbatim else holes_among(extents | unconverged)
    ids = [name for name in records if name not in holes]
    kept = [records[name] for name in ids]
    models = FileStorage(ids, members, members.stamp(ids), kept, model_units, parsed)
    rows = [records[name].get("values", {}) | given[name] for name in ids]
    readings = dict.fromkeys(record.get("reading", "depth 'transit_depth' as fraction") for record in kept)
    kind = f"{'PICASO files' if 'places' in kept[0] else 'text models'}, {' or '.join(readings)}"
    ignored = f", {len(names) - len(records)} other files ignored" if len(names) > len(records) else ""
    row_units = [record.get("units", {}) | given_units for record in kept]
    return Opened(models, rows, row_units, kind + ignored, holes=holes)


def _grid_of(opened: Opened, conventions: Conventions, name: str, reading: Json) -> Grid:
    if stated := opened.stated:
        # Our own cubes already have their final names and scales.
        rows = [row | stated["fixed"] for row in opened.rows] if len(opened.rows) > 1 else [stated["fixed"]]
        values = {key: np.array([row[key] for row in rows]) for key in conventions.kept(list(rows[0]))}
        value_units = stated["parameter_units"]
        planet = stated["planet"]
    else:
        values, value_units = reconcile(opened.rows, opened.units, conventions)
        planet = planet_of(opened.models.ids, values, value_units)
    if opened.holes:
        first = " ".join(next(iter(opened.holes.items())))
        message = f"{name} has unusable models ({len(opened.holes)}), which are holes: {first}"
        warnings.warn(message, Notice, stacklevel=3)
    return Grid(
        values,
        name=name,
        units=value_units,
        planet=planet,
        provenance=stated["provenance"] if stated else recognised(opened.models),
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
    carbon_to_oxygen: str | float | None = None,
    drop: str | Sequence[str] | None = None,
    verbatim: bool = False,
    wavelength_unit: str | None = None,
    depth_unit: str | None = None,
    name: str | None = None,
    executor: Executor | None = None,
) -> Grid:
    """Read a folder or zip of PICASO files or text models, or one netCDF cube.

    Args:
        path: The folder, zip or cube; or a table of parameters that lies beside its text models.
        pattern: The names of text models, such as `model_{log_metallicity}_{tint}.txt`.
        parameters: In place of a pattern, a table of file names and parameters. One among the models is
            found.
        metallicity: `linear` (times solar) or `log` (dex), where the values leave it open.
        carbon_to_oxygen: `absolute`, or the solar ratio of which the values are multiples; `solar` is 0.458.
        drop: Parameters to leave out, such as outputs of the models that are no axes.
        verbatim: Whether to keep unconverged and truncated models and PICASO's outputs, and take its C/O as
            absolute.
        wavelength_unit: For text models and cubes: `um`, `nm`, `angstrom`, `mm`, `cm` or `m`.
        depth_unit: Likewise: `fraction`, `percent`, `ppt`, `ppm` or `radius-ratio`.
        name: What figures and tables call it; by default the name of its file.
        executor: Reads the files, in place of this machine's cores.

    Returns:
        The grid, in microns and fractional depths. Its spectra stay on disk until they are binned. `.holes`
        names the models that were unusable.

    Raises:
        InputError: If a file is damaged, or could mean two things; the message names the option to give.
    """
    given = {key: value for key, value in locals().items() if key not in ("path", "executor")}
    options = {key: str(value) for key, value in given.items() if value not in (None, False)}
    source = Path(path).resolve()
    with about(path), units.advising(r"`read_grid(\1)`"):
        wavelength_unit = units.choice("wavelength_unit", wavelength_unit, units.MICRONS_PER)
        model_units = (wavelength_unit, units.choice("depth_unit", depth_unit, units.DEPTH_UNITS))
        table = None if parameters is None else Path(parameters)
        opened = _open(source, pattern, table, model_units, verbatim, executor)
        is_picaso = opened.kind.startswith("PICASO") and not verbatim
        conventions = Conventions(metallicity, carbon_to_oxygen, drop, is_picaso)
        name = name or printable_name(source.stem if source.is_file() else source.name)
        reading = {"path": str(path), "options": options, "kind": opened.kind}
        return _grid_of(opened, conventions, name, reading)
