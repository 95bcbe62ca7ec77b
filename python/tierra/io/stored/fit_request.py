"""A fit from files, as it was asked for."""

from dataclasses import dataclass, field
from typing import Any

from tierra.fitting.settings import Settings
from tierra.planet import Planet
from tierra.spectrum import Spectrum

Microns = tuple[float, float]


@dataclass(frozen=True)
class Window:
    """Which bins to fit: those wholly inside `range` that overlap no mask."""

    range: Microns | None = None
    masks: tuple[Microns, ...] = ()

    def applied_to(self, spectrum: Spectrum) -> Spectrum:
        if self.range is not None:
            spectrum = spectrum.between(*self.range)
        for low, high in self.masks:
            spectrum = spectrum.mask(low, high)
        return spectrum


@dataclass(frozen=True)
class InputFile:
    """A grid or a spectrum, with the keywords for its reader. Paths are absolute."""

    path: str
    options: dict[str, Any] = field(default_factory=dict)
    window: Window = field(default_factory=Window)


@dataclass(frozen=True)
class StarFile:
    path: str
    temperature: float
    gravity: float | None = None


@dataclass(frozen=True)
class AtmosphereRequest:
    planet: Planet
    opacities: str | None
    chemistries: list[str]
    """Each is a rival."""
    options: dict[str, Any]
    """The other keywords of `Atmosphere`."""


@dataclass(frozen=True)
class FitRequest:
    atmosphere: AtmosphereRequest | None
    grids: list[InputFile]
    spectra: list[InputFile]
    window: Window
    """For every spectrum, beside its own."""
    star: StarFile | None
    settings: Settings
    """Without the star, which has yet to be read."""
