"""`tierra audit`, and bundles for it from a prepared grid."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tierra import kernels
from tierra.arrays import Json, PathLike
from tierra.audit.decision import Criteria, audit
from tierra.errors import InputError
from tierra.io.bundles import ROLES, Bundle, read_bundle, write_bundle
from tierra.io.documents import write_json
from tierra.io.outputs import new_directory, new_file
from tierra.io.prepared import read_prepared
from tierra.protocol.config import read_config, split_states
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
    """Audit four bundles and return the report, which is also written to the new file `output`."""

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
    """Write `support`, `calibration` and `validation` bundles under the new directory `output`.

    The support is the configuration's training split at every nuisance. Its calibration and test splits get
    one clean draw of noise each; `labels` keeps only some of their states, and `exclude` drops some by ID.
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
