"""A fit as plain values: the content of `result.json`."""

from typing import Any, TypedDict

import numpy as np

from tierra.arrays import Json
from tierra.calibration import Constraint, share
from tierra.fitting.findings.gathered import Findings
from tierra.fitting.inputs.priors import Normal, Prior
from tierra.fitting.posterior.interval import CONSTRAINTS, Interval, limit_level
from tierra.fitting.posterior.summaries import Summary
from tierra.fitting.results import Fit, Verdict
from tierra.fitting.settings import Settings
from tierra.fitting.trust.self_test import SelfTest
from tierra.io.stored.findings_record import findings_record
from tierra.provenance import hash_values, source_state, versions
from tierra.spectrum import Spectrum

VERSION = 4


class IntervalRecord(TypedDict):
    estimate: float
    lower: float
    upper: float
    constraint: Constraint


class DroppedRecord(IntervalRecord):
    shift: float


class VerdictRecord(IntervalRecord):
    decision: str
    reasons: list[str]
    marginal: list[str]
    cautions: list[str]
    modes: list[dict[str, float]]
    within_grid: IntervalRecord


class BandRecord(TypedDict):
    probability: float
    centre_um: float | None


class SelfTestRecord(TypedDict):
    axis: str
    passed: bool
    trials: int
    covered: int
    coverage: float | None
    coverage_wilson95: list[float] | None
    median_width: float | None
    interpolation_error_weight: float


class BestModelRecord(TypedDict):
    chi2: float
    bins: int
    offsets_ppm: dict[str, float]


class OffsetRecord(TypedDict):
    estimate: float
    error: float


class InfluenceRecord(TypedDict):
    wavelength_um: float
    target_shift: float
    pareto_k: float


class LeaveOneOutRecord(TypedDict):
    elpd: float
    largest_pareto_k: float
    unreliable_bins: int
    most_influential: list[InfluenceRecord]


class WhiteningRecord(TypedDict):
    names: list[str]
    bounds: list[list[float]]
    anchors: list[float]
    scales: list[float]
    flat_axes: list[str]


class GridRecord(VerdictRecord):
    weight: float
    share: float
    model_error: dict[str, float]
    """Its parts, which add in quadrature."""
    provenance: Json
    """Of an atmosphere: its chemistry, and each opacity table's name and SHA-256."""
    outliers: list[str]
    holes: dict[str, str]
    prebinned: bool
    axes_on_edge: list[str]
    offsets_ppm: dict[str, OffsetRecord]
    log_evidence: float
    log_evidence_error: float
    effective_samples: float
    parameters: dict[str, Summary]
    fixed: dict[str, str]
    band: BandRecord | None
    self_test: SelfTestRecord | None
    best_model: BestModelRecord
    leave_one_out: LeaveOneOutRecord
    whitening: WhiteningRecord
    samples: str
    """The name of their file."""


class InputRecord(TypedDict, total=False):
    """A grid, a spectrum or another file. What was made in Python has no path or `sha256`."""

    path: str
    sha256: str
    kind: str
    options: dict[str, str]
    models: int
    name: str
    reading: str
    rows_dropped: int
    bins_fitted: int
    data_sha256: str


Inputs = dict[str, list[InputRecord]]
"""Under `grids`, `spectra` and `other`."""


class FitRecord(VerdictRecord):
    format: str
    version: int
    target: str
    level: float
    limit_level: float
    """The probability on the open side of a limit."""
    flat_log_evidence: float
    grids: dict[str, GridRecord]
    """The most probable first."""
    detections: Json | None
    exclusion: Json | None
    star: Json | None
    """These three are an atmosphere's; see `findings_record`."""
    disagreements: list[list[str]]
    without: dict[str, DroppedRecord]
    settings: Json
    model_sha256: str
    inputs: Inputs
    versions: dict[str, str]
    source: Json
    files: dict[str, str]
    """Each file's SHA-256, once they are written."""


def _prior_record(prior: Prior) -> Any:
    if isinstance(prior, Normal):
        return prior._asdict()
    return list(prior) if isinstance(prior, tuple) else prior


def settings_record(settings: Settings) -> Json:
    """Return the options as a TOML file holds them. The star is an input, and recorded with those."""
    options = {
        name: value for name, value in settings.options.items() if value is not None and name != "star"
    }
    return options | {"priors": {name: _prior_record(prior) for name, prior in settings.priors.items()}}


def spectrum_record(spectrum: Spectrum) -> InputRecord:
    record = InputRecord(name=spectrum.name, bins_fitted=len(spectrum))
    if reading := spectrum.reading:
        record |= InputRecord(
            path=reading.path,
            sha256=reading.sha256,
            reading=reading.summary,
            rows_dropped=reading.rows_dropped,
        )
    record["data_sha256"] = hash_values(spectrum.lower, spectrum.upper, spectrum.depth, spectrum.sigma)
    return record


