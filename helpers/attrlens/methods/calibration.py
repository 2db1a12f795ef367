"""The one number that turns a classifier's scores into probabilities."""

import torch
from torch import Tensor


def temperature(scores: Tensor, y: Tensor) -> float:
    """What to divide held-out scores by, so that their softmax best predicts the classes ``y``.

    One more image is imagined to have gone wrong (Platt's rule), or a few images that are all
    right would make every probability 1.
    """
    scores, doubt = scores.cpu().double(), 1 / (len(y) + 2)
    own = scores.gather(1, y[:, None])
    wanted = (1 - doubt) * own + doubt * (scores.sum(1, keepdim=True) - own) / (scores.shape[1] - 1)
    scale = max(float(scores.std(1).mean()), 1e-9)
    trials = (scale * torch.logspace(-2.5, 1.5, 81)).tolist()
    return min(trials, key=lambda t: float(((scores - wanted) / t).logsumexp(1).mean()))
