"""The protocol in vectorised float64 NumPy: an oracle for the tests and the benchmarks' baseline."""

import json
import sys
from pathlib import Path

import numpy as np

from reference.kernels import project

KNOWN = [(shift, dilution) for shift in (1, 0, 2) for dilution in (0.0, 0.05, 0.1)]
CONDITIONS = [(1, 0.0), (1, 0.1), (0, 0.0), (2, 0.0), (0, 0.1), (2, 0.1), (3, 0.025)]


def blocked_enumeration(observations, spectra, labels, sigma, level=0.9, block=256):
    """The seven summaries, through one matrix product for each block of observations."""
    distinct, place = np.unique(labels, return_inverse=True)
    members = (place[:, None] == np.arange(distinct.size)).astype(float)
    models = project(spectra.swapaxes(0, 1).reshape(-1, sigma.size), sigma)
    half_norms = 0.5 * np.einsum("ij,ij->i", models, models)
    out = []

    def ends(mass):
        cumulative = np.cumsum(mass, axis=-1) / mass.sum(axis=-1, keepdims=True)
        return [distinct[np.argmax(cumulative >= q, axis=-1)] for q in ((1 - level) / 2, (1 + level) / 2)]

    for start in range(0, len(observations), block):
        y = project(observations[start : start + block], sigma)
        log_weight = y @ models.T
        log_weight -= half_norms
        log_weight = log_weight.reshape(len(y), -1, len(labels))
        peaks = log_weight.max(axis=2, keepdims=True)
        log_weight -= peaks
        np.exp(np.maximum(log_weight, -100, out=log_weight), out=log_weight)
        conditional = (log_weight.reshape(-1, len(labels)) @ members).reshape(len(y), -1, distinct.size)
        peak = peaks.max(axis=1)
        mass = (conditional * np.exp(peaks - peak[:, None])).sum(axis=1)
        (low, high) = ends(conditional)
        chi2 = np.einsum("ij,ij->i", y, y) - 2 * peak[:, 0]
        evidence = np.log(mass.sum(axis=1) / len(models)) - chi2 / 2
        out.append([mass @ distinct / mass.sum(axis=1), *ends(mass), low.min(1), high.max(1), chi2, evidence])
    return np.concatenate(out, axis=1)


def train_network(x, y, initial, batches, rate=0.003):
    mean = x.mean(0)
    scale = x.std(0)
    centre = y.mean()
    spread = y.std()
    x = (x - mean) / scale
    y = (y - centre) / spread
    units = initial.shape[1]
    p = [initial[:-1] / np.sqrt(x.shape[1]), np.zeros(units), initial[-1] / np.sqrt(units), np.zeros(1)]
    m = [0 * a for a in p]
    v = [0 * a for a in p]
    for step, rows in enumerate(batches, start=1):
        batch = x[rows]
        hidden = np.tanh(batch @ p[0] + p[1])
        error = 2 * (hidden @ p[2] + p[3] - y[rows]) / len(rows)
        back = error[:, None] * p[2] * (1 - hidden**2)
        for i, gradient in enumerate([batch.T @ back, back.sum(0), hidden.T @ error, error.sum()]):
            m[i] = 0.9 * m[i] + 0.1 * gradient
            v[i] = 0.999 * v[i] + 0.001 * gradient**2
            p[i] -= rate * m[i] / (1 - 0.9**step) / (np.sqrt(v[i] / (1 - 0.999**step)) + 1e-8)
    return lambda z: (np.tanh((z - mean) / scale @ p[0] + p[1]) @ p[2] + p[3]) * spread + centre


def train_ridge(x, y):
    mean = x.mean(0)
    scale = x.std(0)
    z = (x - mean) / scale
    weights = np.linalg.solve(z.T @ z + np.eye(x.shape[1]), z.T @ (y - y.mean()))
    return lambda new: (new - mean) / scale @ weights + y.mean()


def random_draws(seed, splits, bins):
    rng = np.random.default_rng(seed)
    rows = 64 * len(splits["train"][1])
    draws = {
        name: rng.standard_normal((len(y), 64 if name == "train" else 32, bins))
        for name, (_, y) in splits.items()
    }
    return draws | {
        "picks": rng.integers(9, size=draws["train"].shape[:2]),
        "initial": rng.standard_normal((bins + 1, 32)),
        "batches": rng.integers(rows, size=(800, 256)),
    }


