"""CUB's 312 attributes, people's ratings of them, and the birds' taxonomy."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from attrlens.data.manifests import data_file
from attrlens.data.names import loose
from attrlens.files import read_text


def _entries(name: str) -> list[str]:
    """The lines of one of CUB's numbered lists, without their numbers."""
    lines = read_text(data_file("vocabularies", f"cub/{name}")).strip().splitlines()
    return [line.split(maxsplit=1)[1].strip() for line in lines]


def cub_attributes() -> pd.DataFrame:
    """Each attribute's value, body part and phrase: ``has_crown_color::red`` is "red crown"."""
    rows = []
    for entry in _entries("attributes.txt"):
        group, value = entry.removeprefix("has_").replace("_", " ").split("::")
        part = re.sub(r" ?(color|shape|pattern|length|size)$", "", group)
        part = "bird" if part in ("", "primary") else part
        value = re.sub(r" \(.*\)|-wings$| tail$", "", value)
        rows.append((value, part, f"{value} {part}"))
    return pd.DataFrame(rows, columns=["value", "part", "phrase"])


def _positions(labels: Sequence[str]) -> list[int]:
    number = {loose(name): i for i, name in enumerate(_entries("classes.txt"))}
    return [number[loose(label)] for label in labels]


def cub_ratings(labels: Sequence[str]) -> pd.DataFrame:
    """Species x attribute phrases: the percentage of people who saw that attribute."""
    table = np.loadtxt(data_file("vocabularies", "cub/class_attribute_labels_continuous.txt"))
    return pd.DataFrame(table[_positions(labels)], list(labels), cub_attributes()["phrase"])


def taxonomy(labels: Sequence[str]) -> pd.DataFrame:
    """Each bird's species, genus, family and order. Four of CUB's classes are a whole genus."""
    lineage: dict[str, list[str]] = {}
    above: list[str] = []
    for line in read_text(data_file("vocabularies", "cub/taxonomy.txt")).splitlines():
        if line.startswith("--"):
            dashes, name = line.strip().split(" ", 1)
            above = [*above[: len(dashes) // 2 - 1], name]
            lineage[name] = above
    species = _entries("species.txt")
    rows = [[species[i], *lineage[species[i]][2::-1]] for i in _positions(labels)]
    return pd.DataFrame(rows, list(labels), ["species", "genus", "family", "order"])
