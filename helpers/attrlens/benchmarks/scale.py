"""The methods on synthetic embeddings, up to the paper's size."""

import math
import multiprocessing
import re
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from attrlens.benchmarks.timing import Inputs, Row, timed
from attrlens.methods.pursuit import pursuit
from attrlens.methods.scoring import evaluate
from attrlens.methods.selection import PROBE_BATCH, fit_probe, mean_weights, top_k
from attrlens.methods.shift import attribute_shift
from attrlens.tensors import ROWS, default_device

_PROBE_STEPS = 100  # every step of an epoch costs the same time and memory


def synthetic(count: int, classes: int, words: int) -> tuple[Tensor, Tensor, Tensor]:
    """Noisy unit vectors around class centres, their classes, and a pool."""
    generator = torch.Generator().manual_seed(0)
    centres = torch.randn(classes, 1024, generator=generator)
    images, targets = torch.empty(count, 1024), torch.arange(count) % classes
    for rows, own in zip(images.split(ROWS), targets.split(ROWS), strict=True):
        rows.copy_(
            F.normalize(centres[own] + 2 * torch.randn(rows.shape, generator=generator), dim=1)
        )
    pool = F.normalize(torch.randn(words, 1024, generator=generator), dim=1)
    return images, targets, pool.to(default_device())


def pursuit_fits(inputs: Inputs) -> Iterator[Row]:
    for classes in (inputs.size(100), inputs.size(1000)):
        seconds = timed(pursuit, *synthetic(16 * classes, classes, 9000))[1]
        yield Row(f"pursuit, {classes:,} classes, 16 shots, 9,000 words", seconds)


def _peak_gigabytes() -> float:
    """This process's highest resident memory, on Linux. ``getrusage`` would count its parent's."""
    status = Path("/proc/self/status")
    found = re.findall(r"VmHWM:\s*(\d+)", status.read_text() if status.exists() else "")
    return int(found[0]) * 1024 / 1e9 if found else math.nan


def _at_size(count: int) -> list[Row]:
    images, targets, words = synthetic(count, 1000, 14_000)
    selection, selecting = timed(lambda: top_k(mean_weights(images, targets, words)))
    epoch = math.ceil(count / PROBE_BATCH)
    probe, probing = timed(fit_probe, images, targets, words, min(epoch, _PROBE_STEPS))
    seconds = {
        "mean selection": selecting,
        "probe epoch": probing * epoch / len(probe.losses),
        "shift": timed(attribute_shift, *images.chunk(2), words, list(map(str, range(len(words)))))[
            1
        ],
        "evaluation": timed(evaluate, selection.scorer(words), images, targets)[1],
    }
    peak = f"all four peak at {_peak_gigabytes():.1f} GB"
    scaled = f"; scaled up from {len(probe.losses)} steps" * (len(probe.losses) < epoch)
    return [
        Row(f"{work}, {count:,} images", time, note=peak + scaled * ("probe" in work))
        for work, time in seconds.items()
    ]


def paper_size(inputs: Inputs) -> Iterator[Row]:
    """1,000 classes and 14,000 words, at the classroom's size, ten times it, and the paper's."""
    for count in (10_000, 100_000) if inputs.small else (10_000, 100_000, 1_281_167):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            yield from fresh.submit(_at_size, count).result()
