"""Checking the parameters that papermill hands to a chapter."""

import ast
import sys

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
        # Papermill reads a folder named 2024 as a number, so a number may stand for text.
        allowed = {float: (int, float), str: (str, int)}.get(kind, (kind,))
        if type(value) not in allowed:
            raise AttrlensError(f"The parameter {name} should be {_KINDS[kind]}, not {value!r}.")


def check_injected() -> None:
    """In a notebook that papermill runs, check its injected cell against the cell before.

    Papermill itself only warns, and would go on with the default of a misspelt parameter.
    """
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    cells = shell.user_ns["In"][1:3] if shell else []
    if len(cells) == 2 and cells[1].startswith("# Parameters\n"):
        check(*map(assignments, cells))
