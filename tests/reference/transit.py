"""A transit spectrum the slow way: every g-point along every ray, through a column of many layers."""

import h5py
import numpy as np
from scipy import constants
from scipy.interpolate import interp1d

BARS = np.geomspace(1e-7, 10, 161)
MASSES = {"H2": 2.016, "He": 4.0026, "H2O": 18.015, "CO": 28.01, "CO2": 44.009, "CH4": 16.043}


def _lines(path, microns, kelvins):
    """`[layers, wavelengths, g]` in m2, and the weights."""
    with h5py.File(path) as file:
        nearest = np.abs(1e4 / file["bin_centers"][:] - microns[:, None]).argmin(axis=1)
        bars, temperatures, weights = file["p"][:], file["t"][:], file["weights"][:]
        table = file["kcoeff"][:][:, :, nearest] * 1e-4
    at_bars = interp1d(bars, table, axis=0)(BARS.clip(bars[0], bars[-1]))
    return np.array(
        [interp1d(temperatures, at, axis=0)(t) for at, t in zip(at_bars, kelvins, strict=True)]
    ), weights


def _collisions(path, microns, kelvins):
    with h5py.File(path) as file:
        at_microns = interp1d(file["wavenumbers"][:], file["alpha"][:])(1e4 / microns)
        return 100 * interp1d(file["t"][:], at_microns, axis=0)(kelvins)


def transit_depths(planet, paths, microns, kelvins, ratios, cloud_bar=np.inf):
    """`kelvins` and `ratios` are at `BARS`. H2 and He fill the rest, and scatter as H2 alone."""
    rest = 1 - sum(ratios.values())
    ratios = ratios | {"H2": rest / 1.17, "He": rest * 0.17 / 1.17}
    mass = sum(MASSES[gas] * ratio for gas, ratio in ratios.items()) * constants.atomic_mass
    density = BARS * 1e5 / (constants.k * kelvins)
    per_e_fold = constants.k * kelvins / mass / (1.2668653e17 * planet.mass)
    rise = np.append(0, np.cumsum((per_e_fold[1:] + per_e_fold[:-1]) / 2 * np.log(BARS[1] / BARS[0])))
    lines = {gas: _lines(path, microns, kelvins) for gas, path in paths.items() if gas in ratios}
    smooth = np.outer(density * ratios["H2"], 8.14e-17 * (1e4 * microns) ** -4)
    amagats = density / 2.68678e25
    for other in ("H2", "He"):
        pair = _collisions(paths[f"H2--{other}"], microns, kelvins)
        smooth += (amagats**2 * ratios["H2"] * ratios[other])[:, None] * pair

    star = planet.star_radius * 6.957e8
    inverse = 1 / (planet.radius * 7.1492e7) - rise[len(rise) // 2]
    for _ in range(6):
        radii = 1 / (inverse + rise)
        edges = np.append(radii[0], (radii[1:] + radii[:-1]) / 2)
        chords = 2 * np.sqrt(np.maximum(np.append(edges, 0) ** 2 - radii[:, None] ** 2, 0))
        lengths = -np.diff(chords, axis=1)
        passed = np.exp(-lengths @ smooth) * (cloud_bar > BARS)[:, None]
        for gas, (cross_sections, weights) in lines.items():
            passed *= np.exp(-np.tensordot(lengths * density * ratios[gas], cross_sections, 1)) @ weights
        depths = (radii[-1] ** 2 - np.trapezoid(1 - passed, radii**2, axis=0)) / star**2
        inverse += (np.sqrt(depths.mean() / planet.depth) - 1) / (planet.radius * 7.1492e7)
    return depths
