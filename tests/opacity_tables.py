"""A tiny petitRADTRANS `input_data` folder, with an invented band or two for each gas."""

import h5py
import numpy as np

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
