"""Seaborn plots of tidy result tables, in one style that is safe for colour-blind readers.

Each panel is a picture of its own, as wide as a phone. A wider page sets them side by side.
"""

import io
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from attrlens.display.markup import Html, parts
from attrlens.display.pictures import data_uri

ACCURACY = "top-1 accuracy (%)"
# With a value and the two ends of its interval as three rows, these draw exactly that interval.
_INTERVAL: dict[str, Any] = {"estimator": "median", "errorbar": ("pi", 100)}
_WIDTH, _DPI = 3.8, 180  # a panel's inches, and its pixels to the inch

# Okabe and Ito's colours, with grey for their yellow, which is faint on white.
_PALETTE = ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#000000", "#999999"]
_SETTINGS: Any = {"text.parse_math": False, "lines.linewidth": 2, "axes.titlesize": 11}
_SETTINGS |= {f"{part}.labelsize": 10 for part in ("axes", "xtick", "ytick")}
_SETTINGS |= {"legend.fontsize": 10}


@contextmanager
def style() -> Iterator[None]:
    """Within this context, plots have the book's look. Your own settings come back after it."""
    with plt.rc_context():
        sns.set_theme(style="whitegrid", palette=_PALETTE, color_codes=False, rc=_SETTINGS)
        yield


def as_image(drawing: Figure, trim: bool = True) -> Image.Image:
    """Draw a figure and close it. With ``trim``, it is cut to its content."""
    content, edges = io.BytesIO(), "tight" if trim else None
    with style():
        drawing.savefig(content, dpi=_DPI, bbox_inches=edges, pil_kwargs={"compress_level": 0})
    plt.close(drawing)
    return Image.open(content).convert("RGB")


def figure(drawing: Figure, caption: str, alt: str) -> Html:
    """Show a Matplotlib figure with its caption, and ``alt`` for those who cannot see it."""
    image = as_image(drawing)
    return Html(parts.figure([parts.image(data_uri(image, 85), alt, image.width / _DPI)], caption))


def _long(table: pd.DataFrame, value: str) -> pd.DataFrame:
    ends = [table.assign(**{value: table[end]}) for end in ("low", "high") if end in table]
    long = pd.concat([table, *ends], ignore_index=True)
    data = long.get("data", "")
    return long.assign(panel=(data + "\n" + long["run"]).str.strip() if "run" in long else data)


def _levels(long: pd.DataFrame, hue: str | None) -> dict[str, Any]:
    """What gives a value of ``hue`` the same colour in every panel."""
    if hue is None:
        return {}
    order = list(long[hue].dropna().unique())
    colours = sns.color_palette(_PALETTE if len(order) <= len(_PALETTE) else "husl", len(order))
    return {"hue": hue, "hue_order": order, "palette": colours}


def _legend(entries: dict[str, Any], title: str) -> dict[str, Any]:
    drawing, texts = Figure(figsize=(_WIDTH, 0.1)), [textwrap.fill(text, 40) for text in entries]
    columns = max(1, min(3, 46 // (max(map(len, texts)) + 7)))
    drawing.legend(
        entries.values(), texts, title=title, title_fontsize=10, ncols=columns, frameon=False
    )
    image = as_image(drawing)
    return {"uri": data_uri(image, 85), "texts": list(entries), "width": image.width * 96 // _DPI}


def _panels(
    long: pd.DataFrame, draw: Callable[[Axes, pd.DataFrame], None], caption: str, alt: str
) -> Html:
    """Show what ``draw`` makes of each panel's rows, above one legend."""
    pictures, entries, key = [], dict[str, Any](), ""
    for title, rows in long.groupby("panel", sort=False):
        drawing = Figure(figsize=(_WIDTH, 3.2), layout="constrained")
        draw(axes := drawing.subplots(), rows)
        drawing.suptitle("\n".join(textwrap.fill(line, 42) for line in title.split("\n")), size=11)
        sns.despine(ax=axes)
        if legend := axes.get_legend():
            texts, key = [text.get_text() for text in legend.texts], legend.get_title().get_text()
            entries |= dict(zip(texts, legend.legend_handles, strict=True))
            legend.remove()
        said = f"{alt}: {', '.join(title.splitlines())}." if title else f"{alt}."
        pictures.append((data_uri(as_image(drawing, trim=False), 85), said))
    return Html(parts.figure([parts.panels(pictures, entries and _legend(entries, key))], caption))


@style()
def bars(
    table: pd.DataFrame,
    y: str,
    hue: str | None = None,
    *,
    caption: str,
    x: str = "accuracy",
    label: str = ACCURACY,
    share: bool = True,
) -> Html:
    """Show horizontal bars with their intervals, in a panel for each data set and run.

    ``label`` names the axis of ``x``. Without ``share``, each panel has its own axes.
    """
    long = _long(table, x)
    long[y] = [textwrap.fill(str(text), 18) for text in long[y]]
    lines = long[y].str.count("\n").max() + 1
    side_by_side = long.groupby(["panel", y])[hue].nunique().max() if hue else 1
    thickness = 0.1 + max(0.17 * lines, 0.14 * side_by_side)

    def draw(axes: Axes, rows: pd.DataFrame) -> None:
        order = list((long if share else rows)[y].unique())
        sns.barplot(
            rows, x=x, y=y, order=order, orient="h", dodge=bool(side_by_side > 1), ax=axes,
            legend=bool(hue), err_kws={"linewidth": 1.2}, **_levels(long, hue), **_INTERVAL,
        )  # fmt: skip
        axes.set(xlabel=textwrap.fill(label, 30), ylabel="")
        axes.figure.set(figheight=1.2 + thickness * len(order))
        axes.locator_params(axis="x", nbins=4)
        if share:
            axes.set_xlim(1.04 * min(0, long[x].min()), 1.04 * max(0, long[x].max()) or None)

    return _panels(long, draw, caption, f"Bars of {label} for each {y}" + f" and {hue}" * bool(hue))


@style()
def curves(
    table: pd.DataFrame,
    x: str,
    hue: str,
    *,
    caption: str,
    y: str = "accuracy",
    label: str = ACCURACY,
    log: str = "x",
) -> Html:
    """Show lines with their intervals, in a panel for each data set and run.

    ``label`` names the axis of ``y``, and ``log`` says which axes are logarithmic.
    """
    long = _long(table, y)
    levels = _levels(long, hue)

    def draw(axes: Axes, rows: pd.DataFrame) -> None:
        ticks = sorted(rows[x].unique())
        sns.lineplot(
            rows, x=x, y=y, style=hue, style_order=levels["hue_order"], ax=axes,
            markers=long[x].nunique() < 15, err_kws={"alpha": 0.08, "linewidth": 0},
            **levels, **_INTERVAL,
        )  # fmt: skip
        axes.set(ylabel=textwrap.fill(label, 34), **{f"{axis}scale": "log" for axis in log})
        if len(ticks) <= 6:
            axes.set_xticks(ticks)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()

    return _panels(long, draw, caption, f"Lines of {label} against {x}, one for each {hue}")
