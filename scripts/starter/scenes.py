"""Compose scenes of two emoji on a soft background, with a box for each."""

from pathlib import Path

import numpy as np
from emoji_set import drawings, read_classes
from icons import fit
from output import LARGE_SIDE, save_image
from PIL import Image

CLASSES = (
    "banana",
    "butterfly",
    "carrot",
    "elephant",
    "frog",
    "grapes",
    "ladybug",
    "octopus",
    "penguin",
    "pineapple",
    "strawberry",
    "tiger",
)
ROUNDS = {"train": 4, "test": 5}  # a round shows every class once, in six scenes
SHORTEST, LONGEST = 101, 141  # 30% and 42% of the side
GAP = 6

Box = tuple[int, int, int, int]


def make_scenes(work: Path, folder: Path) -> list[dict[str, object]]:
    """Write the scenes, and return one index row per box."""
    rng = np.random.default_rng(0)
    found = {e.label: drawings(e, work) for e in read_classes() if e.label in CLASSES}
    rows: list[dict[str, object]] = []
    for split, rounds in ROUNDS.items():
        styles = {label: [d for d in found[label] if d[0].split == split] for label in CLASSES}
        pairs = np.concatenate([rng.permutation(CLASSES) for _ in range(rounds)]).reshape(-1, 2)
        for number, labels in enumerate(pairs.tolist()):
            turn = number // (len(CLASSES) // 2)
            chosen = [styles[c][(turn + CLASSES.index(c)) % len(styles[c])] for c in labels]
            icons = [fit(image, int(rng.integers(SHORTEST, LONGEST + 1))) for _, image in chosen]
            scene, path = _background(rng), f"{split}/{number:02}.webp"
            boxes = _place(icons, rng)
            for label, (icon_set, _), icon, box in zip(labels, chosen, icons, boxes, strict=True):
                scene.paste(icon, box, icon)
                shares = (round(corner / LARGE_SIDE, 4) for corner in box)
                corners = dict(zip(("x0", "y0", "x1", "y1"), shares, strict=True))
                rows.append(
                    {
                        "path": path,
                        "label": label,
                        "split": split,
                        **corners,
                        "source": icon_set.key,
                    }
                )
            save_image(scene, folder / path)
    return rows


def _background(rng: np.random.Generator) -> Image.Image:
    colours = rng.uniform(200, 235, 3) + rng.uniform(-15, 15, (4, 4, 3))
    coarse = Image.fromarray(colours.astype(np.uint8))
    return coarse.resize((LARGE_SIDE, LARGE_SIDE), Image.Resampling.BICUBIC)


def _place(icons: list[Image.Image], rng: np.random.Generator) -> tuple[Box, Box]:
    while True:
        a, b = (_random_box(icon, rng) for icon in icons)
        if max(a[0] - b[2], b[0] - a[2], a[1] - b[3], b[1] - a[3]) >= GAP:
            return a, b


def _random_box(icon: Image.Image, rng: np.random.Generator) -> Box:
    x, y = (int(rng.integers(GAP, LARGE_SIDE - GAP - length + 1)) for length in icon.size)
    return x, y, x + icon.width, y + icon.height
