"""Judgements of which words are true of which classes: CUB, VisA, CoDa, and our own panels.

They are for measuring words after they are chosen. No selector reads them.
"""

import re
from collections.abc import Mapping

import pandas as pd

from attrlens.data.cleaning import tidy
from attrlens.data.cub import cub_ratings
from attrlens.data.manifests import data_file, read_index
from attrlens.errors import AttrlensError
from attrlens.paths import MANIFESTS

_VISIBLE = (
    "shape_size",
    "anatomy",
    "color_patterns",
    "parts",
    "texture_material",
    "botany",
    "structure",
)
_COLOURS = [
    "black",
    "blue",
    "brown",
    "gray",
    "green",
    "orange",
    "pink",
    "purple",
    "red",
    "white",
    "yellow",
]


def _visa(classes: Mapping[str, str]) -> pd.DataFrame:
    """VisA lists what its annotators saw. A line that is marked up has no evidence."""
    seen: dict[str, dict[str, bool]] = {}
    for file in sorted(data_file("vocabularies", "visa").glob("*.xml")):
        text = re.sub(r"<!--.*?-->", "", file.read_text("utf-8", errors="replace"), flags=re.S)
        for synset, body in re.findall(
            r'<concept [^>]*synsetID="(n\d+)".*?>(.*?)</concept>', text, re.S
        ):
            for _, lines in re.findall(rf"<({'|'.join(_VISIBLE)})>(.*?)</\1>", body, re.S):
                plain = (line for line in lines.split() if not re.search("^different|[<>]", line))
                words = (re.sub("^(is|has) ", "", tidy(line.replace("_", " "))) for line in plain)
                seen.setdefault(synset, {}).update(dict.fromkeys(words, True))
    table = pd.DataFrame({label: seen[label] for label in classes if label in seen}).T.notna()
    return table.loc[:, table.sum() >= 2].sort_index(axis=1)


def _coda(classes: Mapping[str, str]) -> pd.DataFrame:
    answers, objects = (
        pd.read_json(data_file("vocabularies", f"coda/{name}.jsonl"), lines=True)
        for name in ("annotations", "objects")
    )
    answers = answers[answers["included"]].merge(objects[["class_id", "ngram"]])
    means = answers.groupby(answers["ngram"].str.lower())[_COLOURS].mean()
    rated = {label: name.lower() for label, name in classes.items() if name.lower() in means.index}
    means = means.loc[list(rated.values())].set_axis(list(rated))
    return means.ge(means.max(axis=1) / 2, axis=0)


def ratings(source: str, classes: Mapping[str, str]) -> pd.DataFrame:
    """Whether people find each word (columns) true of each class that they rated (rows, by label).

    Args:
        source: ``cub``, where a word is true if at least half of the raters saw it; ``visa``, with
            the visible attributes that two or more of the classes have; or ``coda``, where a colour
            is true if its mean rating is at least half of the object's highest.
        classes: each class's name by its label.
    """
    readers = {"cub": lambda own: cub_ratings(list(own)) >= 50, "visa": _visa, "coda": _coda}
    if source not in readers:
        raise AttrlensError(f"There are no ratings {source!r}. There are: {', '.join(readers)}.")
    return readers[source](classes)


def panel_ratings() -> pd.DataFrame:
    """Model-labelled ratings of words on panels of ten classes: data, label, attribute, rating."""
    return read_index(MANIFESTS / "labels" / "panels.csv")
