"""Links from a chapter to the glossary. They are added to its page, so its notebook stays plain."""

import re

from attrlens.files import read_text
from attrlens.paths import BOOK

# Code, formulas, links, headings, emphasis and quotations stay as they are.
_KEPT = (
    r"(?s:```.*?```|\$\$.*?\$\$)|`[^`]*`|\$[^$]*\$|\[[^\]]*\]\([^)]*\)|(?m:^#.*)"
    r'|\*\*[^*]*\*\*|"[^"]*"|<[^>\n]*>|https?://\S+'
)


def terms() -> list[str]:
    """The glossary's entries."""
    entries = read_text(BOOK / "reference" / "glossary.md").partition("```{glossary}")[2]
    return re.findall(r"(?m)^\w.*", entries)


def linked(texts: list[str]) -> list[str]:
    """A page's Markdown cells, with the first use of each term as a link to its entry."""
    unused = {term.lower(): term for term in terms()}
    choices = "|".join(map(re.escape, sorted(unused, key=len, reverse=True)))
    pattern = re.compile(rf"{_KEPT}|(?<![\w-])(?<!\bwe )({choices})s?(?![\w-])", re.IGNORECASE)

    def link(found: re.Match[str]) -> str:
        term = unused.pop((found[1] or "").lower(), None)
        return f"{{term}}`{found[0]} <{term}>`" if term else found[0]

    return [text if text.startswith("## References") else pattern.sub(link, text) for text in texts]
