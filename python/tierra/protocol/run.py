"""Running the protocol into a directory, and checking a stored run."""

from concurrent.futures import Executor
from functools import partial
from pathlib import Path

import numpy as np

from tierra.arrays import FloatArray, Json
from tierra.errors import InputError, about, reading
from tierra.io import published
from tierra.io.documents import first_difference, require_version, write_json
from tierra.io.npz import open_npz, write_npz
from tierra.io.prepared import PreparedGrid
from tierra.protocol.config import check_config, read_config, smoke_config, split_states
from tierra.protocol.draws import CONDITIONS, STREAMS, Draws, conditions, nuisance_support
from tierra.protocol.estimators import FAMILIES, Arrays, Experiment, States, learned_arrays, reference_arrays
from tierra.protocol.gates import judge
from tierra.protocol.metrics import seed_metrics, summarise, summarise_states
from tierra.provenance import hash_file, hash_values, source_state, versions
from tierra.tasks import run_tasks

VERSION = 1
MAX_SIMULATED_VALUES = 10**9
_PINNED_FAMILY = {"grid": "rcte", "external_grid": "photochemical"}
_RECORDED_INPUTS = (
    "family",
    "archive",
    "archive_bytes",
    "archive_md5",
    "archive_sha256",
    "prism_sha256",
    "grid_sha256",
    "shifts_um",
)


def _evidence(config: Json, inputs: Json, source: Json, smoke: bool) -> str:
    if smoke:
        return "smoke"
    pinned = all(
        record["archive_sha256"] == published.ARCHIVES[_PINNED_FAMILY[role]].sha256
        and record["prism_sha256"] in (published.PRISM_SHA256, published.PRISM_TEXT_SHA256)
        for role, record in inputs.items()
    )
    if not pinned or config != read_config() or source["kind"] == "unidentified":
        return "exploratory"
    if not source["clean"]:
        raise InputError(
            f"a main run needs clean source, but this {source['kind']} is dirty: tracked files have changed. "
            "Commit or undo the changes, or use --smoke"
        )
    return "main"


def _experiment(config: Json, grid: PreparedGrid, external: PreparedGrid | None) -> tuple[Experiment, Json]:
    labels = grid.labels(config["target"])
    indices = split_states(config, grid.states, grid.manifest.get("splits"))
    splits = {name: States(grid.spectra[rows], labels[rows]) for name, rows in indices.items()}
    ids = {name: [grid.states[row]["id"] for row in rows] for name, rows in indices.items()}
    if external is not None:
        if not (np.array_equal(external.edges, grid.edges) and np.array_equal(external.sigma, grid.sigma)):
            raise InputError(
                "the external grid has other bins or errors; prepare both with the same --instrument"
            )
        splits["external"] = States(external.spectra, external.labels(config["target"]))
        ids["external"] = [state["id"] for state in external.states]
    cases = max(len(CONDITIONS), len(nuisance_support(config)))
    values = max(map(len, ids.values())) * max(config["draws"].values()) * grid.sigma.size * cases
    if values > MAX_SIMULATED_VALUES:
        raise InputError(
            f"a seed would simulate {values:,} depths, above the limit of "
            f"{MAX_SIMULATED_VALUES:,}; lower the draws"
        )
    states = {name: {"ids": ids[name], "labels": splits[name].labels.tolist()} for name in splits}
    is_training = np.isin(np.arange(labels.size), indices["train"])
    return Experiment(config, grid.sigma, States(grid.spectra, labels), is_training, splits), states


def _half_of_seed(experiment: Experiment, task: tuple[int, bool]) -> Arrays:
    seed, learned = task
    return learned_arrays(experiment, seed) if learned else reference_arrays(experiment, seed)


def _labels(states: Json) -> dict[str, FloatArray]:
    return {name: np.array(split["labels"], dtype=np.float64) for name, split in states.items()}


def _results(config: Json, seeds: list[Json], by_state: list[Arrays], smoke: bool) -> Json:
    return {
        "summary": summarise(seeds),
        "gates": judge(config, seeds, smoke=smoke),
        "by_condition": {condition: summarise(seeds, (condition,)) for condition in CONDITIONS},
        "by_state": {family: summarise_states(by_state, family) for family in seeds[0]["metrics"]},
        "seeds": seeds,
    }


def _training_draws(config: Json, seed: int, bins: int, states: int) -> str:
    """Return a hash of the integer draws, which are exact on every CPU."""
    draws = Draws(config, seed, bins)
    network = config["network"]
    per_state = config["draws"]["train"]
    picks = draws.indices("train_nuisance", (states, per_state), len(nuisance_support(config)))
    batches = draws.indices("batches", (network["updates"], network["batch_size"]), states * per_state)
    return hash_values(picks.astype("<u4"), batches.astype("<u4"))


