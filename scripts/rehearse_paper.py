"""Rehearse the paper profile on generated images, so that a real run does not crash after an hour.

    python scripts/rehearse_paper.py SCRATCH [CHAPTER ...]

It writes noise images in each publisher's layout, a tenth as many as the real sets have, and runs the
chapters on them. Every model is a tiny one with random weights and RN50's 1,024 dimensions, and every
training loop is cut to a few steps. So it finds crashes and measures memory, and its figures mean
nothing. It needs the classroom pack in ATTRLENS_DATA, for the vocabularies and the boxes.
"""

import itertools
import json
import multiprocessing
import os
import resource
import runpy
import sys
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import open_clip
import torch
from PIL import Image

from attrlens import book
from attrlens.data.manifests import data_file, manifests
from attrlens.data.names import imagenet_names, imagenet_subset
from attrlens.data.profiles import read_profile
from attrlens.methods.base import batches
from attrlens.paths import BOOK, data_dir
from attrlens.site import notebooks

FRUIT = (
    "apple,banana,beetroot,bell pepper,cabbage,capsicum,carrot,cauliflower,chilli pepper,corn,"
    "cucumber,eggplant,garlic,ginger,grapes,jalepeno,kiwi,lemon,lettuce,mango,onion,orange,paprika,"
    "pear,peas,pineapple,pomegranate,potato,raddish,soy beans,spinach,sweetcorn,sweetpotato,tomato,"
    "turnip,watermelon"
)
MATERIALS = "fabric,foliage,glass,leather,metal,paper,plastic,stone,water,wood"
TOY = 100  # a problem this small is a chapter's check by hand, which runs in full
FEWER = {"draws": 1, "shots": [1, 4, 16], "coop_shots": [1, 16], "named_k": [5]}


def paint(folder: Path, classes: Iterable[str], count: int) -> list[str]:
    """Noisy copies of one pattern for each class. Returns their paths from ``folder``."""
    noise, written = np.random.default_rng(list(str(folder).encode())), []
    for number, label in enumerate(classes):
        (folder / label).mkdir(parents=True, exist_ok=True)
        pattern = np.random.default_rng(number).integers(0, 192, (32, 32, 3))
        for copy in range(count):
            written.append(f"{label}/{copy}.jpg")
            pixels = pattern + noise.integers(0, 64, pattern.shape)
            Image.fromarray(pixels.astype(np.uint8)).save(folder / written[-1])
    return written


def generate(root: Path) -> None:
    """The official sets, with all of their classes but for iNaturalist, which has a tenth."""
    synsets = list(imagenet_names())
    paint(root / "imagenet/train", synsets, 128)
    paint(root / "imagenet/val", synsets, 5)
    paint(root / manifests()["imagenet-v2"]["folder"], map(str, range(1000)), 1)
    paint(root / "sketch", synsets, 5)
    paint(root / "imagenet-a", imagenet_subset("imagenet-a"), 4)
    paint(root / "imagenet-r", imagenet_subset("imagenet-r"), 15)

    species = [f"{number:05}_Species" for number in range(1000)]
    paint(root / "inaturalist/train_mini", species, 50)
    paint(root / "inaturalist/val", species, 10)
    ranks = ("name", "common_name", "genus", "family", "order")
    entries = [{"image_dir_name": s} | {rank: f"{rank} {s}" for rank in ranks} for s in species]
    (root / "inaturalist/val.json").write_text(json.dumps({"categories": entries}))

    birds = data_file("vocabularies", "cub/classes.txt").read_text().split()[1::2]
    files = list(enumerate(paint(root / "CUB_200_2011/images", birds, 6)))
    (root / "CUB_200_2011/images.txt").write_text("".join(f"{n} {path}\n" for n, path in files))
    flags = "".join(f"{n} {n % 2}\n" for n, _ in files)
    (root / "CUB_200_2011/train_test_split.txt").write_text(flags)

    described = json.loads(data_file("vocabularies", "dtd2/image_descriptions.json").read_bytes())
    textures = paint(root / "dtd/images", sorted({image["category"] for image in described}), 8)
    (root / "dtd/labels").mkdir()
    for half, split in enumerate(("train", "test")):
        (root / f"dtd/labels/{split}1.txt").write_text("\n".join(textures[half::2]))
    for folder in ("FMD/image", "KTH_TIPS", "KTH-TIPS2-a"):
        paint(root / folder, MATERIALS.split(","), 10)
    for split, count in (("train", 10), ("validation", 2), ("test", 1)):
        paint(root / manifests()["fruit"]["folder"] / split, FRUIT.split(","), count)


