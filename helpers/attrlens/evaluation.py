"""The table of outcomes, with a row per image, and the figures that are made from it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.special import stdtrit
from torch import Tensor

from attrlens.errors import AttrlensError, check_lists
from attrlens.examples import Examples
from attrlens.tensors import ROWS


def credit(scores: Tensor, y: Tensor, top: int = 1) -> Tensor:
    """Per image, the chance that its class is among the ``top`` when ties are broken at random."""
    own = scores.gather(1, y[:, None])
    rounding = 1e-6 * own.abs().nan_to_num(posinf=0)
    ahead = (scores > own + rounding).sum(1)
    tied = ((scores - own).abs() <= rounding).sum(1).clamp(min=1)
    return ((top - ahead) / tied).clamp(0, 1) * own[:, 0].isfinite()


def _scores(model: Any, X: Tensor, labels: list[str]) -> Tensor:
    """A column for each of ``labels``, from a scorer or from any scikit-learn classifier."""
    if callable(model):
        return model(X)
    known = torch.as_tensor(model.decision_function(X.numpy()), dtype=torch.float32)
    known = torch.stack([-known, known], 1) / 2 if known.ndim == 1 else known
    columns = [labels.index(c) if isinstance(c, str) else int(c) for c in model.classes_]
    scores = torch.full((len(X), len(labels)), -torch.inf)
    scores[:, columns] = known
    return scores


def evaluate(model: Any, test: Examples | Sequence[Examples], top: int = 1) -> pd.DataFrame:
    """Score a classifier on images. This table of *outcomes* is what every experiment returns.

    Args:
        model: a :class:`Scorer`, or a fitted scikit-learn classifier with a ``decision_function``.
        test: one set of examples, or several.
        top: count an image as right if its class is among this many.

    Returns:
        A row per image: the set's name as ``data``, the ``image``, its ``group``, its ``label``,
        the label ``predicted`` with its ``score`` and its ``margin`` over the runner-up, and
        ``correct``. That is 1 or 0, or a share where the image's class ties with others.
    """
    if not isinstance(test, Examples):
        return pd.concat([evaluate(model, one, top) for one in test], ignore_index=True)
    labels, shape = list(test.classes), (len(test), min(2, len(test.classes)))
    allowed = torch.from_numpy(np.isin(labels, test.images.among or labels))
    barred = torch.zeros(len(labels)).masked_fill(~allowed & allowed.any(), -torch.inf)
    # Filled in place: small results kept between large scratch matrices would fragment the heap.
    best, winners, correct = np.empty(shape), np.empty(shape, int), np.empty(len(test))
    for start in range(0, len(test), ROWS):
        rows = slice(start, start + ROWS)
        scores = _scores(model, test.X[rows], labels).cpu() + barred
        if len(broken := scores.isnan().any(1).nonzero()):
            path = test.images.paths[start + int(broken[0])]
            raise AttrlensError(f"The classifier gives {path} a score that is not a number.")
        best[rows], winners[rows] = scores.topk(shape[1])
        correct[rows] = credit(scores, torch.tensor(test.y[rows]).clamp(min=0), top)
    names, known = np.array(labels, dtype=object), test.y >= 0
    return pd.DataFrame(
        {
            "data": test.name,
            "image": test.table["path"],
            "group": test.table["group"],
            "label": pd.Series(names[test.y], dtype=str).where(known),
            "predicted": names[winners[:, 0]],
            "score": best[:, 0],
            "margin": best[:, 0] - best[:, -1],
            "correct": np.where(known, correct, np.nan),
        }
    )


def _interval(rows: pd.DataFrame, of: str, step: float) -> dict[str, float]:
    """A column's mean, with a t interval whose variance adds that of groups and that of draws.

    One more image is imagined to have gone the other way, by ``step``, so that a handful of images
    on which two methods agree does not pass for certainty.
    """
    values = rows[of].to_numpy(float)
    mean, parts = values.mean(), []  # a variance and its degrees of freedom for each source
    group = pd.factorize(rows["group"])[0] if "group" in rows else np.arange(len(rows))
    draw = pd.factorize(rows["draw"].fillna(0))[0] if "draw" in rows else np.zeros(len(rows), int)
    for unit, floor in ((group, step * (int(draw.max()) + 1)), (draw, 0.0)):
        totals = np.bincount(unit, values - mean)
        if (count := len(totals)) > 1:
            part = (totals @ totals + floor**2) / len(values) ** 2 * count / (count - 1)
            parts.append((part, count - 1))
    variance = sum(v for v, _ in parts)
    freedom = variance**2 / sum(v**2 / f for v, f in parts) if variance else np.inf
    reach = stdtrit(freedom, 0.975) * variance**0.5 if parts else np.inf
    return {of: mean, "low": mean - reach, "high": mean + reach, "freedom": freedom}


def _by_keys(table: pd.DataFrame, by: str | Sequence[str]) -> Any:
    """The table's parts for each data set and each combination of ``by``, as (keys, rows)."""
    keys = list(dict.fromkeys(["data", *([by] if isinstance(by, str) else by)]))
    for values, rows in table.groupby(keys, sort=False, dropna=False):
        yield dict(zip(keys, values, strict=True)), rows


