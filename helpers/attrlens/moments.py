"""Means and spreads of embeddings, in bounded memory however many there are."""

import torch
from torch import Tensor

from attrlens.tensors import ROWS, linear


def class_means(rows: Tensor, y: Tensor) -> Tensor:
    """The mean row of each class."""
    y = y.to(rows.device)
    counts = torch.bincount(y)
    return rows.new_zeros(len(counts), rows.shape[1]).index_add_(0, y, rows) / counts[:, None]


def scatter(rows: Tensor, centres: Tensor, y: Tensor | None = None) -> Tensor:
    """The sum of outer products of each row about its class's centre, or about one centre."""
    total = centres.new_zeros(rows.shape[1], rows.shape[1])
    for start in range(0, len(rows), ROWS):
        own = centres if y is None else centres[y[start : start + ROWS]]
        offsets = rows[start : start + ROWS].to(centres.device) - own
        total += linear(offsets.T, offsets.T)
    return total
