"""Noticing one photo that stands in two classes."""

import hashlib
import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from attrlens.data.imageset import ImageSet
from attrlens.errors import AttrlensWarning

Group = list[tuple[str, str]]  # paths with their labels


def _hash(path: str, most: int = -1) -> bytes:
    with open(path, "rb") as file:
        return hashlib.sha256(file.read(most)).digest()


def _still_alike(groups: Iterable[Group], measure: Callable[[str], object]) -> list[Group]:
    """Split each group by a measure of its files, and keep the parts that span two classes."""
    parts: dict[object, Group] = defaultdict(list)
    for number, group in enumerate(groups):
        for path, label in group:
            with suppress(OSError):  # the encoder lists the files that are missing or empty
                if value := measure(path):
                    parts[number, value].append((path, label))
    return [part for part in parts.values() if len({label for _, label in part}) > 1]


def warn_of_two_classes(images: ImageSet) -> None:
    """Name the photos that have two classes. Only files that begin alike are read whole."""
    if len(images.names) < 2:
        return
    groups = [[row for row in zip(images.paths, images.table["label"], strict=True) if row[1]]]
    for measure in (os.path.getsize, partial(_hash, most=4096), _hash):
        groups = _still_alike(groups, measure)
    if groups:
        shown = "; ".join(
            " and ".join(f"{path} ({label!r})" for path, label in group[:4]) for group in groups[:3]
        )
        message = f"{images.name} has the same photo in two classes, {len(groups)} in all: {shown}"
        warnings.warn(message, AttrlensWarning, stacklevel=3)
