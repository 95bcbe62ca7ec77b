import multiprocessing
import sys
import threading
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from reference import kernels as oracle
from tierra import kernels

X = np.linspace(1, 3, 21)


def support(seed, count, states, nuisances, bins, *, signal=3.0, rescaled=False):
    """Templates with a few strong directions, as real ones have, so that the screen has work to do."""
    rng = np.random.default_rng(seed)
    sigma = rng.uniform(5e-5, 2e-4, bins)
    shapes = rng.standard_normal((20, bins)) * 0.6 ** np.arange(20)[:, None] * signal * sigma
    spectra = (
        0.02
        + (rng.standard_normal((states, 1, 20)) + 0.2 * rng.standard_normal((states, nuisances, 20))) @ shapes
    )
    if rescaled:
        spectra = spectra[:, np.arange(nuisances) // 3] / (1 + 0.05 * (np.arange(nuisances) % 3))[:, None]
    observed = spectra[rng.integers(states, size=count), rng.integers(nuisances, size=count)]
    return (
        observed + sigma * rng.standard_normal((count, bins)) + 1e-3,
        spectra,
        rng.integers(7, size=states) / 2,
        sigma,
    )


def assert_same_posterior(found, expected):
    np.testing.assert_array_equal(np.array(found)[1:5], expected[1:5])
    np.testing.assert_allclose(np.array(found), expected, rtol=1e-11, atol=1e-9)


@given(st.integers(0, 999), st.integers(2, 300), st.integers(1, 19), st.booleans())
def test_binning_matches_trapezoids(seed, points, count, descending):
    rng = np.random.default_rng(seed)
    x = np.concatenate([[1], np.sort(rng.uniform(1, 3, points - 2)), [3]])[:: -1 if descending else 1]
    depth = rng.standard_normal((count, points))
    (lower, upper) = np.sort(rng.uniform(1.1, 2.9, (2, 11)), axis=0)
    expected = [oracle.bin_shifted(x, row, lower, upper, [-0.1, 0, 0.05]) for row in depth]
    np.testing.assert_allclose(
        kernels.bin_shifted(x, depth, lower, upper, [-0.1, 0, 0.05]), expected, atol=1e-11
    )


def test_a_positive_shift_samples_longer_wavelengths_and_stacks_keep_their_shape():
    found = kernels.bin_shifted(X, np.broadcast_to(X, (2, 3, 21)), [1.0, 2.0], [1.5, 2.75], [0, 0.25])
    np.testing.assert_allclose(found, np.broadcast_to([[1.25, 2.375], [1.5, 2.625]], (2, 3, 2, 2)))


def test_only_non_finite_depths_inside_a_bin_matter():
    depth = np.where((X == X[4]) | (X == X[11]), np.nan, X)
    assert kernels.bin_shifted(X, depth, [X[5]], [X[10]], [0])[0, 0] == pytest.approx(1.75)
    with pytest.raises(ValueError, match="not finite in bin 1"):
        kernels.bin_shifted(X, depth, [1.5, 2.0], [2.0, 2.2], [0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"upper": [2, 3.1]}, "bin 1 .* outside the model"),
        ({"shifts": [-0.6]}, "bin 0 .*shifted.* outside"),
        ({"upper": [1.5, 3]}, "lower < upper"),
        ({"lower": [np.nan, 2]}, "finite edges"),
        ({"lower": [1.5]}, "edges but upper"),
        ({"wavelength": np.r_[X[:-1], 1]}, "strictly"),
        ({"depth": X[1:]}, "last axis"),
        ({"depth": X + 0j}, "real numbers"),
        ({"shifts": []}, "one shift"),
        ({"wavelength": X[None]}, "one-dimensional"),
        ({"resolving_power": 100}, "resolving power of 200 or more"),
        ({"throughput": ([1.6, 3], [1, 1])}, "outside the throughput table"),
        ({"throughput": ([1, 3], [0, 0])}, "no throughput"),
    ],
)
def test_bad_binning_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        kernels.bin_shifted(
            **{"wavelength": X, "depth": X, "lower": [1.5, 2], "upper": [2, 2.5], "shifts": [0]} | change
        )


@pytest.mark.parametrize("power", [None, 60.0, ([1.0, 2.03, 3.0], [40.0, 70.0, 150.0])])
@pytest.mark.parametrize("throughput", [None, ([1.0, 1.93, 3.0], [0.0, 1.0, 0.1])])
def test_response_matches_a_brute_force_convolution(power, throughput):
    x = np.geomspace(3, 1, 700)
    shift = 0.013
    depth = np.random.default_rng(1).standard_normal(700)
    lower = [1.8, 2.0]
    upper = [2.05, 2.01]
    expected = []
    for a, b in zip(lower, upper, strict=True):
        centres = np.linspace(a, b, 4001)
        sigma = (
            0 * centres
            if power is None
            else centres / (np.interp(centres, *power) if np.ndim(power) else power) / np.sqrt(8 * np.log(2))
        )
        z = np.linspace(-7, 7, 1401)
        smooth = (
            np.interp(centres[:, None] + shift + sigma[:, None] * z, x[::-1], depth[::-1])
            @ stats.norm.pdf(z)
            * 0.01
        )
        weight = np.interp(centres, *throughput) if throughput else np.ones(centres.size)
        expected.append(np.trapezoid(smooth * weight) / np.trapezoid(weight))
    found = kernels.bin_shifted(x, depth, lower, upper, [shift], resolving_power=power, throughput=throughput)
    np.testing.assert_allclose(found[0], expected, atol=2e-5)


