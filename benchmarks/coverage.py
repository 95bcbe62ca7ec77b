"""Coverage of `fit_many`: `python -m benchmarks.coverage [PART ...]`. docs/performance.md has the method.

The ATMO rows, and all parts but `codes`, `usual_method` and `false_alarms`, need the reference data.
"""

import sys
from types import SimpleNamespace

import numpy as np
from scipy.interpolate import RegularGridInterpolator
from scipy.stats import qmc

import tierra
from benchmarks import grid_cases
from benchmarks import truths as known
from benchmarks.common import has_reference_data, prism, reference_data
from benchmarks.population import REPORTED, print_table
from benchmarks.trials import tried
from benchmarks.truths import SHARED_RANGE
from helpers import part_of, with_band
from reference.kernels import project
from tierra import example
from tierra.calibration import misses
from tierra.grid import Bins
from tierra.lattice import Lattice


def heading(title):
    print(f"\n| {title} | Spectra | Coverage | Score | Accepted | Coverage among accepted |")
    print("|---" * 6 + "|")


def print_row(label, found, truth):
    missed_by = misses(found.lower, found.upper, truth, found.constraint)
    covered = missed_by <= 0
    score = np.mean(known.interval_scores(found.lower, found.upper, missed_by))
    among = f"{covered[found.accepted].mean():.2f}" if found.accepted.any() else "-"
    cells = f"{truth.size} | {covered.mean():.2f} | {score:.3f} | {found.accepted.mean():.2f} | {among}"
    print(f"| {label} | {cells} |", flush=True)
    return score


def report(label, grid, spectrum, truths, count, target="log_metallicity", **options):
    """The label's length is the seed, so that no row shares its noise with the calibration."""
    truths = truths.repeated_to(count)
    found = tierra.fit_many(grid, spectrum, truths.observed(spectrum, len(label)), target=target, **options)
    return print_row(label, found, getattr(truths, target))


def with_errors_over(spectrum, factor):
    return spectrum.replace(sigma=spectrum.sigma / factor)


def across_codes(bins):
    rows = grid_cases.table_pairs()
    tables = {
        "Metallicity, a third of the errors": (3, {}),
        "The same, `model_error=0`": (3, {"model_error": 0}),
        "Metallicity, full errors": (1, {}),
        "C/O, a third of the errors": (3, {"target": "carbon_to_oxygen"}),
        "C/O, full errors": (1, {"target": "carbon_to_oxygen"}),
    }
    for title, (precision, options) in tables.items():
        heading(title)
        spectrum = with_errors_over(bins.between(*SHARED_RANGE), precision)
        scores = [
            report(label, grid, spectrum, truths, 600, **options) for label, (grid, truths) in rows.items()
        ]
        print(f"| Mean | | | {np.mean(scores):.3f} | | |")


def codes():
    across_codes(tierra.read_spectrum(example.SPECTRUM))


def codes_on_prism():
    print("\nOn the published PRISM bins and errors:")
    across_codes(prism(0))


def hard_cases():
    cases = grid_cases.narrow_grids(REPORTED) + grid_cases.computed_grids(REPORTED)
    print_table("Hard cases", tried(cases + grid_cases.slopes(REPORTED) + grid_cases.single_models()))


def precisions():
    print(
        "\n| PRISM's errors over | Median width, over the rows across codes | Their least coverage "
        "|\n|---|---|---|"
    )
    for precision in (1, 3, 10, 30):
        rows = [one.as_quoted() for one in tried(grid_cases.table(REPORTED, precision))]
        width = np.mean([np.median(found.widths) for found in rows])
        print(f"| {precision} | {width:.2f} | {min(found.coverage for found in rows):.2f} |", flush=True)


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


