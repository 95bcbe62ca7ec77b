from typing import Any, Self, TypeAlias, final

from tierra.arrays import AnyArray, FloatArray
from tierra.fitting import forward
from tierra.fitting.covariance import Covariance
from tierra.fitting.priors import Parameter
from tierra.fitting.sampling import Effort

__all__ = [
    "MAX_THREADS",
    "Binner",
    "Forward",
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
class Forward:
    def __new__(cls, forward: forward.Forward) -> Self: ...
    def predict(self, points: FloatArray) -> FloatArray: ...

@final
class Model:
    def __new__(cls, forward: Forward, covariance: Covariance) -> Self: ...
    def log_likelihood(self, observations: FloatArray, points: FloatArray) -> FloatArray: ...
    def perfect_log_likelihood(self, points: FloatArray) -> FloatArray: ...
    def parts(self, observations: FloatArray, points: FloatArray) -> dict[str, FloatArray]: ...
    def sample(
        self,
        observations: FloatArray,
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
