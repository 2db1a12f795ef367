"""Finding the images in a folder, or in a CSV of paths and labels."""

import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from attrlens.data.imageset import ImageSet
from attrlens.data.names import means_unlabelled, refuse_twins
from attrlens.data.split_folders import refuse_splits
from attrlens.errors import AttrlensError, AttrlensWarning, listed
from attrlens.files import printable, read_table, read_text

IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".heic", ".heif", ".gif", ".bmp",
    ".tif", ".tiff", ".ppm", ".pgm", ".jp2",
)  # fmt: skip
_NOTES = (
    ".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".ini", ".db", ".npy",
)  # fmt: skip
PATH_COLUMNS = ("path", "file_name")  # Hugging Face's metadata.csv has the second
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


def refuse_undecodable(paths: Iterable[str]) -> None:
    """Refuse names that are not UTF-8, since no table or saved classifier could hold them."""
    if odd := sorted(printable(path) for path in paths if printable(path) != path):
        more = f" (and {len(odd) - 1} more)" if odd[1:] else ""
        raise AttrlensError(f"The name {odd[0]} is not UTF-8{more}. Rename it.")


def read_folder(folder: Path, name: str) -> ImageSet:
    """Every image below a folder. Its label is the first subfolder on the way to it."""
    root, skipped = os.path.join(os.path.abspath(folder), ""), list[str]()
    paths = list(_walk(root, (), skipped))
    classes = sorted(entry.name for entry in _entries(root) if entry.is_dir())
    refuse_undecodable([root, *(root + label for label in classes), *paths])
    folders = [path[len(root) :].rpartition(os.sep)[0] for path in paths]
    refuse_splits(name, folders)
    if skipped:
        message = f"Skipped as not images in a format that can be read: {listed(sorted(skipped))}"
        warnings.warn(message, AttrlensWarning, stacklevel=2)
    if (described := _read_metadata(Path(root, "metadata.csv"), name, paths)) is not None:
        return described
    labels = [folder.partition(os.sep)[0] for folder in folders]
    classes = [label for label in classes if not means_unlabelled(label)]
    refuse_twins((name, label) for label in classes)
    return _labelled(name, pd.DataFrame({"path": paths, "label": labels}, dtype=str), classes)


def _read_metadata(file: Path, name: str, paths: list[str]) -> ImageSet | None:
    """A Hugging Face image folder's labels, if it has any: some hold only captions."""
    header = file.read_bytes().partition(b"\n")[0].lower() if file.is_file() else b""
    if b"file_name" not in header or b"label" not in header:
        return None
    images = read_csv(file, name)
    if left := sorted(set(paths) - set(images.paths)):
        message = f"Left out, since {file} gives them no label: {listed(left, 3)}"
        warnings.warn(message, AttrlensWarning, stacklevel=3)
    return images if images.names else None


def _labelled(name: str, table: pd.DataFrame, classes: Iterable[str] = ()) -> ImageSet:
    """The images without those marked as unlabelled, or all of them if none has a class."""
    marks = sorted(filter(means_unlabelled, table["label"].unique()))
    if table["label"].isin(["", *marks]).all():
        return ImageSet.of(name, table[["path"]])
    if (waiting := table["label"].isin(marks)).any():
        message = (
            f"{listed(marks)} in {name} is no class, so its {waiting.sum()} images are left out. "
            "To classify them, give them on their own."
        )
        warnings.warn(message, AttrlensWarning, stacklevel=3)
    return ImageSet.of(name, table[~waiting], classes)


def has_labels(where: object, columns: Iterable[str]) -> bool:
    """Whether there is a column ``label``. One that may be it under another name is an error."""
    columns = set(columns)
    if "label" not in columns and (other := sorted(columns & {"labels", "class", "category"})):
        raise AttrlensError(f"{where} has no column label. Rename {other[0]!r} if that is it.")
    return "label" in columns


def _located(folder: str, cell: str) -> str:
    """A backslash parts folders, as on Windows, unless a file has it in its name."""
    path = os.path.join(folder, os.path.expanduser(cell))
    if "\\" in cell and not os.path.exists(path):
        path = os.path.join(folder, os.path.expanduser(cell.replace("\\", "/")))
    return os.path.normpath(path)


def read_csv(file: Path, name: str) -> ImageSet:
    """The images that a CSV lists. A relative path starts at the CSV's own folder."""
    folder = os.path.abspath(file.parent)
    refuse_undecodable([folder])
    table = read_table(file, read_text(file), PATH_COLUMNS)
    if table is None:
        raise AttrlensError(f"{file} needs a header row with the columns path and label.")
    cells = next(table[column] for column in PATH_COLUMNS if column in table)
    if len(blank := table.index[cells == ""]):
        raise AttrlensError(f"{file}, line {blank[0]}: the path is empty.")
    table["path"] = [_located(folder, cell) for cell in cells]
    if not has_labels(file, table.columns):
        return ImageSet.of(name, table[["path"]].drop_duplicates())
    table = table[["path", "label"]].drop_duplicates()
    if len(broken := table.index[table["label"].str.contains("\n")]):
        raise AttrlensError(
            f"{file}, line {broken[0]}: the label runs over the line. Close its quote."
        )
    if len(twice := table["path"][table["path"].duplicated()]):
        labels = table["label"][table["path"] == twice.iloc[0]]
        raise AttrlensError(
            f"{file}, line {twice.index[0]}: {twice.iloc[0]} has a second label. "
            f"Keep one of {listed(labels)}."
        )
    firsts = table["label"].drop_duplicates().items()
    refuse_twins(
        (f"{file}, line {line}", label) for line, label in firsts if not means_unlabelled(label)
    )
    return _labelled(name, table)
