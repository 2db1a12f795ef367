"""A change between two sets of images as a few distinct words, tested by shuffling the sets."""

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor

from attrlens.tensors import linear

SHUFFLES = 499
LEVEL = 0.05
ALIKE = 0.45  # words whose centred embeddings have a higher cosine belong to one theme


def mean_changes(X: Tensor, after: np.ndarray, y: np.ndarray) -> Tensor:
    """The change in the mean embedding within the classes ``y``, and below it what chance gives.

    Each further row is the same change once the images of every class have been dealt to the two
    sides at random. A class counts as far as it has images on both sides.
    """
    rows = pd.DataFrame({"after": after, "y": y}).groupby("y")["after"]
    weights = (after - rows.transform("mean")).to_numpy()
    weights = torch.tensor(weights / weights[after].sum(), dtype=torch.float32)
    dealt, generator = weights.repeat(1 + SHUFFLES, 1), torch.Generator().manual_seed(0)
    for own in map(torch.from_numpy, rows.indices.values()):
        dealt[1:, own] = weights[own][torch.rand(SHUFFLES, len(own), generator=generator).argsort()]
    return linear(dealt, (X - X.mean(0)).T)


def p_value(changes: Tensor) -> float:
    """How often chance moves the mean as far as it did move."""
    lengths = changes.norm(dim=1)
    return float((lengths >= lengths[0] * (1 - 1e-4) - 1e-6).double().mean())


def distinct_words(changes: Tensor, words: Tensor, favour: Tensor, count: int) -> list[list[int]]:
    """Up to ``count`` themes, each as places in the pool: its leading word, then words like it.

    A word can lead if it moved further than any word does by chance. Each theme's direction is
    taken out of the change before the next is sought, so that no theme is told twice. Each
    word's move is multiplied by its ``favour`` when the leader is chosen.
    """
    words = F.normalize(words - words.mean(0), dim=1).cpu()
    moves = linear(changes, words)
    move, noise = moves[0], moves[1:].square().mean(0).sqrt().clamp(min=1e-7)
    bar = noise * (moves[1:] / noise).abs().amax(1).quantile(1 - LEVEL)
    free, left, rest = move.abs() > bar, move.abs(), words
    themes: list[list[int]] = []
    while len(themes) < count and (able := free & (left > bar)).any():
        lead = int((left * favour).where(able, 0).argmax())
        alike = free & (words @ words[lead] > ALIKE) & (move * move[lead] > 0)
        kin = move.abs().where(alike, 0).topk(int(alike.sum())).indices.tolist()
        themes.append([lead, *(place for place in kin if place != lead)])
        direction = F.normalize(rest[lead], dim=0)
        rest = rest - (rest @ direction)[:, None] * direction
        free, left = free & ~alike, move.sign() * (rest @ changes[0])
    return themes
