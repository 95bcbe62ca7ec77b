"""`fit_many`: one set-up for many spectra."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from tierra.arrays import AnyArray, BoolArray, FloatArray, in_unit
from tierra.errors import InputError
from tierra.fitting.inputs.data import Spectra
from tierra.fitting.inputs.problem import Problem, set_up
from tierra.fitting.pipeline import Pipeline
from tierra.fitting.posterior.interval import Interval
from tierra.fitting.posterior.sampling import QUICK
from tierra.fitting.settings import FitOptions, Settings
from tierra.fitting.sources.making import Models
from tierra.fitting.trust.self_test import SelfTest, self_tested
from tierra.fitting.trust.verdict import Judgement
from tierra.shown import Shown
from tierra.tasks import run_tasks, single_threaded_blas

_SPECTRA_PER_TASK = 32
# A few slow spectra must still be shared out. The tasks cannot follow the cores, or the last bits would.
_FEWEST_TASKS = 16


@dataclass(frozen=True, repr=False)
class ManyFits(Shown):
    """What `fit_many` returns: a value for each spectrum, as in `Fit`, and their shared self-test."""

    estimate: FloatArray
    lower: FloatArray
    upper: FloatArray
    accepted: BoolArray
    constraint: AnyArray
    log_evidence: FloatArray
    within_grid: list[Interval]
    model_error: FloatArray
    outliers: list[str]
    reasons: list[list[str]]
    self_test: SelfTest | None

    def __repr__(self) -> str:
        return f"<{self.accepted.size} fits, of which {self.accepted.sum()} are accepted>"


class _Row(NamedTuple):
    interval: Interval
    within_grid: Interval
    model_error: float
    log_evidence: float
    reasons: list[str]


def _row_of(judgement: Judgement) -> _Row:
    target = judgement.target
    level = target.posterior.problem.settings.level
    intervals = (target.headline.interval(level), target.within_grid.interval(level))
    return _Row(*intervals, target.error.size, target.posterior.run.log_evidence, judgement.reasons)


def _judge_part[Read](
    pipeline: Pipeline, passed: bool, read: Callable[[Judgement], Read], task: tuple[int, FloatArray]
) -> list[Read]:
    """Each row's number is its random stream."""
    first, depths = task
    # On another's executor too, the sums must not depend on the number of cores.
    with single_threaded_blas():
        streams = range(first, first + len(depths))
        return list(map(read, pipeline.judge(depths, QUICK, streams, self_test_passed=passed)))


def judge_rows[Read](
    problem: Problem, depths: FloatArray, read: Callable[[Judgement], Read], executor: Executor | None
) -> tuple[list[Read], SelfTest | None]:
    """Return what `read` takes from each row's judgement, whose samples are then let go."""
    problem, test = self_tested(problem)
    work = partial(_judge_part, Pipeline(problem), test is None or test.passed, read)
    size = min(_SPECTRA_PER_TASK, len(depths) // _FEWEST_TASKS + 1)
    tasks = [(first, depths[first : first + size]) for first in range(0, len(depths), size)]
    return [row for part in run_tasks(work, tasks, "fitting spectra", executor) for row in part], test


def _checked_depths(depths: ArrayLike, bins: int) -> FloatArray:
    rows = in_unit("depths", depths, "")
    if rows.ndim != 2 or rows.shape[1] != bins:
        raise InputError(f"depths has shape {rows.shape}, but the spectrum needs [n, {bins}]")
    plausible = np.all(np.abs(rows) < 1, axis=1)
    if not plausible.all():
        raise InputError(f"depths[{np.argmin(plausible)}] must hold finite fractions, below 1")
    return rows


def fit_rows(problem: Problem, depths: FloatArray, executor: Executor | None) -> ManyFits:
    found, test = judge_rows(problem, depths, _row_of, executor)
    return ManyFits(
        estimate=np.array([one.interval.estimate for one in found]),
        lower=np.array([one.interval.lower for one in found]),
        upper=np.array([one.interval.upper for one in found]),
        accepted=np.array([not one.reasons for one in found], dtype=bool),
        constraint=np.array([one.interval.constraint for one in found], dtype=str),
        within_grid=[one.within_grid for one in found],
        model_error=np.array([one.model_error for one in found]),
        outliers=problem.source.notes.outliers,
        log_evidence=np.array([one.log_evidence for one in found]),
        reasons=[one.reasons for one in found],
        self_test=test,
    )


def fit_many(
    grid: Models,
    spectrum: Spectra,
    depths: ArrayLike,
    *,
    executor: Executor | None = None,
    **options: Unpack[FitOptions],
) -> ManyFits:
    """Fit many spectra that share their bins and errors, as simulated ones do.

    The model and the decision rule are those of `fit`, with one set-up and self-test, and shorter chains.

    Args:
        grid: An `Atmosphere`, or a `Grid` of this planet.
        spectrum: Gives the bins and errors. Its own depths play no part.
        depths: `[n, bins]` fractional depths, in the order of `spectrum`, which is sorted by wavelength.
        executor: Shares out the work. The result is the same on any, bit for bit.
        **options: As for `fit`; see `Settings`.

    Returns:
        Arrays with one value for each row of `depths`.

    Raises:
        InputError: As for `fit`, or if `depths` has the wrong shape or a value that is no fraction.
    """
    settings = Settings(**options)
    with single_threaded_blas():
        [problem] = set_up([grid], spectrum, settings, executor)
        depths = _checked_depths(depths, len(problem.data))
        return fit_rows(problem, depths, executor)
