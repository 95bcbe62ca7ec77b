"""The forward model, the likelihood and the priors of one grid, as the Rust kernels take them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tierra import _core, kernels
from tierra.arrays import FloatArray
from tierra.fitting.algebra import spread_sample
from tierra.fitting.covariance import Correlated, Covariance, diagonalise
from tierra.fitting.data import Data
from tierra.fitting.emulator.axes import Axis
from tierra.fitting.emulator.interpolation import Emulator, flat_line
from tierra.fitting.priors import Parameter, with_priors
from tierra.fitting.problem import Problem
from tierra.fitting.terms.base import ActiveTerm
from tierra.provenance import hash_values

STARTING_NODES = 384


@dataclass(frozen=True)
class SpectrumTerm:
    """What a function of `rust/core/src/model/terms.rs` gets."""

    name: str
    slots: dict[str, int]
    arrays: dict[str, FloatArray]


@dataclass(frozen=True)
class Forward:
    """The arrays of `rust/core/src/model/forward.rs`, which says what they mean."""

    axes: list[Axis]
    table: FloatArray
    ranks: list[int]
    basis: FloatArray
    shift_slot: int | None
    terms: list[SpectrumTerm]


@dataclass(frozen=True)
class Model:
    """A *point* holds the internal value of each free parameter. A grid's first is the target."""

    data: Data
    parameters: list[Parameter]
    """In the order of their slots: the grid's axes, and then each term's."""
    forward: Forward
    correlated: Correlated
    covariance: Covariance
    band_centres: FloatArray
    starts: FloatArray
    """Points at some of the grid's nodes, to seed the sampler."""
    level: FloatArray
    """The grid's mean depth in each bin's group."""

    def __getstate__(self) -> dict[str, Any]:
        """The Rust object cannot be sent to another process, which builds its own."""
        return {key: value for key, value in vars(self).items() if key != "core"}

    @cached_property
    def core(self) -> _core.Model:
        return _core.Model(self.forward, self.covariance, self.parameters)

    @cached_property
    def free(self) -> list[Parameter]:
        return [parameter for parameter in self.parameters if parameter.is_free]

    @property
    def log_prior_mass(self) -> float:
        return sum(parameter.log_mass() for parameter in self.free)

    def family(self, name: str) -> list[Parameter]:
        """Return the parameters of that name: none if their term is off, and perhaps one for each segment."""
        return [parameter for parameter in self.parameters if parameter.family == name]

    def values_of(self, parameter: Parameter, points: FloatArray) -> FloatArray:
        """Return a parameter's natural values at `points[..., free parameters]`, be it free or fixed."""
        if not parameter.is_free:
            return np.full(points.shape[:-1], parameter.low)
        return parameter.natural(points[..., self.free.index(parameter)])

    def fingerprint(self) -> str:
        """Return a hash of the matrices, whose last bits depend on the machine's linear algebra."""
        matrices = (self.forward.table, self.forward.basis, self.covariance.directions, self.covariance.bands)
        return hash_values(*matrices, kernels.instruction_set())

    def levelled(self, depths: FloatArray) -> FloatArray:
        """Move each group to the grid's level. Rounding to float32 makes an offset change no bit."""
        return np.ascontiguousarray(self.data.centred(depths).astype(np.float32) + self.level)

    def predict(self, points: FloatArray) -> FloatArray:
        """Return the spectra at `points`, without offsets."""
        return self.core.predict(np.ascontiguousarray(points)).reshape(len(points), -1)


def _starts(parameters: list[Parameter], emulator: Emulator) -> FloatArray:
    """Return some of the grid's nodes, with each nuisance at an ordinary value."""
    nodes = spread_sample(emulator.error_variance.size, STARTING_NODES)
    starts = np.tile([parameter.internal_start for parameter in parameters], (nodes.size, 1))
    if emulator.axes:
        places = np.unravel_index(nodes, emulator.error_variance.shape)
        for slot, (axis, place) in enumerate(zip(emulator.axes, places, strict=True)):
            starts[:, slot] = axis.nodes[place]
    low, high = np.transpose([parameter.bounds for parameter in parameters])
    is_free = [parameter.is_free for parameter in parameters]
    return np.ascontiguousarray(np.clip(starts, low, high)[:, is_free])


def build_model(
    data: Data, emulator: Emulator, errors: FloatArray, terms: list[ActiveTerm], parameters: list[Parameter]
) -> Model:
    """Join an emulator, the `[shapes, bins]` of its errors, and the terms.

    `parameters` are the emulator's axes and then those of the terms, with the priors to use.
    """
    slots = {parameter.name: slot for slot, parameter in enumerate(parameters)}
    by_name = {active.term.name: active for active in terms}

    def slots_of(term: str) -> dict[str, int]:
        own = by_name[term].parameters if term in by_name else []
        return {parameter.name: slots[parameter.name] for parameter in own}

    def shapes_of(term: str) -> FloatArray:
        return by_name[term].arrays["shapes"] if term in by_name else np.empty((0, len(data)))

    forward = Forward(
        axes=emulator.axes,
        table=emulator.table,
        ranks=[len(part) for part in emulator.basis],
        basis=np.vstack(emulator.basis).T,
        shift_slot=slots_of("shift").get("shift"),
        terms=[
            SpectrumTerm(name, slots_of(name), active.arrays)
            for name, active in by_name.items()
            if active.term.changes_spectrum
        ],
    )
    amplitude_slot = slots_of("discrepancy").get("discrepancy")
    largest_amplitude = 0.0 if amplitude_slot is None else parameters[amplitude_slot].high
    correlated = Correlated(errors, shapes_of("discrepancy"), largest_amplitude, shapes_of("band"))
    return Model(
        data=data,
        parameters=parameters,
        forward=forward,
        correlated=correlated,
        covariance=diagonalise(data, correlated, amplitude_slot, list(slots_of("inflation").values())),
        band_centres=by_name["band"].arrays["centres"] if "band" in by_name else np.empty(0),
        starts=_starts(parameters, emulator),
        level=data.levels(emulator.mean)[data.group],
    )


def flat_model(problem: Problem) -> Model:
    """Return a featureless atmosphere, with the terms that still matter to it."""
    terms = [active for active in problem.terms if active.term.applies_to_flat_line]
    nuisances = [parameter for active in terms for parameter in active.parameters]
    parameters = with_priors(nuisances, problem.settings.priors)
    if not any(parameter.is_free for parameter in parameters):
        # The sampler needs something to move.
        parameters.append(Parameter("unused", 0, 1, limits=(0, 1)))
    line = flat_line(float(problem.compressed.mean.mean()), len(problem.data))
    return build_model(problem.data, line, line.error_shapes, terms, parameters)
