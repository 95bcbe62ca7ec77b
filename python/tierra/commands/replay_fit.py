"""Checking a stored fit by fitting again, with the terms that it recorded."""

from pathlib import Path

from tierra.commands.fit import load
from tierra.errors import InputError, about, reading
from tierra.fitting.record import FitRecord, Inputs, IntervalRecord, result_record
from tierra.io.documents import first_difference
from tierra.io.stored.fits import RESULT_FILE, SETTINGS_FILE, read_fit

# Another machine's rounding gives other chains, whose quantiles differ by less than this share of the width.
_MONTE_CARLO_TOLERANCE = 0.15


def _check_inputs(stored: Inputs, found: Inputs) -> None:
    for kind, items in found.items():
        if [item["sha256"] for item in items] != [item["sha256"] for item in stored[kind]]:
            paths = ", ".join(item["path"] for item in items)
            raise InputError(f"the input has changed: {paths} no longer match the recorded hashes")
    if [item["data_sha256"] for item in found["spectra"]] != [
        item["data_sha256"] for item in stored["spectra"]
    ]:
        raise InputError(f"its bins are not those of {SETTINGS_FILE}")


def _has_same_environment(stored: FitRecord, fresh: FitRecord) -> bool:
    return all(stored[key] == fresh[key] for key in ("version", "model_sha256", "versions", "source"))


def _check_every_value(stored: FitRecord, fresh: FitRecord) -> None:
    # The inputs may have moved, and the fresh result has no files.
    expected = {**fresh, "inputs": stored["inputs"], "files": stored["files"]}
    if difference := first_difference(stored, expected):
        raise InputError(difference)


def _check_near(place: str, stored: float, fresh: float, width: float) -> None:
    if not abs(stored - fresh) <= _MONTE_CARLO_TOLERANCE * width:
        raise InputError(f"{place} is {stored!r} in the file, but recomputes to {fresh!r}")


def _check_interval(stored: IntervalRecord, fresh: IntervalRecord) -> None:
    width = fresh["upper"] - fresh["lower"]
    _check_near("estimate", stored["estimate"], fresh["estimate"], width)
    # The ends of a limit and those of a central interval are different quantiles.
    if stored["limit"] == fresh["limit"]:
        for end in ("lower", "upper"):
            _check_near(end, stored[end], fresh[end], width)


def _check_posteriors(stored: FitRecord, fresh: FitRecord) -> None:
    """Compare the target's quantiles under each grid, which no rule of the verdict touches."""
    target = fresh["target"]
    for name, grid in fresh["grids"].items():
        old = stored["grids"][name]["parameters"][target]
        new = grid["parameters"][target]
        for key in ("median", "lower", "upper"):
            _check_near(f"{name}'s {key}", old[key], new[key], new["upper"] - new["lower"])


def _verdict_text(record: FitRecord) -> str:
    reasons = f" ({', '.join(record['reasons'])})" if record["reasons"] else ""
    return record["decision"] + reasons


def replay_fit(folder: Path) -> tuple[FitRecord, str]:
    """Return the stored record, and what was checked."""
    stored = read_fit(folder)
    loaded = load(stored.request, None)
    with about(folder / RESULT_FILE), reading("a fit's result"):
        _check_inputs(stored.record["inputs"], loaded.inputs)
    fresh = result_record(loaded.fit(None), loaded.inputs)
    with about(folder / RESULT_FILE), reading("a fit's result"):
        if _has_same_environment(stored.record, fresh):
            _check_every_value(stored.record, fresh)
            return stored.record, "file and input hashes, and every value"
        _check_posteriors(stored.record, fresh)
        _check_interval(stored.record, fresh)
        old_verdict = _verdict_text(stored.record)
    checked = "file and input hashes, and the interval to Monte Carlo error (the machine or version differs)"
    if _verdict_text(fresh) == old_verdict:
        return stored.record, f"{checked}; the decision is the same"
    return stored.record, (
        f"{checked}. Today's rules decide otherwise: {_verdict_text(fresh)}, where the stored result has "
        f"{old_verdict}"
    )
