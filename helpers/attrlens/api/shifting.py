"""``shift``: how two sets of images differ, in words."""

import pandas as pd
import torch

from attrlens.data.pools import PoolSource
from attrlens.encoder.encoder import Encoder
from attrlens.examples import Examples, Images, embedded, read
from attrlens.methods.shift import attribute_shift
from attrlens.moments import class_means
from attrlens.pool import Pool, embed_pool


def _one_per_group(examples: Examples) -> torch.Tensor:
    """Copies of one image, or drawings of one photograph, are one observation."""
    group, distinct = pd.factorize(examples.table["group"])
    return (
        examples.X
        if len(distinct) == len(examples)
        else class_means(examples.X, torch.tensor(group))
    )


def shift(
    before: Images,
    after: Images,
    pool: PoolSource | Pool = "default",
    *,
    backbone: str = "RN50",
    precision: str = "exact",
    device: str | None = None,
) -> pd.DataFrame:
    """How each attribute's mean score changes from one set to another, beyond what all share.

    Args:
        before: images. Their labels are not used.
        after: the same, for the set to describe.
        pool: a built-in pool's name, a file, a list of attributes, or a :class:`Pool`.
        backbone: the CLIP model. A :class:`Pool` brings its own.
        precision: ``exact`` or ``fast``.
        device: where to compute. The default is a GPU if there is one.

    Returns:
        A row per attribute, risers first. Its ``change`` has a 95% interval from ``low`` to
        ``high``, and ``significant`` allows for the number of attributes tested. The change that
        the whole pool shares is in ``attrs["shared"]``.
    """
    sets = [read(before), read(after)]
    encoder = Encoder(pool.backbone if isinstance(pool, Pool) else backbone, precision, device)
    pool = pool if isinstance(pool, Pool) else embed_pool(pool, encoder)
    old, new = (_one_per_group(embedded(examples, encoder)) for examples in sets)
    return attribute_shift(old, new, pool)
