"""``explain``: why one image got its label."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
import torch

from attrlens.classifier import Classifier, load
from attrlens.data.pools import load_pool
from attrlens.data.sources import load_images
from attrlens.display.pictures import Card, cards, overlay
from attrlens.encoder.encoder import Encoder
from attrlens.errors import AttrlensError
from attrlens.files import PathLike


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

    def cards(self) -> list[Card]:
        """The image, and then each word with its heatmap."""
        items: list[Card] = [(self.predicted, [self.path], {"ahead of": self.runner_up})]
        for row in self.table.itertuples():
            maps = [] if self.heatmaps is None else [overlay(self.path, self.heatmaps[row.Index])]
            items.append((row.attribute, maps, {"share": f"{row.share:.0f}%"}))
        return items

    def _repr_html_(self) -> str:
        return cards(self.cards(), "Yellow is where a word responds most.", width=6.5)._repr_html_()


def explain(model: Classifier | PathLike, image: Any, *, device: str | None = None) -> Explanation:
    """Each of the winning class's words, with its share of the score and where it responds.

    Args:
        model: a classifier, or the file that holds one.
        image: one image, as a file or in memory.
        device: where to compute. The default is a GPU if there is one.
    """
    model, images = model if isinstance(model, Classifier) else load(model), load_images(image)
    if len(images) != 1:
        raise AttrlensError(f"explain takes one image, and {images.name} holds {len(images)}.")
    encoder, labels = Encoder(model.backbone, device=device), list(model.classes)
    vector = encoder.images(images).to(encoder.device)
    order = model.scorer(encoder)(vector)[0].topk(min(2, len(labels))).indices.tolist()
    table = pd.DataFrame(
        model.classes[labels[order[0]]]["attributes"].items(), columns=["attribute", "weight"]
    )
    words = encoder.texts(table["attribute"].tolist()).view(len(table), vector.shape[1])
    table["cosine"] = (words @ vector[0]).tolist()
    table["contribution"] = table["weight"] * table["cosine"]
    table["share"] = 100 * table["contribution"] / table["contribution"].abs().sum()
    maps = None
    if encoder.has_patches:
        # Some cells respond to every text, so each word is taken relative to an average attribute.
        centred = (words - encoder.texts(load_pool()[::40]).mean(0)).cpu()
        maps = torch.einsum("yxd,wd->wyx", encoder.patches(images.paths)[0], centred)
    return Explanation(images.paths[0], labels[order[0]], labels[order[-1]], table, maps)
