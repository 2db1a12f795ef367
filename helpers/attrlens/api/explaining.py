"""``explain``: why one image got its label, and not another."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from attrlens.classifier import Classifier, load
from attrlens.data.imageset import ImageSet
from attrlens.data.names import match
from attrlens.data.pools import load_pool
from attrlens.data.sources import load_images
from attrlens.display.pictures import Card, cards, overlay
from attrlens.encoder.encoder import Encoder
from attrlens.errors import AttrlensError
from attrlens.examples import Examples, Images, contents, embedded, read
from attrlens.files import PathLike

SHOWN = 3  # train images for each word


@dataclass(frozen=True, repr=False)
class Explanation:
    """Why one image got its label, and not another.

    Attributes:
        path: the image.
        predicted: the label of the winning class.
        runner_up: the label of the second.
        against: the label of the class that the winner is compared with.
        names: the readable names of ``predicted`` and ``against``, by label.
        gap: how far the winner's score is ahead of that class's.
        head_start: the same gap at the average train image. The words make up the rest.
        words: both classes' attributes, each class's strongest first: ``label``, ``attribute``,
            ``weight``, ``cosine``, ``evidence``, and the ``examples`` among the class's train
            images that show the word most. Evidence is the weight times how far the cosine is
            above the average image's. The winner's, less the other's, is ``gap - head_start``.
        maps: for each row of ``words``, 14 x 14: where it responds more than an average attribute
            does. None if the backbone gives no heatmaps.
    """

    path: str
    predicted: str
    runner_up: str
    against: str
    names: dict[str, str]
    gap: float
    head_start: float
    words: pd.DataFrame
    maps: torch.Tensor | None

    @property
    def table(self) -> pd.DataFrame:
        """The winner's attributes, with their ``contribution`` and its ``share`` in percent.

        A contribution is weight times cosine. With the bias, they add up to the score.
        """
        own = self.words[self.words["label"] == self.predicted]
        terms = own["weight"] * own["cosine"]
        own = own.assign(contribution=terms, share=100 * terms / terms.abs().sum())
        return own[["attribute", "weight", "cosine", "contribution", "share", "evidence"]]

    @property
    def heatmaps(self) -> torch.Tensor | None:
        """The ``maps`` of the winner's attributes."""
        return None if self.maps is None else self.maps[: len(self.table)]

    @property
    def summary(self) -> str:
        """The gap and its three parts, in words."""
        winner, other = self.names[self.predicted], self.names[self.against]
        own, theirs = (
            self.words["evidence"][self.words["label"] == label].sum()
            for label in (self.predicted, self.against)
        )
        return (
            f"{winner} is {self.gap:.1f} ahead of {other}. The evidence for {winner} is {own:+.1f} "
            f"and for {other} {theirs:+.1f}. On the average image, the lead is {self.head_start:+.1f}."
        )

    def __repr__(self) -> str:
        shown = self.words.assign(label=self.words["label"].map(self.names))
        shown = shown.rename(columns={"label": "class"})[["class", "attribute", "evidence"]]
        return f"{self.summary}\n{shown.to_string(index=False, float_format='{:+.2f}'.format)}"

    def _word_cards(self, label: str, examples: bool) -> list[Card]:
        items: list[Card] = []
        for row in self.words[self.words["label"] == label].itertuples():
            maps = [] if self.maps is None else [overlay(self.path, self.maps[row.Index])]
            lines = {f"for {self.names[label]}": f"{row.evidence:+.1f}"}
            items.append((row.attribute, [*maps, *(row.examples if examples else ())], lines))
        return items

    def cards(self, full: bool = False) -> list[Card]:
        """The image, and each of the winner's words with its heatmap.

        ``full`` adds the other class's words, and each word's train images.
        """
        lead = {"ahead of": self.names[self.against]}
        items: list[Card] = [(self.names[self.predicted], [self.path], lead)]
        for label in (self.predicted, self.against)[: 1 + full]:
            items += self._word_cards(label, examples=full)
        return items

    @property
    def caption(self) -> str:
        """The summary, and how to read the cards."""
        text = f"{self.summary} Yellow is where a word responds most."
        if self.words["examples"].map(len).any():
            text += " Beside that are the train images of its class that show it most."
        return text

    def save(self, path: PathLike) -> None:
        """Write a picture, such as a PNG, with the two classes' words side by side."""
        from attrlens.display.sheets import save_sheet

        roles = {self.predicted: "predicted", self.against: "not"}
        columns = [
            [(f"{role}: {self.names[label]}", [self.path], {}), *self._word_cards(label, True)]
            for label, role in roles.items()
        ]
        save_sheet(columns, self.caption, path)

    def _repr_html_(self) -> str:
        return cards(self.cards(full=True), self.caption)._repr_html_()


