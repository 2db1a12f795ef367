"""The pursuit selector: each class's words are chosen together, so that they add evidence.

It adds one word to every class at a time, from those that the class's images support (see
``support.py``), refits all weights and biases (see ``bound.py``), and then revisits each word to see
whether another would now do better.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any

import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor

from attrlens.errors import AttrlensError, listed
from attrlens.methods.base import Selector
from attrlens.methods.bound import Bound
from attrlens.methods.gaussian import Gaussians, fit_gaussians
from attrlens.methods.greedy import ForwardSelection, whitened
from attrlens.methods.support import Shortlist, most_present, supported
from attrlens.methods.vocabulary import vocabulary_of

TRUTH = 0.5
SWEEPS = 2  # times that every word is revisited, and once more if words rule each other out
MAX_K = 100


def pursue(
    model: Gaussians, y: Tensor, words: Tensor, offer: Shortlist, k: int, sweeps: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Each class's ``k`` rows of ``words``, their weights, and its score at the model's centre.

    A class whose shortlist runs out has places of weight 0.
    """
    white, spread, root = whitened(words, model.covariance)
    means = torch.linalg.solve_triangular(root, model.means.T, upper=False).T.contiguous()
    # A mean of few images is itself uncertain, so a small class needs wider margins.
    bound = Bound(means, variance=1.5 * (1 + 2 / torch.bincount(y).to(means.device)))

    # Every class is also offered k blanks: a zero vector, taken only when no word is left.
    blank = len(words)
    search = ForwardSelection(F.pad(white, (0, 0, 0, 1)), F.pad(offer.rows, (0, k), value=blank), k)
    weight, bias = means.new_zeros(len(means), 0), means.new_zeros(len(means))
    said: deque[Tensor] = deque(maxlen=k - 1)  # the candidates that each kept word rules out
    for _ in range(k * (1 + sweeps)):
        matrix = search.combined(weight)
        target = bound.newton_target(matrix, bias)
        bonus = offer.bonus - offer.penalty / bound.errors(matrix, bias) ** 2
        for repeated in said:
            bonus = bonus.masked_fill(repeated, -torch.inf)
        search.step(target, F.pad(bonus, (0, k), value=-1e9))
        if offer.repeats:
            newest = search.index[:, -1]
            said.append(offer.repeats(newest % blank, offer.rows) & (newest != blank)[:, None])
        guess = search.least_squares((matrix + target) / 2).clamp(min=0.02)
        weight, bias = bound.refit(search.chosen, guess, bias, steps=6)
    weight, bias = bound.refit(search.chosen, weight, bias, steps=30)

    rows, scores = search.index % blank, bias + bound.midpoint(search.combined(weight))
    return rows, weight.clamp(min=1e-4) / spread[rows] * (search.index != blank), scores


class Pursuit(Selector):
    """This book's selector: a few positively weighted words that each class's images support.

    Args:
        pool: the attributes to choose from.
        k: the most words per class. A class gets fewer if fewer are supported.
        truth: the share of a class's images that must have a word, as the model judges it. At 0
            nothing is asked of a word but that it help, and a list may repeat itself.

    Attributes:
        share_: classes x pool: the share of a class's images that have each word. There is none
            if ``truth`` is 0.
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
        words = self.pool_.vectors
        model, places = (
            fit_gaussians(X, y, words.device),
            torch.arange(len(words), device=words.device),
        )
        if self.truth == 0:
            offer = most_present(model.means, words, self.k)
        else:
            vocabulary, places = vocabulary_of(self.pool_)
            if not (offered := places >= 0).any():
                raise AttrlensError("The pool has no word about the thing itself.")
            offer, share = supported(X, y, vocabulary, offered, self.truth)
            # One text may have several rows, such as a colour of fur and of paint.
            columns = places[offered].expand(len(share), -1)
            self.share_ = share.new_zeros(len(share), len(words)).scatter_reduce(
                1, columns, share[:, offered], "amax"
            )
            words = vocabulary.words
        rows, weight, scores = pursue(model, y, words, offer, self.k, SWEEPS + (self.truth > 0))
        self._choose(places[rows].clamp(min=0), weight)
        self.intercept_ = scores - self.coef_ @ model.centre


class FixedWords(Selector):
    """Pursuit's positive weights and biases, for lists of words that you choose yourself.

    Args:
        pool: a pool that holds them all.
        words: each class's words, in the order of the sorted labels.
    """

    def __init__(self, pool: Any, words: Sequence[Sequence[str]]) -> None:
        self.pool, self.words = pool, words

    def check(self, pool_size: int) -> None:
        if len(self.words) != len(self.classes_) or not all(map(len, self.words)):
            raise AttrlensError("words should hold a list of one or more words for each class.")
        if unknown := {word for own in self.words for word in own} - set(self.pool_.words):
            raise AttrlensError(f"The pool lacks {listed(sorted(unknown))}.")

    def _learn(self, X: Tensor, y: Tensor) -> None:
        used = list(dict.fromkeys(word for own in self.words for word in own))
        places = torch.tensor(
            pd.Index(self.pool_.words).get_indexer(used), device=self.pool_.vectors.device
        )
        own = torch.tensor(
            [pd.Index(used).isin(words).tolist() for words in self.words], device=places.device
        )
        bonus, rows = own.float().log().topk(k := int(own.sum(1).max()))
        model = fit_gaussians(X, y, places.device)
        rows, weight, scores = pursue(
            model, y, self.pool_.vectors[places], Shortlist(rows, bonus), k, sweeps=1
        )
        self._choose(places[rows], weight)
        self.intercept_ = scores - self.coef_ @ model.centre
