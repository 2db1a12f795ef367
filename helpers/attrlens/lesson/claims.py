"""Claims, and the rule that turns an interval into a verdict."""

from typing import Any

import pandas as pd

from attrlens import markup
from attrlens.data.manifests import read_index
from attrlens.markup import Html, tag
from attrlens.methods.intervals import Estimate, Outcome
from attrlens.paths import MANIFESTS

INFINITY = float("inf")
MARKS = {"holds": "✓", "does not hold": "✗", "inconclusive": "?", "not tested": "–"}


def published_claims() -> pd.DataFrame:
    """Every claim that the book tests, by id."""
    return read_index(MANIFESTS / "published" / "claims.csv").set_index("id")


def verdict(estimate: Estimate, above: float, below: float) -> str:
    """A claim holds if its whole interval lies in the claimed range, and fails if none of it does."""
    if above < estimate.low and estimate.high < below:
        return "holds"
    if estimate.high <= above or below <= estimate.low:
        return "does not hold"
    return "inconclusive"


class Claims:
    """One run's evidence on a chapter's claims."""

    def __init__(self, chapter: str) -> None:
        self._ids = list(published_claims().query("chapter == @chapter").index)
        self._rows: list[dict[str, Any]] = []

    def test(
        self,
        claim: str,
        on: str,
        figure: Outcome | Estimate,
        above: float = 0,
        below: float = INFINITY,
    ) -> None:
        """Judge the claim that, on this data, the figure lies in a range: by default, above 0."""
        estimate = figure.estimate() if isinstance(figure, Outcome) else figure
        bounds = [f"above {above:g}"] * (above > -INFINITY) + [f"below {below:g}"] * (
            below < INFINITY
        )
        row = {"id": claim, "data": on, **estimate._asdict(), "needs": " and ".join(bounds)}
        self._rows.append(row | {"verdict": verdict(estimate, above, below), "why": ""})

    def untested(self, claims: list[str], why: str) -> None:
        """Give the reason for those of these claims that this run has not tested."""
        for claim in claims:
            if all(row["id"] != claim for row in self._rows):
                self._rows.append({"id": claim, "verdict": "not tested", "why": why})

    def table(self) -> pd.DataFrame:
        """A row per claim and data set. Every claim of the chapter must have one."""
        if stray := set(self._ids) ^ {row["id"] for row in self._rows}:
            raise KeyError(f"These claims are unjudged, or not this chapter's: {sorted(stray)}")
        rows = sorted(self._rows, key=lambda row: self._ids.index(row["id"]))
        return pd.DataFrame(
            rows, columns=["id", "data", "value", "low", "high", "needs", "verdict", "why"]
        )


def _evidence(run: str, rows: pd.DataFrame) -> Html:
    lines = []
    for row in rows.itertuples():
        badge = tag(
            "b",
            f"{MARKS[row.verdict]} {row.verdict}",
            class_=f"verdict {row.verdict.replace(' ', '-')}",
        )
        detail = (
            row.why
            if row.verdict == "not tested"
            else f"{row.data}: {row.value:.1f} ({row.low:.1f} to {row.high:.1f})"
        )
        lines.append(tag("div", badge, " ", tag("span", detail)))
    return tag("div", *lines, title=run)


def claims_table(runs: dict[str, pd.DataFrame]) -> Html:
    """Claims down the side, and each run's figures and verdicts beside them."""
    published, rows = published_claims(), []
    for claim in dict.fromkeys(claim for table in runs.values() for claim in table["id"]):
        entry, parts = published.loc[claim], [t[t["id"] == claim] for t in runs.values()]
        needs = [text for part in parts for text in part["needs"].dropna() if text]
        source = (
            entry["source"]
            if entry["source"] == "This book"
            else f"{entry['source']}: {entry['published']}"
        )
        measure = f"Measured: {entry['measure']}, which must be {needs[0]}." if needs else ""
        about = tag(
            "div", tag("b", entry["claim"]), tag("div", f"{source}."), tag("small", measure)
        )
        rows.append([about, *map(_evidence, runs, parts)])
    return tag("div", markup.table(pd.DataFrame(rows, columns=["Claim", *runs])), class_="claims")
