"""Find the model error's coefficients, and test them with each pair of codes left out in turn.

`python -m benchmarks.calibration` needs the reference data, and takes about ten minutes. It chooses the
coefficients that give the best interval score among accepted fits, with a penalty on any case that covers
less than 90%. Each kind of case counts equally, but the README's rows must also each cover, and keep a mean
score, abstentions included, below `_SCORE_BUDGET`.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

import tierra
from benchmarks import truths as known
from benchmarks.common import prism, reference_data
from benchmarks.truths import SHARED_RANGE, Truths
from helpers import WASP_39, part_of
from tierra.calibration import misses
from tierra.fitting import model_error
from tierra.fitting.inputs.problem import set_up
from tierra.fitting.many import judge_rows
from tierra.tasks import single_threaded_blas

PARTS = {
    "log_metallicity": ("codes", "metal_rich", "precision", "edge", "fixed_ratio", "range"),
    "carbon_to_oxygen": ("codes", "precision", "edge", "range"),
}
PAIRS = ("stand-in, petitRADTRANS", "petitRADTRANS, ATMO", "stand-in, ATMO")
SIZES = np.array([0, 0.03, 0.06, 0.1, 0.14, 0.2, 0.28, 0.4, 0.6, 1, 2])
"""Each fit's interval is tabulated at these sizes of the error."""
_PENALTY = 5
_SCORE_BUDGET = 0.92
_TABLE = "the table's rows"
_TABLE_ROWS = 5
_SOFTNESS = 0.01
_FEWEST_ACCEPTED = 15


@dataclass(frozen=True)
class Case:
    kind: str
    pair: str
    grid: tierra.Grid
    truths: Truths
    microns: tuple = SHARED_RANGE
    precision: float = 3
    count: int = 90


def pairs_of_codes():
    """Return the README's rows, and the other ways to pair the three codes."""
    stand_in_prt, prt_atmo, stand_in_atmo = PAIRS
    atmo = known.atmo_grid().rescaled(WASP_39)
    cool_atmo = known.atmo_truths(part_of(atmo, atmo.parameters["recirculation"] <= 0.5))
    hot = known.prt_grid("hd209458b")
    near = np.abs(hot.parameters["temperature"] - 1225) < 300
    comparable = (np.abs(hot.parameters["carbon_to_oxygen"] - 0.45) < 0.2) & (
        hot.parameters["log_metallicity"] < 2.3
    )
    families = [known.stand_in_truths(family) for family in ("clear", "disequilibrium", "cloudy")]
    table = [
        (stand_in_prt, known.stand_in_grid(), known.prt_truths()),
        *((stand_in_prt, known.prt_grid(), family) for family in families),
        (prt_atmo, hot, known.atmo_truths()),
    ]
    others = [
        (prt_atmo, known.atmo_grid(), known.truths_of(hot)[near & comparable]),
        (prt_atmo, atmo, known.prt_truths()),
        (prt_atmo, known.prt_grid(), cool_atmo),
        (stand_in_atmo, atmo, known.wide_stand_in_truths()),
        (stand_in_atmo, known.stand_in_grid(), cool_atmo),
    ]
    return table, others


def narrow_cases():
    stand_in = known.stand_in_grid()
    prt = known.prt_grid()
    clear = known.stand_in_truths("clear")
    ratio = stand_in.parameters["carbon_to_oxygen"]
    rich = clear[clear.carbon_to_oxygen > 0.8]
    rows = [
        ("", part_of(stand_in, ratio < 0.7), rich),
        ("", part_of(stand_in, ratio == 0.458), clear),
        ("", part_of(prt, prt.parameters["temperature"] > 1000), known.prt_truths()),
        ("", part_of(prt, prt.parameters["temperature"] < 800), known.prt_truths()),
        (PAIRS[0], part_of(prt, prt.parameters["carbon_to_oxygen"] < 0.65), rich),
        (PAIRS[0], part_of(prt, prt.parameters["carbon_to_oxygen"] == 0.6), clear),
        (PAIRS[0], part_of(stand_in, ratio == 0.458), known.prt_truths()),
    ]
    return [
        Case("narrow grids", *row, precision=precision, count=150) for row in rows for precision in (1, 3)
    ]


def single_models():
    """One model each from PICASO and ScCHIMERA, which are too few to calibrate on."""
    folder = reference_data() / "published"
    picaso = tierra.read_grid(next((folder / "picaso").glob("profile*"))).model(0)
    chimera = np.loadtxt(folder / "scchimera/ScCHIMERA_MODEL.txt").T
    models = {"PICASO": (*picaso, 2.0, 0.916), "ScCHIMERA": (*chimera, 1.0, 0.35)}
    return [
        Case(
            "",
            name,
            grid,
            Truths(wavelength, depth[None], np.array([z]), np.array([ratio])),
            precision=precision,
            count=20,
        )
        for name, (wavelength, depth, z, ratio) in models.items()
        for grid in (known.stand_in_grid(), known.prt_grid())
        for precision in (1, 3)
    ]


