"""The default atmosphere on planets that it did not make: `python -m benchmarks.population [RANGE ...]`."""

import csv
import sys
import warnings
from dataclasses import dataclass

import numpy as np

import tierra
from benchmarks.common import has_reference_data, reference_data
from benchmarks.truths import interval_scores
from tierra import kernels
from tierra.calibration import misses
from tierra.fitting.inputs.problem import set_up
from tierra.fitting.many import judge_rows
from tierra.fitting.trust.estimates import Estimate
from tierra.tasks import run_tasks, single_threaded_blas

KINDS = ("hot_jupiter", "warm_saturn", "neptune", "sub_neptune")
G395H = (2.9, 5.15)
RANGES = {"g395h": (G395H, 75), "wide": ((0.85, 5.15), 25)}
QUANTITIES = ("log_metallicity", "carbon_to_oxygen", "log_H2O", "log_CO2", "log_CH4", "mean_molecular_weight")
_BIN = 0.0125
_PLANET = ("mass", "radius", "star_radius", "temperature")


@dataclass(frozen=True)
class Case:
    """Spectra of one planet, with their noise, and each quantity's truths."""

    name: str
    planet: tierra.Planet
    bins: tierra.Spectrum
    depths: np.ndarray
    truths: dict


def opacities():
    return reference_data() / "opacities/wide"


def _edges(low, high):
    return low * np.exp(_BIN * np.arange(int(np.log(high / low) / _BIN) + 1))


def _observed(name, planet, edges, binned, error, truths, seed):
    noise = error * kernels.standard_normal(binned.shape, seed=seed)
    return Case(
        name, planet, tierra.Spectrum(edges[:-1], edges[1:], binned[0], error), binned + noise, truths
    )


def population(half, microns=G395H, count=75):
    """Half 0 is for choices and calibration, and half 1 for the report. Each has both sets of opacities."""
    edges = _edges(*microns)
    rows = 2 * (np.arange(count) * 75 // count) + half
    for seed, kind in enumerate(KINDS):
        with np.load(reference_data() / f"population/{kind}.npz") as file:
            planet = tierra.Planet(**dict(zip(_PLANET, file["planet"], strict=True)))
            binned = kernels.bin_shifted(file["wavelength"], file["depth"][rows], edges[:-1], edges[1:], 0)[
                :, 0
            ]
            truths = {name: values[rows] for name, values in file.items() if values.shape == (150,)}
            yield _observed(
                kind, planet, edges, binned, 1e-6 * float(file["error_ppm"]), truths, 2 * seed + half
            )


def published_models(half, draws=2):
    """Each has errors of a fifth of its features' rms, over as much of 2.9-5.15 micron as it covers."""
    folder = reference_data() / "published/models"
    with (folder / "models.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    for seed, row in list(enumerate(rows, start=100))[half::2]:
        wavelength, depth = np.loadtxt(folder / row["file"], usecols=(0, 1)).T
        edges = _edges(max(G395H[0], wavelength.min()), min(G395H[1], wavelength.max()))
        binned = kernels.bin_shifted(wavelength, depth, edges[:-1], edges[1:], 0).repeat(draws, axis=0)
        planet = tierra.Planet(**{name: float(row[name]) for name in _PLANET})
        truths = {"log_metallicity": np.full(draws, float(row["log_metallicity"]))}
        yield _observed("published models", planet, edges, binned, binned.std() / 5, truths, seed)


def _read(judgement):
    posterior = judgement.target.posterior
    named = posterior.problem.named
    intervals = {name: Estimate(posterior, named[name]).headline.interval(0.9) for name in QUANTITIES}
    return not judgement.reasons, intervals


def _fitted(case):
    [problem] = set_up([tierra.Atmosphere(case.planet, opacities())], case.bins, tierra.Settings(), None)
    rows, _ = judge_rows(problem, case.depths, _read, None)
    return [(*row, {name: values[at] for name, values in case.truths.items()}) for at, row in enumerate(rows)]


def _print_row(label, rows):
    accepted = np.array([is_accepted for is_accepted, _, _ in rows])
    cells = [str(len(rows)), f"{accepted.mean():.2f}"]
    for name in QUANTITIES:
        if name not in rows[0][2]:
            cells.append("")
            continue
        pairs = [(intervals[name], truths[name]) for _, intervals, truths in rows]
        missed_by = np.array([misses(one.lower, one.upper, truth, one.constraint) for one, truth in pairs])
        cells.append(f"{np.mean(missed_by[accepted] <= 0):.2f}")
        if name == QUANTITIES[0]:
            widths = np.array([one.upper - one.lower for one, _ in pairs])
            cells.append(f"{np.mean(interval_scores(0, widths, missed_by)):.2f}")
    print(f"| {label} | {' | '.join(cells)} |", flush=True)


def report(microns, count):
    print(
        f"\n| {microns[0]}-{microns[1]} micron | Spectra | Accepted | Metallicity | Its score | C/O | H2O "
        f"| CO2 | CH4 | Weight |"
    )
    print("|---" * 10 + "|")
    for case in population(1, microns, count):
        _print_row(case.name, _fitted(case))
    if microns == G395H:
        parts = run_tasks(_fitted, list(published_models(1, draws=4)), "models")
        _print_row("published models", [row for part in parts for row in part])


if __name__ == "__main__":
    warnings.simplefilter("ignore", tierra.Notice)
    with single_threaded_blas():
        for part in sys.argv[1:] or RANGES if has_reference_data() else ():
            report(*RANGES[part])
