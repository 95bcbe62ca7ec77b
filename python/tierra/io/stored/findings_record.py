"""Detections, exclusions and the star's part as plain values, for `result.json`."""

from dataclasses import asdict

from tierra.arrays import Json
from tierra.fitting.findings.exclusion import Exclusion
from tierra.fitting.findings.gases import GasDetection
from tierra.fitting.findings.gathered import Findings

_RANGES_AT = (0, -1, -2, -3)


def _detection(found: GasDetection) -> Json:
    abundance = asdict(found.abundance) | {"constraint": found.abundance.constraint}
    del abundance["edges"]
    return {
        "log_bayes_factor": found.log_bayes_factor,
        "log_bayes_factor_error": found.log_bayes_factor_error,
        "log_bayes_factor_without_discrepancy": found.log_bayes_factor_without_discrepancy,
        "abundance": abundance,
        "driving_ranges_um": [list(ends) for ends in found.driving_ranges],
        "stand_ins": found.stand_ins,
    }


def _exclusion(found: Exclusion) -> Json:
    """The whole map is in `exclusion.csv`."""
    ranges = [
        {
            "log_cloud_top": top,
            "log_metallicity": [list(ends) for ends in found.ranges(top)],
            "by_usual_test": [list(ends) for ends in found.ranges(top, usual=True)],
        }
        for top in _RANGES_AT
    ]
    return {
        "rejected": ranges,
        "compositions": {name: rejection._asdict() for name, rejection in found.compositions.items()},
        "tried": {name: list(ends) for name, ends in found.tried.items()},
        "error_scale": found.error_scale,
    }


def findings_record(findings: Findings | None) -> Json:
    if findings is None:
        return {"detections": None, "exclusion": None, "star": None}
    explanations = findings.star.explanations if findings.star else {}
    return {
        "detections": {gas: _detection(found) for gas, found in findings.detections.items()},
        "exclusion": _exclusion(findings.exclusion),
        "star": {name: found._asdict() for name, found in explanations.items()} or None,
    }
