"""What fits return."""

from dataclasses import astuple, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from tierra.arrays import AnyArray, FloatArray, IndexArray, as_number
from tierra.errors import InputError
from tierra.fitting.algebra import spread_sample
from tierra.fitting.density import LogDensity
from tierra.fitting.diagnostics.interval import Constraint, Interval
from tierra.fitting.diagnostics.leave_one_out import LeaveOneOut, leave_one_out
from tierra.fitting.diagnostics.self_test import SelfTest
from tierra.fitting.diagnostics.symptoms import symptoms_of
from tierra.fitting.diagnostics.verdict import error_of, headline_draws, headline_interval
from tierra.fitting.model import Model
from tierra.fitting.model_error import COEFFICIENTS, ModelError
from tierra.fitting.offsets import Offset, offsets_of
from tierra.fitting.pointwise import Pointwise
from tierra.fitting.priors import Parameter, checked_prior
from tierra.fitting.problem import Problem
from tierra.fitting.sampling import Run
from tierra.fitting.settings import Settings
from tierra.fitting.smooth import smooth_spectra
from tierra.fitting.summaries import Summary, summarise
from tierra.fitting.terms.base import PPM
from tierra.shown import Shown
from tierra.spectrum import Spectrum
from tierra.tasks import run_tasks, single_threaded_blas

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_POINTWISE_SAMPLES = 1000
_SMOOTH_SAMPLES = 200


def _internal_value(parameter: Parameter, value: float | str) -> float:
    if parameter.categories:
        return parameter.with_prior(checked_prior(parameter.name, value)).floor
    label = f"{parameter.name}, within this fit's prior,"
    return parameter.internal(as_number(label, value, parameter.low, parameter.high))


@dataclass(frozen=True, repr=False)
class Verdict(Shown):
    """The target's median and interval, and whether to trust them."""

    settings: Settings
    interval: Interval
    """The headline, with the model error in it."""
    within_grid: Interval
    """Without the model error: what would hold if the grid's own code had made the planet."""
    reasons: list[str]
    """Why the fit abstains; empty if it does not."""
    marginal: list[str]
    """The reasons and constraints that were too close to call, so that another seed could change them."""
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
    def constraint(self) -> Constraint:
        """`measurement`, `lower_limit`, `upper_limit` or `unconstrained`. A limit has only its one end."""
        return self.interval.constraint

    @property
    def decision(self) -> str:
        """`conditional_accept`, or `abstain` if there are `reasons`."""
        return "abstain" if self.reasons else "conditional_accept"

    @property
    def _whole(self) -> "Fit | Comparison":
        return cast("Fit | Comparison", self)

    def plot(self) -> "Figure":
        """Return a Matplotlib figure of the data, the model and the residuals."""
        from tierra.report.spectrum_figure import spectrum_figure

        return spectrum_figure(self._whole)

    def corner(self) -> "Figure":
        """Return a Matplotlib figure of the posterior of the axes and the main nuisances."""
        from tierra.report.posterior_figures import corner_figure

        return corner_figure(self._whole)

    def to_arviz(self) -> Any:
        """Return the groups of `samples.nc`: an `InferenceData` in ArviZ 0.x, and a `DataTree` in 1.x."""
        from tierra.io.stored.samples import as_arviz

        return as_arviz(self._whole)

    def model_at(self, **parameters: float | str) -> Spectrum:
        """Return the model on the data's bins, with their errors and the best model's offsets.

        Args:
            **parameters: Values of free axes and nuisances. The others keep those of the best model.

        Returns:
            The spectrum, from the most probable grid. Its `segment` is the fit's.

        Raises:
            InputError: If a name is no free parameter, or a value lies outside its prior.
        """
        fit = fits_of(self._whole)[0]
        data = fit.model.data
        names = [parameter.name for parameter in fit.model.free]
        point = fit.run.best_point.copy()
        for name, value in parameters.items():
            if name not in names:
                raise InputError(f"{name!r} is not a free parameter of this fit; they are {names}")
            point[names.index(name)] = _internal_value(fit.model.free[names.index(name)], value)
        moved, best = fit.model.predict(np.array([point, fit.run.best_point]))
        return Spectrum(
            data.lower,
            data.upper,
            fit.best_model + moved - best,
            data.sigma,
            wavelength=data.wavelength,
            segment=np.array(data.segments)[data.segment] if len(data.segments) > 1 else None,
            name="model",
        )

    def __repr__(self) -> str:
        reasons = f": {', '.join(self.reasons)}" if self.reasons else ""
        values = {
            "measurement": f"= {self.estimate:.3f} [{self.lower:.3f}, {self.upper:.3f}]",
            "lower_limit": f"> {self.lower:.3f}",
            "upper_limit": f"< {self.upper:.3f}",
            "unconstrained": "unconstrained",
        }
        return f"<{self.settings.target} {values[self.constraint]}, {self.decision}{reasons}>"


