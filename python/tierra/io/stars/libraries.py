"""PHOENIX and BT-Settl spectra, in the files of Göttingen, Lyon, the SVO and STScI."""

import bz2
import gzip
import io
import lzma
import re
from bisect import bisect_left, bisect_right
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tierra import kernels
from tierra.arrays import FloatArray
from tierra.errors import InputError, about, reading
from tierra.io.documents import require_size
from tierra.star import COOLEST_SPOT, HOTTEST_FACULA
from tierra.tasks import run_tasks

# For 5300 K: lte05300-4.50-0.0..., lte053.0-4.5-0.0a+0.0..., lte053-4.5-0.0... and phoenixm00_5300.fits.
_LTE = re.compile(r"lte(?P<kelvin>\d{2,5}(\.\d)?)(?P<sign>[-+])(?P<gravity>\d\.\d+).*", re.IGNORECASE)
_STSCI = re.compile(r"phoenix[mp]\d\d_(?P<kelvin>\d{4,5})\.fits", re.IGNORECASE)
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# Lyon's columns have fixed widths, and a minus sign may be all that parts them.
_NUMBER = rb"-?\d*\.?\d+(?:E[-+]?\d+)?"
_ROW = re.compile(rb"^[ \t]*(%s)(?:[ \t]+|(?=-))(%s)" % (_NUMBER, _NUMBER), re.MULTILINE)
_MICRONS = (0.3, 30.0)
_RESOLVING_POWER = 4000
_MAX_BYTES = 1 << 30
_ANGSTROM = 1e-4


class _Model(NamedTuple):
    path: Path
    kelvin: float
    gravity: float | None


def _model_of(path: Path) -> _Model | None:
    if found := _STSCI.fullmatch(path.name):
        return _Model(path, float(found["kelvin"]), None)
    if found := _LTE.fullmatch(path.name):
        kelvin = float(found["kelvin"])
        # Lyon counts in hundreds of kelvin. The dash before the gravity is no sign, so a plus is a minus.
        gravity = float(found["gravity"]) * (1 if found["sign"] == "-" else -1)
        return _Model(path, round(100 * kelvin) if kelvin < 1000 else kelvin, gravity)
    return None


def _nearest_gravity(gravities: list[float], wanted: float | None) -> float:
    if wanted is None and len(gravities) > 1:
        listing = ", ".join(f"{gravity:g}" for gravity in gravities)
        raise InputError(f"has spectra for log g = {listing}; give the star's with `star.gravity=`")
    return min(gravities, key=lambda gravity: abs(gravity - (wanted or 0)))


def files_for(folder: Path, photosphere: float, gravity: float | None) -> dict[float, Path]:
    """Return the files by their temperatures, as far as spots and faculae can reach."""
    models = [model for path in sorted(folder.iterdir()) if (model := _model_of(path))]
    if not models:
        raise InputError(
            "holds no PHOENIX or BT-Settl spectrum, named like lte03200-5.00-0.0.PHOENIX-ACES-AGSS-COND-2011-"
            "HiRes.fits or lte032.0-5.0-0.0a+0.0.BT-Settl.spec.fits.gz"
        )
    if gravities := sorted({model.gravity for model in models if model.gravity is not None}):
        chosen = _nearest_gravity(gravities, gravity)
        models = [model for model in models if model.gravity in (chosen, None)]
    files: dict[float, Path] = {}
    for model in sorted(models, key=lambda model: model.kelvin):
        if files.setdefault(model.kelvin, model.path) != model.path:
            raise InputError(
                f"{files[model.kelvin].name} and {model.path.name} have one temperature; keep one library "
                "and one metallicity in the folder"
            )
    kelvins = list(files)
    first = max(bisect_right(kelvins, photosphere - COOLEST_SPOT) - 1, 0)
    last = bisect_left(kelvins, photosphere + HOTTEST_FACULA)
    if not kelvins[0] <= photosphere <= kelvins[-1]:
        raise InputError(
            f"its spectra are for {kelvins[0]:g} to {kelvins[-1]:g} K, not for {photosphere:g} K"
        )
    return {kelvin: files[kelvin] for kelvin in kelvins[first : last + 1]}


