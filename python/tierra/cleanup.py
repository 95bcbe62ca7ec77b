"""Tidying up after a block, even if the process must exit without unwinding it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

SCRATCH_PREFIX = ".tierra-partial-"
_pending: list[Callable[[], None]] = []


@contextmanager
def on_sudden_exit(action: Callable[[], None]) -> Iterator[None]:
    """Have `clean_up` call `action` while the block runs."""
    _pending.append(action)
    try:
        yield
    finally:
        _pending.remove(action)


def clean_up() -> None:
    """Innermost first, so that workers stop before the folder that they write to is removed."""
    for action in _pending[::-1]:
        action()


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield a new hidden and private folder, which is removed at the end."""
    # Every command loads this module, and `--help` should not wait for shutil's compressors.
    import shutil

    folder = parent / f"{SCRATCH_PREFIX}{os.urandom(6).hex()}"
    discarded = folder.with_suffix(".discarded")

    def remove() -> None:
        # Under another name, no thread can add files faster than they are removed.
        with suppress(OSError):
            folder.rename(discarded)
        for path in (discarded, folder):
            shutil.rmtree(path, ignore_errors=True)

    with on_sudden_exit(remove):
        try:
            folder.mkdir(mode=0o700)
            yield folder
        finally:
            remove()
