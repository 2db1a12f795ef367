"""Cards as one picture, for those who work outside a notebook."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from attrlens.display.pictures import Card, thumbnail
from attrlens.errors import AttrlensError
from attrlens.files import PathLike, check_output, replacing

FORMATS = (".png", ".jpg", ".jpeg", ".webp", ".pdf", ".svg")
_ROW = 1.55  # inches


def check_picture(path: PathLike, *inputs: object) -> None:
    """Refuse a picture's file name before any long work."""
    if Path(path).suffix.lower() not in FORMATS:
        raise AttrlensError(f"Cannot write {path}: a picture's name ends in {', '.join(FORMATS)}.")
    check_output(path, *inputs)


def save_sheet(columns: Sequence[Sequence[Card]], caption: str, path: PathLike) -> None:
    """Draw columns of cards under a caption: each card's text, and below that its pictures."""
    check_picture(path)
    rows = max(1, *map(len, columns))
    across = max([4, *(len(pictures) for column in columns for _, pictures, _ in column)])
    width, caption = (
        len(columns) * (across + 0.4),
        textwrap.fill(caption, 13 * across * len(columns)),
    )
    top = 0.4 + 0.18 * caption.count("\n")
    height = top + rows * _ROW
    sheet = Figure(figsize=(width, height), dpi=130)

    def write(x: float, y: float, text: str, **style: Any) -> None:
        sheet.text(x / width, 1 - y / height, text, va="top", parse_math=False, **style)

    write(0.1, 0.1, caption, size="medium")
    for number, column in enumerate(columns):
        for row, (title, pictures, lines) in enumerate(column):
            x, y = 0.1 + number * (across + 0.4), top + row * _ROW
            facts = "; ".join(f"{label}: {text}" for label, text in lines.items())
            write(x, y + 0.05, textwrap.shorten(title, 11 * across), weight="bold")
            write(x, y + 0.24, textwrap.shorten(facts, 16 * across), size="small")
            for place, one in enumerate(pictures):
                box = ((x + place) / width, 1 - (y + 1.42) / height, 0.97 / width, 0.97 / height)
                axes = sheet.add_axes(box)
                axes.imshow(thumbnail(one) if isinstance(one, str) else one)
                axes.set_axis_off()
    with replacing(path) as draft:
        sheet.savefig(draft, format=Path(path).suffix[1:].lower(), bbox_inches="tight")
