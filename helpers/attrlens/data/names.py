"""Labels, the readable names that prompts use, and matching one list of classes to another."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from decimal import Decimal

import pandas as pd

from attrlens.errors import AttrlensError, listed
from attrlens.paths import MANIFESTS

_BEFORE_A_NAME = r"[\s_.:)\]–-]*(?=[^\W\d_])"
# What only numbers the classes: "010." as in CUB, "01_", or "n02085620-" as in Stanford Dogs.
_INDEX = re.compile(r"^(?:\d+\.|0\d+(?=[\W_]|[^\W\d_]{3})|n\d{8}[-_])" + _BEFORE_A_NAME)
# What mostly does, as in "2-pear", but may be part of the name, as in "2-door".
_COUNT = re.compile(r"^[(\[]?\d+(?=[\W_])" + _BEFORE_A_NAME)
_NUMBER = re.compile(r"[+-]?\d+(?:\.\d*)?")
_GAP = re.compile(r"(?<=[^\W_])(?:[\s_]+|-)(?=[^\W_])")  # between words, so never a minus sign
_NO_CLASS = re.compile(
    r"(un|not|non)labell?ed(images|data)?|nolabels?|unannotated|untagged"
    r"|_+(unsorted|unclassified|uncategori[sz]ed)"
)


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


def means_unlabelled(label: str) -> bool:
    """Whether this is what labelling tools call the images that have no class yet."""
    plain = spelling(label).rstrip("_)]")
    return any(_NO_CLASS.fullmatch(text) for text in (plain, plain.lstrip("_([")))


def spelling(label: str) -> str:
    """What all spellings of a label share: ``Red_Fox`` and ``red fox``; ``1``, ``1.0`` and ``01``."""
    text = unicodedata.normalize("NFKC", label).casefold().strip().rstrip(".") or label
    if _NUMBER.fullmatch(text):
        return str(Decimal(text).as_integer_ratio())
    text = re.sub(r"(?<![\d.])0+(?=\d)", "", _GAP.sub(" ", text))
    return re.sub(r"(?<!\d) | (?!\d)", "", text)


def refuse_twins(labels: Iterable[tuple[str, str]]) -> None:
    """Refuse one class that is spelt two ways. Each label comes after the place where it stands."""
    seen: dict[str, str] = {}
    for place, label in labels:
        if (first := seen.setdefault(spelling(label), as_label(label))) != as_label(label):
            raise AttrlensError(
                f"{place}: is {label!r} the same class as {first!r}? Spell it one way, or give "
                "the two classes names that differ by more."
            )


def _in_words(label: str) -> str:
    """``RedTomato``, ``TVStand`` and ``red_fox`` are two words each. ``iPod`` is one."""
    words = []
    for word in label.replace("_", " ").split():
        cases = "".join("A" if c.isupper() else "a" if c.islower() else "-" for c in word)
        starts = [found.start() for found in re.finditer("(?<=[Aa]a)A|(?<=AA)Aaa", cases)]
        starts = [0, *(start for start in starts if word[:start] != "Mc")]
        words += [word[a:b] for a, b in zip(starts, [*starts[1:], None], strict=True)]
    return " ".join(words).lower() or label


def readable(label: str) -> str:
    """The name for a prompt: ``010.Red_winged_Blackbird`` is "red winged blackbird"."""
    if label in imagenet_names():
        return imagenet_names()[label]
    return _in_words((_INDEX if _INDEX.match(label) else _COUNT).sub("", label))


def readable_names(labels: Iterable[str]) -> dict[str, str]:
    """Each label's name. ``2-door`` and ``4-door`` keep the numbers that tell them apart."""
    names = {label: readable(label) for label in labels}
    uses = Counter(names.values())
    for label, name in names.items():
        if uses[name] > 1 and _COUNT.match(label) and not _INDEX.match(label):
            names[label] = _in_words(label)
    return names


def loose(name: str) -> str:
    """A name without the differences of case, spacing and numbering that mean nothing."""
    return _GAP.sub(" ", readable(as_label(name)).lower())


def match(labels: Iterable[str], classes: Mapping[str, str]) -> dict[str, str]:
    """Pair each label with one of ``classes`` (label to name), by name and never by position.

    A label that matches no class is left out.
    """
    names = readable_names(labels)
    numbered = {str(number): wordnet for number, wordnet in enumerate(imagenet_names())}
    if set(classes) == set(imagenet_names()) and set(names) <= set(numbered):  # as in ImageNetV2
        return {label: numbered[label] for label in names}
    by_label: dict[str, set[str]] = {}
    by_name: dict[str, set[str]] = {}
    for key, own_name in readable_names(classes).items():
        by_label.setdefault(spelling(key), set()).add(key)
        for text in (key, own_name, classes[key]):
            by_name.setdefault(spelling(text), set()).add(key)
    pairs = {}
    for label, name in names.items():
        by_number = by_label.get(spelling(label)) if _COUNT.match(label) else None
        candidates = (
            {label} if label in classes else by_number or by_name.get(spelling(name), set())
        )
        if label in imagenet_names():  # an id is never another id's class, whatever their names
            candidates = {key for key in candidates if key == label or key not in imagenet_names()}
        if len(candidates) > 1:
            raise AttrlensError(
                f"The class {label!r} could be any of {listed(sorted(candidates))}. Use one of those."
            )
        if candidates:
            (pairs[label],) = candidates
    return pairs