def _from_text(content: bytes, *, is_logarithm: bool) -> tuple[FloatArray, FloatArray]:
    rows = _ROW.findall(content.upper().replace(b"D", b"E"))
    if len(rows) < 2:
        raise InputError("has no rows of a wavelength and a flux")
    angstroms, flux = np.array(rows, np.float64).T
    return angstroms * _ANGSTROM, 10**flux if is_logarithm else flux


def _wavelength_file(path: Path) -> Path:
    """Göttingen keeps it two folders above the spectra."""
    found = [file for folder in path.absolute().parents[:3] for file in folder.glob("WAVE_PHOENIX*.fits*")]
    if not found:
        raise InputError("has no wavelengths; put WAVE_PHOENIX-ACES-AGSS-COND-2011.fits in its folder")
    return found[0]


def _from_fits(path: Path, content: bytes, gravity: float | None) -> tuple[FloatArray, FloatArray]:
    from astropy.io import fits

    with fits.open(io.BytesIO(content)) as units:
        if units[0].data is not None:
            return fits.getdata(_wavelength_file(path)) * _ANGSTROM, units[0].data
        table = units[1].data
        # STScI has a column for each gravity, of zeros where there is no model.
        columns = [name for name in table.names if re.fullmatch(r"[gG]\d\d", name) and table[name].any()]
        if not columns:
            return table["wavelength"], table["flux"]
        chosen = _nearest_gravity([int(name[1:]) / 10 for name in columns], gravity)
        return table["wavelength"] * _ANGSTROM, table[f"g{round(10 * chosen):02d}"]


def _spectrum(gravity: float | None, path: Path) -> tuple[int, FloatArray]:
    """Return the mean flux in even steps of ln(wavelength), and the number of the first step."""
    with about(path.name), reading("a stellar spectrum"):
        with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
            content = file.read(_MAX_BYTES + 1)
        require_size(len(content), _MAX_BYTES)
        if ".fits" in path.name.lower():
            microns, flux = _from_fits(path, content, gravity)
        else:
            is_lyon_s = re.search(r"\.7(\.spec)?(\.gz|\.bz2|\.xz)?$", path.name.lower())
            microns, flux = _from_text(content, is_logarithm=bool(is_lyon_s))
        if len(microns) != len(flux):
            raise InputError(f"has {len(flux):,} fluxes for {len(microns):,} wavelengths")
        microns, distinct = np.unique(np.asarray(microns, np.float64), return_index=True)
        low, high = np.log(np.clip(microns[[0, -1]], *_MICRONS)) * _RESOLVING_POWER
        steps = np.arange(int(np.floor(low)) + 1, int(np.ceil(high)))
        if steps.size < 3:
            raise InputError(
                f"covers {microns[0]:.3g} to {microns[-1]:.3g} micron, where no transit is fitted"
            )
        edges = np.exp(steps / _RESOLVING_POWER)
        flux = np.asarray(flux, np.float64)[distinct]
        return int(steps[0]), kernels.bin_shifted(microns, flux, edges[:-1], edges[1:], 0)[0]


def spectra_in(
    folder: Path, photosphere: float, gravity: float | None
) -> tuple[FloatArray, list[float], FloatArray]:
    """Return the microns that all share, the temperatures, and the flux."""
    files = files_for(folder, photosphere, gravity)
    found = list(
        run_tasks(partial(_spectrum, gravity), [*files.values()], "reading the star", locally="forks")
    )
    first = max(start for start, _ in found)
    stop = min(start + len(flux) for start, flux in found)
    if stop - first < 2:
        raise InputError("its spectra share no wavelengths")
    microns = np.exp((np.arange(first, stop) + 0.5) / _RESOLVING_POWER)
    return microns, list(files), np.array([flux[first - start : stop - start] for start, flux in found])
