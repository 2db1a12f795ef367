"""Content hashes of files, remembered so that an unchanged file is not read again."""

import hashlib
import os
import stat
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from attrlens.data.headers import DAMAGED, check_bytes, open_header
from attrlens.encoder.store import Store
from attrlens.progress import progress

UNREADABLE = b""
# A file can change again within one tick of its clock (2 s on FAT) and keep its stamp.
SETTLED_SECONDS = 2
_CHUNK = 2000


def digest(content: bytes) -> bytes:
    """The cache key of a file's or a text's content."""
    return hashlib.sha256(content).digest()[:16]


def _stamp(path: str) -> tuple[bytes, int]:
    """What changes whenever the file does, and when it last did."""
    try:
        s = os.stat(path)
    except OSError:
        return UNREADABLE, 0
    if not stat.S_ISREG(s.st_mode):
        return UNREADABLE, 0
    stamp = f"{path}\0{s.st_ino}\0{s.st_size}\0{s.st_mtime_ns}\0{s.st_ctime_ns}"
    # On Windows, ctime is when the file was made.
    return os.fsencode(stamp), s.st_mtime_ns if os.name == "nt" else s.st_ctime_ns


def _hash(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").digest()[:16]
    except OSError:
        return UNREADABLE


def _read(path: str) -> bytes:
    # An oversized image is refused before any is embedded. The encoder lists the damaged ones.
    with suppress(*DAMAGED):
        check_bytes(path)
        open_header(path).close()
    return _hash(path)


def file_digests(paths: Sequence[str]) -> list[bytes]:
    """Each image file's content hash, or ``UNREADABLE``."""
    return _remembered(paths, _read)


def model_digests(paths: Sequence[str]) -> list[bytes]:
    """The same for a model's files, which may be of any size."""
    return _remembered(paths, _hash)


def _remembered(paths: Sequence[str], read: Callable[[str], bytes]) -> list[bytes]:
    store, settled = Store("files"), time.time_ns() - SETTLED_SECONDS * 10**9
    stamps = [_stamp(path) for path in paths]
    known = store.get([stamp for stamp, _ in stamps]) | {UNREADABLE: UNREADABLE}
    new = [i for i, (stamp, _) in enumerate(stamps) if stamp not in known]
    with ThreadPoolExecutor() as pool, progress(len(new), "reading files") as bar:
        for start in range(0, len(new), _CHUNK):
            chunk, lasting = new[start : start + _CHUNK], []
            for i, value in zip(chunk, pool.map(read, [paths[i] for i in chunk]), strict=True):
                stamp, changed = stamps[i]
                known[stamp] = value
                if value and changed < settled:
                    lasting.append((stamp, value))
            store.put(lasting)
            bar.update(len(chunk))
    return [known[stamp] for stamp, _ in stamps]
