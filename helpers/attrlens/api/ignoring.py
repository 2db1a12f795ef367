"""The part of ``select`` that finds shortcuts, and ignores the ones that it is told to."""

import functools
import warnings
from collections.abc import Sequence
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from attrlens.data.cleaning import names_in
from attrlens.data.pools import described, load_pool
from attrlens.encoder.encoder import Encoder
from attrlens.errors import AttrlensError, AttrlensWarning, listed
from attrlens.examples import Examples
from attrlens.methods.shortcuts import MARKED, mended, standing_out
from attrlens.methods.vocabulary import NOT_THE_THING, default_vocabulary
from attrlens.moments import class_means
from attrlens.pool import Pool

RIVALRY = 0.85  # a shortcut sets its class apart this well, beside the best word for the thing
SUSPECT = 1.0  # how far the foremost class must stand out on a concept that the user has named
SYNONYM = 0.4  # a word with a higher cosine to an ignored phrase leaves the pool


@functools.lru_cache(maxsize=4)
def _default_words(backbone: str, device: torch.device) -> Tensor:
    return Encoder(backbone, device=device).texts(described()["attribute"].tolist())


def _directions(vectors: Tensor, encoder: Encoder) -> Tensor:
    """What sets each text apart from the default pool's average word."""
    return F.normalize(vectors - _default_words(encoder.backbone, encoder.device).mean(0)).cpu()


def find_shortcuts(train: Examples, encoder: Encoder) -> dict[str, str]:
    """By label, the word for the surroundings or the photograph that a class leans on.

    The class must stand out on that word, and about as much as on any word for the thing itself.
    """
    table, y = described(), torch.tensor(train.y)
    words = _directions(_default_words(encoder.backbone, encoder.device), encoder)
    context = torch.tensor(table["kind"].isin(NOT_THE_THING).to_numpy())
    means = class_means(train.X, y)
    lead = (means - means.mean(0)) @ words.T
    rivals_the_thing = lead[:, context] > RIVALRY * lead[:, ~context].amax(1, keepdim=True)
    marks = standing_out(train.X, y, words[context]) > MARKED
    best = lead[:, context].where(rivals_the_thing & marks, 0).max(1)
    texts = table["attribute"][context.numpy()].tolist()
    rows = zip(train.classes, best.values, best.indices, strict=True)
    return {label: texts[place] for label, strength, place in rows if strength > 0}


def warn_of_shortcuts(found: dict[str, str], names: dict[str, str]) -> None:
    """Say which classes to look at, and what to do about them."""
    if found:
        pairs = listed(f"{names[label]}: {word}" for label, word in found.items())
        message = (
            f"These classes may lean on their surroundings or on the photograph: {pairs}. Look at "
            "their images. If new ones may differ in that way, give the phrase to --ignore (ignore=)."
        )
        warnings.warn(message, AttrlensWarning, stacklevel=3)


def phrases_of(ignore: str | Sequence[str]) -> list[str]:
    """The phrases to ignore, tidied as a pool's are."""
    phrases = [ignore] if isinstance(ignore, str) else list(ignore)
    if odd := [p for p in phrases if not isinstance(p, str) or not any(map(str.isalnum, p))]:
        raise AttrlensError(f"ignore takes phrases, such as 'watermark', and got {listed(odd)}.")
    return load_pool(phrases) if phrases else []


def without_synonyms(pool: Pool, phrases: list[str], encoder: Encoder) -> Pool:
    """The pool without the words that contain one of the phrases, or mean much the same."""
    likeness = _directions(pool.vectors, encoder) @ _directions(encoder.texts(phrases), encoder).T
    rows = zip(likeness.amax(1).tolist(), names_in(pool.words, phrases), strict=True)
    kept = [place for place, (near, hits) in enumerate(rows) if near < SYNONYM and not hits]
    if not kept:
        raise AttrlensError(f"The pool is empty once words like {listed(phrases)} are removed.")
    return replace(pool, words=[pool.words[place] for place in kept], vectors=pool.vectors[kept])


def without_marks(
    train: Examples, phrases: list[str], encoder: Encoder
) -> tuple[Examples, dict[str, list[str]]]:
    """The examples with the marked classes mended, and by phrase the labels of those classes."""
    y = torch.tensor(train.y)
    standing = standing_out(train.X, y, _directions(encoder.texts(phrases), encoder))
    marks = standing >= standing.amax(0).clamp(SUSPECT, MARKED)
    found = {
        phrase: [label for label, mark in zip(train.classes, own, strict=True) if mark]
        for phrase, own in zip(phrases, marks.T, strict=True)
    }
    if absent := [phrase for phrase, labels in found.items() if not labels]:
        message = f"No class stands out by {listed(absent)}, so only words like it are left out."
        warnings.warn(message, AttrlensWarning, stacklevel=3)
    things = default_vocabulary(encoder.backbone, encoder.device).examples.cpu()
    return replace(train, X=mended(train.X, y, marks.any(1), things)), found
