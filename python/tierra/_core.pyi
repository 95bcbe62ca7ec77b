from typing import Any, Self, TypeAlias, final

from tierra.arrays import AnyArray, FloatArray, IndexArray
from tierra.fitting.covariance import Covariance
from tierra.fitting.model import Forward
from tierra.fitting.pointwise import BinView
from tierra.fitting.priors import Parameter
from tierra.fitting.sampling import Effort

__all__ = [
    "MAX_THREADS",
    "Binner",
    "Model",
    "bounded_log_prior",
    "enumerate_posterior",
    "fill_random",
    "instruction_set",
    "mixing",
    "set_threads",
    "threads",
    "transform",
]

_Knots: TypeAlias = tuple[FloatArray, FloatArray] | None

MAX_THREADS: int

@final
class Binner:
    def __new__(
        cls,
        wavelength: FloatArray,
        lower: FloatArray,
        upper: FloatArray,
        shifts: FloatArray,
        resolving_power: _Knots,
        throughput: _Knots,
    ) -> Self: ...
    def apply(self, depth: AnyArray, out: FloatArray) -> None: ...

@final
class Model:
    def __new__(cls, forward: Forward, covariance: Covariance, parameters: list[Parameter]) -> Self: ...
    def predict(self, points: FloatArray) -> FloatArray: ...
    def log_likelihood(self, depth: FloatArray, points: FloatArray) -> FloatArray: ...
    def pointwise(
        self, view: BinView, depth: FloatArray, points: FloatArray, uniforms: list[float]
    ) -> tuple[list[FloatArray], IndexArray]: ...
    def sample(
        self,
        depths: FloatArray,
        free: list[Parameter],
        starts: FloatArray,
        effort: Effort,
        seed: int,
        streams: list[int],
    ) -> list[dict[str, Any]]: ...

def bounded_log_prior(raw: FloatArray, anchor: FloatArray, scale: FloatArray) -> FloatArray: ...
def enumerate_posterior(
    observations: FloatArray,
    spectra: FloatArray,
    labels: FloatArray,
    sigma: FloatArray,
    level: float,
    subsets: list[tuple[list[bool] | None, int | None]],
) -> FloatArray: ...
def fill_random(out: FloatArray, seed: int, stream: int, normal: bool) -> None: ...
def instruction_set() -> str: ...
def mixing(draws: FloatArray) -> tuple[float, float]: ...
def set_threads(count: int) -> None: ...
def threads() -> int: ...
def transform(
    raw: FloatArray, priors: list[Parameter], anchors: list[float], scales: list[float]
) -> tuple[FloatArray, FloatArray]: ...
