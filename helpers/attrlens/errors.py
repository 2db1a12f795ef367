"""What the package raises and warns with when the input, not the code, is at fault."""

from collections.abc import Iterable


class AttrlensError(Exception):
    """A problem that the user can put right. The message says how."""


class AttrlensWarning(UserWarning):
    """Something about the input that the user should know, though the result stands."""


def listed(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items for a message."""
    quoted = [repr(str(item)) for item in items]
    more = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more
