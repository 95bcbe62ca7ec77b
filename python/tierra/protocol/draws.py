"""The protocol's conditions and random draws."""

from dataclasses import dataclass

import numpy as np

from tierra import kernels
from tierra.arrays import FloatArray, IndexArray, Json

STREAMS = {
    "train_noise": 0,
    "train_nuisance": 1,
    "calibration_noise": 2,
    "test_noise": 3,
    "external_noise": 4,
    "initial_weights": 5,
    "batches": 6,
}
MINUS, UNSHIFTED, PLUS, HALF = range(4)
"""Positions on a prepared grid's shift axis."""

CONDITIONS = (
    "clean",
    "dilution",
    "shift_minus",
    "shift_plus",
    "shift_minus_dilution",
    "shift_plus_dilution",
    "off_support",
)
PRIMARY = CONDITIONS[:-1]


def conditions(config: Json) -> dict[str, tuple[int, float]]:
    """Return each condition's shift position and dilution."""
    most = max(config["nuisance"]["dilutions"])
    secondary = config["nuisance"]["secondary_dilution"]
    shifts = (UNSHIFTED, UNSHIFTED, MINUS, PLUS, MINUS, PLUS, HALF)
    return dict(
        zip(CONDITIONS, zip(shifts, (0.0, most, 0.0, 0.0, most, most, secondary), strict=True), strict=True)
    )


def nuisance_support(config: Json) -> list[tuple[int, float]]:
    """Return every shift and dilution that the estimators know of, the clean case first."""
    return [
        (shift, dilution)
        for shift in (UNSHIFTED, MINUS, PLUS)
        for dilution in config["nuisance"]["dilutions"]
    ]


def templates(spectra: FloatArray, cases: list[tuple[int, float]]) -> FloatArray:
    """Return noiseless `[states, cases, bins]`."""
    return np.stack([spectra[:, shift] / (1 + dilution) for shift, dilution in cases], axis=1)


def project(values: FloatArray, sigma: FloatArray) -> FloatArray:
    """Remove from values, already in units of sigma, the component that a constant depth would give."""
    direction = 1 / sigma / np.linalg.norm(1 / sigma)
    return np.asarray(values - (values @ direction)[..., None] * direction)


@dataclass(frozen=True)
class Draws:
    config: Json
    seed: int
    bins: int

    def noise(self, split: str, states: int) -> FloatArray:
        """Return `[states, draws, bins]` in units of sigma; every condition of a split shares it."""
        draws = self.config["draws"]["test" if split == "external" else split]
        return kernels.standard_normal(
            (states, draws, self.bins), seed=self.seed, stream=STREAMS[f"{split}_noise"]
        )

    def indices(self, stream: str, shape: tuple[int, ...], count: int) -> IndexArray:
        """Return uniform draws from 0 to `count` - 1."""
        return (kernels.standard_uniform(shape, seed=self.seed, stream=STREAMS[stream]) * count).astype(
            np.intp
        )
