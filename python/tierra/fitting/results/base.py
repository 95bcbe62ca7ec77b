"""What one fit and a comparison of several have in common."""

import itertools
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tierra.arrays import AnyArray
from tierra.calibration import Constraint
from tierra.errors import InputError
from tierra.fitting.inputs.priors import Parameter, checked_prior
from tierra.fitting.posterior.interval import Interval, Marginal, Mode
from tierra.fitting.settings import Settings
from tierra.fitting.trust import misfit
from tierra.shown import Shown
from tierra.spectrum import Spectrum
from tierra.tasks import single_threaded_blas

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from tierra.fitting.results.fit import Fit

# A rival with less of the posterior than this has no say in the verdict.
_SIGNIFICANT_WEIGHT = 0.1


@dataclass(frozen=True, repr=False, eq=False)
class Verdict(Shown, ABC):
    """The target's median and interval, and whether to trust them."""

    without: dict[str, Interval] = field(default_factory=dict, kw_only=True)
    """In a joint fit, the interval when each data set is dropped."""

    @property
    @abstractmethod
    def ranked(self) -> list["Fit"]:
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
    def _leading(self) -> list["Fit"]:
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
