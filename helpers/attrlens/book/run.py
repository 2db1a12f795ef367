"""A chapter's parameters, and the data that its profile gives it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from attrlens.book.parameters import check_injected
from attrlens.data.manifests import manifests
from attrlens.data.profiles import read_profile
from attrlens.display.markup import Html, table
from attrlens.encoder.encoder import Encoder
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


def start(chapter: str, profile: str, backbone: str, seed: int = 0, **parameters: Any) -> Run:
    """Begin a chapter. A parameter that papermill was given, and the chapter lacks, is an error."""
    check_injected()
    common = read_profile(profile)
    settings = {key: value for key, value in common.items() if not isinstance(value, dict)}
    settings |= common.get(chapter, {})
    encoder, seeds = Encoder(backbone, settings["precision"]), range(seed, seed + settings["draws"])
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
