"""Planets that no code of ours made, fitted with an atmosphere. They need the reference data."""

import csv
from dataclasses import dataclass

import numpy as np

import tierra
from benchmarks.common import reference_data
from tierra import kernels

KINDS = ("hot_jupiter", "warm_saturn", "neptune", "sub_neptune")
G395H = (2.9, 5.15)
_BIN = 0.0125
_PLANET = ("mass", "radius", "star_radius", "temperature")


@dataclass(frozen=True)
class Case:
    """Spectra of one planet, with their noise, and each quantity's truths."""

    name: str
    planet: tierra.Planet
    bins: tierra.Spectrum
    depths: np.ndarray
    truths: dict


def opacities():
    return reference_data() / "opacities/wide"


def _edges(low, high):
    return low * np.exp(_BIN * np.arange(int(np.log(high / low) / _BIN) + 1))


def _observed(name, planet, edges, binned, error, truths, seed):
    noise = error * kernels.standard_normal(binned.shape, seed=seed)
    return Case(
        name, planet, tierra.Spectrum(edges[:-1], edges[1:], binned[0], error), binned + noise, truths
    )


def population(half, microns=G395H, count=75):
    """Half 0 is for choices and calibration, and half 1 for the report. Each has both sets of opacities."""
    edges = _edges(*microns)
    rows = 2 * (np.arange(count) * 75 // count) + half
    for seed, kind in enumerate(KINDS):
        with np.load(reference_data() / f"population/{kind}.npz") as file:
            planet = tierra.Planet(**dict(zip(_PLANET, file["planet"], strict=True)))
            binned = kernels.bin_shifted(file["wavelength"], file["depth"][rows], edges[:-1], edges[1:], 0)[
                :, 0
            ]
            truths = {name: values[rows] for name, values in file.items() if values.shape == (150,)}
            yield _observed(
                kind, planet, edges, binned, 1e-6 * float(file["error_ppm"]), truths, 2 * seed + half
            )


def published_models(half, draws=2):
    """Each has errors of a fifth of its features' rms, over as much of 2.9-5.15 micron as it covers."""
    folder = reference_data() / "published/models"
    with (folder / "models.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    for seed, row in list(enumerate(rows, start=100))[half::2]:
        wavelength, depth = np.loadtxt(folder / row["file"], usecols=(0, 1)).T
        edges = _edges(max(G395H[0], wavelength.min()), min(G395H[1], wavelength.max()))
        binned = kernels.bin_shifted(wavelength, depth, edges[:-1], edges[1:], 0).repeat(draws, axis=0)
        planet = tierra.Planet(**{name: float(row[name]) for name in _PLANET})
        truths = {"log_metallicity": np.full(draws, float(row["log_metallicity"]))}
        yield _observed("published models", planet, edges, binned, binned.std() / 5, truths, seed)
