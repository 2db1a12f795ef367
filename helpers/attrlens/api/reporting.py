"""``report``: a page on which to handle a classifier, as one file."""

import os
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from attrlens.api.views import views
from attrlens.data.descriptors import DescriptorSource, descriptors_for
from attrlens.data.pools import PoolSource, load_pool
from attrlens.display.explorer import page
from attrlens.display.explorer.packing import Setting, pack
from attrlens.encoder.encoder import Encoder
from attrlens.errors import AttrlensError
from attrlens.evaluation import accuracy, evaluate
from attrlens.examples import (
    Examples,
    Images,
    Labels,
    as_train,
    contents,
    distinct,
    embedded,
    labelled,
    read,
)
from attrlens.files import PathLike, check_output, replacing
from attrlens.methods.pursuit import TRUTH, Pursuit
from attrlens.methods.selectors import ProbeSelector
from attrlens.pool import embed_pool


@dataclass(frozen=True, repr=False)
class Report:
    """An explorer of some images and their words. A notebook shows it, and ``save`` writes it.

    Attributes:
        accuracy: a row for each setting of the controls (``words``, ``k``, ``truth``, ``named``),
            with its ``accuracy`` on all the held-out images and the 95% interval, in percent.
    """

    accuracy: pd.DataFrame
    _data: dict[str, Any] = field(compare=False)

    def save(self, path: PathLike) -> None:
        """Write one HTML file that needs no other, and no network. It holds some of the images."""
        with replacing(path) as draft:
            draft.write_text(page.document(self._data), encoding="utf-8", errors="replace")

    def __repr__(self) -> str:
        return f"{self._data['about']}\n{page.summary(self._data).round(1).to_string(index=False)}"

    def _repr_html_(self) -> str:
        return page.fragment(self._data)._repr_html_()


def _pictures(images: Images, labels: Labels = None, prefer: str | None = None) -> Examples:
    examples = distinct(read(images, labels, prefer))
    if not os.path.isfile(examples.images.paths[0]) and examples.X.shape[1]:
        raise AttrlensError("A report shows the images, so it cannot be made from embeddings.")
    return examples


def _divided(
    train: Examples, test: Examples | None, encoder: Encoder, seed: int
) -> tuple[Examples, Examples, str]:
    """The images to fit on, the images to score, and a sentence that says what they are."""
    train = embedded(train, encoder)
    if test is None:
        held = train.folds(4, seed)[1]  # a class of one image has none in this part
        train, test, how = train.take(~held), train.take(held), "held out from them at random"
        problem = "No image can be held out. Give two or more of a class, or a test set."
    else:
        leak = contents(test).isin(contents(train)).to_numpy()
        test, how = test.take(~leak), "of the test set"
        how += f", leaving out {leak.sum():,} that are also train images" * bool(leak.any())
        problem = "Every test image is also a train image. Give other images, or no test set."
    if not len(test):
        raise AttrlensError(problem)
    about = (
        f"{len(train.classes):,} classes, with {encoder.backbone}. Words were chosen on "
        f"{len(train):,} train images, and are scored on {len(test):,} images {how}."
    )
    return train, embedded(test, encoder), about


def report(
    train: Images,
    test: Images = None,
    output: PathLike | None = None,
    *,
    labels: Labels = None,
    pool: PoolSource = "default",
    k: int = 5,
    descriptors: DescriptorSource | None = None,
    probe: ProbeSelector | None = None,
    heatmaps: int = 24,
    seed: int = 0,
    backbone: str = "RN50",
    precision: str = "exact",
    device: str | None = None,
) -> Report:
    """Compare our words, the paper's and random strings, on a page where they can be edited.

    Accuracy is measured on every held-out image. The page holds up to 400 of them, and fewer where
    there are very many classes, so that even 1,000 of them make a file of about 8 MB.

    Args:
        train: labelled images. A data set's bare name means its train split.
        test: labelled images to score. Without them, about a quarter of ``train`` is held out.
        output: the HTML file to write.
        labels: each train image's class, where the images bring none.
        pool: a built-in pool's name, a file, or a list of attributes.
        k: the attributes per class that the page starts with.
        descriptors: a JSON file or a dict with a language model's words for each class, to compare.
        probe: the paper's selector, already fitted on ``train``. It needs a ``test``. The default
            is to fit one on ``pool``.
        heatmaps: how many images get heatmaps. Each costs as much as embedding four images.
        seed: for the held-out images, the random strings and the images on the page.
        backbone: the CLIP model.
        precision: ``exact`` or ``fast``.
        device: where to compute. The default is a GPU if there is one.
    """
    if output is not None:
        check_output(output, train, test, pool, descriptors)
    if probe is not None and test is None:
        raise AttrlensError("A fitted probe has seen every train image, so it needs a test set.")
    if heatmaps < 0:
        raise AttrlensError(f"heatmaps must be 0 or more, not {heatmaps}.")
    encoder, seen = (
        Encoder(backbone, precision, device),
        as_train(_pictures(train, labels, "train")),
    )
    unseen = None if test is None else labelled(_pictures(test, prefer="test"), seen.classes)
    written = None if descriptors is None else descriptors_for(descriptors, seen.classes)
    Pursuit(k=k).check(len(load_pool(pool, seen.names)))

    seen, unseen, about = _divided(seen, unseen, encoder, seed)
    offered = embed_pool(pool, encoder, seen.names)
    probe = probe or ProbeSelector(offered, k, seed=seed).fit(seen.X, seen.y)
    found = views(seen, offered, probe, written, k, seed, encoder)
    rows = [
        accuracy(evaluate(view.model.scorer(encoder), unseen)).iloc[0].drop("data")
        for view in found
    ]
    table = pd.DataFrame(
        [view.setting._asdict() | dict(row) for view, row in zip(found, rows, strict=True)]
    )
    data = pack(found, table, Setting("ours", k, TRUTH), seen, unseen, encoder, heatmaps, seed)
    result = Report(table, data | {"about": about})
    if output is not None:
        result.save(output)
    return result
