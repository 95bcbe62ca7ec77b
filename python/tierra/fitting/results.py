"""What fits return."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from tierra import _core
from tierra.arrays import AnyArray, BoolArray, FloatArray, Json, as_floats
from tierra.errors import InputError
from tierra.fitting.checks import Interval
from tierra.fitting.emulator import spread_sample
from tierra.fitting.leave_one_out import LeaveOneOut, leave_one_out
from tierra.fitting.model import Model
from tierra.fitting.pointwise import Pointwise, pointwise
from tierra.fitting.priors import Parameter
from tierra.fitting.self_test import SelfTest
from tierra.fitting.settings import Settings
from tierra.tasks import single_threaded_blas

_POINTWISE_SAMPLES = 1000


@dataclass(frozen=True, repr=False)
class Verdict:
    """The target's median and interval, and whether to trust them."""

    settings: Settings
    interval: Interval
    reasons: list[str]
    maximum_width: float
    without: dict[str, Interval]
    """In a joint fit, the interval when each data set is dropped."""

    @property
    def estimate(self) -> float:
        return self.interval.estimate

    @property
    def lower(self) -> float:
        return self.interval.lower

    @property
    def upper(self) -> float:
        return self.interval.upper

    @property
    def decision(self) -> str:
        return "abstain" if self.reasons else "conditional_accept"

    def __repr__(self) -> str:
        reasons = f": {', '.join(self.reasons)}" if self.reasons else ""
        return (
            f"<{self.settings.target} = {self.estimate:.3f} [{self.lower:.3f}, {self.upper:.3f}], "
            f"{self.decision}{reasons}>"
        )


@dataclass(frozen=True)
class LogDensity:
    """The posterior, for other samplers. Points are `[..., len(names)]`, and ln Z is the fit's evidence."""

    model: Model
    depth: FloatArray
    anchors: list[float]
    scales: list[float]

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.model.free]

    @property
    def bounds(self) -> FloatArray:
        """`[parameters, 2]`. Inflation is a logarithm, and a term that may be absent is so below zero."""
        return np.array([parameter.bounds for parameter in self.model.free])

    def _rows(self, points: ArrayLike) -> tuple[FloatArray, tuple[int, ...]]:
        array = as_floats("points", points)
        if array.shape[-1:] != (len(self.scales),):
            raise InputError(f"points need a last axis of {len(self.scales)}, for {self.names}")
        return array.reshape(-1, len(self.scales)), array.shape[:-1]

    def _transform(self, raw: ArrayLike) -> tuple[FloatArray, FloatArray]:
        (rows, shape) = self._rows(raw)
        priors = [parameter.sampler_prior() for parameter in self.model.free]
        values, log_prior = _core.transform(rows, priors, self.anchors, self.scales)
        return values.reshape(*shape, -1), log_prior.reshape(shape) - self.model.log_prior_mass

    def parameters(self, raw: ArrayLike) -> FloatArray:
        """Map raw coordinates into `bounds`."""
        return self._transform(raw)[0]

    def log_likelihood(self, parameters: ArrayLike) -> FloatArray:
        """Return the log likelihood, with the offsets integrated out; outside `bounds` it is -inf."""
        rows, shape = self._rows(parameters)
        return self.model.core.log_likelihood(self.depth, rows).reshape(shape)

    def __call__(self, raw: ArrayLike) -> FloatArray:
        """Return the log posterior at unbounded raw coordinates, where the mode is at 0 and about 1 wide."""
        values, log_prior = self._transform(raw)
        return log_prior + self.log_likelihood(values)


def _summary(parameter: Parameter, draws: FloatArray, best: float, level: float) -> Json:
    effective, r_hat = _core.mixing(np.ascontiguousarray(draws))
    summary: Json = {
        "unit": parameter.unit,
        "prior": parameter.describe(),
        "effective_samples": effective,
        "r_hat": r_hat,
    }
    if parameter.categories:
        shares = (
            np.bincount(parameter.category(draws).ravel(), minlength=len(parameter.categories)) / draws.size
        )
        return {"probabilities": dict(zip(parameter.categories, shares.tolist(), strict=True)), **summary}
    values = np.append(np.quantile(draws, [0.5, (1 - level) / 2, (1 + level) / 2]), best)
    return (
        dict(zip(("median", "lower", "upper", "best"), parameter.natural(values).tolist(), strict=True))
        | summary
    )


@dataclass(frozen=True, repr=False)
class Fit(Verdict):
    """One grid's fit."""

    name: str
    followers: list[str]
    model: Model
    chains: FloatArray
    """`[steps, chains, free parameters]`, within `log_density.bounds`."""
    chain_log_likelihood: FloatArray
    log_evidence: float
    log_evidence_error: float
    flat_log_evidence: float
    self_test: SelfTest | None
    log_density: LogDensity

    @cached_property
    def best_point(self) -> FloatArray:
        return np.asarray(
            self.chains.reshape(-1, self.chains.shape[-1])[np.argmax(self.chain_log_likelihood)]
        )

    @cached_property
    def samples(self) -> dict[str, AnyArray]:
        """Equally weighted draws of every free axis and nuisance."""
        columns = zip(self.model.free, self.chains.reshape(-1, self.chains.shape[-1]).T, strict=True)
        return {
            p.name: np.array(p.categories)[p.category(draws)] if p.categories else p.natural(draws)
            for p, draws in columns
        }

    @cached_property
    def summaries(self) -> Json:
        """Each free parameter's median, central interval, best value, prior and convergence."""
        return {
            parameter.name: _summary(
                parameter, self.chains[..., at], self.best_point[at], self.settings.level
            )
            for at, parameter in enumerate(self.model.free)
        }

    @property
    def effective_samples(self) -> float:
        return float(self.summaries[self.settings.target]["effective_samples"])

    @cached_property
    def _thinned(self) -> FloatArray:
        points = self.chains.reshape(-1, self.chains.shape[-1])
        return points[spread_sample(len(points), _POINTWISE_SAMPLES)]

    def _pointwise(self, points: FloatArray) -> Pointwise:
        with single_threaded_blas():
            return pointwise(self.model, self.model.data.depth, points, self.settings.seed)

    @cached_property
    def pointwise(self) -> Pointwise:
        """Model spectra and leave-one-out densities for a thousand of the samples."""
        return self._pointwise(self._thinned)

    @cached_property
    def best_model(self) -> FloatArray:
        """The likeliest sample's depth in each bin, with its offsets and without the discrepancy."""
        return np.asarray(self._pointwise(self.best_point[None]).model[0])

    @cached_property
    def best_offsets(self) -> FloatArray:
        """Each segment's offset in `best_model`."""
        return self.model.data.levels(self.best_model - self.model.predict(self.best_point[None])[0])

    @cached_property
    def leave_one_out(self) -> LeaveOneOut:
        return leave_one_out(self.pointwise.log_density, self._thinned[:, 0])


@dataclass(frozen=True, repr=False)
class Comparison(Verdict):
    """Rival grids. The verdict is that of their average, in which each had equal prior mass."""

    fits: dict[str, Fit]
    weights: dict[str, float]
    flat_log_evidence: float
    disagreements: list[tuple[str, str]]
    """Pairs of grids in which each one's estimate lies outside the other's interval."""


@dataclass(frozen=True)
class ManyFits:
    """One value for each spectrum."""

    estimate: FloatArray
    lower: FloatArray
    upper: FloatArray
    accepted: BoolArray
    log_evidence: FloatArray
    reasons: list[list[str]] = field(repr=False)
    self_test: SelfTest | None = field(repr=False)
