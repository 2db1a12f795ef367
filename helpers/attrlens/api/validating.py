"""How far a selector's words can be trusted, from its train images alone."""

from typing import Any

import pandas as pd
from sklearn.base import clone

from attrlens.data.pools import random_strings
from attrlens.encoder.encoder import Encoder
from attrlens.evaluation import evaluate
from attrlens.examples import Examples
from attrlens.methods.base import Selector
from attrlens.methods.selectors import ProbeSelector
from attrlens.pool import embed_pool

FOLDS = 4
MANY_CLASSES = 100  # with more, a fit is slow and one fold holds images enough
MOST_STRINGS = 10_000


def cross_validate(
    selector: Selector, train: Examples, seed: int
) -> list[tuple[Selector, Examples]]:
    """Copies of a selector, each fitted without one fold, beside that fold.

    There are none if a class has a single image.
    """
    count = min(FOLDS, train.table.groupby("label")["group"].nunique().min())
    slow = len(train.classes) > MANY_CLASSES or isinstance(selector, ProbeSelector)
    folds = train.folds(count, seed)[: 1 if slow else None] if count > 1 else []
    return [
        (clone(selector).fit(train.X[~held], train.y[~held]), train.take(held)) for held in folds
    ]


def held_out_accuracy(
    rounds: list[tuple[Selector, Examples]], train: Examples, encoder: Encoder, seed: int
) -> dict[str, Any]:
    """The accuracy of these rounds, and of the same selector on as many random strings."""
    selector = rounds[0][0]
    strings = embed_pool(random_strings(min(len(selector.pool_), MOST_STRINGS), seed), encoder)
    control = cross_validate(clone(selector).set_params(pool=strings), train, seed)
    words, random = (
        pd.concat(evaluate(*one) for one in own)["correct"] for own in (rounds, control)
    )
    return {
        "images": len(words),
        "words": round(100 * words.mean(), 1),
        "random strings": round(100 * random.mean(), 1),
    }


def word_evidence(fitted: Selector, refits: list[Selector], labels: list[str]) -> dict[str, Any]:
    """By label and word, in percent: its ``share`` and ``others`` (see ``Pursuit``), and ``stability``."""
    share, again = getattr(fitted, "share_", None), [refit.words_ for refit in refits]
    evidence: dict[str, Any] = {}
    for c, (label, words) in enumerate(zip(labels, fitted.words_, strict=True)):
        for word, place in zip(words, fitted.index_[c].tolist(), strict=False):
            found = {}
            if share is not None:
                own, total = float(share[c, place]), float(share[:, place].sum())
                found = {"share": own, "others": (total - own) / (len(labels) - 1)}
            if again:
                found["stability"] = sum(word in lists[c] for lists in again) / len(again)
            evidence.setdefault(label, {})[word] = {key: round(100 * x) for key, x in found.items()}
    return evidence
