"""A classifier made of words, and the JSON file that holds it."""

import copy
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import pandas as pd
import torch

from attrlens import markup
from attrlens.data.names import as_label, match, readable
from attrlens.encoder.backbones import canonical
from attrlens.encoder.encoder import Encoder
from attrlens.errors import AttrlensError, listed
from attrlens.files import PathLike, read_json, replacing
from attrlens.methods.scoring import Scorer
from attrlens.methods.selection import Selection
from attrlens.schema import FORMAT, check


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

    @classmethod
    def of(
        cls, selection: Selection, pool: Sequence[str], names: Mapping[str, str], backbone: str
    ) -> Self:
        """Put a selector's result into words. ``names`` gives each class's label and name, in order."""
        classes = {}
        rows = zip(
            selection.index.tolist(),
            selection.weight.tolist(),
            selection.bias.tolist(),
            strict=True,
        )
        for (label, name), (index, weights, bias) in zip(names.items(), rows, strict=True):
            attributes = {
                pool[j]: float(f"{w:.6g}") for j, w in zip(index, weights, strict=True) if w
            }
            classes[label] = {"name": name, "bias": round(bias, 4), "attributes": attributes}
        return cls(backbone, classes)

    @property
    def names(self) -> dict[str, str]:
        """Each class's readable name by its label."""
        return {label: entry.get("name", readable(label)) for label, entry in self.classes.items()}

    def table(self) -> pd.DataFrame:
        """A row per class and attribute: label, name, attribute, weight."""
        rows = [
            (label, name, *pair)
            for label, name in self.names.items()
            for pair in self.classes[label]["attributes"].items()
        ]
        return pd.DataFrame(rows, columns=["label", "name", "attribute", "weight"])

    def scorer(self, encoder: Encoder) -> Scorer:
        """The classifier as a matrix and a bias."""
        if encoder.backbone != canonical(self.backbone):
            raise AttrlensError(f"This classifier is for {self.backbone}, not {encoder.backbone}.")
        table = self.table()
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

    def _edit(self, label: str, attribute: str | None = None) -> tuple[Self, dict[str, float]]:
        edited = copy.deepcopy(self)
        attributes = edited.classes[self.label_of(label)]["attributes"]
        if attribute is not None and attribute not in attributes:
            raise AttrlensError(
                f"{label!r} has no attribute {attribute!r}. It has {listed(attributes)}."
            )
        return edited, attributes

    def delete(self, label: str, attribute: str) -> Self:
        """A copy in which a class has lost an attribute."""
        edited, attributes = self._edit(label, attribute)
        del attributes[attribute]
        return edited

    def reweight(self, label: str, attribute: str, weight: float) -> Self:
        """A copy in which a class has this attribute at this weight, whether it had it or not."""
        edited, attributes = self._edit(label)
        attributes[attribute] = float(weight)
        return edited

    def swap(self, label: str, old: str, new: str) -> Self:
        """A copy in which a class's attribute has given its weight to another."""
        edited, attributes = self._edit(label, old)
        weight = attributes.pop(old)
        attributes[new] = attributes.get(new, 0) + weight
        return edited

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

    def __repr__(self) -> str:
        lines = [
            f"{name}: {', '.join(self.classes[label]['attributes'])}"
            for label, name in self.names.items()
        ]
        return "\n".join(
            [
                f"Classifier of {len(lines)} classes on {self.backbone}",
                *lines[:30],
                *["..."] * (len(lines) > 30),
            ]
        )

    def _repr_html_(self) -> str:
        words = [
            " · ".join(f"{text} ({weight:.3g})" for text, weight in entry["attributes"].items())
            for entry in self.classes.values()
        ]
        frame = pd.DataFrame({"class": self.names.values(), "attributes (weights)": words})
        box = markup.tag("div", markup.table(frame), style="max-height:26rem;overflow-y:auto")
        return box._repr_html_()


def load(path: PathLike) -> Classifier:
    """Open a saved classifier. A mistake in an edited file is an error that names its place."""
    content = read_json(path)
    check(content, str(path))
    del content["format"]
    classes = {as_label(label): entry for label, entry in content.pop("classes").items()}
    return Classifier(content.pop("backbone"), classes, content)
