"""What fits return."""

import itertools
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tierra.arrays import AnyArray, FloatArray
from tierra.calibration import Constraint
from tierra.errors import InputError
from tierra.fitting.algebra import spread_sample
from tierra.fitting.inputs.priors import Parameter, checked_prior
from tierra.fitting.likelihood.model import Model
from tierra.fitting.likelihood.precision import Precision
from tierra.fitting.model_error import ModelError, is_likely_quenched
from tierra.fitting.posterior.best_model import BestModel, best_model
from tierra.fitting.posterior.density import LogDensity
from tierra.fitting.posterior.interval import Interval, Marginal, Mode
from tierra.fitting.posterior.leave_one_out import LeaveOneOut
from tierra.fitting.posterior.offsets import Offset, offsets_of, sampled_offsets
from tierra.fitting.posterior.pointwise import Pointwise
from tierra.fitting.posterior.samples import Posterior
from tierra.fitting.posterior.summaries import Summary, summarise
from tierra.fitting.settings import Settings
from tierra.fitting.trust import misfit, rivals, verdict
from tierra.fitting.trust.estimates import Estimate
from tierra.fitting.trust.self_test import SelfTest
from tierra.shown import Shown
from tierra.spectrum import Spectrum
from tierra.tasks import single_threaded_blas

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_POINTWISE_SAMPLES = 1000
_DRAWN_SAMPLES = 200
# A smaller pull, as a share of the target's range, is not worth a remark.
_NOTABLE_PULL = 0.03
# A rival with less of the posterior than this has no say in the verdict.
_SIGNIFICANT_WEIGHT = 0.1


