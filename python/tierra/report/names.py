"""What a paper calls data sets and parameters. A file's name is never shown."""

from pathlib import Path

from tierra.arrays import BoolArray
from tierra.fitting.inputs.data import Data
from tierra.fitting.inputs.segments import distinct_names
from tierra.spectrum import Spectrum


def _is_named_after_its_file(spectrum: Spectrum) -> bool:
    return spectrum.reading is not None and spectrum.name == Path(spectrum.reading.path).name


def span_of(data: Data, bins: BoolArray) -> str:
    return f"{data.lower[bins].min():.2f}–{data.upper[bins].max():.2f} µm"


def _shown(data: Data, groups: dict[str, BoolArray]) -> dict[str, str]:
    unnamed = [
        item.name for item in data.spectra if _is_named_after_its_file(item) or item.name == "spectrum"
    ]
    names = [
        span_of(data, bins) if any(file in name for file in unnamed) else name
        for name, bins in groups.items()
    ]
    return dict(zip(groups, distinct_names(names), strict=True))


def segment_names(data: Data) -> dict[str, str]:
    """One that has only its file's name is known by its range."""
    return _shown(data, dict(zip(data.segments, data.in_segment > 0, strict=True)))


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
