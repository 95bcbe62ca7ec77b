"""The fit beside UltraNest, on a simpler model: multilinear, with an offset and error inflation."""

import logging

import numpy as np
import ultranest
from scipy.interpolate import RegularGridInterpolator

import tierra
from benchmarks.commands import command, fresh, stand_in
from benchmarks.common import best_time, prism, reference_data, row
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
    low, high = np.array(
        [*(nodes[[0, -1]] for nodes in lattice.nodes), (level - 2e-3, level + 2e-3), (1, 3)]
    ).T

    def log_likelihood(points):
        residual = spectrum.depth - interpolate(points[:, :-2]) - points[:, -2:-1]
        return -0.5 * (residual**2 @ weights) / points[:, -1] ** 2 - len(spectrum) * np.log(points[:, -1])

    logging.getLogger("ultranest").addHandler(logging.NullHandler())
    names = [*lattice.names, "offset", "inflation"]
    sampler = ultranest.ReactiveNestedSampler(
        names, log_likelihood, lambda unit: low + unit * (high - low), vectorized=True
    )
    return sampler.run(show_status=False, viz_callback=False)["ess"]


def fit():
    grid = tierra.read_grid(stand_in("equilibrium"))
    red = prism(2.3)
    truths = np.load(reference_data() / "standin/off_grid.npz")
    depths = np.resize(
        kernels.bin_shifted(truths["wavelength"], truths["clear_depth"], red.lower, red.upper, [0.0])[:, 0],
        (1000, len(red)),
    )
    depths += kernels.standard_normal(depths.shape, seed=0) * red.sigma
    spectrum = tierra.read_spectrum(example.SPECTRUM)
    sizes = []
    theirs = best_time(lambda: sizes.append(nested_sampling(grid, spectrum)), 2)
    rival = f"UltraNest ({np.mean(sizes):,.0f} effective samples)"
    effective = tierra.fit(grid, spectrum, self_test=False).effective_samples
    row(
        f"`fit` without the self-test ({effective:,.0f} effective samples)",
        best_time(lambda: tierra.fit(grid, spectrum, self_test=False)),
        rival,
        theirs,
        "10x",
    )
    row(
        "`fit` with its self-test",
        best_time(lambda: tierra.fit(grid, spectrum), 3),
        "UltraNest",
        theirs,
        "2x",
    )
    row(
        "`fit_many`, 1,000 spectra",
        best_time(lambda: tierra.fit_many(grid, red, depths), 1),
        "UltraNest on one",
        theirs,
        "0.5x",
    )
    words = ("fit", "--grid", stand_in("equilibrium"), "--spectrum", example.SPECTRUM, "--output", fresh)
    row("`tierra fit`, with figures and report", command(*words))
    row("`tierra fit --no-figures`", command(*words, "--no-figures"))


def joint():
    names = (
        "WASP-39b_NIRISS_SOSS_transmission_spectrum_20pix.csv",
        "G395H_NRS1_R100.csv",
        "G395H_NRS2_R100.csv",
    )
    words = [word for name in names for word in ("--spectrum", reference_data() / "published/spectra" / name)]
    words += [
        word for name in ("equilibrium", "disequilibrium", "cloudy") for word in ("--grid", stand_in(name))
    ]
    row(
        "`tierra fit`, WASP-39 b: three data sets, three grids",
        command("fit", *words, "--output", fresh, repeats=1),
        target="30 s",
    )
