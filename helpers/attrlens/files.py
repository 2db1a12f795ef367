"""Reading text, tables and JSON as people save them, and writing files whole."""

import csv
import io
import json
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from attrlens.errors import AttrlensError, listed

PathLike = str | os.PathLike[str]
MAX_FILE_BYTES = 256 * 2**20
DELIMITERS = ",;\t|"
# A text that a spreadsheet would run, or that looks like one with its guard already in front.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def _guarded(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _unguarded(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def printable(path: object) -> str:
    """A path for a message: bytes in its name that are not UTF-8 are shown as escapes."""
    return os.fsencode(str(path)).decode("utf-8", "backslashreplace")


def _checked(path: PathLike) -> Path:
    file = Path(path).expanduser()
    if not file.exists() or file.is_dir():
        raise AttrlensError(f"There is no file {file}.")
    if file.stat().st_size > MAX_FILE_BYTES:
        raise AttrlensError(f"{file} is over the limit of {MAX_FILE_BYTES >> 20} MB.")
    return file


def read_text(path: PathLike) -> str:
    """A UTF-8 file's text, with or without a byte-order mark."""
    try:
        text = _checked(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise AttrlensError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    if "\0" in text:
        raise AttrlensError(f"{path} holds NUL characters. Save it again as UTF-8 text.")
    return text


def read_json(path: PathLike) -> Any:
    """A JSON file's value. A key that stands twice is an error, since one value would be lost."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise AttrlensError(f"{path} has the key {key!r} twice in one object.")
            found[key] = value
        return found

    try:
        return json.loads(_checked(path).read_bytes(), object_pairs_hook=unique)
    except UnicodeDecodeError:
        raise AttrlensError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise AttrlensError(f"{path} is not valid JSON: {error}.") from None


def rows_of(path: PathLike, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with its line number and its cells trimmed."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise AttrlensError(f"{path}, line {line}: {error}.") from None


def read_table(path: PathLike, text: str, headers: Sequence[str]) -> pd.DataFrame | None:
    """The table under the first row that names one of ``headers``, or None if no row does.

    Cells stay text, column names are lower case, and the index is the line number. The
    guard that :func:`as_csv` puts before a formula is taken off again.
    """
    top = "\n".join(text.lstrip().split("\n", 30)[:30])
    found = [
        (len(cells), delimiter)
        for delimiter in DELIMITERS
        for _, cells in rows_of(path, top, delimiter)
        if any(cell.lower() in headers for cell in cells)
    ]
    if not found:
        return None
    # The header settles the delimiter: the one that splits it most, and a comma in a tie.
    rows = rows_of(path, text, max(found, key=lambda pair: pair[0])[1])
    lowered = ([cell.lower() for cell in cells] for _, cells in rows)
    header = next(cells for cells in lowered if set(cells) & set(headers))
    if twice := {name for name in header if name and header.count(name) > 1}:
        raise AttrlensError(f"{path} has the column {listed(twice)} twice.")
    body = {}
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise AttrlensError(
                f"{path}, line {line}: more cells than the header has. "
                "Put a value that holds the delimiter in double quotes."
            )
        if any("\n" in c for name, c in zip(header, cells, strict=False) if name in headers):
            raise AttrlensError(
                f"{path}, line {line}: a value runs over the line. Close its quote."
            )
        if [cell.lower() for cell in cells] != header:
            body[line] = [*map(_unguarded, cells), *[""] * len(header)][: len(header)]
    table = pd.DataFrame(list(body.values()), index=list(body), columns=header, dtype=str)
    return table.loc[:, table.columns != ""]


def check_output(path: PathLike, *inputs: object) -> Path:
    """Refuse an output that cannot be written, or that is one of ``inputs``, before any long work.

    An input that is not the path of a file, such as a data set's name or None, is passed over.
    """
    target, name = Path(os.path.realpath(os.path.expanduser(path))), printable(path)
    if os.path.lexists(target) and not os.path.isfile(target):
        raise AttrlensError(f"Cannot write {name}: it is not a regular file.")
    if not os.path.isdir(target.parent):
        raise AttrlensError(f"Cannot write {name}: there is no folder {printable(target.parent)}.")
    if not os.access(target.parent, os.W_OK):
        raise AttrlensError(f"Cannot write {name}: its folder is read-only.")
    if os.path.exists(target):
        paths = (os.path.expanduser(one) for one in inputs if isinstance(one, str | os.PathLike))
        if any(os.path.exists(one) and target.samefile(one) for one in paths):
            raise AttrlensError(f"{name} is also an input. Write to another file.")
    return target


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Turn a failure to write ``path`` into an error that names the file and the cause."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or str(error)
        if "requested and" in cause:  # all that NumPy says of a write that stops short
            cause = f"the disk is full, or the file is too large for it ({cause})"
        raise AttrlensError(f"Cannot write {printable(path)}: {cause}.") from error


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of ``path`` only if the block finishes."""
    target = check_output(path)
    with writing(path), tempfile.TemporaryDirectory(".tmp", ".attrlens-", target.parent) as scratch:
        draft = Path(scratch, target.name)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)


def as_csv(table: pd.DataFrame) -> str:
    """CSV text in which a cell that a spreadsheet would run as a formula starts with ``'``."""
    plain = table.map(_guarded).rename(columns=_guarded)
    return plain.to_csv(index=False, lineterminator="\n", float_format="%.6g")


def write_csv(table: pd.DataFrame, path: PathLike) -> None:
    """Write a table as UTF-8 CSV that is safe to open in a spreadsheet, whole or not at all."""
    with replacing(path) as draft:
        draft.write_text(as_csv(table), encoding="utf-8", errors="surrogateescape", newline="")
