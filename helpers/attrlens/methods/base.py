"""What makes every method a scikit-learn classifier."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from attrlens.classifier import Classifier
from attrlens.data.names import readable
from attrlens.errors import AttrlensError
from attrlens.moments import class_means
from attrlens.pool import Pool, embed_pool
from attrlens.scorer import Scorer
from attrlens.tensors import default_device


def _rows(X: Any) -> Tensor:
    rows = X.float() if isinstance(X, Tensor) else torch.from_numpy(np.require(X, np.float32, "W"))
    if rows.ndim != 2 or not rows.sum(1).isfinite().all():
        raise AttrlensError("X should hold one embedding a row, with no NaN or infinity.")
    return rows


def batches(count: int, size: int, seed: int) -> Iterator[Tensor]:
    """Shuffled row numbers, epoch after epoch without end."""
    generator = torch.Generator().manual_seed(seed)
    while True:
        yield from torch.randperm(count, generator=generator).split(size)


class Method(ClassifierMixin, BaseEstimator):
    """A classifier over image embeddings. A subclass writes ``_learn``.

    Attributes:
        classes_: the labels, in the order of the scores.
        coef_: a tensor with a row per class.
        intercept_: a tensor with a bias per class.
    """

    coef_: Tensor
    intercept_: Tensor

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from one embedding and one label per image, as arrays or tensors."""
        with torch.enable_grad():
            self._learn(*self._start(X, y))
        return self

    def _start(self, X: Any, y: Any) -> tuple[Tensor, Tensor]:
        """The embeddings and their class numbers. All that ``_learn`` then adds is tensors."""
        rows, labels = _rows(X), np.asarray(y.cpu() if isinstance(y, Tensor) else y)
        self.classes_, numbers = np.unique(labels, return_inverse=True)
        self.n_features_in_ = rows.shape[1]
        if labels.shape != (len(rows),) or len(self.classes_) < 2:
            raise AttrlensError(
                "y should hold one label for each row of X, of two classes or more."
            )
        return rows, torch.from_numpy(numbers)

    def _learn(self, X: Tensor, y: Tensor) -> None:
        raise NotImplementedError

    @property
    def scorer_(self) -> Scorer:
        """The fitted classifier as a matrix and a bias."""
        return Scorer(self.coef_, self.intercept_)

    def scores(self, X: Any) -> Tensor:
        """Images x classes, on the device."""
        check_is_fitted(self)
        return self._scores(_rows(X))

    def _scores(self, X: Tensor) -> Tensor:
        return self.scorer_(X)

    def decision_function(self, X: Any) -> np.ndarray:
        """The scores as an array. With two classes, the second's lead over the first."""
        scores = self.scores(X).cpu().numpy()
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        """Each image's label of highest score."""
        best = self.scores(X).argmax(1).cpu().numpy()
        return self.classes_[best]


class Selector(Method):
    """A classifier made of words: ``bias + sum(weight * cosine(image, word))`` for each class.

    Its ``pool`` is a :class:`Pool`, a matrix of word embeddings, or anything that
    :func:`embed_pool` takes. That is then embedded with RN50, without the labels' names.

    Attributes:
        pool_: the pool, embedded.
        index_: classes x k: each class's words, as places in the pool.
        weight_: classes x k: their weights. A place of weight 0 is unused.
    """

    pool: Any
    k: Any
    index_: Tensor
    weight_: Tensor

    def _start(self, X: Any, y: Any) -> tuple[Tensor, Tensor]:
        X, y = super()._start(X, y)
        if isinstance(self.pool, Pool):
            self.pool_ = self.pool
        elif np.ndim(self.pool) == 2:
            vectors = F.normalize(_rows(self.pool), dim=1).to(default_device())
            self.pool_ = Pool([f"word {j}" for j in range(len(vectors))], vectors)
        else:
            numbered = np.issubdtype(self.classes_.dtype, np.number)  # class 4 may have "4 legs"
            self.pool_ = embed_pool(self.pool, names=() if numbered else self._names().values())
        if X.shape[1] != self.pool_.vectors.shape[1]:
            raise AttrlensError(
                f"X has {X.shape[1]} columns, and the pool's embeddings have "
                f"{self.pool_.vectors.shape[1]}. Give embed_pool the encoder that made X."
            )
        self.check(len(self.pool_))
        self.means_, self.mean_image_ = class_means(X, y), X.mean(0)
        return X, y

    def check(self, pool_size: int) -> None:
        """Refuse parameters that no fit could use with a pool of this size."""
        if not (isinstance(self.k, int | np.integer) and 1 <= self.k <= pool_size):
            raise AttrlensError(
                f"k is {self.k}, but it must be between 1 and the size of the cleaned pool, "
                f"{pool_size}."
            )

    def _names(self) -> dict[str, str]:
        return {str(label): readable(str(label)) for label in self.classes_}

    def _choose(self, index: Tensor, weight: Tensor) -> None:
        """Take these words, heaviest first, with no bias."""
        weight, order = weight.sort(descending=True, stable=True)
        index = index.gather(1, order)
        self.index_, self.weight_, self.intercept_ = index, weight, weight.new_zeros(len(weight))
        self.coef_ = F.embedding_bag(
            index, self.pool_.vectors, per_sample_weights=weight, mode="sum"
        )

    def _weighted_words(self) -> list[dict[str, float]]:
        rows = zip(self.index_.tolist(), self.weight_.tolist(), strict=True)
        return [{self.pool_.words[j]: w for j, w in zip(*row, strict=True) if w} for row in rows]

    @property
    def words_(self) -> list[list[str]]:
        """Each class's words, as text."""
        return [list(own) for own in self._weighted_words()]

    def recentred(self, unlabelled: Any) -> Self:
        """A copy whose biases cancel the move from the train images' mean to these embeddings'.

        Part of that move may be only another mix of the classes, which must not be cancelled. It
        shows mostly along the direction in which the classes differ most, so that direction is
        left alone. The new images must still cover a broad range of the classes.
        """
        other, centre = copy.copy(self), self.means_.mean(0)
        other.mean_image_ = _rows(unlabelled).mean(0).to(centre.device)
        widest = torch.linalg.svd(self.means_ - centre, full_matrices=False).Vh[0]
        move = other.mean_image_ - centre
        move = move - (move @ widest) * widest
        other.intercept_ = self.intercept_ - self.coef_ @ move.to(self.coef_.device)
        return other

    def classifier(self, names: Mapping[str, str] | None = None) -> Classifier:
        """The fit as a classifier to edit or save. ``names`` gives each class's label and name."""
        rows = zip(
            (names or self._names()).items(),
            self.intercept_.tolist(),
            self._weighted_words(),
            strict=True,
        )
        classes = {}
        for (label, name), bias, own in rows:
            weights = {word: float(f"{weight:.6g}") for word, weight in own.items()}
            classes[label] = {"name": name, "bias": round(bias, 4), "attributes": weights}
        return Classifier(self.pool_.backbone, classes).centred_on(self.mean_image_)
