"""Telling the splits of a data set, ``train/`` and ``test/``, from its classes."""

import os
import re
import warnings
from collections.abc import Iterable

from attrlens.data.names import readable
from attrlens.errors import AttrlensError, AttrlensWarning, listed

_SPLIT = re.compile(
    r"(train(?:ing|val)?|test(?:ing)?|val(?:id(?:ation|ate)?)?|dev|eval(?:uation)?|holdout)"
    r"(?:set|data|images)?"
)
_FILLERS = {"set", "data", "dataset", "split", "images", "imgs", "img"}


def _parse(folder: str) -> tuple[str, str] | None:
    """A folder's split and the rest of its name: ``cars_train`` is "train" of "cars"."""
    words = [word for word in re.findall(r"[^\W\d_]+", readable(folder)) if word not in _FILLERS]
    for word in words:
        if found := _SPLIT.fullmatch(word):
            return found[1], " ".join(other for other in words if other != word)
    return None


def refuse_splits(root: str, folders: Iterable[str]) -> None:
    """Refuse a folder whose subfolders are splits. ``folders`` are those in it that hold images.

    Two names that differ by their split alone are splits. One such name is a split if it holds
    class folders, except that a "train" among other classes may be the one on rails.
    """
    below: dict[str, set[str]] = {}
    for folder in sorted(set(folders) - {""}):
        top, second, *_ = *folder.split(os.sep), ""
        below.setdefault(top, set()).add(second)
    named = {top: parsed for top in below if (parsed := _parse(top))}
    splits = []
    for top, (split, rest) in named.items():
        paired = any(split != other and rest == same for other, same in named.values())
        inner = below[top] - {""}
        holds_classes = len(inner) > 1 or bool(inner and len(below) == 1)
        may_be_a_class = top.lower() == "train" and len(below) > 2 and not inner & set(below)
        if paired or (holds_classes and not rest and not may_be_a_class):
            splits.append(top)
        elif holds_classes and may_be_a_class:
            message = (
                f"{top!r} in {root} is read as one class, though it holds the folders "
                f"{listed(sorted(inner), 3)}. If those are the classes, give {os.path.join(root, top)}."
            )
            warnings.warn(message, AttrlensWarning, stacklevel=3)
    if splits:
        first = next((top for top in splits if named[top][0].startswith("train")), splits[0])
        raise AttrlensError(
            f"{root} holds splits, not classes: {listed(splits)}. Give one split, such as "
            f"{os.path.join(root, first)}. If they are classes, list the images in a CSV."
        )
