"""A model of the embeddings: one Gaussian per class, all with the same covariance."""

from dataclasses import dataclass

import torch
from torch import Tensor

from attrlens.moments import class_means, scatter

PRIOR_IMAGES = 700  # the prior on the covariance counts as this many images
PRIOR_SHAPE = 0.4  # its share that is shaped like the whole set; the rest is round
WITHIN_SHARE = 0.6  # of the total variance, assumed when no class has a second image


@dataclass(frozen=True)
class Gaussians:
    """Class means about their centre, and the covariance within a class."""

    centre: Tensor
    means: Tensor
    covariance: Tensor


def fit_gaussians(X: Tensor, y: Tensor, device: torch.device) -> Gaussians:
    """Estimate the model. Few images cannot fill a covariance, so it is shrunk to a prior."""
    means = class_means(X, y).to(device)
    centre = means.mean(0)
    offsets, counts = means - centre, torch.bincount(y).to(device)
    within = scatter(X, means, y)
    total = within + (offsets.T * counts) @ offsets
    spare, tiny = len(X) - len(means), 1e-6
    # Copies of one image have no spread, so the assumed share also counts as one image.
    assumed = WITHIN_SHARE * total.trace() / (len(X) - 1) + tiny
    variance = (within.trace() + assumed) / (spare + 1)
    # The set's own shape can be trusted only as far as there are images to show it.
    shaped = PRIOR_SHAPE * min(1, len(X) / 200)
    sphere = torch.eye(len(centre), device=device) / len(centre)
    prior = variance * ((1 - shaped) * sphere + shaped * total / (total.trace() + tiny))
    return Gaussians(centre, offsets, (within + PRIOR_IMAGES * prior) / (spare + PRIOR_IMAGES))
