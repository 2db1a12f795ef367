"""Means with 95% intervals, over test images and over draws of the shots."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtrit


class Estimate(NamedTuple):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float

    def minus(self, other: "Estimate") -> "Estimate":
        """The difference from a figure that was measured on other images."""
        value = self.value - other.value
        reach = float(np.hypot(self.high - self.value, other.high - other.value))
        return Estimate(value, value - reach, value + reach)


@dataclass(frozen=True)
class Outcome:
    """A measurement on each test image (columns) in each draw (rows).

    Subtracting two outcomes pairs them image by image and draw by draw.

    Attributes:
        values: draws x images.
        step: how far one image moves its value by going from wrong to right, or 0.
    """

    values: np.ndarray
    step: float = 0.0

    @classmethod
    def of_hits(cls, hits: object) -> Self:
        """Accuracy in percent, from 0-or-1 marks per image, or one such row per draw."""
        return cls(100 * np.atleast_2d(np.asarray(hits, dtype=float)), step=100.0)

    @classmethod
    def of_repeats(cls, figures: object) -> Self:
        """One figure from each of several independent repeats."""
        return cls(np.asarray(figures, dtype=float)[:, None])

    def __sub__(self, other: Self) -> Self:
        return type(self)(self.values - other.values, max(self.step, other.step))

    def __mul__(self, factor: float) -> Self:
        return type(self)(self.values * factor, self.step * abs(factor))

    @classmethod
    def mean_of(cls, outcomes: Sequence[Self]) -> Self:
        """Image by image, the mean of several outcomes."""
        return cls(np.mean([one.values for one in outcomes], axis=0), outcomes[0].step)

    def estimate(self) -> Estimate:
        """The mean, with a t interval whose variance adds that of images and that of draws.

        One more image is imagined to have gone the other way, so that a handful of images on
        which two methods agree does not pass for certainty.
        """
        variances, freedoms = [], []
        for means, floor in ((self.values.mean(0), self.step**2), (self.values.mean(1), 0)):
            if (count := len(means)) > 1:
                variances.append((means.var() * count + floor) / (count - 1) / count)
                freedoms.append(count - 1)
        value, variance = float(self.values.mean()), sum(variances)
        if not variances:
            return Estimate(value, -np.inf, np.inf)
        if not variance:
            return Estimate(value, value, value)
        freedom = variance**2 / sum(v**2 / f for v, f in zip(variances, freedoms, strict=True))
        reach = float(stdtrit(freedom, 0.975) * variance**0.5)
        return Estimate(value, value - reach, value + reach)
