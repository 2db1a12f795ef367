"""Expand broad-source.toml into broad.txt, the large attribute pool.

The entries of broad-source.toml are model-written. The script adds visual adjectives from
Princeton's WordNet 3.0 (Debian package wordnet-base); its license is in WORDNET-LICENSE.

    python scripts/make_broad_pool.py /usr/share/wordnet
"""

import argparse
import re
import tomllib
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

WORDS = Path(__file__).resolve().parents[1] / "data_manifests" / "starter" / "words"
ENTRY = re.compile(r"[a-z0-9'-]+( [a-z0-9'-]+){0,3}")
BRITISH = re.compile(r"grey|colour|ochre|sombre|lustre|mould|chequer|centre|[ae]lled$")


def split(text: str) -> list[str]:
    """Return the entries of a comma-separated string."""
    return [" ".join(entry.split()) for entry in text.split(",") if entry.strip()]


def expand(source: dict[str, Any]) -> Iterator[str]:
    """Yield the entries of the themes, the frames and the cross tables."""
    for text in source["themes"].values():
        yield from split(text)
    for frame, text in source["frames"].items():
        yield from map(frame.format, split(text))
    for table in source["cross"]:
        for modifier, part in product(split(table["modifiers"]), split(table["parts"])):
            if part not in modifier.split():  # not "red and red"
                yield f"{modifier} {part}"


def wordnet_adjectives(folder: Path, heads: set[str]) -> Iterator[str]:
    """Yield the words of the head synsets and their satellites, without slang or slurs."""
    for line in (folder / "data.adj").read_text(encoding="utf-8").splitlines():
        if line.startswith(" "):  # the license header
            continue
        offset, _, _, count, *rest = line.partition("|")[0].split()
        end = 2 * int(count, 16)
        pointers = list(zip(rest[end + 1 :: 4], rest[end + 2 :: 4], strict=True))
        similar = {target for symbol, target in pointers if symbol == "&"}
        has_usage_label = any(symbol == ";u" for symbol, _ in pointers)
        if heads & {offset, *similar} and not has_usage_label:
            for lemma in rest[:end:2]:
                word = lemma.partition("(")[0].replace("_", " ")
                if ENTRY.fullmatch(word) and not BRITISH.search(word):
                    yield word


def main() -> None:
    """Write the pool, sorted, one entry a line."""
    parser = argparse.ArgumentParser(description="Expand broad-source.toml into broad.txt.")
    parser.add_argument("wordnet", type=Path, help="folder that holds WordNet 3.0's data.adj")
    parser.add_argument("--source", type=Path, default=WORDS / "broad-source.toml")
    parser.add_argument("--output", type=Path, default=WORDS / "broad.txt")
    args = parser.parse_args()
    if not (args.wordnet / "data.adj").is_file():
        parser.error(f"no data.adj in {args.wordnet}; install wordnet-base")

    source = tomllib.loads(args.source.read_text(encoding="utf-8"))
    written = set(expand(source))
    if malformed := sorted(entry for entry in written if not ENTRY.fullmatch(entry)):
        parser.error(f"entries must be one to four lower-case words: {malformed}")

    adjectives = set(wordnet_adjectives(args.wordnet, set(split(source["wordnet"]["heads"]))))
    adjectives -= set(split(source["wordnet"]["exclude"]))
    # WordNet lists "blue-gray" beside "blue gray": keep one spelling of each entry.
    spellings = {re.sub("[ -]", "", e): e for e in [*sorted(adjectives), *sorted(written)]}
    pool = sorted(set(spellings.values()) - set(split(source["demeaning"]["exclude"])))
    args.output.write_text("\n".join(pool) + "\n", encoding="utf-8")
    print(f"{len(pool)} entries, {len(set(pool) - written)} of them from WordNet")


if __name__ == "__main__":
    main()
