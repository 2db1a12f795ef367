"""Images with their embeddings and their classes: what methods are fitted on and scored on."""

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor

from attrlens.data.containers import Labels, label_texts
from attrlens.data.imageset import ImageSet
from attrlens.data.names import match
from attrlens.data.sources import load_images
from attrlens.encoder.digests import digest, file_digests
from attrlens.encoder.encoder import Encoder
from attrlens.errors import AttrlensError, AttrlensWarning, listed

Images = Any  # whatever `load_images` takes, embeddings, or `Examples`


@dataclass(frozen=True, eq=False, repr=False)
class Examples:
    """Labelled images, embedded.

    Attributes:
        X: one unit-length embedding per image.
        y: each image's class, as its place in ``classes``.
        classes: each class's readable name by its label, in the order of the scores.
        images: where they came from.
    """

    X: Tensor  # it has no columns until the images are embedded
    y: np.ndarray  # -1 until they are labelled
    classes: dict[str, str]
    images: ImageSet

    def __len__(self) -> int:
        return len(self.y)

    def __repr__(self) -> str:
        return f"{self.name}: {len(self):,} images of {len(np.unique(self.y)):,} classes"

    @property
    def name(self) -> str:
        """The folder, CSV or ``dataset:split`` that the images came from."""
        return self.images.name

    @property
    def names(self) -> list[str]:
        """The readable class names, in order."""
        return list(self.classes.values())

    @property
    def table(self) -> pd.DataFrame:
        """A row per image: ``path``, ``label``, ``group``, and a box's corners if it has one.

        Images of one ``group`` come from one source, as the sketches of one photograph do.
        """
        return self.images.table

    @property
    def fingerprints(self) -> pd.Series:
        """Short content hashes, by which a saved classifier knows its train images again."""
        return self.table["content"].str[:14]

    def take(self, rows: Any) -> Self:
        """The examples at these positions, or where this mask is true."""
        rows = np.array(rows)
        return replace(self, X=self.X[rows], y=self.y[rows], images=self.images.take(rows))

    def only(self, labels: Iterable[str]) -> Self:
        """The same task among fewer classes."""
        wanted = np.isin(list(self.classes), list(labels))
        if wanted.all():
            return self
        part, pairs = self.take(wanted[self.y]), zip(self.classes.items(), wanted, strict=True)
        classes = dict(pair for pair, kept in pairs if kept)
        return replace(part, y=(wanted.cumsum() - 1)[part.y], classes=classes)

    def shots(self, count: int, seed: int = 0) -> Self:
        """A draw of ``count`` images from each class. A larger draw contains the smaller ones."""
        if count < 1:
            raise AttrlensError(f"shots must be at least 1, not {count}.")
        sizes = np.bincount(self.y, minlength=len(self.classes))
        if len(short := np.array(list(self.classes))[sizes < count]):
            raise AttrlensError(f"The class {listed(short)} has fewer than {count} images.")
        return self.take(_places(self.y, seed) < count)

    def folds(self, count: int, seed: int = 0) -> list[np.ndarray]:
        """Masks that divide every class among ``count`` parts. A ``group`` is never divided."""
        group = pd.factorize(self.table["group"])[0]
        part = _places(self.y[np.unique(group, return_index=True)[1]], seed) % count
        return [part[group] == number for number in range(count)]


def _places(y: np.ndarray, seed: int) -> np.ndarray:
    """Each item's place in a shuffle of its class."""
    order = torch.randperm(len(y), generator=torch.Generator().manual_seed(seed)).numpy()
    shuffled = pd.Series(y[order], index=order)
    return shuffled.groupby(shuffled).cumcount().sort_index().to_numpy()


def load_examples(
    images: Images,
    encoder: Encoder | None = None,
    *,
    labels: Labels = None,
    train: Examples | None = None,
    shots: int | None = None,
    seed: int = 0,
) -> Examples:
    """Read labelled images and embed them. Copies of one image count once.

    A named data set is taken whole, copies and all, as its authors take it.

    Args:
        images: a folder, a CSV, ``dataset:split``, images in memory, or their embeddings.
        encoder: the model. The default is RN50.
        labels: each image's class, where the images bring none.
        train: for a test set, the train set whose classes it is scored among. The test set's
            table then has a ``leak`` column, which marks the images that are in both.
        shots: embed only this many images of each class.
        seed: for the draw of shots.
    """
    examples = distinct(read(images, labels, prefer="train" if train is None else None))
    examples = as_train(examples) if train is None else labelled(examples, train.classes)
    if shots is not None:
        examples = examples.shots(shots, seed)
    examples = embedded(examples, encoder or Encoder())
    if train is None:
        return examples
    return _with_columns(examples, leak=contents(examples).isin(contents(train)))


