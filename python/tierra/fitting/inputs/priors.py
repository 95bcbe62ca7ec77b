"""A parameter of the model, and its prior. A derived quantity is one too, with its range."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from tierra import kernels
from tierra.arrays import AnyArray, FloatArray, IndexArray, as_number
from tierra.errors import InputError

PPM = 1e-6
_STREAM = 1 << 59
_POINTS_FOR_SD = 100


class Normal(NamedTuple):
    """A Gaussian prior, cut off at the parameter's limits. Both values are in the parameter's unit."""

    mean: float
    sd: float


type Prior = float | str | tuple[float, float] | Normal
"""A fixed value or category, a (low, high) range, or a Gaussian."""


def checked_prior(name: str, given: Any) -> Prior:
    """Return a prior in plain Python values. A Gaussian may also be a mapping with `mean` and `sd`."""
    label = f"the prior of {name}"
    if isinstance(given, Mapping):
        if given.keys() != {"mean", "sd"}:
            raise InputError(f"a Gaussian prior for {name} needs exactly mean and sd")
        given = Normal(**given)
    if isinstance(given, Normal):
        return Normal(as_number(f"{label}'s mean", given.mean), as_number(f"{label}'s sd", given.sd, 1e-300))
    if hasattr(given, "unit"):
        raise InputError(f"{label} must be plain numbers in that parameter's unit, not {given!r:.60}")
    if isinstance(given, np.ndarray):
        given = given.tolist()
    if isinstance(given, str):
        return str(given)
    if not isinstance(given, tuple | list):
        return as_number(label, given)
    if len(given) != 2:
        raise InputError(f"{label} must be a value, a (low, high) range or a Normal(mean, sd)")
    return as_number(label, given[0]), as_number(label, given[1])


@dataclass(frozen=True)
class Parameter:
    """Uniform from `low` to `high`, or Gaussian and cut off there; fixed if the two are equal.

    Users see *natural* values. The sampler and the Rust model see *internal* ones, which differ only for a
    parameter that is logarithmic or may be absent.
    """

    family: str
    """The name, which one parameter for each segment may share."""
    low: float
    high: float
    limits: tuple[float, float] = (0, 0)
    """The widest range that a user may ask for; by default `low` to `high`."""
    unit: str = ""
    label: str = ""
    """What figures and tables call it, if not by its family."""
    meaning: str = ""
    """Its standard name, such as `log_metallicity`, if its own is another."""
    segment: str = ""
    start: float | None = None
    log_origin: float | None = None
    """If there is one, the model takes ln(value - origin), in which the prior is then uniform."""
    categories: tuple[str, ...] = ()
    normal: Normal | None = None
    may_be_absent: bool = False
    """Half of the prior lies at `low`: the sampler's range extends as far below it, where nothing changes."""
    is_main: bool = False
    """Whether the corner plot shows it, and a derived quantity is reported unasked."""
    is_sampled_apart: bool = False
    """Whether each category gets its own run, since their solutions are too unlike for chains to cross."""
    may_lie_beyond: bool = False
    """Whether the planet's value may be beyond the limits, as it may be beyond a grid's edge."""

    def __post_init__(self) -> None:
        vars(self)["meaning"] = self.meaning or self.family
        if self.limits == (0, 0):
            vars(self)["limits"] = (self.low, self.high)

    @property
    def name(self) -> str:
        return f"{self.family}[{self.segment}]" if self.segment else self.family

    @property
    def is_free(self) -> bool:
        return self.low < self.high

    def internal[Values: (float, FloatArray)](self, value: Values) -> Values:
        return value if self.log_origin is None else np.log(value - self.log_origin)

    def natural(self, values: FloatArray) -> FloatArray:
        if self.log_origin is None:
            return np.maximum(values, self.floor)
        return np.clip(np.exp(values) + self.log_origin, self.low, self.high)

    @property
    def floor(self) -> float:
        """The lowest internal value that has an effect."""
        return self.internal(self.low)

    @property
    def bounds(self) -> tuple[float, float]:
        """The internal range."""
        top = self.internal(self.high)
        if self.may_be_absent:
            return 2 * self.floor - top, top
        return self.floor, top

    @property
    def internal_start(self) -> float:
        """An ordinary value, from which to look for the modes."""
        return sum(self.bounds) / 2 if self.start is None else self.internal(self.start)

    def category(self, values: FloatArray) -> IndexArray:
        """Return the index of the category that owns each value."""
        return np.asarray(np.clip(values.astype(int), 0, len(self.categories) - 1))

    @property
    def category_priors(self) -> FloatArray:
        """The first category also has what lies below the floor."""
        ends = np.array([self.bounds[0], *range(1, len(self.categories) + 1)])
        return np.asarray(np.diff(ends) / np.ptp(ends))

    def shown(self, draws: FloatArray) -> AnyArray:
        """Return natural draws in one row, with categories by their names."""
        return np.array(self.categories)[self.category(draws.ravel())] if self.categories else draws.ravel()

    def position_of(self, value: Prior) -> float:
        """Return the internal value of a category, or of a number that the prior allows."""
        if self.categories:
            return self.with_prior(value).floor
        return self.internal(as_number(f"{self.name}, within this fit's prior,", value, self.low, self.high))

    def log_mass(self) -> float:
        """Return the log of the share of a Gaussian prior that lies within the limits."""
        if self.normal is None:
            return 0.0
        normal = NormalDist(*self.normal)
        return math.log(normal.cdf(self.high) - normal.cdf(self.low))

    def internal_quantiles(self, shares: FloatArray) -> FloatArray:
        """Of its prior."""
        low, high = self.bounds
        if self.normal is None:
            return np.asarray(low + (high - low) * shares)
        normal = NormalDist(*self.normal)
        below, above = normal.cdf(low), normal.cdf(high)
        return np.clip([normal.inv_cdf(share) for share in below + (above - below) * shares], low, high)

    def quantiles(self, shares: Sequence[float]) -> list[float]:
        """The same in natural values."""
        return [float(value) for value in self.natural(self.internal_quantiles(np.array(shares)))]

    @property
    def prior_sd(self) -> float:
        """Of the internal values, within the limits."""
        return float(self.internal_quantiles((np.arange(_POINTS_FOR_SD) + 0.5) / _POINTS_FOR_SD).std())

    def describe(self) -> str:
        """Return the prior in words."""
        if self.categories and not self.is_free:
            return f"fixed at {self.categories[int(self.low)]}"
        if self.categories and self.may_be_absent:
            return f"{self.categories[0]} with probability {self.category_priors[0]:.2g}"
        if self.categories:
            return "equal over categories"
        if not self.is_free:
            return f"fixed at {self.low:z.4g}"
        span = " to ".join(f"{float(f'{end:.4g}'):z.10g}" for end in (self.low, self.high))
        if self.normal:
            return f"normal {self.normal.mean:.4g} +- {self.normal.sd:.4g}, {span}"
        form = "uniform" if self.log_origin is None else "log-uniform"
        if self.may_be_absent:
            return f"{self.low:g} with probability 1/2, else {form} {span}"
        return f"{form} {span}"

    def with_prior(self, prior: Prior) -> Parameter:
        """Return the parameter with a user's prior, which replaces the default and its point mass."""
        label = f"the prior of {self.name}"
        plain = replace(self, normal=None, start=None, may_be_absent=False)
        if self.categories:
            chosen = f"{prior:g}" if isinstance(prior, float) else prior
            if chosen not in self.categories:
                raise InputError(f"{label} must be one of {list(self.categories)}, not {prior!r}")
            position = self.categories.index(chosen) + 0.5
            return replace(plain, low=position, high=position)
        lowest, highest = self.limits
        if isinstance(prior, Normal):
            if self.log_origin is not None:
                raise InputError(f"{label} must be a range or a fixed value")
            mean = as_number(f"{label}'s mean", prior.mean, lowest, highest)
            return replace(plain, low=lowest, high=highest, normal=prior, start=mean)
        start, end = prior if isinstance(prior, tuple) else (prior, prior)
        label += ", within what the grid or the model allows,"
        low = as_number(label, start, lowest, highest)
        high = as_number(f"the upper end of {label}", end, low, highest)
        return replace(plain, low=low, high=high)


def prior_draws(free: list[Parameter], count: int, seed: int = 0, stream: int = _STREAM) -> FloatArray:
    """Return internal values."""
    draws = kernels.standard_uniform((count, len(free)), seed=seed, stream=stream)
    for column, parameter in enumerate(free):
        draws[:, column] = parameter.internal_quantiles(draws[:, column])
    return draws


def with_priors(parameters: list[Parameter], priors: Mapping[str, Prior]) -> list[Parameter]:
    """Apply the user's priors. One for a family holds for each member that has none of its own."""
    changed = []
    for parameter in parameters:
        prior = priors.get(parameter.name, priors.get(parameter.family))
        changed.append(parameter if prior is None else parameter.with_prior(prior))
    return changed
