"""A transformer's linear layers on x86, each with the activation or skip connection that follows it."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from attrlens.tensors import has_avx512, has_bfloat16

_HADAMARD = reduce(torch.kron, [torch.tensor([[1.0, 1.0], [1.0, -1.0]])] * 4) / 4
MIXED = len(_HADAMARD)  # channels that a byte product mixes before it rounds them
TOKENS = 800  # in one call: with more, what lies between two products leaves the CPU's cache


class Activation(NamedTuple):
    """oneDNN's name for a function, torch's form of it, and what its input is scaled by."""

    name: str
    variant: str
    function: Callable[[Tensor], Tensor]
    scale: float = 1.0


NONE = Activation("none", "", lambda x: x)
ACTIVATIONS = (
    Activation("gelu", "none", F.gelu),
    Activation(
        "gelu", "tanh", lambda x: x * (x * x).mul_(0.0713548).add_(1.595769).mul_(x).sigmoid_()
    ),
    Activation("swish", "", lambda x: F.silu(x, inplace=True), 1.702),  # QuickGELU, stretched
)


class Product(Protocol):
    """``activation(x @ weight.T + bias)``, or with a float32 ``skip``, the sum of the two."""

    def __call__(self, x: Tensor, skip: Tensor | None = None) -> Tensor: ...


class Plain:
    """Torch's own product, which is the quickest in float32 on AVX2."""

    def __init__(self, weight: Tensor, bias: Tensor, activation: Activation = NONE) -> None:
        self.weight, self.bias, self.activation = weight, bias, activation

    def _product(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight, self.bias)

    def __call__(self, x: Tensor, skip: Tensor | None = None) -> Tensor:
        y = self.activation.function(self._product(x))
        return y if skip is None else y.add_(skip)


class Fused:
    """One oneDNN call, on weights that are packed once in ``dtype``."""

    def __init__(
        self, weight: Tensor, bias: Tensor, activation: Activation, dtype: torch.dtype
    ) -> None:
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight.to(dtype), TOKENS)
        self.bias = bias.to(dtype)
        self.after: tuple[str, list[float], str] = (activation.name, [], activation.variant)

    def __call__(self, x: Tensor, skip: Tensor | None = None) -> Tensor:
        x, product = x.to(self.bias.dtype).contiguous(), torch.ops.mkldnn._linear_pointwise
        if skip is not None and skip.dtype == x.dtype:
            return product.binary(x, skip.contiguous(), self.weight, self.bias, "add")
        y = product(x, self.weight, self.bias, *self.after)
        return y if skip is None else skip + y


def _rotated(x: Tensor) -> Tensor:
    groups = x.float().reshape(-1, MIXED).contiguous()
    return torch.ops.mkldnn._linear_pointwise(groups, _HADAMARD, None, "none", [], "").view(x.shape)


class InBytes(Plain):
    """A product of integers. Each token has its own scale, so nothing is calibrated.

    A few channels are far larger than the rest, and would use up a byte's range. So the input and
    the weights are first turned by one rotation, which spreads each channel over ``MIXED`` and leaves
    the product as it was. On an older CPU weights get 7 bits: it adds pairs of products in 16.
    """

    def __init__(self, weight: Tensor, bias: Tensor, activation: Activation = NONE) -> None:
        weight = _rotated(weight)
        self.scale = weight.abs().amax(1).clamp(min=1e-20) / (127 if has_bfloat16() else 63)
        rounded = (weight / self.scale[:, None]).round().to(torch.int8)
        packed = torch.ops.onednn.qlinear_prepack(rounded, [TOKENS, weight.shape[1]])
        self.zero = torch.zeros(len(weight), dtype=torch.long)
        self.middle = torch.full(weight.shape[1:], 128.5)
        super().__init__(packed, bias, activation)

    def _product(self, x: Tensor) -> Tensor:
        x = _rotated(x)
        step = x.amax(-1, True).maximum(-x.amin(-1, True)).clamp_(min=1e-20).div_(127)
        # A cast rounds down, and is three times quicker by way of 16 bits.
        levels = torch.addcmul(self.middle, x, 1 / step, out=x).short().byte()
        operands = (levels, 1.0, 128, self.weight, self.scale, self.zero, None)
        y = torch.ops.onednn.qlinear_pointwise(*operands, 1.0, 0, torch.float32, "none", [], "")
        return torch.addcmul(self.bias, y, step, out=y)


def product(
    weight: Tensor, bias: Tensor, activation: Activation, dtype: torch.dtype, in_bytes: bool
) -> Product:
    """The quickest kind here. With AMX, bfloat16 leaves bytes too little to save."""
    if (
        in_bytes
        and not (has_bfloat16() and torch.cpu.get_capabilities().get("amx_bf16"))
        and weight.shape[1] % MIXED == 0
    ):
        return InBytes(weight, bias, activation)
    if dtype == torch.float32 and not has_avx512():
        return Plain(weight, bias, activation)
    return Fused(weight, bias, activation, dtype)
