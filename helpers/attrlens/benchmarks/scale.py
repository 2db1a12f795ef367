"""The methods on synthetic embeddings, up to the paper's size."""

import math
import multiprocessing
import re
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor

from attrlens.benchmarks.timing import Inputs, Row, timed
from attrlens.data.imageset import ImageSet
from attrlens.evaluation import evaluate
from attrlens.examples import Examples
from attrlens.methods.pursuit import Pursuit
from attrlens.methods.selectors import PROBE_BATCH, MeanSelector, ProbeSelector
from attrlens.methods.shift import attribute_shift
from attrlens.pool import Pool
from attrlens.tensors import ROWS, default_device

_PROBE_STEPS = 100  # every step of an epoch costs the same time and memory


def synthetic(count: int, classes: int, words: int) -> tuple[Tensor, Tensor, Pool]:
    """Noisy unit vectors around class centres, their classes, and a pool."""
    generator = torch.Generator().manual_seed(0)
    centres = torch.randn(classes, 1024, generator=generator)
    images, targets = torch.empty(count, 1024), torch.arange(count) % classes
    for rows, own in zip(images.split(ROWS), targets.split(ROWS), strict=True):
        rows.copy_(
            F.normalize(centres[own] + 2 * torch.randn(rows.shape, generator=generator), dim=1)
        )
    pool = F.normalize(torch.randn(words, 1024, generator=generator), dim=1)
    return images, targets, Pool([f"word {j}" for j in range(words)], pool.to(default_device()))


def pursuit_fits(inputs: Inputs) -> Iterator[Row]:
    for classes in (inputs.size(100), inputs.size(1000)):
        X, y, pool = synthetic(16 * classes, classes, 9000)
        seconds = timed(Pursuit(pool, truth=0).fit, X, y)[1]
        yield Row(f"pursuit, {classes:,} classes, 16 shots, 9,000 words", seconds)


def _peak_gigabytes() -> float:
    """This process's highest resident memory, on Linux. ``getrusage`` would count its parent's."""
    status = Path("/proc/self/status")
    found = re.findall(r"VmHWM:\s*(\d+)", status.read_text() if status.exists() else "")
    return int(found[0]) * 1024 / 1e9 if found else math.nan


def _at_size(count: int) -> list[Row]:
    X, y, pool = synthetic(count, 1000, 14_000)
    files = ImageSet("synthetic", pd.DataFrame({"path": range(count), "group": range(count)}))
    examples = Examples(X, y.numpy(), {str(c): str(c) for c in range(1000)}, files)
    mean, selecting = timed(MeanSelector(pool).fit, X, y)
    epoch = math.ceil(count / PROBE_BATCH)
    probe, probing = timed(ProbeSelector(pool, steps=min(epoch, _PROBE_STEPS)).fit, X, y)
    seconds = {
        "mean selection": selecting,
        "probe epoch": probing * epoch / len(probe.losses_),
        "shift": timed(attribute_shift, *X.chunk(2), pool)[1],
        "evaluation": timed(evaluate, mean, examples)[1],
    }
    peak = f"all four peak at {_peak_gigabytes():.1f} GB"
    scaled = f"; scaled up from {len(probe.losses_)} steps" * (len(probe.losses_) < epoch)
    return [
        Row(f"{work}, {count:,} images", time, note=peak + scaled * ("probe" in work))
        for work, time in seconds.items()
    ]


def paper_size(inputs: Inputs) -> Iterator[Row]:
    """1,000 classes and 14,000 words, at the classroom's size, ten times it, and the paper's."""
    for count in (10_000, 100_000) if inputs.small else (10_000, 100_000, 1_281_167):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            yield from fresh.submit(_at_size, count).result()
