"""The device, and the one matrix product that everything heavy goes through."""

import functools
import os
import re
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


def _limit() -> str:
    """The newest instruction set that the user lets oneDNN use, or nothing."""
    return os.environ.get("ONEDNN_MAX_CPU_ISA", os.environ.get("DNNL_MAX_CPU_ISA", "")).upper()


def has_avx512() -> bool:
    """Whether oneDNN computes with AVX-512 here."""
    wide = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return has_onednn() and wide and not re.fullmatch("SSE41|AVX|AVX2.*", _limit())


def has_bfloat16() -> bool:
    """Whether oneDNN computes natively in bfloat16 here."""
    native = any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))
    return has_avx512() and native and _limit() not in ("AVX512_CORE", "AVX512_CORE_VNNI")


def keep_scratch_memory() -> None:
    """Let a model's layers reuse each other's memory, instead of asking for new pages each time.

    glibc keeps freed memory up to twice the largest block, of 32 MB at most, that it has seen freed:
    see ``M_MMAP_THRESHOLD`` in ``man mallopt``. This saves a quarter of the time on texts.
    """
    torch.empty(31 * 2**20, dtype=torch.uint8)


class _OneDnnLinear(torch.autograd.Function):
    """oneDNN's matrix product, with the gradient that torch does not give it."""

    @staticmethod
    def forward(ctx: Any, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(input, weight)
        # It reads a matrix by rows or by columns, but crawls over any other layout.
        weight = weight if weight.T.is_contiguous() else weight.contiguous()
        bias = None if bias is None else bias.contiguous()
        return torch.ops.mkldnn._linear_pointwise(input.contiguous(), weight, bias, "none", [], "")

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (input, weight), wanted = ctx.saved_tensors, ctx.needs_input_grad
        rows = grad.reshape(-1, len(weight))
        return (
            linear(grad, weight.T) if wanted[0] else None,
            linear(rows.T, input.reshape(len(rows), -1).T) if wanted[1] else None,
            rows.sum(0) if wanted[2] else None,
        )


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``input @ weight.T + bias``.

    Torch gives a float32 product on the CPU to MKL, which is the quicker with AVX2, but does not
    use AVX-512 on AMD's chips. oneDNN does.
    """
    large = input.is_cpu and input.dtype == torch.float32 and input.numel() * len(weight) >= 2**24
    if not large or not has_avx512() or torch.is_autocast_enabled("cpu"):
        return F.linear(input, weight, bias)
    return _OneDnnLinear.apply(input, weight, bias)


def products_with(vectors: Tensor, words: Tensor, chosen: Tensor) -> Tensor:
    """Each vector's products with its own ``chosen`` rows of ``words``.

    A CPU multiplies by some fifty rows in the time that it takes to fetch one.
    """
    if not vectors.is_cpu or len(words) < 50 * chosen.shape[1]:
        return linear(vectors, words).gather(1, chosen)
    products, own = vectors.new_empty(chosen.shape), words[chosen[0]]
    for vector, rows, out in zip(vectors, chosen, products, strict=True):
        torch.mv(torch.index_select(words, 0, rows, out=own), vector, out=out)
    return products


class FastLinear(TorchFunctionMode):
    """Within this context, a stock model's linear layers run through :func:`linear`."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return (linear if func is F.linear else func)(*args, **(kwargs or {}))
