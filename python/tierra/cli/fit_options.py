"""The options of `tierra fit`, as the document that a settings file would give."""

import re
from typing import Any

from tierra.arrays import Json
from tierra.cli.parsing import number, number_or_text
from tierra.cli.table import GRID_READING, SPECTRUM_READING, SPECTRUM_RESPONSE
from tierra.errors import InputError
from tierra.io.stored.fit_settings import document_of, read_request

_SECTION_OF = {option.key: "grid" for option in GRID_READING} | {
    option.key: "spectrum" for option in (*SPECTRUM_READING, *SPECTRUM_RESPONSE)
}
_STAR_KEYS = {"star": "path", "star_temperature": "temperature", "star_gravity": "gravity"}
_LISTS = ("chemistry", "gases", "free", "without", "line_lists")
_NOT_SETTINGS = ("settings", "output", "no_figures", "figure_bins", "fit_only")


def _prior(text: str) -> Json:
    name, _, value = text.rpartition("=")
    if not name or not value:
        raise InputError(f"--prior needs NAME=LOW:HIGH, NAME=MEAN+-SD or NAME=VALUE, not {text!r}")
    parts = re.split(r"\+/?-|±", value)
    if len(parts) == 2:
        return {name: {"mean": number("prior", parts[0]), "sd": number("prior", parts[1])}}
    if ":" in value:
        return {name: [number("prior", end) for end in value.split(":")]}
    return {name: number_or_text(value)}


def _files(section: str, given: list[tuple[str, Any]], from_settings: list[Json]) -> list[Json]:
    """A reading option applies to the file before it, or to all if it comes first."""
    for_all: Json = {}
    typed: list[Json] = []
    for key, value in given:
        if key == section:
            typed.append({"path": value})
        elif _SECTION_OF.get(key) == section:
            entry = typed[-1] if typed else for_all
            entry[key.removeprefix("model_")] = number_or_text(value) if key == "resolving_power" else value
    if typed:
        return [for_all | entry for entry in typed]
    return [entry | for_all for entry in from_settings]


def describe_fit(given: list[tuple[str, Any]]) -> Json:
    settings_file = dict(given).get("settings")
    document = document_of(read_request(settings_file)) if settings_file else {}
    for section in ("grid", "spectrum"):
        document[section] = _files(section, given, document.get(section, []))
    for key, value in given:
        if key in ("grid", "spectrum", *_SECTION_OF, *_NOT_SETTINGS):
            continue
        if key in ("mask", "split"):
            document.setdefault(key, []).append(value)
        elif key in _LISTS:
            document[key] = [value for other, value in given if other == key]
        elif key == "tie":
            document.setdefault(key, []).append([name.strip() for name in value.split(",")])
        elif key == "tie_spots":
            sets = [[name.strip() for name in text.split(",")] for other, text in given if other == key]
            document[key] = ["all"] in sets or sets
        elif key == "prior":
            document.setdefault("priors", {}).update(_prior(value))
        elif key in _STAR_KEYS:
            document.setdefault("star", {})[_STAR_KEYS[key]] = value
        elif key.startswith("no_"):
            document[key.removeprefix("no_")] = False
        else:
            document[key] = value
    return document
