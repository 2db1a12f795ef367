"""The explorer as HTML: a part of a notebook or of the site, or a file of its own."""

import json
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import pandas as pd
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from attrlens.display.markup import Html, table, templates

SOURCES = {
    "llm": "The language model's",
    "paper": "The paper's",
    "ours": "Ours",
    "random": "Random strings",
}
parts: Any = templates.get_template("display/explorer/page.html").module


def _read(name: str) -> str:
    return (files(__package__) / name).read_text("utf-8")


def summary(data: Mapping[str, Any]) -> pd.DataFrame:
    """Each source's accuracy where the sliders start."""
    rows = [
        {"words": SOURCES[view["words"]], "class name": "on" if view["named"] else "off"}
        | {key: view[key] for key in ("accuracy", "low", "high")}
        for view in data["views"]
        if all(view[key] in (None, data["start"][key]) for key in ("k", "truth"))
    ]
    return pd.DataFrame(rows)


def fragment(data: Mapping[str, Any]) -> Html:
    """The explorer. Where scripts do not run, a table of its accuracies stays in its place."""
    markup = f"<style>{_read('explorer.css')}</style>{_read('explorer.html')}"
    content = {**data, "sources": SOURCES, "markup": markup}
    return Html(
        parts.explorer(
            table(summary(data), f"Accuracy in percent. {data['about']}"),
            htmlsafe_json_dumps(content, json.dumps, separators=(",", ":"), allow_nan=False),
            Markup("\n".join(map(_read, ("scores.js", "address.js", "heatmap.js", "explorer.js")))),
        )
    )


def document(data: Mapping[str, Any]) -> str:
    """A whole page that holds the explorer."""
    return str(parts.document(fragment(data)))
