"""How often gases are detected, and true atmospheres excluded: `python -m benchmarks.findings [PART ...]`."""

import sys
import warnings

import numpy as np

import tierra
from benchmarks import planets, population
from benchmarks.common import has_reference_data, reference_data
from benchmarks.population import KINDS, REPORTED
from tierra import kernels
from tierra.fitting.detection import DETECTED
from tierra.fitting.findings.exclusion import REJECTED
from tierra.report.finding_words import ranges_text
from tierra.tasks import run_tasks

# A gas is absent if it changes the chi-square by less than the first, and strong from the second on.
_ABSENT_CHI2 = 1
_STRONG_CHI2 = 50
_NO_TRACE = -12
_LIMB_SHARE = 0.85
_QUICK = {"effective_samples": 1000}


def _truths(kind, half, count):
    with np.load(reference_data() / f"population/{kind}.npz") as file:
        rows = population.rows_of(half, count)
        return [{name: file[name][row] for name in file if file[name].shape == (150,)} for row in rows]


def _strengths(air, bins, truth):
    """Return the chi-square of each gas's bands. The files lack it, so it is that of tierra's model."""
    values = {f"log_{gas}": truth[f"log_{gas}"] for gas in air.gases}
    others = {"temperature": _LIMB_SHARE * air.planet.temperature, "log_cloud_top": truth["log_cloud_top"]}
    # The first has every gas, and each other one lacks one.
    lacking = np.eye(len(values) + 1, k=-1, dtype=bool).T
    rows = {
        name: np.where(lacks, -30, value)
        for (name, value), lacks in zip(values.items(), lacking, strict=False)
    }
    whole, *rest = kernels.bin_shifted(*air(**rows, **others), bins.lower, bins.upper, 0)[:, 0]
    return dict(zip(air.gases, len(bins) * np.var((rest - whole) / bins.sigma, axis=1), strict=True))


def _covers(interval, truth):
    is_open_below, is_open_above = interval.edges
    return (is_open_below or interval.lower <= truth) and (is_open_above or truth <= interval.upper)


def detection_rows(half, count):
    """Return each gas of each truth: the opacities, the gas, its strength, ln B with and without the
    discrepancy, and whether its abundance's interval holds the truth."""
    rows = []
    for kind, case in zip(KINDS, population.population(half, count=count), strict=True):
        air = tierra.Atmosphere(case.models().planet, population.opacities(), "free", wavelengths=(2.85, 5.2))
        spectra = [case.bins.replace(depth=depth) for depth in case.depths]
        found = run_tasks(
            lambda spectrum, air=air: dict(tierra.detect(air, spectrum, **_QUICK)), spectra, kind
        )
        for truth, gases in zip(_truths(kind, half, count), found, strict=True):
            for gas, strength in _strengths(air, case.bins, truth).items():
                factors = gases[gas].log_bayes_factor, gases[gas].log_bayes_factor_without_discrepancy
                # SO2 is made above the level of the truth's values, so a trace there is no absence.
                is_hidden = gas == "SO2" and strength < _ABSENT_CHI2 and truth["log_SO2"] > _NO_TRACE
                covers = _covers(gases[gas].abundance, truth[f"log_{gas}"])
                rows += [] if is_hidden else [(str(truth["opacities"]), gas, strength, *factors, covers)]
    return rows


def detections(half=REPORTED, count=38):
    rows = detection_rows(half, count)
    print("\n| Truths' opacities | Absent gases found | Without the discrepancy | Strong gases found |")
    print("|---" * 4 + "|")
    for tables in ("wide", "alternative"):
        strength, headline, exact = np.array([row[2:5] for row in rows if row[0] == tables]).T
        absent, strong = strength < _ABSENT_CHI2, strength >= _STRONG_CHI2
        shares = (headline[absent], exact[absent], headline[strong])
        cells = [f"{np.sum(factors >= DETECTED)} of {factors.size}" for factors in shares]
        print(f"| {tables} | {' | '.join(cells)} |", flush=True)
    print("\n| Gas | Covered, if detected | Covered, if not |\n|---|---|---|")
    for gas in ("H2O", "CO2", "CH4", "CO"):
        groups = [
            [row[5] for row in rows if row[1] == gas and (row[3] >= DETECTED) == found]
            for found in (True, False)
        ]
        print(f"| {gas} | {' | '.join(f'{sum(group)} of {len(group)}' for group in groups)} |", flush=True)
    return rows


def _is_rejected(found, truth, table):
    at_top = [np.interp(truth["log_cloud_top"], found.log_cloud_top, column) for column in table.T]
    return np.interp(truth["log_metallicity"], found.log_metallicity, at_top) > REJECTED


def exclusions(half=REPORTED, count=38):
    """Larger errors make the same truths flat."""
    print("\n| Errors, times | Truths | Rejected by the headline | By the usual test |\n|---|---|---|---|")
    for factor in (1, 3, 10):
        rejected = []
        for kind, case in zip(KINDS, population.population(half, count=count, noise=factor), strict=True):
            air = case.models()
            for truth, depth in zip(_truths(kind, half, count), case.depths, strict=True):
                found = tierra.exclude(air, case.bins.replace(depth=depth))
                rejected.append(
                    [_is_rejected(found, truth, table) for table in (found.sigma, found.usual_sigma)]
                )
        headline, usual = np.sum(rejected, axis=0)
        print(f"| {factor} | {len(rejected)} | {headline} | {usual} |", flush=True)


def published():
    print(
        "\n| Planet | Data | Detected, with ln B | The paper's gases | Excluded at 0.1 bar | The usual test |"
    )
    print("|---" * 6 + "|")
    for row in planets.rows():
        inputs = planets.atmosphere_and_spectrum(row)
        gases = tierra.detect(*inputs)
        found = ", ".join(f"{gas} {gases[gas].log_bayes_factor:.1f}" for gas in gases.detected)
        excluded = tierra.exclude(*inputs)
        ranges = [ranges_text(excluded, usual=usual) for usual in (False, True)]
        cells = [row["planet"], row["instrument"], found, row["molecules"], *ranges]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__" and has_reference_data():
    warnings.simplefilter("ignore", tierra.Notice)
    for part in (detections, exclusions, published):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
