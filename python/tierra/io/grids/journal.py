"""The finished nodes of a grid that is being computed. They are kept in the cache, and so are disposable."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from tierra.forward.computing import Curve
from tierra.io.grids.cache import entry_for


class CacheJournal:
    """A journal that cannot be read or written only costs time."""

    def __init__(self, key: list[Any]) -> None:
        self._path = entry_for(["nodes", *key])

    @contextmanager
    def _opened(self, path: Path) -> Iterator[sqlite3.Connection]:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A connection must not cross a fork, so none is kept.
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute("pragma synchronous = off")
            connection.execute("create table if not exists nodes (node integer primary key, curve blob)")
            yield connection

    def finished(self) -> dict[int, Curve]:
        if self._path and self._path.exists():
            with suppress(sqlite3.Error, OSError, ValueError), self._opened(self._path) as connection:
                rows = connection.execute("select node, curve from nodes")
                return {node: Curve(*np.frombuffer(curve).reshape(2, -1)) for node, curve in rows}
        return {}

    def add(self, nodes: Mapping[int, Curve]) -> None:
        if self._path:
            with suppress(sqlite3.Error, OSError), self._opened(self._path) as connection:
                rows = [(node, np.array(curve).tobytes()) for node, curve in nodes.items()]
                connection.executemany("insert or replace into nodes values (?, ?)", rows)

    def discard(self) -> None:
        if self._path:
            with suppress(OSError):
                self._path.unlink()
