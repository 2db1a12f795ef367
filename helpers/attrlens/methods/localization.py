"""Heatmaps from patch embeddings, and the pointing game that scores them."""

import numpy as np
import torch
from torch import Tensor


def heatmaps(patches: Tensor, queries: Tensor) -> Tensor:
    """Images x queries x grid x grid: each cell's product with each query vector."""
    return torch.einsum("nyxd,qd->nqyx", patches.to(queries.device), queries).cpu()


def peak(heatmap: Tensor) -> tuple[float, float]:
    """The centre of the hottest cell, as shares of the width and the height."""
    row, column = divmod(int(heatmap.argmax()), heatmap.shape[1])
    return (column + 0.5) / heatmap.shape[1], (row + 0.5) / heatmap.shape[0]


def in_boxes(point: tuple[float, float], boxes: np.ndarray) -> bool:
    """Whether the point lies in any of the boxes, each ``x0, y0, x1, y1``."""
    return bool(((boxes[:, :2] <= point) & (point <= boxes[:, 2:])).all(1).any())


def region(patches: Tensor, box: np.ndarray) -> Tensor:
    """The mean embedding of the cells that a box touches, in one image's grid."""
    size = len(patches)
    left, top = np.minimum(np.floor(box[:2] * size).astype(int), size - 1)
    right, bottom = np.ceil(box[2:] * size).astype(int)
    return patches[top : max(bottom, top + 1), left : max(right, left + 1)].mean((0, 1))
