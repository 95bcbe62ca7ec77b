"""The result of fitting rival models to the same data."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tierra.fitting.posterior.interval import Marginal
from tierra.fitting.results.base import Verdict
from tierra.fitting.results.fit import Fit
from tierra.fitting.trust import rivals, verdict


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
