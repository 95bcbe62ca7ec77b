"""The protocol's configuration, and its rule for splitting states."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tierra.arrays import IndexArray, Json, as_integer, as_number
from tierra.errors import InputError

VERSION = 1
SPLITS = ("train", "calibration", "test")
STORED_SPLIT_NAMES = {"train": "train", "calibration": "validation", "test": "test"}
"""A prepared grid's manifest calls the calibration split `validation`."""


@dataclass(frozen=True)
class _Number:
    low: float = 0.0
    high: float = 1.0
    whole: bool = False


_COUNT = _Number(1, 100_000, True)
_SEED = _Number(0, 2**53, True)
_RATIO = _Number(0, 100)
_OPEN_SHARE = _Number(1e-6, 1 - 1e-6)
_SCHEMA: Json = {
    "version": _COUNT,
    "name": str,
    "target": str,
    "split": dict.fromkeys(SPLITS, dict),
    "seeds": [_SEED],
    "draws": dict.fromkeys(SPLITS, _COUNT),
    "nuisance": {"dilutions": [_Number()], "secondary_dilution": _Number()},
    "network": {
        "hidden_units": _Number(1, 4096, True),
        "updates": _COUNT,
        "batch_size": _Number(1, 8192, True),
        "learning_rate": _OPEN_SHARE,
    },
    "ridge_penalty": _Number(1e-9, 1e12),
    "level": _OPEN_SHARE,
    "maximum_width_dex": _Number(0, 1e6),
    "residual_quantile": _Number(),
    "gates": {
        **dict.fromkeys(("coverage", "acceptance", "accepted_coverage"), _Number()),
        **dict.fromkeys(
            ("ridge_rmse_ratio", "response_ratio", "clean_rmse_ratio", "clean_rmse_slack_dex"), _RATIO
        ),
        "seed_passes": _COUNT,
    },
    "smoke": {"seed": _SEED, "draws": _COUNT, "updates": _COUNT},
}


def _checked_rule(rule: Any, place: str) -> Json:
    if not isinstance(rule, dict) or not rule:
        raise InputError(f"{place} must map each axis name to its values")
    values = {axis: given if isinstance(given, list) else [given] for axis, given in rule.items()}
    return {
        axis: [value if isinstance(value, str) else as_number(f"{place}.{axis}", value) for value in given]
        for axis, given in values.items()
    }


def _checked(value: Any, schema: Any, place: str) -> Any:
    if isinstance(schema, _Number):
        number = as_number(place, value, schema.low, schema.high)
        if not schema.whole:
            return number
        return as_integer(place, int(number) if number.is_integer() else number)
    if schema is dict:
        return _checked_rule(value, place)
    if schema is str and isinstance(value, str):
        return value.strip()
    if isinstance(schema, list) and isinstance(value, list) and 0 < len(value) <= 1000:
        items = [_checked(item, schema[0], place) for item in value]
        if len(set(items)) < len(items):
            raise InputError(f"{place} must not repeat a value")
        return items
    if isinstance(schema, dict) and isinstance(value, dict):
        for problem, keys in (
            ("has the unknown", value.keys() - schema),
            ("lacks the", schema.keys() - value),
        ):
            if keys:
                raise InputError(
                    f"{place or 'the configuration'} {problem} keys {sorted(keys)}; it takes {list(schema)}"
                )
        return {key: _checked(value[key], schema[key], f"{place}.{key}".lstrip(".")) for key in schema}
    kinds: dict[type, str] = {list: "a list of 1 to 1000 values", dict: "an object"}
    raise InputError(f"{place} must be {kinds.get(type(schema), 'text')}")


def check_config(document: Json) -> Json:
    config: Json = _checked({"version": VERSION} | document, _SCHEMA, "")
    if 0 not in config["nuisance"]["dilutions"]:
        raise InputError("nuisance.dilutions must include 0, the clean case")
    config["nuisance"]["dilutions"].sort()
    return config


def smoke_config(config: Json) -> Json:
    smoke = config["smoke"]
    return config | {
        "seeds": [smoke["seed"]],
        "draws": dict.fromkeys(SPLITS, smoke["draws"]),
        "network": config["network"] | {"updates": smoke["updates"]},
    }


def _matches(value: Any, wanted: list[Any]) -> bool:
    numeric = isinstance(value, int | float)
    return any(
        math.isclose(value, w, rel_tol=1e-6) if numeric and isinstance(w, float) else value == w
        for w in wanted
    )


def split_states(config: Json, states: list[Json], stored: Any = None) -> dict[str, IndexArray]:
    """Return each split's state indices by the configuration's rule, which stored splits must agree with."""
    splits = {}
    for split, rule in config["split"].items():
        offered = {axis: sorted({repr(state.get(axis)) for state in states})[:12] for axis in rule}
        if absent := [axis for axis, values in offered.items() if values == ["None"]]:
            axes = [key for key, value in states[0].items() if isinstance(value, int | float)]
            raise InputError(
                f"the split rule uses {absent}, but this grid has {axes}; give `config=` a rule for them"
            )
        for axis, values in rule.items():
            if isinstance(states[0].get(axis), int | float) and (
                texts := [v for v in values if isinstance(v, str)]
            ):
                raise InputError(f"split.{split}.{axis} has the text {texts[0]!r}, but that axis is numeric")
        chosen = [all(_matches(state.get(axis), rule[axis]) for axis in rule) for state in states]
        if not any(chosen):
            found = "; ".join(f"{axis} {', '.join(values)}" for axis, values in offered.items())
            raise InputError(f"the {split} split {rule} selects no state; the grid has {found}")
        splits[split] = np.flatnonzero(chosen)
    uses = np.bincount(np.concatenate(list(splits.values())))
    if uses.max() > 1:
        raise InputError(
            f"the split rule puts state {states[int(uses.argmax())]['id']} in more than one split"
        )
    for split, name in STORED_SPLIT_NAMES.items():
        listed = stored.get(name) if isinstance(stored, dict) else None
        if stored and (
            not isinstance(listed, list)
            or sorted(map(repr, listed)) != sorted(map(repr, splits[split].tolist()))
        ):
            raise InputError(f"the grid's stored splits disagree with the configuration's rule on {name!r}")
    return splits
