"""The encoder: images and texts in, unit-length embeddings out, nothing computed twice."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from attrlens.data.imageset import ImageSet
from attrlens.encoder import backbones
from attrlens.encoder._fast.text import can_pack, encode_packed, pack, tokenize
from attrlens.encoder.digests import UNREADABLE, digest, file_digests
from attrlens.encoder.store import Store
from attrlens.errors import AttrlensError
from attrlens.progress import progress
from attrlens.tensors import default_device, has_bfloat16, keep_scratch_memory

PREPROCESSING = 1  # part of every cache key: raise it when a change moves the embeddings
# Part of an image's cache key: rename one when a change moves its embeddings alone.
_PRECISIONS = {torch.float32: "float32", torch.float16: "float16", torch.bfloat16: "mixed"}
MAX_TEXT_CHARACTERS = 2000


def reduced_dtype(device: torch.device) -> torch.dtype:
    """The 16-bit type that is quick on this device, or float32 if there is none."""
    if device.type != "cpu":
        return torch.float16
    return torch.bfloat16 if has_bfloat16() else torch.float32  # emulating it would be slower


class Encoder:
    """A frozen CLIP behind a cache. The model is loaded only when something is not cached.

    Args:
        backbone: ``RN50``, ``ViT-B/32``, ``ViT-B/16``, another OpenAI model, or any open_clip
            model as ``ARCHITECTURE:TAG``.
        precision: ``exact`` (float32), or ``fast`` (images in 16 or 8 bits where that is quicker).
        device: where to compute. The default is CUDA or MPS when present, else the CPU.
    """

    def __init__(
        self, backbone: str = "RN50", precision: str = "exact", device: str | None = None
    ) -> None:
        self.backbone = backbones.canonical(backbone)
        self.device = torch.device(device) if device else default_device()
        if precision not in ("exact", "fast"):
            raise AttrlensError(f"precision is 'exact' or 'fast', not {precision!r}.")
        self.dtype = reduced_dtype(self.device) if precision == "fast" else torch.float32
        # Bytes are used only where their agreement with float32 has been measured.
        self._in_bytes = self.dtype == torch.bfloat16 and self.backbone == "RN50"
        self._towers: dict[bool, Any] = {}

    @cached_property
    def model(self) -> Any:
        """The stock open_clip model."""
        model = backbones.load(self.backbone, self.device)
        keep_scratch_memory()
        return model

    @property
    def has_patches(self) -> bool:
        """Whether this backbone gives heatmaps. OpenAI's models do, and every ResNet."""
        return ":" not in self.backbone or self.backbone.startswith("RN")

    def fits(self, text: str) -> bool:
        """Whether the model can read the whole of this text."""
        try:
            return bool(self.tokenize([text]))
        except AttrlensError:
            return False

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        """Each text's token ids. A text longer than the model reads is an error."""
        return tokenize(backbones.tokenizer(self.backbone), texts)

    def texts(self, texts: Sequence[str]) -> Tensor:
        """One float32 row per text, on the encoder's device."""
        if len(longest := max(texts, key=len, default="")) > MAX_TEXT_CHARACTERS:
            raise AttrlensError(
                f"This text is far over the model's token limit: {longest[:200]!r}..."
            )
        store = Store("text", self.backbone, PREPROCESSING)
        keys = [digest(text.encode(errors="replace")) for text in texts]
        by_key = dict(zip(keys, texts, strict=True))
        if new := sorted(store.missing(keys), key=by_key.__getitem__):
            tokens = self.tokenize([by_key[key] for key in new])
            size = 256 if self.device.type == "cpu" else 4096
            with progress(len(new), "embedding texts") as bar, torch.no_grad():
                for start in range(0, len(new), size):
                    some = new[start : start + size]
                    if can_pack(self.model):
                        rows = encode_packed(
                            self.model, pack(tokens[start : start + size], self.device)
                        )
                    else:
                        padded = backbones.tokenizer(self.backbone)([by_key[key] for key in some])
                        rows = self.model.encode_text(padded.to(self.device))
                    store.put_rows(some, F.normalize(rows, dim=-1).cpu().numpy())
                    bar.update(len(some))
        return torch.from_numpy(store.rows(keys)).to(self.device)

    def images(self, paths: Sequence[str] | ImageSet) -> Tensor:
        """One float32 row per image file. They stay in main memory, however many there are."""
        paths = paths.paths if isinstance(paths, ImageSet) else paths
        return torch.from_numpy(self.image_store().rows(self.cache_images(paths)))

    def patches(self, paths: Sequence[str]) -> Tensor:
        """Per image file, a 14 x 14 grid of embeddings that covers the whole picture."""
        from attrlens.encoder.vision import GRID

        if not self.has_patches:
            raise AttrlensError("Heatmaps need a ResNet or one of OpenAI's ViTs, such as RN50.")
        rows = self.image_store(True).rows(self.cache_images(paths, patches=True))
        return torch.from_numpy(rows).view(len(paths), GRID, GRID, -1)

    def image_store(self, patches: bool = False) -> Store:
        """The cache table of this model, precision and preprocessing."""
        precision = _PRECISIONS[self.dtype]
        return Store("patches" if patches else "image", self.backbone, precision, PREPROCESSING)

    def cache_images(self, paths: Sequence[str], patches: bool = False) -> list[bytes]:
        """Embed those files that are not cached yet, and return every file's content hash."""
        store, keys = self.image_store(patches), file_digests(paths)
        pairs = list(zip(keys, paths, strict=True))
        faults = [f"{path}: it is missing or cannot be opened" for key, path in pairs if not key]
        new = set(store.missing(keys)) - {UNREADABLE}
        if new:
            first = {key: path for key, path in pairs if key in new}
            broken = self._embed(list(first.items()), store, patches)
            faults += [f"{path}: {broken[key]}" for key, path in pairs if key in broken]
        if faults:
            raise AttrlensError(
                f"{len(faults)} of {len(paths)} images cannot be read. Repair or remove them and "
                "run again; the others are cached.\n  " + "\n  ".join(sorted(faults))
            )
        return keys

    def _embed(
        self, files: list[tuple[bytes, str]], store: Store, patches: bool
    ) -> dict[bytes, str]:
        """Fill the store, and say what is wrong with each file that could not be embedded."""
        from attrlens.encoder.vision import ImageTower

        if patches not in self._towers:
            self._towers[patches] = ImageTower(self.model, self.dtype, self._in_bytes, patches)
        broken = {}
        with progress(len(files), "embedding images") as bar:
            for batch in self._towers[patches].run(files):
                store.put_rows(batch.keys, batch.rows)
                broken.update(batch.faults)
                bar.update(len(batch.keys) + len(batch.faults))
        return broken