def usual_method():
    spectrum = with_errors_over(tierra.read_spectrum(example.SPECTRUM).between(*SHARED_RANGE), 3)
    heading("Multilinear fit with error inflation, a third of the errors")
    for label, (grid, truths) in grid_cases.shipped_pairs().items():
        truths = truths.repeated_to(600)
        lower, upper = multilinear_intervals(grid, spectrum, truths.observed(spectrum, len(label)))
        everything = np.full(len(truths), True)
        found = SimpleNamespace(lower=lower, upper=upper, constraint="measurement", accepted=everything)
        print_row(label, found, truths.log_metallicity)


def distorted(clear):
    """Yield the clear truths with physics added by formula, which neither the grid nor its truths have."""
    seen = (clear.wavelength > 2.3) & (clear.wavelength < 5.4)
    rng = np.random.default_rng(0)
    mean = clear.depth[:, seen].mean(1, keepdims=True)
    spread = clear.depth[:, seen].std(1, keepdims=True)
    shape = (clear.depth - mean) / spread
    x = np.log(clear.wavelength / 3.5)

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
        yield label, clear.with_depth(mean + spread * changed)


def spotted(clear, star):
    flux = {
        kelvin: np.interp(clear.wavelength, star.wavelength, row)
        for kelvin, row in zip(star.temperatures, star.flux, strict=True)
    }
    contrast = 1 - (flux[4400] + flux[4600]) / 2 / flux[5300]
    return clear.with_depth(clear.depth / (1 - 0.05 * contrast))


def own_code():
    root = reference_data()
    grid = tierra.read_grid(root / "standin/equilibrium.zip")
    red = prism(2.3)
    clear = known.wide_stand_in_truths("clear")
    heading("The grid's own code, `model_error=0`")

    def row(label, spectrum, truths, count, grid=grid, **options):
        report(label, grid, spectrum, truths, count, model_error=0, **options)

    for family in ("clear", "disequilibrium", "cloudy"):
        row(family.capitalize(), red, known.wide_stand_in_truths(family), 900)
    row("Clear, errors / 4", with_errors_over(red, 4), clear, 900)
    row("Clear, all bins above 0.6 micron", prism(0.6), clear, 900)

    atmo = known.atmo_grid()
    held = atmo.parameters["recirculation"] == 0.5
    rest = part_of(atmo, ~held)
    row("ATMO, recirculation 0.5 held out", red, known.truths_of(atmo)[held], 336, rest)
    row("ATMO, the same with errors / 4", with_errors_over(red, 4), known.truths_of(atmo)[held], 336, rest)

    star = tierra.read_star(root / "published/bt_settl_r200.csv", photosphere=5300)
    case = (prism(0.6).between(None, 5.3), spotted(clear[:100], star), 300)
    row("5% spot at 4500 K, stellar term on", *case, star=star)
    row("5% spot at 4500 K, stellar term off", *case)
    for label, truths in distorted(clear[:150]):
        row(label, red, truths, 450)


def false_alarms():
    """Planets from another code are offered a band of SO2, near 4.05 micron, that none of them has."""
    bins = tierra.read_spectrum(example.SPECTRUM).between(*SHARED_RANGE)
    print("\n| False alarms | Spectra | ln B above 3 | The same without the discrepancy |\n|---|---|---|---|")
    for label, (grid, truths) in list(grid_cases.shipped_pairs().items())[:2]:
        with_it = with_band(grid, 4.05)
        for precision in (1, 3):
            spectrum = with_errors_over(bins, precision)
            depths = truths.repeated_to(150).observed(spectrum, len(label))
            found = [tierra.compare(with_it, grid, spectrum.replace(depth=depth)) for depth in depths]
            factors = [(one.log_bayes_factor, one.log_bayes_factor_without_discrepancy) for one in found]
            counts = " | ".join(map(str, np.sum(np.array(factors) > 3, axis=0)))
            print(f"| {label}, errors / {precision} | {len(found)} | {counts} |", flush=True)


if __name__ == "__main__":
    parts = [codes, usual_method, false_alarms]
    if has_reference_data():
        parts += [codes_on_prism, hard_cases, precisions, own_code]
    for part in parts:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
