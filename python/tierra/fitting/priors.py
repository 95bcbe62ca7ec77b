"""Every parameter of the model, with its prior."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tierra import _core
from tierra.arrays import AnyArray, FloatArray, as_number
from tierra.errors import InputError
from tierra.fitting.data import Data
from tierra.fitting.noise import PPM
from tierra.fitting.settings import Normal, Prior, Settings, Star
from tierra.lattice import is_categorical

_DISCREPANCY_IN_FEATURES = 0.7
# The lower half of this range leaves a spectrum clear, and the top makes it flat.
_CLOUD_LEVEL = (-14.0, 6.0)
_CLOUD_SOFTNESS = 1.0
# Rayleigh scattering is the steepest usual haze; data beyond this wavelength do not see one.
_RAYLEIGH_SLOPE = 4.0
_HAZE_MICRONS = 2.0
_INFLATION = (1.0, 4.0)
_LARGEST_DILUTION = 0.1
_LARGEST_COVERING = 0.3
_SPOT_SPAN = 1500.0
_FACULA_SPAN = 700.0
_SMALLEST_CONTRAST = 100.0


@dataclass(frozen=True)
class Parameter:
    """Uniform from `low` to `high`, or Gaussian and cut off there; fixed if the two are equal."""

    name: str
    low: float
    high: float
    limits: tuple[float, float]
    """The widest range that a user may ask for."""
    unit: str = ""
    start: float | None = None
    logarithmic: bool = False
    """The model takes the logarithm, in which the prior is then uniform."""
    categories: tuple[str, ...] = ()
    normal: Normal | None = None
    may_be_absent: bool = False
    """Half of the prior lies at `low`: the sampler's range extends as far below it, where nothing changes."""

    @property
    def is_free(self) -> bool:
        return self.low < self.high

    def internal(self, value: float) -> float:
        return math.log(value) if self.logarithmic else value

    @property
    def bounds(self) -> tuple[float, float]:
        """The range that the sampler sees."""
        return -self.internal(self.high) if self.may_be_absent else self.internal(self.low), self.internal(
            self.high
        )

    def natural(self, values: FloatArray) -> FloatArray:
        values = np.maximum(values, 0) if self.may_be_absent else values
        return np.exp(values) if self.logarithmic else values

    def category(self, values: FloatArray) -> AnyArray:
        return np.asarray(np.minimum(values.astype(int), len(self.categories) - 1))

    def sampler_prior(self) -> tuple[bool, float, float]:
        return (False, *self.normal) if self.normal else (True, *self.bounds)

    def log_mass(self) -> float:
        """Return the log of the share of a Gaussian prior that lies within the limits."""
        if not self.normal:
            return 0.0
        low, high = (
            math.erf((end - self.normal.mean) / self.normal.sd / math.sqrt(2))
            for end in (self.low, self.high)
        )
        return math.log((high - low) / 2)

    def describe(self) -> str:
        if self.categories:
            return "equal over categories" if self.is_free else f"fixed at {self.categories[int(self.low)]}"
        if not self.is_free:
            return f"fixed at {self.low:.4g}"
        form = (
            f"normal {self.normal.mean:.4g} +- {self.normal.sd:.4g},"
            if self.normal
            else "log-uniform"
            if self.logarithmic
            else "uniform"
        )
        absent = f"{self.low:g} with probability 1/2, else " if self.may_be_absent else ""
        return f"{absent}{form} {self.low:.4g} to {self.high:.4g}"

    def with_prior(self, prior: Prior) -> "Parameter":
        label = f"the prior of {self.name}"
        if self.categories:
            chosen = f"{prior:g}" if isinstance(prior, int | float) else prior
            if chosen not in self.categories:
                raise InputError(f"{label} must be one of {list(self.categories)}, not {prior!r}")
            position = self.categories.index(chosen) + 0.5
            return replace(self, low=position, high=position)
        if isinstance(prior, Normal):
            if self.logarithmic:
                raise InputError(f"{label} must be a range or a fixed value")
            normal = Normal(
                as_number(f"{label}'s mean", prior.mean, *self.limits),
                as_number(f"{label}'s sd", prior.sd, 1e-300),
            )
            return replace(
                self,
                low=self.limits[0],
                high=self.limits[1],
                normal=normal,
                start=normal.mean,
                may_be_absent=False,
            )
        ends = list(prior) if isinstance(prior, tuple | list) else [prior, prior]
        if len(ends) != 2:
            raise InputError(f"{label} must be a value, a (low, high) range or a Normal(mean, sd)")
        label += ", within what the grid or the model allows,"
        low = as_number(label, ends[0], *self.limits)
        return replace(
            self,
            low=low,
            high=as_number(f"the upper end of {label}", ends[1], low, self.limits[1]),
            start=None,
            may_be_absent=False,
        )


