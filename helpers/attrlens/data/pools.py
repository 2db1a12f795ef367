"""Attribute pools: the built-in ones by name, and users' own files."""

import lzma
import os
import random
import re
import string
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import pandas as pd

from attrlens.data import cub
from attrlens.data.cleaning import clean
from attrlens.data.descriptors import read_descriptors
from attrlens.data.manifests import data_file, read_index
from attrlens.data.names import imagenet_names
from attrlens.data.pasted import refuse_several_on_a_line, without_marks
from attrlens.errors import AttrlensError, listed
from attrlens.files import DELIMITERS, PathLike, read_json, read_table, read_text, rows_of
from attrlens.paths import STARTER

MAX_POOL = 250_000
MAX_ATTRIBUTE_CHARACTERS = 1000
HEADERS = (
    "attribute",
    "attributes",
    "word",
    "words",
    "phrase",
    "phrases",
    "descriptor",
    "descriptors",
)

# A comment, a spreadsheet's note of its delimiter, or the fence around a pasted list.
_NOT_AN_ATTRIBUTE = re.compile(r"^[ \t]*(#(?![,;\t])|sep=|```).*", re.MULTILINE)

PoolSource = PathLike | Sequence[str]


def random_strings(count: int, seed: int = 0) -> list[str]:
    """The control pool: distinct strings of 4 to 9 random letters."""
    rng, found = random.Random(seed), dict[str, None]()
    while len(found) < count:
        found["".join(rng.choices(string.ascii_lowercase, k=rng.randint(4, 9)))] = None
    return list(found)


def described() -> pd.DataFrame:
    """The default pool, with each word's kind, its rivals, and the sorts of thing it is said of."""
    return read_index(STARTER / "words" / "pool.csv")


def sorts() -> pd.DataFrame:
    """Examples of each sort of thing that the default pool knows."""
    return read_index(STARTER / "words" / "sorts.csv")


def _vaw() -> list[str]:
    return list(read_json(data_file("vocabularies", "vaw/attribute_index.json")))


def _vaw_lsa() -> list[str]:
    lsa = read_json(data_file("vocabularies", "lsa/common2rare.json"))
    return clean([*_vaw(), *lsa["common"], *lsa["rare"]], imagenet_names().values())


def _descriptors(name: str) -> list[str]:
    return [text for texts in read_descriptors(name).values() for text in texts]


def _dictionary() -> list[str]:
    return (
        lzma.decompress((STARTER / "wordnet" / "dictionary.txt.xz").read_bytes())
        .decode()
        .splitlines()
    )


BUILT_IN: dict[str, Callable[[], list[str]]] = {
    "default": lambda: described()["attribute"].tolist(),
    "broad": lambda: read_text(STARTER / "words" / "broad.txt").splitlines(),
    "species": lambda: read_text(STARTER / "words" / "species-pool.txt").splitlines(),
    "emoji-descriptors": lambda: _descriptors("emoji"),
    "dictionary": _dictionary,
    "random": lambda: random_strings(9000),
    "vaw": _vaw,
    "vaw+lsa": _vaw_lsa,
    "gpt3": lambda: clean(_descriptors("imagenet"), imagenet_names().values()),
    "cub": lambda: cub.cub_attributes()["phrase"].tolist(),
}


def _from_json(path: Path) -> list[str]:
    """A list of strings, lists of strings by group, or attributes as the keys of an index."""
    value = read_json(path)
    if isinstance(value, dict):
        groups = list(value.values())
        if all(isinstance(group, list) for group in groups):
            value = [item for group in groups for item in group]
        elif all(isinstance(group, int | float) for group in groups):
            value = list(value)
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise AttrlensError(f"{path} should hold a list of strings, or an object of such lists.")
    return without_marks(value)


def _from_lines(path: Path) -> list[str]:
    text = read_text(path)
    if text.count("\n") > 4 * MAX_POOL:
        raise AttrlensError(f"{path} is over the limit of {MAX_POOL:,} attributes.")
    text = _NOT_AN_ATTRIBUTE.sub("", text)
    if path.suffix.lower() not in (".csv", ".tsv"):
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        lines = without_marks(
            lines[1:] if lines and lines[0].strip('"').lower() in HEADERS else lines
        )
        if tabbed := [line for line in lines if "\t" in line]:
            raise AttrlensError(
                f"{path} should hold one attribute a line, but {tabbed[0]!r} has columns. "
                "Save a table as .csv or .tsv, with a column headed attribute."
            )
        refuse_several_on_a_line(path, lines)
        return lines
    if (table := read_table(path, text, HEADERS)) is not None:
        columns = [column for column in table if column in HEADERS]
        if len(columns) > 1:
            raise AttrlensError(
                f"{path} has several columns of attributes: {listed(columns)}. Keep one."
            )
        return without_marks(table[columns[0]].tolist())
    for delimiter in DELIMITERS:
        for line, cells in rows_of(path, text, delimiter):
            if sum(map(bool, cells)) > 1 and (
                delimiter == "," or not text.lstrip().startswith('"')
            ):
                raise AttrlensError(
                    f"{path}, line {line}: several cells. Give one attribute a line, or head "
                    "the column of attributes 'attribute'."
                )
    return without_marks(["".join(cells) for _, cells in rows_of(path, text, ",")])


def _from_list(pool: Iterable[str]) -> list[str]:
    attributes = list(pool) if isinstance(pool, Iterable) else [pool]
    if odd := [item for item in attributes if not isinstance(item, str)]:
        raise AttrlensError(f"A pool is a name, a file or a list of strings, but got {odd[0]!r}.")
    return without_marks(attributes)


def load_pool(pool: PoolSource = "default", names: Iterable[str] = ()) -> list[str]:
    """A cleaned pool, from a built-in name, a file or a list.

    Punctuation and duplicates go, and so does every attribute that contains one of ``names``.
    """
    if not isinstance(pool, str | os.PathLike):
        attributes, where = _from_list(pool), "The pool"
    elif isinstance(pool, str) and pool.lower() in BUILT_IN:
        attributes, where = BUILT_IN[pool.lower()](), f"The pool {pool}"
    elif (path := Path(pool).expanduser()).is_file():
        attributes = _from_json(path) if path.suffix.lower() == ".json" else _from_lines(path)
        where = f"The pool {path}"
    else:
        raise AttrlensError(
            f"There is no pool or file {str(pool)!r}. Built in: {', '.join(BUILT_IN)}."
        )
    if len(attributes) > MAX_POOL:
        raise AttrlensError(
            f"{where} has {len(attributes):,} attributes; the limit is {MAX_POOL:,}."
        )
    if len(longest := max(attributes, key=len, default="")) > MAX_ATTRIBUTE_CHARACTERS:
        raise AttrlensError(
            f"{where} has an attribute over the limit of {MAX_ATTRIBUTE_CHARACTERS} characters. "
            f"Give one attribute a line: {longest[:200]!r}..."
        )
    if not (cleaned := clean(attributes, names)):
        raise AttrlensError(f"{where} is empty once punctuation and class names are removed.")
    return cleaned
