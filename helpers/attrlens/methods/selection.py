"""The paper's two selectors, and Equation 2."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from attrlens.errors import AttrlensError
from attrlens.methods.scoring import TEMPERATURE, Scorer, attribute_scores, class_means
from attrlens.tensors import ROWS, linear

Votes = Literal["equal", "weighted", "normalised"]

PROBE_BATCH = 256
CONVERGED = 0.1  # the probe stops when its mean train loss over 20 steps is below this
_KEPT_FEATURES = 2**27  # the largest images x pool matrix worth holding: half a gigabyte
_CLASSES_AT_ONCE = 256  # a gradient this small reuses memory, where a whole one asks for new pages


@dataclass(frozen=True)
class Selection:
    """Each class's attributes, as places in a pool, with their weights. Weight 0 is an unused slot."""

    index: Tensor  # classes x k
    weight: Tensor  # classes x k
    bias: Tensor  # classes

    def scorer(self, words: Tensor) -> Scorer:
        """The classifier ``bias + sum(weight * cosine)``, given the pool's embeddings."""
        matrix = F.embedding_bag(self.index, words, per_sample_weights=self.weight, mode="sum")
        return Scorer(matrix, self.bias)

    def words(self, pool: Sequence[str]) -> list[list[str]]:
        """Each class's attributes as text."""
        rows = zip(self.index.tolist(), self.weight.tolist(), strict=True)
        return [
            [pool[j] for j, w in zip(index, weights, strict=True) if w] for index, weights in rows
        ]


def check_k(k: int, pool_size: int) -> None:
    """Refuse a budget that the pool cannot fill."""
    if not 1 <= k <= pool_size:
        raise AttrlensError(
            f"k is {k}, but it must be between 1 and the size of the cleaned pool, {pool_size}."
        )


def top_k(weights: Tensor, k: int | None = 5, votes: Votes = "equal") -> Selection:
    """Equation 2: a class's score is the mean cosine of its ``k`` highest-weighted attributes.

    With ``k=None`` a class keeps every attribute of positive weight. ``weighted`` votes multiply
    each cosine by its weight, as the paper writes it; ``normalised`` ones then also divide by the
    sum of the class's weights instead of their number.
    """
    if k is not None:
        check_k(k, weights.shape[1])
    best, index = weights.topk(k or max(1, int((weights > 0).sum(1).max())))
    kept = (best > 0).float() if k is None else torch.ones_like(best)
    vote = kept if votes == "equal" else kept * best
    total = (vote if votes == "normalised" else kept).sum(1, keepdim=True)
    return Selection(index, vote / total.where(total != 0, 1), best.new_zeros(len(best)))


def mean_weights(images: Tensor, targets: Tensor, words: Tensor) -> Tensor:
    """The mean selector: each class's mean attribute score.

    Scores are linear in the image, so this is the score of the class's mean embedding, and no
    images x pool matrix is needed.
    """
    return attribute_scores(class_means(images, targets), words)


@dataclass(frozen=True)
class Probe:
    """A linear probe on attribute scores."""

    weights: Tensor  # classes x pool
    bias: Tensor  # classes
    losses: Tensor  # the train loss at each step

    def scorer(self, words: Tensor) -> Scorer:
        """The probe itself as a classifier."""
        return Scorer(TEMPERATURE * linear(self.weights, words.T), self.bias)


def batches(count: int, size: int, seed: int) -> Iterator[Tensor]:
    """Shuffled row numbers, epoch after epoch without end."""
    generator = torch.Generator().manual_seed(seed)
    while True:
        yield from torch.randperm(count, generator=generator).split(size)


def fit_probe(
    images: Tensor, targets: Tensor, words: Tensor, steps: int = 5000, seed: int = 0
) -> Probe:
    """The probe selector, trained as in the paper: AdamW, rate 1e-4, weight decay 0.01.

    It stops when it has converged, or after ``steps``. At this constant rate the loss can jump up
    at any time, so the weights returned are those that ended the best stretch of 20 steps.
    """
    classes = int(targets.max()) + 1
    weights, bias = words.new_zeros(classes, len(words)), words.new_zeros(classes)
    blocks = weights.split(_CLASSES_AT_ONCE)
    optimiser = torch.optim.AdamW([*blocks, bias], lr=1e-4, weight_decay=0.01, fused=True)
    small = len(images) * len(words) <= _KEPT_FEATURES
    kept = attribute_scores(images, words) if small else None
    losses, lowest, best = words.new_zeros(steps), math.inf, (weights, bias)
    for step, rows in zip(range(steps), batches(len(images), PROBE_BATCH, seed), strict=False):
        scores = attribute_scores(images[rows], words) if kept is None else kept[rows]
        truth = targets[rows].to(words.device)
        logits = linear(scores, weights, bias)
        losses[step] = F.cross_entropy(logits, truth)
        error = (logits.softmax(1) - F.one_hot(truth, classes)) / len(rows)
        for block, part in zip(blocks, error.T.split(_CLASSES_AT_ONCE), strict=True):
            block.grad = linear(part, scores.T)
        bias.grad = error.sum(0)
        optimiser.step()
        if step % 20 == 19 or step == steps - 1:
            if (recent := float(losses[: step + 1][-20:].mean())) < lowest:
                lowest, best = recent, (weights.clone(), bias.clone())
            if recent < CONVERGED:
                break
    return Probe(*best, losses[: step + 1].clone())


def scatter(images: Tensor, centres: Tensor, targets: Tensor | None = None) -> Tensor:
    """The sum of outer products of each image about its class's centre, or about one centre."""
    total = centres.new_zeros(images.shape[1], images.shape[1])
    for start in range(0, len(images), ROWS):
        own = centres if targets is None else centres[targets[start : start + ROWS]]
        offsets = images[start : start + ROWS].to(centres.device) - own
        total += linear(offsets.T, offsets.T)
    return total
