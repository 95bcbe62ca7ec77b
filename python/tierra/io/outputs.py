"""Outputs that are new, and appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tierra.arrays import PathLike
from tierra.cleanup import SCRATCH_PREFIX, scratch_folder
from tierra.errors import InputError


def require_new(path: PathLike) -> None:
    if os.path.lexists(Path(path)):
        raise InputError(f"{path} already exists, and tierra replaces nothing; give a new output name")


@contextmanager
def new_file(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that moves to `path` if the block succeeds, and is removed if not."""
    target = Path(path)
    require_new(target)
    parent = next(folder for folder in target.absolute().parents if folder.exists())
    try:
        with scratch_folder(parent) as scratch:
            yield scratch / target.name
            target.parent.mkdir(parents=True, exist_ok=True)
            require_new(target)
            (scratch / target.name).rename(target)
    except OSError as error:
        if not error.errno or (error.filename and SCRATCH_PREFIX not in str(error.filename)):
            raise
        raise InputError(f"cannot write {path}: {os.strerror(error.errno)}") from None


@contextmanager
def new_directory(path: PathLike) -> Iterator[Path]:
    """As `new_file`, for a directory."""
    with new_file(path) as staged:
        staged.mkdir()
        yield staged
