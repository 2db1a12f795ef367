"""Held-out predictions for a user's images: from a test set, or by cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from torch import Tensor

from attrlens.data.imageset import ImageSet
from attrlens.data.sources import load_images
from attrlens.encoder.digests import file_digests
from attrlens.encoder.encoder import Encoder
from attrlens.errors import AttrlensError, listed
from attrlens.methods.fewshot import folds
from attrlens.methods.scoring import Scores, limited
from attrlens.task import Examples, among, load_test, load_train


@dataclass(frozen=True)
class HoldOut:
    """Rounds of (which train images to fit on, which test images to score), and how they were made."""

    train: Examples
    test: Examples
    rounds: list[tuple[np.ndarray, np.ndarray]]
    description: str

    def predict(self, fit: Callable[[Tensor, Tensor], Scores]) -> np.ndarray:
        """Each test image's class number, from a classifier that was fitted without it."""
        guesses, allowed = np.zeros(len(self.test), int), among(self.test.images, self.test.classes)
        for fitted, scored in self.rounds:
            scorer = fit(self.train.vectors[fitted], self.train.targets[fitted])
            guesses[scored] = limited(scorer(self.test.vectors[scored]), allowed).argmax(1).cpu()
        return guesses


def hold_out(images: ImageSet, test_source: str, encoder: Encoder, seed: int) -> HoldOut:
    """Use the test set if one is given, else up to four folds. No file is on both sides."""
    train = load_train(images, encoder)
    if test_source:
        given = load_images(test_source)
        test = load_test(given, encoder, train)
        leaks = len(given) - len(test)
        text = f"Accuracy on {len(test)} test images."
        text += f" Leak: {leaks} more are also train images, and were left out." * bool(leaks)
        return HoldOut(train, test, [(np.ones(len(train), bool), np.ones(len(test), bool))], text)
    copies = pd.Series(file_digests(images.paths)).duplicated().to_numpy()
    train = train.take(~copies)
    sizes = np.bincount(train.targets, minlength=len(train.classes))
    if lone := [label for label, size in zip(train.classes, sizes, strict=True) if size < 2]:
        raise AttrlensError(
            f"The class {listed(lone)} has fewer than two different images, so none can be held "
            "out. Add images, or give a test_folder."
        )
    rounds = [(~held.numpy(), held.numpy()) for held in folds(train.targets, seed)]
    text = f"Accuracy on {len(train)} images, by {len(rounds)}-fold cross-validation."
    text += f" {copies.sum()} identical copies were left out, as they would leak." * bool(
        copies.any()
    )
    return HoldOut(train, train, rounds, text)
