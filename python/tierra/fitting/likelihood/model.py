"""The spectra, the likelihood and the priors of one source."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tierra import _core, kernels
from tierra.arrays import BoolArray, FloatArray
from tierra.fitting.inputs.data import Data
from tierra.fitting.inputs.priors import Parameter
from tierra.fitting.likelihood.covariance import Covariance
from tierra.fitting.likelihood.projection import Projection
from tierra.fitting.steps import Predictor
from tierra.fitting.terms.base import Noise
from tierra.kernel_tables import HasCore
from tierra.provenance import hash_values


@dataclass(frozen=True)
class Model(HasCore):
    predictor: Predictor
    reduced: Predictor
    """The same on the few bins that the likelihood needs."""
    projection: Projection
    noise: Noise
    error_mixtures: FloatArray
    covariance: Covariance

    @cached_property
    def core(self) -> _core.Model:
        return _core.Model(self.reduced.core, self.covariance)

    @property
    def data(self) -> Data:
        return self.projection.data

    @property
    def free(self) -> list[Parameter]:
        return self.predictor.free

    @cached_property
    def log_prior_mass(self) -> float:
        return sum(parameter.log_mass() for parameter in self.free)

    def fingerprint(self) -> str:
        """Return a hash of the matrices, whose last bits depend on the machine's linear algebra."""
        matrices = (self.projection.reduction.constant, self.covariance.responses, self.covariance.bands)
        return hash_values(*matrices, kernels.instruction_set())

    def with_parameters(self, parameters: list[Parameter]) -> Model:
        """Return the same likelihood under other priors."""
        predictor = replace(self.predictor, parameters=parameters)
        return replace(self, predictor=predictor, reduced=replace(self.reduced, parameters=parameters))

    def on_bins(self, rest: Data, kept: BoolArray) -> Model:
        """Return the model of some of the bins, with the same parameters and the same spectra."""
        projection = self.projection.on_bins(rest, kept)
        return replace(
            self,
            predictor=self.predictor.on_bins(np.flatnonzero(kept)),
            projection=projection,
            covariance=Covariance(projection, self.error_mixtures, self.noise, self.predictor.slots),
        )

    def predict(self, points: FloatArray) -> FloatArray:
        """Return the spectra at `points`, without the free offsets."""
        return self.predictor.predict(points)

    def observe(self, depths: FloatArray) -> FloatArray:
        """Return what the likelihood needs of `depths[spectra, bins]`."""
        return self.covariance.observations(self.projection.project(depths))

    def log_likelihood(self, observations: FloatArray, points: FloatArray) -> FloatArray:
        """Return `[observations, points]`."""
        flat = self.core.log_likelihood(observations, np.ascontiguousarray(points))
        return flat.reshape(len(observations), len(points))

    def reduction_error(self, depth: FloatArray, points: FloatArray) -> float:
        """Return the most that using only a few bins changes a spectrum's log likelihood at these points."""
        reduction = self.projection.reduction
        above = self.reduced.predict(points) - self.reduced.baseline
        lacking = self.predict(points) - reduction.constant - above @ reduction.rows
        # Moving the data by what a spectrum lacks gives the residual that all the bins would.
        found = self.log_likelihood(self.observe(np.vstack([depth - lacking, depth])), points)
        return float(np.abs(found[-1] - np.diag(found)).max())
