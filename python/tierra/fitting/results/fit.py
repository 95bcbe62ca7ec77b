"""The result of fitting one atmosphere or grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tierra.arrays import AnyArray, FloatArray
from tierra.fitting.algebra import spread_sample
from tierra.fitting.likelihood.model import Model
from tierra.fitting.likelihood.precision import Precision
from tierra.fitting.model_error import ModelError, is_likely_quenched, misfit_weight
from tierra.fitting.posterior.best_model import BestModel, best_model
from tierra.fitting.posterior.density import LogDensity
from tierra.fitting.posterior.interval import Interval, Marginal
from tierra.fitting.posterior.leave_one_out import LeaveOneOut
from tierra.fitting.posterior.offsets import Offset, offsets_of, sampled_offsets
from tierra.fitting.posterior.pointwise import Pointwise
from tierra.fitting.posterior.samples import Posterior
from tierra.fitting.posterior.summaries import Summary, summarise
from tierra.fitting.results.base import Verdict
from tierra.fitting.trust import misfit, verdict
from tierra.fitting.trust.estimates import Estimate
from tierra.fitting.trust.self_test import SelfTest
from tierra.tasks import single_threaded_blas

_POINTWISE_SAMPLES = 1000
_DRAWN_SAMPLES = 200
# A smaller pull, as a share of the target's range, is not worth a remark.
_NOTABLE_PULL = 0.03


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
        risk = self.judgement.target.symptoms.chemistry_risk
        return "chemistry" in self.model_error.parts and is_likely_quenched(risk)

    @property
    def is_widened_for_misfit(self) -> bool:
        """Whether the interval is widened because another code's grid misses the spectrum."""
        is_telling = misfit_weight(self.judgement.target.symptoms.discrepancy) > 0
        return (
            "chemistry" in self.model_error.parts and is_telling and not self.posterior.problem.source.is_ours
        )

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
