"""``classify`` and ``explain``: use a classifier."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from attrlens import markup
from attrlens.api.selecting import fingerprints
from attrlens.classifier import Classifier, load
from attrlens.data.imageset import ImageSet
from attrlens.data.names import match
from attrlens.data.pools import BUILT_IN
from attrlens.data.sources import Source, load_images
from attrlens.encoder.encoder import Encoder
from attrlens.errors import AttrlensError, AttrlensWarning, listed
from attrlens.files import PathLike
from attrlens.methods.localization import heatmaps
from attrlens.methods.scoring import limited
from attrlens.task import among, targets_of
from attrlens.tensors import ROWS


@dataclass(frozen=True, repr=False)
class Predictions:
    """What a classifier made of some images.

    Attributes:
        table: a row per image: ``path``, ``predicted`` (a label), its readable ``name``, its
            ``score``, its ``margin`` over the runner-up, and ``leak``, which marks a train image.
            Labelled images also have ``label`` and ``correct``.
    """

    table: pd.DataFrame

    @property
    def accuracy(self) -> float | None:
        """The percentage of labelled images that are right, or None if none has a label."""
        return 100 * float(self.table["correct"].mean()) if "correct" in self.table else None

    def confusions(self) -> pd.DataFrame:
        """How often each label was taken for each other one, most often first."""
        if self.accuracy is None:
            raise AttrlensError("These images have no labels, so there are no confusions.")
        wrong = self.table[~self.table["correct"].fillna(True)]
        return wrong.value_counts(["label", "predicted"]).reset_index(name="images")

    def __repr__(self) -> str:
        if self.accuracy is None:
            return f"{len(self.table)} images classified"
        marks, leaks = self.table["correct"].dropna(), self.table["leak"]
        text = f"accuracy {self.accuracy:.1f}% ({marks.sum()} of {len(marks)} labelled images)"
        if leaks.any():
            rest = self.table["correct"][~leaks].dropna()
            text += f"; leak: {leaks.sum()} are train images"
            text += f", and without them it is {100 * rest.mean():.1f}%" if len(rest) else ""
        return text

    def _repr_html_(self) -> str:
        return markup.table(self.table.head(10), f"{self!r}. The first rows:")._repr_html_()


def _true_labels(images: ImageSet, classes: dict[str, str]) -> pd.Series | None:
    """Each image's class as the classifier spells it. Folders that name no class are not labels."""
    if not images.names:
        return None
    labelled = images.table["label"] != ""
    if not match(images.names, classes):
        warnings.warn(
            f"No accuracy: none of {listed(images.names)} is a class of this classifier.",
            AttrlensWarning,
            stacklevel=3,
        )
        return None
    numbers = targets_of(images.take(labelled.to_numpy()), classes)
    return pd.Series(np.array(list(classes))[numbers.numpy()], images.table.index[labelled])


def classify(model: Classifier | PathLike, images: Source, precision: str = "exact") -> Predictions:
    """Give each image the class of highest score.

    Args:
        model: a classifier, or the file that holds one.
        images: a folder, a CSV or ``dataset:split``. Labels are matched to classes by name.
        precision: ``exact`` or ``fast``.
    """
    model, images = model if isinstance(model, Classifier) else load(model), load_images(images)
    encoder, names = Encoder(model.backbone, precision), model.names
    truth = _true_labels(images, names)
    scorer, allowed = model.scorer(encoder), among(images, names)
    vectors, shape = encoder.images(images.paths), (len(images), min(2, len(names)))
    scores, numbers = np.empty(shape, np.float32), np.empty(shape, int)
    for start in range(0, len(vectors), ROWS):
        rows = slice(start, start + ROWS)
        scores[rows], numbers[rows] = limited(scorer(vectors[rows]), allowed).cpu().topk(shape[1])
    table = pd.DataFrame({"path": images.paths, "predicted": np.array(list(names))[numbers[:, 0]]})
    table["name"] = table["predicted"].map(names)
    table["score"], table["margin"] = scores[:, 0], scores[:, 0] - scores[:, -1]
    if truth is not None and len(truth):
        table["label"] = truth
        table["correct"] = (
            (table["label"] == table["predicted"]).astype("boolean").where(table["label"].notna())
        )
    seen = set(model.notes.get("trained_on", "").split())
    table["leak"] = [key in seen for key in fingerprints(images.paths)]
    if table["leak"].any():
        leaked = table["path"][table["leak"]]
        message = f"Leak: {len(leaked)} of these images were in the train set: {listed(leaked, 3)}"
        warnings.warn(message, AttrlensWarning, stacklevel=2)
    return Predictions(table)


@dataclass(frozen=True, repr=False)
class Explanation:
    """Why one image got its label.

    Attributes:
        path: the image.
        predicted: the label of the winning class.
        runner_up: the label of the second.
        table: the winner's attributes: ``weight``, ``cosine``, ``contribution`` (their product,
            which with the bias adds up to the score) and ``share`` of all contributions in percent.
        heatmaps: attributes x 14 x 14: where each responds more than an average attribute does.
            None if the backbone gives no heatmaps.
    """

    path: str
    predicted: str
    runner_up: str
    table: pd.DataFrame
    heatmaps: torch.Tensor | None

    def __repr__(self) -> str:
        return f"{self.predicted}, ahead of {self.runner_up}\n{self.table}"

    def _repr_html_(self) -> str:
        picture = markup.thumbnail(self.path)
        items = [markup.card(self.predicted, [picture], [("ahead of", self.runner_up)])]
        for number, row in enumerate(self.table.itertuples()):
            pictures = (
                [] if self.heatmaps is None else [markup.overlay(self.path, self.heatmaps[number])]
            )
            items.append(markup.card(row.attribute, pictures, [("share", f"{row.share:.0f}%")]))
        return markup.cards(items, width=6.5)._repr_html_()


def explain(model: Classifier | PathLike, image: PathLike) -> Explanation:
    """Each of the winning class's words, with its share of the score and where it responds."""
    model, paths = model if isinstance(model, Classifier) else load(model), load_images(image).paths
    if len(paths) != 1:
        raise AttrlensError(f"explain takes one image file, and {image} holds {len(paths)}.")
    encoder, labels = Encoder(model.backbone), list(model.classes)
    vector = encoder.images(paths).to(encoder.device)
    order = model.scorer(encoder)(vector)[0].topk(min(2, len(labels))).indices.tolist()
    table = pd.DataFrame(
        model.classes[labels[order[0]]]["attributes"].items(), columns=["attribute", "weight"]
    )
    words = encoder.texts(table["attribute"].tolist()).view(len(table), vector.shape[1])
    table["cosine"] = (words @ vector[0]).tolist()
    table["contribution"] = table["weight"] * table["cosine"]
    table["share"] = 100 * table["contribution"] / table["contribution"].abs().sum()
    # Some cells respond to every text, so each word is taken relative to an average attribute.
    centred = words - encoder.texts(BUILT_IN["default"]()[::40]).mean(0)
    maps = heatmaps(encoder.patches(paths), centred)[0] if encoder.has_patches else None
    return Explanation(paths[0], labels[order[0]], labels[order[-1]], table, maps)
