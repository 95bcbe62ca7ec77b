"""A tiny petitRADTRANS `input_data` folder, with an invented band or two for each gas."""

import itertools

import h5py
import numpy as np

from tierra import example
from tierra.example import opacities as stand_in

# Each gas's isotopologue, molar mass, and bands as (microns, width in ln wavelength, peak cm2 a molecule).
GASES = {
    "H2O": ("1H2-16O", 18.015, [(2.7, 0.1, 1e-21), (6.0, 0.1, 1e-21)]),
    "CO": ("12C-16O", 28.01, [(4.7, 0.03, 2e-22)]),
    "CO2": ("12C-16O2", 44.01, [(4.35, 0.015, 1e-19)]),
    "CH4": ("12C-1H4", 16.04, [(3.3, 0.04, 5e-21)]),
    "SO2": ("32S-16O2", 64.06, [(4.05, 0.01, 5e-21)]),
}
EDGES = 1e4 / np.geomspace(5.8, 2.1, 103)


def cross_section(gas, microns):
    bands = GASES[gas][2]
    return 1e-27 + sum(peak * np.exp(-0.5 * (np.log(microns / at) / width) ** 2) for at, width, peak in bands)


def write_input_data(folder):
    centres = (EDGES[1:] + EDGES[:-1]) / 2
    samples, weights = np.polynomial.legendre.leggauss(16)
    for gas, (isotopologue, mass, _) in GASES.items():
        place = folder / "opacities/lines/correlated_k" / gas / isotopologue
        place.mkdir(parents=True)
        with h5py.File(place / f"{isotopologue}__toy.R100_2.1-5.8mu.ktable.petitRADTRANS.h5", "w") as file:
            file.update(
                DOI=[f"10.0000/toy_{gas}".encode()],
                mol_name=[gas.encode()],
                mol_mass=[mass],
                p=[1e-8, 100],
                t=[100.0, 4000],
            )
            file.update(bin_edges=EDGES, bin_centers=centres, samples=(samples + 1) / 2, weights=weights / 2)
            file["kcoeff"] = np.tile(cross_section(gas, 1e4 / centres)[:, None], (2, 2, 1, 16))
    return folder


def write_table(path, microns, opacities, kelvins=(100, 4000), bars=(1e-8, 100), doi=""):
    """`opacities` broadcasts to `[pressures, temperatures, microns, 16]`."""
    samples, weights = np.polynomial.legendre.leggauss(16)
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.update(DOI=[doi.encode()], p=bars, t=kelvins, samples=(samples + 1) / 2, weights=weights / 2)
        file["bin_centers"] = 1e4 / microns[::-1]
        file["kcoeff"] = np.broadcast_to(opacities, (len(bars), len(kelvins), microns.size, 16))[:, :, ::-1]
    return path


def write_full_size(folder):
    """Ten tables of the library's size, 390 MB each, with the stand-ins' bands and random lines on them."""
    microns = np.geomspace(0.3, 50, 5114)
    gases = [*example.GASES, "HCN", "C2H2", "SiO"]
    for seed, (gas, like) in enumerate(zip(gases, itertools.cycle(example.GASES), strict=False)):
        envelope = stand_in._envelope(stand_in._GASES[like], 1e4 / microns)[:, :, None]
        lines = np.exp(
            np.random.default_rng(seed).normal(-0.5, 1, (microns.size, 1)) + np.linspace(-5, 2, 16)
        )
        kelvins = np.linspace(100, 3400, 27)
        warmed = envelope[np.searchsorted(stand_in._KELVINS, kelvins).clip(max=len(envelope) - 1)]
        name = f"{gas}__mock.R1000_0.3-50mu.ktable.petitRADTRANS.h5"
        write_table(folder / name, microns, warmed * lines, kelvins, np.geomspace(1e-5, 100, 22))
    return gases
