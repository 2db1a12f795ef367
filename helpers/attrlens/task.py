"""Labelled images as embeddings, ready for any method."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from attrlens.data.imageset import ImageSet
from attrlens.data.names import match
from attrlens.data.sources import Source, load_images
from attrlens.encoder.digests import file_digests
from attrlens.encoder.encoder import Encoder
from attrlens.errors import AttrlensError, AttrlensWarning, listed
from attrlens.methods.fewshot import ranks
from attrlens.methods.scoring import Scores, evaluate


@dataclass(frozen=True, eq=False)
class Examples:
    """Images, their embeddings, and each one's class as a number.

    Attributes:
        images: the files.
        vectors: one unit-length row per image.
        targets: each image's place in ``classes``.
        classes: readable names by label, in the order of the scores.
    """

    images: ImageSet
    vectors: Tensor
    targets: Tensor
    classes: dict[str, str]

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def name(self) -> str:
        """The folder, CSV or ``dataset:split`` that the images came from."""
        return self.images.name

    @property
    def names(self) -> list[str]:
        """The readable class names, in order."""
        return list(self.classes.values())

    def take(self, rows: Any) -> Self:
        """The examples at these positions, or where this mask is true."""
        rows = np.array(rows)
        return replace(
            self,
            images=self.images.take(rows),
            vectors=self.vectors[rows],
            targets=self.targets[rows],
        )

    def of_class(self, number: int) -> ImageSet:
        """One class's images."""
        return self.images.take((self.targets == number).numpy())

    def only(self, labels: Iterable[str]) -> Self:
        """The same task among fewer classes."""
        if (kept := set(labels)) >= self.classes.keys():
            return self
        classes = {label: name for label, name in self.classes.items() if label in kept}
        wanted = torch.tensor([label in kept for label in self.classes])
        part = self.take(wanted[self.targets])
        return replace(part, targets=(wanted.cumsum(0) - 1)[part.targets], classes=classes)

    def halves(self, seed: int = 0) -> np.ndarray:
        """A mask of about half of each class. Images of one ``group`` stay on one side."""
        table = self.images.table
        keys = zip(
            self.targets.tolist(), table["group" if "group" in table else "path"], strict=True
        )
        group = pd.factorize(pd.Series(list(keys)))[0]
        owners = self.targets[np.unique(group, return_index=True)[1]]
        return (ranks(owners, seed) % 2 == 0).numpy()[group]

    def shots(self, count: int, seed: int = 0) -> Self:
        """A draw of ``count`` images from each class. A larger draw contains the smaller ones."""
        return self.take(draw(self.targets, self.classes, count, seed))

    def hits(self, scorer: Scores, top: int = 1) -> np.ndarray:
        """Per image, 1 if the scorer is right, 0 if wrong, and a share if its class is tied."""
        return evaluate(
            scorer, self.vectors, self.targets, among(self.images, self.classes), top
        ).numpy()


def among(images: ImageSet, classes: Mapping[str, str]) -> list[int] | None:
    """The numbers of the classes that a prediction for these images may choose from."""
    allowed = set(images.among or ())
    return [i for i, label in enumerate(classes) if label in allowed] or None


def draw(targets: Tensor, classes: Mapping[str, str], count: int, seed: int) -> np.ndarray:
    """A mask of ``count`` images from each class."""
    if count < 1:
        raise AttrlensError(f"shots must be at least 1, not {count}.")
    sizes = torch.bincount(targets, minlength=len(classes)).tolist()
    if short := [label for label, size in zip(classes, sizes, strict=True) if size < count]:
        raise AttrlensError(f"The class {listed(short)} has fewer than {count} images.")
    return (ranks(targets, seed) < count).numpy()


def targets_of(images: ImageSet, classes: Mapping[str, str]) -> Tensor:
    """Each image's place in ``classes``, matched by name."""
    labels = images.labels
    pairs = match(labels, classes)
    if unknown := [label for label in dict.fromkeys(labels) if label not in pairs]:
        raise AttrlensError(
            f"{images.name} has the unknown class {listed(unknown)}. Rename it to one of the "
            f"classifier's classes ({listed(classes)}), or remove it."
        )
    number = {label: i for i, label in enumerate(classes)}
    return torch.tensor([number[pairs[label]] for label in labels])


def load_train(
    source: Source, encoder: Encoder, shots: int | None = None, seed: int = 0
) -> Examples:
    """Embed a train set, or a draw from it. It needs two classes or more, and none empty."""
    images = load_images(source)
    targets = targets_of(images, images.names)
    present = set(images.labels)
    if empty := [label for label in images.names if label not in present]:
        raise AttrlensError(f"The class {listed(empty)} in {images.name} has no images.")
    if len(images.names) < 2:
        raise AttrlensError(
            f"{images.name} has only the class {listed(images.names)}. Two or more are needed."
        )
    if shots is not None:
        rows = draw(targets, images.names, shots, seed)
        images, targets = images.take(rows), targets[rows]
    return Examples(images, encoder.images(images.paths), targets, images.names)


def load_test(source: Source, encoder: Encoder, train: Examples) -> Examples:
    """Embed a test set for ``train``'s classes. A copy of a train image is reported and left out."""
    images = load_images(source)
    targets = targets_of(images, train.classes)  # an unknown class is refused before any embedding
    test = Examples(images, encoder.images(images.paths), targets, train.classes)
    seen = set(file_digests(train.images.paths))
    leaked = np.array([key in seen for key in file_digests(images.paths)])
    if leaked.all():
        raise AttrlensError(f"Leak: every image of {images.name} is also in {train.name}.")
    if leaked.any():
        warnings.warn(
            f"Leak: {leaked.sum()} images of {images.name} are also in {train.name}, and are "
            f"left out of the test: {listed(images.take(leaked).paths, 3)}",
            AttrlensWarning,
            stacklevel=2,
        )
        return test.take(~leaked)
    return test