@dataclass(frozen=True, repr=False, eq=False)
class Verdict(Shown, ABC):
    """The target's median and interval, and whether to trust them."""

    without: dict[str, Interval] = field(default_factory=dict, kw_only=True)
    """In a joint fit, the interval when each data set is dropped."""

    @property
    @abstractmethod
    def ranked(self) -> list[Fit]:
        """Each grid's fit, the most probable first."""

    @property
    @abstractmethod
    def marginals(self) -> tuple[Marginal, Marginal]:
        """The target's posterior, with the model error and without."""

    @property
    @abstractmethod
    def reasons(self) -> list[str]:
        """Why the fit abstains; empty if it does not."""

    @property
    def settings(self) -> Settings:
        return self.ranked[0].posterior.problem.settings

    @property
    def noun(self) -> str:
        """What sentences call the models that were fitted."""
        nouns = {fit.posterior.problem.source.noun for fit in self.ranked}
        return nouns.pop() if len(nouns) == 1 else "the models"

    @property
    def target(self) -> Parameter:
        return self.ranked[0].judgement.target.quantity

    @cached_property
    def weights(self) -> dict[str, float]:
        """Each grid's posterior probability."""
        return {self.ranked[0].name: 1.0}

    @cached_property
    def shares(self) -> dict[str, float]:
        """Each grid's share of the headline, in which any grid that passes its own checks counts."""
        return self.weights

    @property
    def _leading(self) -> list[Fit]:
        least = min(_SIGNIFICANT_WEIGHT, max(self.weights.values()))
        return [fit for fit in self.ranked if self.weights[fit.name] >= least]

    @cached_property
    def interval(self) -> Interval:
        """The headline, with the model error in it."""
        return self.marginals[0].interval(self.settings.level)

    @cached_property
    def within_grid(self) -> Interval:
        """Without the model error: what would hold if the grid's own code had made the planet."""
        return self.marginals[1].interval(self.settings.level)

    @cached_property
    def modes(self) -> list[Mode]:
        """The target's separate solutions within the grid, if it has several."""
        return self.marginals[1].modes()

    @cached_property
    def marginal(self) -> list[str]:
        """The reasons and constraints that were too close to call, so that another seed could change them."""
        with single_threaded_blas():
            return sorted({check for fit in self._leading for check in fit.judgement.close_calls()})

    @property
    def cautions(self) -> list[str]:
        """What is amiss, though no reason to abstain: `several_modes`, `large_chi2`, `errors_too_large`."""
        fit = self.ranked[0]
        found = {
            "several_modes": bool(self.modes),
            "large_chi2": misfit.is_large(fit.chi2, fit.model.data),
            "errors_too_large": misfit.is_small(fit.chi2, fit.freedom),
        }
        return [caution for caution, holds in found.items() if holds]

    @property
    def disagreements(self) -> list[tuple[str, str]]:
        """Pairs of grids in which each one's estimate lies outside the other's interval."""
        in_order = sorted(self.ranked, key=lambda fit: list(self.weights).index(fit.name))
        return [
            (a.name, b.name)
            for a, b in itertools.combinations(in_order, 2)
            if not (a.lower <= b.estimate <= a.upper or b.lower <= a.estimate <= b.upper)
        ]

    @property
    def flat_log_evidence(self) -> float:
        """The log evidence of a flat line with the same offsets, inflation and star, but no discrepancy."""
        return self.ranked[0].judgement.flat_log_evidence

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

    @cached_property
    def samples(self) -> dict[str, AnyArray]:
        """Equally weighted draws by name, with their model error. A comparison has only the target's."""
        return {self.target.name: self.marginals[0].draws.ravel()}

    @cached_property
    def within_grid_samples(self) -> dict[str, AnyArray]:
        """The same without the model error, and with rivals weighted by their evidence alone."""
        return {self.target.name: self.marginals[1].draws.ravel()}

    def plot(self, bins: int | None = None) -> "Figure":
        """Return a Matplotlib figure of the data in about `bins` points, the model and the residuals."""
        from tierra.report.spectrum_figure import spectrum_figure

        return spectrum_figure(self, bins)

    def corner(self) -> "Figure":
        """Return a Matplotlib figure of the posterior of the axes and the main nuisances."""
        from tierra.report.posterior_figures import corner_figure

        return corner_figure(self)

    def to_arviz(self) -> Any:
        """Return the groups of `samples.nc`, as the `DataTree` that ArviZ takes."""
        from tierra.io.stored.samples import as_arviz

        return as_arviz(self)

    def model_at(self, **parameters: float | str) -> Spectrum:
        """Return the model on the data's bins, with their errors and the best model's offsets.

        Args:
            **parameters: Values of free axes and nuisances. The others keep those of the best model.

        Returns:
            The spectrum, from the most probable grid. Its `segment` is the fit's.

        Raises:
            InputError: If a name is no free parameter, or a value lies outside its prior.
        """
        fit = self.ranked[0]
        data = fit.model.data
        columns = fit.model.predictor.columns
        point = fit.best.point.copy()
        for name, value in parameters.items():
            if name not in columns:
                raise InputError(f"{name!r} is not a free parameter of this fit; they are {list(columns)}")
            point[columns[name]] = fit.model.free[columns[name]].position_of(checked_prior(name, value))
        depth = fit.model.predict(point[None])[0] + fit.best.offsets @ data.members
        segment = data.segmentation.labels if len(data.segments) > 1 else None
        return Spectrum(
            data.lower,
            data.upper,
            depth,
            data.sigma,
            wavelength=data.wavelength,
            segment=segment,
            name="model",
        )

    def __repr__(self) -> str:
        from tierra.report.quantities import equation

        reasons = f": {', '.join(self.reasons)}" if self.reasons else ""
        return f"<{equation(self.target.name, self.interval)}, {self.decision}{reasons}>"


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Verdict):
    """One grid's fit, as `fit` returns it."""

    judgement: verdict.Judgement
    self_test: SelfTest | None

    @property
    def ranked(self) -> list[Fit]:
        return [self]

    @property
    def marginals(self) -> tuple[Marginal, Marginal]:
        return self.judgement.target.headline, self.judgement.target.within_grid

    @property
    def reasons(self) -> list[str]:
        return self.judgement.reasons

    @property
    def posterior(self) -> Posterior:
        return self.judgement.target.posterior

    @property
    def model(self) -> Model:
        return self.posterior.model

    @property
    def name(self) -> str:
        """The grid's name."""
        return self.posterior.problem.source.name

    @property
    def followers(self) -> list[str]:
        """The grid's parameters that only follow its axes, and so were not fitted."""
        return self.posterior.problem.source.notes.followers

    @property
    def outliers(self) -> list[str]:
        """The IDs of the grid's models that were left out as damaged."""
        return self.posterior.problem.source.notes.outliers

    @property
    def holes(self) -> dict[str, str]:
        """Why each of the grid's unusable models is so, by its ID."""
        return self.posterior.problem.source.notes.holes

    @property
    def is_prebinned(self) -> bool:
        """Whether the models were already on the data's bins, and so were used as they are."""
        return self.posterior.problem.source.notes.is_prebinned

    @property
    def fixed(self) -> dict[str, str]:
        """In words, each parameter that was not fitted."""
        held = {item.name: item.describe() for item in self.posterior.problem.parameters if not item.is_free}
        return held | dict.fromkeys(self.followers, "set by the other axes")

    @property
    def axes_on_edge(self) -> list[str]:
        """The other axes that are pressed against an edge of the grid, by enough to move the target."""
        least = 0 if verdict.BEYOND_AXIS in self.reasons else _NOTABLE_PULL * np.ptp(self.target.bounds)
        return [axis for axis, pull in self.judgement.target.edge_pulls.items() if pull > least]

    @property
    def wrong_depths(self) -> list[float]:
        """The mean depth over the models', for each segment in which it is far from them."""
        return misfit.wrong_depths(self.posterior.problem, self.posterior.depth)

    @property
    def is_likely_quenched(self) -> bool:
        """Whether the interval is widened for fitting a cool planet with equilibrium chemistry."""
        risk = self.posterior.problem.source.chemistry_risk
        return "chemistry" in self.model_error.parts and is_likely_quenched(risk)

    @property
    def model_error(self) -> ModelError:
        """The target's, with its parts."""
        return self.judgement.target.error

    @property
    def chains(self) -> FloatArray:
        """`[steps, chains, free parameters]`, within `log_density.bounds` and without the model error."""
        return self.posterior.run.samples

    @property
    def log_evidence(self) -> float:
        """ln Z. Offsets have a flat prior of unit density, so it compares only with fits of the same data."""
        return self.posterior.run.log_evidence

    @property
    def log_evidence_error(self) -> float:
        """The sampling error of `log_evidence`."""
        return self.posterior.run.log_evidence_error

    @property
    def flat_axes(self) -> list[str]:
        """The parameters with a Gaussian prior along which the sampler found the posterior flat."""
        return [self.model.free[axis].name for axis in self.posterior.run.flat_axes]

    @cached_property
    def log_density(self) -> LogDensity:
        """The posterior without the model error, for other samplers."""
        run = self.posterior.run
        return LogDensity(self.model, self.model.observe(self.posterior.depth[None]), run.anchors, run.scales)

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """The target, the other free parameters, and the source's main derived quantities."""
        derived = [quantity for quantity in self.posterior.problem.source.derived if quantity.is_main]
        others = {item.name: Estimate(self.posterior, item) for item in [*self.model.free, *derived]}
        return {self.target.name: self.judgement.target} | others

    @cached_property
    def samples(self) -> dict[str, AnyArray]:
        """Equally weighted draws of every free parameter. Metallicity and C/O hold their model error."""
        return {name: one.quantity.shown(one.headline.draws) for name, one in self.estimates.items()}

    @cached_property
    def within_grid_samples(self) -> dict[str, AnyArray]:
        """The same without the model error."""
        return {name: one.quantity.shown(one.within_grid.draws) for name, one in self.estimates.items()}

    @cached_property
    def summaries(self) -> dict[str, Summary]:
        """Each one's median, central interval, best value, prior and convergence, as in `samples`."""
        best = self.posterior.at(self.best.point)
        summaries = {}
        for name, one in self.estimates.items():
            prior = one.quantity.describe() if name in self.model.predictor.columns else "derived"
            value = one.quantity.natural(self.posterior.chains(one.quantity, best)).item()
            summaries[name] = summarise(
                one.quantity, prior, one.chains, one.headline, value, self.settings.level
            )
        return summaries

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """Each numeric one's interval, or its limit where it reaches an end of its prior."""
        numeric = {name: one for name, one in self.estimates.items() if not one.quantity.categories}
        return {name: one.headline.interval(self.settings.level) for name, one in numeric.items()}

    @property
    def effective_samples(self) -> float:
        """How many independent samples of the target the chains are worth."""
        return self.summaries[self.target.name]["effective_samples"]

    @cached_property
    def best(self) -> BestModel:
        with single_threaded_blas():
            return best_model(self.posterior.problem, self.model.projection.reduction, self._thinned)

    @property
    def best_model(self) -> FloatArray:
        """The depths, with offsets, that give the least chi-square plus that of any Gaussian priors."""
        return self.best.depth

    @property
    def chi2(self) -> float:
        """Of `best_model`, with the errors as given and without the discrepancy."""
        return self.best.chi2

    @property
    def freedom(self) -> int:
        """The bins, less the offsets and the other parameters that `best_model` was fitted with."""
        return self.model.data.freedom - self.best.fitted

    @property
    def best_offsets(self) -> FloatArray:
        """How much deeper `best_model` lies in each segment than the grid and the other terms put it."""
        [sampled] = sampled_offsets(self.model, self.best.point[None])
        return np.asarray(self.best.offsets[self.model.data.offset_of_segment] + sampled)

    @cached_property
    def smooth_model(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """At about the grid's resolution: the wavelengths, the best model and `[draws, wavelengths]`.

        All are at the level of the first segment. Each draw has offsets of its own, so it is moved to the
        best model's level in each segment.
        """
        points = np.vstack([self.best.point, self.posterior.some_points(_DRAWN_SAMPLES)])
        binned = self.model.predict(points)
        with single_threaded_blas():
            wavelength, spectra = self.posterior.problem.source.finely(self.model.predictor, points)
        spectra += self.model.data.levels_at(wavelength, binned[0] - binned) + self.best_offsets[0]
        return wavelength, spectra[0], spectra[1:]

    @cached_property
    def _thinned(self) -> FloatArray:
        return self.posterior.some_points(_POINTWISE_SAMPLES)

    @cached_property
    def precision(self) -> Precision:
        with single_threaded_blas():
            return Precision(self.model, self._thinned, self.settings.seed)

    @cached_property
    def pointwise(self) -> Pointwise:
        """Leave-one-out densities for a thousand of the samples."""
        with single_threaded_blas():
            return Pointwise(self.model, self.precision)

    @property
    def band(self) -> tuple[float, float] | None:
        """The probability of a band that the grid lacks, and its likeliest microns, if one was allowed."""
        centres = self.model.noise.band_centres
        if not centres.size:
            return None
        counts = np.bincount(self.precision.band, minlength=centres.size)[: centres.size]
        return float(counts.sum() / len(self._thinned)), float(centres[counts.argmax()])

    @cached_property
    def corrected_model(self) -> FloatArray:
        """The mean depth in each bin, with the expected discrepancy, band and interpolation error."""
        with single_threaded_blas():
            return self.pointwise.mean_corrected()

    @cached_property
    def offsets(self) -> dict[str, Offset]:
        """Each later segment's offset from the first, with its error, in ppm."""
        with single_threaded_blas():
            return offsets_of(self.model, self._thinned, self.precision)

    @cached_property
    def leave_one_out(self) -> LeaveOneOut:
        """How well each bin is predicted by the others, and how far it moves the target."""
        draws = self.marginals[1].draws.ravel()
        with single_threaded_blas():
            return self.pointwise.leave_one_out(draws[spread_sample(draws.size, _POINTWISE_SAMPLES)])


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Verdict):
    """Rival grids. The verdict is that of their average, in which each had equal prior mass."""

    fits: dict[str, Fit]
    """Each grid's own fit, by its name."""

    @property
    def ranked(self) -> list[Fit]:
        return sorted(self.fits.values(), key=lambda fit: -fit.log_evidence)

    @cached_property
    def weights(self) -> dict[str, float]:
        weights = rivals.weights_of([fit.log_evidence for fit in self.fits.values()])
        return dict(zip(self.fits, weights.tolist(), strict=True))

    @cached_property
    def shares(self) -> dict[str, float]:
        accepted = [not fit.reasons for fit in self.fits.values()]
        shares = rivals.shares_of(np.array(list(self.weights.values())), accepted, self.settings)
        return dict(zip(self.fits, shares.tolist(), strict=True))

    @cached_property
    def marginals(self) -> tuple[Marginal, Marginal]:
        headlines, within_grids = zip(*(fit.marginals for fit in self.fits.values()), strict=True)
        return (
            rivals.mixture(list(headlines), np.array(list(self.shares.values())), self.settings.seed),
            rivals.mixture(list(within_grids), np.array(list(self.weights.values())), self.settings.seed),
        )

    @cached_property
    def reasons(self) -> list[str]:
        of_mixture = (verdict.TOO_WIDE, verdict.UNCONSTRAINED)
        inherited = [reason for fit in self._leading for reason in fit.reasons if reason not in of_mixture]
        return [*dict.fromkeys(inherited), *verdict.interval_reasons(self.marginals[0], self.settings)]
