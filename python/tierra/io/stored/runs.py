"""A protocol run's directory."""

from pathlib import Path

from tierra.arrays import FloatArray, Json
from tierra.errors import InputError, about, reading
from tierra.io.documents import read_json, require_version, write_json
from tierra.io.npz import open_npz, write_npz
from tierra.protocol.estimators import Arrays, Experiment
from tierra.protocol.run import VERSION
from tierra.provenance import hash_file

REPORT_FILE = "report.json"
INPUTS_FILE = "inputs.npz"


def _seed_file(seed: int) -> str:
    return f"seed-{seed}.npz"


def _write(folder: Path, name: str, arrays: Arrays) -> dict[str, str]:
    write_npz(folder / name, arrays)
    return {name: hash_file(folder / name)}


def write_inputs(folder: Path, experiment: Experiment, edges: FloatArray) -> dict[str, str]:
    """Return the file's name and hash."""
    spectra = {f"{name}.spectra": split.spectra for name, split in experiment.splits.items()}
    return _write(folder, INPUTS_FILE, {"sigma": experiment.sigma, "edges": edges} | spectra)


def write_seed(folder: Path, seed: int, arrays: Arrays) -> dict[str, str]:
    """Return the file's name and hash."""
    return _write(folder, _seed_file(seed), arrays)


def write_report(folder: Path, report: Json) -> None:
    write_json(folder / REPORT_FILE, report, indent=None)


def read_report(folder: Path) -> Json:
    """Open a run's report, and check the hashes of its other files."""
    report = read_json(folder / REPORT_FILE)
    with about(folder / REPORT_FILE), reading("a protocol report"):
        require_version(report, "version", VERSION)
        for name in (INPUTS_FILE, *map(_seed_file, report["config"]["seeds"])):
            if not (folder / name).is_file() or hash_file(folder / name) != report["files"][name]:
                raise InputError(f"{name} is missing or does not match its recorded hash")
    return report


def read_seed(folder: Path, seed: int) -> Arrays:
    with open_npz(folder / _seed_file(seed)) as archive:
        return {name: archive[name] for name in archive.shapes}
