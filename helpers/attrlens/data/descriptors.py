"""Descriptor files: for each class, phrases that were written from its name."""

import os
from collections.abc import Mapping, Sequence

from attrlens.data.manifests import data_file
from attrlens.data.names import as_label, imagenet_names, match
from attrlens.errors import AttrlensError, listed
from attrlens.files import PathLike, read_json
from attrlens.paths import STARTER

DescriptorSource = PathLike | Mapping[str, Sequence[str]]


def read_descriptors(source: DescriptorSource) -> dict[str, list[str]]:
    """Descriptors by class, from a JSON file, a mapping, or the name ``emoji`` or ``imagenet``."""
    if source == "emoji":
        source = STARTER / "words" / "descriptors.json"
    elif source == "imagenet":
        source = data_file("vocabularies", "descriptors/imagenet.json")
    where, value = (
        ("The descriptors", source)
        if isinstance(source, Mapping)
        else (os.fspath(source), read_json(source))
    )
    if not isinstance(value, Mapping) or not value:
        raise AttrlensError(f'{where} should look like {{"class": ["descriptor", ...], ...}}.')
    descriptors = {}
    for key, texts in value.items():
        if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
            raise AttrlensError(f"{where}: the class {key!r} should have a list of strings.")
        if as_label(key) in descriptors:
            raise AttrlensError(f"{where} has the class {key!r} twice.")
        descriptors[as_label(key)] = [" ".join(text.split()) for text in texts if text.strip()]
        if not descriptors[as_label(key)]:
            raise AttrlensError(f"{where}: the class {key!r} has no descriptors.")
    return _tied_to_wordnet(descriptors)


# The released GPT-3 file tells classes with one name apart by renaming four of them.
_RELEASED_NAMES = {
    "n01631663": "eft",
    "n03710637": "maillot",
    "n03773504": "missile",
    "n04008634": "projectile",
    "n04355933": "sunglass",
    "n04356056": "sunglasses",
}


def _tied_to_wordnet(descriptors: dict[str, list[str]]) -> dict[str, list[str]]:
    """Key the released ImageNet descriptors by WordNet id. Any other file keeps its keys."""
    released = imagenet_names() | _RELEASED_NAMES
    if set(descriptors) != set(released.values()):
        return descriptors
    return {wordnet: descriptors[name] for wordnet, name in released.items()}


def keys_for(descriptors: Mapping[str, object], classes: Mapping[str, str]) -> dict[str, str]:
    """The key in ``descriptors`` of each of ``classes`` (label to name), matched by name."""
    pairs = match(classes, {key: key for key in descriptors})
    if unknown := [name for label, name in classes.items() if label not in pairs]:
        raise AttrlensError(f"There are no descriptors for the class {listed(unknown)}.")
    return pairs


def descriptors_for(source: DescriptorSource, classes: Mapping[str, str]) -> list[list[str]]:
    """The descriptors of each of ``classes``, in their order."""
    descriptors = read_descriptors(source)
    return [descriptors[key] for key in keys_for(descriptors, classes).values()]
