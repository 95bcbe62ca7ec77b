"""Default fits beside UltraNest, which samples a simpler model of 127 bins: multilinear, with an offset and
error inflation."""

import logging
from functools import cache

import numpy as np
import ultranest
from scipy.interpolate import RegularGridInterpolator

import tierra
from benchmarks import truths
from benchmarks.commands import command, fresh, measured_command
from benchmarks.common import best_time, has_reference_data, reference_data, row
from helpers import in_memory
from tierra import example, kernels
from tierra.grid import Bins
from tierra.lattice import Lattice


def nested_sampling(grid, spectrum):
    lattice = Lattice(grid.parameters, len(grid))
    weights = spectrum.sigma**-2
    table = np.empty((*lattice.shape, len(spectrum)))
    table[tuple(lattice.index.T)] = grid.binned(Bins(spectrum.lower, spectrum.upper))[:, 0]
    interpolate = RegularGridInterpolator(lattice.nodes, table)
    level = np.average(spectrum.depth - table.mean(), weights=weights)
    ranges = [*(nodes[[0, -1]] for nodes in lattice.nodes), (level - 2e-3, level + 2e-3), (1, 3)]
    low, high = np.transpose(ranges)

    def log_likelihood(points):
        residual = spectrum.depth - interpolate(points[:, :-2]) - points[:, -2:-1]
        return -0.5 * (residual**2 @ weights) / points[:, -1] ** 2 - len(spectrum) * np.log(points[:, -1])

    logging.getLogger("ultranest").addHandler(logging.NullHandler())
    names = [*lattice.names, "offset", "inflation"]
    sampler = ultranest.ReactiveNestedSampler(
        names, log_likelihood, lambda unit: low + unit * (high - low), vectorized=True
    )
    return sampler.run(show_status=False, viz_callback=False)


@cache
def yardstick():
    return best_time(
        lambda: nested_sampling(truths.stand_in_grid(), tierra.read_spectrum(example.SPECTRUM)), 2
    )


def observed(bins, low=2.87, high=5.15, segments=1, correlation=None):
    """One of the stand-ins between the nodes, with as much signal in all as the example has."""
    edges = np.geomspace(low, high, bins + 1)
    wavelength, depth = in_memory(truths.stand_in_grid())
    truth = kernels.bin_shifted(wavelength, depth[[30, 54, 57]].mean(axis=0), edges[:-1], edges[1:], [0.0])[0]
    sigma = 1e-4 * np.sqrt(bins / 127) * (1 + np.linspace(0, 1, bins) ** 2)
    noise = kernels.standard_normal(bins, seed=bins)
    covariance = None
    if correlation is not None:
        matrix = correlation(np.abs(np.subtract.outer(np.arange(bins), np.arange(bins))))
        covariance = matrix * np.outer(sigma, sigma)
        noise = np.linalg.cholesky(matrix) @ noise
    segment = np.arange(bins) * segments // bins
    return tierra.Spectrum(
        edges[:-1], edges[1:], truth + sigma * noise, sigma, segment=segment, covariance=covariance
    )


def scattered_grid(axes, models=2000):
    """The stand-in's four axes at random points, and further ones that each add a band."""
    source = truths.stand_in_grid()
    lattice = Lattice(source.parameters, len(source))
    wavelength, depth = in_memory(source)
    table = np.empty((*lattice.shape, wavelength.size))
    table[tuple(lattice.index.T)] = depth
    unit = np.random.default_rng(axes).uniform(size=(axes, models))
    parameters = {
        name: nodes[0] + np.ptp(nodes) * values
        for name, nodes, values in zip(lattice.names, lattice.nodes, unit, strict=False)
    }
    depth = RegularGridInterpolator(lattice.nodes, table)(np.column_stack(list(parameters.values())))
    for at, values in enumerate(unit[len(parameters) :]):
        parameters[f"gas{at}"] = values
        depth += 2e-4 * values[:, None] ** 2 * np.exp(-0.5 * ((wavelength - 2.6 - 0.65 * at) / 0.08) ** 2)
    return tierra.Grid(parameters, wavelength, depth)


def with_lines(grid):
    """The same models at R = 5,000, with a forest of lines whose strength follows the features."""
    wavelength, depth = in_memory(grid)
    fine = np.geomspace(2.8, 5.3, 3200)
    smooth = np.array([np.interp(fine, wavelength, values) for values in depth])
    height = smooth - smooth.min(axis=1, keepdims=True)
    lines = 0.3 * np.random.default_rng(0).standard_normal((2, fine.size))
    return tierra.Grid(grid.parameters, fine, smooth + height * lines[0] + np.sqrt(1e-4 * height) * lines[1])


