"""The finished nodes of a grid that is being computed, in an SQLite file."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from tierra.errors import InputError, about
from tierra.forward.computing import Curve
from tierra.io.documents import require_version

VERSION = 1


class Checkpoint:
    """A file that the user names. It refuses a model that says it is another one."""

    def __init__(self, path: Path, model_digest: str) -> None:
        self._path = path
        self._model_digest = model_digest

    def _check_or_create(self, connection: sqlite3.Connection) -> None:
        if not connection.execute("select name from sqlite_master").fetchall():
            connection.execute("create table tierra_checkpoint (version integer, model text)")
            connection.execute("insert into tierra_checkpoint values (?, ?)", (VERSION, self._model_digest))
            connection.execute("create table nodes (point text primary key, curve blob)")
        [(version, digest)] = connection.execute("select version, model from tierra_checkpoint")
        require_version({"version": version}, "version", VERSION)
        if digest != self._model_digest:
            raise InputError("holds the nodes of another planet or model; name a new `checkpoint=`")

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        with about(self._path):
            try:
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                # A connection must not cross a fork, so none is kept.
                with closing(sqlite3.connect(self._path)) as connection, connection:
                    connection.execute("pragma synchronous = off")
                    connection.execute("begin immediate")
                    self._check_or_create(connection)
                    yield connection
            except (sqlite3.Error, OSError) as error:
                raise InputError(f"cannot be used as a checkpoint ({error})") from None

    def finished(self) -> dict[str, Curve]:
        with self._opened() as connection:
            rows = connection.execute("select point, curve from nodes")
            return {point: Curve(*np.frombuffer(curve, "<f8").reshape(2, -1)) for point, curve in rows}

    def add(self, nodes: Mapping[str, Curve]) -> None:
        rows = [(point, np.array(curve, "<f8").tobytes()) for point, curve in nodes.items()]
        with self._opened() as connection:
            connection.executemany("insert or replace into nodes values (?, ?)", rows)


class CachedNodes:
    """The same in the cache, where a file that cannot be read or written only costs time."""

    def __init__(self, path: Path | None) -> None:
        self._file = path and Checkpoint(path, "")

    def finished(self) -> dict[str, Curve]:
        with suppress(ValueError):
            return self._file.finished() if self._file else {}
        return {}

    def add(self, nodes: Mapping[str, Curve]) -> None:
        if self._file:
            with suppress(InputError):
                self._file.add(nodes)