@given(
    st.integers(0, 999),
    st.integers(1, 20),
    st.integers(1, 40),
    st.integers(1, 7),
    st.integers(2, 70),
    st.sampled_from([0.5, 0.9, 0.999]),
    st.booleans(),
)
def test_enumeration_matches_the_oracle(seed, count, states, nuisances, bins, level, rescaled):
    case = support(seed, count, states, nuisances, bins, rescaled=rescaled)
    assert_same_posterior(
        kernels.enumerate_posterior(*case, level=level), oracle.enumerate_posterior(*case, level)
    )


@pytest.mark.parametrize("rescaled", [False, True])
@pytest.mark.parametrize("signal", [0.1, 3, 40, 3000])
def test_screening_changes_nothing(signal, rescaled):
    case = support(1, 301, 130, 6, 61, signal=signal, rescaled=rescaled)
    assert_same_posterior(kernels.enumerate_posterior(*case), oracle.enumerate_posterior(*case))


@pytest.mark.parametrize("count", [2, 600])
def test_subsets_match_their_own_enumerations(count):
    observed, spectra, labels, sigma = support(8, count, 90, 6, 50, signal=6, rescaled=True)
    few = np.arange(90) % 7 == 0
    found = kernels.enumerate_subsets(
        observed, spectra, labels, sigma, [(None, None), (few, None), (None, 4)]
    )
    for posterior, part, own in zip(
        found, (spectra, spectra[few], spectra[:, 4]), (labels, labels[few], labels), strict=True
    ):
        assert_same_posterior(
            posterior, oracle.enumerate_posterior(observed, part.reshape(len(own), -1, 50), own, sigma)
        )
    with pytest.raises(ValueError, match="share a state"):
        kernels.enumerate_subsets(observed, spectra, labels, sigma, [(few, None), (~few, None)])


def test_batches_keep_their_order():
    observed, *rest = support(2, 40_000, 40, 1, 40)
    rows = [0, 16383, 16384, 39_999]
    assert_same_posterior(
        np.array(kernels.enumerate_posterior(observed, *rest))[:, rows],
        oracle.enumerate_posterior(observed[rows], *rest),
    )


def test_an_exact_match_at_extreme_precision_has_no_chi_square():
    _, spectra, labels, sigma = support(3, 1, 50, 3, 64, rescaled=True)
    found = kernels.enumerate_posterior(spectra[:, 2], spectra, labels, sigma * 1e-7)
    assert np.all(found.min_chi2 == 0)
    np.testing.assert_array_equal(found.mean, labels)


def test_a_quantile_is_the_smallest_label_that_reaches_it():
    found = kernels.enumerate_posterior(np.zeros((1, 3)), np.zeros((20, 3)), np.arange(20), np.ones(3))
    assert (found.lower[0], found.upper[0], found.log_evidence[0]) == (0, 18, 0)


def test_layout_and_dtype_change_nothing():
    case = [np.round(part * 1e5) for part in support(4, 9, 12, 2, 17)]
    expected = np.array(kernels.enumerate_posterior(*case))
    for convert in (
        np.asfortranarray,
        np.float32,
        np.int64,
        lambda a: a.astype(">f8"),
        lambda a: a.repeat(2, -1)[..., ::2],
        np.ndarray.tolist,
    ):
        np.testing.assert_array_equal(kernels.enumerate_posterior(*map(convert, case)), expected)
        np.testing.assert_array_equal(
            *(kernels.bin_shifted(X[:17], d, [1.2], [2], [0]) for d in (convert(case[1]), case[1]))
        )


@pytest.mark.parametrize("count", [1, 300])
@pytest.mark.parametrize(
    ("position", "name"), list(enumerate(["observations", "spectra", "labels", "sigma"]))
)
def test_bad_enumeration_input_is_named(position, name, count):
    case = list(support(5, count, 40, 3, 50, rescaled=True))
    good = case[position]
    for bad in (np.nan, np.inf):
        case[position] = good.copy()
        case[position].flat[-1] = bad
        with pytest.raises(ValueError, match=name):
            kernels.enumerate_posterior(*case)
    case[position] = good[..., 1:]
    with pytest.raises(ValueError, match="shape"):
        kernels.enumerate_posterior(*case)


