"""`fit_many`: one set-up for many spectra."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from tierra.arrays import AnyArray, BoolArray, FloatArray, in_unit
from tierra.errors import InputError
from tierra.fitting.chooser import Batch, flat_model
from tierra.fitting.data import Spectra
from tierra.fitting.diagnostics.interval import Interval
from tierra.fitting.diagnostics.self_test import SelfTest
from tierra.fitting.diagnostics.verdict import Estimate, Rule, chains_disagree
from tierra.fitting.model import Model
from tierra.fitting.problem import Problem
from tierra.fitting.run import prepare, set_up
from tierra.fitting.sampling import EVIDENCE_ONLY, sample, sample_quickly
from tierra.fitting.settings import FitOptions, Settings
from tierra.grid import Grid
from tierra.shown import Shown
from tierra.tasks import run_tasks, single_threaded_blas

_SPECTRA_PER_TASK = 32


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


def _fit_batch(rule: Rule, flat: Model, task: tuple[Batch, FloatArray]) -> dict[int, Estimate]:
    """Each row's number is its random stream."""
    batch, depths = task
    seed = rule.settings.seed
    rows = batch.rows.tolist()
    # On another's executor too, the sums must not depend on the number of cores.
    with single_threaded_blas():
        runs = sample_quickly(batch.model, batch.observations, seed, rows, chains_disagree)
        flat_runs = sample(flat, flat.observe(depths), EVIDENCE_ONLY, seed, rows)
        return {
            row: rule.judge(batch.model, depth, run, flat_run.log_evidence)
            for row, depth, run, flat_run in zip(rows, depths, runs, flat_runs, strict=True)
        }


def _pieces(batch: Batch) -> list[Batch]:
    parts = [
        slice(start, start + _SPECTRA_PER_TASK) for start in range(0, batch.rows.size, _SPECTRA_PER_TASK)
    ]
    return [Batch(batch.model, batch.rows[part], batch.observations[part]) for part in parts]


def _checked_depths(depths: ArrayLike, bins: int) -> FloatArray:
    rows = in_unit("depths", depths, "")
    if rows.ndim != 2 or rows.shape[1] != bins:
        raise InputError(f"depths has shape {rows.shape}, but the spectrum needs [n, {bins}]")
    plausible = np.all(np.abs(rows) < 1, axis=1)
    if not plausible.all():
        raise InputError(f"depths[{np.argmin(plausible)}] must hold finite fractions, below 1")
    return rows


def fit_rows(problem: Problem, depths: FloatArray, executor: Executor | None) -> ManyFits:
    prepared = prepare(problem)
    work = partial(_fit_batch, prepared.rule, flat_model(problem))
    pieces = [piece for batch in prepared.chooser().batches(depths) for piece in _pieces(batch)]
    by_row: dict[int, Estimate] = {}
    for estimates in run_tasks(
        work, [(piece, depths[piece.rows]) for piece in pieces], "fitting spectra", executor
    ):
        by_row |= estimates
    found = [by_row[row] for row in range(len(depths))]
    return ManyFits(
        estimate=np.array([one.interval.estimate for one in found]),
        lower=np.array([one.interval.lower for one in found]),
        upper=np.array([one.interval.upper for one in found]),
        accepted=np.array([not one.reasons for one in found], dtype=bool),
        constraint=np.array([one.interval.constraint for one in found], dtype=str),
        within_grid=[one.within_grid for one in found],
        model_error=np.array([one.model_error.size for one in found]),
        outliers=problem.grid.outliers,
        log_evidence=np.array([one.log_evidence for one in found]),
        reasons=[one.reasons for one in found],
        self_test=prepared.self_test,
    )


def fit_many(
    grid: Grid,
    spectrum: Spectra,
    depths: ArrayLike,
    *,
    executor: Executor | None = None,
    **options: Unpack[FitOptions],
) -> ManyFits:
    """Fit many spectra that share their bins and errors, as simulated ones do.

    The model and the decision rule are those of `fit`, with one set-up and self-test, and shorter chains.

    Args:
        grid: Models of this planet.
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
