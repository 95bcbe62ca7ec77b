"""The options of `tierra fit` as the description that a settings file would give."""

import re
from typing import Any

from tierra.arrays import Json
from tierra.cli.parsing import number
from tierra.cli.table import GRID_READING, SPECTRUM_READING, SPECTRUM_RESPONSE
from tierra.errors import InputError
from tierra.io.fit_settings import read_description

_SECTION_OF = {option.name.replace("-", "_"): "grid" for option in GRID_READING} | {
    option.name.replace("-", "_"): "spectrum" for option in (*SPECTRUM_READING, *SPECTRUM_RESPONSE)
}


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _prior(text: str) -> tuple[str, Any]:
    name, _, value = text.rpartition("=")
    if not name or not value:
        raise InputError(f"--prior needs NAME=LOW:HIGH, NAME=MEAN+-SD or NAME=VALUE, not {text!r}")
    if len(parts := re.split(r"\+/?-|±", value)) == 2:
        return name, {"mean": number("prior", parts[0]), "sd": number("prior", parts[1])}
    return name, [number("prior", end) for end in value.split(":")] if ":" in value else _number_or_text(
        value
    )


def describe_fit(given: list[tuple[str, Any]]) -> Json:
    settings = dict(given).get("settings")
    description: Json = read_description(settings) if settings else {}
    typed: dict[str, list[Json]] = {"grid": [], "spectrum": []}
    for_all: dict[str, Json] = {"grid": {}, "spectrum": {}}
    for key, value in given:
        if key in typed:
            typed[key].append({"path": value})
        elif section := _SECTION_OF.get(key):
            entry = typed[section][-1] if typed[section] else for_all[section]
            entry[key.removeprefix("model_")] = _number_or_text(value) if key == "resolving_power" else value
        elif key == "mask":
            description.setdefault("mask", []).append(value)
        elif key == "prior":
            description.setdefault("priors", {}).update([_prior(value)])
        elif key.startswith("star"):
            description.setdefault("star", {})["path" if key == "star" else "temperature"] = value
        elif key not in ("settings", "output", "no_figures"):
            description[key.removeprefix("no_")] = False if key.startswith("no_") else value
    for section, shared in for_all.items():
        description[section] = [shared | entry for entry in typed[section]] or [
            entry | shared for entry in description.get(section, [])
        ]
    return description
