"""`tierra audit`, and bundles for it from a prepared grid."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tierra import kernels
from tierra.arrays import Json, PathLike
from tierra.audit.bundle import Bundle
from tierra.audit.decision import Criteria, audit
from tierra.errors import InputError
from tierra.io.documents import write_json
from tierra.io.outputs import new_directory, new_file
from tierra.io.stored.bundles import ROLES, read_bundle, write_bundle
from tierra.io.stored.configs import read_config
from tierra.io.stored.prepared import read_prepared
from tierra.protocol.config import split_states
from tierra.protocol.draws import UNSHIFTED, nuisance_support, templates
from tierra.provenance import hash_values, versions


def read_bundles(*paths: PathLike) -> dict[str, Bundle]:
    return {role: read_bundle(path, role) for role, path in zip(ROLES, paths, strict=True)}


def run_audit(
    support: PathLike,
    calibration: PathLike,
    validation: PathLike,
    observation: PathLike,
    output: PathLike | None = None,
    *,
    criteria: Criteria | None = None,
) -> Json:
    """Accept or abstain on one observation, by exact enumeration of a finite support.

    Args:
        support: The bundle of labelled templates.
        calibration: The bundle that sets the threshold on chi-square.
        validation: The bundle that qualifies the rule.
        observation: The bundle to judge.
        output: A new JSON file for the report.
        criteria: The thresholds, if not the specified ones.

    Returns:
        The report, with its `decision` and `reasons`. An abstention does not raise.

    Raises:
        InputError: If a bundle is damaged, two share a state or differ in their bins, or `output` exists.
    """

    def report() -> Json:
        bundles = read_bundles(support, calibration, validation, observation)
        return audit(bundles, criteria or Criteria()) | {"versions": versions()}

    if output is None:
        return report()
    with new_file(output) as staged:
        write_json(staged, found := report())
    return found


def write_grid_bundles(
    grid: PathLike,
    output: PathLike,
    *,
    config: PathLike | None = None,
    seed: int = 0,
    labels: Sequence[float] | None = None,
    exclude: Sequence[str] = (),
) -> dict[str, Path]:
    """Write an audit's `support`, `calibration` and `validation` bundles from a prepared grid.

    The support is the training split at every nuisance. The calibration and test splits get one clean draw
    of noise each.

    Args:
        grid: A directory that `prepare` wrote.
        output: A new directory.
        config: The protocol's configuration, for its splits and nuisances; by default the frozen one.
        seed: Selects the noise.
        labels: Keeps only the calibration and validation states with these values of the target.
        exclude: Drops those with these IDs.

    Returns:
        Each bundle's directory, by its role.

    Raises:
        InputError: If a role is left without a state, or `output` exists.
    """
    prepared = read_prepared(grid)
    settings = read_config(config)
    splits = split_states(settings, prepared.states, prepared.manifest.get("splits"))
    truth = prepared.labels(settings["target"])
    ids = np.array([state["id"] for state in prepared.states])
    wanted = (np.isin(truth, labels) if labels is not None else True) & ~np.isin(ids, list(exclude))
    roles = {"support": "train", "calibration": "calibration", "validation": "test"}
    with new_directory(output) as folder:
        for stream, (role, split) in enumerate(roles.items()):
            rows = splits[split] if role == "support" else splits[split][wanted[splits[split]]]
            if not rows.size:
                raise InputError(f"no {role} state is left after choosing labels and exclusions")
            if role == "support":
                arrays = {"spectra": templates(prepared.spectra[rows], nuisance_support(settings))}
            else:
                noise = kernels.standard_normal((rows.size, prepared.sigma.size), seed=seed, stream=stream)
                arrays = {
                    "observations": prepared.spectra[rows, UNSHIFTED] + noise * prepared.sigma,
                    "sigma": prepared.sigma,
                }
            write_bundle(
                folder / role,
                role,
                dataset_id=f"{prepared.manifest['grid_sha256'][:12]}-{role}",
                source=f"{split} split of {prepared.manifest.get('archive')} "
                f"under {settings['name']}, noise seed {seed}",
                state_ids=ids[rows].tolist(),
                state_fingerprints=[
                    prepared.states[row].get("sha256") or hash_values(prepared.spectra[row]) for row in rows
                ],
                source_fingerprint=None,
                wavelength_microns=(prepared.edges[1:] + prepared.edges[:-1]) / 2,
                labels=truth[rows],
                **arrays,
            )
    return {role: Path(output) / role for role in roles}