def _interval(interval: Interval) -> IntervalRecord:
    return IntervalRecord(
        estimate=interval.estimate, lower=interval.lower, upper=interval.upper, constraint=interval.constraint
    )


def interval_from(record: IntervalRecord) -> Interval:
    [edges] = [edges for edges, name in CONSTRAINTS.items() if name == record["constraint"]]
    return Interval(record["estimate"], record["lower"], record["upper"], edges)


def _verdict(result: Verdict) -> VerdictRecord:
    return {
        **_interval(result.interval),
        "decision": result.decision,
        "reasons": result.reasons,
        "marginal": result.marginal,
        "cautions": result.cautions,
        "modes": [mode._asdict() for mode in result.modes],
        "within_grid": _interval(result.within_grid),
    }


def _band(fit: Fit) -> BandRecord | None:
    if fit.band is None:
        return None
    probability, centre = fit.band
    return BandRecord(probability=probability, centre_um=centre if probability else None)


def _self_test(test: SelfTest) -> SelfTestRecord:
    covered = int(test.covered.sum())
    return SelfTestRecord(
        axis=test.axis,
        passed=test.passed,
        trials=test.truth.size,
        covered=covered,
        coverage=share(covered, test.truth.size),
        coverage_wilson95=test.wilson95,
        median_width=float(np.median(test.upper - test.lower)) if test.truth.size else None,
        interpolation_error_weight=test.error_weight,
    )


def _best_model(fit: Fit) -> BestModelRecord:
    data = fit.model.data
    return BestModelRecord(
        chi2=fit.chi2,
        bins=len(data),
        offsets_ppm=dict(zip(data.segments, (fit.best_offsets * 1e6).tolist(), strict=True)),
    )


def _leave_one_out(fit: Fit) -> LeaveOneOutRecord:
    found = fit.leave_one_out
    influential = [
        InfluenceRecord(
            wavelength_um=float(fit.model.data.wavelength[at]),
            target_shift=float(found.target_shift[at]),
            pareto_k=float(found.pareto_k[at]),
        )
        for at in found.most_influential
    ]
    return LeaveOneOutRecord(
        elpd=float(found.log_density.sum()),
        largest_pareto_k=float(found.pareto_k.max()),
        unreliable_bins=found.unreliable_bins,
        most_influential=influential,
    )


def _whitening(fit: Fit) -> WhiteningRecord:
    density = fit.log_density
    return WhiteningRecord(
        names=density.names,
        bounds=density.bounds.tolist(),
        anchors=density.anchors,
        scales=density.scales,
        flat_axes=fit.flat_axes,
    )


def _grid(fit: Fit, weight: float, headline_share: float, rank: int) -> GridRecord:
    return {
        "weight": weight,
        "share": headline_share,
        **_verdict(fit),
        "model_error": fit.model_error.parts,
        "provenance": dict(fit.posterior.problem.source.provenance),
        "outliers": fit.outliers,
        "holes": fit.holes,
        "prebinned": fit.is_prebinned,
        "axes_on_edge": fit.axes_on_edge,
        "offsets_ppm": {
            name: OffsetRecord(estimate=found.estimate, error=found.error)
            for name, found in fit.offsets.items()
        },
        "log_evidence": fit.log_evidence,
        "log_evidence_error": fit.log_evidence_error,
        "effective_samples": fit.effective_samples,
        "parameters": fit.summaries,
        "fixed": fit.fixed,
        "band": _band(fit),
        "self_test": _self_test(fit.self_test) if fit.self_test else None,
        "best_model": _best_model(fit),
        "leave_one_out": _leave_one_out(fit),
        "whitening": _whitening(fit),
        "samples": "samples.nc" if rank == 1 else f"samples-{rank}.nc",
    }


def result_record(result: Verdict, inputs: Inputs, findings: Findings | None) -> FitRecord:
    fits = result.ranked
    found = findings_record(findings)
    return {
        "format": "tierra-fit",
        "version": VERSION,
        "target": result.target.name,
        "level": result.settings.level,
        "limit_level": limit_level(result.settings.level),
        **_verdict(result),
        "flat_log_evidence": result.flat_log_evidence,
        "grids": {
            fit.name: _grid(fit, result.weights[fit.name], result.shares[fit.name], rank)
            for rank, fit in enumerate(fits, start=1)
        },
        "detections": found["detections"],
        "exclusion": found["exclusion"],
        "star": found["star"],
        "disagreements": [list(pair) for pair in result.disagreements],
        "without": {
            name: {**_interval(found), "shift": found.estimate - result.estimate}
            for name, found in result.without.items()
        },
        "settings": settings_record(result.settings),
        "model_sha256": hash_values([fit.model.fingerprint() for fit in fits]),
        "inputs": inputs,
        "versions": versions(),
        "source": source_state(),
        "files": {},
    }
