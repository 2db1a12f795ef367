"""The device, and the one matrix product that everything heavy goes through."""

import functools
import os
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

ROWS = 4096  # images per step of any pass over a whole set, which bounds its memory


@functools.cache
def default_device() -> torch.device:
    """CUDA (this process's card under torchrun) or MPS when present, else the CPU."""
    if torch.cuda.is_available():
        return torch.device(
            "cuda", int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count()
        )
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


@functools.cache
def has_onednn() -> bool:
    """Whether oneDNN's x86 kernels can run here."""
    vectorised = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return vectorised and torch.backends.mkldnn.is_available()


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``input @ weight.T + bias``.

    Torch gives a float32 product on the CPU to MKL, which runs at half speed on AMD. The same
    product as a 1 x 1 convolution goes to oneDNN, which is at full speed on both makers' chips.
    """
    on_cpu = input.is_cpu and input.dtype == torch.float32 and has_onednn()
    if not on_cpu or input.numel() * len(weight) < 2**24:
        return F.linear(input, weight, bias)
    cells = input.reshape(1, 1, -1, input.shape[-1]).contiguous().permute(0, 3, 1, 2)
    product = F.conv2d(cells, weight[:, :, None, None], bias)
    return product.permute(0, 2, 3, 1).reshape(*input.shape[:-1], -1)


class FastLinear(TorchFunctionMode):
    """Within this context, a stock model's linear layers run through :func:`linear`."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return (linear if func is F.linear else func)(*args, **(kwargs or {}))
