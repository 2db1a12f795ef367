"""Pairwise mutual information between the columns of a feature matrix."""

import torch
import torch.nn.functional as F
from torch import Tensor

from attrlens.tensors import linear


def quantile_bins(features: Tensor, bins: int) -> Tensor:
    """Each value's bin within its column, the bins being equally full."""
    return features.argsort(dim=0, stable=True).argsort(dim=0) * bins // len(features)


def mutual_information(features: Tensor, bins: int = 4) -> Tensor:
    """Columns x columns, in nats. One matrix product counts every pair's joint histogram."""
    count, columns = features.shape
    marks = F.one_hot(quantile_bins(features, bins).T, bins).mT.flatten(0, 1).float().contiguous()
    joint = linear(marks, marks).div_(count)
    joint_entropy = -torch.xlogy(joint, joint).view(columns, bins, columns, bins).sum((1, 3))
    entropy = joint_entropy.diagonal()
    return (entropy[:, None] + entropy - joint_entropy).clamp(min=0)


def shuffled(features: Tensor, seed: int = 0) -> Tensor:
    """Each column in its own random order: whatever information remains is the estimator's bias."""
    order = torch.rand(features.shape, generator=torch.Generator().manual_seed(seed)).argsort(dim=0)
    return features.gather(0, order.to(features.device))


def off_diagonal(matrix: Tensor) -> float:
    """The mean over distinct pairs."""
    return float((matrix.sum() - matrix.trace()) / (len(matrix) * (len(matrix) - 1)))