def run_seed(grid, splits, sigma, draws):
    """Return {(family, method): [rmse, coverage, width, acceptance]} as means over the primary conditions."""

    def noiseless(spectra, cases):
        return np.stack([spectra[:, shift] / (1 + f) for shift, f in cases], axis=1)

    def observe(split, cases):
        signal = noiseless(splits[split][0], cases).swapaxes(0, 1)[:, :, None]
        return (signal + draws[split] * sigma).reshape(-1, sigma.size), np.repeat(
            splits[split][1], draws[split].shape[1]
        )

    clean, y = observe("train", KNOWN[:1])
    signal = noiseless(splits["train"][0], KNOWN)
    augmented = (signal[np.arange(len(signal))[:, None], draws["picks"]] + draws["train"] * sigma).reshape(
        clean.shape
    )
    models = {}
    for prefix, x in (("", project(clean, sigma)), ("augmented_", project(augmented, sigma))):
        models[f"{prefix}network"] = train_network(x, y, draws["initial"], draws["batches"])
        models[f"{prefix}ridge"] = train_ridge(x, y)
    x, y = observe("calibration", KNOWN)
    nominal = (noiseless(grid[0], KNOWN[:1]), grid[1], sigma)
    threshold = np.quantile(blocked_enumeration(x[: len(y)], *nominal)[5], 0.95, method="higher")
    rank = int(np.ceil((len(y) + 1) * 0.9)) - 1
    x = project(x, sigma)
    radii = {name: np.sort(np.abs(model(x).reshape(9, -1) - y))[:, rank] for name, model in models.items()}
    results = {}
    for family in [name for name in ("test", "external") if name in splits]:
        x, y = observe(family, CONDITIONS)
        projected = project(x, sigma)
        methods = {}
        for name, model in models.items():
            estimate = model(projected)
            worst = radii[name].max()
            rules = {name: worst} if "aug" in name else {name: radii[name][0], f"{name}_worst_group": worst}
            methods |= {key: (estimate, estimate - r, estimate + r) for key, r in rules.items()}
        full = blocked_enumeration(x, noiseless(grid[0], KNOWN), grid[1], sigma)
        plain = blocked_enumeration(x, *nominal)
        methods |= {
            "grid_marginal": full[:3],
            "grid_envelope": full[[0, 3, 4]],
            "grid_nominal": plain[:3],
            "grid_nominal_checked": plain[:3],
        }
        methods["training_grid_marginal"] = blocked_enumeration(x, signal, splits["train"][1], sigma)[:3]
        for name, values in methods.items():
            estimate, low, high = (np.reshape(value, (7, -1))[:6] for value in values)
            accepted = (high - low <= 0.6) & (
                (plain[5] <= threshold).reshape(7, -1)[:6] if "checked" in name else True
            )
            rmse = np.sqrt(np.mean((estimate - y) ** 2, axis=1)).mean()
            results[family, name] = [
                rmse,
                np.mean((low <= y) & (y <= high)),
                np.mean(high - low),
                accepted.mean(),
            ]
    return results


def load(config, *folders):
    """Return the grid, the splits and sigma from prepared folders; a second folder is the external family."""
    states = [json.loads(Path(folder, "manifest.json").read_text())["states"] for folder in folders]
    arrays = [np.load(Path(folder, "grid.npz")) for folder in folders]
    grids = [
        (a["spectra"], np.array([s["log_metallicity"] for s in rows]))
        for a, rows in zip(arrays, states, strict=True)
    ]
    splits = {"external": grids[1]} if len(grids) > 1 else {}
    for name, rule in config["split"].items():
        chosen = [all(state[axis] in rule[axis] for axis in rule) for state in states[0]]
        splits[name] = (grids[0][0][chosen], grids[0][1][chosen])
    return grids[0], splits, arrays[0]["sigma"]


if __name__ == "__main__":
    settings = json.loads(Path(sys.argv[1]).read_text())
    whole, parts, errors = load(settings, *sys.argv[2:])
    for number in settings["seeds"]:
        print(
            run_seed(whole, parts, errors, random_draws(number, parts, errors.size))[
                "test", "augmented_network"
            ]
        )
