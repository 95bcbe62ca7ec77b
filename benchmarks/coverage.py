"""Coverage of `fit_many` on truths between the nodes: `python -m benchmarks.coverage`.

It needs the reference data; see docs/performance.md. Each truth gets three draws of noise.
"""

import sys

import numpy as np
from scipy.interpolate import RegularGridInterpolator
from scipy.stats import qmc

import tierra
from benchmarks.common import ATMO_PATTERN, prism, reference_data
from benchmarks.kernels import stand_in_support
from reference.kernels import project
from tierra import kernels
from tierra.grid import Bins
from tierra.lattice import Lattice

DRAWS = 3


def observe(wavelength, depths, spectrum, seed):
    binned = kernels.bin_shifted(wavelength, depths, spectrum.lower, spectrum.upper, [0.0])[:, 0]
    binned = np.tile(binned, (DRAWS, 1))
    return binned + kernels.standard_normal(binned.shape, seed=seed) * spectrum.sigma


def print_row(label, lower, upper, accepted, truth):
    truth = np.tile(truth, DRAWS)
    covered = (lower <= truth) & (truth <= upper)
    score = np.mean(upper - lower + 20 * (np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0)))
    among = f"{covered[accepted].mean():.2f}" if accepted.any() else "-"
    print(
        f"| {label} | {truth.size} | {covered.mean():.2f} | {score:.3f} | {accepted.mean():.2f} | {among} |",
        flush=True,
    )


def report(label, grid, spectrum, wavelength, depths, truth, **options):
    found = tierra.fit_many(grid, spectrum, observe(wavelength, depths, spectrum, seed=len(label)), **options)
    print_row(label, found.lower, found.upper, found.accepted, truth)


def multilinear_intervals(grid, spectrum, observed):
    """The usual grid fit: multilinear, with a free offset and a log-uniform error inflation."""
    lattice = Lattice(grid.parameters, len(grid))
    table = np.empty((*lattice.shape, len(spectrum)))
    table[tuple(lattice.index.T)] = grid.binned(Bins(spectrum.lower, spectrum.upper))[:, 0]
    points = qmc.scale(
        qmc.Sobol(table.ndim - 1, seed=0).random_base2(16),
        *np.array([nodes[[0, -1]] for nodes in lattice.nodes]).T,
    )
    models = project(RegularGridInterpolator(lattice.nodes, table)(points), spectrum.sigma)
    target = points[:, lattice.names.index("log_metallicity")]
    lengths = np.sum(models**2, axis=1)
    ends = []
    order = np.argsort(target)
    for y in project(observed, spectrum.sigma):
        chi2 = (lengths - 2 * (models @ y) + y @ y)[order]
        cumulative = np.cumsum((chi2 / chi2.min()) ** (-(len(spectrum) - 1) / 2))
        ends.append(target[order[np.searchsorted(cumulative, np.array([0.05, 0.95]) * cumulative[-1])]])
    return np.transpose(ends)


def baselines(root):
    grid = tierra.read_grid(root / "standin/equilibrium.zip")
    truths = np.load(root / "standin/off_grid.npz")
    red = prism(2.3)
    support = stand_in_support(len(red))
    for family in ("Clear", "Disequilibrium", "Cloudy"):
        observed = observe(truths["wavelength"], truths[f"{family.lower()}_depth"], red, seed=len(family))
        methods = {
            "exact enumeration": kernels.enumerate_posterior(observed, *support)[1:3],
            "multilinear with inflation": multilinear_intervals(grid, red, observed),
        }
        for method, (lower, upper) in methods.items():
            print_row(
                f"*{family}, {method}*",
                lower,
                upper,
                upper - lower <= 0.6,
                truths[f"{family.lower()}_log_mh"],
            )


def stand_in(root):
    grid = tierra.read_grid(root / "standin/equilibrium.zip")
    truths = np.load(root / "standin/off_grid.npz")
    red = prism(2.3)
    wide = prism(0.6)
    wavelength = truths["wavelength"]
    for family in ("clear", "disequilibrium", "cloudy"):
        report(
            family.capitalize(), grid, red, wavelength, truths[f"{family}_depth"], truths[f"{family}_log_mh"]
        )
    clear = (wavelength, truths["clear_depth"], truths["clear_log_mh"])
    report("Clear, errors / 4", grid, red.replace(sigma=red.sigma / 4), *clear)
    report("Clear, all bins above 0.6 micron", grid, wide, *clear)


def distorted(root):
    """The clear truths with physics added by formula, which neither the grid nor its truths have."""
    grid = tierra.read_grid(root / "standin/equilibrium.zip")
    truths = np.load(root / "standin/off_grid.npz")
    wavelength = truths["wavelength"]
    clear = truths["clear_depth"][:150].astype(float)
    seen = (wavelength > 2.3) & (wavelength < 5.4)
    rng = np.random.default_rng(0)
    mean = clear[:, seen].mean(1, keepdims=True)
    spread = clear[:, seen].std(1, keepdims=True)
    shape = (clear - mean) / spread
    x = np.log(wavelength / 3.5)

    def between(low, high):
        return rng.uniform(low, high, (len(clear), 1))

    def with_opacity(level):
        return 0.7 * np.logaddexp(shape / 0.7, level / 0.7)

    share = between(0.3, 0.7)
    families = {
        "Haze": with_opacity(between(-2, 0) - between(1.5, 3) * x),
        "Patchy cloud": share * shape + (1 - share) * with_opacity(between(0, 2)),
        "An unknown absorber": with_opacity(between(0, 2) - 0.5 * ((x - between(-0.3, 0.3)) / 0.03) ** 2),
        "Features scaled by 0.8 to 1.2": shape * between(0.8, 1.2),
        "Features scaled by 1.3": shape * 1.3,
    }
    for label, changed in families.items():
        report(label, grid, prism(2.3), wavelength, mean + spread * changed, truths["clear_log_mh"][:150])


def spotted(root):
    grid = tierra.read_grid(root / "standin/equilibrium.zip")
    truths = np.load(root / "standin/off_grid.npz")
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
    wavelength = whole.model(0)[0]
    depths = np.array([whole.model(at)[1] for at in range(len(whole))])
    held = whole.parameters["recirculation"] == 0.5
    red = prism(2.3)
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
    for part in (stand_in, baselines, atmo, spotted, distorted):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part(reference_data())
