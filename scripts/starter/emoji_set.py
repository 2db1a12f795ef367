"""Make the emoji set, split by artist, and its colour variants."""

import csv
from collections import Counter
from pathlib import Path

from icons import ICON_SETS, Emoji, IconSet, draw, fit
from output import SIDE, save_image
from PIL import Image

MINIMUM = {"train": 4, "test": 2}
ICON_SIDE = 200

# Each is too like a drawing in the set named beside it, by pixel distance and contact sheet.
NEAR_DUPLICATES = {
    "fxemoji": {"chick", "cow", "goat", "rooster", "sheep", "water buffalo"},  # twemoji
    "noto-v1": {"pepper", "pineapple", "turtle"},  # noto
    "openmoji-black": {"dove", "sheep"},  # openmoji
}
VARIANTS = (
    Emoji("apple", "1f34f", "green-apple"),
    Emoji("mushroom", "1f344-200d-1f7eb", "brown-mushroom"),
)


def read_classes() -> list[Emoji]:
    """Return every candidate class, including those with too few drawings."""
    with Path(__file__).with_name("classes.csv").open(encoding="utf-8") as file:
        return [Emoji(**row) for row in csv.DictReader(file)]


def drawings(emoji: Emoji, work: Path) -> list[tuple[IconSet, Image.Image]]:
    """Return the distinct drawings of one emoji across the icon sets."""
    return [
        (icon_set, image)
        for icon_set in ICON_SETS
        if emoji.label not in NEAR_DUPLICATES.get(icon_set.key, ())
        and (image := draw(icon_set, emoji, work))
    ]


def make_emoji(work: Path, folder: Path) -> list[dict[str, str]]:
    """Write the classes that have enough drawings, and return their index rows."""
    rows = []
    for emoji in read_classes():
        found = drawings(emoji, work)
        counts = Counter(icon_set.split for icon_set, _ in found)
        if all(counts[split] >= least for split, least in MINIMUM.items()):
            for icon_set, image in found:
                rows.append(_save(image, emoji.label, icon_set.split, icon_set, folder))
    return rows


def make_variants(work: Path, folder: Path) -> list[dict[str, str]]:
    """Write the test artists' drawings of classes in another colour, and return their rows."""
    return [
        _save(image, emoji.label, "variant", icon_set, folder)
        for emoji in VARIANTS
        for icon_set, image in drawings(emoji, work)
        if icon_set.split == "test"
    ]


def _save(
    image: Image.Image, label: str, split: str, icon_set: IconSet, folder: Path
) -> dict[str, str]:
    icon = fit(image, ICON_SIDE)
    canvas = Image.new("RGB", (SIDE, SIDE), "white")
    canvas.paste(icon, ((SIDE - icon.width) // 2, (SIDE - icon.height) // 2), icon)
    path = f"{split}/{label}/{icon_set.key}.webp"
    save_image(canvas, folder / path)
    return {
        "path": path,
        "label": label,
        "split": split,
        "group": icon_set.artist,
        "source": icon_set.key,
    }
