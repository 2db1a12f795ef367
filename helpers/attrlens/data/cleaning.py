"""Cleaning a list of attributes: punctuation, duplicates and class names."""

import functools
import re
import unicodedata
from collections.abc import Iterable

import inflection

# Grammatical punctuation. Hyphens and apostrophes inside a word, and a decimal point, stay.
_PUNCTUATION = re.compile(
    r"""[,;:!?"“”„«»()\[\]•…`\ufeff\u200b]|\.(?!\d)|(?<!\w)['*–—-]+(?!\d)|['*]+(?!\w)"""
)
_ONLY_PLURAL = ("shorts", "tights", "glasses")  # their singulars are attributes, not the class
_WORD = re.compile(r"[^\W_]+")


def tidy(attribute: str) -> str:
    """Lower case, single spaces, and no grammatical punctuation."""
    text = unicodedata.normalize("NFC", attribute).lower().replace("’", "'").replace("‘", "'")
    while (bare := _PUNCTUATION.sub(" ", text)) != text:
        text = bare
    return " ".join(text.split())


def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(unicodedata.normalize("NFC", text).lower()))


@functools.cache
def _forms(name: str) -> frozenset[tuple[str, ...]]:
    """A class name's words, singular and plural. "swim trunks / shorts" is two names."""
    forms = set()
    for alternative in re.sub(r"\(.*?\)", "", name).split(" / "):
        if words := _words(alternative):
            *head, last = words
            endings = {last, last + "s", inflection.pluralize(last)}
            if last not in _ONLY_PLURAL:
                endings.add(inflection.singularize(last))
            if last.endswith("o"):
                endings.add(last + "es")
            forms |= {(*head, ending) for ending in endings}
            forms |= {("".join(head) + ending,) for ending in endings}  # "hotdog" for "hot dog"
    return frozenset(forms)


def names_in(texts: Iterable[str], names: Iterable[str]) -> list[list[str]]:
    """For each text, the class names that it contains as whole words, singular or plural."""
    owners: dict[tuple[str, ...], list[str]] = {}
    for name in dict.fromkeys(names):
        for form in _forms(name):
            owners.setdefault(form, []).append(name)
    lengths = {len(form) for form in owners}
    found = []
    for words in map(_words, texts):
        runs = (words[i : i + n] for i in range(len(words)) for n in lengths)
        found.append(sorted({name for run in runs for name in owners.get(run, ())}))
    return found


def clean(attributes: Iterable[str], names: Iterable[str] = ()) -> list[str]:
    """The attributes tidied, once each and in order, without those that contain a class name."""
    unique = [text for text in dict.fromkeys(map(tidy, attributes)) if _WORD.search(text)]
    return [text for text, hits in zip(unique, names_in(unique, names), strict=True) if not hits]
