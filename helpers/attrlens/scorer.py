"""A classifier as a matrix and a bias: the form in which every method is scored."""

from typing import NamedTuple

from torch import Tensor

from attrlens.tensors import linear

TEMPERATURE = 100.0  # the paper's tau, by which a cosine becomes an attribute score


class Scorer(NamedTuple):
    """A linear classifier over image embeddings. Call it on them to get images x classes scores.

    Attributes:
        matrix: a row per class.
        bias: a number per class, or None for zeros.
    """

    matrix: Tensor
    bias: Tensor | None = None

    def __call__(self, images: Tensor) -> Tensor:
        return linear(images.to(self.matrix.device), self.matrix, self.bias)

    def plus(self, other: Scorer, weight: float = 1.0) -> Scorer:
        """The classifier whose scores are this one's plus ``weight`` times the other's."""
        own, added = (
            s.matrix.new_zeros(len(s.matrix)) if s.bias is None else s.bias for s in (self, other)
        )
        return Scorer(self.matrix + weight * other.matrix, own + weight * added)
