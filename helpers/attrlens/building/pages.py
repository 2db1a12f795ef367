"""The parts of pages that are generated: the scoreboard, the commands, the data sets, the speeds."""

from pathlib import Path

import pandas as pd

from attrlens import markup
from attrlens.cli import parsers
from attrlens.data.manifests import manifests, read_index
from attrlens.files import read_text
from attrlens.lesson.claims import MARKS, claims_table, published_claims
from attrlens.lesson.results import RECORDED, recorded
from attrlens.markup import Html, tag
from attrlens.paths import BOOK, MANIFESTS, STARTER


def scoreboard() -> Html:
    """Every claim's recorded verdicts, chapter by chapter."""
    sections, tables = [], []
    for chapter in published_claims()["chapter"].unique():
        # Chapter 4's claims about CoOp are judged by the run that trains it in full, if recorded.
        table, long = recorded(chapter, "claims"), recorded(f"{chapter}-long", "claims")
        if table is None:
            continue
        if long is not None:
            long = long[long["id"].isin(["beats-coop", "cheap"])]
            table = pd.concat(
                [table[table["id"] != "cheap"], long.assign(data=long["data"] + ", full CoOp")]
            )
        title = read_text(BOOK / f"{chapter}.py").partition("# # ")[2].splitlines()[0]
        link = tag("a", title, href=f"{chapter}.html")
        summary = tag("summary", link, " ", tag("span", *_badges(table, words=False)))
        sections.append(tag("details", summary, claims_table({"Recorded classroom run": table})))
        tables.append(table)
    totals = _badges(pd.concat(tables), words=True) if tables else []
    return tag("div", tag("p", *totals), *sections, class_="scoreboard")


def _badges(table: pd.DataFrame, words: bool) -> list[Html]:
    counts = table["verdict"].value_counts()
    return [
        tag(
            "b",
            f"{mark} {counts[name]}" + f" × {name}" * words,
            class_=f"verdict {name.replace(' ', '-')}",
            title=name,
        )
        for name, mark in MARKS.items()
        if name in counts
    ]


def commands() -> str:
    """Each command's help, as Markdown."""
    return "\n".join(
        f"## {name}\n\n```text\n{parser.format_help()}```\n"
        for name, parser in parsers()[1].items()
    )


def datasets() -> Html:
    """Each named data set with its profile, credit and terms."""
    sources, rows = read_index(MANIFESTS / "classroom" / "sources.csv").set_index("source"), []
    for name, entry in manifests().items():
        if entry["kind"] == "classroom":
            used = sources.loc[
                read_index(MANIFESTS / "classroom" / f"{name}.csv")["source"].unique()
            ]
            credit = "; ".join(dict.fromkeys(used["dataset"] + ": " + used["terms"]))
        elif entry["kind"] == "official":
            credit = "{credit}: {terms}. {get} It belongs in official/{folder}.".format(**entry)
        else:
            credit = "Bundled and openly licensed; see the starter's credits below."
        rows.append((tag("code", name), f"{entry['title']} ({entry['kind']})", credit))
    return markup.table(pd.DataFrame(rows, columns=["Name", "Content", "Credit and terms"]))


def starter_credits() -> Html:
    """Every artist and photographer of the starter images."""
    table = read_index(STARTER / "sources.csv")
    table["title"] = [
        tag("a", r.title, href=r.url) if r.url else r.title for r in table.itertuples()
    ]
    return markup.table(table[["title", "author", "licence"]].rename(columns=str.capitalize))


def speeds(path: Path) -> Html:
    """A recorded benchmark."""
    table = pd.read_csv(path)
    where = f"Recorded on {table['hardware'].iloc[0]}"
    table["agreement"] = table["agreement"].map("{:.5f}".format, na_action="ignore")
    table = table.drop(columns="hardware").rename(columns={"peer_seconds": "its seconds"})
    alone = table["peer"].isna()
    parts = {
        f"{where}, beside a peer": table[~alone],
        where: table.loc[alone, ["work", "seconds", "note"]],
    }
    return tag(
        "div", *(markup.table(part, caption) for caption, part in parts.items() if len(part))
    )


def generated() -> dict[str, str]:
    """The content of each file that a page includes, by name."""
    parts = {make.__name__: make() for make in (scoreboard, datasets, starter_credits)}
    parts |= {path.stem: speeds(path) for path in RECORDED.glob("benchmark*.csv")}
    return {"commands.md": commands()} | {
        f"{name}.html": part._repr_html_() for name, part in parts.items()
    }
