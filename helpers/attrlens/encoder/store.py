"""The on-disk cache: SQLite tables of raw bytes, each with a checksum.

SQLite's journal keeps a table whole when a process is killed or the disk fills, and its locks let
the processes of one machine share it. Nothing here is pickled.

Those locks fail between machines. So work done ``apart`` takes none and changes no table: it leaves
parcels, small files that appear whole or not at all, and the table's next ordinary use merges them.
"""

import sqlite3
import time
import uuid
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from attrlens.errors import AttrlensError
from attrlens.paths import cache_dir

PARCEL_SECONDS = 20  # the most work that a killed process loses
_SUFFIX = ".v2.sqlite"  # names the layout of a table
_CREATE = "CREATE TABLE IF NOT EXISTS items (key BLOB PRIMARY KEY, value BLOB, checksum INTEGER)"
_INSERT = "INSERT OR IGNORE INTO items VALUES (?, ?, ?)"
_KEYS_PER_QUERY = 900

Item = tuple[bytes, bytes, int]


class DamagedRowsError(AttrlensError):
    """Some rows were damaged or gone. They now count as missing, and can be stored again."""


class Store:
    """One table of the cache. Its name holds everything but the content that a value rests on."""

    def __init__(self, *name: object) -> None:
        self.path = cache_dir() / (quote("_".join(map(str, name)), safe="") + _SUFFIX)

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """The values of those keys that are stored and sound."""
        return dict(self._sound(keys))

    def missing(self, keys: Sequence[bytes]) -> list[bytes]:
        """Those keys that are not stored, once each, in order."""
        present = {key for (key,) in self._select("key", keys)}
        return [key for key in dict.fromkeys(keys) if key not in present]

    def put(self, items: Iterable[tuple[bytes, bytes]]) -> None:
        """Store all of these or none. A key keeps its first value."""
        checked = [(key, value, _checksum(key, value)) for key, value in items]
        if outbox := _outbox.get():
            return outbox.add(self.path, checked)
        with self._connect() as db:
            db.executemany(_INSERT, checked)

    def put_rows(self, keys: Sequence[bytes], rows: np.ndarray) -> None:
        """Store one float32 row per key."""
        if not np.isfinite(rows).all():
            raise ValueError("A row that is NaN or infinite cannot be cached.")
        self.put(zip(keys, (row.tobytes() for row in rows.astype("<f4")), strict=True))

    def rows(self, keys: Sequence[bytes]) -> np.ndarray:
        """The stored rows of these keys as one matrix, in order."""
        places: dict[bytes, list[int]] = {}
        for place, key in enumerate(keys):
            places.setdefault(key, []).append(place)
        matrix = np.empty((0, 0), np.float32)
        for key, value in self._sound(list(places)):
            row = np.frombuffer(value, "<f4")
            if not matrix.size:
                matrix = np.empty((len(keys), len(row)), np.float32)
            for place in places.pop(key, ()):
                matrix[place] = row
        if places:
            raise DamagedRowsError(
                f"The cache {self.path} is damaged, or was cleared while in use. Delete it."
            )
        return matrix

    def _sound(self, keys: Sequence[bytes]) -> Iterator[tuple[bytes, bytes]]:
        """The items that match their checksums. The others are deleted."""
        damaged = []
        for key, value, checksum in self._select("key, CAST(value AS BLOB), checksum", keys):
            if value is not None and checksum == _checksum(key, value):
                yield key, value
            else:
                damaged.append((key,))
        if damaged and not _outbox.get():
            with self._connect() as db:
                db.executemany("DELETE FROM items WHERE key = ?", damaged)

    def _select(self, columns: str, keys: Sequence[bytes]) -> Iterator[Any]:
        if not _outbox.get():
            with self._connect() as db:
                yield from _look_up(db, columns, keys)
            return
        wanted = set(keys)
        for parcel in _parcels(self.path):
            yield from (item for item in _read_parcel(parcel, columns) if item[0] in wanted)
        # The table may be absent or in mid-change. What is not found is only computed again.
        with suppress(sqlite3.DatabaseError), _unlocked(self.path, "mode=ro&immutable=1") as db:
            yield from _look_up(db, columns, keys)

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        with _explained(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=600)) as db, db:
                db.execute("PRAGMA page_size = 32768")
                db.execute(_CREATE)
                for parcel in _parcels(self.path):
                    db.executemany(_INSERT, _read_parcel(parcel, "*"))
                    db.commit()
                    with suppress(OSError):  # merging it twice does no harm
                        parcel.unlink()
                yield db


def _checksum(key: bytes, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key))


def _look_up(db: sqlite3.Connection, columns: str, keys: Sequence[bytes]) -> Iterator[Any]:
    for start in range(0, len(keys), _KEYS_PER_QUERY):
        some = keys[start : start + _KEYS_PER_QUERY]
        marks = ",".join("?" * len(some))
        yield from db.execute(f"SELECT {columns} FROM items WHERE key IN ({marks})", some)


@contextmanager
def _explained(table: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.OperationalError, OSError) as error:
        raise AttrlensError(
            f"Cannot use the cache {table}: {error}. Free some space or set "
            "ATTRLENS_CACHE, then run again: finished work is kept."
        ) from None
    except sqlite3.DatabaseError as error:
        raise AttrlensError(f"The cache {table} is damaged ({error}). Delete it.") from None


def _unlocked(path: Path, options: str) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"file:{quote(bytes(path), safe='')}?{options}", uri=True))


def _parcels(table: Path) -> list[Path]:
    return list(table.with_suffix(".parcels").glob("*.sqlite"))


def _read_parcel(parcel: Path, columns: str) -> list[Any]:
    """Its items, or none if it is damaged or another process has just merged it."""
    with suppress(sqlite3.DatabaseError), _unlocked(parcel, "mode=ro&immutable=1") as db:
        return db.execute(f"SELECT {columns} FROM items").fetchall()
    return []


class _Outbox:
    """Items on their way into parcels, by table."""

    def __init__(self) -> None:
        self.items: dict[Path, list[Item]] = {}
        self.sent = time.monotonic()

    def add(self, table: Path, items: list[Item]) -> None:
        if items:
            self.items.setdefault(table, []).extend(items)
        if time.monotonic() - self.sent >= PARCEL_SECONDS:
            self.send()

    def send(self) -> None:
        while self.items:
            table, items = self.items.popitem()
            draft = table.with_suffix(".parcels") / f"{uuid.uuid4().hex}.draft"
            with _explained(table):
                draft.parent.mkdir(parents=True, exist_ok=True)
                with _unlocked(draft, "nolock=1") as db, db:
                    db.execute(_CREATE)
                    db.executemany(_INSERT, items)
                draft.rename(draft.with_suffix(".sqlite"))
        self.sent = time.monotonic()


_outbox: ContextVar[_Outbox | None] = ContextVar("outbox", default=None)


@contextmanager
def apart() -> Iterator[None]:
    """Within this block, every store is only read, and what is put in it goes into parcels."""
    outbox = _Outbox()
    token = _outbox.set(outbox)
    try:
        yield
    finally:
        _outbox.reset(token)
        outbox.send()
