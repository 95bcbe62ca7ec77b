"""The kernels, on the protocol's shapes and on others."""

import numpy as np
import spectres
import spectresc

import tierra
from benchmarks.common import best_time, duration, example_spectrum, row
from reference.protocol import blocked_enumeration
from tierra import example, kernels
from tierra.grid import Bins

RANDOM = np.random.default_rng(0)


def stand_in_support(bins):
    edges = np.geomspace(2.3, 5.3, bins + 1)
    red = example_spectrum()
    lower, upper = (red.lower, red.upper) if bins == len(red) else (edges[:-1], edges[1:])
    grid = tierra.read_grid(example.EQUILIBRIUM)
    binned = grid.binned(Bins(lower, upper, np.array([-0.0119, 0, 0.0119])))
    spectra = (binned[:, :, None] / np.array([1, 1.05, 1.1])[:, None]).reshape(len(grid), 9, bins)
    sigma = np.interp(lower, red.lower, red.sigma) * np.sqrt(bins / len(red))
    return spectra, grid.parameters["log_metallicity"], sigma


def enumeration_case(count, states, nuisances, bins, *, structured=True, convert=np.asarray, note=""):
    spectra, labels, sigma = stand_in_support(bins)
    if states != len(labels):
        first, second = RANDOM.integers(len(labels), size=(2, states))
        share = RANDOM.uniform(0.5, 1, states)
        spectra = (
            share[:, None, None] * spectra[first, :nuisances]
            + (1 - share[:, None, None]) * spectra[second, :nuisances]
        )
        labels = labels[first]
    spectra = np.ascontiguousarray(spectra[:, :nuisances])
    if not structured:
        spectra = 0.02 + sigma * RANDOM.standard_normal(spectra.shape)
    observed = spectra[RANDOM.integers(states, size=count), RANDOM.integers(nuisances, size=count)]
    arguments = (convert(observed + sigma * RANDOM.standard_normal(observed.shape)), spectra, labels, sigma)
    repeats = 3 if count * spectra.size > 1e8 else 20
    ours = best_time(lambda: kernels.enumerate_posterior(*arguments), repeats)
    theirs = best_time(lambda: blocked_enumeration(*arguments), repeats)
    flat = spectra.reshape(-1, bins)
    block = np.ascontiguousarray(arguments[0][:1024], dtype=float)
    product = best_time(lambda: block @ flat.T, repeats) * count / len(block)
    label = f"Enumeration, {count:,} x {states:,} x {nuisances} x {bins:,}{note}"
    row(label, ours, "blocked NumPy", theirs, f"bare float64 product, {duration(product)}")


def enumeration():
    enumeration_case(4096, 192, 9, 127)
    enumeration_case(4096, 192, 9, 127, structured=False, note=", white-noise templates")
    enumeration_case(
        4096, 192, 9, 127, convert=lambda x: np.asfortranarray(x, np.float32), note=", strided float32"
    )
    for shape in [
        (1, 192, 9, 127),
        (1, 6, 1, 28),
        (33, 191, 3, 61),
        (10**6, 6, 1, 28),
        (512, 192, 9, 4000),
        (1, 40000, 9, 127),
        (256, 40000, 1, 500),
    ]:
        enumeration_case(*shape)


def numpy_binning(wavelength, depth, lower, upper, shifts):
    """Differences of the exact cumulative integral, over the points that the bins need."""
    edges = np.append(lower, upper[-1]) + shifts[:, None]
    start, stop = np.searchsorted(wavelength, [edges.min(), edges.max()])
    x = wavelength[start - 1 : stop + 1]
    y = depth[:, start - 1 : stop + 1]
    integral = np.zeros(y.shape)
    np.cumsum((y[:, 1:] + y[:, :-1]) * (np.diff(x) / 2), axis=1, out=integral[:, 1:])
    cell = np.searchsorted(x, edges) - 1
    step = edges - x[cell]
    partial = integral[:, cell] + step * (
        y[:, cell] + (y[:, cell + 1] - y[:, cell]) * (step / 2 / (x[cell + 1] - x[cell]))
    )
    return np.diff(partial, axis=2) / (upper - lower)


def binning_case(count, points):
    red = example_spectrum()
    shifts = np.array([-1, 0, 1, 0.5]) * 0.011858
    wavelength = np.geomspace(0.3, 6, points)
    depth = 0.02 + 1e-4 * RANDOM.standard_normal((count, points))
    arguments = (wavelength, depth, red.lower, red.upper, shifts)
    np.testing.assert_allclose(kernels.bin_shifted(*arguments), numpy_binning(*arguments), rtol=1e-9)
    peers = {
        "NumPy": lambda: numpy_binning(*arguments),
        "spectres": lambda: [
            spectres.spectres(red.wavelength + shift, wavelength, depth) for shift in shifts
        ],
        "spectresc": lambda: [
            spectresc.spectres(red.wavelength + shift, wavelength, depth) for shift in shifts
        ],
    }
    times = {name: best_time(peer, 3) for name, peer in peers.items()}
    fastest = min(times, key=times.get)
    used = depth[:, np.searchsorted(wavelength, 2.3) : np.searchsorted(wavelength, 5.38)]
    limit = f"one core reading the points once, {duration(best_time(lambda: used.max(axis=1)))}"
    row(
        f"Binning, {count:,} x {points:,} points",
        best_time(lambda: kernels.bin_shifted(*arguments), 20),
        fastest,
        times[fastest],
        limit,
    )


def binning():
    binning_case(192, 1500)
    binning_case(1000, 20000)
    binning_case(1, 5001)


def normals():
    count = 4_000_000
    ours = best_time(lambda: kernels.standard_normal(count, seed=1), 20)
    theirs = best_time(lambda: RANDOM.standard_normal(count))
    row(
        "4 million normals",
        ours,
        "NumPy",
        theirs,
        f"one core filling a new array, {duration(best_time(lambda: np.ones(count)))}",
    )
