"""Tables and pictures as HTML, for notebooks and the book. All text is escaped here."""

import base64
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageOps

from attrlens.data.decode import decode
from attrlens.data.imageset import ImageSet
from attrlens.data.manifests import manifests, read_index
from attrlens.paths import MANIFESTS, STARTER


@dataclass(frozen=True, repr=False)
class Html:
    """Markup that a notebook displays. Anything that is not ``Html`` is treated as plain text."""

    markup: str

    def _repr_html_(self) -> str:
        return f'<div class="attrlens tex2jax_ignore mathjax_ignore">{self.markup}</div>'

    def __repr__(self) -> str:
        return "(shown as HTML)"


def tag(name: str, *content: object, **attributes: str) -> Html:
    """An element around its content. Write ``class_`` for the class."""
    inner = "".join(c.markup if isinstance(c, Html) else escape(str(c)) for c in content)
    settings = "".join(f' {key.rstrip("_")}="{escape(value)}"' for key, value in attributes.items())
    return Html(f"<{name}{settings}>" + ("" if name in ("img", "br") else f"{inner}</{name}>"))


def _number(value: float) -> str:
    if pd.isna(value):
        return ""
    return f"{round(value, 3):.3g}" if abs(value) < 10 else f"{value:,.1f}"


def table(frame: pd.DataFrame, caption: str = "") -> Html:
    """A data frame's columns as a table that scrolls if it is too wide."""

    def cell(value: object) -> Html:
        shown = _number(value) if isinstance(value, float) else value
        return tag("td", shown, style="text-align:left")

    head = tag("tr", *(tag("th", name, style="text-align:left") for name in frame.columns))
    body = (tag("tr", *map(cell, row)) for row in frame.itertuples(index=False))
    grid = tag(
        "div", tag("table", tag("thead", head), tag("tbody", *body)), style="overflow-x:auto"
    )
    return tag("div", tag("p", caption, class_="caption"), grid) if caption else grid


def data_uri(image: Image.Image, quality: int = 80) -> str:
    """A picture as a URL that holds it, so that a notebook needs no other file."""
    content = io.BytesIO()
    image.save(content, "WEBP", quality=quality, lossless=quality == 100)
    return "data:image/webp;base64," + base64.b64encode(content.getvalue()).decode()


def thumbnail(path: str, side: int = 128) -> Image.Image:
    """The whole picture, on a white square."""
    return ImageOps.pad(decode(path, side), (side, side), color="white")


def overlay(
    path: str, heatmap: Any, side: int = 160, boxes: Iterable[Sequence[float]] = ()
) -> Image.Image:
    """A heatmap (dark for its lowest, yellow for its highest) over the whole picture in grey."""
    from matplotlib import colormaps

    picture = ImageOps.contain(decode(path, side), (side, side)).convert("L").convert("RGB")
    heat = np.asarray(
        Image.fromarray(np.asarray(heatmap)).resize(picture.size, Image.Resampling.BICUBIC)
    )
    low, high = np.percentile(heat, (2, 98))  # so that one extreme cell does not set the scale
    colours = colormaps["viridis"]((heat - low) / (high - low or 1), bytes=True)
    blend = Image.blend(picture, Image.fromarray(colours).convert("RGB"), 0.65)
    for box in boxes:
        ImageDraw.Draw(blend).rectangle(
            np.multiply(box, picture.size * 2).tolist(), outline="white"
        )
    return ImageOps.pad(blend, (side, side), color="white")


def credits(sets: Iterable[ImageSet]) -> str:
    """Who made these images, and on what terms. Empty for a user's own."""
    keys = {key for images in sets if "source" in images.table for key in images.table["source"]}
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


def figure(content: Html, caption: str, shown: Iterable[ImageSet] = ()) -> Html:
    """Content with its caption, and the credit for the images in it."""
    credit = tag("small", credits(shown), class_="credit", style="display:block")
    return tag("figure", content, tag("figcaption", caption, credit))


def card(
    title: str, pictures: Sequence[Image.Image], lines: Sequence[tuple[str, object]] = ()
) -> Html:
    """A few pictures under a title, with labelled lines of text. A list is joined with dots."""
    share = 100 if len(pictures) < 2 else 96 // len(pictures)
    style = f"width:6.3rem;max-width:{share}%;margin:1px;border-radius:4px"
    images = (tag("img", src=data_uri(p), alt=f"Example of {title}", style=style) for p in pictures)
    text = (
        tag(
            "div",
            tag("b", f"{label}: " if label else ""),
            " · ".join(v) if isinstance(v, list) else v,
        )
        for label, v in lines
    )
    return tag(
        "div", tag("div", title, class_="title"), tag("div", *images), *text, class_="card-of-words"
    )


def cards(items: Iterable[Html], width: float = 18) -> Html:
    """Cards in a grid that fits the screen, each at least ``width`` rem wide."""
    columns = f"repeat(auto-fill,minmax(min({width}rem,100%),1fr))"
    return tag("div", *items, style=f"display:grid;gap:.6rem;grid-template-columns:{columns}")
