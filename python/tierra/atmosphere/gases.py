"""Facts about elements and gases."""

import re
from collections import Counter

# Atoms for each one of hydrogen, from the photosphere of Asplund et al. 2009.
SOLAR = {
    element: 10 ** (dex - 12)
    for element, dex in {
        "H": 12.0,
        "He": 10.93,
        "C": 8.43,
        "N": 7.83,
        "O": 8.69,
        "Na": 6.24,
        "Mg": 7.60,
        "Si": 7.51,
        "S": 7.12,
        "Cl": 5.50,
        "K": 5.03,
        "Ti": 4.95,
        "V": 3.93,
    }.items()
}
# Each element's atomic weight, and the mass number of its commonest isotope.
ELEMENTS = {
    "H": (1.008, 1),
    "He": (4.0026, 4),
    "Li": (6.94, 7),
    "C": (12.011, 12),
    "N": (14.007, 14),
    "O": (15.999, 16),
    "F": (18.998, 19),
    "Na": (22.990, 23),
    "Mg": (24.305, 24),
    "Al": (26.982, 27),
    "Si": (28.085, 28),
    "P": (30.974, 31),
    "S": (32.06, 32),
    "Cl": (35.45, 35),
    "K": (39.098, 39),
    "Ca": (40.078, 40),
    "Ti": (47.867, 48),
    "V": (50.942, 51),
    "Cr": (51.996, 52),
    "Fe": (55.845, 56),
}
HYDRIDE = "H-"
ELECTRON = "e-"
# Rayleigh scattering goes as the square of these, in cubic angstroms. Other gases are too rare to scatter.
POLARISABILITIES = {
    "H2": 0.804,
    "He": 0.205,
    "N2": 1.74,
    "O2": 1.58,
    "H2O": 1.45,
    "CO": 1.95,
    "CO2": 2.65,
    "CH4": 2.59,
    "NH3": 2.26,
}

# These hold nearly all the carbon and oxygen, so they count even where they have no band.
CARRIERS = ("H2O", "CO", "CO2", "CH4")
# Each gas's bands that can show in a transit, in microns, and the least equilibrium temperature of a planet
# that has it.
_BANDS = {
    "H2O": ([(0.7, 30.0)], 0),
    "CO": ([(2.3, 2.5), (4.4, 5.3)], 0),
    "CO2": ([(1.9, 2.1), (2.6, 2.9), (4.1, 4.6), (13.0, 17.0)], 0),
    "CH4": ([(0.85, 4.0), (6.0, 9.0)], 0),
    "NH3": ([(1.4, 3.2), (5.5, 14.0)], 0),
    "H2S": ([(2.5, 4.2)], 0),
    "SO2": ([(3.9, 4.15), (7.0, 9.5)], 0),
    "HCN": ([(2.9, 3.2), (6.6, 7.6), (13.0, 15.0)], 0),
    "C2H2": ([(2.95, 3.15), (7.2, 7.9), (12.5, 15.0)], 0),
    "OCS": ([(4.75, 5.0)], 0),
    "Na": ([(0.5, 0.7)], 600),
    "K": ([(0.7, 0.85)], 600),
    "SiO": ([(4.0, 4.4), (7.5, 10.0)], 1500),
    "TiO": ([(0.4, 1.3)], 1500),
    "VO": ([(0.4, 1.3)], 1500),
    HYDRIDE: ([(0.3, 30.0)], 1800),
}


def atoms_in(formula: str) -> Counter[str]:
    atoms: Counter[str] = Counter()
    for element, count in re.findall(r"([A-Z][a-z]?)(\d*)", formula):
        atoms[element] += int(count or 1)
    return atoms


def molar_mass(formula: str) -> float:
    return sum(ELEMENTS[element][0] * count for element, count in atoms_in(formula).items())


def usual_name(formula: str) -> str:
    """Return a gas's name with its atoms in the usual order, if it is one that we know."""
    known = [name for name in _BANDS if name != HYDRIDE and atoms_in(name) == atoms_in(formula)]
    # HNC is another molecule than HCN.
    return known[0] if known and formula != "HNC" else formula


def has_band(gas: str, low: float, high: float) -> bool:
    """A gas that we do not know may have one anywhere."""
    bands = _BANDS[gas][0] if gas in _BANDS else [(low, high)]
    return any(max(start, low) < min(end, high) for start, end in bands)


def gases_that_matter(low: float, high: float, temperature: float) -> list[str]:
    return [gas for gas, (_, least) in _BANDS.items() if temperature >= least and has_band(gas, low, high)]
