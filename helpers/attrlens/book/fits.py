"""Remembering slow fits, so that a chapter run again takes seconds."""

import functools
import time
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import safetensors.torch
import torch
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from attrlens.encoder.naming import identity
from attrlens.encoder.store import Store
from attrlens.evaluation import evaluate
from attrlens.examples import Examples
from attrlens.methods.base import Method
from attrlens.paths import STARTER
from attrlens.pool import Pool
from attrlens.tensors import default_device


@functools.cache
def _code() -> str:
    """A hash of the package, so that a changed helper is never answered with an old result."""
    files = sorted([*Path(__file__).parents[1].rglob("*.py"), *STARTER.glob("words/*.csv")])
    return joblib.hash([version("torch"), str(default_device()), *map(Path.read_bytes, files)])


def _content(name: str, value: Any) -> Any:
    """A parameter in a form that joblib hashes by its content."""
    if isinstance(value, Pool):
        described = value.table is not None and list(value.table)
        return "\n".join(value.words), _content(name, value.vectors), described
    if isinstance(value, tuple):
        return [_content(name, part) for part in value]
    if name == "backbone":
        return identity(value)
    return value.cpu().numpy() if isinstance(value, torch.Tensor) else value


def fit(method: Method, train: Examples) -> Any:
    """``method.fit(train.X, train.y)`` on a copy, recalled from the cache if it was done before.

    The copy's ``seconds_`` is the time that the fit took when it was really made.
    """
    fitted = clone(method)
    parameters = {name: _content(name, value) for name, value in method.get_params().items()}
    key = joblib.hash([_code(), parameters, train.X.numpy(), train.y], "sha1").encode()
    own = type(method).__module__.startswith("attrlens.")  # a notebook's class may have changed
    store = Store("fits", type(method).__name__)
    if own and (stored := store.get([key])):
        fitted._start(train.X, train.y)
        tensors = safetensors.torch.load(stored[key])
        vars(fitted).update({name: t.to(default_device()) for name, t in tensors.items()})
    else:
        start = time.perf_counter()
        learned = vars(fitted.fit(train.X, train.y)).items()
        tensors = {name: t.cpu().clone() for name, t in learned if isinstance(t, torch.Tensor)}
        tensors["seconds_"] = torch.tensor(time.perf_counter() - start)
        store.put([(key, safetensors.torch.save({n: t.contiguous() for n, t in tensors.items()}))])
    vars(fitted)["seconds_"] = float(tensors["seconds_"])
    return fitted


def tune(
    make: Callable[..., Any],
    grid: Mapping[str, Sequence[Any]],
    train: Examples,
    folds: int = 4,
    used: int | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """The setting that is most accurate in cross-validation. In a tie, or with one shot, the first.

    Args:
        make: a function from examples and a setting, as keywords, to a classifier.
        grid: the values to try for each keyword.
        train: the examples.
        folds: how many parts to divide them into, if every class has that many images.
        used: how many of those parts to hold out in turn. The default is all.
        seed: for the division.
    """
    settings = list(ParameterGrid(grid))
    folds = min(folds, train.table.groupby("label")["group"].nunique().min())
    right = np.zeros(len(settings))
    for held in train.folds(folds, seed)[:used] if folds > 1 and len(settings) > 1 else ():
        rest, part = train.take(~held), train.take(held)
        right += [evaluate(make(rest, **setting), part)["correct"].sum() for setting in settings]
    return settings[right.argmax()]
