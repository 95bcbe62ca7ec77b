"""A grid binned onto the protocol's instrument."""

from dataclasses import dataclass

import numpy as np

from tierra.arrays import FloatArray, Json, as_number

SHIFTS_IN_HALF_WIDTHS = (-1.0, 0.0, 1.0, 0.5)


@dataclass(frozen=True)
class PreparedGrid:
    spectra: FloatArray
    """`[states, shifts, bins]`"""
    sigma: FloatArray
    edges: FloatArray
    manifest: Json
    manifest_sha256: str

    @property
    def states(self) -> list[Json]:
        return list(self.manifest["states"])

    def labels(self, target: str) -> FloatArray:
        return np.array(
            [as_number(f"{target} of state {state['id']}", state.get(target)) for state in self.states]
        )
