"""Name + words: a few weighted words that correct the class names' classifier."""

import torch
from torch import Tensor

from attrlens.methods.gaussian import fit_gaussians
from attrlens.methods.greedy import Slots, about_centre, whitened
from attrlens.methods.scoring import Scorer
from attrlens.methods.selection import Selection, check_k


def in_words(
    correction: Scorer, images: Tensor, targets: Tensor, words: Tensor, k: int = 10
) -> Selection:
    """The ``k`` positively weighted words per class whose scores best follow ``correction``'s.

    This is least-squares pursuit, measured over the spread of the images. A score that every
    class gains changes no decision, so the fit is free to add one.
    """
    check_k(k, len(words))
    model = fit_gaussians(images, targets, words.device)
    spread = model.covariance + model.means.T @ model.means / len(model.means)
    white, length, root = whitened(words, spread)
    wanted = correction.matrix @ root

    everything = torch.arange(len(words), device=words.device).expand(len(wanted), -1)
    slots, shared = Slots(white, everything, k), -wanted.mean(0)
    for _ in range(2 * k):  # choose every word, then review each once
        slots.advance(wanted + shared)
        for _ in range(3):
            weight = slots.least_squares(wanted + shared).clamp(min=0)
            shared = (slots.combined(weight) - wanted).mean(0)
    scores = correction(model.centre[None])[0]
    return about_centre(words, slots.index, weight / length[slots.index], model.centre, scores)
