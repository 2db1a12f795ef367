"""The encoder against stock open_clip. Both have their model loaded and warm; our cache is empty."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import open_clip
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from attrlens.benchmarks.timing import Inputs, Row, empty_cache, in_turns, timed
from attrlens.data.decode import decode, square
from attrlens.data.names import imagenet_names
from attrlens.data.pools import BUILT_IN, load_pool
from attrlens.encoder import backbones
from attrlens.encoder._fast.text import encode_packed, pack
from attrlens.encoder.context import CONTEXT, placeholder_prompts
from attrlens.encoder.encoder import Encoder, reduced_dtype
from attrlens.encoder.vision import GPU_WORKERS
from attrlens.prompts import named

_STOCK_TEXTS = 256  # stock pads every text alike, so a sample gives its time for any number


class Files(Dataset):
    """Image files, through the model's stock transform."""

    def __init__(self, paths: list[str], encoder: Encoder) -> None:
        config = open_clip.transform.PreprocessCfg(**encoder.model.visual.preprocess_cfg)
        self.paths, self.transform = paths, open_clip.transform.image_transform_v2(config, False)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Tensor:
        with Image.open(self.paths[index]) as image:
            return self.transform(image)


@torch.no_grad()
def stock_images(
    encoder: Encoder, paths: list[str], batch: int = 32, autocast: bool = False
) -> Tensor:
    """Image embeddings as open_clip's own examples get them."""
    device, on_gpu = encoder.device, encoder.device.type == "cuda"
    workers = GPU_WORKERS * on_gpu
    loader = DataLoader(Files(paths, encoder), batch, num_workers=workers, pin_memory=on_gpu)
    with torch.autocast(device.type, enabled=autocast):
        rows = [encoder.model.encode_image(x.to(device, non_blocking=True)) for x in loader]
    return F.normalize(torch.cat(rows).float().cpu(), dim=1)


@torch.no_grad()
def stock_texts(encoder: Encoder, texts: list[str]) -> Tensor:
    """Text embeddings as open_clip's own examples get them."""
    tokens = backbones.tokenizer(encoder.backbone)(texts).to(encoder.device)
    return torch.cat(
        [encoder.model.encode_text(part, normalize=True) for part in tokens.split(32)]
    ).cpu()


def uncached(encoder: Encoder, paths: list[str]) -> Tensor:
    """Our image embeddings, from an empty cache."""
    with empty_cache():
        return encoder.images(paths)


def _images(encoder: Encoder, paths: list[str], what: str, *autocasts: bool) -> Iterator[Row]:
    def stock(autocast: bool) -> Callable[[list[str]], Tensor]:
        """Stock at the better of two batch sizes. The trial also warms it up."""
        sizes = (8, 32) if encoder.device.type == "cpu" else (64, 256)
        options = [partial(stock_images, encoder, batch=size, autocast=autocast) for size in sizes]
        return min(options, key=lambda run: timed(run, paths[: sizes[1]])[1])

    ours: Callable[[list[str]], Tensor] = partial(uncached, encoder)
    ours(paths[:16])
    (rows, seconds), *peers = in_turns([ours, *map(stock, autocasts)], paths)
    for autocast, (peer_rows, peer_seconds) in zip(autocasts, peers, strict=True):
        cosines = (rows * peer_rows).sum(1)
        yield Row(
            f"{len(paths)} images, {what}",
            seconds,
            "stock, autocast" if autocast else "stock, float32",
            peer_seconds,
            float(cosines.mean()),
            f"lowest cosine {cosines.min():.5f}",
        )


def resnet_images(inputs: Inputs) -> Iterator[Row]:
    yield from _images(Encoder(), inputs.images(320), "RN50", False)


def fast_images(inputs: Inputs) -> Iterator[Row]:
    encoder = Encoder(precision="fast")
    autocasts = (False,) if reduced_dtype(encoder.device) == torch.float32 else (False, True)
    yield from _images(encoder, inputs.images(320), "RN50 fast", *autocasts)


def vit_images(inputs: Inputs) -> Iterator[Row]:
    for backbone, count in (("ViT-B/32", 160), ("ViT-B/16", 48)):
        yield from _images(Encoder(backbone), inputs.images(count), backbone, False)


