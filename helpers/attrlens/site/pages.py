"""The parts of pages that are generated: the scoreboard, the data sets, the speeds."""

from pathlib import Path
from typing import Any

import pandas as pd
from markupsafe import Markup

from attrlens.book.claims import claims_table, published_claims
from attrlens.book.results import RECORDED, RECORDED_RUN, recorded
from attrlens.data.manifests import manifests, read_index
from attrlens.display.markup import Html, table, templates
from attrlens.files import read_text
from attrlens.paths import BOOK, MANIFESTS, STARTER

parts: Any = templates.get_template("site/pages.html").module
CLASSROOM = MANIFESTS / "classroom"


def _verdicts() -> pd.DataFrame:
    chapters = published_claims()["chapter"].unique()
    rows = pd.concat(recorded(name, "claims").assign(chapter=name) for name in chapters)
    return rows.assign(run=RECORDED_RUN, primary=rows["primary"].eq(True))


def scoreboard() -> Html:
    """Every claim's recorded verdicts, chapter by chapter."""
    rows = _verdicts()
    sections = [
        (
            read_text(BOOK / f"{chapter}.py").partition("# # ")[2].splitlines()[0],
            own["verdict"].value_counts().to_dict(),
            claims_table(own, page=f"{chapter}.html"),
        )
        for chapter, own in rows.groupby("chapter", sort=False)
    ]
    counts = {
        kind: own["verdict"].value_counts().to_dict()
        for kind, own in (
            ("Primary", rows[rows["primary"]]),
            ("Exploratory", rows[~rows["primary"]]),
        )
    }
    papers = published_claims()["source"].str.partition(",")[0].unique()
    return Html(parts.scoreboard(counts, sections, papers))


def readings() -> Html:
    """The claims that can be read in several ways, and whether the verdict depends on the reading."""
    claims, rows = published_claims(), []
    for (name, data), own in (
        _verdicts().dropna(subset="reading").groupby(["id", "data"], sort=False)
    ):
        if len(own) > 1:
            verdicts = parts.readings(zip(own["reading"], own["verdict"], strict=True))
            depends = "yes" if own["verdict"].nunique() > 1 else "no"
            rows.append((f"{claims.at[name, 'claim']} ({data})", verdicts, depends))
    return table(pd.DataFrame(rows, columns=["Claim", "Readings", "Depends?"], dtype=object))


def coverage() -> Html:
    """Each table and figure of both papers, and how far the recorded run goes."""
    return table(
        read_index(MANIFESTS / "published" / "coverage.csv").rename(columns=str.capitalize)
    )


def _dataset(name: str, entry: dict[str, Any]) -> dict[str, object]:
    if entry["kind"] == "official":
        sizes, credit = dict.fromkeys(entry["splits"]), parts.official(entry)
    else:
        bundled = entry["kind"] == "starter"
        index = read_index(STARTER / name / "index.csv" if bundled else CLASSROOM / f"{name}.csv")
        sizes = (
            dict(index.groupby("split", sort=False)["path"].nunique()) if "split" in index else {}
        )
        sources = read_index(CLASSROOM / "sources.csv")
        used = sources[sources["source"].isin(index["source"])]
        credit = parts.starter() if bundled else parts.sources(used.itertuples())
    return {
        "run": f"{entry['kind']} sets",
        "Name": parts.name(name),
        "Content": entry["title"],
        "Splits": parts.splits(sizes),
        "Credit and terms": credit,
    }


def datasets() -> Html:
    """Each named data set with its splits, credit and terms, in a table for each kind."""
    rows = [_dataset(name, entry) for name, entry in manifests().items()]
    caption = (
        "The number beside a split is its images. A classroom credit links to the copy we use."
    )
    return table(pd.DataFrame(rows, dtype=object), caption)


def starter_credits() -> Html:
    """Every artist and photographer of the starter images."""
    rows = [
        (
            Markup('<a href="{}">{}</a>').format(r.url, r.title) if r.url else r.title,
            r.author,
            r.licence,
        )
        for r in read_index(STARTER / "sources.csv").itertuples()
    ]
    return table(pd.DataFrame(rows, columns=["Title", "Author", "Licence"], dtype=object))


def speeds(path: Path) -> Html:
    """A recorded benchmark: the rows that have a peer, and then the others."""
    rows = pd.read_csv(path).rename(columns={"peer_seconds": "its seconds"})
    rows["agreement"] = rows["agreement"].map("{:.5f}".format, na_action="ignore")
    rows["run"] = rows["peer"].isna().map({False: "beside a peer", True: "alone"})
    return table(rows.drop(columns="hardware"), f"Recorded on {rows['hardware'].iloc[0]}.")


def generated() -> dict[str, str]:
    """The content of each file that a page includes, by name."""
    makers = (scoreboard, readings, coverage, datasets, starter_credits)
    made = {make.__name__: make() for make in makers}
    made |= {path.stem: speeds(path) for path in RECORDED.glob("benchmark*.csv")}
    return {f"{name}.html": part._repr_html_() for name, part in made.items()}
