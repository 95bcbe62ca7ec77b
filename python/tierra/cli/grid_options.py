"""`tierra grid`: from its options to a written grid."""

import math
import re
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

import tierra
from tierra.arrays import Json
from tierra.cli.parsing import number
from tierra.cli.table import GRID_READING
from tierra.errors import InputError
from tierra.forward.nodes import MAX_NODES
from tierra.grid import Grid
from tierra.io.outputs import new_file
from tierra.io.stored.cubes import write_cube
from tierra.planet import Planet

_PLANET_FORM = "mass=0.28,radius=1.279,star_radius=0.932,temperature=1170"
_COMPUTING = ("opacities", "axis", "cloud_top", "free", "without", "checkpoint", "executor")
_READING = tuple(option.key.removeprefix("model_") for option in GRID_READING)


def _planet(option: str, text: str) -> Planet:
    items = re.split(r"[,;\s]+(?=[A-Za-z])", re.sub(r"\s*=\s*", "=", text.strip(" ,;")))
    pairs = [item.partition("=")[::2] for item in items]
    values = {name.lower().replace("-", "_"): number(option, value) for name, value in pairs if value}
    known = [field.name for field in fields(Planet)]
    wrong = [name for name in values if name not in known]
    absent = [name for name in known if name not in (*values, "mass_error")]
    if wrong or absent or len(values) < len(items):
        cause = (
            f"has no {wrong[0]!r}" if wrong else f"lacks {', '.join(absent)}" if absent else "repeats a name"
        )
        raise InputError(
            f"--{option} {cause}; give it in Jupiter and solar units and kelvin, as {_PLANET_FORM}"
        )
    return Planet(**values)


def _axis(text: str) -> tuple[str, list[float]]:
    name, _, nodes = text.partition("=")
    parts = [number("axis", part) for part in re.split("[:,]", nodes) if nodes]
    if ":" not in nodes and parts:
        return name.strip(), parts
    if len(parts) != 3 or "," in nodes or not (parts[2].is_integer() and 2 <= parts[2] <= MAX_NODES):
        raise InputError(f"--axis needs NAME=LOW:HIGH:COUNT or NAME=A,B,..., not {text!r}")
    return name.strip(), np.linspace(parts[0], parts[1], int(parts[2])).round(10).tolist()


def _computed(planet: Planet, options: Json, given: list[tuple[str, Any]]) -> Grid:
    def repeated(option: str) -> list[str]:
        return [value for key, value in given if key == option]

    if "range" not in options or not 0 < options["range"][0] < options["range"][1] < math.inf:
        raise InputError("computing a grid needs --range LOW:HIGH, in microns, a little wider than the data")
    changed = dict(map(_axis, repeated("axis")))
    model = tierra.PetitRadtrans(
        planet,
        options["range"],
        options.get("opacities"),
        without=[gas for gases in repeated("without") for gas in gases.split(",")],
        free=[gas for gases in repeated("free") for gas in gases.split(",")],
        cloud_top="cloud_top" in options or "log_cloud_top" in changed,
    )
    if unknown := changed.keys() - model.axes.keys():
        raise InputError(
            f"--axis names {min(unknown)!r}, but the axes are {', '.join(model.axes)}; --free GAS adds "
            "log_GAS"
        )
    return tierra.compute_grid(
        model, model.axes | changed, options.get("executor"), checkpoint=options.get("checkpoint")
    )


def _rescaled(planet: Planet, options: Json) -> Grid:
    source = _planet("from-planet", options["from_planet"]) if "from_planet" in options else None
    reading = {key: options[key] for key in _READING if key in options}
    return tierra.read_grid(options["from"], **reading).rescaled(planet, source)


def make_grid(options: Json, given: list[tuple[str, Any]]) -> Json:
    """Write the grid, and return what `inspect` says of the file."""
    planet = _planet("planet", options["planet"])
    rescales = "from" in options
    for key in _COMPUTING if rescales else ("from_planet", *_READING):
        if key in options:
            flag = "scheduler" if key == "executor" else key.replace("_", "-")
            raise InputError(f"--{flag} does not apply {'with' if rescales else 'without'} --from")
    with new_file(options["output"]) as staged:
        if rescales:
            write_cube(_rescaled(planet, options), staged, options.get("range", (0, math.inf)))
        else:
            write_cube(_computed(planet, options, given), staged)
    return tierra.inspect(Path(options["output"]))
