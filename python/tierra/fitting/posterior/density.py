"""A fit's posterior, for other samplers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tierra import _core
from tierra.arrays import FloatArray, as_floats
from tierra.errors import InputError
from tierra.fitting.likelihood.model import Model


@dataclass(frozen=True)
class LogDensity:
    """The prior times the likelihood. Points are `[..., len(names)]`; ln Z is the fit's evidence."""

    model: Model
    observation: FloatArray
    anchors: list[float]
    scales: list[float]

    @property
    def names(self) -> list[str]:
        """The free parameters."""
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
        rows, shape = self._rows(raw)
        values, log_prior = _core.transform(rows, self.model.free, self.anchors, self.scales)
        return values.reshape(*shape, -1), log_prior.reshape(shape) - self.model.log_prior_mass

    def parameters(self, raw: ArrayLike) -> FloatArray:
        """Map raw coordinates into `bounds`."""
        return self._transform(raw)[0]

    def prior_transform(self, unit: ArrayLike) -> FloatArray:
        """Map the unit cube to the prior, as a nested sampler wants, Gaussians included."""
        from scipy.stats import truncnorm

        rows, shape = self._rows(unit)
        low, high = self.bounds.T
        values = low + rows * (high - low)
        for column, parameter in enumerate(self.model.free):
            if parameter.normal:
                mean, sd = parameter.normal
                ends = (np.array(parameter.bounds) - mean) / sd
                values[:, column] = mean + sd * truncnorm.ppf(rows[:, column], ends[0], ends[1])
        return np.asarray(np.clip(values, low, high).reshape(*shape, -1))

    def log_likelihood(self, parameters: ArrayLike) -> FloatArray:
        """Return the log likelihood, with the offsets integrated out; outside `bounds` it is -inf."""
        rows, shape = self._rows(parameters)
        return self.model.log_likelihood(self.observation, rows).reshape(shape)

    def __call__(self, raw: ArrayLike) -> FloatArray:
        """Return the log posterior at unbounded raw coordinates, where the mode is at 0 and about 1 wide."""
        values, log_prior = self._transform(raw)
        return log_prior + self.log_likelihood(values)
