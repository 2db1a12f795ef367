"""Figures in sentences, filled in from the recorded tables so that the two cannot part.

In a page or a Markdown cell, ``{{ at("accuracy", "birds:test", "probe") }}`` is the figure in the
one row of that table which holds those keys. ``{{ holds("collapse", "birds:test") }}``, and
likewise ``fails`` and ``unsettled``, tie a sentence to a claim: they leave nothing on the page, but
the build stops unless the recorded verdict is that one.
"""

from functools import partial

import jinja2
import pandas as pd
from nbformat import NotebookNode

from attrlens.book.claims import published_claims
from attrlens.book.results import recorded
from attrlens.errors import AttrlensError

_VERDICTS = {"holds": "holds", "fails": "does not hold", "unsettled": "inconclusive"}


def _rows(table: pd.DataFrame, keys: tuple[object, ...]) -> pd.DataFrame:
    labels = table.drop(columns=["accuracy", "value", "low", "high", "freedom"], errors="ignore")
    rows = labels.to_numpy(object)
    return table[[all(key in list(row) for key in keys) for row in rows]]


def _figure(page: str, name: str, *keys: object, digits: int = 0, column: str = "") -> str:
    """``name`` is a table of this chapter, or ``CHAPTER/TABLE``."""
    chapter, _, name = name.rpartition("/")
    rows = _rows(recorded(chapter or page, name), keys)
    if len(rows) != 1:
        raise AttrlensError(f"{page} quotes {name} at {keys}, which is {len(rows)} recorded rows.")
    column = column or ("accuracy" if "accuracy" in rows else "value")
    return f"{rows[column].iloc[0]:.{digits}f}"


def _tied(page: str, expected: str, claim: str, *keys: object) -> str:
    chapter = published_claims().at[claim, "chapter"]
    found = set(_rows(recorded(chapter, "claims"), (claim, *keys)).get("verdict", ()))
    if found != {expected}:
        raise AttrlensError(
            f"{page} says that {claim} {expected} on {keys or 'every set'}, but the recorded "
            f"verdicts are {sorted(found)}. Rewrite the sentence."
        )
    return ""


def fill(text: str, page: str) -> str:
    """A page's text with its figures filled in."""
    if "{{ " not in text:
        return text
    tools = {name: partial(_tied, page, verdict) for name, verdict in _VERDICTS.items()}
    template = jinja2.Template(text, undefined=jinja2.StrictUndefined, keep_trailing_newline=True)
    return template.render(at=partial(_figure, page), **tools)


def filled(notebook: NotebookNode, page: str) -> NotebookNode:
    """The same notebook, once its Markdown cells are filled in."""
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = fill(cell.source, page)
    return notebook
