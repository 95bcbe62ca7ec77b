"""A fit's directory."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from tierra.arrays import Json
from tierra.errors import InputError, about, reading
from tierra.fitting.record import VERSION, FitRecord
from tierra.fitting.request import FitRequest
from tierra.fitting.results import Comparison, Fit, fits_of
from tierra.fitting.run import Precedent
from tierra.fitting.settings import Settings
from tierra.fitting.terms import TERMS
from tierra.io.documents import read_json, require_version, write_json
from tierra.io.stored.fit_settings import read_request
from tierra.io.stored.samples import write_samples
from tierra.provenance import hash_file

RESULT_FILE = "result.json"
SETTINGS_FILE = "fit.toml"


@dataclass(frozen=True)
class StoredFit:
    record: FitRecord
    request: FitRequest
    """With the terms that the result recorded, and no others."""
    precedent: Precedent


def write_result(
    folder: Path, record: FitRecord, result: Fit | Comparison, texts: Mapping[str, str]
) -> FitRecord:
    """Write the samples and the texts, and last the record, with the hash of everything in the folder."""
    for fit in fits_of(result):
        write_samples(folder / record["grids"][fit.name]["samples"], fit)
    if isinstance(result, Comparison):
        write_samples(folder / "samples-average.nc", result)
    for name, text in texts.items():
        (folder / name).write_bytes(text.encode(errors="replace"))
    whole: FitRecord = {**record, "files": {path.name: hash_file(path) for path in sorted(folder.iterdir())}}
    write_json(folder / RESULT_FILE, whole)
    return whole


def _check_files(folder: Path, hashes: dict[str, str]) -> None:
    if SETTINGS_FILE not in hashes:
        raise InputError(f"was written from Python objects, without a {SETTINGS_FILE} to replay")
    for name, digest in hashes.items():
        file = folder / Path(name).name
        # The settings are checked by what they say, so that their paths can follow moved inputs.
        if not file.is_file() or (name != SETTINGS_FILE and hash_file(file) != digest):
            raise InputError(f"{name} is missing or does not match its recorded hash")


def _interval_from_version_1(interval: Json) -> Json:
    kinds = {
        None: "measurement",
        "upper": "upper_limit",
        "lower": "lower_limit",
        "unconstrained": "unconstrained",
    }
    return interval | {"constraint": kinds[interval["limit"]]}


def _verdict_from_version_1(verdict: Json) -> Json:
    """Version 1 had no model error, so its headline is the interval within the grid."""
    upgraded = _interval_from_version_1(verdict)
    within_grid = {key: upgraded[key] for key in ("estimate", "lower", "upper", "constraint")}
    return upgraded | {"within_grid": within_grid, "marginal": []}


def _from_version_1(document: Json) -> Json:
    """Add what version 2 records, and keep all else, the version included."""
    grids = {}
    for name, grid in document["grids"].items():
        added = {
            "share": grid["weight"],
            "model_error": {},
            "outliers": [],
            "holes": {},
            "prebinned": False,
            "axes_on_edge": [],
            "offsets_ppm": {},
        }
        whitening = {"flat_axes": []} | grid["whitening"]
        grids[name] = _verdict_from_version_1(grid) | added | {"whitening": whitening}
    without = {name: _interval_from_version_1(found) for name, found in document["without"].items()}
    return _verdict_from_version_1(document) | {"grids": grids, "without": without}


def read_fit(folder: Path) -> StoredFit:
    """Open a stored fit of any version, and check its files."""
    # A fit records every term that it knew of, so one that it does not name was not in its model.
    unnamed: Json = {term.name: False for term in TERMS if term.default}
    document = read_json(folder / RESULT_FILE)
    with about(folder / RESULT_FILE), reading("a fit's result"):
        require_version(document, "version", VERSION)
        _check_files(folder, document["files"])
        is_version_1 = document["version"] == 1
        if is_version_1:
            document = _from_version_1(document)
            unnamed |= {"model_error": 0, "discrepancy_length": 0.05}
        settings = Settings(**(unnamed | document["settings"]))
        tests = {name: grid["self_test"] for name, grid in document["grids"].items()}
        weights = {name: float(test["interpolation_error_weight"]) for name, test in tests.items() if test}
    request = read_request(folder / SETTINGS_FILE, unnamed)
    if request.settings != settings:
        raise InputError(f"{folder / RESULT_FILE}: its settings are not those of {SETTINGS_FILE}")
    if is_version_1:
        grids = [replace(grid, options=grid.options | {"verbatim": True}) for grid in request.grids]
        request = replace(request, grids=grids)
    return StoredFit(cast(FitRecord, document), request, Precedent(weights, rivals_share_priors=is_version_1))
