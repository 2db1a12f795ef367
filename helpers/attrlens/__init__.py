"""What the words in a CLIP classifier really measure.

Names load on first use, so that ``attrlens --help`` does not wait for torch.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "AttrlensError": "errors",
    "AttrlensWarning": "errors",
    "Audit": "api.auditing",
    "Classifier": "classifier",
    "Encoder": "encoder.encoder",
    "Explanation": "api.classifying",
    "Predictions": "api.classifying",
    "audit": "api.auditing",
    "classify": "api.classifying",
    "embed": "api.embedding",
    "explain": "api.classifying",
    "fetch": "data.fetch",
    "load": "classifier",
    "select": "api.selecting",
    "shift": "api.shifting",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'attrlens' has no attribute {name!r}")
    return getattr(import_module(f"attrlens.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
