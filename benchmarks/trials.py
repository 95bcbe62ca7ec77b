"""Fitting spectra of known truth, and scoring the intervals: as quoted, and at any other model error."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import tierra
from benchmarks.truths import interval_scores
from tierra.calibration import misses
from tierra.fitting import model_error
from tierra.fitting.inputs.problem import set_up
from tierra.fitting.many import judge_rows
from tierra.fitting.trust.estimates import Estimate
from tierra.fitting.trust.verdict import UNCONSTRAINED
from tierra.tasks import run_tasks, single_threaded_blas

METALLICITY = "log_metallicity"
QUANTITIES = (METALLICITY, "carbon_to_oxygen", "log_H2O", "log_CO2", "log_CH4", "mean_molecular_weight")
ERRORS = np.array([0, *np.geomspace(0.02, 10, 22)])
"""Each interval is tabulated at these sizes of its model error."""
# A case with fewer spectra cannot keep the cores busy by itself.
_FEW_SPECTRA = 8


@dataclass(frozen=True)
class Case:
    """Spectra of one planet with their noise, each quantity's truths, and what makes the models."""

    name: str
    models: Callable
    bins: tierra.Spectrum
    depths: np.ndarray
    truths: dict


@dataclass(frozen=True)
class Intervals:
    """One quantity's, as `[fits, 1 + ERRORS]`. The first column is as quoted."""

    kind: str
    leverage: np.ndarray
    widths: np.ndarray
    misses: np.ndarray
    is_constrained: np.ndarray


@dataclass(frozen=True)
class Outcome:
    """Each fit's."""

    accepted: np.ndarray
    widths: np.ndarray
    misses: np.ndarray

    @property
    def scores(self):
        return interval_scores(0, self.widths, self.misses)

    @property
    def coverage(self):
        """Among accepted fits."""
        return np.mean(self.misses[self.accepted] <= 0) if self.accepted.any() else np.nan


@dataclass(frozen=True)
class Trials:
    name: str
    passed: np.ndarray
    """Whether no check fails that the model error has no part in."""
    drivers: np.ndarray
    intervals: dict[str, Intervals]

    def as_quoted(self, quantity=METALLICITY):
        found = self.intervals[quantity]
        accepted = self.passed & self.intervals[METALLICITY].is_constrained[:, 0]
        return Outcome(accepted, found.widths[:, 0], found.misses[:, 0])

    def _weights(self, quantity, sizes, multiple):
        found = self.intervals[quantity]
        applies = [model_error.applies(part, found.kind) for part in model_error.SIZES]
        errors = multiple * found.leverage * np.linalg.norm(self.drivers * sizes * applies, axis=1)
        place = np.interp(errors, ERRORS, np.arange(ERRORS.size))
        return np.maximum(1 - np.abs(place[:, None] - np.arange(-1, ERRORS.size)), 0)

    def with_error(self, sizes, quantity=METALLICITY, multiple=1.0):
        """`sizes` are in the order of `model_error.SIZES`."""
        constrained = self._weights(METALLICITY, sizes, 1) * self.intervals[METALLICITY].is_constrained
        weights = self._weights(quantity, sizes, multiple)
        found = self.intervals[quantity]
        accepted = self.passed & (constrained.sum(axis=1) > 0.5)
        return Outcome(accepted, np.sum(weights * found.widths, 1), np.sum(weights * found.misses, 1))


def _read(judgement):
    posterior = judgement.target.posterior
    problem = posterior.problem
    quantities = {}
    for name in problem.named.keys() & QUANTITIES:
        estimate = Estimate(posterior, problem.named[name])
        if kind := problem.error_kind(estimate.quantity):
            marginals = [estimate.headline, *map(estimate.widened, ERRORS)]
            quantities[name] = (kind, estimate.leverage(kind), [one.interval(0.9) for one in marginals])
    drivers = model_error.drivers(judgement.target.symptoms)
    return not set(judgement.reasons) - {UNCONSTRAINED}, list(drivers.values()), quantities


def _rows(case):
    [problem] = set_up([case.models()], case.bins, tierra.Settings(self_test=False), None)
    rows, _ = judge_rows(problem, case.depths, _read, None)
    return [(*row, {name: values[at] for name, values in case.truths.items()}) for at, row in enumerate(rows)]


def _intervals(name, rows):
    kinds, leverage, intervals = zip(*(quantities[name] for _, _, quantities, _ in rows), strict=True)
    lower, upper, constraint = (
        np.array([[getattr(one, key) for one in row] for row in intervals])
        for key in ("lower", "upper", "constraint")
    )
    truths = np.array([truths[name] for *_, truths in rows])
    missed_by = np.maximum(misses(lower, upper, truths[:, None], constraint), -1)
    return Intervals(kinds[0], np.array(leverage), upper - lower, missed_by, constraint != "unconstrained")


def tried(cases):
    """Return each name's trials. Cases that share a name are pooled."""
    small = [case for case in cases if len(case.depths) <= _FEW_SPECTRA]
    large = [case for case in cases if len(case.depths) > _FEW_SPECTRA]
    with single_threaded_blas():
        parts = [*map(_rows, large), *run_tasks(_rows, small, "cases")]
    pooled = {}
    for case, rows in zip(large + small, parts, strict=True):
        pooled.setdefault(case.name, []).extend(rows)
    trials = []
    for name, rows in pooled.items():
        passed, drivers, quantities, truths = zip(*rows, strict=True)
        known = quantities[0].keys() & truths[0].keys()
        intervals = {quantity: _intervals(quantity, rows) for quantity in known}
        trials.append(Trials(name, np.array(passed), np.array(drivers), intervals))
    return trials
