"""Parse WordNet's database files. Ids are a part of speech and an offset, such as n02391049."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class Pointer(NamedTuple):
    """A relation. Word numbers start at 1, and 0 stands for the whole synset."""

    symbol: str
    target: str
    source_word: int
    target_word: int


class Synset(NamedTuple):
    """Lemmas, in their own case with spaces for underscores, relations and definition."""

    lemmas: list[str]
    pointers: list[Pointer]
    gloss: str

    def targets(self, symbol: str) -> list[str]:
        """Return the ids that one kind of pointer leads to."""
        return [pointer.target for pointer in self.pointers if pointer.symbol == symbol]

    def words(self, number: int) -> list[str]:
        """Return the lemmas that a pointer's word number stands for, in lower case."""
        return [w.lower() for w in (self.lemmas[number - 1 : number] if number else self.lemmas)]


def read_synsets(folder: Path) -> dict[str, Synset]:
    """Return the synsets of every part of speech by id."""
    synsets = {}
    for part, letter in {"noun": "n", "verb": "v", "adj": "a", "adv": "r"}.items():
        for line in _lines(folder / f"data.{part}"):
            head, _, gloss = line.partition("|")
            fields = head.split()
            end = 4 + 2 * int(fields[3], 16)
            lemmas = [re.sub(r"\((a|p|ip)\)$", "", w).replace("_", " ") for w in fields[4:end:2]]
            starts = range(end + 1, end + 1 + 4 * int(fields[end]), 4)
            pointers = [_pointer(*fields[start : start + 4]) for start in starts]
            definition = re.split(r'[;:,]\s*(?:e\.g\.,? ?)?"', gloss)[0].strip(" ;")
            synsets[letter + fields[0]] = Synset(lemmas, pointers, definition)
    return synsets


def read_noun_senses(folder: Path) -> dict[str, list[str]]:
    """Map each lower-case noun to its synsets, most frequent first."""
    entries = (line.split() for line in _lines(folder / "index.noun"))
    return {e[0].replace("_", " "): [f"n{offset}" for offset in e[-int(e[2]) :]] for e in entries}


def _pointer(symbol: str, offset: str, part: str, words: str) -> Pointer:
    return Pointer(symbol, part.replace("s", "a") + offset, int(words[:2], 16), int(words[2:], 16))


def _lines(path: Path) -> Iterator[str]:
    """Skip the licence, whose lines are indented."""
    return (line for line in path.read_text("utf-8").splitlines() if not line.startswith(" "))
