"""CLIP's ResNet image tower, rearranged for inference. It computes what the stock one does."""

from typing import Any

import torch
from torch import Tensor

from attrlens.encoder._fast.convolutions import ByteConv, Conv, Filters, fold, levels
from attrlens.tensors import linear


def _three_filters(stock: Any) -> list[Filters]:
    return [fold(getattr(stock, f"conv{i}"), getattr(stock, f"bn{i}")) for i in (1, 2, 3)]


class _Block:
    """A bottleneck: three convolutions beside a skip connection. It reads its input in ``entry``."""

    def __init__(self, stock: Any, entry: torch.dtype, dtype: torch.dtype) -> None:
        self.pool, down = stock.avgpool, stock.downsample
        self.down = None if down is None else Conv(fold(down[1], down[2]), entry, linear=True)
        self.convs = list(map(Conv, _three_filters(stock), (entry, dtype, dtype), strict=True))

    def skip(self, x: Tensor) -> Tensor:
        return x if self.down is None else self.down(self.pool(x))

    def __call__(self, x: Tensor) -> Tensor:
        first, second, third = self.convs
        return third(self.pool(second(first(x))), self.skip(x))


class _ByteBlock:
    """A bottleneck whose narrow inside is bytes. The skip connection has too wide a range for them.

    An image that overflows a byte, as a halftone does, takes the plain block instead.
    """

    def __init__(self, stock: Any, dtype: torch.dtype) -> None:
        self.plain = _Block(stock, dtype, dtype)
        first, second, third = _three_filters(stock)
        after_first, after_second = levels(stock.bn1), levels(stock.bn2)
        first = first.in_steps(after_first.step)
        self.first = Conv(first._replace(bias=first.bias + 0.5), dtype)  # a cast rounds down
        self.second = ByteConv(second.in_steps(after_second.step), after_first)
        self.third = ByteConv(third, after_second)

    def __call__(self, x: Tensor) -> Tensor:
        wide = self.first(x).int()  # and then to bytes: three times quicker than a direct cast
        y = self.second(wide.byte())
        overflows = (_highest(wide) > 255) | (_highest(y) == 255)
        redone = self.plain(x[overflows]) if overflows.any() else None
        if self.plain.down is not None:
            y = self.plain.pool(y.float()).round_().int().byte()
        out = self.third(y, self.plain.skip(x))
        if redone is not None:
            out[overflows] = redone
        return out


def _highest(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1).flatten(1).amax(1)


def _through(layers: list[Any], x: Tensor) -> Tensor:
    for layer in layers:
        x = layer(x)
    return x


class FastResNet:
    """The tower of ``visual``, with its convolutions in ``dtype`` and its pool in float32.

    Four early convolutions magnify rounding errors in flat regions, such as a drawing's paper, so
    they never run in bfloat16. ``in_bytes`` applies to the last three stages.
    """

    def __init__(self, visual: Any, dtype: torch.dtype, in_bytes: bool = False) -> None:
        self.pool = visual.attnpool
        careful = torch.float32 if dtype == torch.bfloat16 else dtype
        first, *others = visual.layer1
        later = (*visual.layer2, *visual.layer3, *visual.layer4)
        layers = [
            *map(Conv, _three_filters(visual), (careful, careful, dtype), strict=True),
            lambda x: visual.avgpool(x.to(careful)),
            _Block(first, careful, dtype),
            *(_Block(block, dtype, dtype) for block in others),
            *(_ByteBlock(b, dtype) if in_bytes else _Block(b, dtype, dtype) for b in later),
        ]
        small = len(visual.layer3) + len(visual.layer4) - 1  # the blocks that read 14 x 14 or less
        self.large, self.small = layers[:-small], layers[-small:]

    def _cells(self, pixels: Tensor) -> Tensor:
        """The last feature map, as images x cells x channels.

        A CPU takes the large maps two images at a time, so that they stay in its cache.
        """
        x = pixels.contiguous(memory_format=torch.channels_last)
        x = torch.cat([_through(self.large, part) for part in x.split(2 if x.is_cpu else len(x))])
        return _through(self.small, x).permute(0, 2, 3, 1).flatten(1, 2).float()

    def __call__(self, pixels: Tensor) -> Tensor:
        """One embedding per image.

        Only the mean token's query is ever used. So the key projection is applied to that query
        and the value projection to the attended sum, instead of both to every cell.
        """
        pool, cells = self.pool, self._cells(pixels)
        tokens = torch.cat([cells.mean(1, keepdim=True), cells], 1) + pool.positional_embedding
        heads = (pool.num_heads, -1)
        query = linear(tokens[:, 0], pool.q_proj.weight, pool.q_proj.bias).unflatten(1, heads)
        probe = torch.einsum("nhd,hdc->nhc", query, pool.k_proj.weight.unflatten(0, heads))
        attention = (probe @ tokens.mT * query.shape[-1] ** -0.5).softmax(-1)
        value = torch.einsum(
            "nhc,hdc->nhd", attention @ tokens, pool.v_proj.weight.unflatten(0, heads)
        )
        return linear(value.flatten(1) + pool.v_proj.bias, pool.c_proj.weight, pool.c_proj.bias)

    def patches(self, pixels: Tensor) -> Tensor:
        """One embedding per cell: the pool's value and output projections, with no attention."""
        value = linear(self._cells(pixels), self.pool.v_proj.weight, self.pool.v_proj.bias)
        return linear(value, self.pool.c_proj.weight, self.pool.c_proj.bias)
