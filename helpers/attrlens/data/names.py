"""Labels, the readable names that prompts use, and matching one list of classes to another."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Mapping

import pandas as pd

from attrlens.errors import AttrlensError, listed
from attrlens.paths import MANIFESTS

# "010." as in CUB, or "n02085620-" as in Stanford Dogs, when a name follows.
_PREFIX = re.compile(r"^(?:\d+\.|n\d{8}[-_])\s*(?=[^\W\d_])")


@functools.cache
def imagenet() -> pd.DataFrame:
    """ImageNet's classes in label order: the name by WordNet id, and whether -A and -R have it."""
    return pd.read_csv(MANIFESTS / "labels" / "imagenet.csv", index_col="id")


@functools.cache
def imagenet_names() -> dict[str, str]:
    """ImageNet's class names by WordNet id, in label order."""
    return imagenet()["name"].to_dict()


def imagenet_subset(variant: str) -> tuple[str, ...]:
    """The 200 WordNet ids of ``imagenet-a`` or ``imagenet-r``."""
    return tuple(imagenet().index[imagenet()[variant] == 1])


def as_label(text: str) -> str:
    """A label as it is compared: macOS and Windows spell the same accent differently."""
    return unicodedata.normalize("NFC", text).strip()


def readable(label: str) -> str:
    """The name for a prompt: ``010.Red_winged_Blackbird`` is "red winged blackbird"."""
    if label in imagenet_names():
        return imagenet_names()[label]
    return " ".join(_PREFIX.sub("", label).replace("_", " ").lower().split()) or label


def loose(name: str) -> str:
    """A name without the differences of case, spacing and numbering that mean nothing."""
    return " ".join(readable(as_label(name)).lower().replace("-", " ").split())


def match(labels: Iterable[str], classes: Mapping[str, str]) -> dict[str, str]:
    """Pair each label with one of ``classes`` (label to name), by name and never by position.

    A label that matches no class is left out.
    """
    labels = list(dict.fromkeys(labels))
    numbered = {str(number): wordnet for number, wordnet in enumerate(imagenet_names())}
    if set(classes) == set(imagenet_names()) and set(labels) <= set(numbered):  # as in ImageNetV2
        return {label: numbered[label] for label in labels}
    by_name: dict[str, set[str]] = {}
    for key, name in classes.items():
        for spelling in (key, name):
            by_name.setdefault(loose(spelling), set()).add(key)
    pairs = {}
    for label in labels:
        candidates = {label} if label in classes else by_name.get(loose(label), set())
        if label in imagenet_names():  # an id is never another id's class, whatever their names
            candidates = {key for key in candidates if key == label or key not in imagenet_names()}
        if len(candidates) > 1:
            raise AttrlensError(
                f"The class {label!r} could be any of {listed(sorted(candidates))}. Use one of those."
            )
        if candidates:
            (pairs[label],) = candidates
    return pairs
