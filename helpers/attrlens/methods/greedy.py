"""The search that both pursuits share: which word would add most to the words a class has."""

import torch
from torch import Tensor

from attrlens.tensors import linear, products_with

_RIDGE = 1e-3


class ForwardSelection:
    """Up to ``k`` unit vectors for each class, from that class's candidates.

    Args:
        words: the pool, as unit vectors.
        candidates: classes x n places in the pool.
        k: slots per class.
    """

    def __init__(self, words: Tensor, candidates: Tensor, k: int) -> None:
        self.words, self.candidates, self.k = words, candidates, k
        self._picks = candidates[:, :0]  # places among the candidates, oldest first
        self._overlaps = words.new_zeros(len(candidates), 0, candidates.shape[1])

    @property
    def index(self) -> Tensor:
        """Classes x filled slots: places in the pool."""
        return self.candidates.gather(1, self._picks)

    @property
    def chosen(self) -> Tensor:
        """Classes x filled slots x dimensions."""
        return self.words[self.index]

    def combined(self, weight: Tensor) -> Tensor:
        """Each class's weighted sum of its words."""
        return combine(self.chosen, weight)

    def _products(self, vectors: Tensor) -> Tensor:
        return products_with(vectors, self.words, self.candidates)

    def least_squares(self, target: Tensor) -> Tensor:
        """The weights that bring each class's words closest to its target."""
        chosen = self.chosen
        return _fit(_inverse_gram(chosen), chosen, target)

    def step(self, target: Tensor, bonus: Tensor | float = 0.0) -> None:
        """Give each class the word that adds most of its target. If it is full, its oldest goes first.

        A word's gain is its product with what the other words leave of the target, per unit of its
        own length that they do not already cover. ``bonus`` is added to the gain's logarithm.
        """
        if self._picks.shape[1] == self.k:
            self._picks, self._overlaps = self._picks[:, 1:], self._overlaps[:, 1:]
        chosen = self.chosen
        inverse = _inverse_gram(chosen)
        left = target - combine(chosen, _fit(inverse, chosen, target))
        covered = (inverse @ self._overlaps).mul_(self._overlaps).sum(1)
        gain = self._products(left) / (1 - covered).clamp(min=_RIDGE).sqrt()
        merit = (gain.clamp(min=1e-20).log() + bonus).scatter(1, self._picks, -torch.inf)
        self._picks = torch.cat([self._picks, merit.argmax(1, keepdim=True)], 1)
        self._overlaps = torch.cat([self._overlaps, self._products(self.chosen[:, -1])[:, None]], 1)


def _inverse_gram(chosen: Tensor) -> Tensor:
    ridge = _RIDGE * torch.eye(chosen.shape[1], device=chosen.device)
    return torch.linalg.inv(chosen @ chosen.mT + ridge)


def _fit(inverse_gram: Tensor, chosen: Tensor, target: Tensor) -> Tensor:
    return (inverse_gram @ (chosen @ target[:, :, None]))[:, :, 0]


def combine(chosen: Tensor, weight: Tensor) -> Tensor:
    """Each class's weighted sum of vectors."""
    return (weight[:, None] @ chosen)[:, 0]


def whitened(words: Tensor, covariance: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Words as unit vectors in the space where the images' spread is the same in every direction.

    Also returns each word's length there, which is the spread of its cosine, and the Cholesky factor.
    """
    root = torch.linalg.cholesky(covariance.cpu().double()).float().to(words.device)
    white = linear(words, root.T)
    length = white.norm(dim=1)
    return white.div_(length[:, None]), length, root
