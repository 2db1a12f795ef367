"""Files to embeddings on a CPU, against the same weights in OpenVINO and in ONNX Runtime."""

import importlib.util
import logging
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from attrlens.benchmarks.encoding import Files, stock_images, uncached
from attrlens.benchmarks.timing import Inputs, Row, in_turns
from attrlens.encoder.encoder import Encoder
from attrlens.errors import AttrlensError
from attrlens.tensors import has_bfloat16

MODELS = {  # and how many images each is timed on
    "RN50": 64,
    "ViT-B/32": 64,
    "ViT-B/16": 16,
    "hf-hub:timm/ViT-B-16-SigLIP2": 16,
    "ViT-L/14": 8,
}
type Forward = Callable[[np.ndarray], np.ndarray]
type Runtime = Callable[[int, int], Forward]  # from a number of workers and a batch size
type Work = Callable[[list[str]], Tensor]


def _example(visual: Any, batch: int) -> Tensor:
    side = int(np.max(visual.preprocess_cfg["size"]))
    return torch.zeros(batch, 3, side, side)


def _exported(visual: Any) -> torch.export.ExportedProgram:
    """The tower's graph, for batches of any size."""
    shapes = ({0: torch.export.Dim("batch")},)
    return torch.export.export(visual, (_example(visual, 2),), dynamic_shapes=shapes)


def openvino(visual: Any, precision: str = "f32") -> Runtime:
    """The tower in OpenVINO, with a stream for each worker."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # or it reports its use
    import openvino as ov

    with warnings.catch_warnings(action="ignore"):
        model = ov.convert_model(_exported(visual), share_weights=False)

    def start(workers: int, batch: int) -> Forward:
        model.reshape(list(_example(visual, batch).shape))
        settings = {"NUM_STREAMS": workers, "INFERENCE_NUM_THREADS": torch.get_num_threads()}
        compiled = ov.compile_model(
            model, "CPU", settings | {"INFERENCE_PRECISION_HINT": precision}
        )

        def forward(pixels: np.ndarray) -> np.ndarray:
            request = compiled.create_infer_request()
            request.start_async(pixels, share_inputs=True)
            request.wait()
            return request.get_output_tensor().data.copy()

        return forward

    return start


def onnx_runtime(visual: Any, folder: Path) -> Runtime:
    """The tower in ONNX Runtime, with the cores shared out among the workers."""
    import onnxruntime as ort

    ort.disable_telemetry_events()
    for name in ("onnxscript", "torch.onnx"):
        logging.getLogger(name).setLevel(logging.ERROR)
    path, shapes = folder / "tower.onnx", ({0: torch.export.Dim("batch")},)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            visual, (_example(visual, 2),), path, dynamic_shapes=shapes, verbose=False
        )

    def start(workers: int, batch: int) -> Forward:
        options = ort.SessionOptions()
        options.intra_op_num_threads = max(1, torch.get_num_threads() // workers)
        options.add_free_dimension_override_by_name("batch", batch)
        session = ort.InferenceSession(path, options, ["CPUExecutionProvider"])
        return lambda pixels: session.run(None, {session.get_inputs()[0].name: pixels})[0]

    return start


def _embed(
    encoder: Encoder, forward: Forward, workers: int, batch: int, paths: list[str]
) -> Tensor:
    """Each worker decodes a batch with the stock transform, and runs it."""
    files = Files(paths, encoder)

    def one(start: int) -> np.ndarray:
        return forward(np.stack([files[(start + i) % len(files)] for i in range(batch)]))

    with ThreadPoolExecutor(workers) as pool:
        rows = np.concatenate(list(pool.map(one, range(0, len(paths), batch))))
    return F.normalize(torch.from_numpy(rows[: len(paths)]), dim=1)


def at_its_best(encoder: Encoder, runtime: Runtime, paths: list[str]) -> Work:
    """The quickest of three settings: a worker a core with batches of 1 or 4, or one with 8."""
    cores, works = torch.get_num_threads(), []
    for workers, batch in ((cores, 1), (cores, 4), (1, 8)):
        works.append(partial(_embed, encoder, runtime(workers, batch), workers, batch))
    seconds = [median for _, median in in_turns(works, paths[: max(8, 4 * cores)])]
    return works[np.argmin(seconds)]


def compare(backbone: str, paths: list[str]) -> Iterator[Row]:
    """Both of our precisions against each peer, in the same turns."""
    exact, fast = (Encoder(backbone, precision, "cpu") for precision in ("exact", "fast"))
    visual = exact.model.visual
    with tempfile.TemporaryDirectory() as folder:
        runtimes = {
            "OpenVINO, float32": openvino(visual),
            "ONNX Runtime, float32": onnx_runtime(visual, Path(folder)),
        }
        if has_bfloat16():
            runtimes["OpenVINO, bfloat16"] = openvino(visual, "bf16")
        works = {name: at_its_best(exact, runtime, paths) for name, runtime in runtimes.items()}
    works["stock, float32"] = partial(stock_images, exact, batch=8)
    ours: dict[str, Work] = {"exact": partial(uncached, exact), "fast": partial(uncached, fast)}
    for work in (works["stock, float32"], *ours.values()):
        work(paths[:2])
    found = dict(zip(works | ours, in_turns([*(works | ours).values()], paths), strict=True))
    for precision in ours:
        rows, seconds = found[precision]
        for name in works:
            if precision == "fast" or "float32" in name:
                agreement = float((rows * found[name][0]).sum(1).mean())
                work_done = f"{len(paths)} images, {backbone.split('timm/')[-1]} {precision}"
                yield Row(work_done, seconds, name, found[name][1], agreement)


def other_runtimes(inputs: Inputs) -> Iterator[Row]:
    if not all(map(importlib.util.find_spec, ("openvino", "onnxruntime", "onnxscript"))):
        raise AttrlensError('This benchmark needs the peers: pip install ".[peers]"')
    for backbone, count in MODELS.items():
        batch = 4 * max(2, torch.get_num_threads())  # so that no peer has a part of one left over
        wanted = -(-inputs.size(count) // batch) * batch
        yield from compare(backbone, inputs._replace(small=False).sample(inputs.paths, wanted))
