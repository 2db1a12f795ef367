"""From image files to embeddings: decoding and the image tower, side by side in threads."""

import itertools
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import UnidentifiedImageError
from torch import Tensor

from attrlens.data.decode import decode
from attrlens.data.headers import DAMAGED, MAX_PIXELS, open_header, read_bytes
from attrlens.encoder import framing
from attrlens.encoder._fast.resnet import FastResNet
from attrlens.encoder._fast.transformer import fast_images
from attrlens.encoder.digests import digest
from attrlens.encoder.patches import GRID, patch_grid
from attrlens.tensors import FastLinear

# A long picture has two embeddings, so its key is its content hash and one of these marks.
CROPPED, WHOLE = b"cropped", b"whole"
NOT_FINITE = "the model gives NaN, infinity or zero for it"
GPU_WORKERS = min(16, os.cpu_count() or 1)  # that decode for one card


@dataclass(frozen=True)
class Batch:
    """The embeddings by cache key, and what is wrong with the other files by content hash."""

    keys: list[bytes]
    rows: np.ndarray
    faults: dict[bytes, str]


class _PixelBudget:
    """Threads together hold no more decoded pixels than one picture may have."""

    def __init__(self) -> None:
        self.free, self.changed = MAX_PIXELS, threading.Condition()

    @contextmanager
    def hold(self, pixels: int) -> Iterator[None]:
        with self.changed:
            self.changed.wait_for(lambda: pixels <= self.free)
            self.free -= pixels
        try:
            yield
        finally:
            with self.changed:
                self.free += pixels
                self.changed.notify_all()


_budget = _PixelBudget()


class ImageTower:
    """A model's image side. With ``patches``, a grid of embeddings over the uncropped image.

    ``reduce`` lets large JPEGs be decoded at reduced size, and ``in_bytes`` the model use integers.
    """

    def __init__(
        self, model: Any, dtype: torch.dtype, reduce: bool, in_bytes: bool, patches: bool
    ) -> None:
        self.reduce = reduce
        self.config = model.visual.preprocess_cfg
        self.device, self.dtype, self.patches = model.logit_scale.device, dtype, patches
        self.side = int(np.max(self.config["size"]))
        self.mean, self.std = (
            255 * torch.tensor(self.config[name], device=self.device) for name in ("mean", "std")
        )
        self.model = model
        is_resnet = hasattr(model.visual, "attnpool")
        self.resnet = FastResNet(model.visual, dtype, in_bytes) if is_resnet else None
        self.vit = None if patches else fast_images(model.visual, dtype, in_bytes)
        if patches and self.resnet is not None:
            self.side = 32 * GRID

    def _squares(self, key: bytes, path: str, stock_crop: bool) -> tuple[bytes, np.ndarray]:
        """A file's cache key, and the one or more squares whose mean embedding is the file's."""
        content = read_bytes(path)
        if digest(content) != key:
            raise ValueError("it changed while it was being read")
        image = decode(path, self.side if self.reduce else None, content)
        mode = "squash" if self.patches else self.config["resize_mode"]
        resample = self.config["interpolation"].replace("random", "bicubic")
        if framing.is_long(image) and not self.patches:
            if not stock_crop:
                return key + WHOLE, np.array(framing.tiles(image, self.side, resample))
            key += CROPPED
        return key, np.asarray(framing.stock_square(image, self.side, mode, resample))[None]

    @torch.no_grad()
    def _forward(self, pixels: Tensor) -> Tensor:
        if self.device.type == "cuda":
            with torch.cuda.device(self.device):  # or pinning would wake the first card too
                pixels = pixels.pin_memory().to(self.device, non_blocking=True)
        x = ((pixels.to(self.device) - self.mean) / self.std).permute(0, 3, 1, 2)
        if self.resnet is not None:
            out = self.resnet.patches(x) if self.patches else self.resnet(x)
        elif self.vit is not None:
            with FastLinear():
                out = self.vit(x)
        else:
            reduced = self.dtype != torch.float32
            with FastLinear(), torch.autocast(self.device.type, self.dtype, enabled=reduced):
                out = (
                    patch_grid(self.model.visual, x) if self.patches else self.model.encode_image(x)
                )
        return F.normalize(out.float(), dim=-1).flatten(1).cpu()

    def _batch(
        self, files: Sequence[tuple[bytes, str]], stock_crop: bool, gpu: Executor | None
    ) -> Batch:
        read, faults = {}, {}
        for key, path in files:
            try:
                with open_header(path) as header, _budget.hold(header.width * header.height):
                    read[key] = self._squares(key, path, stock_crop)
            except UnidentifiedImageError:
                faults[key] = "it is empty, or not an image"
            except DAMAGED as error:
                faults[key] = str(error)
        if not read:
            return Batch([], np.empty((0, 0)), faults)
        keys, squares = zip(*read.values(), strict=True)
        parts = torch.from_numpy(np.concatenate(squares)).split(max(len(files), 8))
        rows = torch.cat(list((gpu.map if gpu else map)(self._forward, parts)))
        if len(rows) > len(keys):
            means = [tiles.mean(0) for tiles in rows.split(list(map(len, squares)))]
            rows = F.normalize(torch.stack(means), dim=1)
        sound = is_sound(rows).tolist()
        faults |= {key: NOT_FINITE for key, ok in zip(read, sound, strict=True) if not ok}
        return Batch(list(itertools.compress(keys, sound)), rows.numpy()[sound], faults)

    def run(self, files: Sequence[tuple[bytes, str]], stock_crop: bool) -> Iterator[Batch]:
        """Embed (content hash, path) pairs, batch by batch.

        On a CPU every core has one worker, which decodes a small batch and runs it. For a GPU the
        workers decode, and queue at one thread that runs the model: the device is kept fed, but
        holds one batch at a time.
        """
        threads, gpu = torch.get_num_threads(), None
        if self.device.type == "cpu":
            workers, size = threads, 1 if self.patches else 8
        else:
            workers, size = GPU_WORKERS, 16 if self.patches else 64
            gpu = ThreadPoolExecutor(1)
        size = min(size, -(-len(files) // workers))
        batches = [files[start : start + size] for start in range(0, len(files), size)]
        share = max(1, threads // min(workers, len(batches)))
        pool = ThreadPoolExecutor(workers, initializer=_use_threads, initargs=(share,))
        tf32, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
        try:
            yield from pool.map(lambda batch: self._batch(batch, stock_crop, gpu), batches)
        finally:
            for executor in filter(None, (pool, gpu)):
                executor.shutdown(cancel_futures=True)
            torch.set_num_threads(threads)
            torch.backends.cudnn.allow_tf32 = tf32


def is_sound(rows: Tensor) -> Tensor:
    """Which rows are finite and not zero, as an embedding is."""
    return rows.isfinite().all(1) & (rows != 0).any(1)


def _use_threads(count: int) -> None:
    torch.get_num_threads()  # torch sets a new thread up on first use, which would undo the next line
    torch.set_num_threads(count)
