"""The encoder: images and texts in, unit-length embeddings out, nothing computed twice."""

import json
import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from attrlens.data.sources import Source, load_images
from attrlens.encoder import backbones, naming
from attrlens.encoder._fast.text import can_pack, encode_packed, pack
from attrlens.encoder._fast.transformer import fast_texts
from attrlens.encoder.digests import UNREADABLE, digest, file_digests
from attrlens.encoder.patches import GRID, has_cells
from attrlens.encoder.store import DamagedRowsError, Store
from attrlens.encoder.tokens import tokenize
from attrlens.encoder.vision import CROPPED, NOT_FINITE, WHOLE, ImageTower, is_sound
from attrlens.errors import AttrlensError, listed
from attrlens.progress import progress
from attrlens.tensors import (
    FastLinear,
    default_device,
    has_bfloat16,
    has_onednn,
    keep_scratch_memory,
)

PREPROCESSING = 2  # part of every cache key: raise it when a change moves the embeddings
# Part of an image's cache key: rename one when a change moves its embeddings alone.
_PRECISIONS = {torch.float32: "float32", torch.float16: "float16", torch.bfloat16: "16 and 8"}
MAX_TEXT_CHARACTERS = 2000


def files_of(images: Source) -> tuple[list[str], bool]:
    """The paths, and whether even a long picture gets the stock centre crop."""
    if isinstance(images, list | tuple) and all(isinstance(path, str) for path in images):
        return list(images), False
    found = load_images(images)
    return found.paths, found.stock_crop


def reduced_dtype(device: torch.device) -> torch.dtype:
    """The 16-bit type that is quick on this device, or float32 if there is none."""
    if device.type != "cpu":
        return torch.float16
    return torch.bfloat16 if has_bfloat16() else torch.float32  # emulating it would be slower


def _device(name: str | torch.device | None) -> torch.device:
    if not name or (name == "cuda" and torch.cuda.is_available()):  # each rank's own card
        return default_device()
    try:
        torch.ones(1, device=name).cpu()
    except RuntimeError, AssertionError, ImportError, TypeError:
        here = ["cpu", *(f"cuda:{card}" for card in range(torch.cuda.device_count()))]
        here += ["mps"] * torch.backends.mps.is_available()
        raise AttrlensError(f"Cannot use the device {name!r}. Here are: {listed(here)}.") from None
    return torch.device(name)


