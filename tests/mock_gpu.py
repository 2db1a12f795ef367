"""A device that computes on the CPU, but is as strict as a GPU about where each tensor lives.

Like CUDA, it refuses to mix with CPU tensors or to become a NumPy array. Like MPS, it has no
float64. It says nothing of a real GPU's kernels or speed.

``PYTHONPATH=tests pytest -p mock_gpu`` makes it attrlens's default device.
"""

from functools import partial

import torch
from torch.utils import backend_registration
from torch.utils._pytree import tree_leaves, tree_map

from attrlens import tensors

aten = torch.ops.aten
backend_registration._setup_privateuseone_for_python_backend("mock")
torch.mock.get_amp_supported_dtype = lambda: [torch.float16]
DEVICE = torch.device("mock", 0)
INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
PRODUCTS = (aten.convolution, aten.mm, aten.addmm, aten.bmm)
MAKERS = (aten.empty.memory_format, aten.empty_strided.default, aten.eye.default)
MAKERS += (aten.arange.default, aten.arange.start, aten.arange.start_step)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        if held.dtype == torch.float64:
            raise TypeError("the device has no float64")
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        self = cls._make_wrapper_subclass(
            cls, held.shape, dtype=held.dtype, device=DEVICE, **layout
        )
        self.held = held
        return self

    def __repr__(self):
        return f"OnDevice({self.held})"

    def __format__(self, spec):
        return format(self.held, spec)

    def tolist(self):
        return self.held.tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return run(operation, *args, **(kwargs or {}))


def run(operation, *args, **kwargs):
    # A GPU takes numbers from the CPU, and the indices of its own tensors.
    checked = (args[0], args[2:]) if operation.overloadpacket in INDEXING else (args, kwargs)
    on_cpu = [t for t in tree_leaves(checked) if type(t) is torch.Tensor and t.dim()]
    if on_cpu and operation is not aten.copy_.default:
        raise RuntimeError(f"{operation} got tensors on both the device and the CPU")
    stays = torch.device(kwargs.get("device") or DEVICE).type == DEVICE.type
    if "device" in kwargs:
        kwargs["device"] = "cpu"
    held, named = tree_map(lambda t: t.held if isinstance(t, OnDevice) else t, (args, kwargs))
    if operation.overloadpacket in PRODUCTS and held[0].dtype == torch.float16:
        result = summed_in_float32(operation, held, named)
    else:
        result = operation(*held, **named)
    if operation._schema.is_mutable:
        return kwargs.get("out", None if result is None else args[0])
    return tree_map(lambda t: OnDevice(t) if stays and torch.is_tensor(t) else t, result)


def summed_in_float32(operation, args, kwargs):
    """As a GPU does it. Most CPUs only emulate float16, which would take minutes."""
    if any(torch.is_tensor(t) and t.dtype != torch.float16 for t in args):
        raise RuntimeError(f"{operation} got tensors of different types")
    return operation(*(t.float() if torch.is_tensor(t) else t for t in args), **kwargs).half()


def copy_from(source, target, non_blocking=False):
    target.held.copy_(source)
    return target


library = torch.library.Library("aten", "IMPL", "PrivateUse1")
for maker in MAKERS:
    library.impl(maker, partial(run, maker))
library.impl(aten._copy_from.default, copy_from)
no_autocast = torch.library.Library("_", "IMPL", "AutocastPrivateUse1")
no_autocast.fallback(torch.library.fallthrough_kernel)
tensors.default_device = lambda: DEVICE