def test_empty_input():
    observed, spectra, labels, sigma = support(5, 3, 4, 2, 5)
    assert kernels.enumerate_posterior(observed[:0], spectra, labels, sigma).mean.shape == (0,)
    with pytest.raises(ValueError, match="at least one"):
        kernels.enumerate_posterior(observed, spectra[:, :0], labels, sigma)
    with pytest.raises(ValueError, match="level"):
        kernels.enumerate_posterior(observed, spectra, labels, sigma, level=1)


def test_normals_are_pinned():
    np.testing.assert_allclose(
        kernels.standard_normal(4, seed=203),
        [-1.2959403334703363, -0.24430154480904262, -1.6062737209041955, 1.0800387768245325],
        rtol=1e-14,
    )
    for seed, stream in ((0, 0), (2**64 - 1, 2**40 + 3)):
        np.testing.assert_allclose(
            kernels.standard_normal(601, seed=seed, stream=stream),
            oracle.philox_normals(601, seed, stream),
            atol=1e-13,
        )
    np.testing.assert_array_equal(
        kernels.standard_normal((3, 700_001), seed=5).ravel()[:300_000],
        kernels.standard_normal(300_000, seed=5),
    )


def test_normals_have_gaussian_tails_and_no_correlation():
    draws = kernels.standard_normal(4_000_000, seed=1)
    assert stats.kstest(draws[:500_000], "norm").pvalue > 1e-3
    for cut in (2, 3, 4, 4.5):
        assert (
            stats.binomtest(int(np.sum(np.abs(draws) > cut)), draws.size, 2 * stats.norm.sf(cut)).pvalue
            > 1e-3
        )
    others = [np.roll(draws, lag) for lag in (1, 2, 16, 256)] + [
        kernels.standard_normal(draws.size, seed=s, stream=t) for s, t in ((1, 1), (2, 0), (0, 1))
    ]
    for other in others:
        assert max(
            abs(np.mean(draws * other)), abs(np.mean((draws**2 - 1) * (other**2 - 1))) / 2
        ) < 4.5 / np.sqrt(draws.size)


@pytest.mark.parametrize("arguments", [(-1, 0), (2.5, 0), (3, -1), (3, 2**64), (3, 1.0), ((2**30, 2**30), 0)])
def test_bad_noise_input(arguments):
    with pytest.raises(ValueError, match="shape|seed"):
        kernels.standard_normal(arguments[0], seed=arguments[1])


@pytest.mark.parametrize(("anchor", "scale"), [(0, 1), (5, 1e-3), (-12, 40)])
def test_the_bounded_prior_integrates_to_one_and_falls_away(anchor, scale):
    raw = (np.linspace(-45, 45, 20001) - anchor) / scale
    assert integrate.simpson(np.exp(kernels.bounded_log_prior(raw, anchor, scale)), x=raw) == pytest.approx(
        1, abs=1e-10
    )
    for side in (-1, 1):
        far = kernels.bounded_log_prior(-anchor / scale + side * np.geomspace(1e-2, 1e17, 300), anchor, scale)
        assert np.isfinite(far).all()
        assert np.all(np.diff(far) < 0)
        assert far[0] <= np.log(scale / 4)


def test_the_bounded_prior_has_its_formula_and_passes_nan_on():
    z = np.array([-40, -3, 0, 0.1, 31])
    expected = (
        -np.logaddexp(0, z) - np.logaddexp(0, -z) + np.log(2) - 0.5 * np.maximum(np.abs(z) - 30, 0) ** 2
    )
    np.testing.assert_allclose(kernels.bounded_log_prior((z - 1) / 2, 1, 2), expected, rtol=1e-14)
    assert np.isnan(kernels.bounded_log_prior([np.nan, 0, 0], [0, np.nan, 0], [1, 1, np.nan])).all()
    with pytest.raises(ValueError, match="scale"):
        kernels.bounded_log_prior(0, 0, 0)


def threaded_results():
    case = support(6, 3000, 100, 3, 64)
    noise = kernels.standard_normal((2000, 300), seed=1)
    binned = kernels.bin_shifted(np.arange(300), noise, np.arange(200), np.arange(200) + 7.5, [0, 1])
    return [noise.tobytes(), binned.tobytes(), np.array(kernels.enumerate_posterior(*case)).tobytes()]


def test_the_thread_count_changes_no_bit():
    expected = threaded_results()
    for count in (1, 3, 7, None):
        kernels.set_threads(count)
        assert threaded_results() == expected


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_kernels_survive_a_fork():
    expected = threaded_results()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(threaded_results).get(60) == expected


def test_python_threads_run_during_a_kernel():
    case = support(7, 20_000, 1000, 2, 100, signal=0.1)
    ticks = []
    span = []

    def work():
        span.append(time.perf_counter())
        kernels.enumerate_posterior(*case)
        span.append(time.perf_counter())

    (worker := threading.Thread(target=work)).start()
    while worker.is_alive():
        ticks.append(time.perf_counter())
        time.sleep(0.001)
    start, end = np.quantile(span, [0.25, 0.75])
    assert any(start < tick < end for tick in ticks)
