"""Recovering truths that a source has held out, on the user's bins and errors."""

from dataclasses import dataclass, replace

import numpy as np

from tierra import kernels
from tierra.arrays import AnyArray, BoolArray, FloatArray
from tierra.calibration import covers, wilson_interval
from tierra.fitting.inputs.problem import Problem
from tierra.fitting.likelihood.building import ROUGH, projection_of
from tierra.fitting.likelihood.projection import Projection
from tierra.fitting.model_error import GAUSSIAN_90
from tierra.fitting.pipeline import Pipeline
from tierra.fitting.posterior.interval import VERDICT_LEVEL, Interval
from tierra.fitting.posterior.sampling import QUICK
from tierra.fitting.sources.base import Fold
from tierra.fitting.trust.estimates import Estimate
from tierra.tasks import run_tasks

_TRIALS = 96
_ERROR_WEIGHTS = (1.0, 4.0, 16.0)
# The test fails when it shows, at 95% confidence, a coverage this far below the level.
_TOLERANCE = 0.02
_FIRST_STREAM = 1 << 62
_STREAMS_PER_FOLD = 1 << 16
_STREAMS_PER_ATTEMPT = 1 << 32
_EFFORT = replace(QUICK, effective_samples=70, r_hat=1.15, second_try=None)


@dataclass(frozen=True)
class SelfTest:
    """The last attempt's trials, with one value for each."""

    axis: str
    truth: FloatArray
    estimate: FloatArray
    lower: FloatArray
    upper: FloatArray
    constraint: AnyArray
    error_weight: float
    """The factor on the interpolation error's variance, which the fit then uses too."""
    level: float = VERDICT_LEVEL

    @property
    def covered(self) -> BoolArray:
        return covers(self.lower, self.upper, self.truth, self.constraint)

    @property
    def wilson95(self) -> list[float] | None:
        return wilson_interval(int(self.covered.sum()), self.truth.size)

    @property
    def passed(self) -> bool:
        return self.wilson95 is not None and self.wilson95[1] >= self.level - _TOLERANCE


def _recover(problem: Problem, projection: Projection, fold: Fold, axis: str, stream: int) -> list[Interval]:
    noise = kernels.standard_normal(fold.spectra.shape, seed=0, stream=stream)
    depths = fold.spectra + problem.data.colour(noise)
    rest = problem.with_source(fold.source)
    posteriors = Pipeline(rest, projection).sample(
        depths, _EFFORT, range(stream + 1, stream + 1 + len(depths))
    )
    return [Estimate(found, rest.named[axis]).headline.interval(VERDICT_LEVEL) for found in posteriors]


def _attempt(problem: Problem, projection: Projection, axis: str, attempt: int) -> SelfTest | None:
    """Each attempt has fresh truths and noise."""
    first = _FIRST_STREAM + attempt * _STREAMS_PER_ATTEMPT
    folds = problem.source.folds(axis, _TRIALS, first)
    if folds is None:
        return None

    def recover(fold: int) -> list[Interval]:
        return _recover(problem, projection, folds[fold], axis, first + (fold + 1) * _STREAMS_PER_FOLD)

    found = [interval for part in run_tasks(recover, range(len(folds)), "self-test") for interval in part]
    return SelfTest(
        axis=axis,
        truth=np.concatenate([np.empty(0), *(fold.truths for fold in folds)]),
        estimate=np.array([interval.estimate for interval in found]),
        lower=np.array([interval.lower for interval in found]),
        upper=np.array([interval.upper for interval in found]),
        constraint=np.array([interval.constraint for interval in found]),
        error_weight=problem.error_weight,
    )


def self_tested(whole: Problem) -> tuple[Problem, SelfTest | None]:
    """Raise the source's own error until its first axis that can be tested passes.

    Another target is then tested as it is quoted, and if it fails gets an error the size of its misses. So
    the choice of the target changes no other number. Nor do the user's seed and priors change the test.
    """
    if not whole.settings.self_test or not whole.principal:
        return whole, None
    problem = replace(
        whole,
        settings=whole.settings.replace(seed=0, priors={}, model_error=0),
        terms=[term for term in whole.terms if term.in_self_test],
    )
    projection = projection_of(problem, ROUGH)
    tests = (_attempt(problem, projection, axis.name, 0) for axis in whole.principal)
    test = next((test for test in tests if test and test.truth.size), None)
    for attempt, weight in enumerate(_ERROR_WEIGHTS[1:] if whole.source.own_error else (), start=1):
        if test and not test.passed:
            problem = replace(problem, error_weight=weight)
            test = _attempt(problem, projection, test.axis, attempt)
    tested = replace(whole, error_weight=problem.error_weight)
    if test is not None and (test.axis == whole.target.name or not test.passed):
        return tested, test
    problem = replace(problem, settings=whole.settings.replace(seed=0, priors={}))
    own = _attempt(problem, projection, whole.target.name, 0)
    if own and own.truth.size and not own.passed and whole.source.own_error:
        size = float(np.quantile(np.abs(own.estimate - own.truth), VERDICT_LEVEL)) / GAUSSIAN_90
        own = _attempt(replace(problem, target_error=size), projection, whole.target.name, 1)
        tested = replace(tested, target_error=size)
    return tested, own or test
