"""What each command does with its options, and the lines that it prints."""

from concurrent.futures import Executor
from contextlib import ExitStack
from pathlib import Path

import tierra
from tierra import kernels
from tierra.arrays import Json
from tierra.cli.parsing import Invocation, number_or_text
from tierra.errors import InputError
from tierra.report import terminal

_CONNECT_SECONDS = 10


def _dask_executor(address: str, stack: ExitStack) -> Executor:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: install tierra with its dask extra") from None
    try:
        client = stack.enter_context(Client(address, timeout=_CONNECT_SECONDS))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach the Dask scheduler at {address}: {error}") from None
    executor: Executor = client.get_executor(pure=False)
    return executor


def _fit(call: Invocation, options: Json) -> list[str]:
    from tierra.cli.fit_options import describe_fit
    from tierra.commands.fit import Wishes, fit_files
    from tierra.report.fit_words import fit_lines

    description = describe_fit([(key, value) for key, value in call.given if key in options])
    output = options["output"]
    wishes = Wishes("no_figures" not in options, options.get("figure_bins"), "fit_only" in options)
    written = fit_files(description, output, wishes, options.get("executor"))
    return [
        *terminal.input_lines(written.record["inputs"]),
        *fit_lines(written.result, written.findings),
        f"Report: {Path(output, 'report.html')}",
    ]


def _demo(output: str) -> list[str]:
    from tierra.commands.demo import run_demo
    from tierra.report.fit_words import fit_lines

    results, reports = run_demo(output)
    ending = f"\nWrote {output}; start with {Path(output, 'atmosphere', 'report.html')}"
    return [*terminal.demo_lines(reports, *(fit_lines(one.result, one.findings) for one in results)), ending]


def _replay(call: Invocation, options: Json) -> list[str]:
    outcome = tierra.replay(call.argument, **options)
    report = outcome["report"]
    if outcome["kind"] == "fit":
        from tierra.io.stored.fit_record import interval_from
        from tierra.report.fit_words import statement

        stored = statement(report["target"], interval_from(report), report["level"], report["limit_level"])
        lines = [stored, " ".join([f"Decision: {report['decision']}", *report["reasons"]])]
    else:
        lines = (
            terminal.audit_lines(report) if outcome["kind"] == "audit" else terminal.protocol_lines(report)
        )
    return [*lines, f"Replay agrees: {outcome['checked']}"]


def _act(name: str, call: Invocation, options: Json) -> list[str]:
    written = [f"Wrote {options['output']}"] if "output" in options else []
    match name:
        case "fit":
            return _fit(call, options)
        case "grid":
            from tierra.cli.grid_options import make_grid

            return terminal.inspection_lines(make_grid(options, call.given)) + written
        case "inspect":
            if "resolving_power" in options:
                options["resolving_power"] = number_or_text(options["resolving_power"])
            return terminal.inspection_lines(tierra.inspect(call.argument, **options))
        case "demo":
            return _demo(options["output"])
        case "audit":
            paths = [
                options.pop(key) for key in ("support", "calibration", "validation", "observation", "output")
            ]
            return (
                terminal.audit_lines(tierra.run_audit(*paths, criteria=tierra.Criteria(**options))) + written
            )
        case "fetch":
            if "gases" in options:
                options["gases"] = [value for key, value in call.given if key == "gases"]
            return [f"Verified {path}" for path in tierra.fetch(**options)]
        case "prepare":
            manifest = tierra.prepare(**options)
            summary = (
                f"{len(manifest['states'])} states, with a shift half-width of "
                f"{manifest['shift_bound_um']:.6f} micron"
            )
            return [
                f"{Path(options['instrument']).name}: {manifest['instrument_reading']}",
                summary,
                *written,
            ]
        case "protocol":
            return terminal.protocol_lines(tierra.run_protocol(**options)) + written
    return _replay(call, options)


def run(name: str, call: Invocation) -> list[str]:
    options = {key if name == "fit" else key.removeprefix("model_"): value for key, value in call.given}
    kernels.set_threads(options.pop("threads", None))
    with ExitStack() as stack:
        if "scheduler" in options:
            options["executor"] = _dask_executor(options.pop("scheduler"), stack)
        return _act(name, call, options)
