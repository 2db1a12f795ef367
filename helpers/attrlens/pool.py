"""A pool of attributes with their embeddings."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import pandas as pd
from torch import Tensor

from attrlens.data.pools import PoolSource, described, load_pool
from attrlens.encoder.encoder import Encoder


@dataclass(frozen=True, eq=False, repr=False)
class Pool:
    """The attributes that a selector chooses from.

    Attributes:
        words: each one's text.
        vectors: each one's embedding. A method computes on the device that these are on.
        backbone: the model that made the embeddings.
        table: what is known of each ``attribute``. The default pool has a ``kind`` and more, also
            for the words that class names removed. It is None for bare vectors.
    """

    words: list[str]
    vectors: Tensor
    backbone: str = "RN50"
    table: pd.DataFrame | None = None

    def __len__(self) -> int:
        return len(self.words)

    def __repr__(self) -> str:
        return f"Pool of {len(self):,} attributes"

    def __sklearn_clone__(self) -> Self:
        return self


def embed_pool(
    pool: PoolSource = "default", encoder: Encoder | None = None, names: Iterable[str] = ()
) -> Pool:
    """Read a pool, clean it, and embed it.

    Args:
        pool: a built-in pool's name, a file, or a list of attributes.
        encoder: the model. The default is RN50.
        names: class names. An attribute that contains one is left out.
    """
    encoder, words = encoder or Encoder(), load_pool(pool, names)
    bundled = isinstance(pool, str) and pool.lower() == "default"
    table = described() if bundled else pd.DataFrame({"attribute": words})
    return Pool(words, encoder.texts(words), encoder.backbone, table)
