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


def _verdicts() -> pd.DataFrame:
    chapters = published_claims()["chapter"].unique()
    return pd.concat(recorded(name, "claims").assign(chapter=name) for name in chapters).assign(
        run=RECORDED_RUN
    )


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
    return Html(parts.scoreboard(counts, sections))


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
        rows.append(
            (Markup("<code>{}</code>").format(name), f"{entry['title']} ({entry['kind']})", credit)
        )
    return table(pd.DataFrame(rows, columns=["Name", "Content", "Credit and terms"], dtype=object))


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
