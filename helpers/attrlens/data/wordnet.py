"""WordNet's definitions and relatives of class names, from the bundled extract."""

import functools
from collections.abc import Mapping

import inflection
import pandas as pd

from attrlens.data.manifests import read_index
from attrlens.paths import MANIFESTS, STARTER

_GENERATIONS = 3  # how far up the tree a relative may be


@functools.cache
def _nouns() -> pd.DataFrame:
    return read_index(STARTER / "wordnet" / "nouns.csv.xz").set_index("id")


@functools.cache
def _senses() -> dict[str, str]:
    """The sense of each noun that a class is likely to mean.

    That is an animal if it has one, else produce, else its most frequent sense. The label map
    corrects the few class names for which this is wrong. WordNet numbers each kind in one run.
    """
    nouns = _nouns()
    ranked = sorted(
        ("n01313093" <= synset < "n02665985", synset.startswith("n077"), -int(sense), lemma, synset)
        for synset, lemmas, senses in zip(
            nouns.index, nouns["lemmas"], nouns["senses"], strict=True
        )
        for lemma, sense in zip(lemmas.split("|"), senses.split("|"), strict=True)
    )
    meant = read_index(MANIFESTS / "labels" / "wordnet.csv")
    return {lemma: synset for *_, lemma, synset in ranked} | dict(meant.to_numpy().tolist())


def synset(label: str, name: str) -> str | None:
    """A class's WordNet id: its label, or the longest ending of its name that WordNet knows."""
    if label in _nouns().index:
        return label
    words = name.lower().split()
    tails = (" ".join(words[start:]) for start in range(len(words)))
    endings = (form for tail in tails for form in (tail, inflection.singularize(tail)))
    return next((_senses()[ending] for ending in endings if ending in _senses()), None)


def definitions(classes: Mapping[str, str]) -> list[list[str]]:
    """Each class's definition, clause by clause. A class that WordNet lacks gets "an object"."""
    found = (synset(label, name) for label, name in classes.items())
    return [_nouns().at[s, "gloss"].strip("; ").split("; ") if s else ["an object"] for s in found]


@functools.cache
def _links() -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """Each synset's parents, and each one's children."""
    parents = {s: ids.split("|") for s, ids in _nouns()["hypernyms"].items() if ids}
    children: dict[str, list[str]] = {}
    for child, above in parents.items():
        for parent in above:
            children.setdefault(parent, []).append(child)
    return parents, children


def relatives(classes: Mapping[str, str]) -> set[str]:
    """The words for these classes' synonyms, siblings, descendants and nearest ancestors."""
    nouns, (parents, children) = _nouns(), _links()

    def step(synsets: set[str], links: Mapping[str, list[str]]) -> set[str]:
        return {linked for s in synsets for linked in links.get(s, ())}

    own = {s for label, name in classes.items() if (s := synset(label, name))}
    family, up, down = own | step(step(own, parents), children), own, own
    for _ in range(_GENERATIONS):
        family |= (up := step(up, parents))
    while down := step(down, children):
        family |= down
    words = nouns.loc[sorted(family), ["lemmas", "related"]].to_numpy().ravel()
    return {word for cell in words for word in cell.split("|") if word}
