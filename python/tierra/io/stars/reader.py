"""A star's model spectra: from one table, or from a folder of PHOENIX or BT-Settl files."""

import re
from pathlib import Path

import numpy as np

from tierra.arrays import FloatArray, PathLike, as_number
from tierra.errors import InputError, about
from tierra.io.spectra.curves import against_wavelength
from tierra.io.stars.libraries import files_for, spectra_in
from tierra.provenance import hash_file, hash_values
from tierra.star import Star, log_black_body

# Stars' bands make their contrasts differ from a black body's, but over many wavelengths by less than this.
_LARGEST_DEPARTURE = 4.0


def _from_table(path: Path) -> tuple[FloatArray, list[float], FloatArray]:
    wavelength, columns = against_wavelength(path)
    temperatures = [re.fullmatch(r"\D*(\d{4,5}(\.\d*)?)\D*", column.name) for column in columns]
    if not all(temperatures):
        raise InputError("needs a header that names each flux column by its temperature, as in 5300")
    kelvins = [float(match[1]) for match in temperatures if match]
    return wavelength, kelvins, np.array([column.numbers() for column in columns])


def _check_against_black_bodies(star: Star) -> None:
    """The spots' imprint is a ratio of fluxes, so it needs one linear scale and the right labels."""
    usable = np.all(star.flux > 0, axis=0)
    if usable.mean() < 0.5:
        raise InputError("most of the flux is not positive; it must be linear, and not its logarithm")
    expected = np.diff(log_black_body(star.temperatures, star.wavelength[usable]), axis=0)
    rises = np.median(np.diff(np.log(star.flux[:, usable]), axis=0) / expected, axis=1)
    for rise, cooler, hotter in zip(rises, star.temperatures, star.temperatures[1:], strict=False):
        if not 1 / _LARGEST_DEPARTURE < rise < _LARGEST_DEPARTURE:
            found = "does not rise" if rise <= 0 else f"rises {rise:.2g} times as much as a black body's"
            raise InputError(
                f"the flux {found} from {cooler:g} to {hotter:g} K. Check those spectra's temperatures, "
                "and that all are surface fluxes in one unit: neither logarithms, nor each normalised alone"
            )


def star_hash(path: Path, photosphere: float, gravity: float | None) -> str:
    """Of the file, or of those of a folder that are read."""
    if not path.is_dir():
        return hash_file(path)
    return hash_values([hash_file(file) for file in files_for(path, photosphere, gravity).values()])


def read_star(path: PathLike, *, photosphere: float, gravity: float | None = None) -> Star:
    """Read model spectra of the host star, for `fit(..., star=)`.

    Args:
        path: A folder of PHOENIX or BT-Settl spectra as they are distributed, with their temperatures in
            their names. Or a table with a wavelength column, and a column of flux for each temperature, named
            by its kelvins.
        photosphere: The temperature of the clean photosphere, in kelvin.
        gravity: The star's log g in cgs, if a folder has several. The nearest is taken.

    Raises:
        InputError: If the files are not of those forms, their temperatures do not span `photosphere`, or
            their flux does not rise with the temperature as a star's does.
    """
    photosphere = as_number("the star's temperature", photosphere, 500, 100_000)
    gravity = None if gravity is None else as_number("the star's log gravity, in cgs,", gravity, -1, 9)
    with about(path):
        is_folder = Path(path).is_dir()
        found = spectra_in(Path(path), photosphere, gravity) if is_folder else _from_table(Path(path))
        star = Star(*found, photosphere=photosphere)
        _check_against_black_bodies(star)
        return star
