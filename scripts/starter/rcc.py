"""Read a Qt resource archive (.rcc), in which GCompris ships its pictures."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

ZLIB, DIRECTORY, ZSTD = 1, 2, 4


def read_rcc(path: Path) -> dict[str, bytes]:
    """Map each file's path to its bytes. Files that zstd compresses (text) are left out."""
    blob = path.read_bytes()
    magic, version, tree, data, names = struct.unpack_from(">4sIIII", blob)
    if magic != b"qres":
        raise ValueError(f"{path} is not a Qt resource archive")
    node_size = 22 if version >= 2 else 14

    def walk(index: int, parent: str) -> Iterator[tuple[str, bytes]]:
        name_at, flags, count, offset = struct.unpack_from(">IHII", blob, tree + index * node_size)
        (length,) = struct.unpack_from(">H", blob, names + name_at)
        start = names + name_at + 6
        name = f"{parent}/{blob[start : start + 2 * length].decode('utf-16-be')}" if index else ""
        if flags & DIRECTORY:
            for child in range(offset, offset + count):
                yield from walk(child, name)
        elif not flags & ZSTD:
            (size,) = struct.unpack_from(">I", blob, data + offset)
            content = blob[data + offset + 4 : data + offset + 4 + size]
            yield name, zlib.decompress(content[4:]) if flags & ZLIB else content

    return dict(walk(0, ""))
