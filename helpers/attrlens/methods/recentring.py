"""Setting a classifier's biases for a new domain, from its unlabelled images."""

import torch
from torch import Tensor

from attrlens.methods.scoring import class_means
from attrlens.methods.selection import Selection


def recentred(
    selection: Selection, words: Tensor, images: Tensor, targets: Tensor, unlabelled: Tensor
) -> Selection:
    """Cancel the move from the train images' mean to the unlabelled images' mean.

    Part of that move may be only another mix of the classes, which must not be cancelled. It shows
    mostly along the direction in which the classes differ most, so that direction is left alone.
    The new images must still cover a broad range of the classes.
    """
    means = class_means(images, targets)
    move = unlabelled.mean(0) - means.mean(0)
    widest = torch.linalg.svd(means - means.mean(0), full_matrices=False).Vh[0]
    move = move - (move @ widest) * widest
    bias = selection.bias - selection.scorer(words).matrix @ move.to(words.device)
    return Selection(selection.index, selection.weight, bias)
