"""The pursuit selector: each class's words are chosen together, so that they add evidence.

The images are modelled as Gaussians (see ``gaussian.py``) and whitened, so that noise is the same
in every direction. The expected cross-entropy of a linear classifier then has a closed upper bound
that needs only the class means. Pursuit adds one word to every class at a time, refits all weights
and biases on that bound, and then revisits each word to see whether another would now do better.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from attrlens.errors import AttrlensError
from attrlens.methods.base import Selector
from attrlens.methods.gaussian import Gaussians, fit_gaussians
from attrlens.methods.greedy import ForwardSelection, combine, whitened
from attrlens.tensors import linear

TRUTH = 0.25
# A class chooses among the words most present in its X: four for each class that it must be
# told from, within these bounds. With few rivals, a longer list buys only stranger words.
SHORTLIST = (30, 400)
SWEEPS = 2  # times that every word is revisited
MAX_K = 100


def presence(model: Gaussians, words: Tensor) -> Tensor:
    """How far each word stands out in each class: both are taken relative to their average."""
    return linear(model.means, F.normalize(words - words.mean(0), dim=1))


class _Bound:
    """The bound on the loss, as a function of a whitened classifier.

    ``variance`` holds, for each class, the variance allowed for about its mean.
    """

    def __init__(self, means: Tensor, variance: Tensor) -> None:
        self.means, self.variance = means, variance[:, None]

    def midpoint(self, matrix: Tensor) -> Tensor:
        """Biases are fitted as a departure from this, which keeps them apart from the weights."""
        return -(matrix * self.means).sum(1) / 2

    def logits(self, matrix: Tensor, bias: Tensor) -> Tensor:
        """Row c holds each class's score at mean c, raised by the variance of its gap to c."""
        scores = linear(self.means - self.variance * matrix, matrix, bias + self.midpoint(matrix))
        return scores.addcmul(self.variance / 2, matrix.square().sum(1))

    def refit(
        self, chosen: Tensor, weight: Tensor, bias: Tensor, steps: int
    ) -> tuple[Tensor, Tensor]:
        """Minimise over the biases and the weights, which stay positive as squares."""
        root, bias = weight.sqrt().requires_grad_(), bias.clone().requires_grad_()
        own = torch.arange(len(bias), device=bias.device)
        optimiser = torch.optim.LBFGS([root, bias], max_iter=steps, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimiser.zero_grad()
            logits = self.logits(combine(chosen, root.square()), bias)
            value = (F.cross_entropy(logits, own) + 1e-3).log()
            (len(own) * value).backward()
            return len(own) * value

        optimiser.step(loss)
        return root.detach().square(), bias.detach()

    def target(self, matrix: Tensor, bias: Tensor) -> Tensor:
        """Where each class's vector would move next if it were free of words: a Newton step."""
        logs = self.logits(matrix, bias).log_softmax(1).fill_diagonal_(-torch.inf)
        rivals = (logs - logs.max()).clamp(min=-60).exp().fill_diagonal_(0)
        lost, stolen = rivals.sum(1, keepdim=True), rivals.sum(0)[:, None]
        degree = lost + stolen
        # Away from the classes that it steals from, and towards the vectors of all its rivals.
        apart = 2 * lost * stolen / degree**2 * (self.means - (rivals.T @ self.means) / stolen)
        return apart / self.variance.mean() + (rivals + rivals.T) @ matrix / degree


class Pursuit(Selector):
    """This book's selector. It chooses each class's words together, with positive weights.

    Args:
        pool: the attributes to choose from.
        k: words per class.
        truth: 0 takes whichever words separate the classes best; 1 takes those most present in
            the class's images.
    """

    def __init__(self, pool: Any = "default", k: int = 5, truth: float = TRUTH) -> None:
        self.pool, self.k, self.truth = pool, k, truth

    def check(self, pool_size: int) -> None:
        super().check(pool_size)
        if self.k > MAX_K:
            raise AttrlensError(f"pursuit chooses at most {MAX_K} words a class, not {self.k}.")
        if not 0 <= self.truth <= 1:
            raise AttrlensError(f"truth is between 0 and 1, not {self.truth}.")

    def _learn(self, X: Tensor, y: Tensor) -> None:
        words, k, truth = self.pool_.vectors, self.k, self.truth
        model = fit_gaussians(X, y, words.device)
        classes = len(model.means)

        length = max(min(4 * classes, SHORTLIST[1]), SHORTLIST[0], 4 * k)
        present, shortlist = presence(model, words).topk(min(length, len(words)))
        bonus = 25 * truth**3 * present / present[:, :1].clamp(min=1e-6)

        white, noise, root = whitened(words, model.covariance)
        means = torch.linalg.solve_triangular(root, model.means.T, upper=False).T.contiguous()
        # A mean of few images is itself uncertain, so a small class needs wider margins.
        bound = _Bound(means, variance=1.5 * (1 + 2 / torch.bincount(y).to(means.device)))

        search, weight, bias = (
            ForwardSelection(white, shortlist, k),
            means.new_zeros(classes, 0),
            means.new_zeros(classes),
        )
        for _ in range(k * (1 + SWEEPS)):
            matrix = search.combined(weight)
            target = bound.target(matrix, bias)
            search.step(target, bonus)
            guess = search.least_squares((matrix + target) / 2).clamp(min=0.02)
            weight, bias = bound.refit(search.chosen, guess, bias, steps=6)
        weight, bias = bound.refit(search.chosen, weight, bias, steps=30)

        bias = bias + bound.midpoint(search.combined(weight))
        weight = weight.clamp(min=1e-4) / noise[search.index]
        self._choose(search.index, weight)
        self.intercept_ = bias - self.coef_ @ model.centre
