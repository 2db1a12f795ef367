"""Whole calls as a user makes them: the warm cache, the commands and the book."""

import io
import json
import re
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import attrlens
from attrlens.benchmarks.timing import Inputs, Row, empty_cache, timed
from attrlens.data.pools import load_pool
from attrlens.encoder.digests import SETTLED_SECONDS, file_digests
from attrlens.encoder.encoder import Encoder
from attrlens.errors import AttrlensError, AttrlensWarning


def _cached_folder(folder: Path, count: int) -> None:
    """Distinct tiny images, with random vectors in the scratch cache: only the lookup is timed."""
    content = io.BytesIO()
    Image.new("RGB", (1, 1)).save(content, "PNG")
    paths = [folder / f"class {number % 10}" / f"{number}.png" for number in range(count)]
    for number, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.getvalue() + str(number).encode())
    time.sleep(SETTLED_SECONDS)
    rows = np.random.default_rng(0).standard_normal((count, 1024), np.float32) / 32
    Encoder().image_store().put_rows(file_digests(list(map(str, paths))), rows)


def _command(*arguments: object) -> str:
    done = subprocess.run(
        [sys.executable, "-m", "attrlens", *map(str, arguments)], capture_output=True, text=True
    )
    if done.returncode:
        raise AttrlensError(done.stderr)
    return done.stdout


def warm_cache(inputs: Inputs) -> Iterator[Row]:
    count = inputs.size(100_000)
    with empty_cache() as scratch:
        _cached_folder(scratch / "images", count)
        yield Row(
            f"embed() of {count:,} cached files", timed(attrlens.embed, scratch / "images")[1]
        )


def commands(inputs: Inputs) -> Iterator[Row]:
    """Each feature through the command line and through Python, with its inputs cached."""
    yield Row("attrlens --help", timed(_command, "--help")[1])
    pool = load_pool()
    descriptors = json.dumps({f"class {n}": pool[n::1000] for n in range(10)})
    for count in (inputs.size(1000), inputs.size(30_000)):
        with empty_cache() as scratch:
            images, model, words = (scratch / name for name in ("images", "m.json", "words.json"))
            _cached_folder(images, count)
            words.write_text(descriptors)
            with warnings.catch_warnings(action="ignore", category=AttrlensWarning):
                attrlens.select(images, shots=2).save(model)
            features = {
                "select": ([images], "out.json"),
                "classify": ([model, images], "out.csv"),
                "shift": ([images / "class 0", images], "out.csv"),
                "audit": ([words, images], "out.csv"),
                "explain": ([model, images / "class 0" / "0.png"], "out.png"),
                "report": ([images], "out.html"),
            }
            for name, (arguments, output) in features.items():
                with warnings.catch_warnings(action="ignore", category=AttrlensWarning):
                    for _ in range(2):  # the first call embeds its texts
                        seconds = timed(getattr(attrlens, name), *arguments)[1]
                yield Row(
                    f"attrlens {name}, {count:,} cached images",
                    timed(_command, name, *arguments, "-o", scratch / output)[1],
                    note=f"{seconds:.2f} s from Python",
                )


def _book(profile: str) -> Iterator[Row]:
    with empty_cache() as scratch:
        for state in ("cold", "warm"):
            report, seconds = timed(_command, "book", "--profile", profile, "--out", scratch)
            slowest, name = max(
                (int(s), n) for n, s in re.findall(r"^(\S+): (\d+) s$", report, re.M)
            )
            yield Row(
                f"the {profile} book, {state}",
                seconds,
                note=f"slowest chapter: {name}, {slowest} s",
            )


def starter_book(inputs: Inputs) -> Iterator[Row]:
    return _book("starter")


def classroom_book(inputs: Inputs) -> Iterator[Row]:
    return _book("classroom")