def timed_fit(label, grid, make_spectrum, repeats=2, **options):
    """A covariance's factorisation belongs to the fit, so each repeat has a new spectrum."""
    spectrum = make_spectrum()

    def fit():
        is_correlated = getattr(spectrum, "covariance", None) is not None
        tierra.fit(
            grid, spectrum.replace(covariance=spectrum.covariance) if is_correlated else spectrum, **options
        )

    row(label, best_time(fit, repeats), "UltraNest", yardstick())


def fit():
    grid = truths.stand_in_grid()
    spectrum = tierra.read_spectrum(example.SPECTRUM)
    timed_fit("`fit`, 127 bins", grid, lambda: spectrum, 5)
    timed_fit("The same without the self-test", grid, lambda: spectrum, 5, self_test=False)
    depths = truths.stand_in_truths("clear").repeated_to(1000).observed(spectrum, seed=0)
    many = best_time(lambda: tierra.fit_many(grid, spectrum, depths), 2)
    row("`fit_many`, 1,000 spectra", many, "UltraNest", yardstick())
    words = ("fit", "--grid", example.EQUILIBRIUM, "--spectrum", example.SPECTRUM, "--output", fresh)
    row("`tierra fit`, with figures and report", command(*words), "UltraNest", yardstick())
    row("`tierra fit --no-figures`", command(*words, "--no-figures"), "UltraNest", yardstick())


def large_fits():
    grid = truths.stand_in_grid()
    timed_fit("3,400 bins", grid, lambda: observed(3400))
    lined = with_lines(grid)
    from_lines = lined.binned(Bins(observed(3400).lower, observed(3400).upper))[[30, 54], 0].mean(axis=0)
    noise = kernels.standard_normal(3400, seed=0) * observed(3400).sigma
    timed_fit(
        "3,400 bins, models full of lines", lined, lambda: observed(3400).replace(depth=from_lines + noise)
    )
    timed_fit("1,300 bins with a covariance", grid, lambda: observed(1300, correlation=lambda lag: 0.3**lag))
    timed_fit(
        "3,400 bins with a dense covariance",
        grid,
        lambda: observed(3400, correlation=lambda lag: 0.8 * (lag == 0) + 0.2 / (1 + lag)),
    )
    for segments in (1, 7, 24):
        timed_fit(
            f"700 bins from 0.6 micron, {segments} segments",
            grid,
            lambda count=segments: observed(700, 0.6, 5.3, count),
        )
    for count in (4, 12):
        whole = observed(60 * count, segments=count)
        parts = [whole.select(whole.segment == str(at)) for at in range(count)]
        timed_fit(f"{count} data sets of 60 bins, each also dropped", grid, lambda parts=parts: parts)
    spectrum = tierra.read_spectrum(example.SPECTRUM)
    for axes in (7, 8):
        timed_fit(f"2,000 scattered models, {axes} axes", scattered_grid(axes), lambda: spectrum)


def large_files():
    for bins, status in ((20_000, 0), (300_000, 2)):
        spectrum = observed(bins)
        table = np.column_stack([spectrum.lower, spectrum.upper, spectrum.depth, spectrum.sigma])
        np.savetxt(path := fresh(), table, header="wave_low wave_high depth error")
        words = ("fit", "--grid", example.EQUILIBRIUM, "--spectrum", path, "--output", fresh())
        seconds, gigabytes = measured_command(*words, status=status)
        label = "with figures" if status == 0 else "refused"
        row(f"`tierra fit`, {bins:,} bins, {label}", seconds, remark=f"peak memory {gigabytes:.2f} GB")


def joint():
    if not has_reference_data():
        return
    names = (
        "WASP-39b_NIRISS_SOSS_transmission_spectrum_20pix.csv",
        "G395H_NRS1_R100.csv",
        "G395H_NRS2_R100.csv",
    )
    words = [word for name in names for word in ("--spectrum", reference_data() / "published/spectra" / name)]
    for grid in (example.EQUILIBRIUM, example.DISEQUILIBRIUM, example.CLOUDY):
        words += ["--grid", grid]
    row(
        "`tierra fit`, WASP-39 b: three data sets, three grids",
        command("fit", *words, "--output", fresh, repeats=1),
    )
