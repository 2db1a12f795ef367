"""Claims, and the rule that turns an interval into a verdict."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from attrlens.book.results import keep
from attrlens.book.run import Run
from attrlens.data.manifests import manifests, read_index
from attrlens.display.markup import Html, templates
from attrlens.paths import MANIFESTS

COLUMNS = ["id", "data", "reading", "value", "low", "high", "primary", "verdict", "why"]
parts: Any = templates.get_template("book/claims.html").module


def published_claims() -> pd.DataFrame:
    """Every claim that the book tests, by id, with the range that its figure must lie in."""
    claims = read_index(MANIFESTS / "published" / "claims.csv").set_index("id", drop=False)
    claims["above"] = claims["above"].replace("", "-inf").astype(float)
    claims["below"] = claims["below"].replace("", "inf").astype(float)
    return claims


def verdict(low: float, high: float, above: float, below: float) -> str:
    """A claim holds if its whole interval lies in the claimed range, and fails if none of it does."""
    if above < low and high < below:
        return "holds"
    if high <= above or below <= low:
        return "does not hold"
    return "inconclusive"


def _judged(claim: pd.Series, evidence: pd.DataFrame | str, family: int) -> pd.DataFrame:
    """A claim's rows. On its primary data, the interval is widened for the whole family of tests."""
    evidence = evidence if len(evidence) else "this run has no data for it"
    if isinstance(evidence, str):
        return pd.DataFrame(
            [{"id": claim["id"], "primary": False, "verdict": "not tested", "why": evidence}]
        )
    rows = evidence.rename(columns={"accuracy": "value"}).assign(
        freedom=evidence.get("freedom", np.inf)
    )
    rows = rows.assign(id=claim["id"], primary=evidence["data"].isin(claim["primary"].split()))
    share = np.where(rows["primary"], 0.025 / max(1, family * rows["primary"].sum()), 0.025)
    widening = stdtrit(rows["freedom"], 1 - share) / stdtrit(rows["freedom"], 0.975)
    for end in ("low", "high"):
        rows[end] = rows["value"] + widening * (rows[end] - rows["value"])
        rows[end] = rows[end].clip(*(-100, 100) if claim["unit"] == "points" else (None, None))
    ends = zip(rows["low"], rows["high"], strict=True)
    return rows.assign(verdict=[verdict(*own, claim["above"], claim["below"]) for own in ends])


def judge(chapter: str, evidence: Mapping[str, pd.DataFrame | str]) -> pd.DataFrame:
    """A row per claim, data set and reading. Every claim of the chapter must have its evidence."""
    claims = published_claims()
    own, family = claims[claims["chapter"] == chapter], (claims["primary"] != "").sum()
    if stray := set(own.index) ^ set(evidence):
        raise KeyError(f"These claims are unjudged, or not this chapter's: {sorted(stray)}")
    rows = [_judged(claim, evidence[name], family) for name, claim in own.iterrows()]
    return pd.concat(rows, ignore_index=True).reindex(columns=COLUMNS)


def _described(data: object) -> str:
    """A data set's name, with the start of its title if it has one."""
    title = manifests().get(str(data).partition(":")[0], {}).get("title")
    return f"{data} ({title.partition(':')[0]})" if title else str(data)


def claims_table(rows: pd.DataFrame, page: str = "") -> Html:
    """Claims down the side, and each ``run``'s figures and verdicts beside them.

    With ``page``, each claim links to its place there.
    """
    claims, runs = published_claims(), list(rows["run"].unique())
    rows = rows.assign(described=rows["data"].map(_described))
    entries = [
        (claims.loc[name].to_dict(), [own[own["run"] == run].to_dict("records") for run in runs])
        for name, own in rows.fillna({"reading": ""}).groupby("id", sort=False)
    ]
    return Html(parts.claims(entries, runs, page))


def verdicts(run: Run, evidence: Mapping[str, pd.DataFrame | str]) -> Html:
    """Judge a chapter's claims, save the verdicts, and show them.

    Args:
        run: the run.
        evidence: for each claim in ``claims.csv``, a table from :func:`attrlens.gap` or
            :func:`attrlens.average`, or a text that says why this run cannot test it. Where a paper
            can be read in several ways, the table has a ``reading`` column.
    """
    return claims_table(keep(run, "claims", judge(run.chapter, evidence)))
