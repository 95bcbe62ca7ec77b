"""Outputs that are new, and appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tierra.arrays import PathLike
from tierra.errors import InputError

_unfinished: set[Path] = set()


def discard_unfinished() -> None:
    """Remove what is being written, for a process that must exit without unwinding."""
    for scratch in list(_unfinished):
        shutil.rmtree(scratch, ignore_errors=True)


def require_new(path: PathLike) -> None:
    if os.path.lexists(Path(path)):
        raise InputError(f"{path} already exists, and tierra replaces nothing; give a new output name")


@contextmanager
def new_file(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that moves to `path` if the block succeeds, and is removed if not."""
    target = Path(path)
    require_new(target)
    parent = next(folder for folder in target.absolute().parents if folder.exists())
    scratch = parent / f".tierra-partial-{os.urandom(6).hex()}"
    _unfinished.add(scratch)
    try:
        scratch.mkdir()
        yield scratch / target.name
        target.parent.mkdir(parents=True, exist_ok=True)
        require_new(target)
        (scratch / target.name).rename(target)
    except OSError as error:
        if not error.errno or (error.filename and scratch.name not in str(error.filename)):
            raise
        raise InputError(f"cannot write {path}: {os.strerror(error.errno)}") from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        _unfinished.discard(scratch)


@contextmanager
def new_directory(path: PathLike) -> Iterator[Path]:
    """As `new_file`, for a directory."""
    with new_file(path) as staged:
        staged.mkdir()
        yield staged
