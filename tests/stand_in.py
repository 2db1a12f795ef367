"""A tiny image model for tests of the cache, which start many processes."""

import os
import time
from types import SimpleNamespace

import torch
import torch.nn.functional as F

from attrlens.encoder import store
from attrlens.encoder.encoder import Encoder
from attrlens.encoder.shares import embed_share

CONFIG = {
    "size": 16,
    "mean": [0.5] * 3,
    "std": [0.5] * 3,
    "interpolation": "bicubic",
    "resize_mode": "shortest",
}


class StandIn(Encoder):
    """Its embedding is the picture itself. It writes the keys that it sets out to embed to a log."""

    def __init__(self, log=os.devnull, pause=0.0, **options):
        super().__init__(device="cpu", **options)
        self.log = log

        def encode_image(pixels):
            time.sleep(pause)
            return F.pad(pixels.flatten(1), (0, 1), value=1.0)

        visual = SimpleNamespace(preprocess_cfg=CONFIG)
        self.model = SimpleNamespace(
            visual=visual, logit_scale=torch.ones(()), encode_image=encode_image
        )

    def _embed(self, files, *rest):
        with open(self.log, "a") as log:
            log.write("".join(f"{key.hex()}\n" for key, _ in files))
        return super()._embed(files, *rest)


def embed(cache, paths, log, pause, started, disk=None, rank=None):
    os.environ["ATTRLENS_CACHE"] = str(cache)
    torch.set_num_threads(1)
    if disk:
        import resource  # which Windows lacks

        resource.setrlimit(resource.RLIMIT_FSIZE, (disk, disk))
    started.set()
    if rank is None:
        StandIn(log, pause).images(paths)
    else:
        os.environ.update(RANK=str(rank), WORLD_SIZE="2")
        store.PARCEL_SECONDS = 0
        embed_share(StandIn(log, pause), paths)