def average(table: pd.DataFrame, of: str, by: str | Sequence[str] = ()) -> pd.DataFrame:
    """The mean of any column, with its 95% interval, for each ``data`` and each value of ``by``.

    Rows count as independent, unless they share a ``group`` or a ``draw``.

    Returns:
        The keys, the mean as ``value``, ``low``, ``high``, and the interval's degrees of ``freedom``.
    """
    rows = [keys | _interval(part, of, step=0) for keys, part in _by_keys(table, by)]
    return pd.DataFrame(rows).rename(columns={of: "value"})


def _once_each(outcomes: pd.DataFrame) -> list[str]:
    """The columns that tell outcomes apart. A key that was forgotten would mix experiments."""
    identity = [column for column in ("image", "draw") if column in outcomes]
    if "image" in identity and outcomes.duplicated(identity).any():
        raise AttrlensError(
            "An image has several outcomes here. Filter the table, or add the column that tells "
            "them apart to the keys."
        )
    return identity


def accuracy(outcomes: pd.DataFrame, by: str | Sequence[str] = ()) -> pd.DataFrame:
    """Accuracy in percent, with its 95% interval, for each ``data`` and each value of ``by``.

    The interval allows for images that share a ``group``, and for the variation between the values
    of a ``draw`` column, if there is one. Where all classes tie, chance is exact and has none.
    """
    if outcomes.empty:
        return pd.DataFrame()
    rows = []
    for keys, part in _by_keys(outcomes, by):
        _once_each(part)
        marks = 100.0 * part["correct"].astype(float)
        tied = marks.min() == marks.max() and 0 < marks.min() < 100
        found = _interval(part.assign(accuracy=marks), "accuracy", step=0 if tied else 100)
        rows.append(
            keys | {name: np.clip(found[name], 0, 100) for name in ("accuracy", "low", "high")}
        )
    return pd.DataFrame(rows)


def _without_lone_draw(rows: pd.DataFrame) -> pd.DataFrame:
    """A condition with one draw is compared with every draw of the other."""
    return rows.drop(columns="draw") if "draw" in rows and rows["draw"].nunique() < 2 else rows


def gap(
    outcomes: pd.DataFrame, first: object, second: object, by: str, within: str | Sequence[str] = ()
) -> pd.DataFrame:
    """How far one condition is ahead of another, in points, paired by image and by draw.

    Args:
        outcomes: a table from :func:`evaluate`, with columns of your own for the conditions.
        first: a value of the column ``by``.
        second: the value to compare it with.
        by: the column that holds the conditions.
        within: further columns. There is a row for each ``data`` and each of their values.

    Returns:
        A table like that of :func:`average`.
    """
    rows = []
    for keys, part in _by_keys(outcomes[outcomes[by].isin([first, second])], within):
        one, other = (_without_lone_draw(part[part[by] == side]) for side in (first, second))
        if len(one) and len(other):
            shared = sorted({*_once_each(one)} & {*_once_each(other)})
            theirs = other[[c for c in ("image", "draw", "correct") if c in other]]
            pairs = one.merge(theirs, on=shared, suffixes=("", " of the second"))
            ahead = pairs["correct"].astype(float) - pairs["correct of the second"].astype(float)
            rows.append(keys | _interval(pairs.assign(value=100 * ahead), "value", step=100))
    if len(outcomes) and not rows:
        raise AttrlensError(f"No images have both {first!r} and {second!r} as their {by}.")
    return pd.DataFrame(rows, columns=None if rows else ["data", "value", "low", "high"])


def lift(words: Sequence[Sequence[str]], true: pd.DataFrame) -> pd.DataFrame:
    """How much truer each class's words are of it than of the other classes.

    The plain share of true words is easy to game, with one list that fits every class. Such a list
    has a lift of 0.

    Args:
        words: each class's words, in the order of the rows of ``true``.
        true: classes x words: whether the word is true of the class.

    Returns:
        A row per class, in percent: its ``label``, the share of its words that are ``true`` of it,
        that share when its list is ``dealt`` to the other classes, and the difference, ``lift``.
    """
    check_lists(words, len(true))
    rows = []
    for label, own in zip(true.index, words, strict=True):
        shares = 100 * true[list(own)].mean(axis=1)
        rows.append({"label": label, "true": shares[label], "dealt": shares.drop(label).mean()})
    return pd.DataFrame(rows).eval("lift = true - dealt")
