"""CLIP's ResNet image tower, rearranged for inference. It computes what the stock one does."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights

from attrlens.tensors import has_onednn, linear


class _Conv:
    """A convolution with its batch norm folded in, then the skip connection and the ReLU.

    On x86 the three are one oneDNN call on weights packed once: the kernels that
    ``torch.compile`` would choose, with no compiler and no wait.
    """

    def __init__(self, conv: nn.Conv2d, norm: Any, like: Tensor, relu: bool = True) -> None:
        weight, bias = fuse_conv_bn_weights(
            conv.weight, None, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        )
        self.weight = weight.to(like).contiguous(memory_format=torch.channels_last)
        self.exact_bias, self.bias, self.relu = bias, bias.to(like), relu
        self.geometry: tuple[Any, ...] = (conv.padding, conv.stride, conv.dilation, conv.groups)
        self.fused = like.is_cpu and has_onednn()
        self.packed: Tensor | None = None

    def __call__(self, x: Tensor, skip: Tensor | None = None) -> Tensor:
        if not self.fused:
            y = F.conv2d(x, self.weight, self.bias, self.geometry[1], self.geometry[0])
            y = y if skip is None else y.add_(skip)
            return y.relu_() if self.relu else y
        ops = torch.ops.mkldnn
        if self.packed is None:
            self.packed = ops._reorder_convolution_weight(self.weight, *self.geometry, x.shape)
        conv = (x, self.packed, self.bias, *self.geometry)
        if skip is None:
            return ops._convolution_pointwise(*conv, "relu" if self.relu else "none", [], "")
        return ops._convolution_pointwise_.binary(skip, *conv, "add", 1.0, "relu", [], "")


class _Block:
    def __init__(self, stock: Any, like: Tensor) -> None:
        self.convs = _three_convs(stock, like)
        self.pool = stock.avgpool
        down = stock.downsample
        self.down = None if down is None else _Conv(down[1], down[2], like, relu=False)
        if self.down is not None:  # the two biases are added, so one can undo the other's rounding
            lost = self.down.exact_bias - self.down.bias
            self.convs[2].bias = (self.convs[2].exact_bias + lost).to(like)

    def __call__(self, x: Tensor) -> Tensor:
        first, second, third = self.convs
        y = self.pool(second(first(x)))
        return third(y, x if self.down is None else self.down(self.pool(x)))


def _three_convs(stock: Any, like: Tensor) -> list[_Conv]:
    return [_Conv(getattr(stock, f"conv{i}"), getattr(stock, f"bn{i}"), like) for i in (1, 2, 3)]


class FastResNet:
    """The tower of ``visual``, with its convolutions in ``dtype`` and its pool in float32."""

    def __init__(self, visual: Any, dtype: torch.dtype) -> None:
        self.pool, self.dtype = visual.attnpool, dtype
        like = visual.conv1.weight.to(dtype)
        stages = (visual.layer1, visual.layer2, visual.layer3, visual.layer4)
        blocks = [_Block(block, like) for stage in stages for block in stage]
        self.layers = [*_three_convs(visual, like), visual.avgpool, *blocks]

    def _cells(self, pixels: Tensor) -> Tensor:
        """The last feature map, as images x cells x channels."""
        x = pixels.to(self.dtype).contiguous(memory_format=torch.channels_last)
        for layer in self.layers:
            x = layer(x)
        return x.permute(0, 2, 3, 1).flatten(1, 2).float()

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
