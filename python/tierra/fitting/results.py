"""What fits return."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tierra.arrays import AnyArray, BoolArray, FloatArray
from tierra.fitting.algebra import spread_sample
from tierra.fitting.density import LogDensity
from tierra.fitting.diagnostics.interval import Interval
from tierra.fitting.diagnostics.leave_one_out import LeaveOneOut, leave_one_out
from tierra.fitting.diagnostics.self_test import SelfTest
from tierra.fitting.model import Model
from tierra.fitting.pointwise import Pointwise, pointwise
from tierra.fitting.sampling import Run
from tierra.fitting.settings import Settings
from tierra.fitting.summaries import Summary, summarise
from tierra.tasks import single_threaded_blas

_POINTWISE_SAMPLES = 1000


@dataclass(frozen=True, repr=False)
class Verdict:
    """The target's median and interval, and whether to trust them."""

    settings: Settings
    interval: Interval
    reasons: list[str]
    """Why the fit abstains; empty if it does not."""
    maximum_width: float
    flat_log_evidence: float
    """The log evidence of a flat line with the same noise terms."""
    without: dict[str, Interval]
    """In a joint fit, the interval when each data set is dropped."""

    @property
    def estimate(self) -> float:
        """The posterior median, in the target's unit."""
        return self.interval.estimate

    @property
    def lower(self) -> float:
        """The interval's lower end."""
        return self.interval.lower

    @property
    def upper(self) -> float:
        """The interval's upper end."""
        return self.interval.upper

    @property
    def decision(self) -> str:
        """`conditional_accept`, or `abstain` if there are `reasons`."""
        return "abstain" if self.reasons else "conditional_accept"

    def __repr__(self) -> str:
        reasons = f": {', '.join(self.reasons)}" if self.reasons else ""
        return (
            f"<{self.settings.target} = {self.estimate:.3f} [{self.lower:.3f}, {self.upper:.3f}], "
            f"{self.decision}{reasons}>"
        )


@dataclass(frozen=True, repr=False)
class Fit(Verdict):
    """One grid's fit, as `fit` returns it."""

    name: str
    """The grid's name."""
    followers: list[str]
    """The grid's parameters that only follow its axes, and so were not fitted."""
    model: Model
    run: Run
    self_test: SelfTest | None

    @property
    def chains(self) -> FloatArray:
        """`[steps, chains, free parameters]`, within `log_density.bounds`."""
        return self.run.samples

    @property
    def log_evidence(self) -> float:
        """ln Z. Offsets have a flat prior of unit density, so it compares only with fits of the same data."""
        return self.run.log_evidence

    @property
    def log_evidence_error(self) -> float:
        """The sampling error of `log_evidence`."""
        return self.run.log_evidence_error

    @property
    def flat_axes(self) -> list[str]:
        """The parameters with a Gaussian prior along which the sampler found the posterior flat."""
        return [self.model.free[axis].name for axis in self.run.flat_axes]

    @cached_property
    def log_density(self) -> LogDensity:
        """The posterior, for other samplers."""
        depth = self.model.levelled(self.model.data.depth)
        return LogDensity(self.model, depth, self.run.anchors, self.run.scales)

    @cached_property
    def samples(self) -> dict[str, AnyArray]:
        """Equally weighted draws of every free axis and nuisance, by name."""
        samples = {}
        for parameter, draws in zip(self.model.free, self.run.points.T, strict=True):
            if parameter.categories:
                samples[parameter.name] = np.array(parameter.categories)[parameter.category(draws)]
            else:
                samples[parameter.name] = parameter.natural(draws)
        return samples

    @cached_property
    def summaries(self) -> dict[str, Summary]:
        """Each free parameter's median, central interval, best value, prior and convergence."""
        best = self.run.best_point
        return {
            parameter.name: summarise(parameter, self.chains[..., at], best[at], self.settings.level)
            for at, parameter in enumerate(self.model.free)
        }

    @property
    def effective_samples(self) -> float:
        """How many independent samples of the target the chains are worth."""
        return self.summaries[self.settings.target]["effective_samples"]

    @cached_property
    def _thinned(self) -> FloatArray:
        points = self.run.points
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
        return np.asarray(self._pointwise(self.run.best_point[None]).model[0])

    @cached_property
    def best_offsets(self) -> FloatArray:
        """Each segment's offset in `best_model`."""
        return self.model.data.levels(self.best_model - self.model.predict(self.run.best_point[None])[0])

    @cached_property
    def leave_one_out(self) -> LeaveOneOut:
        """How well each bin is predicted by the others, and how far it moves the target."""
        return leave_one_out(self.pointwise.log_density, self._thinned[:, 0])


@dataclass(frozen=True, repr=False)
class Comparison(Verdict):
    """Rival grids. The verdict is that of their average, in which each had equal prior mass."""

    fits: dict[str, Fit]
    """Each grid's own fit, by its name."""
    weights: dict[str, float]
    """Each grid's posterior probability."""
    disagreements: list[tuple[str, str]]
    """Pairs of grids in which each one's estimate lies outside the other's interval."""


def fits_of(result: Fit | Comparison) -> list[Fit]:
    """Return each grid's fit, the most probable first."""
    if isinstance(result, Fit):
        return [result]
    return sorted(result.fits.values(), key=lambda fit: -fit.log_evidence)


@dataclass(frozen=True)
class ManyFits:
    """What `fit_many` returns: a value for each spectrum, as in `Fit`, and their shared self-test."""

    estimate: FloatArray
    lower: FloatArray
    upper: FloatArray
    accepted: BoolArray
    log_evidence: FloatArray
    reasons: list[list[str]] = field(repr=False)
    self_test: SelfTest | None = field(repr=False)
