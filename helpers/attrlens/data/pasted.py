"""Lists of attributes as they are pasted from a document or a chat."""

import re
import warnings
from collections.abc import Sequence

from attrlens.errors import AttrlensError, AttrlensWarning, listed

_BULLETS = "•◦▪▫‣⁃·●○■□►▸➢➤→✓✔☐☑\uf0b7\uf0a7"  # the last two are Word's
_MARK = re.compile(
    rf"""^(?:[\s*]*(?:
        [{_BULLETS}] | [-+>–—]\s | \[[ x]\]\s | o\t            # bullets and tick boxes
      | (?:\d+\.)+(?!\d) | [(\[]?\d+[)\]] | \d+(?::|\s+[-–—])\s  # 1.  1.2.  (1)  1:  1 -
      | \(?(?:[a-z]|[ivx]+)\)\s                                 # a)  (iv)
    )|\*\s)+\s*""",
    re.VERBOSE | re.IGNORECASE,
)
# These may begin an attribute, as in "4 legs" and "t. rex", so the whole list has to agree.
_BARE_NUMBER = re.compile(r"^(\d+)[\s_-]+")
_LETTER = re.compile(r"^([a-z]|[ivx]+)\.\s+", re.IGNORECASE)
_BETWEEN = re.compile(rf"[;|，、；{_BULLETS}]|(?<!\d),|,(?!\d)|\s/\s|\s\d+[.)]\s")


def without_marks(lines: Sequence[str]) -> list[str]:
    """The lines without their numbers and bullets, and without headings such as "Colours:"."""
    lines = [_MARK.sub("", line.strip()) for line in lines]
    lines = [line for line in lines if line and not line.rstrip("*_").endswith(":")]
    numbers = [found[1].lstrip("0") for line in lines if (found := _BARE_NUMBER.match(line))]
    counting = [str(number or "") for number in range(len(lines) + 1)]
    if len(lines) > 1 and numbers in (counting[:-1], counting[1:]):
        return [_BARE_NUMBER.sub("", line) for line in lines]
    letters = {found[1].lower() for line in lines if (found := _LETTER.match(line))}
    if letters >= {"a", "b"} or letters >= {"i", "ii"}:
        return [_LETTER.sub("", line) for line in lines]
    return lines


def refuse_several_on_a_line(where: object, lines: Sequence[str]) -> None:
    """Refuse "red, round". A "long, thin tail" among plain lines is one attribute, with a warning."""
    doubtful = {}
    for line in lines:
        parts = [
            part for part in _BETWEEN.split(re.sub(r'"[^"]*"', "quoted", line)) if part.strip()
        ]
        if len(parts) > 1:
            doubtful[line] = all(len(part.split()) == 1 for part in parts)
    if any(doubtful.values()) or 2 * len(doubtful) >= len(set(lines)) > 0:
        raise AttrlensError(
            f"{where} should hold one attribute a line, but {max(doubtful, key=doubtful.__getitem__)!r} "
            "looks like several. If it is one, put it in double quotes."
        )
    if doubtful:
        message = (
            f"{where} should hold one attribute a line. Each is read as one: {listed(doubtful, 3)}"
        )
        warnings.warn(message, AttrlensWarning, stacklevel=2)
