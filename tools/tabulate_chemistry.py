"""Rebuild the table of chemical equilibrium that ships with tierra: `python -m tools.tabulate_chemistry`.

Cantera solves the gas, with NASA's thermodynamic data. Each refractory element is then taken out of it until
its condensates are just saturated. It takes a few minutes.
"""

import itertools
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import cantera
import numpy as np

from tierra.atmosphere import equilibrium
from tierra.atmosphere.gases import SOLAR

# Nodes are closest where metals raise the molecular weight, and where carbon takes the last free oxygen.
METALLICITIES = [-2, -1, 0, 0.5, 1, 1.4, 1.7, 2, 2.25, 2.5, 2.75, 3, 3.25, 3.5, 4]
RATIOS = [0.05, 0.1, 0.2, 0.35, 0.5, 0.62, 0.7, 0.75, 0.79, 0.84, 0.89, 0.93, 0.97, 1.02, 1.1, 1.3, 2]
# The thermodynamic data begin at 300 K, by when the main gases have stopped changing.
KELVINS = np.concatenate([[300, 340, 385], np.geomspace(430, 3000, 33), [3400, 4000]])
BARS = np.geomspace(1e-7, 10, 17)

STORED = [
    "H2",
    "He",
    "N2",
    "H2O",
    "CO",
    "CO2",
    "CH4",
    "NH3",
    "H2S",
    "SO2",
    "HCN",
    "C2H2",
    "OCS",
    "SiO",
    "Na",
    "K",
    "TiO",
    "VO",
    "OH",
    "O2",
    "CS2",
    "C2H4",
    "H",
    "H-",
    "e-",
]
_OTHERS = [
    "H+",
    "O",
    "C",
    "CH3",
    "C2H",
    "CS",
    "N",
    "CN",
    "NO",
    "SH",
    "S",
    "S2",
    "SO",
    "Si",
    "SiS",
    "Mg",
    "Na+",
    "NaOH",
    "K+",
    "KCL",
    "KOH",
    "HCL",
    "CL",
    "Ti",
    "TiO2",
    "V",
    "VO2",
]
_CANTERA_NAMES = {"C2H2": "C2H2,acetylene", "OCS": "COS", "e-": "Electron"}
# Graphite is left out, since it forms too slowly, and so is FeS, since the iron has rained out below.
_CONDENSATES = {
    "Si": ["MgSiO3"],
    "Na": ["Na2S"],
    "K": ["KCL"],
    "Ti": ["TiO2", "Ti2O3", "Ti3O5"],
    "V": ["VO", "V2O3"],
}
# An element that is depleted this far no longer affects the others, and its own gases scale with it.
_LEAST_LOG_SHARE = -9.0
# A share is found to this. Only the silicate holds enough oxygen to need it exactly.
_SETTLED = np.array([0.004, 0.15, 0.15, 1, 1])


@cache
def _gas():
    known = {one.name: one for one in cantera.Species.list_from_file("nasa_gas.yaml")}
    names = [_CANTERA_NAMES.get(name, name) for name in STORED + _OTHERS]
    return cantera.Solution(thermo="ideal-gas", species=[known[name] for name in names])


@cache
def _atoms():
    """`[species, elements]`"""
    gas = _gas()
    return np.array(
        [[gas.n_atoms(name, element) for element in gas.element_names] for name in gas.species_names]
    )


@cache
def _condensed_species():
    return cantera.Species.list_from_file("nasa_condensed.yaml")


@cache
def _condensates(kelvin):
    """For each refractory element, the atoms and the Gibbs energy over RT of each of its phases."""
    found = {element: [] for element in _CONDENSATES}
    for (element, formulas), phase in itertools.product(_CONDENSATES.items(), _condensed_species()):
        if (
            phase.name.partition("(")[0] in formulas
            and phase.thermo.min_temp <= kelvin <= phase.thermo.max_temp
        ):
            energy = (phase.thermo.h(kelvin) / kelvin - phase.thermo.s(kelvin)) / cantera.gas_constant
            found[element].append((phase.composition, energy))
    return found


