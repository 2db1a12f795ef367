"""Expand pool-source.toml into pool.csv and sorts.csv, the default attribute pool.

python scripts/make_pool.py
"""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

WORDS = Path(__file__).resolve().parents[1] / "data_manifests" / "starter" / "words"
COLUMNS = ["attribute", "kind", "topic", "prompt"]


def split(text: str) -> list[str]:
    """The entries of a comma-separated string, with "red/blue head" written out."""
    entries = []
    for first, *rest in map(str.split, text.split(",")):
        entries += [" ".join([option, *rest]) for option in first.split("/")]
    return entries


def marked(word: str, markers: dict[str, str]) -> list[str]:
    """The keys that have a marker in this word."""
    return [key for key in markers if any(f" {m} " in f" {word} " for m in split(markers[key]))]


def sorts(source: dict[str, Any]) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each sort's name, examples and words. It is named after its family and its first example."""
    for family, members in source["sorts"].items():
        for key, words in members.items():
            examples = [] if key == "all" else split(key)
            yield "/".join([family, *examples[:1]]), examples, split(words)


def rows(source: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    """A word, its kind, topic and prompt, where it is usual, and where it is possible."""
    for topic in source["topics"]:
        families = "|".join(split(topic["of"])) if "of" in topic else ""
        for answer in split(topic["answers"]):
            prompt = topic["prompt"].format(answer)
            for frame in split(topic.get("frames", "{}")):
                yield frame.format(answer), topic["kind"], topic["name"], prompt, families, families
    shared = {family: split(text) for family, text in source["shared"].items()}
    for sort, _, words in sorts(source):
        family = sort.split("/")[0]
        for word in words:
            kind = [*marked(word, source["kinds"]), "part"][0]
            possible = family if word.split()[-1] in shared.get(family, ()) else sort
            yield word, kind, "", "", sort, possible


def tables(source: dict[str, Any]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table of words, and the table of examples."""
    pool = pd.DataFrame(rows(source), columns=[*COLUMNS, "usual", "possible"])
    pool = pool.groupby(COLUMNS, sort=False, as_index=False).agg(lambda s: "|".join(s.unique()))
    pool["meanings"] = ["|".join(marked(word, source["meanings"])) for word in pool["attribute"]]
    trust = {topic["name"]: topic.get("trust", 1) for topic in source["topics"]}
    pool["trust"] = pool["topic"].map(trust).fillna(1).map("{:g}".format)
    pairs = [(example, sort) for sort, examples, _ in sorts(source) for example in examples]
    return pool, pd.DataFrame(pairs, columns=["example", "sort"])


def main() -> None:
    """Write both tables."""
    pool, examples = tables(tomllib.loads((WORDS / "pool-source.toml").read_text(encoding="utf-8")))
    pool.to_csv(WORDS / "pool.csv", index=False)
    examples.to_csv(WORDS / "sorts.csv", index=False)
    print(f"{pool['attribute'].nunique()} attributes for {examples['sort'].nunique()} sorts")


if __name__ == "__main__":
    main()
