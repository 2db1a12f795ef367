"""The change in each attribute's mean score between two sets of images."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from torch import Tensor

from attrlens.errors import AttrlensError
from attrlens.moments import scatter
from attrlens.pool import Pool
from attrlens.scorer import TEMPERATURE
from attrlens.tensors import linear


def _profile(X: Tensor, words: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Each attribute's mean score and that mean's variance, with no images x pool matrix."""
    centre = X.mean(0).to(words.device)
    spread = (linear(words, scatter(X, centre)) * words).sum(1).clamp(min=0)
    variance = TEMPERATURE**2 * spread / (len(X) - 1) / len(X)
    return (TEMPERATURE * words @ centre).cpu().double().numpy(), variance.cpu().double().numpy()


def attribute_shift(before: Tensor, after: Tensor, pool: Pool) -> pd.DataFrame:
    """Every attribute's change beyond what the pool shares, with its 95% Welch interval.

    A change of domain moves every cosine together. So each word is taken relative to the pool's
    average word, whose own change is kept as ``attrs["shared"]``.

    Among thousands of words some intervals miss zero by chance. ``significant`` allows for that
    (Bonferroni): two samples of one distribution have any such word at most one time in twenty.
    """
    if min(len(before), len(after)) < 2:
        raise AttrlensError("A shift needs at least two different images on each side.")
    average = pool.vectors.mean(0)
    words = pool.vectors - average
    (old, old_variance), (new, new_variance) = _profile(before, words), _profile(after, words)
    change, variance = new - old, old_variance + new_variance + 1e-10
    freedom = variance**2 / (
        old_variance**2 / (len(before) - 1) + new_variance**2 / (len(after) - 1) + 1e-20
    )
    reach = stdtrit(freedom, 0.975) * variance**0.5
    table = pd.DataFrame(
        {
            "attribute": pool.words,
            "change": change,
            "low": change - reach,
            "high": change + reach,
            "significant": abs(change) > stdtrit(freedom, 1 - 0.025 / len(pool)) * variance**0.5,
        }
    )
    table.attrs["shared"] = TEMPERATURE * float((after.mean(0) - before.mean(0)) @ average.cpu())
    return table.sort_values("change", ascending=False, kind="stable", ignore_index=True)
