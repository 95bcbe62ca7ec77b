"""One grid's forward model, likelihood and priors, bound to the Rust sampler."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tierra import _core, kernels
from tierra.arrays import FloatArray, Json
from tierra.errors import InputError, about
from tierra.fitting.axes import Axis
from tierra.fitting.data import Data
from tierra.fitting.noise import Noise
from tierra.fitting.priors import Parameter
from tierra.fitting.settings import Star
from tierra.provenance import hash_values

_CONTRAST_STEP_KELVIN = 25.0


@dataclass(frozen=True)
class Forward:
    """The arrays of the Rust forward model."""

    axes: list[Axis]
    table: FloatArray
    ranks: list[int]
    basis: FloatArray
    cloud_abscissa: FloatArray
    temperatures: FloatArray
    contrast: FloatArray


@dataclass(frozen=True)
class Effort:
    """How hard the sampler works; `rust/core/src/sampler` says what each does."""

    rungs: int
    tempered_rounds: int
    mixture_rounds: int
    components: int
    ladder_interval: int
    effective_samples: float
    r_hat: float
    max_steps: int


THOROUGH = Effort(8, 5, 4, 5, ladder_interval=4, effective_samples=1100, r_hat=1.008, max_steps=6000)
"""For each of a single fit's independent runs."""
QUICK = Effort(3, 3, 2, 4, ladder_interval=0, effective_samples=200, r_hat=1.09, max_steps=600)
"""For each of many spectra."""
EVIDENCE_ONLY = Effort(1, 1, 1, 1, ladder_interval=0, effective_samples=1, r_hat=2, max_steps=16)
"""For the flat line, which has few parameters and one mode."""


def stellar_contrast(star: Star | None, data: Data) -> tuple[FloatArray, FloatArray]:
    """Return temperatures and 1 - flux / photosphere in each bin. Log flux is near linear in 1 / T."""
    if star is None:
        return np.empty(0), np.empty(0)
    with about("the stellar spectra"):
        flux = kernels.bin_shifted(star.wavelength, star.flux, data.lower, data.upper, [0.0])[:, 0]
        if np.any(flux <= 0):
            raise InputError("need a positive flux in every bin")
    known = star.temperatures
    fine = np.union1d(
        np.linspace(known[0], known[-1], min(int(np.ptp(known) / _CONTRAST_STEP_KELVIN), 400) + 2),
        [star.photosphere],
    )
    weights = np.array([np.interp(-1 / fine, -1 / known, row) for row in np.eye(len(known))])
    log_flux = weights.T @ np.log(flux)
    return fine, 1 - np.exp(log_flux - log_flux[np.searchsorted(fine, star.photosphere)])


@dataclass(frozen=True)
class Model:
    forward: Forward
    noise: Noise
    slots: list[str]
    parameters: dict[str, Parameter]
    starts: FloatArray
    """`[points, free parameters]`: grid nodes, to seed the sampler."""
    data: Data
    level: FloatArray
    """The grid's mean depth in each bin's segment."""

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "core"}

    @cached_property
    def free(self) -> list[Parameter]:
        return [parameter for parameter in self.parameters.values() if parameter.is_free]

    @cached_property
    def fixed(self) -> list[float]:
        return [
            self.parameters[n].internal(self.parameters[n].low) if n in self.parameters else 0.0
            for n in self.slots
        ]

    @cached_property
    def core(self) -> _core.Model:
        free = [(self.slots.index(p.name), *p.bounds) for p in self.free]
        return _core.Model(self.forward, self.noise, self.fixed, free)

    @property
    def log_prior_mass(self) -> float:
        return sum(parameter.log_mass() for parameter in self.free)

    def values_of(self, name: str, points: FloatArray) -> FloatArray:
        """Return a nuisance at `points[..., free parameters]`, be it free, fixed or off."""
        parameter = self.parameters.get(name)
        if parameter is None or not parameter.is_free:
            return np.full(
                points.shape[:-1], parameter.low if parameter else float(name.startswith("inflation"))
            )
        return parameter.natural(points[..., self.free.index(parameter)])

    def fingerprint(self) -> str:
        """Return a hash of the matrices, whose last bits depend on the machine's linear algebra."""
        return hash_values(
            self.forward.table,
            self.forward.basis,
            self.noise.modes,
            self.noise.bands,
            kernels.instruction_set(),
        )

    def levelled(self, depths: FloatArray) -> FloatArray:
        """Move each segment to the grid's level. Rounding to float32 makes an offset change no bit."""
        return np.ascontiguousarray(self.data.centred(depths).astype(np.float32) + self.level)

    def predict(self, points: FloatArray) -> FloatArray:
        """Return the spectra at internal `points`, without offsets."""
        return self.core.predict(np.ascontiguousarray(points)).reshape(len(points), -1)

    def sample(
        self, depths: FloatArray, effort: Effort, watched: list[int], seed: int, streams: list[int]
    ) -> list[Json]:
        """Run the sampler on each row. `samples` is `[steps, chains, free parameters]`, in internal units."""
        priors = [parameter.sampler_prior() for parameter in self.free]
        runs = self.core.sample(self.levelled(depths), priors, self.starts, effort, watched, seed, streams)
        for run in runs:
            run["samples"] = run["samples"].reshape(-1, _core.CHAINS, len(priors))
            run["log_evidence"] -= self.log_prior_mass
        return runs
