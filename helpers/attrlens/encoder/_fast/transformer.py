"""Transformer towers on x86, rearranged for inference. They compute what the stock ones do.

Their matrix products are those of ``products.py``. Where one token is pooled, only that one goes
through the last block.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from attrlens.encoder._fast.attention import attend
from attrlens.encoder._fast.products import ACTIVATIONS, NONE, TOKENS, Activation, product
from attrlens.tensors import has_onednn

type Tower = Callable[[Tensor], Tensor]

# The parts of a plain block, in the order of use, as open_clip and timm name them.
_PARTS = {
    "ResidualAttentionBlock": (
        "ln_1.", "attn.in_proj_", "attn.out_proj.", "ln_2.", "mlp.c_fc.", "mlp.c_proj."
    ),
    "Block": ("norm1.", "attn.qkv.", "attn.proj.", "norm2.", "mlp.fc1.", "mlp.fc2."),
}  # fmt: skip


def _activation(stock: Any) -> Activation | None:
    """Which one a block has, told by its values, since each library has its own classes."""
    x, function = torch.linspace(-4, 4, 33), list(stock.mlp.children())[1]
    for known in ACTIVATIONS:
        if torch.allclose(known.function(known.scale * x) / known.scale, function(x), atol=1e-6):
            return known
    return None


def _are_plain(blocks: Sequence[Any]) -> bool:
    """Whether these blocks can run here, and have the usual parts and no others."""
    for block in blocks:
        parts = _PARTS.get(type(block).__name__, ())
        weights = dict(block.named_parameters())
        if weights.keys() != {part + end for part in parts for end in ("weight", "bias")}:
            return False
        if not (all(weight.is_cpu for weight in weights.values()) and _activation(block)):
            return False
    return has_onednn()


class _Block:
    """A block that returns only the ``kept`` tokens. They still attend to all."""

    def __init__(self, stock: Any, dtype: torch.dtype, in_bytes: bool, kept: slice) -> None:
        parts = _PARTS[type(stock).__name__]
        self.first_norm, self.second_norm = (stock.get_submodule(parts[i][:-1]) for i in (0, 3))
        _, qkv, out, _, up, down = (
            (stock.get_parameter(f"{part}weight"), stock.get_parameter(f"{part}bias"))
            for part in parts
        )
        activation = _activation(stock) or NONE
        scale, kind = activation.scale, (dtype, in_bytes)
        self.heads, self.kept, self.dtype = stock.attn.num_heads, kept, dtype
        width = len(out[0])
        scales = torch.tensor([(width / self.heads) ** -0.5, 1, 1]).repeat_interleave(width)
        self.qkv = product(scales[:, None] * qkv[0], scales * qkv[1], NONE, *kind)
        self.out = product(*out, NONE, *kind)
        self.up = product(scale * up[0], scale * up[1], activation, *kind)
        self.down = product(down[0] / scale, down[1], NONE, *kind)

    def __call__(self, x: Tensor) -> Tensor:
        qkv = self.qkv(self.first_norm(x)).to(self.dtype)
        query, key, value = qkv.unflatten(2, (3, self.heads, -1)).unbind(2)
        x = self.out(attend(query[:, self.kept], key, value).flatten(2), x[:, self.kept])
        return self.down(self.up(self.second_norm(x)), x)


def _stack(
    stock: Sequence[Any], dtype: torch.dtype, in_bytes: bool, kept: slice = slice(None)
) -> Tower:
    blocks = [_Block(b, dtype, in_bytes, kept if b is stock[-1] else slice(None)) for b in stock]

    def run(x: Tensor) -> Tensor:
        for block in blocks:
            x = block(x)
        return x

    return lambda x: torch.cat([*map(run, x.split(max(1, TOKENS // x.shape[1])))])


def fast_images(visual: Any, dtype: torch.dtype, in_bytes: bool = False) -> Tower | None:
    """From pixels to embeddings, if the tower is a plain ViT of open_clip's or timm's."""
    trunk = getattr(visual, "trunk", visual)
    if type(trunk).__name__ != "VisionTransformer":
        return None
    stock = visual.transformer.resblocks if trunk is visual else trunk.blocks
    if not _are_plain(stock):
        return None
    if trunk is not visual:
        blocks = _stack(stock, dtype, in_bytes)

        def run(pixels: Tensor) -> Tensor:
            x = blocks(trunk.norm_pre(trunk._pos_embed(trunk.patch_embed(pixels))))
            return visual.head(trunk.forward_head(trunk.norm(x)))

        return run
    if visual.pool_type != "tok" or visual.attn_pool is not None or visual.proj is None:
        return None
    first = _stack(stock, dtype, in_bytes, slice(1))
    return lambda pixels: visual.ln_post(first(visual._embeds(pixels))[:, 0]) @ visual.proj


def fast_texts(model: Any) -> Tower | None:
    """From padded tokens to embeddings, if the tower is SigLIP's: unmasked, and pooled at its end."""
    text: Any = getattr(model, "text", None)
    if type(text).__name__ != "TextTransformer" or text.pool_type != "last":
        return None
    masked = text.attn_mask is not None or text.use_pad_mask or text.cls_emb is not None
    stock = text.transformer.resblocks
    if masked or not isinstance(text.text_projection, nn.Linear) or not _are_plain(stock):
        return None
    last = _stack(stock, torch.float32, False, slice(-1, None))
    return lambda tokens: text.text_projection(text.ln_final(last(text._embeds(tokens)[0])[:, 0]))
