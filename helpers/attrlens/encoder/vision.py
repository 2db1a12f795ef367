"""From image files to embeddings: decoding and the image tower, side by side in threads."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageOps, UnidentifiedImageError
from torch import Tensor

from attrlens.data.decode import DAMAGED, decode, read_bytes, square
from attrlens.encoder._fast.resnet import FastResNet
from attrlens.encoder.digests import digest
from attrlens.tensors import FastLinear

GRID = 14  # cells along the side of a patch map


@dataclass(frozen=True)
class Batch:
    """The embeddings of the files that could be read, and what is wrong with the others."""

    keys: list[bytes]
    rows: np.ndarray
    faults: dict[bytes, str]


class ImageTower:
    """A model's image side. With ``patches``, a grid of embeddings over the uncropped image."""

    def __init__(
        self, model: Any, dtype: torch.dtype, in_bytes: bool = False, patches: bool = False
    ) -> None:
        self.config = model.visual.preprocess_cfg
        self.device, self.dtype, self.patches = model.logit_scale.device, dtype, patches
        self.side = int(np.max(self.config["size"]))
        self.mean, self.std = (
            255 * torch.tensor(self.config[name], device=self.device) for name in ("mean", "std")
        )
        self.model = model
        is_resnet = hasattr(model.visual, "attnpool")
        self.resnet = FastResNet(model.visual, dtype, in_bytes) if is_resnet else None
        if patches and self.resnet is not None:
            self.side = 32 * GRID

    def _pixels(self, image: Image.Image) -> np.ndarray:
        mode = "squash" if self.patches else self.config["resize_mode"]
        if mode == "longest":
            image = ImageOps.pad(image, (self.side, self.side))
        return np.asarray(square(image, self.side, mode != "squash", self.config["interpolation"]))

    @torch.no_grad()
    def _forward(self, pixels: Tensor) -> Tensor:
        if self.device.type == "cuda":
            with torch.cuda.device(self.device):  # or pinning would wake the first card too
                pixels = pixels.pin_memory().to(self.device, non_blocking=True)
        x = ((pixels.to(self.device) - self.mean) / self.std).permute(0, 3, 1, 2)
        if self.resnet is not None:
            out = self.resnet.patches(x) if self.patches else self.resnet(x)
        else:
            reduced = self.dtype != torch.float32
            with FastLinear(), torch.autocast(self.device.type, self.dtype, enabled=reduced):
                out = self._transformer_patches(x) if self.patches else self.model.encode_image(x)
        return F.normalize(out.float(), dim=-1).flatten(1).cpu()

    def _transformer_patches(self, x: Tensor) -> Tensor:
        """The ResNet's recipe for a ViT: the last attention's value and output projections alone."""
        visual = self.model.visual
        *blocks, last = visual.transformer.resblocks
        x = visual._embeds(x)
        for block in blocks:
            x = block(x)
        weight, bias = last.attn.in_proj_weight.chunk(3)[2], last.attn.in_proj_bias.chunk(3)[2]
        cells = visual.ln_post(last.attn.out_proj(F.linear(last.ln_1(x[:, 1:]), weight, bias)))
        grid = (cells @ visual.proj).mT.unflatten(2, visual.grid_size)
        return F.interpolate(grid, GRID, mode="bilinear").flatten(2).mT

    def _batch(self, files: Sequence[tuple[bytes, str]], gpu: Executor | None) -> Batch:
        keys, pixels, faults = [], [], {}
        for key, path in files:
            try:
                content = read_bytes(path)
                if digest(content) != key:
                    raise ValueError("it changed while it was being read")
                pixels.append(self._pixels(decode(path, self.side, content)))
                keys.append(key)
            except UnidentifiedImageError:
                faults[key] = "it is empty, or not an image"
            except DAMAGED as error:
                faults[key] = str(error)
        if not keys:
            return Batch([], np.empty((0, 0)), faults)
        stacked = torch.from_numpy(np.stack(pixels))
        rows = gpu.submit(self._forward, stacked).result() if gpu else self._forward(stacked)
        return Batch(keys, rows.numpy(), faults)

    def run(self, files: Sequence[tuple[bytes, str]]) -> Iterator[Batch]:
        """Embed (content hash, path) pairs, batch by batch.

        On a CPU every core has one worker, which decodes a small batch and runs it. For a GPU the
        workers decode, and queue at one thread that runs the model: the device is kept fed, but
        holds one batch at a time.
        """
        threads, gpu = torch.get_num_threads(), None
        if self.device.type == "cpu":
            workers, size = threads, 1 if self.patches else 8
        else:
            workers, size = min(16, os.cpu_count() or 1), 16 if self.patches else 64
            gpu = ThreadPoolExecutor(1)
        size = min(size, -(-len(files) // workers))
        batches = [files[start : start + size] for start in range(0, len(files), size)]
        share = max(1, threads // min(workers, len(batches)))
        pool = ThreadPoolExecutor(workers, initializer=_use_threads, initargs=(share,))
        tf32, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
        try:
            yield from pool.map(lambda batch: self._batch(batch, gpu), batches)
        finally:
            for executor in filter(None, (pool, gpu)):
                executor.shutdown(cancel_futures=True)
            torch.set_num_threads(threads)
            torch.backends.cudnn.allow_tf32 = tf32


def _use_threads(count: int) -> None:
    torch.get_num_threads()  # torch sets a new thread up on first use, which would undo the next line
    torch.set_num_threads(count)