def _texts(texts: list[str], what: str, backbone: str = "RN50") -> Iterator[Row]:
    encoder, step = Encoder(backbone), max(1, len(texts) // _STOCK_TEXTS)
    stock_texts(encoder, texts[:8])
    with empty_cache():
        ours, seconds = timed(encoder.texts, texts)
    stock, sample_seconds = timed(stock_texts, encoder, texts[::step])
    lowest = float((ours[::step].cpu() * stock).sum(1).min())
    note = f"stock is scaled up from {len(stock)} texts; lowest cosine"
    peer_seconds = sample_seconds * len(texts) / len(stock)
    yield Row(f"{len(texts):,} {what}", seconds, "stock encode_text", peer_seconds, lowest, note)


def bare_text(inputs: Inputs) -> Iterator[Row]:
    words = list(dict.fromkeys(load_pool() + BUILT_IN["dictionary"]()[::40]))
    yield from _texts(inputs.sample(words, 10_000), "bare attributes")


def siglip_text(inputs: Inputs) -> Iterator[Row]:
    """SigLIP reads every text's padding too, so its time is in proportion to their number."""
    words = inputs.sample(load_pool(), 256)
    yield from _texts(words, "bare attributes, SigLIP 2", "hf-hub:timm/ViT-B-16-SigLIP2")


def named_text(inputs: Inputs) -> Iterator[Row]:
    names, words = inputs.sample(list(imagenet_names().values()), 100), load_pool()
    rng = np.random.default_rng(0)
    prompts = [
        named(name, words[j]) for name in names for j in rng.choice(len(words), 100, replace=False)
    ]
    yield from _texts(prompts, "named prompts")


def coop_step(inputs: Inputs) -> Iterator[Row]:
    """The text encoder's forward and backward pass, which is nearly all of a step. Both in float32."""
    encoder = Encoder()
    model, prompts = (
        encoder.model,
        placeholder_prompts(inputs.sample(list(imagenet_names().values()), 100)),
    )
    packed = pack(encoder.tokenize(prompts), encoder.device)
    tokens = backbones.tokenizer(encoder.backbone)(prompts).to(encoder.device)
    context = model.token_embedding(tokens[0, 1 : 1 + CONTEXT]).clone().requires_grad_()

    def padded() -> Tensor:
        x = model.token_embedding(tokens)
        x = torch.cat([x[:, :1], context.expand(len(x), -1, -1), x[:, 1 + CONTEXT :]], 1)
        x = model.ln_final(
            model.transformer(x + model.positional_embedding, attn_mask=model.attn_mask)
        )
        return x[torch.arange(len(x)), tokens.argmax(1)] @ model.text_projection

    def gradient(forward: Any) -> Tensor:
        return (
            torch.autograd.grad(F.normalize(forward(), dim=1)[:, 0].sum(), context)[0]
            .flatten()
            .cpu()
        )

    for _ in range(2):  # the first pass warms up
        ours, seconds = timed(gradient, lambda: encode_packed(model, packed, context))
        stock, peer_seconds = timed(gradient, padded)
    cosine = float(F.cosine_similarity(ours, stock, dim=0))
    work = f"one CoOp step, {len(prompts)} classes"
    yield Row(work, seconds, "padded to 77 tokens", peer_seconds, cosine, "cosine of the gradients")


def phone_jpegs(inputs: Inputs) -> Iterator[Row]:
    """Fast precision's decoding and resizing, on enlarged images with sensor-like noise."""
    encoder, rng = Encoder(precision="fast"), np.random.default_rng(0)
    with empty_cache() as folder:
        paths = []
        for number, path in enumerate(inputs.sample(inputs.paths, 20)):
            noise = rng.integers(-4, 5, (3000, 4000, 1), dtype=np.int16)
            pixels = (np.asarray(decode(path, 4000).resize((4000, 3000))) + noise).clip(0, 255)
            paths.append(str(folder / f"{number}.jpg"))
            Image.fromarray(pixels.astype(np.uint8)).save(paths[-1], quality=92)
        files = Files(paths, encoder)
        _, seconds = timed(lambda: [np.asarray(square(decode(path, 224), 224)) for path in paths])
        _, peer_seconds = timed(lambda: [files[i] for i in range(len(paths))])
        cosine = float((encoder.images(paths) * stock_images(encoder, paths)).sum(1).min())
    work = f"decode {len(paths)} 12-megapixel JPEGs, fast"
    yield Row(work, seconds, "stock transform", peer_seconds, cosine, "lowest cosine")
