"""Write images and tables in the layout that every starter set shares."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

from PIL import Image

SIDE = 224
LARGE_SIDE = 336


def save_image(image: Image.Image, path: Path) -> None:
    """Save as lossy WebP without alpha."""
    path.parent.mkdir(parents=True, exist_ok=True)
    image.convert("RGB").save(path, quality=80)


def write_table(rows: Sequence[Mapping[str, object]], path: Path) -> None:
    """Write rows as CSV, with the first row's keys as the header."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
