"""Name + words: a few weighted words that correct the class names' classifier."""

from typing import Any

import torch
from torch import Tensor

from attrlens.methods.base import Selector
from attrlens.methods.gaussian import fit_gaussians
from attrlens.methods.greedy import ForwardSelection, whitened
from attrlens.scorer import Scorer


class WordCorrection(Selector):
    """Spells any linear classifier in a few positively weighted words per class.

    This is least-squares pursuit, measured over the spread of the images. A score that every class
    gains changes no decision, so the fit is free to add one.

    Args:
        pool: the attributes to choose from.
        correction: the classifier to spell, such as what training added to the names' classifier.
        k: words per class.
    """

    def __init__(self, pool: Any, correction: Scorer, k: int = 10) -> None:
        self.pool, self.correction, self.k = pool, correction, k

    def _learn(self, X: Tensor, y: Tensor) -> None:
        words = self.pool_.vectors
        model = fit_gaussians(X, y, words.device)
        spread = model.covariance + model.means.T @ model.means / len(model.means)
        white, length, root = whitened(words, spread)
        target = self.correction.matrix @ root

        everything = torch.arange(len(words), device=words.device).expand(len(target), -1)
        search, shared = ForwardSelection(white, everything, self.k), -target.mean(0)
        for _ in range(2 * self.k):  # choose every word, then review each once
            search.step(target + shared)
            for _ in range(3):
                weight = search.least_squares(target + shared).clamp(min=0)
                shared = (search.combined(weight) - target).mean(0)
        self._choose(search.index, weight / length[search.index])
        self.intercept_ = self.correction(model.centre[None])[0] - self.coef_ @ model.centre
