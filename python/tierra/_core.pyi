from typing import Any, Self, TypeAlias, final

from tierra.arrays import AnyArray, FloatArray
from tierra.fitting.model import Effort, Forward
from tierra.fitting.noise import Noise

__all__ = [
    "CHAINS",
    "MAX_THREADS",
    "NUISANCES",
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
_Priors: TypeAlias = list[tuple[bool, float, float]]

CHAINS: int
MAX_THREADS: int
NUISANCES: list[str]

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
    def __new__(
        cls, forward: Forward, noise: Noise, fixed: list[float], free: list[tuple[int, float, float]]
    ) -> Self: ...
    def predict(self, points: FloatArray) -> FloatArray: ...
    def log_likelihood(self, depth: FloatArray, points: FloatArray) -> FloatArray: ...
    def sample(
        self,
        depths: FloatArray,
        priors: _Priors,
        starts: FloatArray,
        effort: Effort,
        watched: list[int],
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
    raw: FloatArray, priors: _Priors, anchors: list[float], scales: list[float]
) -> tuple[FloatArray, FloatArray]: ...
