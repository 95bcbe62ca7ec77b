"""The command line."""

import gc
import os
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import tierra
from tierra.cli.flags import with_flags
from tierra.cli.interrupts import stop_promptly_on_signals
from tierra.cli.parsing import command_help, overview, parse
from tierra.cli.table import COMMANDS
from tierra.errors import InputError, Notice

_BAD_INPUT = 2
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def _printable(text: str) -> str:
    """Names in users' files must not drive the terminal."""
    return "".join(
        character if character.isprintable() or character == "\n" else repr(character)[1:-1]
        for character in text
    )


def _tell(message: object) -> None:
    print(_printable(f"tierra: {with_flags(str(message))}"), file=sys.stderr, flush=True)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    _tell(message)


def _respond(words: list[str]) -> str:
    if not words:
        raise InputError(f"a command is needed\n\n{overview()}")
    name = words[0]
    if name == "--version":
        return f"tierra {tierra.__version__}"
    if name in ("help", "--help", "-h"):
        return command_help(words[1]) if words[1:] and words[1] in COMMANDS else overview()
    if name.partition("=")[0] == "--threads":
        # It may come before the command, with its value in the same word or the next.
        count = 1 if "=" in name else 2
        if words[count:] and words[count] in COMMANDS:
            return _respond([*words[count:], *words[:count]])
    if name not in COMMANDS:
        raise InputError(f"unknown command {name!r}; the commands are {', '.join(COMMANDS)}")
    if "--help" in words or "-h" in words:
        return command_help(name)
    call = parse(name, words[1:])
    from tierra.cli import actions
    from tierra.tasks import plain_progress

    with warnings.catch_warnings(), plain_progress(_tell):
        warnings.simplefilter("always", Notice)
        warnings.showwarning = _show_warning
        return with_flags("\n".join(actions.run(name, call)))


def run(words: list[str]) -> int:
    """Run one command, and return its exit status."""
    try:
        print(_printable(_respond(words)), flush=True)
    except BrokenPipeError:
        return 0
    except InputError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror or error)
    except MemoryError:
        message = "there is not enough memory for this input"
    else:
        return 0
    _tell(message)
    return _BAD_INPUT


def main() -> NoReturn:
    # Set before NumPy loads: tierra's own threads do the work, and BLAS's would only compete.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[variable] = "1"
    # Imports and figures make many objects and little garbage: looking for it took a fifth of a fit's time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # A stream that was closed before the start is None.
    sys.stdout = sys.stdout or Path(os.devnull).open("w")  # noqa: SIM115
    sys.stderr = sys.stderr or Path(os.devnull).open("w")  # noqa: SIM115
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    stop_promptly_on_signals()
    status = run(sys.argv[1:])
    # Python would try again to write what a broken pipe or a full disk refused.
    with suppress(OSError):
        sys.stdout.close()
    gc.freeze()
    sys.exit(status)
