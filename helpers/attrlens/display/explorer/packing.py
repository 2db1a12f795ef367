"""All that the explorer's script needs, as JSON of a bounded size.

A class's score is a weighted sum of cosines. So with each text's cosine for each image on the page,
the script can score every view, and any edit of it.
"""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from attrlens.classifier import Classifier
from attrlens.data.pools import load_pool
from attrlens.display.pictures import credits, data_uri, picture
from attrlens.encoder.encoder import Encoder
from attrlens.evaluation import evaluate
from attrlens.examples import Examples

MAX_IMAGES = 400
MAX_COSINES = 2_000_000  # of two bytes each


class Setting(NamedTuple):
    """A position of the controls. A control that does not apply to these words is None."""

    words: str
    k: int | None = None
    truth: float | None = None
    named: bool = False


class View(NamedTuple):
    """A setting's classifier. Where its attributes are prompts, ``word_in`` has each one's word."""

    setting: Setting
    model: Classifier
    word_in: Mapping[str, str]

    def words(self, label: str) -> list[str]:
        """A class's words, without its name."""
        return [self.word_in.get(text, text) for text in self.model.classes[label]["attributes"]]


def _encoded(values: np.ndarray, kind: str) -> str:
    return base64.b64encode(values.round().astype(kind).tobytes()).decode()


def _numbered(texts: list[str]) -> dict[str, int]:
    return {text: number for number, text in enumerate(dict.fromkeys(texts))}


def _sample(test: Examples, start: View, encoder: Encoder, count: int, seed: int) -> Examples:
    """A random sample, led by a mix: of every three images, one is a mistake while any is left."""
    sample = test.take(np.random.default_rng(seed).permutation(len(test))[:count])
    wrong = evaluate(start.model.scorer(encoder), sample)["correct"].to_numpy() < 1
    turn = np.where(wrong, 2 * wrong.cumsum() - 1.5, (~wrong).cumsum())
    return sample.take(turn.argsort(kind="stable"))


def _heatmaps(
    shown: Examples, views: Sequence[View], number: Mapping[str, int], encoder: Encoder
) -> list[dict[int, str]]:
    """For each image, a map of every word that its class, a winner or a runner-up has in a view."""
    labels, wanted = list(shown.classes), [set[str]() for _ in range(len(shown))]
    for view in views:
        leaders = view.model.scorer(encoder)(shown.X).topk(2).indices.tolist()
        for words, label, best in zip(wanted, shown.y, leaders, strict=True):
            words.update(w for c in (label, *best) for w in view.words(labels[c]) if w)
    # Some cells respond to every text, so each word is taken relative to an average attribute.
    average, maps = encoder.texts(load_pool()[::10]).mean(0), []
    for cells, own in zip(encoder.patches(shown.images.paths), map(sorted, wanted), strict=True):
        heat = ((encoder.texts(own) - average).cpu() @ cells.flatten(0, 1).T).numpy()
        low, high = np.percentile(heat, (2, 98), axis=1, keepdims=True)
        levels = 255 * ((heat - low) / (high - low + 1e-9)).clip(0, 1)
        maps.append({number[w]: _encoded(row, "u1") for w, row in zip(own, levels, strict=True)})
    return maps


def _classes(
    view: View, word: Mapping[str, int], column: Mapping[str, int], usual: list[float]
) -> list[list[Any]]:
    """Each class as its score on the average image, and a (word, column, weight) for each term."""
    classes = []
    for label, entry in view.model.classes.items():
        pairs = zip(view.words(label), entry["attributes"].items(), strict=True)
        terms = [(word[own], column[text], round(weight, 7)) for own, (text, weight) in pairs]
        classes.append([round(entry["bias"] + sum(w * usual[j] for _, j, w in terms), 8), terms])
    return classes


def _cosines(vectors: Tensor, images: Tensor) -> dict[str, Any]:
    """Texts x images, in 16 bits."""
    values = (vectors @ images.T).numpy()
    step = float(np.abs(values).max()) / 32767 or 1.0
    return {"cosines": _encoded(values / step, "<i2"), "step": step}


def pack(
    views: Sequence[View],
    accuracy: pd.DataFrame,
    start: Setting,
    train: Examples,
    test: Examples,
    encoder: Encoder,
    heatmaps: int,
    seed: int,
) -> dict[str, Any]:
    """The page's data. ``accuracy`` has a row for each view, and the page opens at ``start``."""
    from matplotlib import colormaps

    word = _numbered([w for view in views for label in train.classes for w in view.words(label)])
    column = _numbered([text for view in views for text in view.model.table()["attribute"]])
    first = next(view for view in views if view.setting == start)
    shown = _sample(
        test, first, encoder, min(MAX_IMAGES, max(24, MAX_COSINES // len(column))), seed
    )
    count = min(heatmaps * encoder.has_patches, len(shown))
    maps = _heatmaps(shown.take(np.arange(count)), views, word, encoder) if count else []

    vectors, centre = encoder.texts(list(column)).cpu(), train.X.mean(0)
    usual = torch.mv(vectors, centre).tolist()
    figures = accuracy[["accuracy", "low", "high"]].to_dict("records")
    large = max(count, 24 if len(shown) > 100 else len(shown))
    images = [
        {
            "file": Path(path).name,
            "label": int(label),
            "picture": data_uri(picture(path, 224 if i < large else 96), 60),
            "maps": maps[i] if i < count else None,
        }
        for i, (path, label) in enumerate(zip(shown.images.paths, shown.y, strict=True))
    ]
    allowed = np.isin(list(test.classes), test.images.among or list(test.classes))
    return {
        "start": start._asdict(),
        "names": train.names,
        "barred": np.flatnonzero(~allowed & allowed.any()).tolist(),
        "words": list(word),
        "views": [
            view.setting._asdict() | own | {"classes": _classes(view, word, column, usual)}
            for view, own in zip(views, figures, strict=True)
        ],
        "images": images,
        "tested": len(test),
        "palette": colormaps["viridis"](np.arange(256), bytes=True)[:, :3].tolist(),
        "credit": credits([shown]),
    } | _cosines(vectors, shown.X - centre)
