"""Planning and running the protocol, and computing a stored run's results again."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np

from tierra.arrays import Json
from tierra.errors import InputError
from tierra.protocol import published
from tierra.protocol.config import check_config, smoke_config, split_states
from tierra.protocol.draws import CONDITIONS, STREAMS, Draws, conditions, nuisance_support
from tierra.protocol.estimators import FAMILIES, Arrays, Experiment, States, learned_arrays, reference_arrays
from tierra.protocol.gates import judge
from tierra.protocol.metrics import seed_metrics, summarise, summarise_states
from tierra.protocol.prepared import PreparedGrid
from tierra.provenance import hash_values, source_state, versions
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


@dataclass(frozen=True)
class Plan:
    """A run before its seeds, with the parts of its report that are already known."""

    experiment: Experiment
    evidence: str
    states: Json
    inputs: Json
    source: Json


@dataclass(frozen=True)
class Score:
    """One seed's radii and metrics, and its `[conditions, states]` arrays of them."""

    record: Json
    by_state: Arrays


def _evidence(config: Json, frozen: Json, inputs: Json, source: Json, smoke: bool) -> str:
    if smoke:
        return "smoke"
    pinned = all(
        record["archive_sha256"] == published.ARCHIVES[_PINNED_FAMILY[role]].sha256
        and record["prism_sha256"] in (published.PRISM_SHA256, published.PRISM_TEXT_SHA256)
        for role, record in inputs.items()
    )
    if not pinned or config != frozen or source["kind"] == "unidentified":
        return "exploratory"
    if not source["clean"]:
        raise InputError(
            f"a main run needs clean source, but this {source['kind']} is dirty: tracked files have changed. "
            "Commit or undo the changes, or use `smoke=True`"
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
                "the external grid has other bins or errors; prepare both with the same `instrument=`"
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


def plan_run(
    config: Json, frozen: Json, grid: PreparedGrid, external: PreparedGrid | None, *, smoke: bool
) -> Plan:
    """`frozen` is the configuration that a main run must have."""
    grids = {"grid": grid}
    if external:
        grids["external_grid"] = external
    inputs = {
        role: {key: item.manifest.get(key) for key in _RECORDED_INPUTS}
        | {"manifest_sha256": item.manifest_sha256}
        for role, item in grids.items()
    }
    source = source_state()
    evidence = _evidence(config, frozen, inputs, source, smoke)
    experiment, states = _experiment(smoke_config(config) if smoke else config, grid, external)
    return Plan(experiment, evidence, states, inputs, source)


def _training_draws(draws: Draws, states: int) -> str:
    """Return a hash of the integer draws, which are exact on every CPU."""
    network = draws.config["network"]
    per_state = draws.config["draws"]["train"]
    picks = draws.indices("train_nuisance", (states, per_state), len(nuisance_support(draws.config)))
    batches = draws.indices("batches", (network["updates"], network["batch_size"]), states * per_state)
    return hash_values(picks.astype("<u4"), batches.astype("<u4"))


def _score(draws: Draws, arrays: Arrays, states: Json) -> Score:
    labels = {name: np.array(split["labels"], dtype=np.float64) for name, split in states.items()}
    record, by_state = seed_metrics(draws.config, arrays, labels)
    training = _training_draws(draws, len(states["train"]["ids"]))
    return Score({"seed": draws.seed, "training_draws_sha256": training, **record}, by_state)


def _half_of_seed(experiment: Experiment, task: tuple[int, bool]) -> Arrays:
    seed, learned = task
    return learned_arrays(experiment, seed) if learned else reference_arrays(experiment, seed)


def run_seeds(plan: Plan, executor: Executor | None) -> Iterator[tuple[Score, Arrays]]:
    """Yield each seed's score, and the arrays that it came from."""
    experiment = plan.experiment
    seeds = experiment.config["seeds"]
    # The halves alternate because training holds the GIL often and enumeration hardly ever.
    tasks = [(seed, learned) for seed in seeds for learned in (True, False)]
    halves = run_tasks(partial(_half_of_seed, experiment), tasks, "running seeds", executor)
    for seed, learned, references in zip(seeds, halves, halves, strict=True):
        arrays = learned | references
        yield _score(Draws(experiment.config, seed, experiment.sigma.size), arrays, plan.states), arrays


def _results(config: Json, evidence: str, scores: list[Score]) -> Json:
    seeds = [score.record for score in scores]
    by_state = [score.by_state for score in scores]
    return {
        "evidence": evidence,
        "summary": summarise(seeds),
        "gates": judge(config, seeds, smoke=evidence == "smoke"),
        "by_condition": {condition: summarise(seeds, (condition,)) for condition in CONDITIONS},
        "by_state": {family: summarise_states(by_state, family) for family in seeds[0]["metrics"]},
        "seeds": seeds,
    }


def report_of(plan: Plan, scores: list[Score], files: dict[str, str]) -> Json:
    config = plan.experiment.config
    return {
        "format": "tierra-protocol-run",
        "version": VERSION,
        **_results(config, plan.evidence, scores),
        "config": config,
        "config_sha256": hash_values(config),
        "conditions": {
            name: {"shift_index": shift, "dilution": f} for name, (shift, f) in conditions(config).items()
        },
        "rng": {"generator": "Philox4x32-10 with Box-Muller", "streams": STREAMS},
        "states": plan.states,
        "inputs": plan.inputs,
        "files": files,
        "source": plan.source,
        "versions": versions(),
    }


def _checked_score(config: Json, seed: int, states: Json, arrays: Arrays) -> Score:
    draws = Draws(config, seed, arrays["test.noise"].shape[-1])
    for split in states.keys() & {"calibration", *FAMILIES}:
        stored = arrays[f"{split}.noise"]
        expected = (len(states[split]["ids"]), config["draws"]["test" if split == "external" else split])
        if stored.shape[:2] != expected or np.abs(stored - draws.noise(split, len(stored))).max() > 1e-12:
            raise InputError(f"the stored {split} noise is not what seed {seed} generates")
    score = _score(draws, arrays, states)
    for name, values in score.by_state.items():
        if not np.allclose(arrays[name], values, rtol=1e-12, atol=1e-9):
            raise InputError(f"seed {seed}: {name} does not follow from the stored intervals")
    return score


def recompute(report: Json, frozen: Json, arrays_of: Callable[[int], Arrays]) -> Json:
    """Regenerate the draws, and return every radius, metric and gate as each seed's stored arrays give it."""
    config = check_config(report["config"])
    if hash_values(config) != report["config_sha256"]:
        raise InputError("its configuration does not match config_sha256")

    def score(seed: int) -> Score:
        return _checked_score(config, seed, report["states"], arrays_of(seed))

    scores = list(run_tasks(score, config["seeds"], "checking seeds"))
    evidence = _evidence(config, frozen, report["inputs"], report["source"], report["evidence"] == "smoke")
    return _results(config, evidence, scores)