@dataclass(frozen=True, repr=False)
class Fit(Verdict):
    """One grid's fit, as `fit` returns it."""

    name: str
    """The grid's name."""
    followers: list[str]
    """The grid's parameters that only follow its axes, and so were not fitted."""
    outliers: list[str]
    """The IDs of the grid's models that were left out as damaged."""
    holes: dict[str, str]
    """Why each of the grid's unusable models is so, by its ID."""
    is_prebinned: bool
    """Whether the models were already on the data's bins, and so were used as they are."""
    axes_on_edge: list[str]
    """The other axes that are pressed against an edge of the grid, by enough to move the target."""
    model_error: ModelError
    """The target's, with its parts."""
    problem: Problem
    model: Model
    run: Run
    self_test: SelfTest | None

    @property
    def chains(self) -> FloatArray:
        """`[steps, chains, free parameters]`, within `log_density.bounds` and without the model error."""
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
        observation = self.model.observe(self.model.data.depth[None])
        return LogDensity(self.model, observation, self.run.anchors, self.run.scales)

    @cached_property
    def within_grid_samples(self) -> dict[str, AnyArray]:
        """Equally weighted draws of every free axis and nuisance, by name, without the model error."""
        samples = {}
        for parameter, draws in zip(self.model.free, self.run.points.T, strict=True):
            if parameter.categories:
                samples[parameter.name] = np.array(parameter.categories)[parameter.category(draws)]
            else:
                samples[parameter.name] = parameter.natural(draws)
        return samples

    def _error_of(self, column: int) -> ModelError:
        parameter = self.model.free[column]
        if column == 0:
            return self.model_error
        if parameter.name not in COEFFICIENTS or parameter.categories:
            return ModelError({})
        return error_of(parameter.name, symptoms_of(self.model, self.run.points, column), self.settings)

    @cached_property
    def draws(self) -> list[FloatArray]:
        """Each free parameter's `[steps, chains]` with its model error. A category is a position."""
        columns = range(len(self.model.free))
        return [
            headline_draws(self.model, self.run, at, self._error_of(at), self.settings.seed) for at in columns
        ]

    @cached_property
    def samples(self) -> dict[str, AnyArray]:
        """Equally weighted draws of every free parameter. Metallicity and C/O hold their model error."""
        pairs = zip(self.model.free, self.draws, strict=True)
        numeric = {parameter.name: draws.ravel() for parameter, draws in pairs if not parameter.categories}
        return self.within_grid_samples | numeric

    @cached_property
    def summaries(self) -> dict[str, Summary]:
        """Each free parameter's median, interval, best value, prior and convergence, as in `samples`."""
        summaries = {}
        for at, parameter in enumerate(self.model.free):
            best = float(parameter.natural(self.run.best_point[at]))
            summaries[parameter.name] = summarise(
                parameter, self.chains[..., at], self.draws[at], best, self.settings.level
            )
        summaries[self.settings.target] |= {"median": self.estimate, "lower": self.lower, "upper": self.upper}
        return summaries

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """Each free numeric parameter's interval, or its limit where it reaches an end of its prior."""
        return {
            parameter.name: headline_interval(
                parameter, self.chains[..., at], self.draws[at], self.settings.level
            )
            for at, parameter in enumerate(self.model.free)
            if not parameter.categories
        }

    @property
    def chi2(self) -> float:
        """Of `best_model`, with the errors as given."""
        data = self.model.data
        return float(np.sum(data.whiten(data.depth - self.best_model) ** 2))

    @cached_property
    def smooth_model(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """At about the grid's resolution: the wavelengths, the best model and `[draws, wavelengths]`.

        All are at the level of the first segment.
        """
        some = self._thinned[spread_sample(len(self._thinned), _SMOOTH_SAMPLES)]
        with single_threaded_blas():
            wavelength, spectra = smooth_spectra(
                self.problem, self.model.forward, np.vstack([self.run.best_point, some])
            )
        spectra += self.best_offsets[0]
        return wavelength, spectra[0], spectra[1:]

    @property
    def effective_samples(self) -> float:
        """How many independent samples of the target the chains are worth."""
        return self.summaries[self.settings.target]["effective_samples"]

    @cached_property
    def _thinned(self) -> FloatArray:
        points = self.run.points
        return points[spread_sample(len(points), _POINTWISE_SAMPLES)]

    @cached_property
    def pointwise(self) -> Pointwise:
        """Model spectra and leave-one-out densities for a thousand of the samples."""
        with single_threaded_blas():
            return Pointwise(self.model, self._thinned, self.settings.seed)

    @cached_property
    def best_model(self) -> FloatArray:
        """The likeliest sample's depth in each bin, with its offsets and without the discrepancy."""
        with single_threaded_blas():
            best = Pointwise(self.model, self.run.best_point[None], self.settings.seed)
            return np.asarray(best.model(np.arange(len(self.model.data)))[0])

    @cached_property
    def corrected_model(self) -> FloatArray:
        """The mean depth in each bin, with the expected discrepancy, band and interpolation error."""
        with single_threaded_blas():
            return self.pointwise.mean_corrected()

    @cached_property
    def best_offsets(self) -> FloatArray:
        """How much deeper `best_model` lies in each segment than the grid and the other terms put it."""
        data = self.model.data
        best = self.run.best_point
        by_group = data.levels(self.best_model - self.model.predict(best[None])[0])
        offsets = by_group[[data.group[np.argmax(data.segment == at)] for at in range(len(data.segments))]]
        for parameter in self.model.family("offset"):
            moved = np.isin(data.segments, data.layout.linked[parameter.segment])
            offsets[moved] += self.model.values_of(parameter, best) * PPM
        return offsets

    @cached_property
    def offsets(self) -> dict[str, Offset]:
        """Each later segment's offset from the first, with its error, in ppm."""
        with single_threaded_blas():
            return offsets_of(self.model, self._thinned)

    @cached_property
    def leave_one_out(self) -> LeaveOneOut:
        """How well each bin is predicted by the others, and how far it moves the target."""
        target = self.model.free[0].natural(self._thinned[:, 0])
        pointwise = self.pointwise

        def of_chunk(bins: IndexArray) -> LeaveOneOut:
            return leave_one_out(pointwise.log_density(bins), target)

        first, *others = pointwise.chunks()
        with single_threaded_blas():
            # The first builds what they all share.
            parts = [of_chunk(first), *run_tasks(of_chunk, others, "leaving out each bin")]
        return LeaveOneOut(*map(np.concatenate, zip(*map(astuple, parts), strict=True)))


@dataclass(frozen=True, repr=False)
class Comparison(Verdict):
    """Rival grids. The verdict is that of their average, in which each had equal prior mass."""

    fits: dict[str, Fit]
    """Each grid's own fit, by its name."""
    weights: dict[str, float]
    """Each grid's posterior probability."""
    shares: dict[str, float]
    """Each grid's share of the headline, in which any grid that passes its own checks counts."""
    disagreements: list[tuple[str, str]]
    """Pairs of grids in which each one's estimate lies outside the other's interval."""
    samples: dict[str, FloatArray]
    """Equally weighted values of the target, by its name."""
    within_grid_samples: dict[str, FloatArray]
    """The same by the evidence alone, and without the model error."""


def fits_of(result: Fit | Comparison) -> list[Fit]:
    """Return each grid's fit, the most probable first."""
    if isinstance(result, Fit):
        return [result]
    return sorted(result.fits.values(), key=lambda fit: -fit.log_evidence)
