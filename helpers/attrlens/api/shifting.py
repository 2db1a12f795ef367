"""``shift``: how two sets of images differ, in words."""

import pandas as pd

from attrlens.data.pools import PoolSource, load_pool
from attrlens.data.sources import Source, load_images
from attrlens.encoder.encoder import Encoder
from attrlens.methods.shift import attribute_shift


def shift(
    before: Source,
    after: Source,
    pool: PoolSource = "default",
    *,
    backbone: str = "RN50",
    precision: str = "exact",
) -> pd.DataFrame:
    """The change in every attribute's mean score from one set to another. Labels are not used.

    Args:
        before: a folder, a CSV or ``dataset:split``.
        after: the same, for the set to describe.
        pool: a built-in pool's name, a file, or a list of attributes.
        backbone: the CLIP model.
        precision: ``exact`` or ``fast``.

    Returns:
        A row per attribute, risers first: ``attribute``, ``change``, its 95% interval (``low``,
        ``high``), and ``significant``, which allows for the number of attributes tested.
    """
    encoder, attributes = Encoder(backbone, precision), load_pool(pool)
    sets = [load_images(source).files for source in (before, after)]
    old, new = map(encoder.images, sets)
    return attribute_shift(old, new, encoder.texts(attributes), attributes)