def _true_class(images: ImageSet, model: Classifier) -> str | None:
    """The class that the image's label names, or else the folder that holds it."""
    label = next(iter(images.table.get("label", ())), "") or Path(images.paths[0]).parent.name
    with suppress(AttrlensError):  # a folder's name may fit two classes
        return match([label], model.names).get(label)
    return None


def _train_images(
    model: Classifier, train: Images, labels: list[str], encoder: Encoder
) -> dict[str, Examples]:
    """These classes' train images: those given, or those still where ``select`` found them."""
    if train is not None:
        examples = read(train, prefer="train")
    else:
        try:
            examples = read(str(model.notes["train_source"]), prefer="train")
        except KeyError, AttrlensError:
            return {}
    pairs, found = match(examples.images.names, model.names), {}
    for label in labels:
        own = examples.take([pairs.get(one) == label for one in examples.images.labels])
        if train is None and len(own):
            known = tuple(model.notes.get("trained_on", "").split())
            own = own.take(contents(own).str.startswith(known))
        if len(own):
            found[label] = embedded(own, encoder)
    return found


def _showing_most(examples: Examples | None, word: torch.Tensor) -> list[str]:
    if examples is None:
        return []
    best = (examples.X @ word.cpu()).argsort(descending=True)[:SHOWN].numpy()
    return [path for path in examples.take(best).images.paths if Path(path).is_file()]


def explain(
    model: Classifier | PathLike,
    image: Any,
    against: str | None = None,
    *,
    train: Images = None,
    device: str | None = None,
) -> Explanation:
    """Split the winner's lead over another class into the evidence of each one's words.

    Args:
        model: a classifier, or the file that holds one.
        image: one image, as a file or in memory.
        against: the other class's label or name. The default is the true class, if the image's
            label or folder names one that lost. Otherwise it is the runner-up.
        train: labelled images to show beside each word. The default is the train set, if it is
            still where ``select`` found it.
        device: where to compute. The default is a GPU if there is one.
    """
    model = model if isinstance(model, Classifier) else load(model)
    images = image.images if isinstance(image, Examples) else load_images(image)
    if len(images) != 1:
        raise AttrlensError(f"explain takes one image, and {images.name} holds {len(images)}.")
    other = _true_class(images, model) if against is None else model.label_of(against)
    encoder = Encoder(model.backbone, device=device)
    # A score is a small difference of large terms, so its parts add up only in double precision.
    parts = (encoder.images(images)[0], model.mean_image(encoder), *model.scorer(encoder))
    vector, average, matrix, bias = (part.cpu().double() for part in parts if part is not None)
    scores = torch.stack([matrix @ vector + bias, matrix @ average + bias], 1).tolist()
    scores = pd.DataFrame(scores, list(model.classes), ["image", "average"])
    ranked = scores["image"].nlargest(2).index
    winner, second = ranked[0], ranked[-1]
    if against is not None and other == winner:
        raise AttrlensError(f"{against!r} is the predicted class. Give another to compare it with.")
    other = second if other in (None, winner) else other

    words = model.table().query("label in [@winner, @other]")[["label", "attribute", "weight"]]
    vectors = encoder.texts(words["attribute"].tolist()).view(len(words), len(vector))
    precise = vectors.cpu().double()
    words["cosine"] = (precise @ vector).tolist()
    words["evidence"] = words["weight"] * (precise @ (vector - average)).tolist()
    shown = _train_images(model, train, [winner, other], encoder)
    pairs = zip(words["label"], vectors, strict=True)
    words["examples"] = [_showing_most(shown.get(label), word) for label, word in pairs]
    keys = words.assign(won=words["label"] == winner).reset_index(drop=True)
    order = keys.sort_values(["won", "evidence"], ascending=False).index.tolist()

    maps = None
    if encoder.has_patches:
        # Some cells respond to every text, so each word is taken relative to an average attribute.
        centred = (vectors[order] - encoder.texts(load_pool()[::40]).mean(0)).cpu()
        maps = torch.einsum("yxd,wd->wyx", encoder.patches(images.paths)[0], centred)
    gap, head_start = scores.loc[winner] - scores.loc[other]
    names = {label: model.names[label] for label in (winner, other)}
    words = words.iloc[order].reset_index(drop=True)
    return Explanation(images.paths[0], winner, second, other, names, gap, head_start, words, maps)
