"""`tierra grid`: from its options to a written grid."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np

import tierra
from tierra.arrays import Json
from tierra.atmosphere.parameters import LIMITS, applies
from tierra.cli.parsing import number
from tierra.cli.table import GRID_READING
from tierra.errors import InputError, about
from tierra.forward.nodes import MAX_NODES
from tierra.grid import Grid
from tierra.io.outputs import new_file
from tierra.io.stored.cubes import write_cube
from tierra.planet import Planet, planet_of

_COMPUTING = (
    *("opacities", "chemistry", "gases", "free", "without", "line_lists", "resolving_power"),
    *("axis", "cloud_top", "checkpoint", "executor"),
)
_READING = tuple(option.key.removeprefix("model_") for option in GRID_READING)
_FLAGS = {"executor": "scheduler", "resolving_power": "model-resolving-power"}


def _planet(option: str, text: str) -> Planet:
    with about(f"--{option}"):
        return planet_of(text)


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
    model = tierra.Atmosphere(
        planet,
        options.get("opacities"),
        options.get("chemistry", "equilibrium"),
        repeated("gases") or None,
        options["range"],
        free=repeated("free"),
        without=repeated("without"),
        line_lists=repeated("line_lists"),
        resolving_power=options.get("resolving_power"),
        name="computed grid",
    )
    axes = model.grid_axes(cloud_top="cloud_top" in options or "log_cloud_top" in changed)
    if unknown := changed.keys() - axes.keys() - {name for name in LIMITS if applies(name, model.chemistry)}:
        raise InputError(
            f"--axis names {min(unknown)!r}, but the axes are {', '.join(axes)} or another parameter of an "
            "atmosphere; --free GAS adds log_GAS"
        )
    return tierra.compute_grid(
        model, axes | changed, options.get("executor"), checkpoint=options.get("checkpoint")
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
            flag = _FLAGS.get(key, key.replace("_", "-"))
            raise InputError(f"--{flag} does not apply {'with' if rescales else 'without'} --from")
    with new_file(options["output"]) as staged:
        if rescales:
            write_cube(_rescaled(planet, options), staged, options.get("range", (0, math.inf)))
        else:
            write_cube(_computed(planet, options, given), staged)
    return tierra.inspect(Path(options["output"]))
