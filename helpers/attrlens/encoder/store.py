"""The on-disk cache: SQLite tables of raw bytes.

SQLite's journal keeps a table whole when a process is killed or the disk fills, and its locks let
processes share one. Nothing here is pickled.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import quote

import numpy as np

from attrlens.errors import AttrlensError
from attrlens.paths import cache_dir

_KEYS_PER_QUERY = 900


class Store:
    """One table of the cache. Its name holds everything but the content that a value rests on."""

    def __init__(self, *name: object) -> None:
        self.path = cache_dir() / (quote("_".join(map(str, name)), safe="") + ".sqlite")

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=600)) as db, db:
                db.execute("PRAGMA page_size = 32768")
                db.execute("CREATE TABLE IF NOT EXISTS items (key BLOB PRIMARY KEY, value BLOB)")
                yield db
        except (sqlite3.OperationalError, OSError) as error:
            raise AttrlensError(
                f"Cannot use the cache {self.path}: {error}. Free some space or set "
                "ATTRLENS_CACHE, then run again: finished work is kept."
            ) from None
        except sqlite3.DatabaseError as error:
            raise AttrlensError(f"The cache {self.path} is damaged ({error}). Delete it.") from None

    def _select(self, columns: str, keys: Sequence[bytes]) -> Iterator[Any]:
        with self._connect() as db:
            for start in range(0, len(keys), _KEYS_PER_QUERY):
                some = keys[start : start + _KEYS_PER_QUERY]
                marks = ",".join("?" * len(some))
                yield from db.execute(f"SELECT {columns} FROM items WHERE key IN ({marks})", some)

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """The values of those keys that are stored."""
        return dict(self._select("key, value", keys))

    def missing(self, keys: Sequence[bytes]) -> list[bytes]:
        """Those keys that are not stored, once each, in order."""
        present = {key for (key,) in self._select("key", keys)}
        return [key for key in dict.fromkeys(keys) if key not in present]

    def put(self, items: Iterable[tuple[bytes, bytes]]) -> None:
        """Store all of these or none. A key keeps its first value."""
        with self._connect() as db:
            db.executemany("INSERT OR IGNORE INTO items VALUES (?, ?)", items)

    def put_rows(self, keys: Sequence[bytes], rows: np.ndarray) -> None:
        """Store one float32 row per key."""
        self.put(zip(keys, (row.tobytes() for row in rows.astype("<f4")), strict=True))

    def rows(self, keys: Sequence[bytes]) -> np.ndarray:
        """The stored rows of these keys as one matrix, in order."""
        places: dict[bytes, list[int]] = {}
        for place, key in enumerate(keys):
            places.setdefault(key, []).append(place)
        matrix = np.empty((0, 0), np.float32)
        for key, value in self._select("key, value", list(places)):
            row = np.frombuffer(value, "<f4")
            if not matrix.size:
                matrix = np.empty((len(keys), len(row)), np.float32)
            for place in places.pop(key):
                matrix[place] = row
        if places:
            raise AttrlensError(f"The cache {self.path} was cleared while in use. Run again.")
        return matrix
