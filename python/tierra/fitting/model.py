"""The forward model, the likelihood and the priors of one grid."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tierra import _core, kernels
from tierra.arrays import BoolArray, FloatArray
from tierra.fitting.covariance import Covariance, diagonalise
from tierra.fitting.data import Data
from tierra.fitting.forward import Forward, HasCore
from tierra.fitting.priors import Parameter
from tierra.fitting.space import Space
from tierra.provenance import hash_values


@dataclass(frozen=True)
class Model(HasCore):
    """A *point* holds the internal value of each free parameter. A grid's first is the target."""

    forward: Forward
    reduced: Forward
    """The same on the few bins that the likelihood needs."""
    space: Space
    error_mixtures: FloatArray
    band_centres: FloatArray
    starts: FloatArray
    """Points at some of the grid's nodes, to seed the sampler."""
    level: FloatArray
    """The grid's mean depth in each bin's group."""

    @cached_property
    def covariance(self) -> Covariance:
        return diagonalise(self.space, self.error_mixtures, self.forward)

    @cached_property
    def core(self) -> _core.Model:
        return _core.Model(self.reduced.core, self.covariance)

    @property
    def data(self) -> Data:
        return self.space.data

    @property
    def parameters(self) -> list[Parameter]:
        return self.forward.parameters

    @cached_property
    def free(self) -> list[Parameter]:
        return [parameter for parameter in self.parameters if parameter.is_free]

    @cached_property
    def log_prior_mass(self) -> float:
        return sum(parameter.log_mass() for parameter in self.free)

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {parameter.name: column for column, parameter in enumerate(self.free)}

    def family(self, name: str) -> list[Parameter]:
        """Return the parameters of that name: none if their term is off, and perhaps one for each segment."""
        return [parameter for parameter in self.parameters if parameter.family == name]

    def values_of(self, parameter: Parameter, points: FloatArray) -> FloatArray:
        """Return a parameter's natural values at `points[..., free parameters]`, be it free or fixed."""
        if not parameter.is_free:
            return np.full(points.shape[:-1], parameter.low)
        return parameter.natural(points[..., self._columns[parameter.name]])

    def fingerprint(self) -> str:
        """Return a hash of the matrices, whose last bits depend on the machine's linear algebra."""
        matrices = (
            self.space.reduction.constant,
            self.reduced.basis,
            self.covariance.responses,
            self.covariance.bands,
        )
        return hash_values(*matrices, kernels.instruction_set())

    def on_bins(self, rest: Data, kept: BoolArray) -> "Model":
        """Return the model of some of the bins, with the same parameters and the same spectra."""
        forward = self.forward.on_bins(np.flatnonzero(kept))
        return replace(self, forward=forward, space=self.space.on_bins(rest, kept), level=self.level[kept])

    def predict(self, points: FloatArray) -> FloatArray:
        """Return the spectra at `points`, without the free offsets."""
        return self.forward.predict(points)

    def observe(self, depths: FloatArray) -> FloatArray:
        """Return what the likelihood needs of `depths[spectra, bins]`."""
        return self.covariance.observations(self.space.project(depths))

    def log_likelihood(self, observations: FloatArray, points: FloatArray) -> FloatArray:
        """Return `[observations, points]`."""
        flat = self.core.log_likelihood(observations, np.ascontiguousarray(points))
        return flat.reshape(len(observations), len(points))

    def reduction_error(self, points: FloatArray) -> float:
        """Return the most that using only a few bins changes the data's log likelihood at these points."""
        reduction = self.space.reduction
        approximate = (
            reduction.constant + (self.reduced.predict(points) - self.forward.level) @ reduction.rows
        )
        # Moving the data by what a spectrum lacks gives the residual that all the bins would.
        moved = self.observe(self.data.depth - (self.predict(points) - approximate))
        exact = np.diag(self.log_likelihood(moved, points))
        return float(np.abs(self.log_likelihood(self.observe(self.data.depth[None]), points) - exact).max())
