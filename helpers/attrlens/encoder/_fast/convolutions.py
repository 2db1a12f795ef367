"""Convolutions for inference: in floating point on any device, and on bytes on x86.

On x86, a convolution, its skip connection and its ReLU are one oneDNN call on weights that are
packed once: the kernels that ``torch.compile`` would choose, with no compiler and no wait.
"""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights

from attrlens.tensors import has_onednn

_DEVIATIONS = 10  # above a channel's mean, where its byte reaches 255


class Filters(NamedTuple):
    """A convolution's weights and bias, and its padding, stride, dilation and groups."""

    weight: Tensor
    bias: Tensor
    geometry: tuple[Any, ...]

    def in_steps(self, step: Tensor) -> Filters:
        """The same filters, with each output channel counted in units of ``step``."""
        return Filters(self.weight / step[:, None, None, None], self.bias / step, self.geometry)


def fold(conv: nn.Conv2d, norm: Any) -> Filters:
    """A convolution and its batch norm as one."""
    weight, bias = fuse_conv_bn_weights(
        conv.weight, None, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
    )
    return Filters(weight, bias, (conv.padding, conv.stride, conv.dilation, conv.groups))


class Conv:
    """Filters applied in ``dtype``, then the skip connection, then a ReLU unless it is ``linear``."""

    def __init__(self, filters: Filters, dtype: torch.dtype, linear: bool = False) -> None:
        self.weight = filters.weight.to(dtype, memory_format=torch.channels_last)
        self.exact_bias, self.bias = filters.bias, filters.bias.to(dtype)
        self.fused = self.weight.is_cpu and has_onednn()
        self.geometry, self.linear = filters.geometry, linear
        self.packed: Tensor | None = None

    def __call__(self, x: Tensor, skip: Tensor | None = None) -> Tensor:
        x, skip = x.to(self.weight.dtype), None if skip is None else skip.to(self.weight.dtype)
        if not self.fused:
            y = F.conv2d(x, self.weight, self.bias, self.geometry[1], self.geometry[0])
            y = y if skip is None else y.add_(skip)
            return y if self.linear else y.relu_()
        ops = torch.ops.mkldnn
        if self.packed is None:
            self.packed = ops._reorder_convolution_weight(self.weight, *self.geometry, x.shape)
        last: tuple[Any, ...] = ("none" if self.linear else "relu", [], "")
        if skip is None:  # this form alone takes a float32 bias with any weights
            return ops._convolution_pointwise(
                x, self.packed, self.exact_bias, *self.geometry, *last
            )
        return ops._convolution_pointwise_.binary(
            skip, x, self.packed, self.bias, *self.geometry, "add", 1.0, *last
        )


class Levels(NamedTuple):
    """Per channel: what one step of its byte is worth, and its mean."""

    step: Tensor
    mean: Tensor


def levels(norm: Any) -> Levels:
    """The levels of a batch norm's output after a ReLU.

    A batch norm states its output's mean and deviation, so no images are needed to calibrate, and
    an image's embedding does not depend on the others in its batch.
    """
    centre, deviation = norm.bias, norm.weight.abs().clamp(min=1e-8)
    top = (centre + _DEVIATIONS * deviation).maximum(2 * deviation)
    z = centre / deviation
    density = (-z.square() / 2).exp() / (2 * torch.pi) ** 0.5
    return Levels(top / 255, centre * torch.special.ndtr(z) + deviation * density)


class ByteConv:
    """Filters rounded to bytes, applied to bytes with the levels ``given``, then a ReLU.

    The result is bytes, which stop at 255. With a skip connection, it is added to that instead.
    AVX2 clips a pair of products at 16 bits, which takes two neighbours five deviations high.
    """

    def __init__(self, filters: Filters, given: Levels) -> None:
        weight = filters.weight * given.step[:, None, None]
        self.scale = weight.abs().amax((1, 2, 3)).clamp(min=1e-20) / 126
        exact = (weight / self.scale[:, None, None, None]).flatten(2)
        # Rounding the running sum keeps each kernel's total, which is what smooth regions see.
        rounded = F.pad(exact.cumsum(2).round(), (1, 0)).diff(dim=2)
        lost = self.scale * ((exact - rounded).sum(2) @ (given.mean / given.step))
        self.weight, self.bias = rounded.view_as(weight).to(torch.int8), filters.bias + lost
        self.zero = torch.zeros(len(weight), dtype=torch.long)
        padding, stride, *rest = filters.geometry
        self.geometry = (stride, padding, *rest)
        self.packed: Tensor | None = None

    def __call__(self, x: Tensor, skip: Tensor | None = None) -> Tensor:
        ops = torch.ops.onednn
        if self.packed is None:
            self.packed = ops.qconv_prepack(
                self.weight, self.scale, 1.0, 0, *self.geometry, x.shape
            )
        operands = (x, 1.0, 0, self.packed, self.scale, self.zero)
        rest = (self.bias, *self.geometry, 1.0, 0)
        if skip is None:
            return ops.qconv_pointwise(*operands, *rest, None, "relu", [], "")
        return ops.qconv2d_pointwise.binary(
            *operands, skip, *rest, skip.dtype, 1.0, 0, "sum", 1.0, "relu", [], ""
        )
