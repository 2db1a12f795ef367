"""Few-shot peers on frozen embeddings. All but the linear probe start from a zero-shot classifier."""

import itertools
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from attrlens.errors import AttrlensError
from attrlens.methods.base import Method, batches
from attrlens.moments import class_means, scatter
from attrlens.scorer import Scorer
from attrlens.tensors import default_device, linear


class LinearProbe(Method):
    """Logistic regression on the embeddings, by L-BFGS.

    Args:
        penalty: on the squared weights. It is ``alpha`` in scikit-learn's terms.
        steps: the most steps that it may take.
    """

    def __init__(self, penalty: float = 0.01, steps: int = 100) -> None:
        self.penalty, self.steps = penalty, steps

    def _learn(self, X: Tensor, y: Tensor) -> None:
        X, y = X.to(default_device()), y.to(default_device())
        centre = X.mean(0)
        matrix = X.new_zeros(len(self.classes_), X.shape[1], requires_grad=True)
        bias = X.new_zeros(len(self.classes_), requires_grad=True)
        scale = X[:4096].var(0).sum().rsqrt()  # so that one step size suits weights and biases
        optimiser = torch.optim.LBFGS(
            [matrix, bias], max_iter=self.steps, history_size=10, line_search_fn="strong_wolfe"
        )

        def loss() -> Tensor:
            optimiser.zero_grad()
            total = self.penalty / 2 * (scale * matrix).square().sum() / len(X)
            total.backward()
            for rows, truth in zip(X.split(16384), y.split(16384), strict=True):
                logits = linear(rows - centre, scale * matrix, bias)
                part = F.cross_entropy(logits, truth, reduction="sum") / len(X)
                part.backward()
                total = total.detach() + part.detach()
            return total

        optimiser.step(loss)
        self.coef_ = scale * matrix.detach()
        self.intercept_ = bias.detach() - self.coef_ @ centre


class _FromNames(Method):
    names: Scorer

    def _start(self, X: Any, y: Any) -> tuple[Tensor, Tensor]:
        X, y = super()._start(X, y)
        if self.names.matrix.shape != (len(self.classes_), X.shape[1]):
            raise AttrlensError("names should have a row for each class of y, as wide as X.")
        self.coef_ = self.names.matrix
        self.intercept_ = self.coef_.new_zeros(len(self.coef_))
        return X, y


def _trained(
    start: Tensor,
    logits: Callable[[Tensor, Tensor], Tensor],
    y: Tensor,
    steps: int,
    size: int,
    **adamw: Any,
) -> Tensor:
    """A parameter after AdamW on a cosine schedule. ``logits`` takes it and a batch's row numbers."""
    parameter = start.clone().requires_grad_()
    optimiser = torch.optim.AdamW([parameter], **adamw)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, max(steps, 1))
    for rows in itertools.islice(batches(len(y), size, seed=0), steps):
        optimiser.zero_grad()
        F.cross_entropy(logits(parameter, rows), y[rows].to(start.device)).backward()
        optimiser.step()
        schedule.step()
    return parameter.detach()


class WiSEFT(_FromNames):
    """WiSE-FT (Wortsman et al. 2022): a head trained from the names' weights, then mixed with them.

    Args:
        names: the :func:`zero_shot` classifier.
        rate: the learning rate.
        mix: the trained head's share.
        steps: how many batches it is trained on.
    """

    def __init__(
        self, names: Scorer, rate: float = 1e-4, mix: float = 0.5, steps: int = 100
    ) -> None:
        self.names, self.rate, self.mix, self.steps = names, rate, mix, steps

    def _learn(self, X: Tensor, y: Tensor) -> None:
        start = self.names.matrix
        scale = start.norm(dim=1).mean()

        def logits(head: Tensor, rows: Tensor) -> Tensor:
            return scale * linear(X[rows].to(head.device), head)

        head = _trained(start / scale, logits, y, self.steps, 512, lr=self.rate, weight_decay=0.1)
        self.coef_ = (1 - self.mix) * start + self.mix * scale * head


class TipAdapter(_FromNames):
    """Tip-Adapter (Zhang et al. 2022): each shot votes for its class by its likeness to the image.

    The vote is not linear in the image, so ``coef_`` holds the names' part alone.

    Args:
        names: the :func:`zero_shot` classifier.
        alpha: the weight of the votes.
        beta: how sharply a vote falls with distance.
        epochs: for how long the shots' embeddings are trained. 20 is Tip-Adapter-F.

    Attributes:
        keys_: the shots' embeddings, trained or not.
    """

    def __init__(
        self, names: Scorer, alpha: float = 1.0, beta: float = 5.5, epochs: int = 0
    ) -> None:
        self.names, self.alpha, self.beta, self.epochs = names, alpha, beta, epochs

    def _with_votes(self, X: Tensor, keys: Tensor) -> Tensor:
        votes = self.alpha * torch.exp(-self.beta * (1 - linear(X.to(keys.device), keys)))
        return self.names(X).index_add(1, self.owners_, votes)

    def _learn(self, X: Tensor, y: Tensor) -> None:
        self.keys_, self.owners_ = X.to(self.coef_.device), y.to(self.coef_.device)
        if steps := self.epochs * -(-len(X) // 256):
            self.keys_ = _trained(
                self.keys_,
                lambda keys, rows: self._with_votes(X[rows], keys),
                y,
                steps,
                256,
                lr=1e-3,
                eps=1e-4,
            )

    def _scores(self, X: Tensor) -> Tensor:
        return self._with_votes(X, self.keys_)


class GDA(_FromNames):
    """GDA (Wang et al. 2024): the names' scores plus those of Gaussian discriminant analysis.

    One shot has no spread within a class. The covariance is then taken about the overall mean.

    Args:
        names: the :func:`zero_shot` classifier.
        alpha: the weight of the Gaussians' scores.
    """

    def __init__(self, names: Scorer, alpha: float = 0.003) -> None:
        self.names, self.alpha = names, alpha

    def _learn(self, X: Tensor, y: Tensor) -> None:
        means = class_means(X, y).to(self.coef_.device)
        spread = scatter(X, means, y) if len(X) > len(means) else scatter(X, means.mean(0))
        size = len(spread)
        ridge = spread.trace() / (len(X) - 1) * torch.eye(size, device=spread.device)
        matrix = size * torch.linalg.solve(spread + ridge, means.T).T
        self.coef_ = self.names.matrix + self.alpha * matrix
        self.intercept_ = -self.alpha * (matrix * means).sum(1) / 2
