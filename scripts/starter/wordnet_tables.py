"""Make the table of physical nouns and the dictionary from WordNet 3.0."""

import csv
import io
import lzma
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from packages import debian_package
from wordnet_files import Synset, read_noun_senses, read_synsets

PHYSICAL_ENTITY = "n00001930"
ABSTRACT_IMAGENET_CLASSES = ("n06794110", "n06874185", "n09229709")  # sign, traffic light, bubble
OFFENSIVE_USAGES = ("n06717170", "n06718862", "n07124340")  # disparagement, slur, obscenity
# WordNet marks these in the definition only, without a usage pointer.
OFFENSIVE_BY_GLOSS = ("arse", "arsehole", "bunghole", "cunt", "hillbilly", "pommy", "pussy", "twat")


def make_wordnet(work: Path, folder: Path) -> None:
    """Write nouns.csv.xz and dictionary.txt.xz."""
    database = debian_package("wordnet-base", "1:3.0-37", work) / "usr/share/wordnet"
    synsets = read_synsets(database)
    physical = {i for i in _reach([PHYSICAL_ENTITY], "~", synsets) if not synsets[i].targets("@i")}
    nouns = _reach([*physical, *ABSTRACT_IMAGENET_CLASSES], "@", synsets)
    files = {
        "nouns.csv.xz": _noun_table(nouns, synsets, read_noun_senses(database)),
        "dictionary.txt.xz": _dictionary(physical, synsets),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_bytes(lzma.compress(text.encode()))


def _reach(start: Iterable[str], symbol: str, synsets: dict[str, Synset]) -> set[str]:
    reached, frontier = set[str](), set(start)
    while frontier:
        reached |= frontier
        frontier = {target for i in frontier for target in synsets[i].targets(symbol)} - reached
    return reached


def _related(synsets: dict[str, Synset]) -> dict[str, set[str]]:
    """Map a synset to its derivationally related forms and the adjectives that pertain to it."""
    related: dict[str, set[str]] = defaultdict(set)
    for i, synset in synsets.items():
        for pointer in synset.pointers:
            if pointer.symbol == "+":
                related[i].update(synsets[pointer.target].words(pointer.target_word))
            if pointer.symbol in ("+", "\\"):
                related[pointer.target].update(synset.words(pointer.source_word))
    return related


def _noun_table(ids: set[str], synsets: dict[str, Synset], senses: dict[str, list[str]]) -> str:
    related = _related(synsets)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["id", "lemmas", "hypernyms", "related", "gloss", "senses"])
    for i in sorted(ids):
        synset = synsets[i]
        lemmas = list(dict.fromkeys(synset.words(0)))
        lists = (lemmas, synset.targets("@"), sorted(related[i]))
        numbers = "|".join(str(senses[lemma].index(i) + 1) for lemma in lemmas)
        writer.writerow([i, *map("|".join, lists), synset.gloss, numbers])
    return text.getvalue()


def _dictionary(nouns: set[str], synsets: dict[str, Synset]) -> str:
    entries = {word for i, synset in synsets.items() if i[0] == "a" for word in synset.words(0)}
    entries |= {w for i in nouns for w in synsets[i].lemmas if w.islower() and " " not in w}
    entries -= {
        word
        for synset in synsets.values()
        for pointer in synset.pointers
        if pointer.symbol == ";u" and pointer.target in OFFENSIVE_USAGES
        for word in synset.words(pointer.source_word)
    }.union(OFFENSIVE_BY_GLOSS)
    return "".join(
        f"{entry}\n"
        for entry in sorted(entries)
        if re.fullmatch("[a-z -]+", entry) and sum(map(str.isalpha, entry)) >= 3
    )
