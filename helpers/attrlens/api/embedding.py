"""``embed``: images to embeddings."""

import numpy as np

from attrlens.data.sources import Source, load_images
from attrlens.encoder.encoder import Encoder


def embed(
    images: Source, backbone: str = "RN50", precision: str = "exact", *, device: str | None = None
) -> np.ndarray:
    """One unit-length float32 row per image: in sorted path order for a folder or a CSV.

    Args:
        images: the images. A list keeps its own order.
        backbone: the CLIP model.
        precision: ``exact`` or ``fast``.
        device: where to compute. The default is a GPU if there is one.
    """
    found = load_images(images)
    if "x0" in found.table:  # a set with boxes has a row for each
        found = found.take(~found.table["path"].duplicated().to_numpy())
    return Encoder(backbone, precision, device).images(found).numpy()
