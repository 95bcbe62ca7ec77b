"""The two forms of a smooth function over a grid's axes, as the Rust kernels take them."""

from dataclasses import dataclass

from tierra.arrays import FloatArray
from tierra.fitting.emulator.axes import Axis


@dataclass(frozen=True)
class Tabulated:
    axes: list[Axis]
    table: FloatArray
    """`[*nodes, coefficients]`"""


@dataclass(frozen=True)
class Scaling:
    origin: float
    factor: float
    categories: int


@dataclass(frozen=True)
class Radial:
    """The arrays of `rust/core/src/model/radial.rs`, which says what they mean."""

    axes: list[Scaling]
    centres: FloatArray
    weights: FloatArray


Surface = Tabulated | Radial
