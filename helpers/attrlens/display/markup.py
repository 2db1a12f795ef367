"""Results as HTML. Jinja escapes every text on its way into the templates."""

from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup

templates = jinja2.Environment(loader=jinja2.PackageLoader("attrlens", ""), autoescape=True)
parts: Any = templates.get_template("display/parts.html").module
_PROSE = 50  # on a phone, a table with a longer cell is stacked, and any other scrolls


class Html(Markup):
    """Markup that a notebook displays."""

    def _repr_html_(self) -> str:
        return f'<div class="attrlens tex2jax_ignore mathjax_ignore">{self}</div>'

    def __repr__(self) -> str:
        return "(shown as HTML)"


def _cell(value: object) -> object:
    if not isinstance(value, float):
        return value
    if pd.isna(value):
        return ""
    return f"{round(value, 3):.3g}" if abs(value) < 10 else f"{value:,.1f}"


def _for_reading(frame: pd.DataFrame, across: str | None) -> pd.DataFrame:
    """Each figure with its interval in one cell, and one key spread over the columns."""
    if "low" not in frame:
        return frame
    place = frame.columns.get_loc("low") - 1
    value, keys = frame.columns[place], [key for key in frame.columns[:place] if key != across]
    cells = list(map(parts.estimate, frame[value], frame["low"], frame["high"], strict=True))
    frame = frame.assign(**{value: pd.Series(cells, frame.index, object)})
    if across is None:
        return frame.drop(columns=["low", "high", "freedom"], errors="ignore")
    spread = frame.pivot_table(value, keys, across, aggfunc="first", sort=False, fill_value="")
    return spread.reset_index()


def _one_table(frame: pd.DataFrame, across: str | None, heading: str) -> Markup:
    """If every row is on the same data, the heading says so once."""
    if across != "data" and "data" in frame and frame["data"].nunique() == 1:
        heading = f"{heading}, on" if heading else "On"
        heading, frame = f"{heading} {frame['data'].iloc[0]}", frame.drop(columns="data")
    frame = _for_reading(frame, across)
    rows = [list(map(_cell, row)) for row in frame.to_numpy(object)]
    longest = max((len(Markup.escape(cell).striptags()) for row in rows for cell in row), default=0)
    return parts.table(frame.columns, rows, heading, stacks=longest > _PROSE)


def table(frame: pd.DataFrame, caption: str = "", across: str | None = None) -> Html:
    """Show a table, with each figure's interval below it.

    Args:
        frame: any data frame. If it has a ``run`` column, each run gets a table of its own.
        caption: what it shows.
        across: a key whose values become the columns.
    """
    runs = frame.groupby("run", sort=False) if "run" in frame else [("", frame)]
    shown = [
        _one_table(
            rows.drop(columns="run", errors="ignore").dropna(axis=1, how="all")
            if len(rows)
            else rows,
            across,
            run.capitalize(),
        )
        for run, rows in runs
    ]
    return Html(parts.figure(shown, caption))
