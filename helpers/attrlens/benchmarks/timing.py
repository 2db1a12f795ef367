"""What the benchmarks share: their inputs, their rows, a clock and an empty cache."""

import math
import os
import random
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import torch

from attrlens.tensors import default_device


class Inputs(NamedTuple):
    """The image files to time, and whether to use inputs a tenth of the size."""

    paths: list[str]
    small: bool

    def size(self, full: int) -> int:
        """How many items a benchmark of this full size should use."""
        return max(2, full // 10) if self.small else full

    def sample[Value](self, items: Sequence[Value], full: int) -> list[Value]:
        """A fixed random sample of that many items."""
        return random.Random(0).sample(items, min(len(items), self.size(full)))

    def images(self, full: int) -> list[str]:
        """A sample of the image files. A GPU gets thirty times as many, or it would barely start."""
        return self.sample(self.paths, full if default_device().type == "cpu" else 30 * full)


class Row(NamedTuple):
    """One measurement. ``agreement`` is a cosine with the peer's embeddings."""

    work: str
    seconds: float
    peer: str = ""
    peer_seconds: float = math.nan
    agreement: float = math.nan
    note: str = ""


def timed[Value](work: Callable[..., Value], *args: Any) -> tuple[Value, float]:
    """A call's result, and its seconds."""
    start = time.perf_counter()
    result = work(*args)
    if torch.accelerator.is_available():  # a GPU may still be at work
        torch.accelerator.synchronize()
    return result, time.perf_counter() - start


def in_turns[Value](works: Sequence[Callable[..., Value]], *args: Any) -> list[tuple[Value, float]]:
    """Each work's result and its median seconds. They take three turns, so that drift hits all alike."""
    turns = [[timed(work, *args) for work in works] for _ in range(3)]
    return [sorted(own, key=lambda turn: turn[1])[1] for own in zip(*turns, strict=True)]


@contextmanager
def empty_cache() -> Iterator[Path]:
    """A scratch folder, with the cache inside it for as long as the block runs."""
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, ATTRLENS_CACHE=f"{folder}/cache"),
    ):
        yield Path(folder)
