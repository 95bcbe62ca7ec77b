"""Coverage of `fit_many` on truths between the nodes: `python -m benchmarks.coverage`.

It needs the reference data; see docs/performance.md. Each truth gets three draws of noise.
"""

import sys

import numpy as np

import tierra
from benchmarks.common import ATMO_PATTERN, prism, reference_data
from tierra import kernels

DRAWS = 3


def observe(wavelength, depths, spectrum, seed):
    binned = kernels.bin_shifted(wavelength, depths, spectrum.lower, spectrum.upper, [0.0])[:, 0]
    binned = np.tile(binned, (DRAWS, 1))
    return binned + kernels.standard_normal(binned.shape, seed=seed) * spectrum.sigma


def report(label, grid, spectrum, wavelength, depths, truth, **options):
    found = tierra.fit_many(grid, spectrum, observe(wavelength, depths, spectrum, seed=len(label)), **options)
    truth = np.tile(truth, DRAWS)
    covered = (found.lower <= truth) & (truth <= found.upper)
    miss = np.maximum(found.lower - truth, 0) + np.maximum(truth - found.upper, 0)
    among = f"{covered[found.accepted].mean():.2f}" if found.accepted.any() else "-"
    score = np.mean(found.upper - found.lower + 20 * miss)
    print(
        f"| {label} | {truth.size} | {covered.mean():.2f} | {score:.3f} | "
        f"{found.accepted.mean():.2f} | {among} |",
        flush=True,
    )
    return found


def stand_in(root):
    grid, truths = tierra.read_grid(root / "standin/equilibrium.zip"), np.load(root / "standin/off_grid.npz")
    red, wide, wavelength = prism(2.3), prism(0.6), truths["wavelength"]
    for family in ("clear", "disequilibrium", "cloudy"):
        report(
            family.capitalize(), grid, red, wavelength, truths[f"{family}_depth"], truths[f"{family}_log_mh"]
        )
    clear = (wavelength, truths["clear_depth"], truths["clear_log_mh"])
    report("Clear, errors / 4", grid, red.replace(sigma=red.sigma / 4), *clear)
    report("Clear, all bins above 0.6 micron", grid, wide, *clear)


def spotted(root):
    grid, truths = tierra.read_grid(root / "standin/equilibrium.zip"), np.load(root / "standin/off_grid.npz")
    star = tierra.read_star(root / "published/bt_settl_r200.csv", photosphere=5300)
    wavelength = truths["wavelength"]
    flux = {
        kelvin: np.interp(wavelength, star.wavelength, row)
        for kelvin, row in zip(star.temperatures, star.flux, strict=True)
    }
    depths = truths["clear_depth"][:100] / (1 - 0.05 * (1 - (flux[4400] + flux[4600]) / 2 / flux[5300]))
    case = (grid, prism(0.6).between(None, 5.3), wavelength, depths, truths["clear_log_mh"][:100])
    report("5% spot at 4500 K, stellar term on", *case, star=star)
    report("5% spot at 4500 K, stellar term off", *case)


def atmo(root):
    whole = tierra.read_grid(root / "published/atmo_hd209458b", pattern=ATMO_PATTERN)
    wavelength, depths = whole.model(0)[0], np.array([whole.model(at)[1] for at in range(len(whole))])
    held, red = whole.parameters["recirculation"] == 0.5, prism(2.3)
    grid = tierra.Grid(
        {name: values[~held] for name, values in whole.parameters.items()}, wavelength, depths[~held]
    )
    truths = (
        wavelength,
        np.tile(depths[held], (4, 1)),
        np.tile(whole.parameters["log_metallicity"][held], 4),
    )
    report("ATMO, recirculation 0.5 held out", grid, red, *truths)
    report("ATMO, the same with errors / 4", grid, red.replace(sigma=red.sigma / 4), *truths)


if __name__ == "__main__":
    print(
        "| Truths | Spectra | Coverage | Interval score | Accepted | Coverage among accepted "
        "|\n|---|---|---|---|---|---|"
    )
    for part in (stand_in, atmo, spotted):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part(reference_data())
