"""What a saved classifier must look like, and messages that name the place where it does not."""

import difflib
from typing import Any

from attrlens.data.names import as_label
from attrlens.errors import AttrlensError, listed

FORMAT = 1
_LARGEST = 1e12  # a weight or bias beyond this could overflow a score


def check(content: Any, where: str) -> None:
    """Refuse parsed JSON that is not a classifier of a format that this release reads."""
    version = content.get("format") if isinstance(content, dict) else None
    if type(version) is int and version > FORMAT:
        raise AttrlensError(
            f"{where} has format {version}, which is newer than {FORMAT}. Upgrade attrlens."
        )
    _fields(content, where, {"format": int, "backbone": str, "classes": dict}, {"trained_on": str})
    if version != FORMAT:
        raise AttrlensError(f'{where}: "format" should be {FORMAT}, not {version!r}.')
    classes = content["classes"]
    if len({as_label(label) for label in classes} - {""}) < len(classes):
        raise AttrlensError(f'{where}: "classes" has an empty label, or one label twice.')
    for label, entry in classes.items():
        place = f"{where}, class {label!r}"
        _fields(entry, place, {"bias": object, "attributes": dict}, {"name": str})
        _number(entry["bias"], f"{place}: the bias")
        for text, weight in entry["attributes"].items():
            if not text.strip():
                raise AttrlensError(f"{place} has an empty attribute.")
            _number(weight, f"{place}: the weight of {text!r}")
    if not any(entry["attributes"] for entry in classes.values()):
        raise AttrlensError(f'{where}: no class under "classes" has an attribute.')


def _fields(value: Any, where: str, required: dict[str, type], optional: dict[str, type]) -> None:
    """Check an object's fields. Others are kept, unless they look like a slip for a known one."""
    kinds = {int: "a whole number", str: "text", dict: "an object in { }"}
    if not isinstance(value, dict):
        raise AttrlensError(f"{where} should be an object in {{ }} with {listed(required)}.")
    known = required | optional
    for key, item in value.items():
        if key in known:
            if not isinstance(item, known[key]):
                raise AttrlensError(f"{where}: {key!r} should be {kinds[known[key]]}.")
        elif close := difflib.get_close_matches(key.lower(), known, n=1, cutoff=0.75):
            raise AttrlensError(
                f"{where} has the unknown field {key!r}. Did you mean {close[0]!r}?"
            )
        elif "attributes" in known and isinstance(item, int | float):
            raise AttrlensError(f"{where}: {key!r} has a weight, but stands outside 'attributes'.")
    if missing := [key for key in required if key not in value]:
        raise AttrlensError(f"{where} lacks {listed(missing)}.")


def _number(value: Any, what: str) -> None:
    if type(value) not in (int, float) or not abs(value) < _LARGEST:
        raise AttrlensError(f"{what} should be a number, not {value!r}.")