def elements_of(log_metallicity, carbon_to_oxygen):
    """Every metal is scaled alike, and C/O then divides the sum of carbon and oxygen."""
    oxygen = (SOLAR["C"] + SOLAR["O"]) / (1 + carbon_to_oxygen)
    pattern = SOLAR | {"C": carbon_to_oxygen * oxygen, "O": oxygen}
    return {name: n * (1 if name in ("H", "He") else 10**log_metallicity) for name, n in pattern.items()}


def _excess(elements, log_shares, kelvin, bar):
    """Solve the gas that keeps these shares, and return ln of how far each element is oversaturated."""
    left = dict(elements)
    for (element, phases), share in zip(_condensates(kelvin).items(), np.exp(log_shares), strict=True):
        atoms = phases[0][0]
        for name, count in atoms.items():
            left[name] -= elements[element] * (1 - share) * count / atoms[element]
    gas = _gas()
    gas.TPX = kelvin, bar * 1e5, {name.replace("Cl", "CL"): n for name, n in left.items()}
    gas.equilibrate("TP", rtol=1e-7)
    potentials = gas.chemical_potentials / (cantera.gas_constant * kelvin)
    of_atom = {name: potentials[gas.species_index(name.replace("Cl", "CL"))] for name in elements}
    return np.array(
        [
            max(
                (sum(count * of_atom[name] for name, count in atoms.items()) - energy) / atoms[element]
                for atoms, energy in phases
            )
            for element, phases in _condensates(kelvin).items()
        ]
    )


def solve(elements, kelvin, bar, log_shares):
    """Return ln of the mixing ratios of `STORED` and of the molar mass, and of the shares left as gas."""
    silicon = [0.0, 1.0]
    for turn in range(60):
        saturated = np.minimum(log_shares - _excess(elements, log_shares, kelvin, bar), 0)
        now = np.exp(log_shares)
        wanted = np.exp(np.maximum(saturated, _LEAST_LOG_SHARE))
        # Where oxygen is scarce, the silicate overshoots. So its share is kept within a shrinking bracket.
        silicon[int(wanted[0] < now[0])] = now[0]
        if not silicon[0] <= wanted[0] <= silicon[1] or turn % 3 == 2:
            wanted[0] = np.mean(silicon) if abs(wanted[0] - now[0]) > _SETTLED[0] else now[0]
        # Where the other elements are slow to settle, they take ever shorter steps.
        wanted[1:] = now[1:] + (wanted - now)[1:] / max(turn - 8, 1)
        if np.all(np.abs(wanted - now) < _SETTLED):
            break
        log_shares = np.log(wanted)
    else:
        raise RuntimeError(f"the condensates do not settle at {kelvin} K and {bar} bar for {elements}")
    gas = _gas()
    refractory = _atoms()[:, [gas.element_index(element) for element in _CONDENSATES]]
    log_ratios = np.log(np.maximum(gas.X, 1e-300)) + refractory @ (saturated - log_shares)
    return np.append(log_ratios[: len(STORED)], np.log(gas.mean_molecular_weight)), log_shares


def _slab(node):
    """`[temperatures, pressures, species and molar mass]`"""
    elements = elements_of(*node)
    slab = np.empty((KELVINS.size, BARS.size, len(STORED) + 1))
    log_shares = np.full((BARS.size, len(_CONDENSATES)), _LEAST_LOG_SHARE)
    for (row, kelvin), (column, bar) in itertools.product(enumerate(KELVINS), enumerate(BARS)):
        slab[row, column], log_shares[column] = solve(elements, kelvin, bar, log_shares[column])
    return slab


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        slabs = list(pool.map(_slab, itertools.product(METALLICITIES, RATIOS)))
    values = np.reshape(slabs, (len(METALLICITIES), len(RATIOS), *slabs[0].shape))
    axes = [np.array(nodes, dtype=float) for nodes in (METALLICITIES, RATIOS, KELVINS, BARS)]
    equilibrium.write_table(
        axes,
        dict(zip([*STORED, equilibrium.MOLAR_MASS], np.moveaxis(values, -1, 0), strict=True)),
        cantera.__version__,
    )
