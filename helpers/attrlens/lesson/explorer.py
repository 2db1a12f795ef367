"""A drop-down list of pictures and words that works on a static page, made with Plotly."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

import plotly.graph_objects as go
from PIL import Image

from attrlens.markup import Html, data_uri

_COLUMNS, _TILE, _LINE = 3, 104, 16  # three tiles of this many pixels fit a phone
_WIDTH = _COLUMNS * (_TILE + 4) + 12


class View(NamedTuple):
    """What one choice shows: pictures with a caption each, then labelled lines of text."""

    tiles: Sequence[tuple[Image.Image, str]]
    lines: Sequence[tuple[str, str]]


def _text(lines: list[str], x: float, y: float, size: int) -> dict[str, Any]:
    place = {"x": x, "y": y, "xref": "x", "yref": "y", "xanchor": "left", "yanchor": "top"}
    return place | {
        "text": "<br>".join(lines),
        "align": "left",
        "showarrow": False,
        "font": {"size": size},
    }


def _wrapped(text: str, width: int) -> list[str]:
    return [escape(line, quote=False) for line in textwrap.wrap(text, width)]


def _layout(view: View) -> tuple[dict[str, Any], float]:
    """A view's images and annotations in pixels from the top left, and its height."""
    row_height = _TILE + (3 * _LINE if any(caption for _, caption in view.tiles) else 6)
    images, annotations = [], []
    for number, (picture, caption) in enumerate(view.tiles):
        x, y = number % _COLUMNS * (_TILE + 4), number // _COLUMNS * row_height
        place = {"x": x, "y": y, "xref": "x", "yref": "y", "sizex": _TILE, "sizey": _TILE}
        images.append(place | {"source": data_uri(picture, 70)})
        if caption:
            annotations.append(_text(_wrapped(caption, 16), x, y + _TILE, 11))
    top = math.ceil(len(view.tiles) / _COLUMNS) * row_height
    lines = [
        line
        for label, text in view.lines
        for line in (f"<b>{escape(label)}</b>", *_wrapped(text, 46))
    ]
    annotations.append(_text(lines, 0, top, 12))
    return {"images": images, "annotations": annotations}, top + _LINE * len(lines) + 10


def picker(views: Mapping[str, View], name: str, with_library: bool) -> Html:
    """The list and its first view. The first picker of a page must bring the library."""
    layouts, heights = zip(*map(_layout, views.values()), strict=True)
    buttons = [
        {"label": escape(label, quote=False), "method": "relayout", "args": [layout]}
        for label, layout in zip(views, layouts, strict=True)
    ]
    hidden = {"visible": False, "fixedrange": True}
    figure = go.Figure(
        layout=layouts[0]
        | {
            "template": "none",
            "width": _WIDTH,
            "height": max(heights) + 50,
            "margin": {"l": 6, "r": 6, "t": 50, "b": 0},
            "xaxis": hidden | {"range": [0, _WIDTH - 12]},
            "yaxis": hidden | {"range": [max(heights), 0]},
            "updatemenus": [
                {
                    "buttons": buttons,
                    "x": 0,
                    "xanchor": "left",
                    "y": 1.02,
                    "yanchor": "bottom",
                    "bgcolor": "#f3f4f5",
                }
            ],
        }
    )
    config = {"displayModeBar": False, "typesetMath": False}
    return Html(figure.to_html(config, full_html=False, include_plotlyjs=with_library, div_id=name))