@cache
def tiny_model(backbone: str, device: torch.device) -> Any:
    torch.manual_seed(sum(backbone.encode()))
    vision = {"image_size": 32, "patch_size": 16, "width": 32, "head_width": 16, "layers": 1}
    model = open_clip.CLIP(1024, vision, {"width": 32, "heads": 2, "layers": 1})
    model.visual.preprocess_cfg = vars(open_clip.transform.PreprocessCfg(size=32))
    return model.to(device).eval().requires_grad_(False)


def few_batches(count: int, size: int, seed: int) -> Iterator[torch.Tensor]:
    return itertools.islice(batches(count, size, seed), 3 if count > TOY else None)


def shortened(name: str) -> dict[str, Any]:
    """The profile with one draw, three numbers of shots and one of named words."""
    profile = read_profile(name)
    for settings in (profile, *(own for own in profile.values() if isinstance(own, dict))):
        settings.update({key: FEWER[key] for key in FEWER if key in settings})
    return profile


def rehearse(chapter: str, scratch: Path) -> float:
    """Run a chapter in this process, and return its peak memory in gigabytes."""
    tune, lbfgs = book.tune, torch.optim.LBFGS

    def two_settings(make: Any, grid: dict, train: Any, **options: Any) -> dict:
        grid = {knob: values[: 1 if n else 2] for n, (knob, values) in enumerate(grid.items())}
        return tune(make, grid, train, **options | {"used": 1})

    def one_step(weights: list[torch.Tensor], **options: Any) -> torch.optim.Optimizer:
        return lbfgs(weights, **({"max_iter": 1} if weights[0].numel() > TOY else options))

    for target, replacement in {
        "attrlens.encoder.backbones.load": tiny_model,
        "attrlens.encoder.backbones.tokenizer": lambda name: open_clip.SimpleTokenizer(),
        "attrlens.book.run.read_profile": shortened,
        "attrlens.book.tune": two_settings,
        "torch.optim.LBFGS": one_step,
        **{f"attrlens.methods.{m}.batches": few_batches for m in ("selectors", "fewshot", "coop")},
    }.items():
        mock.patch(target, replacement).start()
    script = scratch / f"{chapter}.py"
    source = (BOOK / script.name).read_text("utf-8")
    if chapter == "13-peers":  # the one training loop that stands in a chapter
        source = source.replace("for _ in range(200):", "for _ in range(2):")
    script.write_text(source.replace('profile = "starter"', 'profile = "paper"', 1), "utf-8")
    with redirect_stdout(None):
        runpy.run_path(str(script))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def main(scratch: Path, chapters: list[str]) -> None:
    data = scratch / "data"
    if not data.exists():
        generate(data / "official")
        for name, entry in manifests().items():
            if entry["kind"] not in ("official", "starter"):
                (data / name).symlink_to(data_dir() / name)
    os.environ.update(ATTRLENS_DATA=str(data), ATTRLENS_CACHE=str(scratch / "cache"))
    os.environ.update(ATTRLENS_RESULTS=str(scratch / "results"), MPLBACKEND="agg", TQDM_DISABLE="1")
    failed = False
    for chapter in list(map(notebooks.find, chapters)) or notebooks.chapter_names():
        start = time.perf_counter()
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            done = fresh.submit(rehearse, chapter, scratch)
        if error := done.exception():
            failed = True
            print(f"{chapter} failed: {error.__cause__ or error}", flush=True)
        else:
            print(
                f"{chapter}: {time.perf_counter() - start:.0f} s, {done.result():.1f} GB",
                flush=True,
            )
    sys.exit(failed)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
