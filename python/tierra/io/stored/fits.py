"""A fit's directory."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import cast

from tierra.arrays import Json
from tierra.errors import InputError, about, reading
from tierra.fitting.results import Comparison, Verdict
from tierra.fitting.settings import Settings
from tierra.io.documents import read_json, require_version, write_json
from tierra.io.stored.findings_record import findings_record
from tierra.io.stored.fit_record import VERSION, FitRecord
from tierra.io.stored.fit_request import FitRequest
from tierra.io.stored.fit_settings import read_request
from tierra.io.stored.samples import AVERAGE_FILE, write_samples
from tierra.provenance import hash_file

RESULT_FILE = "result.json"
SETTINGS_FILE = "fit.toml"


def write_result(folder: Path, record: FitRecord, result: Verdict, texts: Mapping[str, str]) -> FitRecord:
    """Write the samples and the texts, and last the record, with the hash of everything in the folder."""
    for fit in result.ranked:
        write_samples(folder / record["grids"][fit.name]["samples"], fit)
    if isinstance(result, Comparison):
        write_samples(folder / AVERAGE_FILE, result)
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


def _from_version_2(document: Json) -> Json:
    """Add what version 3 records of a verdict."""
    added: Json = {"cautions": [], "modes": []}
    return document | added | {"grids": {name: grid | added for name, grid in document["grids"].items()}}


def _from_version_3(document: Json) -> Json:
    """A limit then had the intervals' own level, but never crossed the median."""
    return document | {"limit_level": max(document["level"], 0.5)} | findings_record(None)


def read_fit(folder: Path) -> tuple[FitRecord, FitRequest]:
    """Open a stored fit of any version, and check its files."""
    document = read_json(folder / RESULT_FILE)
    with about(folder / RESULT_FILE), reading("a fit's result"):
        require_version(document, "version", VERSION)
        _check_files(folder, document["files"])
        version = document["version"]
        if version < 2:
            document = _from_version_1(document)
        if version < 3:
            document = _from_version_2(document)
        if version < 4:
            document = _from_version_3(document)
        settings = Settings(**document["settings"])
    request = read_request(folder / SETTINGS_FILE)
    if request.settings != settings:
        raise InputError(f"{folder / RESULT_FILE}: its settings are not those of {SETTINGS_FILE}")
    if version < 2:
        # Its grids' hashes are of the models as they stand, damaged ones included.
        grids = [replace(grid, options=grid.options | {"verbatim": True}) for grid in request.grids]
        request = replace(request, grids=grids)
    return cast(FitRecord, document), request
