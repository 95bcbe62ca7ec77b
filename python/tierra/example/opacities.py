"""Stand-in opacities, from the positions and strengths of each gas's main bands.

They have bands of about the right place and size, and no real line. They support no scientific claim.
"""

from pathlib import Path
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from tierra.arrays import FloatArray, PathLike
from tierra.atmosphere import library
from tierra.atmosphere.gases import molar_mass
from tierra.atmosphere.words import STAND_IN


class _Gas(NamedTuple):
    rotation: float
    """The rotational constant, in 1/cm."""
    spacing: float
    """Between strong lines, in 1/cm."""
    bands: dict[float, float]
    """By the centre in 1/cm, the summed intensity in cm for each molecule."""


_GASES = {
    "H2O": _Gas(
        14,
        2,
        {
            200: 5e-17,
            1595: 1.1e-17,
            3151: 8e-20,
            3740: 8e-18,
            5331: 8e-19,
            7250: 7e-19,
            8807: 5e-20,
            10613: 2e-20,
        },
    ),
    "CO": _Gas(1.93, 3.8, {2143: 1e-17, 4260: 8e-20}),
    "CO2": _Gas(0.39, 0.2, {667: 8e-18, 2349: 9.6e-17, 3613: 1e-18, 3715: 1.6e-18, 4978: 4e-20}),
    "CH4": _Gas(
        5.24,
        0.3,
        {1306: 5e-18, 2700: 1.5e-19, 3019: 1.1e-17, 4300: 9e-19, 6000: 1.2e-19, 7300: 3e-20, 8700: 1e-20},
    ),
    "NH3": _Gas(8, 1, {950: 2.2e-17, 1627: 4.7e-18, 3337: 1.2e-18, 4434: 8e-19, 5050: 7e-19, 6600: 2e-19}),
    "H2S": _Gas(7, 1, {1183: 8e-20, 2615: 2e-20, 3785: 2e-19}),
    "SO2": _Gas(0.4, 0.02, {1151: 3.5e-18, 1362: 3e-17, 2500: 5e-19}),
}
GASES = list(_GASES)
# By the centre in 1/cm, the peak absorption of H2 on H2 at 1000 K, in 1/cm for each amagat squared.
_COLLISION_BANDS = {800: 6e-6, 4400: 9e-6, 8400: 3e-7}
_KELVINS = np.arange(100.0, 3500, 200)
_BARS = np.geomspace(1e-5, 100, 8)
_WAVENUMBERS_PER_KELVIN = 0.695
# Hot bands, as a share of each band that is spread this many times as wide.
_PEDESTAL = (0.03, 2.5)


def _envelope(gas: _Gas, wavenumbers: FloatArray) -> FloatArray:
    """Return the mean cross section, `[temperatures, wavenumbers]`: a rigid rotor's two branches."""
    width = np.sqrt(2 * gas.rotation * _WAVENUMBERS_PER_KELVIN * _KELVINS)[:, None]
    share, stretch = _PEDESTAL
    total = np.full((_KELVINS.size, wavenumbers.size), 1e-28)
    for centre, intensity in gas.bands.items():
        distance = np.abs(wavenumbers - centre) / width
        branches = (0.1 + 0.375 * distance) * np.exp(-(distance**2) / 2)
        total += intensity / width * (branches + share / (2 * stretch) * np.exp(-distance / stretch))
    return total


def _write_lines(path: Path, name: str, wavenumbers: FloatArray) -> None:
    """Within a bin the cross section is log-normal, and the more so the narrower the lines."""
    import h5py

    gas = _GASES[name]
    nodes, weights = np.polynomial.legendre.leggauss(8)
    samples = np.concatenate([0.45 + 0.45 * nodes, 0.95 + 0.05 * nodes])
    weights = np.concatenate([0.45 * weights, 0.05 * weights])
    line_widths = 0.01 + 0.05 * _BARS
    spread = np.sqrt(np.log1p(gas.spacing / line_widths))[:, None]
    shape = np.exp(spread * [NormalDist().inv_cdf(sample) for sample in samples])
    shape /= (shape @ weights)[:, None]
    step = np.sqrt(wavenumbers[1] / wavenumbers[0])
    with h5py.File(path, "w") as file:
        file["kcoeff"] = np.einsum("pg,tw->ptwg", shape, _envelope(gas, wavenumbers)).astype(np.float32)
        file.update(bin_centers=wavenumbers, bin_edges=np.append(wavenumbers / step, wavenumbers[-1] * step))
        file.update(p=_BARS, t=_KELVINS, samples=samples, weights=weights, mol_mass=[molar_mass(name)])
        file.update(mol_name=[name.encode()], DOI=[b"none: a stand-in from band constants"])


def _write_collisions(path: Path, pair: str, wavenumbers: FloatArray) -> None:
    import h5py

    warmth = np.sqrt(_KELVINS / 1000)[:, None]
    bands = [
        peak * warmth / np.cosh((wavenumbers - at) / (450 * warmth)) for at, peak in _COLLISION_BANDS.items()
    ]
    names = pair.split("--")
    with h5py.File(path, "w") as file:
        file.update(wavenumbers=wavenumbers, t=_KELVINS, alpha=np.sum(bands, axis=0))
        file.update(mol_mass=[*map(molar_mass, names)], mol_name=[name.encode() for name in names])


def write_opacities(folder: PathLike) -> Path:
    """Write the stand-in tables, for 0.5 to 14 micron at R = 100, to a new folder, and return its path."""
    wavenumbers = 700 * np.exp(np.arange(340) / 100)
    Path(folder).mkdir(parents=True)
    for name in (*GASES, "H2--H2", "H2--He"):
        species = library.ENTRIES[name].name.partition("__")[0]
        stem = f"{species}__{STAND_IN}.R100_0.5-14mu"
        if name in GASES:
            _write_lines(Path(folder, stem + library.LINE_SUFFIX), name, wavenumbers)
        else:
            _write_collisions(Path(folder, stem + library.COLLISION_SUFFIX), name, wavenumbers)
    return Path(folder)
