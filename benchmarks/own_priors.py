"""Truths from each chemistry's own priors, whose ranks must be uniform: `python -m benchmarks.own_priors`."""

import sys
import time
from functools import partial

import numpy as np
from scipy import stats

import tierra
from benchmarks.common import atmosphere_opacities
from helpers import WASP_39
from tierra import kernels
from tierra.calibration import covers
from tierra.fitting.inputs.problem import set_up
from tierra.fitting.many import judge_rows
from tierra.fitting.trust.estimates import Estimate
from tierra.tasks import single_threaded_blas

TRUTHS = 200
_ERROR = 6e-5


def simulated(problem, count):
    """Return each quantity's truths, and the spectra with every part of the noise that the model has."""
    points = problem.possible_draws(problem.parameters, 2 * count, 1, 0)[:count]
    truths = {
        item.name: item.natural(column) for item, column in zip(problem.parameters, points.T, strict=True)
    }
    truths |= {item.name: problem.source.derive(item.name, truths) for item in problem.source.derived}
    noise = problem.noise
    rng = np.random.default_rng(0)
    depths = problem.predictor.predict(points[:, [item.is_free for item in problem.parameters]])
    depths += (
        truths[noise.amplitude][:, None] * rng.normal(size=(count, len(noise.correlated))) @ noise.correlated
    )
    has_band = rng.random(count) < 0.5
    depths += (has_band * rng.normal(size=count))[:, None] * noise.bands[
        rng.integers(len(noise.bands), size=count)
    ]
    [inflation] = noise.inflations
    return truths, depths + truths[inflation][:, None] * _ERROR * kernels.standard_normal(
        depths.shape, seed=2
    )


def marginals(names, judgement):
    posterior = judgement.target.posterior
    found = [Estimate(posterior, posterior.problem.named[name]).headline for name in names]
    return [(marginal.interval(0.9), marginal.draws.ravel()[::7].copy()) for marginal in found]


def report(chemistry):
    edges = np.geomspace(2.9, 5.15, 47)
    bins = tierra.Spectrum(edges[:-1], edges[1:], np.full(46, WASP_39.depth), _ERROR)
    air = tierra.Atmosphere(WASP_39, atmosphere_opacities(), chemistry)
    start = time.perf_counter()
    with single_threaded_blas():
        [problem] = set_up([air], bins, tierra.Settings(model_error=0), None)
        names = [
            "log_metallicity",
            *(f"log_{gas}" for gas in problem.source.provenance["gases"]),
            "log_cloud_top",
        ]
        truths, depths = simulated(problem, TRUTHS)
        rows, _ = judge_rows(problem, depths, partial(marginals, names), None)
    print(
        f"\n| {chemistry}, in {time.perf_counter() - start:.0f} s | Central 90% | As quoted | p of "
        f"uniform ranks |"
    )
    print("|---" * 4 + "|")
    # A truth and a sample can both be exactly absent.
    ties = np.random.default_rng(0).random(TRUTHS)
    for name, found in zip(names, zip(*rows, strict=True), strict=True):
        pairs = list(zip(found, truths[name], strict=True))
        held = [covers(one.lower, one.upper, truth, one.constraint) for (one, _), truth in pairs]
        below, equal = np.transpose(
            [(np.mean(draws < truth), np.mean(draws == truth)) for (_, draws), truth in pairs]
        )
        ranks = below + ties * equal
        central = np.mean(np.abs(ranks - 0.5) < 0.45)
        print(
            f"| {name} | {central:.3f} | {np.mean(held):.3f} | {stats.kstest(ranks, 'uniform').pvalue:.3f} |"
        )


if __name__ == "__main__":
    for chemistry in sys.argv[1:] or ("free", "equilibrium", "quenched", "either"):
        report(chemistry)