def read(source: Images, labels: Labels = None, prefer: str | None = None) -> Examples:
    """The first step of every function that takes images. It embeds nothing, so it is quick."""
    if isinstance(source, Examples):
        return source
    if isinstance(source, str | os.PathLike) and os.fspath(source).lower().endswith(".npy"):
        source = _saved_embeddings(source)
    if (
        isinstance(source, np.ndarray | Tensor)
        and source.ndim == 2
        and "float" in str(source.dtype)
    ):
        return _from_embeddings(torch.as_tensor(source).detach().float().cpu(), labels)
    images = load_images(source, labels, prefer=prefer)
    if "group" in images.table:  # one artist's drawings of two classes are two observations
        groups = images.table["label"] + "/" + images.table["group"]
        images = replace(images, table=images.table.assign(group=groups))
    return Examples(torch.empty(len(images), 0), np.full(len(images), -1), images.names, images)


def _saved_embeddings(path: str | os.PathLike[str]) -> np.ndarray:
    try:
        return np.load(os.path.expanduser(path), allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise AttrlensError(f"Cannot read embeddings from {path}: {error}") from None


def _from_embeddings(X: Tensor, labels: Labels) -> Examples:
    length = X.norm(dim=1)
    if len(broken := (~length.isfinite() | (length == 0)).nonzero()):
        raise AttrlensError(f"Row {int(broken[0])} of the embeddings is all zeros, or not finite.")
    table = pd.DataFrame({"path": [f"row {number}" for number in range(len(X))]})
    table["content"] = [digest(row.tobytes()).hex() for row in X.numpy()]
    if labels is not None:
        if len(texts := label_texts(labels)) != len(X):
            raise AttrlensError(f"There are {len(texts)} labels for {len(X)} embeddings.")
        table["label"] = texts
    images = ImageSet.of("the embeddings", table, sort=False)
    return Examples(F.normalize(X, dim=1), np.full(len(X), -1), images.names, images)


def _with_columns(examples: Examples, **columns: Any) -> Examples:
    return replace(
        examples, images=replace(examples.images, table=examples.table.assign(**columns))
    )


def contents(examples: Examples) -> pd.Series:
    """A hash of each image's content, by which copies and leaks are found."""
    if "content" in examples.table:
        return examples.table["content"]
    paths = examples.images.paths  # an unreadable file is no copy of another: the encoder lists it
    return pd.Series(
        [key.hex() or path for key, path in zip(file_digests(paths), paths, strict=True)]
    )


def counted(examples: Examples) -> np.ndarray:
    """Which labelled images count: the first of any copies, and none that is in two classes.

    A named data set counts whole.
    """
    if examples.images.stock_crop or "label" not in examples.table:
        return np.ones(len(examples), bool)
    table = examples.table.assign(content=contents(examples))
    torn = table.groupby("content")["label"].transform("nunique") > 1
    if torn.any():
        rows = table[torn].sort_values("content", kind="stable").head(8)
        places = ", ".join(f"{row.path} ({row.label!r})" for row in rows.itertuples())
        message = f"{torn.sum()} files are left out, as the same image is in two classes: {places}"
        warnings.warn(message, AttrlensWarning, stacklevel=3)
    return (~torn & ~table["content"].duplicated()).to_numpy()


def distinct(examples: Examples) -> Examples:
    """Only the images that count."""
    kept = counted(examples)
    return examples if kept.all() else examples.take(kept)


def labelled(examples: Examples, classes: Mapping[str, str]) -> Examples:
    """The examples with their classes numbered as in ``classes``, and matched to those by name."""
    labels = examples.images.labels
    pairs = match(labels, classes)
    if unknown := [label for label in dict.fromkeys(labels) if label not in pairs]:
        raise AttrlensError(
            f"{examples.name} has the unknown class {listed(unknown)}. Rename it to one of the "
            f"classifier's classes ({listed(classes)}), or remove it."
        )
    number = {label: i for i, label in enumerate(classes)}
    return replace(examples, y=np.array([number[pairs[x]] for x in labels]), classes=dict(classes))


def as_train(examples: Examples) -> Examples:
    """The examples in their own classes. There must be two or more, and none empty."""
    examples = labelled(examples, examples.classes)
    sizes = np.bincount(examples.y, minlength=len(examples.classes))
    if len(empty := np.array(list(examples.classes))[sizes == 0]):
        raise AttrlensError(f"The class {listed(empty)} in {examples.name} has no images.")
    if len(sizes) < 2:
        raise AttrlensError(
            f"{examples.name} has only the class {listed(examples.classes)}. Two or more are needed."
        )
    return examples


def embedded(examples: Examples, encoder: Encoder) -> Examples:
    """The examples with their embeddings, each one's ``content`` and its ``group``."""
    if not (width := examples.X.shape[1]):
        examples = replace(examples, X=encoder.images(examples.images))
    elif width != (own := encoder.texts(["red"]).shape[1]):
        raise AttrlensError(
            f"These embeddings have {width} columns, and those of {encoder.backbone} have {own}. "
            "Name the backbone that made them."
        )
    content = contents(examples)
    return _with_columns(examples, content=content, group=examples.table.get("group", content))
