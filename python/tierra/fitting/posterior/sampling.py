"""Running the Rust sampler on a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tierra import _core
from tierra.arrays import FloatArray
from tierra.fitting.algebra import dealt
from tierra.fitting.inputs.priors import Parameter
from tierra.fitting.inputs.problem import Problem
from tierra.fitting.likelihood.model import Model

# Below these, the chains are taken to disagree (Vehtari et al. 2021 ask for more, of a final result).
_FEWEST_SAMPLES = 50
_LARGEST_R_HAT = 1.1
# A category with so much less evidence than the best is not worth more steps.
_HOPELESS_NATS = 7.0


@dataclass(frozen=True, kw_only=True)
class Effort:
    """How hard the sampler works; `rust/core/src/sampler/mod.rs` says what the first nine do."""

    rungs: int
    tempered_rounds: int
    mixture_rounds: int
    components: int
    ladder_interval: int = 0
    effective_samples: float
    r_hat: float
    max_steps: int
    least_log_evidence: float = -np.inf
    watches_all: bool = False
    """Whether every parameter must mix, or only the source's."""
    independent_runs: int = 1
    fewest_samples: float = _FEWEST_SAMPLES
    """With fewer effective samples than this in all, a spectrum gets `second_try`."""
    second_try: Effort | None = None


_PATIENT = Effort(
    rungs=8,
    tempered_rounds=5,
    mixture_rounds=4,
    components=5,
    ladder_interval=4,
    effective_samples=400,
    r_hat=1.03,
    max_steps=6000,
)
QUICK = Effort(
    rungs=3,
    tempered_rounds=3,
    mixture_rounds=2,
    components=2,
    effective_samples=130,
    r_hat=1.09,
    max_steps=600,
    second_try=_PATIENT,
)
"""For each of many spectra."""
FOR_EVIDENCE = replace(_PATIENT, effective_samples=130, r_hat=1.09, max_steps=400)
"""For a rival of which only the evidence counts. It looks as hard for the modes as a fit does."""
EVIDENCE_ONLY = Effort(
    rungs=1, tempered_rounds=1, mixture_rounds=1, components=1, effective_samples=1, r_hat=2, max_steps=16
)
"""For the flat line, which has few parameters and one mode."""


def thorough(effective_samples: int) -> Effort:
    """For a single fit: two independent runs, and if they disagree, two that take three times as long."""
    first = replace(
        _PATIENT,
        # Pooling loses a little.
        effective_samples=1.1 * effective_samples / 2,
        r_hat=1.01,
        max_steps=max(_PATIENT.max_steps, effective_samples),
        watches_all=True,
        independent_runs=2,
        fewest_samples=effective_samples,
    )
    longer = replace(
        first, effective_samples=3 * first.effective_samples, tempered_rounds=3 * first.tempered_rounds
    )
    return replace(first, second_try=longer)


