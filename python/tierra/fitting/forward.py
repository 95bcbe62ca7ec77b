"""From parameters to a spectrum, as the Rust kernels take it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tierra import _core
from tierra.arrays import FloatArray, IndexArray
from tierra.fitting.emulator.compression import Basis
from tierra.fitting.emulator.surfaces import Surface
from tierra.fitting.priors import Parameter
from tierra.fitting.terms.base import ActiveTerm


class HasCore:
    def __getstate__(self) -> dict[str, Any]:
        """The Rust object cannot be sent to another process, which builds its own."""
        return {key: value for key, value in vars(self).items() if key != "core"}


@dataclass(frozen=True)
class SpectrumTerm:
    """What a function of `rust/core/src/model/terms.rs` gets."""

    name: str
    slots: dict[str, int]
    arrays: dict[str, FloatArray]
    not_by_bin: tuple[str, ...]

    def on_bins(self, bins: IndexArray) -> "SpectrumTerm":
        cut = {name: array[..., bins] for name, array in self.arrays.items() if name not in self.not_by_bin}
        return replace(self, arrays=self.arrays | cut)


@dataclass(frozen=True)
class Forward(HasCore):
    """The arrays of `rust/core/src/model/forward.rs`, which says what they mean."""

    parameters: list[Parameter]
    """In the order of their slots: the grid's axes, and then each term's."""
    surface: Surface
    ranks: list[int]
    basis: FloatArray
    moments: FloatArray
    level: float
    shift_slot: int | None
    terms: list[SpectrumTerm]

    @cached_property
    def core(self) -> _core.Forward:
        return _core.Forward(self)

    def slots_of(self, family: str) -> list[int]:
        return [slot for slot, parameter in enumerate(self.parameters) if parameter.family == family]

    def on_bins(self, bins: IndexArray) -> "Forward":
        """Return the model that gives just these bins of the same spectra."""
        return replace(self, basis=self.basis[bins], terms=[term.on_bins(bins) for term in self.terms])

    def predict(self, points: FloatArray) -> FloatArray:
        """Return the spectra at `points[n, free parameters]`, without the free offsets."""
        return self.core.predict(np.ascontiguousarray(points)).reshape(len(points), -1)


def forward_of(
    surface: Surface, basis: Basis, terms: list[ActiveTerm], parameters: list[Parameter]
) -> Forward:
    """`parameters` are the surface's axes and then those of the terms, with the priors to use."""
    slots = {parameter.name: slot for slot, parameter in enumerate(parameters)}
    is_shifted = any(active.term.name == "shift" for active in terms)
    parts = [part if is_shifted or power == 0 else part[:0] for power, part in enumerate(basis)]
    level = float(basis[0][0].mean())
    rows = np.vstack(parts)
    # The first coefficient is always 1.
    rows[0] -= level
    mean = rows.mean(axis=1)
    deviations = np.linalg.qr((rows.T - mean) / np.sqrt(rows.shape[1]), mode="r")
    return Forward(
        parameters=parameters,
        surface=surface,
        ranks=[len(part) for part in parts],
        basis=np.ascontiguousarray(rows.T),
        moments=np.vstack([mean, deviations]),
        level=level,
        shift_slot=slots["shift"] if is_shifted else None,
        terms=[
            SpectrumTerm(
                active.term.name,
                {parameter.name: slots[parameter.name] for parameter in active.parameters},
                active.arrays,
                active.term.not_by_bin,
            )
            for active in terms
            if active.term.changes_spectrum
        ],
    )
