"""Coverage on planets that other codes made: `python -m benchmarks.population [PART ...]`."""

import csv
import sys
import warnings
from functools import partial

import numpy as np

import tierra
from benchmarks.common import has_reference_data, reference_data
from benchmarks.trials import QUANTITIES, Case, tried
from helpers import in_memory
from tierra import kernels

KINDS = ("hot_jupiter", "warm_saturn", "neptune", "sub_neptune")
G395H = (2.9, 5.15)
NEAR_INFRARED = (0.85, 5.15)
NIRISS = (0.85, 2.8)
EVERYTHING = (0.61, 12.0)
CALIBRATED, REPORTED = 0, 1
"""The halves of the truths: the even ones for every choice, and the odd ones for the tables."""
_BIN = 0.0125
_PLANET = ("mass", "radius", "star_radius", "temperature")


def opacities():
    return reference_data() / "opacities/wide"


def atmosphere(planet):
    return tierra.Atmosphere(planet, opacities())


def free_gases(planet):
    return tierra.Atmosphere(planet, opacities(), "free")


def _in_equilibrium(planet):
    return tierra.Atmosphere(planet, opacities(), "equilibrium", wavelengths=(2.8, 5.3))


def computed_grid(planet):
    """What `tierra grid` makes by default."""
    return tierra.compute_grid(_in_equilibrium(planet))


def users_grid(planet):
    """In equilibrium and over all temperatures, with no record of its planet or its code."""
    axes = {
        "log_metallicity": np.linspace(-1, 3, 9),
        "carbon_to_oxygen": np.linspace(0.15, 1.05, 7),
        "temperature": np.linspace(300, 2200, 20),
    }
    grid = tierra.compute_grid(_in_equilibrium(planet), axes)
    return tierra.Grid(grid.parameters, *in_memory(grid))


def _edges(low, high):
    return low * np.exp(_BIN * np.arange(int(np.log(high / low) / _BIN) + 1))


def _observed(name, models, edges, binned, error, truths, seed):
    noise = error * kernels.standard_normal(binned.shape, seed=seed)
    bins = tierra.Spectrum(edges[:-1], edges[1:], binned[0], error)
    return Case(name, models, bins, binned + noise, truths)


def rows_of(half, count):
    """Each half has both sets of opacities."""
    return 2 * (np.arange(count) * 75 // count) + half


def population(half, microns=G395H, count=75, models=atmosphere, noise=1):
    """`noise` multiplies each file's errors."""
    edges = _edges(*microns)
    rows = rows_of(half, count)
    cases = []
    for seed, kind in enumerate(KINDS):
        with np.load(reference_data() / f"population/{kind}.npz") as file:
            planet = tierra.Planet(**dict(zip(_PLANET, file["planet"], strict=True)))
            binned = kernels.bin_shifted(file["wavelength"], file["depth"][rows], edges[:-1], edges[1:], 0)
            truths = {name: file[name][rows] for name in QUANTITIES}
            error = noise * 1e-6 * float(file["error_ppm"])
        made = partial(models, planet)
        cases.append(_observed(kind, made, edges, binned[:, 0], error, truths, 2 * seed + half))
    return cases


def published_models(half, draws=4):
    """Each has errors of a fifth of its features' rms, over as much of 2.9-5.15 micron as it covers."""
    folder = reference_data() / "published/models"
    with (folder / "models.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    name = f"published models, {('even', 'odd')[half]}"
    cases = []
    for seed, row in list(enumerate(rows, start=100))[half::2]:
        wavelength, depth = np.loadtxt(folder / row["file"], usecols=(0, 1)).T
        edges = _edges(max(G395H[0], wavelength.min()), min(G395H[1], wavelength.max()))
        binned = kernels.bin_shifted(wavelength, depth, edges[:-1], edges[1:], 0).repeat(draws, axis=0)
        models = partial(atmosphere, tierra.Planet(**{key: float(row[key]) for key in _PLANET}))
        truths = {"log_metallicity": np.full(draws, float(row["log_metallicity"]))}
        cases.append(_observed(name, models, edges, binned, binned.std() / 5, truths, seed))
    return cases


def print_table(title, trials):
    print(f"\n| {title} | Spectra | Accepted | Score | Metallicity | C/O | H2O | CO2 | CH4 | Weight |")
    print("|---" * 10 + "|")
    for one in trials:
        found = one.as_quoted()
        cells = [
            one.name,
            str(found.accepted.size),
            f"{found.accepted.mean():.2f}",
            f"{found.scores.mean():.2f}",
        ]
        cells += [
            f"{one.as_quoted(name).coverage:.2f}" if name in one.intervals else "" for name in QUANTITIES
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


PARTS = {
    "g395h": ("2.9-5.15 micron", lambda: population(REPORTED)),
    "near_infrared": ("0.85-5.15 micron", lambda: population(REPORTED, NEAR_INFRARED)),
    "niriss": ("0.85-2.8 micron", lambda: population(REPORTED, NIRISS, 38)),
    "everything": ("0.61-12 micron", lambda: population(REPORTED, EVERYTHING, 25)),
    "free": ("Free chemistry", lambda: population(REPORTED, count=38, models=free_gases)),
    "published": ("Published models", lambda: published_models(REPORTED) + published_models(CALIBRATED)),
    "grid": ("The default computed grid", lambda: population(REPORTED, models=computed_grid)),
    "users_grid": ("A user's grid", lambda: population(REPORTED, models=users_grid)),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", tierra.Notice)
    for part in sys.argv[1:] or PARTS if has_reference_data() else ():
        title, cases = PARTS[part]
        print_table(title, tried(cases()))
