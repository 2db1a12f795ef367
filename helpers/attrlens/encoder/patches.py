"""An embedding for each cell of a picture, from any image tower but CLIP's ResNet.

Each cell goes through the model's pool as if it were the only one. Attention over one cell is its
value and output projections, so this is the ResNet's recipe. A class token is pooled by the last
block's attention, so there the cell goes through that too.
"""

import math
from typing import Any

import torch.nn.functional as F
from torch import Tensor

GRID = 14  # cells along the side of a patch map


def has_cells(visual: Any) -> bool:
    """Whether the tower ends in a grid that its pool can take cell by cell."""
    if not hasattr(visual, "trunk"):
        return True
    channels_last = getattr(visual.trunk, "output_fmt", None) == "NHWC"
    return not (channels_last or hasattr(visual.head, "pool"))


def patch_grid(visual: Any, pixels: Tensor) -> Tensor:
    """Images x cells x channels, resampled to ``GRID`` cells a side."""
    cells = (_timm_cells if hasattr(visual, "trunk") else _vit_cells)(visual, pixels)
    grid = cells.unflatten(0, (len(pixels), math.isqrt(len(cells) // len(pixels)), -1))
    return F.interpolate(grid.permute(0, 3, 1, 2), GRID, mode="bilinear").flatten(2).mT


def _alone(tokens: Tensor) -> Tensor:
    return tokens.flatten(0, 1)[:, None]


def _vit_cells(visual: Any, pixels: Tensor) -> Tensor:
    *blocks, last = visual.transformer.resblocks
    x = visual._embeds(pixels)
    for block in blocks:
        x = block(x)
    if visual.pool_type == "tok" and visual.attn_pool is None:
        cells = last.attn(last.ln_1(_alone(x[:, 1:])))
    else:
        cells = _alone(last(x)[:, 1:])
    pooled, _ = visual._pool(cells.expand(-1, 2, -1))  # the cell stands in for the class token too
    return pooled if visual.proj is None else pooled @ visual.proj


def _timm_cells(visual: Any, pixels: Tensor) -> Tensor:
    trunk = visual.trunk
    prefix = getattr(trunk, "num_prefix_tokens", 0)
    if getattr(trunk, "global_pool", None) == "token":
        (x,) = trunk.forward_intermediates(
            pixels, [-2], stop_early=True, output_fmt="NLC", intermediates_only=True
        )
        last = trunk.blocks[-1]
        cells = trunk.norm(last.attn(last.norm1(_alone(x))))
    elif (x := trunk.forward_features(pixels)).dim() == 4:  # a convolutional network's map
        return visual.head(trunk.forward_head(x.flatten(2).mT.flatten(0, 1)[..., None, None]))
    else:
        cells = _alone(x[:, prefix:])
    return visual.head(trunk.forward_head(cells.expand(-1, prefix + 1, -1)))
