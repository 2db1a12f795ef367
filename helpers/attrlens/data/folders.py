"""Finding the images in a folder, or in a CSV of paths and labels."""

import os
import unicodedata
import warnings
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from attrlens.data.imageset import ImageSet
from attrlens.data.names import as_label
from attrlens.errors import AttrlensError, AttrlensWarning, listed
from attrlens.files import read_table, read_text

IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".heic", ".heif", ".gif", ".bmp",
    ".tif", ".tiff", ".ppm", ".pgm", ".jp2",
)  # fmt: skip
_NOTES = (".txt", ".md", ".csv", ".tsv", ".json", ".xml", ".yaml", ".yml", ".ini", ".db", ".npy")
_SYSTEM = ("__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information")


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return [e for e in entries if not e.name.startswith(".") and e.name not in _SYSTEM]


def looks_like_image(path: str) -> bool:
    """Whether a file starts as an image does, whatever its name."""
    from attrlens.data.decode import DAMAGED, open_header

    try:
        with open_header(path):
            return True
    except DAMAGED:
        return False


def _walk(folder: str, above: tuple[str, ...], skipped: list[str]) -> Iterator[str]:
    real = os.path.realpath(folder)
    if real in above:  # a link back to a folder that is being read
        return
    for entry in _entries(folder):
        name = entry.name.lower()
        if entry.is_dir():
            yield from _walk(entry.path, (*above, real), skipped)
        elif name.endswith(IMAGE_SUFFIXES):
            yield entry.path
        elif not name.endswith(_NOTES):
            if entry.is_file() and looks_like_image(entry.path):
                yield entry.path
            else:
                skipped.append(entry.path)


def read_folder(folder: Path, name: str) -> ImageSet:
    """Every image below a folder. Its label is the first subfolder on the way to it."""
    root, skipped = os.path.join(os.path.abspath(folder), ""), list[str]()
    paths = list(_walk(root, (), skipped))
    if skipped:
        message = f"Skipped as not images in a format that can be read: {listed(sorted(skipped))}"
        warnings.warn(message, AttrlensWarning, stacklevel=2)
    labels = [path[len(root) :].rpartition(os.sep)[0].partition(os.sep)[0] for path in paths]
    if not any(labels):
        return ImageSet.of(name, pd.DataFrame({"path": paths}))
    classes = [entry.name for entry in _entries(root) if entry.is_dir()]
    return ImageSet.of(name, pd.DataFrame({"path": paths, "label": labels}), classes)


def read_csv(file: Path, name: str) -> ImageSet:
    """The images that a CSV lists. A relative path starts at the CSV's own folder."""
    table = read_table(file, read_text(file), ["path"])
    if table is None:
        raise AttrlensError(f"{file} needs a header row with the columns path and label.")
    if len(blank := table.index[table["path"] == ""]):
        raise AttrlensError(f"{file}, line {blank[0]}: the path is empty.")
    folder = os.path.abspath(file.parent)
    table["path"] = [
        os.path.normpath(os.path.join(folder, os.path.expanduser(path.replace("\\", "/"))))
        for path in table["path"]
    ]
    if "label" not in table:
        if other := [name for name in ("labels", "class", "category") if name in table]:
            raise AttrlensError(f"{file} has no column label. Rename {other[0]!r} if that is it.")
        return ImageSet.of(name, table[["path"]].drop_duplicates())
    table = table[["path", "label"]].drop_duplicates()
    if len(broken := table.index[table["label"].str.contains("\n")]):
        raise AttrlensError(
            f"{file}, line {broken[0]}: the label runs over the line. Close its quote."
        )
    if len(twice := table["path"][table["path"].duplicated()]):
        raise AttrlensError(f"{file}, line {twice.index[0]}: {twice.iloc[0]} has a second label.")
    spellings: dict[str, str] = {}
    for line, label in table["label"].drop_duplicates().map(as_label).items():
        plain = " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".").split())
        if (first := spellings.setdefault(plain, label)) != label:
            raise AttrlensError(
                f"{file}, line {line}: is {label!r} the same class as {first!r}? Spell it one way."
            )
    return ImageSet.of(name, table)
