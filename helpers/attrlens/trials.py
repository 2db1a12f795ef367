"""A record of which test images each method got right."""

from typing import Any

import numpy as np
import pandas as pd

from attrlens.methods.intervals import Outcome
from attrlens.methods.scoring import Scores
from attrlens.task import Examples


class Trials:
    """Per-image results under keys such as ``method`` and ``shots``.

    The same keys again are a further draw.
    """

    def __init__(self) -> None:
        self._draws: dict[tuple[tuple[str, Any], ...], list[np.ndarray]] = {}

    def add(
        self, tests: Examples | list[Examples], scorer: Scores, top: int = 1, **keys: Any
    ) -> None:
        """Evaluate a classifier on one or more test sets, each under its name as the key ``data``."""
        for test in tests if isinstance(tests, list) else [tests]:
            self.add_hits(test.hits(scorer, top), data=test.name, **keys)

    def add_hits(self, hits: Any, **keys: Any) -> None:
        """Record per-image marks that were worked out elsewhere."""
        self._draws.setdefault(tuple(keys.items()), []).append(np.asarray(hits, dtype=float))

    def __call__(self, **keys: Any) -> Outcome:
        """The one result that has these keys."""
        found = [draws for own, draws in self._draws.items() if keys.items() <= dict(own).items()]
        if len(found) != 1:
            raise KeyError(f"{len(found)} results have the keys {keys}")
        return Outcome.of_hits(found[0])

    def table(self) -> pd.DataFrame:
        """A tidy table: the keys, then accuracy in percent with its 95% interval."""
        rows = []
        for keys, draws in self._draws.items():
            value, low, high = Outcome.of_hits(draws).estimate()
            rows.append(
                dict(keys) | {"accuracy": value, "low": max(low, 0.0), "high": min(high, 100.0)}
            )
        return pd.DataFrame(rows)
