"""Checking a stored fit: its hashes, its intervals against its samples, and a new fit."""

from pathlib import Path

from tierra.atmosphere.folders import folder_of, tables_in
from tierra.commands.fit import load
from tierra.errors import InputError, about, reading
from tierra.fitting.findings.gathered import findings_of
from tierra.io.documents import first_difference
from tierra.io.stored.fit_record import FitRecord, Inputs, VerdictRecord, interval_from, result_record
from tierra.io.stored.fits import RESULT_FILE, SETTINGS_FILE, read_fit
from tierra.io.stored.stored_intervals import check_against_samples
from tierra.provenance import hash_file
from tierra.report.quantities import quoted


def _check_inputs(stored: Inputs, found: Inputs) -> None:
    for kind, items in found.items():
        if [item["sha256"] for item in items] != [item["sha256"] for item in stored[kind]]:
            paths = ", ".join(item["path"] for item in items)
            raise InputError(f"the input has changed: {paths} no longer match the recorded hashes")
    if [item["data_sha256"] for item in found["spectra"]] != [
        item["data_sha256"] for item in stored["spectra"]
    ]:
        raise InputError(f"its bins are not those of {SETTINGS_FILE}")


def _check_opacities(stored: FitRecord, folder: Path) -> None:
    paths = {table.path.name: table.path for table in tables_in(folder)}
    tables = [
        table for fit in stored["grids"].values() for table in fit["provenance"].get("opacities", {}).values()
    ]
    for name, sha256 in sorted({(table["file"], table["sha256"]) for table in tables}):
        if name not in paths or hash_file(paths[name]) != sha256:
            raise InputError(
                f"the input has changed: {name} in {folder} is missing or does not match its hash"
            )


def _has_same_environment(stored: FitRecord, fresh: FitRecord) -> bool:
    return all(stored[key] == fresh[key] for key in ("version", "model_sha256", "versions", "source"))


def _verdict_text(record: VerdictRecord) -> str:
    reasons = f" ({', '.join(record['reasons'])})" if record["reasons"] else ""
    return f"{quoted(interval_from(record)).text}, {record['decision']}{reasons}"


def replay_fit(folder: Path) -> tuple[FitRecord, str]:
    """Return the stored record, and what was checked."""
    stored, request = read_fit(folder)
    loaded = load(request, None)
    with about(folder / RESULT_FILE), reading("a fit's result"):
        _check_inputs(stored["inputs"], loaded.inputs)
        if request.atmosphere:
            _check_opacities(stored, folder_of(request.atmosphere.opacities))
        check_against_samples(folder, stored)
        was = _verdict_text(stored)
    checked = (
        "file and input hashes, and the intervals from their samples. The machine or the version differs"
    )
    try:
        result = loaded.fit(None)
        fresh = result_record(result, loaded.inputs, findings_of(result) if stored["exclusion"] else None)
    except InputError as error:
        return stored, f"{checked}, and today's rules refuse these settings: {error}"
    if not _has_same_environment(stored, fresh):
        alike = "alike" if fresh["decision"] == stored["decision"] else "otherwise"
        return (
            stored,
            f"{checked}. Today's rules decide {alike}: {_verdict_text(fresh)}, where the result has {was}",
        )
    # The inputs may have moved, and the fresh result has no files.
    expected = {**fresh, "inputs": stored["inputs"], "files": stored["files"]}
    if difference := first_difference(stored, expected):
        raise InputError(f"{folder / RESULT_FILE}: {difference}")
    return stored, "file and input hashes, and every value"
