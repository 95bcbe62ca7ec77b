"""A fit's directory."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np

from tierra.errors import InputError, about, reading
from tierra.fitting.record import VERSION, FitRecord
from tierra.fitting.request import FitRequest
from tierra.fitting.results import Fit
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


def _write_posterior(path: Path, fit: Fit) -> None:
    log_likelihood = fit.run.log_likelihood
    posterior = {
        name: np.ascontiguousarray(draws.reshape(log_likelihood.shape).T)
        for name, draws in fit.samples.items()
    }
    write_samples(path, {"posterior": posterior, "sample_stats": {"log_likelihood_total": log_likelihood.T}})


def write_result(folder: Path, record: FitRecord, fits: list[Fit], texts: Mapping[str, str]) -> FitRecord:
    """Write the samples and the texts, and last the record, with the hash of everything in the folder."""
    for fit in fits:
        _write_posterior(folder / record["grids"][fit.name]["samples"], fit)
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


def read_fit(folder: Path) -> StoredFit:
    """Open a stored fit, and check its files."""
    # A fit records every term that it knew of, so one that it does not name was not in its model.
    unnamed = {term.name: False for term in TERMS if term.default}
    document = read_json(folder / RESULT_FILE)
    with about(folder / RESULT_FILE), reading("a fit's result"):
        require_version(document, "version", VERSION)
        _check_files(folder, document["files"])
        settings = Settings(**(unnamed | document["settings"]))
    request = read_request(folder / SETTINGS_FILE, unnamed)
    if request.settings != settings:
        raise InputError(f"{folder / RESULT_FILE}: its settings are not those of {SETTINGS_FILE}")
    return StoredFit(cast(FitRecord, document), request)
