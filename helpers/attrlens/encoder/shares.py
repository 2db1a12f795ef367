"""Embedding one set of images with several processes, on one machine or many."""

import datetime
import os

import torch.distributed

from attrlens.data.sources import Source
from attrlens.encoder.encoder import Encoder, files_of
from attrlens.encoder.store import apart
from attrlens.errors import AttrlensError


def embed_share(encoder: Encoder, images: Source, wait: bool = False) -> tuple[int, int]:
    """Cache this process's share of the images, as ``torchrun`` numbers it. Alone, that is all.

    Each process writes files of its own, and the next ordinary use of the cache merges them. With
    ``wait``, this returns only when every process has finished: one of them may then read the rows.

    Returns:
        This process's rank, and the number of files in its share.
    """
    rank, size = os.environ.get("RANK", "0"), os.environ.get("WORLD_SIZE", "1")
    if not (rank.isdecimal() and size.isdecimal() and int(rank) < int(size)):
        raise AttrlensError(f"RANK is {rank!r}, but must be below WORLD_SIZE, which is {size!r}.")
    paths, stock_crop = files_of(images)
    share = list(dict.fromkeys(paths))[int(rank) :: int(size)]
    if int(size) == 1:
        encoder.cache_images(share, stock_crop=stock_crop)
        return 0, len(share)
    with apart():
        encoder.cache_images(share, stock_crop=stock_crop)
    if wait:
        torch.distributed.init_process_group("gloo", timeout=datetime.timedelta(days=1))
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()
    return int(rank), len(share)
