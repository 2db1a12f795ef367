"""Images and heatmaps on cards, with the credit that their makers are due."""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from attrlens.data.decode import decode
from attrlens.data.manifests import manifests, read_index
from attrlens.display.markup import Html, parts
from attrlens.examples import Examples
from attrlens.paths import MANIFESTS, STARTER

Card = tuple[str, Sequence[str | Image.Image], Mapping[str, str | Sequence[str]]]


def data_uri(image: Image.Image, quality: int = 80) -> str:
    """A picture as a URL that holds it, so that a notebook needs no other file."""
    content = io.BytesIO()
    image.save(content, "WEBP", quality=quality)
    return "data:image/webp;base64," + base64.b64encode(content.getvalue()).decode()


def picture(path: str, side: int = 448) -> Image.Image:
    """An image file as a person sees it: upright, in RGB, and reduced to fit ``side`` if larger."""
    image = decode(path, side)
    image.thumbnail((side, side))
    return image


def thumbnail(path: str, side: int = 128) -> Image.Image:
    """The whole picture, on a white square."""
    return ImageOps.pad(decode(path, side), (side, side), color="white")


def overlay(
    path: str, heatmap: Any, boxes: Iterable[Sequence[float]] = (), side: int = 160
) -> Image.Image:
    """A heatmap (dark for its lowest, yellow for its highest) over a picture in grey, with boxes."""
    from matplotlib import colormaps

    grey = ImageOps.contain(decode(path, side), (side, side)).convert("L").convert("RGB")
    heat = np.asarray(
        Image.fromarray(np.asarray(heatmap)).resize(grey.size, Image.Resampling.BICUBIC)
    )
    low, high = np.percentile(heat, (2, 98))  # so that one extreme cell does not set the scale
    colours = colormaps["viridis"]((heat - low) / (high - low or 1), bytes=True)
    blend = Image.blend(grey, Image.fromarray(colours).convert("RGB"), 0.65)
    for box in boxes:
        ImageDraw.Draw(blend).rectangle(np.multiply(box, grey.size * 2).tolist(), outline="white")
    return ImageOps.pad(blend, (side, side), color="white")


def credits(shown: Iterable[Examples]) -> str:
    """Who made these images, and on what terms. Empty for a user's own."""
    keys = {key for examples in shown for key in examples.table.get("source", ())}
    known = {
        name: f"{m['title']}, {m['credit']} ({m['terms']})"
        for name, m in manifests().items()
        if "credit" in m
    }
    for row in read_index(MANIFESTS / "classroom" / "sources.csv").itertuples():
        known[row.source] = f"{row.dataset}, {row.terms}"
    for row in read_index(STARTER / "sources.csv").itertuples():
        known[row.source] = f"{row.title} by {row.author} ({row.licence})"
    lines = sorted({known[key] for key in keys if key in known})
    return f"Images: {'; '.join(lines)}." if lines else ""


def cards(
    items: Iterable[Card], caption: str, shown: Iterable[Examples] = (), width: float = 18
) -> Html:
    """Show pictures with a few lines of text each, in a grid that fits the screen.

    Args:
        items: for each card, its title, its pictures (files or PIL images), and its lines by label.
        caption: what they show.
        shown: the examples that the pictures are of, for their credit.
        width: a card's least width, in rem.
    """
    ready = [
        (title, [data_uri(thumbnail(p) if isinstance(p, str) else p) for p in pictures], lines)
        for title, pictures, lines in items
    ]
    return Html(parts.figure([parts.cards(ready, width)], caption, credits(shown)))


def gallery(
    examples: Examples, lines: Mapping[str, Sequence[Any]], caption: str, count: int = 6
) -> Html:
    """Show an even spread of ``count`` classes, each with three images and its words.

    ``lines`` gives, under a label, each class's text or list of words.
    """
    present = np.unique(examples.y)
    numbers = present[:: max(1, len(present) // count)][:count]
    shown = [examples.take(np.flatnonzero(examples.y == number)[:3]) for number in numbers]
    items = [
        (examples.names[n], own.images.paths, {label: words[n] for label, words in lines.items()})
        for n, own in zip(numbers, shown, strict=True)
    ]
    return cards(items, caption, shown)
