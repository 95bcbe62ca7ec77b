"""All the findings that go with a fit."""

import warnings
from dataclasses import dataclass

from tierra.errors import Notice
from tierra.fitting.findings.exclusion import Exclusion, exclusion_of, exclusion_problem
from tierra.fitting.findings.gases import Detections, detections_of
from tierra.fitting.findings.setting_up import problem_of, source_of
from tierra.fitting.findings.star import StarEvidence, star_evidence_of
from tierra.fitting.results import Verdict
from tierra.fitting.sources.atmosphere import AtmosphereSource
from tierra.fitting.trust.misfit import wrong_depths
from tierra.fitting.trust.verdict import NO_FEATURES
from tierra.tasks import announce, single_threaded_blas


@dataclass(frozen=True)
class Findings:
    detections: Detections
    exclusion: Exclusion
    star: StarEvidence | None
    is_flat: bool
    """Whether the fit sees no features, so that what is ruled out is the result."""


def findings_of(result: Verdict) -> Findings | None:
    """Return those of the most probable atmosphere, or None if there is none for this planet."""
    problems = [fit.posterior.problem for fit in result.ranked]
    problem = next((one for one in problems if isinstance(one.source, AtmosphereSource)), None)
    if problem is None or wrong_depths(problem, problem.data.depth):
        return None
    air = source_of(problem).air
    spectra = problem.data.spectra
    # The fit has already given its notices about the tables.
    with single_threaded_blas(), warnings.catch_warnings(action="ignore", category=Notice):
        announce("detecting gases")
        detections = detections_of(problem_of(air.with_chemistry("free"), spectra, problem.settings))
        announce("mapping what is ruled out")
        exclusion = exclusion_of(exclusion_problem(air, spectra, problem.settings))
        star = star_evidence_of(problem) if problem.settings.star else None
    return Findings(detections, exclusion, star, NO_FEATURES in result.reasons)
