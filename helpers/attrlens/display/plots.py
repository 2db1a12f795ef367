"""Seaborn plots of tidy result tables, in one style that is safe for colour-blind readers."""

import io
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from PIL import Image

from attrlens.display.markup import Html, parts
from attrlens.display.pictures import data_uri

ACCURACY = "top-1 accuracy (%)"
# With a value and the two ends of its interval as three rows, these draw exactly that interval.
_INTERVAL: dict[str, Any] = {"estimator": "median", "errorbar": ("pi", 100)}
_WIDTH = 7.6

# Okabe and Ito's colours, with grey for their yellow, which is faint on white.
_PALETTE = ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#000000", "#999999"]
_SETTINGS: Any = {"text.parse_math": False, "lines.linewidth": 2, "axes.titlesize": 11}


@contextmanager
def style() -> Iterator[None]:
    """Within this context, plots have the book's look. Your own settings come back after it."""
    with plt.rc_context():
        sns.set_theme(style="whitegrid", palette=_PALETTE, color_codes=False, rc=_SETTINGS)
        yield


def as_image(drawing: Figure) -> Image.Image:
    """Draw a figure and close it."""
    content = io.BytesIO()
    with style():
        drawing.savefig(content, dpi=130, bbox_inches="tight", pil_kwargs={"compress_level": 0})
    plt.close(drawing)
    return Image.open(content).convert("RGB")


def figure(drawing: Figure, caption: str, alt: str) -> Html:
    """Show a Matplotlib figure with its caption, and ``alt`` for those who cannot see it."""
    return Html(parts.figure([parts.image(data_uri(as_image(drawing), 92), alt)], caption))


def _long(table: pd.DataFrame, value: str) -> pd.DataFrame:
    ends = [table.assign(**{value: table[end]}) for end in ("low", "high") if end in table]
    long = pd.concat([table, *ends], ignore_index=True)
    data = long.get("data", "")
    return long.assign(panel=(data + "\n" + long["run"]).str.strip() if "run" in long else data)


def _finish(grid: sns.FacetGrid, x: str, y: str) -> Figure:
    grid.set_titles("{col_name}").set_axis_labels(x, y)
    for axes in grid.axes.flat:
        axes.tick_params(labelbottom=True)
    grid.figure.set_figwidth(_WIDTH)  # takes back the room that seaborn left for a legend
    if grid.legend is not None:
        sns.move_legend(
            grid, "upper center", bbox_to_anchor=(0.5, 0), ncols=min(3, len(grid.legend.texts))
        )
    grid.figure.tight_layout()
    return grid.figure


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
    long[y] = [textwrap.fill(str(text), 26) for text in long[y]]
    thickness = long[hue].nunique() * 0.6 if hue and share else 1
    height = 1.4 + 0.32 * thickness * long.groupby("panel")[y].nunique().max()
    wrap = min(2, long["panel"].nunique())
    grid = sns.catplot(
        long, x=x, y=y, hue=hue, col="panel", col_wrap=wrap, kind="bar", orient="h", sharey=share,
        sharex=share, height=height, aspect=_WIDTH / wrap / height, err_kws={"linewidth": 1.2},
        **_INTERVAL,
    )  # fmt: skip
    alt = f"Bars of {label} for each {y}" + f" and {hue}" * bool(hue) + ", in a panel per data set."
    return figure(_finish(grid, label, ""), caption, alt)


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
    wrap, ticks = min(2, long["panel"].nunique()), sorted(long[x].unique())
    grid = sns.relplot(
        long, x=x, y=y, hue=hue, style=hue, markers=len(ticks) < 15, col="panel", col_wrap=wrap,
        kind="line", height=3.4, aspect=_WIDTH / wrap / 3.4, facet_kws={"sharey": False},
        err_kws={"alpha": 0.08, "linewidth": 0}, **_INTERVAL,
    )  # fmt: skip
    for axes in grid.set(**{f"{axis}scale": "log" for axis in log}).axes.flat:
        if len(ticks) <= 6:
            axes.set_xticks(ticks)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    alt = f"Lines of {label} against {x}, one for each {hue}, in a panel per data set."
    return figure(_finish(grid, x, label), caption, alt)
