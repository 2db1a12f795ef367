"""Finding the classes that a concept marks, and taking the mark off their embeddings.

A watermark moves an image's embedding a long way, but only a small part of that move lies along
the text "watermark". So the text serves to find the marked classes, and not to mend them.
"""

import torch
from torch import Tensor

from attrlens.moments import class_means

MARKED = 2.0  # how far a marked class stands out on a concept
NEIGHBOURS = 7  # unmarked classes that a marked one is rebuilt from
THINGS = 100  # names of things that may describe how it differs from them
RIDGE = 0.01


def standing_out(X: Tensor, y: Tensor, directions: Tensor) -> Tensor:
    """Classes x directions: how far a class's mean is above the median class's.

    The unit is the usual spread, within classes and between them.
    """
    scores = X @ directions.T
    means = class_means(scores, y)
    within = (scores - means[y]).square().sum(0) / max(1, len(X) - len(means))
    above = means - means.median(0).values
    between = (1.48 * above.abs().median(0).values) ** 2  # a variance that outliers do not move
    return above / (within + between + 1e-5).sqrt()


def mended(X: Tensor, y: Tensor, marked: Tensor, things: Tensor) -> Tensor:
    """The embeddings, with each ``marked`` class moved to where it might lie without its mark.

    Such a class differs from its unmarked neighbours by what it shows and by the mark. Only the
    part of that difference is kept which a mix of the names of ``things`` can express. "Collie"
    and "beagle" say much about two dogs, and little about a watermark.
    """
    means = class_means(X, y)
    moves = torch.zeros_like(means)
    for number in marked.nonzero()[:, 0]:
        mean, clean = means[number], means if marked.all() else means[~marked]
        origin = clean[(clean - mean).norm(dim=1).argsort()[:NEIGHBOURS]].mean(0)
        names = things[(things @ (origin + mean)).topk(THINGS).indices]
        names = names - names.mean(0)
        gram = names @ names.T
        ridge = RIDGE * gram.trace() * torch.eye(THINGS, device=X.device)
        kept = torch.linalg.solve(gram + ridge, names @ (mean - origin)) @ names
        moves[number] = origin + kept - mean
    return X + moves[y]
