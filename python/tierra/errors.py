"""The error that every refusal raises, and the warning that every notice gives."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Input that tierra cannot use. The message names the cause and, where there is one, the remedy.

    It names an option as Python does, between backticks; the command line turns that into its flag.
    """


class Notice(UserWarning):
    """What a user should know of a result that is still given. It names options as `InputError` does."""


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Put the name of a file or model in front of any refusal."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None


@contextmanager
def reading(kind: str) -> Iterator[None]:
    """Turn a library's failure on damaged bytes into a refusal.

    Parsers of outside formats raise almost any type of exception, and document few of them.
    """
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        raise InputError(f"cannot be read as {kind} ({cause})") from None
