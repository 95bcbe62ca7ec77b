"""The model error's sizes, from the even truths and tested on the odd: `python -m benchmarks.calibration`.

They give the best interval score, with a penalty on any case that covers less than 90% among accepted fits.
Each group of cases counts equally. It needs the reference data, and takes up to an hour.
"""

import warnings

import numpy as np
from scipy.optimize import minimize

import tierra
from benchmarks import grid_cases, population
from benchmarks.population import CALIBRATED, KINDS, NEAR_INFRARED, REPORTED, computed_grid, free_gases
from benchmarks.trials import METALLICITY, tried
from tierra.fitting.model_error import GAS, MULTIPLES, SIZES

LEFT_OUT = (*KINDS, "ATMO")
_ACROSS_CODES = "grids across codes"
_SCORE_BUDGET = 1.02
"""For the mean of that group, in dex."""
_PENALTY = 5
_SOFTNESS = 0.02
_FEWEST_ACCEPTED = 15
_MULTIPLES = np.arange(1, 40) / 10
_LEAST_COVERAGE = 0.88
_GASES = ("log_H2O", "log_CO2", "log_CH4")
_FREE_SIZES = np.arange(16) / 10


def groups_of(half):
    return {
        "atmosphere, 2.9-5.15 micron": population.population(half),
        "atmosphere, 0.85-5.15 micron": population.population(half, NEAR_INFRARED),
        "atmosphere, published models": population.published_models(half),
        "computed grid": population.population(half, models=computed_grid) + grid_cases.computed_grids(half),
        "a user's grid": population.population(half, models=population.users_grid),
        _ACROSS_CODES: grid_cases.table(half),
        "the same, a tenth of the errors": grid_cases.table(half, precision=10, count=90),
        "other pairs of codes": grid_cases.others(half),
        "narrow grids": grid_cases.narrow_grids(half),
    }


def _loss(outcomes):
    """The coverage is smoothed, so that the search can follow it."""
    losses = []
    for found in outcomes:
        misses = found.misses[found.accepted]
        coverage = np.mean(0.5 - 0.5 * np.tanh(misses / _SOFTNESS)) if misses.size >= _FEWEST_ACCEPTED else 1
        losses.append(np.log(found.scores.mean()) + _PENALTY * max(0.9 - coverage, 0))
    return np.mean(losses) if losses else 0


def _loss_of_sizes(sizes, groups):
    outcomes = {
        name: [one.with_error(np.append(sizes, 0)) for one in trials] for name, trials in groups.items()
    }
    excess = np.mean([found.scores.mean() for found in outcomes[_ACROSS_CODES]]) - _SCORE_BUDGET
    return np.mean([_loss(group) for group in outcomes.values()]) + _PENALTY * max(excess, 0)


def best_sizes(groups):
    """The last part has no driver in these groups."""
    sizes = np.full(len(SIZES) - 1, 0.2)
    for method in ("Powell", "Nelder-Mead"):
        sizes = minimize(_loss_of_sizes, sizes, (groups,), method=method).x
    return np.append(np.abs(sizes), 0)


def least_multiple(kind, groups, sizes):
    """Return the least with which every case covers that kind of quantity often enough."""
    cases = [
        (one, name)
        for trials in groups.values()
        for one in trials
        for name, found in one.intervals.items()
        if found.kind == kind and one.with_error(sizes).accepted.sum() >= _FEWEST_ACCEPTED
    ]
    for multiple in _MULTIPLES:
        if all(one.with_error(sizes, name, multiple).coverage >= _LEAST_COVERAGE for one, name in cases):
            return multiple
    return np.inf


def size_for_free_gases(sizes):
    """Return the last part's size: that with the best score for the gases themselves."""
    trials = tried(population.population(CALIBRATED, count=38, models=free_gases))

    def loss(size):
        own = np.append(sizes[:-1], size)
        return _loss([one.with_error(own, name, MULTIPLES[GAS]) for one in trials for name in _GASES])

    return min(_FREE_SIZES, key=loss)


def _without(groups, word):
    return {name: [one for one in trials if word not in one.name] for name, trials in groups.items()}


def report(even, odd):
    sizes = best_sizes(even)
    sizes[-1] = size_for_free_gases(sizes)
    multiples = {kind: least_multiple(kind, even, sizes) for kind in MULTIPLES if kind != METALLICITY}
    print("\nSizes:", dict(zip(SIZES, sizes.round(2).tolist(), strict=True)), "\nAs shipped:", SIZES)
    print(
        "Multiples:",
        {kind: round(float(size), 1) for kind, size in multiples.items()},
        "\nAs shipped:",
        MULTIPLES,
    )
    blind = {word: best_sizes(_without(even, word)) for word in LEFT_OUT}
    print("\n| Odd truths: coverage / score | No model error | Calibrated | Calibrated without them |")
    print("|---" * 4 + "|")
    for group, trials in odd.items():
        for one in trials:
            choices = [0 * sizes, sizes, *(own for word, own in blind.items() if word in one.name)]
            cells = [
                f"{found.coverage:.2f} / {found.scores.mean():.2f}" for found in map(one.with_error, choices)
            ]
            print(f"| {group}: {one.name} | {' | '.join([*cells, ''][:3])} |")


if __name__ == "__main__":
    warnings.simplefilter("ignore", tierra.Notice)
    halves = [groups_of(half) for half in (CALIBRATED, REPORTED)]
    report(*({name: tried(cases) for name, cases in groups.items()} for groups in halves))
