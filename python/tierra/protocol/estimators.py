"""Every method's estimates and intervals for one seed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tierra import kernels
from tierra.arrays import AnyArray, BoolArray, FloatArray, Json
from tierra.protocol.draws import Draws, conditions, nuisance_support, project, templates
from tierra.protocol.learned import TrainingSet, fit_networks, fit_ridges
from tierra.tasks import single_threaded_blas

LEARNED = {
    "network": ("network", "clean"),
    "network_worst_group": ("network", "worst_group"),
    "ridge": ("ridge", "clean"),
    "ridge_worst_group": ("ridge", "worst_group"),
    "augmented_network": ("augmented_network", "worst_group"),
    "augmented_ridge": ("augmented_ridge", "worst_group"),
}
"""Each learned method's regressor and calibration rule."""
REFERENCES = {
    "grid_marginal": ("marginal", "marginal"),
    "grid_envelope": ("marginal", "envelope"),
    "grid_nominal": ("nominal", "nominal"),
    "grid_nominal_checked": ("nominal", "nominal"),
    "training_grid_marginal": ("training", "training"),
}
"""Each exact method's source of estimates and of intervals."""
METHODS = (*LEARNED, *REFERENCES)
FAMILIES = ("test", "external")
_BUFFERED_VALUES = 1 << 20


@dataclass(frozen=True)
class States:
    spectra: FloatArray
    labels: FloatArray


@dataclass(frozen=True)
class Experiment:
    config: Json
    sigma: FloatArray
    grid: States
    is_training: BoolArray
    splits: dict[str, States]
    """train, calibration, test and perhaps external."""

    @property
    def families(self) -> list[str]:
        return [family for family in FAMILIES if family in self.splits]


Arrays = dict[str, AnyArray]
"""Named `split.source.quantity`, with shape `[conditions, states, draws]`; also noise and weights."""


def _training_set(experiment: Experiment, draws: Draws) -> TrainingSet:
    """Return a clean and an augmented version, with the same states and noise."""
    train = experiment.splits["train"]
    sigma = experiment.sigma
    known = project(templates(train.spectra, nuisance_support(experiment.config)) / sigma, sigma)
    noise = draws.noise("train", len(known))
    picks = draws.indices("train_nuisance", noise.shape[:2], known.shape[1])
    inputs = np.empty((2, *noise.shape))
    # A few states at a time keep the temporaries in cache.
    for states in np.array_split(np.arange(len(known)), 16):
        projected = project(noise[states], sigma)
        inputs[0, states] = known[states, :1] + projected
        inputs[1, states] = known[states[:, None], picks[states]] + projected
    return TrainingSet.standardising(
        inputs.reshape(2, -1, sigma.size), np.repeat(train.labels, noise.shape[1])
    )


def learned_arrays(experiment: Experiment, seed: int) -> Arrays:
    config = experiment.config
    sigma = experiment.sigma
    draws = Draws(config, seed, sigma.size)
    arrays: Arrays = {}
    with single_threaded_blas():
        data = _training_set(experiment, draws)
        fitted = fit_networks(data, config["network"], draws) + fit_ridges(data, config["ridge_penalty"])
        regressors = dict(
            zip(("network", "augmented_network", "ridge", "augmented_ridge"), fitted, strict=True)
        )
        for split in ("calibration", *experiment.families):
            states = experiment.splits[split]
            cases = nuisance_support(config) if split == "calibration" else list(conditions(config).values())
            signal = project(templates(states.spectra, cases) / sigma, sigma)
            noise = project(draws.noise(split, len(signal)), sigma)
            for name, regressor in regressors.items():
                arrays[f"{split}.{name}.estimate"] = regressor.predict(signal, noise)
    for name, regressor in regressors.items():
        arrays |= {f"weights.{name}.{key}": value for key, value in regressor.arrays().items()}
    return arrays


def _observations(signal: FloatArray, noise: FloatArray) -> Iterator[FloatArray]:
    """Yield `[cases, some states, draws, bins]` in one buffer, small enough to stay in cache."""
    cases = signal.shape[1]
    (states, draws, bins) = noise.shape
    step = max(1, _BUFFERED_VALUES // (cases * draws * bins))
    buffer = np.empty(cases * step * draws * bins)
    for start in range(0, states, step):
        part = noise[start : start + step]
        out = buffer[: cases * part.size].reshape(cases, *part.shape)
        yield np.add(signal[start : start + step].swapaxes(0, 1)[:, :, None], part, out=out)


def reference_arrays(experiment: Experiment, seed: int) -> Arrays:
    config = experiment.config
    sigma = experiment.sigma
    grid = experiment.grid
    draws = Draws(config, seed, sigma.size)
    known = nuisance_support(config)
    support = (templates(grid.spectra, known), grid.labels, sigma)
    subsets = {"marginal": (None, None), "training": (experiment.is_training, None), "nominal": (None, 0)}
    arrays: Arrays = {}
    for split in ("calibration", *experiment.families):
        calibrating = split == "calibration"
        signal = templates(
            experiment.splits[split].spectra, known[:1] if calibrating else list(conditions(config).values())
        )
        noise = arrays[f"{split}.noise"] = draws.noise(split, len(signal))
        names = ["nominal"] if calibrating else list(subsets)
        parts = []
        for observed in _observations(signal, noise * sigma):
            found = kernels.enumerate_subsets(
                observed.reshape(-1, sigma.size),
                *support,
                [subsets[name] for name in names],
                level=config["level"],
            )
            parts.append(np.reshape(found, (len(names), -1, *observed.shape[:3])))
        for name, fields in zip(names, np.concatenate(parts, axis=3), strict=True):
            whole = kernels.Posterior(*fields)
            kept = {
                f"{name}.estimate": whole.mean,
                f"{name}.lower": whole.lower,
                f"{name}.upper": whole.upper,
            }
            if name == "marginal":
                kept |= {"envelope.lower": whole.envelope_lower, "envelope.upper": whole.envelope_upper}
            if name == "nominal":
                kept["nominal.min_chi2"] = whole.min_chi2
            arrays |= {f"{split}.{key}": value for key, value in kept.items()}
    return arrays
