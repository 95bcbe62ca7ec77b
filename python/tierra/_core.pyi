from typing import Any, Self, final

from tierra.arrays import AnyArray, FloatArray
from tierra.fitting import steps
from tierra.fitting.inputs.priors import Parameter
from tierra.fitting.likelihood.covariance import Covariance
from tierra.fitting.posterior.sampling import Effort, Link

__all__ = [
    "MAX_THREADS",
    "Binner",
    "Model",
    "Predictor",
    "Tables",
    "atmosphere_columns",
    "atmosphere_depths",
    "bounded_log_prior",
    "enumerate_posterior",
    "fill_random",
    "instruction_set",
    "mixing",
    "set_threads",
    "slant_opacities",
    "threads",
    "transform",
]

type _Knots = tuple[FloatArray, FloatArray] | None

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
class Tables:
    def __new__(cls, named: dict[str, AnyArray], base: Tables | None) -> Self: ...

@final
class Predictor:
    def __new__(cls, predictor: steps.Predictor) -> Self: ...
    def predict(self, points: FloatArray) -> FloatArray: ...

@final
class Model:
    def __new__(cls, predictor: Predictor, covariance: Covariance) -> Self: ...
    def log_likelihood(self, observations: FloatArray, points: FloatArray) -> FloatArray: ...
    def perfect_log_likelihood(self, points: FloatArray) -> FloatArray: ...
    def parts(self, observations: FloatArray, points: FloatArray) -> dict[str, FloatArray]: ...
    def sample(
        self,
        observations: FloatArray,
        free: list[Parameter],
        links: list[Link],
        starts: FloatArray,
        effort: Effort,
        watched: int,
        seed: int,
        streams: list[int],
    ) -> list[dict[str, Any]]: ...

def atmosphere_columns(tables: Tables, names: list[str], values: FloatArray) -> FloatArray: ...
def atmosphere_depths(tables: Tables, columns: FloatArray) -> FloatArray: ...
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
def slant_opacities(
    opacities: AnyArray,
    weights: AnyArray,
    amounts: AnyArray,
    starts: list[int],
    parts: list[int],
    shares: AnyArray,
) -> AnyArray: ...
def threads() -> int: ...
def transform(
    raw: FloatArray, priors: list[Parameter], anchors: list[float], scales: list[float]
) -> tuple[FloatArray, FloatArray]: ...
