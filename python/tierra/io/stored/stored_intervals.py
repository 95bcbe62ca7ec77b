"""Whether a stored fit's intervals follow from its stored samples."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tierra.arrays import FloatArray
from tierra.axis_names import is_abundance
from tierra.errors import InputError
from tierra.fitting.posterior.interval import gas_limit
from tierra.io.stored.fit_record import FitRecord
from tierra.io.stored.samples import AVERAGE_FILE, read_samples, stored_name

_ROUNDING = 1e-9
# Version 1 kept no samples of a mixture, and took its quantiles from 20,000 of its own.
_REBUILT_MIXTURE = 0.003


def _probabilities(constraint: str, record: FitRecord) -> dict[str, float]:
    """Return the quantile at each end that is a bound."""
    level = record["level"]
    return {
        "measurement": {"lower": (1 - level) / 2, "upper": (1 + level) / 2},
        "lower_limit": {"lower": 1 - record["limit_level"]},
        "upper_limit": {"upper": record["limit_level"]},
        "unconstrained": {},
    }[constraint]


def _check(place: str, stored: Mapping[str, Any], draws: FloatArray, wanted: dict[str, float]) -> None:
    for key, probability in wanted.items():
        found = float(np.quantile(draws, probability))
        if not abs(stored[key] - found) <= _ROUNDING * (np.ptp(draws) + abs(found)):
            raise InputError(f"{place}{key} is {stored[key]!r} in the file, but its samples give {found!r}")


def _has_gas_limit(interval: Mapping[str, Any], draws: FloatArray, record: FitRecord) -> bool:
    if interval["constraint"] != "upper_limit" or not is_abundance(record["target"]):
        return False
    return bool(abs(interval["upper"] - gas_limit(draws, interval["lower"], record["level"])) <= _ROUNDING)


def _check_file(path: Path, record: FitRecord, verdict: Mapping[str, Any], place: str) -> None:
    groups = read_samples(path)
    target = stored_name(record["target"])
    # Version 1 had no model error, and so only the one group.
    within_grid = groups.get("within_grid", groups["posterior"])
    for name, interval, draws in (
        (place, verdict, groups["posterior"][target]),
        (f"{place}within_grid.", verdict["within_grid"], within_grid[target]),
    ):
        _check(name, interval, draws, {"estimate": 0.5})
        if not _has_gas_limit(interval, draws, record):
            _check(name, interval, draws, _probabilities(interval["constraint"], record))
    for name, summary in verdict.get("parameters", {}).items():
        if "median" in summary and name != record["target"] and name == stored_name(name):
            wanted = {"median": 0.5} | _probabilities("measurement", record)
            _check(f"{place}parameters.{name}.", summary, groups["posterior"][name], wanted)


def _check_unstored_mixture(folder: Path, record: FitRecord) -> None:
    target = stored_name(record["target"])
    grids = record["grids"].values()
    draws = [read_samples(folder / grid["samples"])["posterior"][target] for grid in grids]
    stored: Mapping[str, Any] = record
    for key, probability in ({"estimate": 0.5} | _probabilities(record["constraint"], record)).items():
        below = sum(
            grid["weight"] * np.mean(own < stored[key]) for grid, own in zip(grids, draws, strict=True)
        )
        if abs(below - probability) > _REBUILT_MIXTURE:
            raise InputError(f"{key} is {stored[key]!r} in the file, which its samples do not give")


def check_against_samples(folder: Path, record: FitRecord) -> None:
    for name, grid in record["grids"].items():
        if grid["samples"] not in record["files"]:
            raise InputError(f"the samples of {name} have no recorded hash")
        _check_file(folder / grid["samples"], record, grid, f"grids.{name}.")
    if AVERAGE_FILE in record["files"]:
        _check_file(folder / AVERAGE_FILE, record, record, "")
    elif len(record["grids"]) == 1:
        _check_file(folder / grid["samples"], record, record, "")
    else:
        _check_unstored_mixture(folder, record)
