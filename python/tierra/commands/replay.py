"""`tierra replay`: check a stored protocol run, fit or audit report."""

from functools import partial
from pathlib import Path
from typing import Any, Literal, TypedDict

from tierra.arrays import PathLike
from tierra.errors import InputError, about, reading
from tierra.io.documents import first_difference, read_json, require_version
from tierra.io.outputs import new_file


class Replay(TypedDict):
    kind: Literal["protocol", "fit", "audit"]
    checked: str
    """What was compared, in words."""
    report: Any
    """The stored report."""


def _replay_audit(path: Path, bundles: list[PathLike]) -> Replay:
    from tierra.audit import decision
    from tierra.commands.audit import read_bundles

    stored = read_json(path)
    with about(path), reading("an audit report"):
        require_version(stored, "schema_version", decision.VERSION)
        criteria = decision.Criteria(**stored["criteria"])
    fresh = decision.audit(read_bundles(*bundles), criteria)
    comparable = {key: value for key, value in stored.items() if key != "versions"}
    if difference := first_difference(comparable, fresh):
        raise InputError(f"{path}: {difference}")
    return Replay(kind="audit", checked="input hashes, threshold, counts and decision", report=stored)


def _replay_fit(folder: Path) -> Replay:
    from tierra.commands.replay_fit import replay_fit

    record, checked = replay_fit(folder)
    return Replay(kind="fit", checked=checked, report=record)


def _replay_protocol(folder: Path) -> Replay:
    from tierra.io.stored import runs
    from tierra.io.stored.configs import read_config
    from tierra.protocol.run import recompute

    stored = runs.read_report(folder)
    with about(folder / runs.REPORT_FILE), reading("a protocol report"):
        fresh = recompute(stored, read_config(), partial(runs.read_seed, folder))
        if difference := first_difference({key: stored[key] for key in fresh}, fresh):
            raise InputError(difference)
    return Replay(kind="protocol", checked="file hashes, draws, radii, metrics and gates", report=stored)


def _replay_and_draw(folder: Path, figure: PathLike) -> Replay:
    with new_file(figure) as staged:
        from tierra.report.protocol_figure import draw_summary

        outcome = _replay_protocol(folder)
        draw_summary(outcome["report"], staged)
    return outcome


def replay(
    path: PathLike,
    *,
    figure: PathLike | None = None,
    support: PathLike | None = None,
    calibration: PathLike | None = None,
    validation: PathLike | None = None,
    observation: PathLike | None = None,
) -> Replay:
    """Check a stored result's hashes, and compute it again.

    A fit's intervals are checked against its samples, and it is made again. With the same source and machine,
    every value must agree. Otherwise `checked` says what today's rules give.

    Args:
        path: The directory of a protocol run or of a fit, or an audit's report.
        figure: A new .png, .pdf or .svg file, for a protocol run's summary.
        support: For an audit report, the bundle of that role.
        calibration: Likewise.
        validation: Likewise.
        observation: Likewise.

    Returns:
        The `kind` of result, what was `checked`, and the stored `report`.

    Raises:
        InputError: At the first hash or value that differs, or if the format is newer than this tierra.
    """
    target = Path(path)
    bundles = [item for item in (support, calibration, validation, observation) if item is not None]
    if not target.exists():
        raise InputError(f"{path}: no such file or directory")
    folder = target.parent if target.name in ("report.json", "result.json", "fit.toml") else target
    is_run = (folder / "inputs.npz").exists() or (target / "report.json").exists()
    if is_run and not bundles:
        return _replay_protocol(folder) if figure is None else _replay_and_draw(folder, figure)
    if figure is not None:
        raise InputError("`figure=` draws protocol runs only")
    if (folder / "result.json").exists() and not bundles:
        return _replay_fit(folder)
    if target.is_dir():
        raise InputError(f"{path}: holds neither a protocol run (report.json) nor a fit (result.json)")
    if len(bundles) < 4:
        raise InputError(
            "an audit report needs its bundles: `support=`, `calibration=`, `validation=` and `observation=`"
        )
    return _replay_audit(target, bundles)
