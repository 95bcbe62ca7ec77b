"""Running the Rust sampler on a model."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tierra import _core
from tierra.arrays import FloatArray
from tierra.fitting.model import Model

_INDEPENDENT_RUNS = 2
# The second try warms up and samples this many times longer.
_PATIENCE = (1, 3)


@dataclass(frozen=True, kw_only=True)
class Effort:
    """How hard the sampler works; `rust/core/src/sampler/mod.rs` says what each does."""

    rungs: int
    tempered_rounds: int
    mixture_rounds: int
    components: int
    ladder_interval: int = 0
    effective_samples: float
    r_hat: float
    max_steps: int
    watches_all: bool = False
    """Whether every parameter must reach `effective_samples` and `r_hat`, or only the first."""


THOROUGH = Effort(
    rungs=8,
    tempered_rounds=5,
    mixture_rounds=4,
    components=5,
    ladder_interval=4,
    effective_samples=1100,
    r_hat=1.01,
    max_steps=6000,
    watches_all=True,
)
"""For each of a single fit's independent runs."""
QUICK = Effort(
    rungs=3,
    tempered_rounds=3,
    mixture_rounds=2,
    components=4,
    effective_samples=200,
    r_hat=1.09,
    max_steps=600,
)
"""For each of many spectra."""
EVIDENCE_ONLY = Effort(
    rungs=1, tempered_rounds=1, mixture_rounds=1, components=1, effective_samples=1, r_hat=2, max_steps=16
)
"""For the flat line, which has few parameters and one mode."""


@dataclass(frozen=True)
class Run:
    """What the sampler found for one spectrum."""

    samples: FloatArray
    """`[steps, chains, free parameters]`, in internal values."""
    log_likelihood: FloatArray
    """`[steps, chains]`"""
    log_evidence: float
    log_evidence_error: float
    anchors: list[float]
    scales: list[float]
    flat_axes: list[int]
    """The unbounded parameters along which the probe found no curvature."""

    @property
    def points(self) -> FloatArray:
        """`[draws, free parameters]`"""
        return self.samples.reshape(-1, self.samples.shape[-1])

    @property
    def best_point(self) -> FloatArray:
        return np.asarray(self.points[np.argmax(self.log_likelihood)])

    @cached_property
    def target_mixing(self) -> "Mixing":
        return mixing_of(self.target)

    @property
    def target(self) -> FloatArray:
        """`[steps, chains]` of the first parameter."""
        return self.samples[..., 0]


@dataclass(frozen=True)
class Mixing:
    effective_samples: float
    r_hat: float


def mixing_of(draws: FloatArray) -> Mixing:
    """Return the bulk effective sample size and the R-hat of `draws[steps, chains]`."""
    return Mixing(*_core.mixing(np.ascontiguousarray(draws)))


def sample(
    model: Model, observations: FloatArray, effort: Effort, seed: int, streams: Iterable[int]
) -> list[Run]:
    """Run the sampler on each of what `Model.observe` gave, with its own random stream."""
    found = model.core.sample(
        np.ascontiguousarray(observations), model.free, model.starts, effort, seed, list(streams)
    )
    runs = [Run(**fields) for fields in found]
    # The sampler's Gaussian priors are not cut off at the limits.
    return [replace(run, log_evidence=run.log_evidence - model.log_prior_mass) for run in runs]


def _pooled(runs: list[Run]) -> Run:
    """Put the runs' chains side by side, thinned to one length."""
    steps = min(len(run.samples) for run in runs)
    samples = []
    log_likelihood = []
    for run in runs:
        kept = np.linspace(0, len(run.samples) - 1, steps).astype(int)
        samples.append(run.samples[kept])
        log_likelihood.append(run.log_likelihood[kept])
    evidences = np.array([run.log_evidence for run in runs])
    error = max(evidences.std(ddof=1), np.mean([run.log_evidence_error for run in runs]))
    return replace(
        runs[0],
        samples=np.concatenate(samples, axis=1),
        log_likelihood=np.concatenate(log_likelihood, axis=1),
        log_evidence=float(evidences.mean()),
        log_evidence_error=float(error / np.sqrt(len(runs))),
    )


def sample_thoroughly(model: Model, observation: FloatArray, effective_samples: int, seed: int) -> Run:
    """Pool independent runs, and try again for longer if they disagree about the target."""
    for patience in _PATIENCE:
        effort = replace(
            THOROUGH,
            effective_samples=1.1 * patience * effective_samples / _INDEPENDENT_RUNS,
            tempered_rounds=patience * THOROUGH.tempered_rounds,
            max_steps=max(THOROUGH.max_steps, effective_samples),
        )
        observations = np.repeat(observation, _INDEPENDENT_RUNS, axis=0)
        run = _pooled(sample(model, observations, effort, seed, range(_INDEPENDENT_RUNS)))
        if run.target_mixing.effective_samples >= effective_samples:
            break
    return run


def sample_quickly(
    model: Model, observations: FloatArray, seed: int, streams: list[int], is_poor: Callable[[Run], bool]
) -> list[Run]:
    """Give each row a short run, and then a thorough one if that was poor."""
    runs = sample(model, observations, QUICK, seed, streams)
    poor = [row for row, run in enumerate(runs) if is_poor(run)]
    effort = replace(THOROUGH, effective_samples=2 * QUICK.effective_samples, r_hat=1.03, watches_all=False)
    for row, run in zip(
        poor, sample(model, observations[poor], effort, seed, [streams[row] for row in poor]), strict=True
    ):
        runs[row] = run
    return runs
