"""Tidy result tables, laid out for reading."""

import pandas as pd

from attrlens import markup


def shown(run: str, table: pd.DataFrame, across: str | None) -> markup.Html:
    """One run's table. If every row is on the same data, the heading says so once."""
    heading = run.capitalize()
    if across != "data" and "data" in table and table["data"].nunique() == 1:
        heading, table = f"{heading}, on {table['data'].iloc[0]}", table.drop(columns="data")
    return markup.table(_wide(table, across), heading)


def _wide(table: pd.DataFrame, across: str | None) -> pd.DataFrame:
    """A tidy table for reading: each figure with its margin, and one key spread over the columns."""
    if "low" not in table:
        return table
    value = table.columns[table.columns.get_loc("low") - 1]
    keys = [key for key in table.columns[: table.columns.get_loc(value)] if key != across]
    reach = (table["high"] - table["low"]) / 2
    cells = table.assign(
        **{value: [f"{v:.1f}\u00a0±{r:.1f}" for v, r in zip(table[value], reach, strict=True)]}
    )
    if across is None:
        return cells[[*keys, value]]
    spread = cells.pivot_table(value, keys, across, aggfunc="first", sort=False).fillna("")
    return spread.reset_index()