def axis_parameter(name: str, values: AnyArray, unit: str) -> Parameter:
    if is_categorical(values):
        categories = tuple(np.unique(values).tolist())
        return Parameter(name, 0, len(categories), (0, len(categories)), categories=categories)
    low = float(values.min())
    high = float(values.max())
    return Parameter(name, low, high, (low, high), unit)


def _stellar(star: Star) -> list[Parameter]:
    coolest = float(star.temperatures[0])
    hottest = float(star.temperatures[-1])
    own = star.photosphere
    spans = {
        "spot": (max(coolest, own - _SPOT_SPAN), own - _SMALLEST_CONTRAST),
        "facula": (own + _SMALLEST_CONTRAST, min(hottest, own + _FACULA_SPAN)),
    }
    parameters = []
    for kind, (low, high) in spans.items():
        covering, low, high = (_LARGEST_COVERING, low, high) if low < high else (0.0, own, own)
        parameters += [
            Parameter(f"{kind}_fraction", 0, covering, (0, 0.49), start=0.01),
            Parameter(f"{kind}_temperature", low, high, (coolest, hottest), "K"),
        ]
    return parameters


def inflation_names(data: Data) -> list[str]:
    return (
        ["inflation"] if len(data.segments) == 1 else [f"inflation[{segment}]" for segment in data.segments]
    )


def nuisance_parameters(
    settings: Settings, data: Data, shifts: tuple[float, float], feature_size: float
) -> dict[str, Parameter]:
    """Return the nuisances that are switched on. `shifts` holds the default bound and the binned one."""
    ceiling = _DISCREPANCY_IN_FEATURES * feature_size / PPM
    groups = [
        (settings.shift, [Parameter("shift", -shifts[0], shifts[0], (-shifts[1], shifts[1]), "micron")]),
        (settings.dilution, [Parameter("dilution", 0, _LARGEST_DILUTION, (0, 10), may_be_absent=True)]),
        (
            settings.cloud,
            [
                Parameter("cloud_level", *_CLOUD_LEVEL, (-20, 20), start=-1.5),
                Parameter("cloud_softness", _CLOUD_SOFTNESS, _CLOUD_SOFTNESS, (0.01, 10)),
                Parameter(
                    "haze_slope",
                    0,
                    _RAYLEIGH_SLOPE * bool(data.lower.min() < _HAZE_MICRONS),
                    (0, 20),
                    may_be_absent=True,
                ),
            ],
        ),
        (settings.star, _stellar(settings.star) if settings.star else []),
        (settings.discrepancy, [Parameter("discrepancy", 0, ceiling, (0, 1e6), "ppm")]),
        (
            settings.inflation,
            [
                Parameter(name, *_INFLATION, (1, 1000), start=1.2, logarithmic=True, may_be_absent=True)
                for name in inflation_names(data)
            ],
        ),
    ]
    return {parameter.name: parameter for wanted, parameters in groups if wanted for parameter in parameters}


def slot_names(axes: list[str], data: Data) -> list[str]:
    """Return the names in the order of the Rust model's parameter vector."""
    return [*axes, *_core.NUISANCES, *inflation_names(data)]


def apply_priors(parameters: dict[str, Parameter], settings: Settings) -> dict[str, Parameter]:
    """Apply the user's priors. One for `inflation` holds for every segment that has none of its own."""
    changed = dict(parameters)
    for name, parameter in parameters.items():
        prior = settings.priors.get(name, settings.priors.get(name.partition("[")[0]))
        if prior is not None:
            changed[name] = parameter.with_prior(prior)
    if settings.target in changed and not changed[settings.target].is_free:
        raise InputError(f"the target {settings.target} cannot be fixed")
    return changed