def all_cases():
    table, others = pairs_of_codes()
    cases = [Case(_TABLE, *row, count=300) for row in table]
    cases += [Case("other pairs", *row, count=150) for row in others]
    for row in table + others:
        cases.append(Case("full errors", *row, precision=1))
        cases.append(Case("a tenth of the errors", *row, precision=10))
        cases += [Case("other ranges", *row, microns) for microns in ((2.9, 3.72), (3.83, 5.15))]
    cases += [
        Case("other ranges", *row, microns) for row in others[-2:] for microns in ((0.6, 2.8), (0.6, 5.3))
    ]
    return cases + narrow_cases() + single_models()


@dataclass(frozen=True)
class Fits:
    """A case's fits. `widths` and `misses` are `[fits, SIZES]`."""

    kind: str
    pair: str
    drivers: np.ndarray
    widths: np.ndarray
    misses: np.ndarray
    accepted: np.ndarray

    def at(self, coefficients):
        """Return each fit's interval width and miss."""
        sizes = np.linalg.norm(self.drivers * coefficients, axis=1)
        place = np.interp(sizes, SIZES, np.arange(SIZES.size))
        weights = np.maximum(1 - np.abs(place[:, None] - np.arange(SIZES.size)), 0)
        return np.sum(weights * self.widths, axis=1), np.sum(weights * self.misses, axis=1)


def tabulated(judgement):
    """Return whether a fit is accepted, what drives its error, and its interval at each size of that."""
    estimate = judgement.target
    drivers = model_error.drivers(estimate.symptoms)
    intervals = [estimate.widened(size).interval(0.9) for size in SIZES]
    return not judgement.reasons, [drivers[part] for part in PARTS[estimate.quantity.name]], intervals


def fitted(case, target, seed):
    spectrum = prism(0).between(*case.microns)
    spectrum = spectrum.replace(sigma=spectrum.sigma / case.precision)
    truths = case.truths.repeated_to(case.count)
    settings = tierra.Settings(target=target, model_error=0, self_test=False)
    [problem] = set_up([case.grid], spectrum, settings, None)
    rows, _ = judge_rows(problem, truths.observed(spectrum, seed), tabulated, None)
    accepted, drivers, intervals = zip(*rows, strict=True)
    lower, upper, constraint = (
        np.array([[getattr(one, key) for one in row] for row in intervals])
        for key in ("lower", "upper", "constraint")
    )
    missed_by = np.maximum(misses(lower, upper, getattr(truths, target)[:, None], constraint), -1)
    return Fits(case.kind, case.pair, np.array(drivers), upper - lower, missed_by, np.array(accepted))


def loss(coefficients, cases):
    by_kind = {}
    table_scores = []
    shortfall = 0
    for case in cases:
        width, miss = case.at(coefficients)
        coverage = np.mean(0.5 - 0.5 * np.tanh(miss[case.accepted] / _SOFTNESS))
        scores = known.interval_scores(0, width, miss)
        score = scores[case.accepted].mean()
        by_kind.setdefault(case.kind, []).append(np.log(score) + _PENALTY * max(0.9 - coverage, 0))
        if case.kind == _TABLE:
            table_scores.append(scores.mean())
            shortfall += max(0.89 - coverage, 0)
    # With a pair of codes left out, the remaining rows are not those that the budget is for.
    excess = max(np.mean(table_scores) - _SCORE_BUDGET, 0) if len(table_scores) == _TABLE_ROWS else 0
    return np.mean([np.mean(losses) for losses in by_kind.values()]) + _PENALTY * (excess + shortfall)


def best_coefficients(cases):
    usable = [case for case in cases if case.kind and case.accepted.sum() >= _FEWEST_ACCEPTED]
    drivers = np.vstack([case.drivers for case in usable])
    # Each part starts at a tenth where it applies. One that never does stays at zero.
    start = np.array([0.1 / np.median(column[column > 0]) if column.any() else 0 for column in drivers.T])
    found = minimize(lambda factors: loss(start * factors, usable), np.ones(start.size), method="Powell")
    found = minimize(lambda factors: loss(start * factors, usable), found.x, method="Nelder-Mead")
    return np.abs(start * found.x)


def coverage(cases, coefficients):
    misses = np.concatenate([case.at(coefficients)[1][case.accepted] for case in cases])
    return f"{np.mean(misses <= 0):.2f} of {misses.size:,}" if misses.size else "none accepted"


def report(target, cases):
    best = best_coefficients(cases)
    shipped = np.array([model_error.COEFFICIENTS[target].get(part, 0) for part in PARTS[target]])
    print(f"\n{target}: {dict(zip(PARTS[target], best.round(2).tolist(), strict=True))}\n")
    print("| Codes | No model error | As shipped | Calibrated without them |\n|---|---|---|---|")
    for pair in (*PAIRS, "PICASO", "ScCHIMERA"):
        own = [case for case in cases if case.pair == pair]
        without = best_coefficients([case for case in cases if case.pair != pair])
        print(f"| {pair} | {' | '.join(coverage(own, values) for values in (0 * best, shipped, without))} |")
    for kind in dict.fromkeys(case.kind for case in cases if case.kind):
        own = [case for case in cases if case.kind == kind]
        print(f"| *{kind}* | {coverage(own, 0 * best)} | {coverage(own, shipped)} | |", flush=True)


def fit_all(target):
    cases = [case for case in all_cases() if target in case.grid.parameters]
    with single_threaded_blas():
        return [fitted(case, target, seed) for seed, case in enumerate(cases, start=1000)]


if __name__ == "__main__":
    for target in PARTS:
        report(target, fit_all(target))