class Encoder:
    """A frozen CLIP behind a cache. The model is loaded only when something is not cached.

    Args:
        backbone: ``RN50``, ``ViT-B/32`` or another OpenAI model, or an open_clip model as
            ``hf-hub:OWNER/NAME``, ``ARCHITECTURE:TAG``, ``ARCHITECTURE:path/to/checkpoint`` or
            ``local-dir:path/to/folder``.
        precision: ``exact`` (float32), or ``fast``: large JPEGs decoded at reduced size, and
            images in 16 or 8 bits where that is quicker.
        device: where to compute. The default is CUDA or MPS when present, else the CPU.
    """

    def __init__(
        self,
        backbone: str = "RN50",
        precision: str = "exact",
        device: str | torch.device | None = None,
    ) -> None:
        self.backbone = naming.canonical(backbone)
        self.device = _device(device)
        if precision not in ("exact", "fast"):
            raise AttrlensError(f"precision is 'exact' or 'fast', not {precision!r}.")
        self.precision = precision
        self.dtype = reduced_dtype(self.device) if precision == "fast" else torch.float32
        self._in_bytes = precision == "fast" and self.device.type == "cpu" and has_onednn()
        self._towers: dict[bool, ImageTower] = {}

    @cached_property
    def model(self) -> Any:
        """The stock open_clip model."""
        model = backbones.load(self.backbone, self.device)
        keep_scratch_memory()
        return model

    @cached_property
    def identity(self) -> str:
        """What the model is cached by: its name, or for one on disk its content."""
        return naming.identity(self.backbone)

    @property
    def logit_scale(self) -> float:
        """What the model multiplied cosines by in training: 100 for OpenAI's."""
        return self._facts["logit_scale"]

    @property
    def has_patches(self) -> bool:
        """Whether this backbone gives heatmaps, as all of open_clip's usual image towers do."""
        return self._facts["has_patches"]

    @cached_property
    def _facts(self) -> dict[str, Any]:
        """What only the model can tell, remembered so that a warm run need not load it."""
        if self.backbone in naming.OPENAI:
            return {"logit_scale": 100.0, "has_patches": True}
        store, key = Store("models"), self.identity.encode()
        if known := store.get([key]):
            return json.loads(known[key])
        scale = self.model.logit_scale.exp().item()
        if not 0 < scale < math.inf:
            raise AttrlensError(f"{self.backbone} is damaged: its logit scale is {scale}.")
        facts = {"logit_scale": scale, "has_patches": has_cells(self.model.visual)}
        store.put([(key, json.dumps(facts).encode())])
        return facts

    @cached_property
    def _tokenizer(self) -> Any:
        return backbones.tokenizer(self.backbone)

    @cached_property
    def _encode_padded(self) -> Callable[[Tensor], Tensor]:
        return fast_texts(self.model) or self.model.encode_text

    def fits(self, text: str) -> bool:
        """Whether the model can read the whole of this text."""
        tokens = self._tokenizer.encode(text, add_special_tokens=True)
        return len(tokens) <= self._tokenizer.context_length

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        """Each text's token ids. A text longer than the model reads is an error."""
        return tokenize(self._tokenizer, texts)

    def texts(self, texts: Sequence[str]) -> Tensor:
        """One float32 row per text, on the encoder's device."""
        if len(longest := max(texts, key=len, default="")) > MAX_TEXT_CHARACTERS:
            raise AttrlensError(
                f"This text is far over the model's token limit: {longest[:200]!r}..."
            )
        store = Store("text", self.identity, PREPROCESSING)
        keys = [digest(text.encode(errors="replace")) for text in texts]
        by_key = dict(zip(keys, texts, strict=True))

        def cache() -> list[bytes]:
            if new := sorted(store.missing(keys), key=by_key.__getitem__):
                self._embed_texts(new, [by_key[key] for key in new], store)
            return keys

        return _rows(store, cache).to(self.device)

    def images(self, images: Source) -> Tensor:
        """One float32 row per image file. They stay in main memory, however many there are.

        A picture more than twice as wide as high, or the reverse, is the mean of squares that
        cover it, unless it comes in an ``ImageSet`` that asks for the stock crop.
        """
        return _rows(self.image_store(), lambda: self.cache_images(images))

    def patches(self, images: Source) -> Tensor:
        """Per image file, a 14 x 14 grid of embeddings that covers the whole picture."""
        if not self.has_patches:
            raise AttrlensError(f"{self.backbone} gives no heatmaps: it cannot pool a single cell.")
        rows = _rows(self.image_store(True), lambda: self.cache_images(images, patches=True))
        return rows.view(len(rows), GRID, GRID, rows.shape[1] // GRID**2)

    def image_store(self, patches: bool = False) -> Store:
        """The cache table of this model, precision and preprocessing."""
        kind, arithmetic = "patches" if patches else "image", _PRECISIONS[self.dtype]
        if self._in_bytes and self.dtype == torch.float32:
            arithmetic = "bytes"
        return Store(kind, self.identity, self.precision, arithmetic, PREPROCESSING)

    def cache_images(
        self, images: Source, patches: bool = False, stock_crop: bool = False
    ) -> list[bytes]:
        """Embed those files that are not cached yet, and return each one's key in the store.

        A key is the file's content hash, and for a long picture also how it was framed.
        """
        paths, asks_for_crop = files_of(images)
        stock_crop = stock_crop or asks_for_crop
        store, hashes = self.image_store(patches), file_digests(paths)
        mark = CROPPED if stock_crop else WHOLE
        marked = {key: key + mark for key in store.missing(hashes) if key != UNREADABLE}
        absent = set(store.missing(list(marked.values())))
        broken = {UNREADABLE: "it is missing or cannot be opened"}
        pairs = list(zip(hashes, paths, strict=True))
        if new := {key: path for key, path in pairs if marked.get(key) in absent}:
            stored, faults = self._embed(list(new.items()), store, patches, stock_crop)
            marked = {key: marked[key] for key in marked if key not in stored}
            broken |= faults
        if lines := sorted(f"{path}: {broken[key]}" for key, path in pairs if key in broken):
            raise AttrlensError(
                f"{len(lines)} of {len(paths)} images cannot be read. Repair or remove them and "
                "run again; the others are cached.\n  " + "\n  ".join(lines)
            )
        return [marked.get(key, key) for key in hashes]

    def _embed(
        self, files: list[tuple[bytes, str]], store: Store, patches: bool, stock_crop: bool
    ) -> tuple[set[bytes], dict[bytes, str]]:
        """Fill the store. Returns the new keys, and what is wrong with each file that has none."""
        if patches not in self._towers:
            # A ResNet's bytes have fixed ranges, which have been checked on RN50 alone.
            suits = self.backbone == "RN50" or not hasattr(self.model.visual, "attnpool")
            reduce, in_bytes = self.precision == "fast", self._in_bytes and suits
            tower = ImageTower(self.model, self.dtype, reduce, in_bytes, patches)
            self._towers[patches] = tower
        stored, broken = set(), {}
        with progress(len(files), "embedding images") as bar:
            for batch in self._towers[patches].run(files, stock_crop):
                store.put_rows(batch.keys, batch.rows)
                stored.update(batch.keys)
                broken.update(batch.faults)
                bar.update(len(batch.keys) + len(batch.faults))
        return stored, broken

    @torch.no_grad()
    def _embed_texts(self, keys: list[bytes], texts: list[str], store: Store) -> None:
        tokens, size = self.tokenize(texts), 256 if self.device.type == "cpu" else 4096
        with progress(len(keys), "embedding texts") as bar:
            for start in range(0, len(keys), size):
                some = slice(start, start + size)
                if can_pack(self.model):
                    rows = encode_packed(self.model, pack(tokens[some], self.device))
                else:
                    padded = self._tokenizer(texts[some]).to(self.device)
                    with FastLinear():
                        rows = torch.cat([*map(self._encode_padded, padded.split(size // 8))])
                rows = F.normalize(rows, dim=-1).cpu()
                sound = is_sound(rows).tolist()
                if bad := [text for text, ok in zip(texts[some], sound, strict=True) if not ok]:
                    raise AttrlensError(f"Cannot embed the text {listed(bad)}: {NOT_FINITE}.")
                store.put_rows(keys[some], rows.numpy())
                bar.update(len(rows))


def _rows(store: Store, cache: Callable[[], list[bytes]]) -> Tensor:
    """The rows whose keys ``cache`` returns. It runs again if some were damaged on disk."""
    try:
        return torch.from_numpy(store.rows(cache()))
    except DamagedRowsError:
        return torch.from_numpy(store.rows(cache()))