def run(
    folder: Path,
    config: Json,
    grid: PreparedGrid,
    external: PreparedGrid | None,
    smoke: bool,
    executor: Executor | None,
) -> Json:
    """Write a run into `folder` and return its report."""
    grids = {"grid": grid} | ({"external_grid": external} if external else {})
    inputs = {
        role: {key: item.manifest.get(key) for key in _RECORDED_INPUTS}
        | {"manifest_sha256": item.manifest_sha256}
        for role, item in grids.items()
    }
    source = source_state()
    evidence = _evidence(config, inputs, source, smoke)
    config = smoke_config(config) if smoke else config
    experiment, states = _experiment(config, grid, external)
    write_npz(
        folder / "inputs.npz",
        {"sigma": grid.sigma, "edges": grid.edges}
        | {f"{name}.spectra": split.spectra for name, split in experiment.splits.items()},
    )
    files = {"inputs.npz": hash_file(folder / "inputs.npz")}
    seeds = []
    by_state = []
    # The halves alternate because training holds the GIL often and enumeration hardly ever.
    tasks = [(seed, learned) for seed in config["seeds"] for learned in (True, False)]
    arrays: Arrays = {}
    for half, (seed, learned) in zip(
        run_tasks(partial(_half_of_seed, experiment), tasks, "running seeds", executor), tasks, strict=True
    ):
        arrays = half if learned else arrays | half
        if not learned:
            record, per_state = seed_metrics(config, arrays, _labels(states))
            write_npz(folder / f"seed-{seed}.npz", arrays | per_state)
            files[f"seed-{seed}.npz"] = hash_file(folder / f"seed-{seed}.npz")
            training = _training_draws(config, seed, grid.sigma.size, len(states["train"]["ids"]))
            seeds.append({"seed": seed, "training_draws_sha256": training, **record})
            by_state.append(per_state)
    report = {
        "format": "tierra-protocol-run",
        "version": VERSION,
        "evidence": evidence,
        **_results(config, seeds, by_state, smoke),
        "config": config,
        "config_sha256": hash_values(config),
        "conditions": {
            name: {"shift_index": shift, "dilution": f} for name, (shift, f) in conditions(config).items()
        },
        "rng": {"generator": "Philox4x32-10 with Box-Muller", "streams": STREAMS},
        "states": states,
        "inputs": inputs,
        "files": files,
        "source": source,
        "versions": versions(),
    }
    write_json(folder / "report.json", report, indent=None)
    return report


def _check_seed(folder: Path, config: Json, seed: int, states: Json) -> tuple[Json, Arrays]:
    with open_npz(folder / f"seed-{seed}.npz") as archive:
        arrays = {name: archive[name] for name in archive.shapes}
        draws = Draws(config, seed, arrays["test.noise"].shape[-1])
        for split in states.keys() & {"calibration", *FAMILIES}:
            stored = arrays[f"{split}.noise"]
            expected = config["draws"]["test" if split == "external" else split]
            if (
                stored.shape[:2] != (len(states[split]["ids"]), expected)
                or np.abs(stored - draws.noise(split, len(stored))).max() > 1e-12
            ):
                raise InputError(f"the stored {split} noise is not what seed {seed} generates")
        record, per_state = seed_metrics(config, arrays, _labels(states))
        for name, values in per_state.items():
            if not np.allclose(arrays[name], values, rtol=1e-12, atol=1e-9):
                raise InputError(f"{name} does not follow from the stored intervals")
    training = _training_draws(config, seed, draws.bins, len(states["train"]["ids"]))
    return {"seed": seed, "training_draws_sha256": training, **record}, per_state


def check_run(folder: Path, report: Json) -> None:
    """Verify the hashes, regenerate the draws, and recompute every radius, metric and gate."""
    with about(folder / "report.json"), reading("a protocol report"):
        require_version(report, "version", VERSION)
        config = check_config(report["config"])
        smoke = report["evidence"] == "smoke"
        if hash_values(config) != report["config_sha256"]:
            raise InputError("its configuration does not match config_sha256")
        for name in ("inputs.npz", *(f"seed-{seed}.npz" for seed in config["seeds"])):
            if not (folder / name).is_file() or hash_file(folder / name) != report["files"][name]:
                raise InputError(f"{name} is missing or does not match its recorded hash")
        checked = list(
            run_tasks(
                lambda seed: _check_seed(folder, config, seed, report["states"]),
                config["seeds"],
                "checking seeds",
            )
        )
        fresh = _results(config, [record for record, _ in checked], [arrays for _, arrays in checked], smoke)
        fresh["evidence"] = _evidence(config, report["inputs"], report["source"], smoke)
        if difference := first_difference({key: report[key] for key in fresh}, fresh):
            raise InputError(difference)
