"""One scorer and one evaluator for every method."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from attrlens.tensors import ROWS, linear

TEMPERATURE = 100.0


class Scores(Protocol):
    """Anything that turns image embeddings into a score per class."""

    def __call__(self, images: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class Scorer:
    """A classifier as a matrix (classes x dimensions) and a bias over image embeddings."""

    matrix: Tensor
    bias: Tensor | None = None

    def __call__(self, images: Tensor) -> Tensor:
        return linear(images.to(self.matrix.device), self.matrix, self.bias)


def attribute_scores(images: Tensor, words: Tensor) -> Tensor:
    """Equation 1: each image's scaled cosine with each attribute."""
    return TEMPERATURE * linear(images.to(words.device), words)


def class_means(images: Tensor, targets: Tensor, classes: int | None = None) -> Tensor:
    """The mean row of each class."""
    targets = targets.to(images.device)
    counts = torch.bincount(targets, minlength=classes or 0)
    sums = images.new_zeros(len(counts), images.shape[1]).index_add_(0, targets, images)
    return sums / counts[:, None]


def credit(scores: Tensor, targets: Tensor, top: int = 1) -> Tensor:
    """Per image, the chance that its class is among the ``top`` when ties are broken at random."""
    own = scores.gather(1, targets[:, None])
    rounding = 1e-6 * own.abs()
    ahead = (scores > own + rounding).sum(1)
    tied = ((scores - own).abs() <= rounding).sum(1)
    return ((top - ahead) / tied).clamp(0, 1)


def limited(scores: Tensor, among: Sequence[int] | None) -> Tensor:
    """The scores with every class outside ``among`` ruled out."""
    if among is None:
        return scores
    barred = torch.full_like(scores[0], -torch.inf)
    barred[list(among)] = 0
    return scores + barred


def evaluate(
    scorer: Scores,
    images: Tensor,
    targets: Tensor,
    among: Sequence[int] | None = None,
    top: int = 1,
) -> Tensor:
    """Each image's :func:`credit`. Its mean is the accuracy."""
    # Filled in place: small results kept between large scratch matrices would fragment the heap.
    marks = torch.empty(len(images))
    for rows, truth, own in zip(*(t.split(ROWS) for t in (images, targets, marks)), strict=True):
        scores = limited(scorer(rows), among)
        own.copy_(credit(scores, truth.to(scores.device), top))
    return marks
