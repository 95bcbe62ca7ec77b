"""From parameters to a spectrum, in the steps that `rust/core/src/model/step.rs` takes."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tierra import _core
from tierra.arrays import FloatArray, IndexArray
from tierra.fitting.inputs.priors import Parameter
from tierra.kernel_tables import HasCore, Tables


@dataclass(frozen=True)
class Step:
    """A call of the Rust function of this name, which asks for its parameters and arrays by their names."""

    name: str
    parameters: list[str]
    by_bin: dict[str, FloatArray] = field(default_factory=dict)
    """Arrays whose last axis is the bins."""
    tables: Tables = field(default_factory=Tables)

    def on_bins(self, bins: IndexArray) -> Step:
        return replace(self, by_bin={name: array[..., bins] for name, array in self.by_bin.items()})


@dataclass(frozen=True)
class Predictor(HasCore):
    """A source and its terms. A *point* holds each free parameter's internal value."""

    parameters: list[Parameter]
    steps: list[Step]
    bins: int
    baseline: float
    """The depth from which the steps measure."""

    @cached_property
    def core(self) -> _core.Predictor:
        return _core.Predictor(self)

    @cached_property
    def slots(self) -> dict[str, int]:
        return {parameter.name: slot for slot, parameter in enumerate(self.parameters)}

    @cached_property
    def free(self) -> list[Parameter]:
        return [parameter for parameter in self.parameters if parameter.is_free]

    @cached_property
    def columns(self) -> dict[str, int]:
        """Each free parameter's place in a point."""
        return {parameter.name: column for column, parameter in enumerate(self.free)}

    def values(self, name: str, points: FloatArray) -> FloatArray:
        """Return a parameter's natural values at `points[..., free parameters]`, be it free or fixed."""
        parameter = self.parameters[self.slots[name]]
        if not parameter.is_free:
            return np.full(points.shape[:-1], parameter.low)
        return parameter.natural(points[..., self.columns[name]])

    def on_bins(self, bins: IndexArray) -> Predictor:
        """Return the predictor of just these bins of the same spectra."""
        return replace(self, steps=[step.on_bins(bins) for step in self.steps], bins=len(bins))

    def predict(self, points: FloatArray) -> FloatArray:
        """Return the spectra at `points[n, free parameters]`, without the free offsets."""
        return self.core.predict(np.ascontiguousarray(points)).reshape(len(points), self.bins)
