"""Checking the parameters that papermill hands to a chapter."""

import ast
import sys
from itertools import pairwise
from typing import Any

from attrlens.errors import AttrlensError, listed

_KINDS = {bool: "True or False", int: "a whole number", float: "a number", str: "text"}


def assignments(cell: str) -> dict[str, object]:
    """The constants that a cell of plain assignments sets."""
    return {
        target.id: ast.literal_eval(node.value)
        for node in ast.parse(cell).body
        if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name)
    }


def check(defaults: dict[str, object], given: dict[str, object]) -> None:
    """Refuse a parameter that the chapter lacks, or a value of another kind than its default."""
    if unknown := given.keys() - defaults.keys():
        raise AttrlensError(
            f"Unknown parameter {listed(unknown)}. There are: {listed(defaults, 20)}."
        )
    for name, value in given.items():
        kind = type(defaults[name])
        if type(value) is not kind and (kind, type(value)) != (float, int):
            raise AttrlensError(f"The parameter {name} should be {_KINDS[kind]}, not {value!r}.")


def _as_typed(name: str) -> str:
    """A text parameter as it stood on papermill's command line, which makes 7 of ``007``."""
    import psutil

    for words in (process.cmdline() for process in psutil.Process().parents()[:3]):
        for flag, key, text in reversed(list(zip(words, words[1:], words[2:], strict=False))):
            if flag in ("-p", "--parameters") and key == name:
                return text
    raise AttrlensError(f"The parameter {name} should be text. Put it in quotes.")


def check_injected() -> dict[str, str]:
    """In a notebook that papermill runs, check its injected cell against the cell before.

    Papermill itself only warns, and would go on with the default of a misspelt parameter. Returns
    the text parameters that it had turned into something else, which are put right.
    """
    shell: Any = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    cells = shell.user_ns["In"][:5] if shell else []
    for before, cell in pairwise(cells):
        if cell.startswith("# Parameters\n"):
            defaults, given = assignments(before), assignments(cell)
            texts = [name for name in given if isinstance(defaults.get(name), str)]
            mended = {name: _as_typed(name) for name in texts if not isinstance(given[name], str)}
            check(defaults, given | mended)
            shell.user_ns.update(mended)
            return mended
    return {}
