"""What a fit can be told."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from tierra.arrays import as_floats, as_integer, as_number, in_unit
from tierra.errors import InputError

SWITCHES = (
    "shift",
    "dilution",
    "cloud",
    "discrepancy",
    "band",
    "inflation",
    "interpolation_error",
    "self_test",
)


class Normal(NamedTuple):
    """A Gaussian prior, cut off at the parameter's limits."""

    mean: float
    sd: float


Prior: TypeAlias = float | str | tuple[float, float] | Normal
"""A fixed value or category, a (low, high) range, or a Gaussian."""


class Star:
    """The host star: `flux[temperatures, wavelength]` of model spectra, and the photosphere's kelvins."""

    def __init__(
        self, wavelength: ArrayLike, temperatures: ArrayLike, flux: ArrayLike, *, photosphere: float
    ) -> None:
        axis = in_unit("wavelength", wavelength, "micron")
        kelvins = in_unit("temperatures", temperatures, "K")
        table = as_floats("flux", flux)
        if (
            kelvins.ndim != 1
            or table.shape != (kelvins.size, axis.size)
            or len(set(kelvins.tolist())) < max(2, kelvins.size)
        ):
            raise InputError(
                "a star needs flux[temperatures, wavelength] at two or more distinct temperatures"
            )
        rows = np.argsort(kelvins)
        columns = np.argsort(axis)
        self.wavelength = axis[columns]
        self.temperatures = kelvins[rows]
        self.flux = table[np.ix_(rows, columns)]
        self.photosphere = as_number(
            "the star's temperature", photosphere, self.temperatures[0], self.temperatures[-1]
        )


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The keyword options of `fit`, `fit_many` and `compare`."""

    target: str = "log_metallicity"
    level: float = 0.9
    seed: int = 0
    priors: Mapping[str, Prior] = field(default_factory=dict)
    shift: bool = True
    dilution: bool = True
    cloud: bool = True
    discrepancy: bool = True
    band: bool = True
    inflation: bool = True
    interpolation_error: bool = True
    self_test: bool = True
    star: Star | None = None
    maximum_width: float | None = None
    effective_samples: int = 2000

    def __post_init__(self) -> None:
        plain = {
            "level": as_number("level", self.level, 0.01, 0.999),
            "seed": as_integer("seed", self.seed, high=2**63 - 1),
            "effective_samples": as_integer("effective_samples", self.effective_samples, 100, 100_000),
        }
        if self.maximum_width is not None:
            plain["maximum_width"] = as_number("maximum_width", self.maximum_width, 0)
        vars(self).update(plain)
        for name in SWITCHES:
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise InputError(f"{name} must be true or false, not {getattr(self, name)!r}")
        for name, kind in (("target", str), ("priors", Mapping), ("star", Star | None)):
            if not isinstance(getattr(self, name), kind):
                raise InputError(f"{name} cannot be {getattr(self, name)!r:.60}")
