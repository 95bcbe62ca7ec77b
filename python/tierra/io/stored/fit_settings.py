"""A fit's TOML file, or a mapping of the same form, to and from a `FitRequest`."""

import math
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import quote_from_bytes, unquote_to_bytes

import numpy as np

from tierra.arrays import Json, PathLike, as_number, as_switch
from tierra.atmosphere.model import DEFAULT_CHEMISTRY, names_in
from tierra.errors import InputError, about, reading
from tierra.fitting.settings import Settings
from tierra.io.documents import printable_name, read_bytes, require_version
from tierra.io.stored.fit_record import settings_record
from tierra.io.stored.fit_request import AtmosphereRequest, FitRequest, InputFile, Microns, StarFile, Window
from tierra.planet import Planet, planet_of

VERSION = 1
_URI = "file://"
_MAX_BYTES = 1 << 20
_GRID_KEYS = (
    "pattern",
    "parameters",
    "metallicity",
    "carbon_to_oxygen",
    "drop",
    "verbatim",
    "wavelength_unit",
    "depth_unit",
    "name",
)
_SPECTRUM_KEYS = (
    *("wavelength_unit", "depth_unit", "error_unit", "width", "columns", "reduction", "flags"),
    *("covariance", "resolving_power", "throughput", "name"),
)
_WINDOW_KEYS = ("range", "mask")
_LISTS_OF_GASES = ("gases", "free", "without", "line_lists")
ATMOSPHERE_KEYS = ("opacities", "chemistry", *_LISTS_OF_GASES, "model_resolving_power")
_NOT_OPTIONS = ("version", "grid", "spectrum", "star", "planet", *ATMOSPHERE_KEYS, *_WINDOW_KEYS)
PATH_KEYS = ("path", "opacities", "parameters", "covariance", "resolving_power", "throughput")
_NUMERIC_KEYS = ("reduction", "resolving_power", "temperature", "gravity", "carbon_to_oxygen")


def _whole_if_possible(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) or np.ndim(value) > 0


def _microns(key: str, pair: Any) -> Microns:
    """An open end is 0 or inf."""
    if not _is_sequence(pair) or len(pair) != 2:
        raise InputError(f"{key} must be [low, high] in microns, not {pair!r:.60}")
    low = as_number(f"the lower end of {key}", pair[0])
    if isinstance(pair[1], float | np.floating) and pair[1] == math.inf:
        return low, math.inf
    return low, as_number(f"the upper end of {key}", pair[1])


def _window(table: Mapping[str, Any]) -> Window:
    masks = table.get("mask", [])
    if not (_is_sequence(masks) and all(map(_is_sequence, masks))):
        masks = [masks]
    kept = None if table.get("range") is None else _microns("range", table["range"])
    return Window(kept, tuple(_microns("mask", pair) for pair in masks))


def _file_option(kind: str, key: str, value: Any, base: Path) -> Any:
    if key == "verbatim":
        return as_switch(key, value)
    if key == "drop" and _is_sequence(value):
        return ",".join(map(str, value))
    if key in PATH_KEYS and str(value).startswith(_URI):
        value = os.fsdecode(unquote_to_bytes(value.removeprefix(_URI)))
    if isinstance(value, str | os.PathLike):
        return str((base / Path(value).expanduser()).absolute()) if key in PATH_KEYS else value
    if key in _NUMERIC_KEYS:
        return _whole_if_possible(as_number(f"the {kind}'s {key}", value))
    raise InputError(f"the {kind}'s {key} must be text, not {value!r:.60}")


def _input_file(kind: str, entry: Any, allowed: tuple[str, ...], base: Path) -> InputFile:
    table = {"path": entry} if isinstance(entry, str | os.PathLike) else entry
    if not isinstance(table, Mapping) or "path" not in table:
        raise InputError(f"each {kind} needs a path")
    for key in table:
        if key not in ("path", *allowed):
            raise InputError(f"{key!r} is not a setting of a {kind}, which takes {['path', *allowed]}")
    options = {
        key: _file_option(kind, key, value, base) for key, value in table.items() if key not in _WINDOW_KEYS
    }
    return InputFile(options.pop("path"), options, _window(table))


def _input_files(
    document: Mapping[str, Any], kind: str, allowed: tuple[str, ...], base: Path
) -> list[InputFile]:
    entries = document.get(kind, [])
    if not isinstance(entries, list | tuple):
        entries = [entries]
    return [_input_file(kind, entry, allowed, base) for entry in entries]


