"""Where a grid came from, in words for a paper. Only what its files or its provenance state is claimed."""

from typing import Any

import numpy as np

from tierra.arrays import Json
from tierra.atmosphere.words import computed_words, is_ours, planet_words
from tierra.axis_names import is_abundance
from tierra.grid import Grid, Storage
from tierra.planet import Planet
from tierra.prose import listed, named, symbol, with_signs

_ATMO_RATIO = "C/O was varied through the oxygen abundance"
_PUBLISHED = {
    "atmo-generic": rf"from the generic ATMO grid \citep{{Goyal2019}}, in which {_ATMO_RATIO}",
    "atmo": rf"from the self-consistent ATMO library \citep{{Goyal2020}}, in which {_ATMO_RATIO}",
    "picaso-wasp39b": (
        r"from the PICASO \citep{Batalha2019,Mukherjee2023} grid of WASP-39\,b "
        r"\citep{doi:10.5281/zenodo.7236759}"
    ),
    "picaso-climate": r"from PICASO \citep{Batalha2019,Mukherjee2023}",
    "picaso": r"from PICASO \citep{Batalha2019}",
}


def recognised(models: Storage) -> Json:
    """Return the provenance of a published grid. Other codes write PICASO's format too, and say so."""
    name = models.ids[0].rpartition("/")[2]
    code = models.codes()[0]
    stated = code if isinstance(code, dict) else {"spectrum": code}
    if name.startswith("trans-iso-generic_"):
        return {"published": "atmo-generic"}
    if name.startswith("trans-eqpt_"):
        return {"published": "atmo"}
    if "picaso" not in str(stated.get("spectrum")).lower():
        return {}
    if "_grav_4.5_" in name and "_sm_0.0486_" in name:
        return {"published": "picaso-wasp39b"}
    return {"published": "picaso-climate" if "picaso" in str(stated.get("climate")).lower() else "picaso"}


def _planet(grid: Grid) -> list[str]:
    earlier = grid.provenance.get("rescaled_from")
    if grid.planet is None:
        return []
    if not isinstance(earlier, dict):
        return [f"They are for {planet_words(grid.planet)}."]
    origin = planet_words(Planet(**earlier["planet"]))
    if "source_gravity" in {*grid.parameters, *grid.fixed}:
        origin = "each model's own gravity"
    return [
        f"We rescaled them from {origin} to {planet_words(grid.planet)}, keeping each wavelength's "
        "geopotential and the chemistry of the original temperatures."
    ]


def _held_fixed(grid: Grid) -> list[str]:
    """PICASO's files state much besides their axes, so of a long list only the usual axes are named."""
    lone = {name: values[0].item() for name, values in grid.parameters.items() if len(grid) == 1}
    fixed: dict[str, Any] = grid.fixed | lone
    if "PICASO" in (grid.reading or {}).get("kind", ""):
        usual = [
            name for name in fixed if symbol(name) or is_abundance(name) or name == "heat_redistribution"
        ]
        fixed = {name: fixed[name] for name in usual}
    items = []
    for name, value in fixed.items():
        text = f"{value:z.4g}" if isinstance(value, float) else str(value)
        items.append(f"{named(name)} at {with_signs(f'{text} {grid.units.get(name) or str()}'.strip())}")
    return [f"They hold {listed(items)}."] if items else []


def grid_words(grid: Grid) -> str:
    steps = np.diff(np.log(np.unique(grid.model(0)[0])))
    resolving_power = float(f"{1 / np.median(steps):.2g}")
    count = f"a grid of {len(grid)} spectra" if len(grid) > 1 else "a single spectrum"
    published = _PUBLISHED.get(str(grid.provenance.get("published")))
    holes = f", beside {len(grid.holes)} that could not be used" if grid.holes else ""
    sentences = [
        rf"The models were {count} sampled at $R \approx {resolving_power:.0f}${holes}"
        + (f", {published}." if published else ".")
    ]
    if is_ours(grid.provenance):
        sentences += computed_words(grid.provenance, [*grid.parameters, *grid.fixed])
    elif {"log_metallicity", "carbon_to_oxygen"} & grid.parameters.keys():
        sentences.append("Abundances follow the conventions of the code that made them.")
    return " ".join(sentences + _planet(grid) + _held_fixed(grid))
