"""Seaborn plots of tidy result tables, in one style that is safe for colour-blind readers."""

import io
import textwrap
from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from PIL import Image

from attrlens import markup

ACCURACY = "top-1 accuracy (%)"
# With a value and the two ends of its interval as three rows, these draw exactly that interval.
_INTERVAL: dict[str, Any] = {"estimator": "median", "errorbar": ("pi", 100)}

# Okabe and Ito's colours, with grey for their yellow, which is faint on white.
_PALETTE = ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#000000", "#999999"]

sns.set_theme(
    style="whitegrid",
    palette=_PALETTE,
    rc={"text.parse_math": False, "lines.linewidth": 2, "axes.titlesize": 11},
)


def _long(table: pd.DataFrame, value: str) -> pd.DataFrame:
    ends = [table.assign(**{value: table[end]}) for end in ("low", "high") if end in table]
    long = pd.concat([table, *ends], ignore_index=True)
    data = long.get("data", "")
    return long.assign(panel=(data + "\n" + long["run"]).str.strip() if "run" in long else data)


def _finish(grid: sns.FacetGrid, x: str, y: str) -> Figure:
    grid.set_titles("{col_name}").set_axis_labels(x, y)
    for axes in grid.axes.flat:
        axes.tick_params(labelbottom=True)
    grid.figure.set_figwidth(7.6)  # takes back the room that seaborn left for a legend at the side
    if grid.legend is not None:
        sns.move_legend(
            grid, "upper center", bbox_to_anchor=(0.5, 0), ncols=min(3, len(grid.legend.texts))
        )
    grid.figure.tight_layout()
    return grid.figure


def bars(
    table: pd.DataFrame,
    y: str,
    hue: str | None = None,
    x: str = "accuracy",
    label: str = ACCURACY,
    share: bool = True,
) -> Figure:
    """Horizontal bars with their intervals, in a panel for each data set and run."""
    long = _long(table, x)
    long[y] = [textwrap.fill(str(text), 26) for text in long[y]]
    rows = long.groupby("panel")[y].nunique().max() * (
        long[hue].nunique() * 0.6 if hue and share else 1
    )
    height, wrap = 1.4 + 0.32 * rows, min(2, long["panel"].nunique())
    grid = sns.catplot(
        long, x=x, y=y, hue=hue, col="panel", col_wrap=wrap, kind="bar", orient="h", sharey=share,
        sharex=share, height=height, aspect=7.6 / wrap / height, err_kws={"linewidth": 1.2}, **_INTERVAL,
    )  # fmt: skip
    return _finish(grid, label, "")


def curves(
    table: pd.DataFrame,
    x: str,
    hue: str,
    y: str = "accuracy",
    label: str = ACCURACY,
    x_label: str = "",
    log: bool = True,
    bands: bool = True,
    log_y: bool = False,
) -> Figure:
    """Lines with their intervals, in a panel for each data set and run."""
    long = _long(table if bands else table.drop(columns=["low", "high"]), y)
    wrap, few = min(2, long["panel"].nunique()), long[x].nunique() < 15
    grid = sns.relplot(
        long, x=x, y=y, hue=hue, style=hue, markers=few, col="panel", col_wrap=wrap,
        kind="line", height=3.4, aspect=7.6 / wrap / 3.4, facet_kws={"sharey": False},
        err_kws={"alpha": 0.08, "linewidth": 0}, **_INTERVAL,
    )  # fmt: skip
    if log_y:
        for axes in grid.set(yscale="log").axes.flat:
            axes.yaxis.set_major_formatter("{x:g}")
    if log:
        grid.set(xscale="log")
        for axes in grid.axes.flat:
            if long[x].nunique() <= 6:
                axes.set_xticks(sorted(long[x].unique()))
            axes.xaxis.set_major_formatter("{x:g}")
            axes.minorticks_off()
    return _finish(grid, x_label or x, label)


def tradeoff(table: pd.DataFrame) -> Figure:
    """Truth against accuracy for each selector, with pursuit's settings joined by a line."""
    figure, axes = plt.subplots(figsize=(7, 4.2))
    axes.set(xlabel=ACCURACY, ylabel="words that raters confirm (%)")
    if table.empty:
        return figure
    table = table[table["run"] == table["run"].iloc[0]].set_index("selector")
    x, y = (table[table["measure"] == measure] for measure in ("accuracy", "truth"))
    chance, y = y.drop(x.index)["accuracy"].iloc[0], y.loc[x.index]
    dial = x.index.str.startswith("pursuit")
    for group, style in ((dial, "o-"), (~dial, "s")):
        up, along = ((part["high"] - part["low"])[group] / 2 for part in (y, x))
        axes.errorbar(
            x["accuracy"][group], y["accuracy"][group], up, along, fmt=style, elinewidth=0.5
        )
    for name in x.index:
        place = (x.at[name, "accuracy"], y.at[name, "accuracy"])
        axes.annotate(
            name.replace("pursuit, ", ""), place, (5, 3), textcoords="offset points", size=9
        )
    axes.axhline(chance, color="grey", linestyle=":")
    axes.legend(
        [*axes.containers, axes.lines[-1]],
        ["pursuit", "the paper's selectors", "chance"],
        loc="lower right",
    )
    axes.set(title=f"{x['data'].iloc[0]}, {x['run'].iloc[0]}", ylim=(0, None))
    return figure


def matrices(panels: Mapping[str, Any], label: str, axis: str, top: float | None = None) -> Figure:
    """Square matrices side by side on one colour scale."""
    figure, axes = plt.subplots(1, len(panels), figsize=(8, 3), layout="constrained", squeeze=False)
    for ax, (title, matrix) in zip(axes[0], panels.items(), strict=True):
        image = ax.imshow(
            np.asarray(matrix), cmap="viridis", vmin=0, vmax=top, interpolation="nearest"
        )
        ax.set(title=title, xlabel=axis, ylabel=axis, xticks=[], yticks=[])
    figure.colorbar(image, ax=axes, label=label, shrink=0.8)
    return figure


def as_image(figure: Figure) -> Image.Image:
    """Draw a figure and close it."""
    content = io.BytesIO()
    figure.savefig(
        content, dpi=130, bbox_inches="tight", facecolor="white", pil_kwargs={"compress_level": 0}
    )
    plt.close(figure)
    return Image.open(content).convert("RGB")


def captioned(figure: Figure, caption: str, alt: str) -> markup.Html:
    """A plot with its caption and its description for those who cannot see it."""
    image = markup.tag(
        "img", src=markup.data_uri(as_image(figure), 92), alt=alt, style="max-width:100%"
    )
    return markup.figure(image, caption)