def _star(entry: Any, base: Path) -> StarFile | None:
    if entry is None:
        return None
    file = _input_file("star", entry, ("temperature", "gravity"), base)
    if "temperature" not in file.options:
        raise InputError("the star needs the temperature of its photosphere: give `star.temperature=`")
    numbers = {key: as_number(f"the star's {key}", value) for key, value in file.options.items()}
    return StarFile(file.path, **numbers)


def _atmosphere(document: Mapping[str, Any], base: Path) -> AtmosphereRequest | None:
    given = {key: document[key] for key in ATMOSPHERE_KEYS if document.get(key) is not None}
    if document.get("planet") is None:
        if given:
            raise InputError(f"`{min(given)}=` describes an atmosphere, which needs `planet=`")
        return None
    planet = document["planet"]
    if isinstance(given.get("line_lists"), Mapping):
        given["line_lists"] = [f"{gas}={wish}" for gas, wish in given["line_lists"].items()]
    options: Json = {key: names_in(key, given[key]) for key in _LISTS_OF_GASES if key in given}
    if "model_resolving_power" in given:
        options["resolving_power"] = as_number("model_resolving_power", given["model_resolving_power"])
    return AtmosphereRequest(
        planet if isinstance(planet, Planet) else planet_of(planet),
        given.get("opacities") and _file_option("atmosphere", "opacities", given["opacities"], base),
        list(dict.fromkeys(names_in("chemistry", given.get("chemistry", ())))) or [DEFAULT_CHEMISTRY],
        options,
    )


def _atmosphere_keys(request: AtmosphereRequest) -> Json:
    planet = {name: value for name, value in asdict(request.planet).items() if value is not None}
    if not planet.keys() & {"mass", "mass_limit"}:
        planet["mass"] = "unknown"
    keys = {"planet": planet, "opacities": request.opacities, "chemistry": request.chemistries}
    for key, value in request.options.items():
        keys["model_resolving_power" if key == "resolving_power" else key] = value
    return {key: value for key, value in keys.items() if value}


def request_of(document: Mapping[str, Any], base: Path) -> FitRequest:
    """Check a document, whose paths are relative to `base`."""
    require_version(document, "version", VERSION, default=1)
    options = {key: _whole_if_possible(value) for key, value in document.items() if key not in _NOT_OPTIONS}
    return FitRequest(
        atmosphere=_atmosphere(document, base),
        grids=_input_files(document, "grid", _GRID_KEYS, base),
        spectra=_input_files(document, "spectrum", (*_WINDOW_KEYS, *_SPECTRUM_KEYS), base),
        window=_window(document),
        star=_star(document.get("star"), base),
        settings=Settings(**options),
    )


def _window_keys(window: Window) -> Json:
    keys: Json = {}
    if window.range is not None:
        keys["range"] = list(window.range)
    if window.masks:
        keys["mask"] = [list(mask) for mask in window.masks]
    return keys


def document_of(request: FitRequest) -> Json:
    """The inverse of `request_of`, with every option named."""
    document: Json = {"version": VERSION}
    for kind, files in (("grid", request.grids), ("spectrum", request.spectra)):
        document[kind] = [{"path": file.path, **file.options, **_window_keys(file.window)} for file in files]
    if request.atmosphere:
        document |= _atmosphere_keys(request.atmosphere)
    if request.star:
        document["star"] = {key: value for key, value in vars(request.star).items() if value is not None}
    return document | _window_keys(request.window) | settings_record(request.settings)


def read_request(path: PathLike) -> FitRequest:
    """Paths in the file are relative to its folder."""
    with about(path), reading("TOML"):
        text = read_bytes(Path(path), _MAX_BYTES).decode("utf-8-sig", errors="replace")
        document = tomllib.loads(re.sub(r"\r\n?", "\n", text))
        return request_of(document, Path(path).parent)


def _storable(value: Any) -> Any:
    """TOML is UTF-8, so a path with other bytes is written as a URI."""
    if isinstance(value, list):
        return list(map(_storable, value))
    if not isinstance(value, dict):
        return value
    paths = {key: value[key] for key in PATH_KEYS if isinstance(value.get(key), str)}
    uris = {
        key: _URI + quote_from_bytes(os.fsencode(path))
        for key, path in paths.items()
        if printable_name(path) != path
    }
    return {key: _storable(item) for key, item in value.items()} | uris


def write_request(path: Path, request: FitRequest) -> None:
    import tomli_w

    path.write_bytes(tomli_w.dumps(_storable(document_of(request))).encode(errors="replace"))
