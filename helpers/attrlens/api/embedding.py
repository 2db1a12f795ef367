"""``embed``: images to embeddings, in one process or split among several."""

import datetime
import os

import numpy as np
import torch.distributed

from attrlens.data.sources import Source, load_images
from attrlens.encoder.encoder import Encoder


def embed(images: Source, backbone: str = "RN50", precision: str = "exact") -> np.ndarray:
    """One unit-length float32 row per image, in sorted path order.

    Args:
        images: a folder, a CSV with a ``path`` column, or ``dataset:split``.
        backbone: the CLIP model.
        precision: ``exact`` or ``fast``.
    """
    return Encoder(backbone, precision).images(load_images(images).files).numpy()


def embed_share(images: Source, backbone: str, precision: str, wait: bool) -> tuple[int, int]:
    """Cache this process's share of the images, as ``torchrun`` numbers it. Alone, that is all.

    With ``wait``, return only when every process has finished. Returns its rank and its count.
    """
    rank, size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    share = load_images(images).files[rank::size]
    Encoder(backbone, precision).cache_images(share)
    if wait and size > 1:
        torch.distributed.init_process_group("gloo", timeout=datetime.timedelta(days=1))
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()
    return rank, len(share)
