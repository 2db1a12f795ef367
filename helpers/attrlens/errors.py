"""What the package raises and warns with when the input, not the code, is at fault."""

from collections.abc import Iterable, Sequence


class AttrlensError(Exception):
    """A problem that the user can put right. The message says how."""


class AttrlensWarning(UserWarning):
    """Something about the input that the user should know, though the result stands."""


def listed(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items for a message."""
    quoted = [repr(str(item)) for item in items]
    more = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def check_lists(texts: Sequence[Sequence[str]], classes: int) -> None:
    """Refuse what is not a list of texts for each class. A string would be read letter by letter."""
    if len(texts) != classes or any(isinstance(own, str) for own in texts):
        raise AttrlensError(
            f"Give a list of texts for each of the {classes} classes, in their order, "
            'such as [["striped", "orange"], ["yellow"]].'
        )