def for_a_side_result(effective_samples: int) -> Effort:
    """For an interval that is only shown beside the result."""
    return replace(_PATIENT, effective_samples=max(100, effective_samples // 2))


def for_detections(effective_samples: int) -> Effort:
    """A gas for which these samples are too few is refitted, so there is no second try."""
    return replace(for_a_side_result(effective_samples), max_steps=max(effective_samples, 1000) * 5 // 4)


class Link(NamedTuple):
    """A true value to sample beside an apparent one; see `rust/core/src/model/true_value.rs`."""

    truth: Parameter
    apparent: int
    scale: float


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
    worst: tuple[float, float] = (np.inf, 1.0)
    """The fewest effective samples and the largest R-hat among the parameters that were watched."""

    @property
    def points(self) -> FloatArray:
        """`[draws, free parameters]`"""
        return self.samples.reshape(self.log_likelihood.size, -1)

    @property
    def likeliest(self) -> FloatArray:
        return np.asarray(self.points[np.argmax(self.log_likelihood)])

    def of_chains(self, chains: slice) -> Run:
        return replace(self, samples=self.samples[:, chains], log_likelihood=self.log_likelihood[:, chains])


class Mixing(NamedTuple):
    effective_samples: float
    r_hat: float

    @property
    def is_poor(self) -> bool:
        return self.r_hat > _LARGEST_R_HAT or self.effective_samples < _FEWEST_SAMPLES


def mixing_of(draws: FloatArray) -> Mixing:
    """Return the bulk effective sample size and the R-hat of `draws[steps, chains]`."""
    if not np.ptp(draws):
        return Mixing(float(draws.size), 1.0)
    return Mixing(*_core.mixing(np.ascontiguousarray(draws)))


def _pooled(runs: list[Run]) -> Run:
    """Put the runs' chains side by side, thinned to one length."""
    if len(runs) == 1:
        return runs[0]
    steps = min(len(run.samples) for run in runs)
    kept = [np.linspace(0, len(run.samples) - 1, steps).astype(int) for run in runs]
    evidences = np.array([run.log_evidence for run in runs])
    error = max(np.ptp(evidences) / np.sqrt(2), np.mean([run.log_evidence_error for run in runs]))
    samples = np.hstack([run.samples[rows] for run, rows in zip(runs, kept, strict=True)])
    sizes, r_hats = zip(*map(mixing_of, np.moveaxis(samples, 2, 0)), strict=True)
    return replace(
        runs[0],
        samples=samples,
        worst=(min(sizes), max(r_hats)),
        log_likelihood=np.hstack([run.log_likelihood[rows] for run, rows in zip(runs, kept, strict=True)]),
        log_evidence=float(evidences.mean()),
        log_evidence_error=float(error / np.sqrt(len(runs))),
    )


def _mixed(runs: list[Run], log_priors: FloatArray) -> Run:
    """Take each draw from one category's run, at that point of its chains, as often as its evidence says."""
    if len(runs) == 1:
        return runs[0]
    log_shares = log_priors + [run.log_evidence for run in runs]
    log_evidence = float(np.logaddexp.reduce(log_shares))
    shares = np.exp(log_shares - log_evidence)
    main = runs[np.argmax(shares)]
    owners = dealt(shares, main.log_likelihood.size, seed=0).reshape(main.log_likelihood.shape)
    samples = np.empty_like(main.samples)
    log_likelihood = np.empty_like(main.log_likelihood)
    for at, run in enumerate(runs):
        steps = np.linspace(0, len(run.samples) - 1, len(samples)).astype(int)
        samples[owners == at] = run.samples[steps][owners == at]
        log_likelihood[owners == at] = run.log_likelihood[steps][owners == at]
    error = float(np.linalg.norm(shares * [run.log_evidence_error for run in runs]))
    return replace(
        main,
        samples=samples,
        log_likelihood=log_likelihood,
        log_evidence=log_evidence,
        log_evidence_error=error,
    )


def _categories_apart(model: Model) -> tuple[list[Model], FloatArray]:
    """Return the model within each category that is sampled apart, and their log priors."""
    choice = next((parameter for parameter in model.free if parameter.is_sampled_apart), None)
    if choice is None:
        return [model], np.zeros(1)
    models = []
    for at in range(len(choice.categories)):
        within = replace(choice, low=at, high=at + 1, may_be_absent=False)
        parameters = [within if item == choice else item for item in model.predictor.parameters]
        models.append(model.with_parameters(parameters))
    return models, np.log(choice.category_priors)


def _runs(
    problem: Problem,
    model: Model,
    observations: FloatArray,
    effort: Effort,
    streams: Sequence[int],
    links: Sequence[Link],
) -> list[Run]:
    free = model.free + [link.truth for link in links]
    starts = np.hstack([problem.starts, problem.starts[:, [link.apparent for link in links]]])
    for column, parameter in enumerate(free):
        if parameter.is_sampled_apart:
            starts[:, column] = parameter.internal_start
    of_source = sum(parameter.name in model.predictor.columns for parameter in problem.source.parameters)
    watched = len(free) if effort.watches_all or links else max(of_source, 1)
    copies = effort.independent_runs
    # The sampler's Gaussian priors are not cut off at the limits, nor its others at what is impossible.
    log_prior_mass = model.log_prior_mass + problem.log_possible_share
    found = model.core.sample(
        np.repeat(observations, copies, axis=0),
        free,
        list(links),
        np.ascontiguousarray(starts),
        replace(effort, least_log_evidence=effort.least_log_evidence + log_prior_mass),
        watched,
        problem.settings.seed,
        [stream * copies + copy for stream in streams for copy in range(copies)],
    )
    each = [Run(**fields | {"log_evidence": fields["log_evidence"] - log_prior_mass}) for fields in found]
    return [_pooled(each[at : at + copies]) for at in range(0, len(each), copies)]


def _has_mixed(run: Run, effort: Effort) -> bool:
    worst = Mixing(*run.worst)
    return not worst.is_poor and worst.effective_samples >= effort.fewest_samples


def sample(
    problem: Problem,
    model: Model,
    observations: FloatArray,
    effort: Effort,
    streams: Sequence[int],
    links: Sequence[Link] = (),
) -> list[Run]:
    """Run the sampler on each of what `Model.observe` gave, with its own random stream."""
    if not model.free:
        values = model.log_likelihood(observations, problem.starts[:1])[:, 0].tolist()
        return [
            Run(np.empty((16, 16, 0)), np.full((16, 16), value), value, 0, [], [], []) for value in values
        ]
    parts, log_priors = _categories_apart(model)
    by_part: list[list[Run]] = []
    for part in parts:
        # Each of many spectra must not depend on the others.
        earlier = [runs[0].log_evidence for runs in by_part if effort.watches_all]
        own = replace(effort, least_log_evidence=max(earlier, default=-np.inf) - _HOPELESS_NATS)
        by_part.append(_runs(problem, part, observations, own, streams, links))
    least = np.max([[run.log_evidence for run in runs] for runs in by_part], axis=0) - _HOPELESS_NATS
    for part, runs in zip(parts, by_part, strict=True):
        poor = [row for row, run in enumerate(runs) if not _has_mixed(run, effort)]
        poor = [row for row in poor if not runs[row].log_evidence < least[row]]
        if effort.second_try and poor:
            own_streams = [streams[row] for row in poor]
            again = _runs(problem, part, observations[poor], effort.second_try, own_streams, links)
            for row, run in zip(poor, again, strict=True):
                runs[row] = run
    return [_mixed(list(runs), log_priors) for runs in zip(*by_part, strict=True)]
