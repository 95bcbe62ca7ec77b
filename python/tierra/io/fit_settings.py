"""A fit's TOML file: its grids, spectra, star and options."""

import re
import tomllib
from pathlib import Path
from typing import Any

from tierra.arrays import Json, PathLike, as_number
from tierra.errors import InputError, about, reading
from tierra.io.documents import read_bytes, require_version

VERSION = 1
GRID_OPTIONS = ("pattern", "parameters", "metallicity", "carbon_to_oxygen", "wavelength_unit", "depth_unit")
SPECTRUM_OPTIONS = (
    *("wavelength_unit", "depth_unit", "error_unit", "width", "columns", "reduction", "flags"),
    *("covariance", "resolving_power", "throughput"),
)
_SECTIONS = {"grid": ("path", *GRID_OPTIONS), "spectrum": ("path", "range", "mask", *SPECTRUM_OPTIONS)}
PATH_KEYS = ("path", "parameters", "covariance", "resolving_power", "throughput")
_NUMERIC_KEYS = ("reduction", "resolving_power")


def _section(entry: Any, name: str, allowed: tuple[str, ...], base: Path) -> Json:
    entry = {"path": entry} if isinstance(entry, str | Path) else entry
    if not isinstance(entry, dict) or "path" not in entry:
        raise InputError(f"each {name} needs a path")
    checked = {}
    for key, value in entry.items():
        if key not in allowed:
            raise InputError(f"{key!r} is not a setting of a {name}, which takes {list(allowed)}")
        if key in ("range", "mask"):
            checked[key] = wavelength_ranges(key, value)
        elif isinstance(value, str | Path):
            checked[key] = str((base / Path(value).expanduser()).absolute()) if key in PATH_KEYS else value
        elif key in (*_NUMERIC_KEYS, "temperature"):
            checked[key] = whole_if_possible(as_number(f"the {name}'s {key}", value))
        else:
            raise InputError(f"the {name}'s {key} must be text, not {value!r:.60}")
    return checked


def whole_if_possible(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def wavelength_ranges(key: str, value: Any) -> Any:
    """Check `range = [low, high]` or `mask = [[low, high], ...]`; an open end is 0 or inf."""
    nested = (
        key == "mask"
        and isinstance(value, list | tuple)
        and all(isinstance(item, list | tuple) for item in value)
    )
    pairs = value if nested else [value]
    if not all(
        isinstance(p, list | tuple) and len(p) == 2 and all(type(end) in (int, float) for end in p)
        for p in pairs
    ):
        raise InputError(f"{key} must be [low, high] in microns, not {value!r:.60}")
    return [list(pair) for pair in pairs] if key == "mask" else list(value)


def check_description(document: Json, base: Path) -> Json:
    """Return the description with absolute paths, and with lists of grids and of spectra."""
    require_version(document, "version", VERSION, default=1)
    checked = {
        key: whole_if_possible(value) if key in ("seed", "effective_samples") else value
        for key, value in document.items()
        if key != "version"
    }
    for name, allowed in _SECTIONS.items():
        entries = document.get(name, [])
        checked[name] = [
            _section(entry, name, allowed, base)
            for entry in (entries if isinstance(entries, list) else [entries])
        ]
    for key in checked.keys() & {"range", "mask"}:
        checked[key] = wavelength_ranges(key, checked[key])
    if "star" in checked:
        checked["star"] = _section(checked["star"], "star", ("path", "temperature"), base)
        if "temperature" not in checked["star"]:
            raise InputError("the star needs the temperature of its photosphere (--star-temperature)")
    if not isinstance(checked.get("priors", {}), dict):
        raise InputError("priors must be a table")
    return checked


def read_description(path: PathLike) -> Json:
    """Paths in the file are relative to its folder."""
    with about(path), reading("TOML"):
        text = read_bytes(Path(path), 1 << 20).decode("utf-8-sig", errors="replace")
        return check_description(tomllib.loads(re.sub(r"\r\n?", "\n", text)), Path(path).parent)


def write_description(path: Path, description: Json) -> None:
    import tomli_w

    path.write_bytes(tomli_w.dumps({"version": VERSION} | description).encode(errors="replace"))
