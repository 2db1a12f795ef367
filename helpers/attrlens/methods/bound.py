"""The loss that pursuit minimises.

The images are modelled as Gaussians and whitened, so that noise is the same in every direction. The
expected cross-entropy of a linear classifier then has a closed upper bound that needs only the class
means, and no pass over the images.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from attrlens.methods.greedy import combine
from attrlens.tensors import linear


class Bound:
    """The bound on the loss, as a function of a whitened classifier.

    Args:
        means: each class's whitened mean.
        variance: for each class, the variance allowed for about its mean: the equation's lambda.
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

    def errors(self, matrix: Tensor, bias: Tensor) -> Tensor:
        """Each class's rate of error, as a column: the mean of what it loses and what it steals."""
        mistakes = self.logits(matrix, bias).softmax(1).fill_diagonal_(0)
        return (mistakes.sum(0) + mistakes.sum(1))[:, None] / 2 + 0.01

    def newton_target(self, matrix: Tensor, bias: Tensor) -> Tensor:
        """Where each class's vector would move next if it were free of words: a Newton step."""
        logs = self.logits(matrix, bias).log_softmax(1).fill_diagonal_(-torch.inf)
        rivals = (logs - logs.max()).clamp(min=-60).exp().fill_diagonal_(0)
        lost, stolen = rivals.sum(1, keepdim=True), rivals.sum(0)[:, None]
        degree = lost + stolen
        # Away from the classes that it steals from, and towards the vectors of all its rivals.
        apart = 2 * lost * stolen / degree**2 * (self.means - (rivals.T @ self.means) / stolen)
        return apart / self.variance.mean() + (rivals + rivals.T) @ matrix / degree
