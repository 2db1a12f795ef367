"""Remembering slow fits, so that a chapter run again takes seconds.

The key holds the arguments' content and the source of every module that the fit can reach, so a
change to the data or to a helper is never answered with an old result.
"""

import ast
import dataclasses
import functools
import hashlib
import inspect
import sys
import time
import typing
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import safetensors.torch
import torch

from attrlens.encoder.encoder import Encoder
from attrlens.encoder.store import Store
from attrlens.tensors import default_device

Result = TypeVar("Result")


@functools.cache
def _code(module: str) -> bytes:
    """The syntax trees of a module and of those that it imports from this package."""
    trees: dict[str, str] = {}
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) not in trees:
            trees[name] = ast.dump(ast.parse(inspect.getsource(sys.modules[name])))
            for value in vars(sys.modules[name]).values():
                home = (
                    value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", "")
                )
                waiting += [home] if str(home).startswith("attrlens.") else []
    return hashlib.sha256(repr(sorted(trees.items())).encode()).digest()


def _content(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield f"{value.dtype}{value.shape}{value.device.type}".encode()
        yield value.detach().cpu().contiguous().numpy()
    elif dataclasses.is_dataclass(value):
        for part in vars(value).values():
            yield from _content(part)
    elif isinstance(value, Encoder):
        yield f"{value.backbone} {value.device.type}".encode()
    else:
        yield f"{value!r},".encode()


def timed_fit(function: Callable[..., Result], *args: Any, **kwargs: Any) -> tuple[Result, float]:
    """Call a function that returns a dataclass of tensors, or recall that call.

    Also returns the seconds that the call took when it was really made.
    """
    if not function.__module__.startswith("attrlens."):  # a notebook's own code may have changed
        start = time.perf_counter()
        return function(*args, **kwargs), time.perf_counter() - start
    call = inspect.signature(function).bind(*args, **kwargs)
    call.apply_defaults()
    key = hashlib.sha256(
        _code(function.__module__) + f"{function.__name__}{torch.__version__}".encode()
    )
    for value in call.arguments.values():
        for part in _content(value):
            key.update(part)
    store = Store("fits")
    if store.missing([key.digest()]):
        start = time.perf_counter()
        fields = vars(function(*args, **kwargs))
        tensors = {name: t.cpu().contiguous() for name, t in fields.items() if t is not None}
        tensors["seconds"] = torch.tensor(time.perf_counter() - start)
        store.put([(key.digest(), safetensors.torch.save(tensors))])
    tensors = safetensors.torch.load(store.get([key.digest()])[key.digest()])
    seconds, kind = float(tensors.pop("seconds")), typing.get_type_hints(function)["return"]
    return kind(**{name: t.to(default_device()) for name, t in tensors.items()}), seconds
