"""Checking a stored fit by fitting again, with the terms that it recorded."""

from pathlib import Path

from tierra.commands.fit import load
from tierra.errors import InputError, about, reading
from tierra.fitting.model_error import ModelError
from tierra.fitting.record import FitRecord, Inputs, IntervalRecord, result_record
from tierra.io.documents import first_difference
from tierra.io.stored.fits import RESULT_FILE, SETTINGS_FILE, read_fit
from tierra.report import words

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


def _check_interval(stored: IntervalRecord, fresh: IntervalRecord, place: str = "") -> None:
    width = fresh["upper"] - fresh["lower"]
    _check_near(f"{place}estimate", stored["estimate"], fresh["estimate"], width)
    # The ends of a limit and those of a central interval are different quantiles.
    if stored["constraint"] == fresh["constraint"]:
        for end in ("lower", "upper"):
            _check_near(place + end, stored[end], fresh[end], width)


def _check_intervals(stored: FitRecord, fresh: FitRecord) -> None:
    """Compare what is alike: a later rule may size the model error, or share out the headline, otherwise."""
    _check_interval(stored["within_grid"], fresh["within_grid"], "within_grid.")
    for name, grid in fresh["grids"].items():
        _check_interval(
            stored["grids"][name]["within_grid"], grid["within_grid"], f"grids.{name}.within_grid."
        )
    if _widens_alike(stored, fresh):
        _check_interval(stored, fresh)


def _widens_alike(stored: FitRecord, fresh: FitRecord) -> bool:
    slack = _MONTE_CARLO_TOLERANCE * (fresh["upper"] - fresh["lower"]) / 4
    for name, new in fresh["grids"].items():
        old = stored["grids"][name]
        sizes = [ModelError(grid["model_error"]).size for grid in (old, new)]
        if abs(sizes[0] - sizes[1]) > slack or bool(old["reasons"]) != bool(new["reasons"]):
            return False
    return True


def _verdict_text(record: FitRecord) -> str:
    return f"{record['decision']} ({', '.join(record['reasons']) or record['constraint']})"


def replay_fit(folder: Path) -> tuple[FitRecord, str]:
    """Return the stored record, and what was checked."""
    stored = read_fit(folder)
    loaded = load(stored.request, None)
    with about(folder / RESULT_FILE), reading("a fit's result"):
        _check_inputs(stored.record["inputs"], loaded.inputs)
    fresh = result_record(loaded.fit(None, stored.precedent), loaded.inputs)
    with about(folder / RESULT_FILE), reading("a fit's result"):
        if _has_same_environment(stored.record, fresh):
            _check_every_value(stored.record, fresh)
            return stored.record, "file and input hashes, and every value"
        _check_intervals(stored.record, fresh)
        old_verdict = _verdict_text(stored.record)
    checked = "file and input hashes, and the interval to Monte Carlo error (the machine or version differs)"
    if not _widens_alike(stored.record, fresh) and fresh["settings"].get("model_error") != 0:
        checked += f". Today's model error gives {words.interval_text(fresh)}"
    if _verdict_text(fresh) == old_verdict:
        return stored.record, f"{checked}; the decision is the same"
    return stored.record, (
        f"{checked}. Today's rules decide otherwise: {_verdict_text(fresh)}, where the stored result has "
        f"{old_verdict}"
    )
