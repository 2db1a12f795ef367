"""A classifier made of words, and the JSON file that holds it."""

import copy
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from html import escape
from typing import Any, Self

import pandas as pd
import torch

from attrlens.data.names import as_label, match, readable
from attrlens.encoder.backbones import canonical
from attrlens.encoder.encoder import Encoder
from attrlens.errors import AttrlensError, listed
from attrlens.files import PathLike, read_json, replacing
from attrlens.schema import FORMAT, check
from attrlens.scorer import Scorer


@dataclass(repr=False)
class Classifier:
    """For each class, weighted attributes and a bias.

    A class's score is ``bias + sum(weight * cosine(image, attribute))``.

    Attributes:
        backbone: the CLIP model that the weights belong to.
        classes: by label, a dict with ``name``, ``bias`` and ``attributes`` (text to weight).
        notes: the file's other fields, such as the method and the train images' fingerprints.
    """

    backbone: str
    classes: dict[str, dict[str, Any]]
    notes: dict[str, Any] = field(default_factory=dict)

    @property
    def names(self) -> dict[str, str]:
        """Each class's readable name by its label."""
        return {label: entry.get("name", readable(label)) for label, entry in self.classes.items()}

    def table(self) -> pd.DataFrame:
        """A row per class and attribute: ``label``, ``name``, ``attribute`` and ``weight``.

        After ``select`` there are also, in percent: the ``share`` of the class's images that have
        the word, as the model judges it; that share in the ``others``; and its ``stability``, which
        is how many of the cross-validation's fits chose it too.
        """
        evidence = self.notes.get("word_evidence", {})
        rows = [
            {"label": label, "name": name, "attribute": word, "weight": weight}
            | evidence.get(label, {}).get(word, {})
            for label, name in self.names.items()
            for word, weight in self.classes[label]["attributes"].items()
        ]
        return pd.DataFrame(
            rows, columns=None if rows else ["label", "name", "attribute", "weight"]
        )

    def scorer(self, encoder: Encoder) -> Scorer:
        """The classifier as a matrix and a bias."""
        if encoder.backbone != canonical(self.backbone):
            raise AttrlensError(f"This classifier is for {self.backbone}, not {encoder.backbone}.")
        table = self.table()
        if table.empty:
            raise AttrlensError("No class of this classifier has an attribute.")
        words = encoder.texts(table["attribute"].tolist())
        number = {label: i for i, label in enumerate(self.classes)}
        owner = torch.tensor(table["label"].map(number).tolist(), device=words.device)
        matrix = words.new_zeros(len(number), words.shape[1])
        matrix.index_add_(0, owner, words * words.new_tensor(table["weight"].tolist())[:, None])
        return Scorer(matrix, words.new_tensor([entry["bias"] for entry in self.classes.values()]))

    def label_of(self, name: str) -> str:
        """The label of the class with this label or name."""
        if not (pairs := match([name], self.names)):
            raise AttrlensError(f"There is no class {name!r}. The classes: {listed(self.classes)}.")
        return pairs[name]

    def centred_on(self, mean_image: torch.Tensor) -> Self:
        """A copy that knows its average image, at which every edit keeps a class's score."""
        numbers = " ".join(f"{value:.5f}" for value in mean_image.tolist())
        return replace(self, notes=self.notes | {"mean_image": numbers})

    def mean_image(self, encoder: Encoder) -> torch.Tensor:
        """The train images' mean embedding, or an estimate where the file does not hold it.

        The estimate is the point nearest to an everyday photograph at which the classes about tie.
        """
        if "mean_image" not in self.notes:
            matrix, bias = self.scorer(encoder)
            start = encoder.images("emoji:photo").mean(0).to(matrix.device)
            scores, rows = Scorer(matrix, bias)(start), matrix - matrix.mean(0)
            gram = rows @ rows.T
            ridge = (0.01 * gram.diagonal().mean() + 1e-9) * torch.eye(
                len(gram), device=gram.device
            )
            return start - torch.linalg.solve(gram + ridge, scores - scores.mean()) @ rows
        try:
            numbers = [float(number) for number in self.notes["mean_image"].split()]
            return torch.tensor(numbers, device=encoder.device).view_as(encoder.texts(["red"])[0])
        except AttributeError, ValueError, RuntimeError:
            raise AttrlensError("The classifier's 'mean_image' is damaged. Remove it.") from None

    def _attributes(self, label: str, including: str) -> dict[str, float]:
        attributes = self.classes[self.label_of(label)]["attributes"]
        if including not in attributes:
            raise AttrlensError(
                f"{label!r} has no attribute {including!r}. It has {listed(attributes)}."
            )
        return attributes

    def _edited(self, label: str, weights: Mapping[str, float]) -> Self:
        """A copy with these weights, and the bias that leaves the class's average score alone.

        Cosines are all positive, so a weight lifts its class on every image. Only the rest of its
        effect, by which images differ, is the word's evidence.
        """
        edited, encoder = copy.deepcopy(self), Encoder(self.backbone)
        edited.notes.pop("cross_validation", None)  # which was of the words before the edit
        entry = edited.classes[self.label_of(label)]
        usual = encoder.texts(list(weights)) @ self.mean_image(encoder)
        for (word, weight), cosine in zip(weights.items(), usual.tolist(), strict=True):
            entry["bias"] = round(
                entry["bias"] + (entry["attributes"].get(word, 0) - weight) * cosine, 6
            )
            entry["attributes"][word] = float(weight)
        return edited

    def delete(self, label: str, attribute: str) -> Self:
        """A copy in which a class has lost an attribute.

        Like every edit, this moves the class's bias so that its average score over the train
        images stays as it was.
        """
        self._attributes(label, including=attribute)
        edited = self._edited(label, {attribute: 0})
        del edited._attributes(label, including=attribute)[attribute]
        return edited

    def reweight(self, label: str, attribute: str, weight: float) -> Self:
        """A copy in which a class has this attribute at this weight, whether it had it or not."""
        if not math.isfinite(weight):
            raise AttrlensError(f"A weight should be a number, not {weight}.")
        return self._edited(label, {attribute: weight})

    def swap(self, label: str, old: str, new: str) -> Self:
        """A copy in which a class's attribute has given its weight to another."""
        weight = self._attributes(label, including=old)[old]
        edited = self.delete(label, old)
        held = edited.classes[self.label_of(label)]["attributes"].get(new, 0)
        return edited.reweight(label, new, held + weight)

    def save(self, path: PathLike) -> None:
        """Write the classifier as JSON, whole or not at all."""
        content = {
            "format": FORMAT,
            "backbone": self.backbone,
            "classes": self.classes,
            **self.notes,
        }
        check(content, "The classifier")
        with replacing(path) as draft:
            draft.write_text(
                json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8"
            )

    def _summary(self) -> str:
        text = f"Classifier of {len(self.classes)} classes on {self.backbone}."
        if found := self.notes.get("cross_validation"):
            text += (
                f" Cross-validated on {found['images']} images: {found['words']}% right, and "
                f"{found['random strings']}% with random strings."
            )
        return text

    def _for_reading(self) -> pd.DataFrame:
        """The table with each class named once, and headings that explain themselves."""
        table = self.table().drop(columns="weight")
        table["name"] = table["name"].mask(table.pop("label").duplicated(), "")
        headings = {
            "name": "class",
            "share": "in its images",
            "others": "in others",
            "stability": "chosen again",
        }
        for column in table.columns[2:]:
            table[column] = table[column].map("{:.0f}%".format, na_action="ignore").fillna("")
        return table.rename(columns=headings)

    def __repr__(self) -> str:
        table = self._for_reading()
        shown = table[(table["class"] != "").cumsum() <= 30]
        rows = [list(shown), *shown.to_numpy().tolist()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
        return "\n".join([self._summary(), *lines, *["..."] * (len(shown) < len(table))])

    def _repr_html_(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            table = self._for_reading().to_html(index=False, border=0, justify="left")
        box = f'<div class="scrolls" tabindex="0" style="max-height:26rem;overflow:auto">{table}</div>'
        summary = f"<p>{escape(self._summary())}</p>"
        return f'<div class="attrlens tex2jax_ignore mathjax_ignore">{summary}{box}</div>'


def load(path: PathLike) -> Classifier:
    """Open a saved classifier. A mistake in an edited file is an error that names its place."""
    content = read_json(path)
    check(content, str(path))
    del content["format"]
    classes = {as_label(label): entry for label, entry in content.pop("classes").items()}
    return Classifier(content.pop("backbone"), classes, content)
