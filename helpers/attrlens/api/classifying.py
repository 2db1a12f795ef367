"""``classify``: use a classifier."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import torch

from attrlens.classifier import Classifier, load
from attrlens.data.names import match
from attrlens.encoder.encoder import Encoder
from attrlens.errors import AttrlensError, AttrlensWarning, listed
from attrlens.evaluation import evaluate
from attrlens.examples import Examples, Images, Labels, counted, embedded, labelled, read
from attrlens.files import PathLike
from attrlens.scorer import Scorer
from attrlens.tensors import ROWS


@dataclass(frozen=True, repr=False)
class Predictions:
    """What a classifier made of some images.

    Attributes:
        table: a row per image: ``path``, ``predicted`` (a label), its readable ``name``, its
            ``score``, its ``margin`` over the runner-up, and ``leak``, which marks a train image.
            Labelled images also have ``label`` and ``correct``. A calibrated classifier adds the
            ``probability`` that its prediction is right.
        tested: the rows that count towards the accuracy: labelled, not trained on, and no copy of
            an earlier image.
        classes: the classifier's labels.
    """

    table: pd.DataFrame
    tested: pd.DataFrame
    classes: list[str]
    _chances: Callable[[], Iterator[torch.Tensor]] | None = None

    @property
    def accuracy(self) -> float | None:
        """The percentage of the tested images that are right, or None if there are none."""
        return 100 * float(self.tested["correct"].mean()) if len(self.tested) else None

    def probabilities(self) -> pd.DataFrame:
        """Each class's probability: a row per image's path, and a column per label.

        They are calibrated on held-out train images, so they hold for images like those. A picture
        of none of the classes still gets probabilities that add up to 1.
        """
        if self._chances is None:
            raise AttrlensError(
                "This classifier has no 'temperature', so its scores cannot be turned into "
                "probabilities. Select it again with cross-validation, which needs two images a class."
            )
        return pd.DataFrame(torch.cat([*self._chances()]).numpy(), self.table["path"], self.classes)

    def _with_labels(self) -> pd.DataFrame:
        if self.accuracy is None:
            raise AttrlensError(
                "These images have no labels or were trained on, so there are no confusions."
            )
        return self.tested

    def confusion_matrix(self) -> pd.DataFrame:
        """How many tested images of each label (rows) got each prediction (columns)."""
        tested = self._with_labels()
        counts = pd.crosstab(tested["label"], tested["predicted"])
        return counts.reindex(index=self.classes, columns=self.classes, fill_value=0)

    def confusions(self) -> pd.DataFrame:
        """How often each label was taken for each other one, most often first."""
        wrong = self._with_labels().query("not correct")
        return wrong.value_counts(["label", "predicted"]).reset_index(name="images")

    def __repr__(self) -> str:
        text = f"{len(self.table)} images classified"
        if "label" not in self.table:
            return text
        if self.accuracy is not None:
            right = self.tested["correct"].sum()
            text = f"accuracy {self.accuracy:.1f}% ({right} of {len(self.tested)} labelled images)"
        leaks = self.table["leak"][self.table["label"].notna()]
        if leaks.any():
            text += f"; leak: {leaks.sum()} train images are left out of the accuracy"
        if copies := (~leaks).sum() - len(self.tested):
            text += f"; {copies} copies are not counted"
        return text

    def _repr_html_(self) -> str:
        from attrlens.display.markup import table

        return table(self.table.head(10), f"{self!r}. These are the first rows.")._repr_html_()


def in_classes(examples: Examples, classes: dict[str, str]) -> Examples:
    """The examples, numbered as a classifier's classes are. Folders that name none are no labels."""
    y = np.full(len(examples), -1)
    if match(examples.images.names, classes):
        known = (examples.table["label"] != "").to_numpy()
        y[known] = labelled(examples.take(known), classes).y if known.any() else []
    elif examples.images.names:
        message = (
            f"No accuracy: none of {listed(examples.images.names)} is a class of this classifier."
        )
        warnings.warn(message, AttrlensWarning, stacklevel=3)
    return replace(examples, y=y, classes=classes)


def _chances(scorer: Scorer, examples: Examples, temperature: float) -> Iterator[torch.Tensor]:
    """Images x classes probabilities, a block at a time, among the classes that the set allows."""
    barred = torch.from_numpy(~np.isin(list(examples.classes), examples.images.among or ()))
    for block in examples.X.split(ROWS):
        scores = scorer(block).cpu().masked_fill(barred & ~barred.all(), -torch.inf)
        yield (scores / temperature).softmax(1)


def classify(
    model: Classifier | PathLike,
    images: Images,
    precision: str = "exact",
    *,
    labels: Labels = None,
    device: str | None = None,
) -> Predictions:
    """Give each image the class of highest score.

    Args:
        model: a classifier, or the file that holds one.
        images: the images. Their labels, if they have any, are matched to classes by name.
        precision: ``exact`` or ``fast``.
        labels: each image's class, where the images bring none.
        device: where to compute. The default is a GPU if there is one.
    """
    model = model if isinstance(model, Classifier) else load(model)
    encoder = Encoder(model.backbone, precision, device)
    examples, scorer = in_classes(read(images, labels), model.names), model.scorer(encoder)
    examples = embedded(examples, encoder)
    known = examples.y >= 0

    outcomes = evaluate(scorer, examples).rename(columns={"image": "path"})
    outcomes["name"] = outcomes["predicted"].map(model.names)
    outcomes["correct"] = (
        (outcomes["label"] == outcomes["predicted"]).astype("boolean").where(known)
    )
    outcomes["leak"] = examples.fingerprints.isin(model.notes.get("trained_on", "").split())
    marks = ["label", "correct"] if known.any() else []
    table = outcomes[["path", "predicted", "name", "score", "margin", *marks, "leak"]]
    chances = None
    if "temperature" in model.notes:
        chances = partial(_chances, scorer, examples, model.notes["temperature"])
        table = table.assign(probability=[p for block in chances() for p in block.amax(1).tolist()])
    if len(leaked := table["path"][table["leak"]]):
        message = f"Leak: {len(leaked)} of these images were in the train set: {listed(leaked, 3)}"
        warnings.warn(message, AttrlensWarning, stacklevel=2)
    tested = table[known][counted(examples.take(known))].query("not leak")
    return Predictions(table, tested, list(model.classes), chances)
