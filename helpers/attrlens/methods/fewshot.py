"""Few-shot baselines on frozen embeddings, and one way to tune any of them."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor

from attrlens.methods.scoring import TEMPERATURE, Scorer, Scores, class_means, evaluate
from attrlens.methods.selection import batches, scatter
from attrlens.tensors import linear

Setting = TypeVar("Setting")


def added(first: Scorer, second: Scorer, weight: float = 1.0) -> Scorer:
    """The classifier whose scores are ``first + weight * second``."""
    one, two = (
        s.matrix.new_zeros(len(s.matrix)) if s.bias is None else s.bias for s in (first, second)
    )
    return Scorer(first.matrix + weight * second.matrix, one + weight * two)


def linear_probe(images: Tensor, targets: Tensor, penalty: float = 1.0, steps: int = 100) -> Scorer:
    """Logistic regression by L-BFGS. ``penalty`` is 1 / C in scikit-learn's terms."""
    centre = images.mean(0)
    classes = int(targets.max()) + 1
    matrix = images.new_zeros(classes, images.shape[1], requires_grad=True)
    bias = images.new_zeros(classes, requires_grad=True)
    scale = images[:4096].var(0).sum().rsqrt()  # so that one step size suits weights and biases
    optimiser = torch.optim.LBFGS(
        [matrix, bias], max_iter=steps, history_size=10, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        optimiser.zero_grad()
        total = penalty / 2 * (scale * matrix).square().sum() / len(images)
        total.backward()
        for rows, truth in zip(
            images.split(16384), targets.to(images.device).split(16384), strict=True
        ):
            logits = linear(rows - centre, scale * matrix, bias)
            part = F.cross_entropy(logits, truth, reduction="sum") / len(images)
            part.backward()
            total = total.detach() + part.detach()
        return total

    optimiser.step(loss)
    weights = scale * matrix.detach()
    return Scorer(weights, bias.detach() - weights @ centre)


def wise_ft(
    images: Tensor, targets: Tensor, zero_shot: Scorer, rate: float = 1e-3, steps: int = 100
) -> Scorer:
    """WiSE-FT: a linear head trained from the zero-shot weights, then mixed half and half with them."""
    head = (zero_shot.matrix / TEMPERATURE).requires_grad_()
    optimiser = torch.optim.AdamW([head], lr=rate, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for rows in itertools.islice(batches(len(images), 512, seed=0), steps):
        logits = TEMPERATURE * linear(images[rows].to(head.device), head)
        optimiser.zero_grad()
        F.cross_entropy(logits, targets[rows].to(head.device)).backward()
        optimiser.step()
        schedule.step()
    return Scorer((zero_shot.matrix + TEMPERATURE * head.detach()) / 2)


@dataclass(frozen=True)
class TipAdapter:
    """Tip-Adapter: each shot votes for its class by its likeness to the image.

    The vote is not linear in the image, so this is the one method that is not a matrix.
    """

    shots: Tensor
    targets: Tensor
    zero_shot: Scorer
    alpha: float = 1.0
    beta: float = 5.5

    def __call__(self, images: Tensor) -> Tensor:
        scores = self.zero_shot(images)
        likeness = linear(images.to(scores.device), self.shots.to(scores.device))
        votes = self.alpha * torch.exp(-self.beta * (1 - likeness))
        return scores.index_add(1, self.targets.to(scores.device), votes)


def gda(images: Tensor, targets: Tensor) -> Scorer:
    """Gaussian discriminant analysis with the ridge estimate of the precision that GDA uses.

    One shot has no spread within a class. The covariance is then taken about the overall mean.
    """
    means = class_means(images, targets)
    spread = (
        scatter(images, means, targets)
        if len(images) > len(means)
        else scatter(images, means.mean(0))
    )
    size = len(spread)
    ridge = spread.trace() / (len(images) - 1) * torch.eye(size, device=spread.device)
    matrix = size * torch.linalg.solve(spread + ridge, means.T).T
    return Scorer(matrix, -(matrix * means).sum(1) / 2)


def ranks(targets: Tensor, seed: int) -> Tensor:
    """Each image's place in a shuffle of its class."""
    shuffled = torch.randperm(len(targets), generator=torch.Generator().manual_seed(seed))
    order = shuffled[targets[shuffled].argsort(stable=True)]
    counts = torch.bincount(targets)
    places = torch.arange(len(targets)) - (counts.cumsum(0) - counts)[targets[order]]
    return torch.empty_like(places).index_copy_(0, order, places)


def folds(targets: Tensor, seed: int = 0, most: int = 4) -> Iterator[Tensor]:
    """Masks of held-out images. Every class keeps an image in every fit, so one shot gives none."""
    count = min(most, int(torch.bincount(targets).min()))
    part = ranks(targets, seed) % count
    return (part == fold for fold in range(count if count > 1 else 0))


def tune(
    fit: Callable[[Tensor, Tensor], Callable[[Setting], Scores]],
    settings: Sequence[Setting],
    images: Tensor,
    targets: Tensor,
    held_out: Iterable[Tensor],
) -> Setting:
    """The setting that is most accurate on held-out shots. With none, or in a tie, the first.

    ``fit(images, targets)`` does the work that all settings share, and returns a function from a
    setting to a classifier.
    """
    right = torch.zeros(len(settings))
    for held in held_out:
        classifier = fit(images[~held], targets[~held])
        right += torch.stack(
            [evaluate(classifier(s), images[held], targets[held]).sum() for s in settings]
        )
    return settings[int(right.argmax())]
