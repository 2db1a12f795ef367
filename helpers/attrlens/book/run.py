"""A chapter's parameters, and the data that its profile gives it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from attrlens.book.parameters import check_injected
from attrlens.data.manifests import manifests
from attrlens.data.profiles import read_profile
from attrlens.display.markup import Html, table
from attrlens.encoder.encoder import Encoder
from attrlens.errors import AttrlensError
from attrlens.examples import Examples, load_examples

Task = tuple[Examples, list[Examples]]


@dataclass(frozen=True)
class Run:
    """One run of a chapter. It never changes.

    Attributes:
        chapter: the chapter's name.
        profile: ``starter``, ``classroom`` or ``paper``.
        settings: the profile's sizes and data names for this chapter, from ``profiles.toml``.
        encoder: the frozen CLIP.
        seeds: one seed for each random draw.
        parameters: the chapter's other parameters, for the record.
    """

    chapter: str
    profile: str
    settings: dict[str, Any]
    encoder: Encoder
    seeds: range
    parameters: dict[str, Any]

    @property
    def witness(self) -> Encoder:
        """A second model, to read the words that the first one chose."""
        backbone = "RN50" if self.encoder.backbone == "ViT-B-32" else "ViT-B/32"
        return Encoder(backbone, self.encoder.precision)


def _own_data(encoder: Encoder, seed: int, parameters: dict[str, Any]) -> dict[str, Any]:
    """The settings that put a reader's ``folder`` in the place of the profile's data."""
    needed = {
        "descriptor_file": "a JSON file of descriptors for its classes",
        "second_folder": "images of the same classes from elsewhere",
    }
    for name in needed.keys() & parameters.keys():
        if not parameters[name]:
            raise AttrlensError(f"With a folder, this chapter also needs {name}: {needed[name]}.")
    whole = load_examples(parameters["folder"], encoder)
    whole.shots(4)  # each half needs two images of every class
    half = whole.folds(2, seed)[0]
    train, test = (
        replace(part, images=replace(part.images, name=f"{Path(whole.name).name}:{side}"))
        for side, part in (("train", whole.take(half)), ("test", whole.take(~half)))
    )
    second = parameters.get("second_folder")
    own = {
        "tasks": [{"train": train, "tests": [second or test]}],
        "shots": [n for n in (1, 2, 4, 8, 16) if n <= np.bincount(train.y).min()],
        "drawings": "",
        "renditions": [],
    }
    return own | dict.fromkeys(
        ["descriptors", "descriptor_pool"], parameters.get("descriptor_file")
    )


def start(chapter: str, profile: str, backbone: str, seed: int = 0, **parameters: Any) -> Run:
    """Begin a chapter. A parameter that papermill was given, and the chapter lacks, is an error.

    With a ``folder`` among the ``parameters``, the only task is that folder, split in halves.
    """
    parameters |= {name: text for name, text in check_injected().items() if name in parameters}
    common = read_profile(profile)
    settings = {key: value for key, value in common.items() if not isinstance(value, dict)}
    settings |= common.get(chapter, {})
    encoder, seeds = Encoder(backbone, settings["precision"]), range(seed, seed + settings["draws"])
    if parameters.get("folder"):
        settings |= _own_data(encoder, seed, parameters)
    return Run(chapter, profile, settings, encoder, seeds, parameters)


def tasks(run: Run, key: str = "tasks") -> list[Task]:
    """The profile's tasks for this chapter, embedded: each a train set, and a list of test sets.

    The first test set is the unshifted one. Test sets are whole, as their authors score them.
    """
    found = []
    for entry in run.settings[key]:
        train = load_examples(
            entry["train"], run.encoder, shots=entry.get("shots"), seed=run.seeds[0]
        )
        tests = [load_examples(test, run.encoder, train=train) for test in entry["tests"]]
        kept = entry.get("only", train.classes)
        found.append((train.only(kept), [test.only(kept) for test in tests]))
    return found


def describe(run: Run, found: Iterable[Task]) -> Html:
    """Show what these tasks' data are, and how many test images are also train images."""
    sets = {one.name: one for train, tests in found for one in (train, *tests)}
    rows = [
        {
            "set": name,
            "images": len(one),
            "classes": len(set(one.y)),
            "also in train": one.table["leak"].sum() if "leak" in one.table else "",
            "what it is": manifests().get(name.partition(":")[0], {}).get("title", "your own"),
        }
        for name, one in sets.items()
    ]
    caption = f"This run: the {run.profile} profile, {run.encoder.backbone}, seed {run.seeds[0]}."
    return table(pd.DataFrame(rows), caption)


def draws(train: Examples, count: int, seeds: Iterable[int]) -> dict[int, Examples]:
    """By seed, draws of ``count`` images a class. A set that holds no more than that is one draw."""
    seeds = list(seeds)[:1] if len(train) == count * len(train.classes) else seeds
    return {seed: train.shots(count, seed) for seed in seeds}
