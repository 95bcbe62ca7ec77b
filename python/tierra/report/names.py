"""What a paper calls data sets and parameters. A file's name is never shown."""

from pathlib import Path

from tierra.arrays import BoolArray
from tierra.fitting.data import Data
from tierra.fitting.segments import distinct_names
from tierra.spectrum import Spectrum

SYMBOLS = {
    "log_metallicity": r"\mathrm{[M/H]}",
    "carbon_to_oxygen": r"\mathrm{C/O}",
    "temperature": "T",
    "tint": r"T_\mathrm{int}",
    "teq": r"T_\mathrm{eq}",
    "logkzz": r"\log_{10} K_{zz}",
    "log_cloud_top": r"\log_{10} P_\mathrm{cloud}",
    "spot_fraction": r"f_\mathrm{spot}",
    "spot_temperature": r"T_\mathrm{spot}",
    "facula_fraction": r"f_\mathrm{fac}",
    "facula_temperature": r"T_\mathrm{fac}",
}
"""As mathematics that both LaTeX and Matplotlib set."""


def _is_named_after_its_file(spectrum: Spectrum) -> bool:
    return spectrum.reading is not None and spectrum.name == Path(spectrum.reading.path).name


def _shown(data: Data, groups: dict[str, BoolArray]) -> dict[str, str]:
    files = [spectrum.name for spectrum in data.spectra if _is_named_after_its_file(spectrum)]
    names = []
    for name, bins in groups.items():
        if any(file in name for file in files):
            name = f"{data.lower[bins].min():.2f}–{data.upper[bins].max():.2f} µm"
        names.append(name)
    return dict(zip(groups, distinct_names(names), strict=True))


def segment_names(data: Data) -> dict[str, str]:
    """For each segment and each group of them. One that has only its file's name is known by its range."""
    segments = {name: data.segment == at for at, name in enumerate(data.segments)}
    return _shown(data, segments | {name: data.group == at for at, name in enumerate(data.groups)})


def data_set_names(data: Data) -> dict[str, str]:
    """For each of `data.parts`."""
    if list(data.parts) == [""]:
        [spectrum] = data.spectra
        return {"": "Data" if _is_named_after_its_file(spectrum) else spectrum.name}
    return _shown(data, data.parts)


def given_names(data: Data) -> list[str]:
    """Return the data sets' names, if the user has named them all."""
    is_unnamed = any(_is_named_after_its_file(item) or item.name == "spectrum" for item in data.spectra)
    return [] if is_unnamed else [item.name for item in data.spectra]
