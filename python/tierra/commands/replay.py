"""`tierra replay`: check a stored protocol run, fit or audit report."""

from contextlib import ExitStack
from pathlib import Path

from tierra.arrays import Json, PathLike
from tierra.errors import InputError, about, reading
from tierra.io.documents import first_difference, parse_json, read_bytes, require_version
from tierra.io.outputs import new_file
from tierra.provenance import hash_file

_VERDICT = ("estimate", "lower", "upper", "decision", "reasons")
# Another machine's rounding gives other chains, whose quantiles differ by less than this share of the width.
_MONTE_CARLO_TOLERANCE = 0.15


def _document(path: Path) -> Json:
    with about(path):
        return parse_json(read_bytes(path))


def _replay_audit(path: Path, bundles: list[PathLike]) -> Json:
    from tierra.audit import decision
    from tierra.commands.audit import read_bundles

    stored = _document(path)
    with about(path), reading("an audit report"):
        require_version(stored, "schema_version", decision.VERSION)
        criteria = decision.Criteria(**stored["criteria"])
    fresh = decision.audit(read_bundles(*bundles), criteria)
    if difference := first_difference(
        {key: value for key, value in stored.items() if key != "versions"}, fresh
    ):
        raise InputError(f"{path}: {difference}")
    return {"kind": "audit", "checked": "input hashes, threshold, counts and decision", "report": stored}


def _replay_fit(folder: Path) -> Json:
    from tierra.commands.fit import SETTINGS_FILE, read_inputs
    from tierra.fitting import record
    from tierra.fitting.run import fit
    from tierra.io.fit_settings import read_description
    from tierra.provenance import source_state, versions

    stored = _document(folder / "result.json")
    with about(folder / "result.json"), reading("a fit's result"):
        require_version(stored, "version", record.VERSION)
        if SETTINGS_FILE not in stored["files"]:
            raise InputError(f"was written from Python objects, without a {SETTINGS_FILE} to replay")
        for name, digest in stored["files"].items():
            # The settings are checked by what they give, so that their paths can follow moved inputs.
            file = folder / Path(name).name
            if not file.is_file() or (name != SETTINGS_FILE and hash_file(file) != digest):
                raise InputError(f"{name} is missing or does not match its recorded hash")
        recorded = {kind: [item["sha256"] for item in items] for kind, items in stored["inputs"].items()}
    grids, spectra, options, inputs = read_inputs(read_description(folder / SETTINGS_FILE), None)
    for kind, items in inputs.items():
        if [item["sha256"] for item in items] != recorded.get(kind):
            raise InputError(
                f"{folder}: the input has changed: {', '.join(item['path'] for item in items)} no longer "
                "match the recorded hashes"
            )
    fresh = record.result_record(fit(grids, spectra, **options))
    with about(folder / "result.json"), reading("a fit's result"):
        same_data = [item["data_sha256"] for item in inputs["spectra"]] == [
            item["data_sha256"] for item in stored["inputs"]["spectra"]
        ]
        if not same_data or stored["settings"] != fresh["settings"]:
            raise InputError(f"its settings or bins are not those of {SETTINGS_FILE}")
        environment = {
            "model_sha256": fresh["model_sha256"],
            "versions": versions(),
            "source": source_state(),
        }
        exact = all(stored[key] == value for key, value in environment.items())
        for name, grid in fresh["grids"].items():
            grid["samples"] = stored["grids"][name]["samples"]
        slack = _MONTE_CARLO_TOLERANCE * (fresh["upper"] - fresh["lower"])
        keys = (
            fresh
            if exact
            else [
                key
                for key in _VERDICT
                if not isinstance(fresh[key], float) or not abs(stored[key] - fresh[key]) <= slack
            ]
        )
        if difference := first_difference(
            {key: stored[key] for key in keys}, {key: fresh[key] for key in keys}
        ):
            raise InputError(difference)
    how = (
        "every value"
        if exact
        else "the decision, and the interval to Monte Carlo error (the machine or version differs)"
    )
    return {"kind": "fit", "checked": f"file and input hashes, and {how}", "report": stored}


def _replay_protocol(folder: Path, figure: PathLike | None) -> Json:
    from tierra.protocol.run import check_run

    with ExitStack() as stack:
        staged = None if figure is None else stack.enter_context(new_file(figure))
        check_run(folder, stored := _document(folder / "report.json"))
        if staged:
            from tierra.report.protocol_figure import draw_summary

            draw_summary(stored, staged)
    return {"kind": "protocol", "checked": "file hashes, draws, radii, metrics and gates", "report": stored}


def replay(
    path: PathLike,
    *,
    figure: PathLike | None = None,
    support: PathLike | None = None,
    calibration: PathLike | None = None,
    validation: PathLike | None = None,
    observation: PathLike | None = None,
) -> Json:
    """Recompute a stored result, and raise `InputError` at the first difference.

    `path` is a protocol run (which `figure` can draw), a fit's directory, or an audit report with bundles.
    """
    target = Path(path)
    bundles = [item for item in (support, calibration, validation, observation) if item is not None]
    if not target.exists():
        raise InputError(f"{path}: no such file or directory")
    folder = target.parent if target.name in ("report.json", "result.json", "fit.toml") else target
    if not bundles and (folder / "inputs.npz").exists() | (
        folder == target and (folder / "report.json").exists()
    ):
        return _replay_protocol(folder, figure)
    if figure is not None:
        raise InputError("--figure draws protocol runs only")
    if not bundles and (folder / "result.json").exists():
        return _replay_fit(folder)
    if target.is_dir():
        raise InputError(f"{path}: holds neither a protocol run (report.json) nor a fit (result.json)")
    if len(bundles) < 4:
        raise InputError(
            "an audit report needs its bundles: --support, --calibration, --validation and --observation"
        )
    return _replay_audit(target, bundles)
