"""Opacities without lines: scattering, collisions and the negative hydrogen ion."""

import numpy as np
from numpy.polynomial.polynomial import polyval

from tierra.arrays import FloatArray
from tierra.atmosphere.cells import Cells
from tierra.atmosphere.opacities import CollisionTable

LOSCHMIDT = 2.686780e19
"""Molecules in a cubic centimetre at one amagat."""
_BOLTZMANN_CGS = 1.380649e-16
_DETACHMENT_MICRON = 1.6419
_SAMPLES_IN_A_CELL = 8


def rayleigh(microns: FloatArray) -> FloatArray:
    """Return H2's, in 1/cm for each amagat (Dalgarno and Williams 1962)."""
    angstroms = microns * 1e4
    return LOSCHMIDT * (8.14e-13 / angstroms**4 + 1.28e-6 / angstroms**6 + 1.61 / angstroms**8)


def collisions(table: CollisionTable, kelvins: FloatArray, cells: Cells) -> FloatArray:
    """Return `[temperatures, cells]`. Beyond the table, it is zero in wavelength and held in temperature."""
    steps = (np.arange(_SAMPLES_IN_A_CELL) + 0.5) / _SAMPLES_IN_A_CELL
    microns = np.exp(cells.edges[:-1, None] + np.diff(cells.edges)[:, None] * steps)
    means = np.array([np.interp(microns, table.microns, row, 0, 0).mean(axis=1) for row in table.absorption])
    logarithms = np.log(np.maximum(means, 1e-20))
    interpolated: FloatArray = np.array([np.interp(kelvins, table.kelvins, row) for row in logarithms.T])
    return np.exp(interpolated).T


def hydride_bound_free(kelvins: FloatArray, microns: FloatArray) -> FloatArray:
    """Return `[temperatures, cells]`, in 1/cm for each amagat of H- (John 1988)."""
    excess = np.sqrt(np.maximum(1 / microns - 1 / _DETACHMENT_MICRON, 0))
    series = polyval(excess, [152.534, 49.534, -118.858, 92.536, -34.194, 4.982])
    return np.tile(LOSCHMIDT * 1e-18 * (microns * excess) ** 3 * series, (kelvins.size, 1))


def hydride_free_free(kelvins: FloatArray, microns: FloatArray) -> FloatArray:
    """Return the same for an amagat each of H and of electrons (Gray 2005, after Bell and Berrington 1987).

    The fit ends at 2520 K and at 11.39 micron. Beyond those it is held, and grows as the wavelength squared.
    """
    fitted = np.clip(microns, 0.26, 11.39)
    colour = np.log10(fitted * 1e4)
    coolness = np.log10(np.minimum(5040 / kelvins, 2))[:, None]
    exponent = (
        polyval(colour, [-2.2763, -1.6850, 0.76661, -0.053346])
        + polyval(colour, [15.2827, -9.2846, 1.99381, -0.142631]) * coolness
        + polyval(colour, [-197.789, 190.266, -67.9775, 10.6913, -0.625151]) * coolness**2
    )
    electron_pressure = LOSCHMIDT * _BOLTZMANN_CGS * kelvins[:, None]
    return np.asarray(LOSCHMIDT * electron_pressure * 1e-26 * 10**exponent * (microns / fitted) ** 2)
