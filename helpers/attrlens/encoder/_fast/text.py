"""CLIP's text tower without the padding, and without repeating a shared prefix.

Attention is causal, so a token's state depends only on the tokens before it. Sorted texts form a
prefix tree; its nodes are laid side by side in rows, and a mask lets each see only its ancestors.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from attrlens.tensors import FastLinear

ROW = 128  # nodes in a row: wider shares more prefixes, but attention grows with its square


def can_pack(model: Any) -> bool:
    """Whether the model has CLIP's causal text tower, which pools at the end mark."""
    causal = getattr(model, "attn_mask", None) is not None
    return causal and getattr(model, "text_pool_type", None) == "argmax"


@dataclass(frozen=True)
class Packed:
    """Texts as rows of prefix-tree nodes."""

    tokens: Tensor  # rows x nodes
    positions: Tensor  # rows x nodes: each node's place in its text
    visible: Tensor  # rows x 1 x nodes x nodes: the attention mask
    ends: Tensor  # per text, the flat index of its end mark


def pack(texts: Sequence[Sequence[int]], device: torch.device) -> Packed:
    """Lay out tokenized texts. The more that neighbours in sorted order share, the fewer rows."""
    width = max(ROW, *map(len, texts))
    nodes: list[tuple[int, int, int]] = []  # token, position, parent's column
    ends = [0] * len(texts)
    path: list[int] = []  # the nodes of the text before
    for index in sorted(range(len(texts)), key=lambda i: list(texts[i])):
        text, shared = texts[index], 0
        while shared < min(len(path), len(text)) and nodes[path[shared]][0] == text[shared]:
            shared += 1
        if len(text) - shared > (room := -len(nodes) % width):
            nodes += [(0, 0, 0)] * room
            shared = 0
        del path[shared:]
        for position in range(shared, len(text)):
            nodes.append((text[position], position, path[-1] % width if path else 0))
            path.append(len(nodes) - 1)
        ends[index] = path[int(np.argmax(text))]  # the end mark has the largest id
    width = min(width, len(nodes))
    nodes += [(0, 0, 0)] * (-len(nodes) % width)
    tokens, positions, parents = torch.tensor(nodes).view(-1, width, 3).unbind(-1)

    visible = torch.zeros(len(tokens), width, width, dtype=torch.bool)
    ancestor = torch.arange(width).expand_as(tokens)
    for _ in range(max(map(len, texts))):
        visible.scatter_(2, ancestor[..., None], True)
        ancestor = parents.gather(1, ancestor)
    return Packed(
        *(t.to(device) for t in (tokens, positions, visible[:, None], torch.tensor(ends)))
    )


def encode_packed(model: Any, packed: Packed, context: Tensor | None = None) -> Tensor:
    """Text embeddings, not yet of unit length.

    ``context`` stands in for the word vectors that follow the start mark, as CoOp needs.
    """
    x = model.token_embedding(packed.tokens)
    if context is not None:
        learned = (packed.positions >= 1) & (packed.positions <= len(context))
        slots = torch.nn.functional.embedding((packed.positions - 1) * learned, context)
        x = torch.where(learned[..., None], slots, x)
    x = x + model.positional_embedding[packed.positions]
    *blocks, last = model.transformer.resblocks
    with FastLinear():
        for block in blocks:
            x = block(x, attn_mask=packed.visible)
        x = x + last.ls_1(last.attention(last.ln_1(x), attn_mask=packed.visible))
        x = x.flatten(0, 1)[packed.ends]  # only the end marks need the last MLP
        x = model.ln_final(x + last.ls_2(last.mlp(last.ln_2(x))))
        projection = model.text_projection
        return x @ projection if isinstance(projection, Tensor) else projection(x)
