"""The paper's two selectors. Each ranks the pool for every class, and Equation 2 keeps the top."""

import copy
from typing import Any, Literal, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from attrlens.errors import AttrlensError
from attrlens.methods.base import Selector, batches
from attrlens.scorer import TEMPERATURE
from attrlens.tensors import linear

Budget = int | Literal["positive", "all"]
Votes = Literal["equal", "weighted"]

PROBE_BATCH = 256
CONVERGED = 0.1  # the probe stops when its mean train loss over 20 steps is below this
_KEPT_FEATURES = 2**27  # the largest images x pool matrix worth holding: half a gigabyte
_CLASSES_AT_ONCE = 256  # a gradient this small reuses memory, where a whole one asks for new pages


def attribute_scores(X: Tensor, words: Tensor) -> Tensor:
    """Equation 1: each image's scaled cosine with each attribute."""
    return TEMPERATURE * linear(X.to(words.device), words)


class _Ranker(Selector):
    k: Budget
    votes: Votes

    def _rank(self, X: Tensor, y: Tensor) -> Tensor:
        raise NotImplementedError

    def _learn(self, X: Tensor, y: Tensor) -> None:
        self.ranking_ = self._rank(X, y)
        self._vote()

    def check(self, pool_size: int) -> None:
        if self.k not in ("positive", "all"):
            super().check(pool_size)
        if self.votes not in ("equal", "weighted"):
            raise AttrlensError(f"votes is 'equal' or 'weighted', not {self.votes!r}.")

    def _vote(self) -> None:
        """Equation 2: a class's score is the mean, over its words, of vote times cosine."""
        best, index = self.ranking_.topk(len(self.pool_) if isinstance(self.k, str) else self.k)
        kept = (best > 0).float() if self.k == "positive" else torch.ones_like(best)
        votes = kept * best if self.votes == "weighted" else kept
        self._choose(index, votes / kept.sum(1, keepdim=True).clamp(min=1))

    def keep(self, k: Budget, votes: Votes = "equal") -> Self:
        """The fit for another ``k`` or other ``votes``. The ranking is reused, so this is quick."""
        other = copy.copy(self).set_params(k=k, votes=votes)
        other.check(len(self.pool_))
        other._vote()
        return other


class MeanSelector(_Ranker):
    """Gare et al.'s mean selector: it ranks a pool by each class's mean attribute score.

    Args:
        pool: the attributes to choose from.
        k: words per class; or ``"positive"`` for all of positive weight; or ``"all"``.
        votes: ``"equal"``, or ``"weighted"`` by the ranking's own weights.

    Attributes:
        ranking_: classes x pool: every attribute's weight.
    """

    def __init__(self, pool: Any = "default", k: Budget = 5, votes: Votes = "equal") -> None:
        self.pool, self.k, self.votes = pool, k, votes

    def _rank(self, X: Tensor, y: Tensor) -> Tensor:
        # Scores are linear in the image, so no images x pool matrix is needed.
        return attribute_scores(self.means_, self.pool_.vectors)


class ProbeSelector(_Ranker):
    """Gare et al.'s probe selector: it ranks a pool by a linear probe's weights on attribute scores.

    The probe is trained as in the paper, with AdamW at a rate of 1e-4 and a weight decay of 0.01.
    The paper gives no schedule. At a constant rate the loss keeps jumping up, so ours falls along a
    cosine, and training ends as soon as the train loss is under 0.1.

    Args:
        pool: the attributes to choose from.
        k: words per class; or ``"positive"`` for all of positive weight; or ``"all"``.
        votes: ``"equal"``, or ``"weighted"`` by the probe's own weights.
        steps: the most steps that the probe may take.
        seed: for the order of its batches.

    Attributes:
        ranking_: classes x pool: every attribute's weight.
        losses_: the train loss at each step.
    """

    def __init__(
        self,
        pool: Any = "default",
        k: Budget = 5,
        votes: Votes = "equal",
        steps: int = 5000,
        seed: int = 0,
    ) -> None:
        self.pool, self.k, self.votes, self.steps, self.seed = pool, k, votes, steps, seed

    def _rank(self, X: Tensor, y: Tensor) -> Tensor:
        words, classes = self.pool_.vectors, len(self.classes_)
        weights, bias = words.new_zeros(classes, len(words)), words.new_zeros(classes)
        blocks = weights.split(_CLASSES_AT_ONCE)
        optimiser = torch.optim.AdamW([*blocks, bias], lr=1e-4, weight_decay=0.01, fused=True)
        kept = attribute_scores(X, words) if len(X) * len(words) <= _KEPT_FEATURES else None
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, self.steps)
        losses, shuffled = words.new_zeros(self.steps), batches(len(X), PROBE_BATCH, self.seed)
        for step, rows in zip(range(self.steps), shuffled, strict=False):
            scores = attribute_scores(X[rows], words) if kept is None else kept[rows]
            truth = y[rows].to(words.device)
            logits = linear(scores, weights, bias)
            losses[step] = F.cross_entropy(logits, truth)
            error = (logits.softmax(1) - F.one_hot(truth, classes)) / len(rows)
            for block, part in zip(blocks, error.T.split(_CLASSES_AT_ONCE), strict=True):
                block.grad = linear(part, scores.T)
            bias.grad = error.sum(0)
            optimiser.step()
            schedule.step()
            if step % 20 == 19 and losses[step - 19 : step + 1].mean() < CONVERGED:
                break
        self.losses_ = losses[: step + 1].clone()
        return weights
