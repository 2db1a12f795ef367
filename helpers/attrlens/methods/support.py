"""Which words a class's images support, and so which ones pursuit may choose from.

An image *has* a word if the word can be said of the sort of thing that the image seems to show,
and if it holds its own against its rivals there: "red" against the other colours. CLIP tells things
apart far better than it sees their parts, so a part rests mostly on the first test, and a colour on
the second.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from attrlens.methods.vocabulary import Vocabulary
from attrlens.moments import class_means
from attrlens.scorer import TEMPERATURE
from attrlens.tensors import linear

POSSIBLE = 0.2  # the least probability that an image shows a thing that could have the word
USUAL = 0.001  # and that it shows one that usually does
NEAR_BEST = 0.25  # the least share of the best rival's score
# The share of the set's mean image that is removed before words are tested. None would leave CLIP's
# liking for some texts; all would deny two yellow classes their yellow.
CENTRING = 0.5
PENALTY = 0.04  # on words that are only possible, or that are beaten by a rival
BONUS = 0.5  # for words that stand out in the class
PLAIN_BONUS = 4.0  # no sorts vouch for a plain list's words, so standing out counts for more
MOST_CANDIDATES = 400


class Shortlist(NamedTuple):
    """What each class may choose from. The tensors are classes x candidates.

    Attributes:
        rows: the candidates' rows among the words.
        bonus: added to the logarithm of a word's gain. Minus infinity rules the word out.
        penalty: taken from it, divided by the square of the class's rate of error. So a class
            turns to a doubtful word only while it is being confused with others.
        repeats: given one word per class, which of the candidates say the same.
    """

    rows: Tensor
    bonus: Tensor
    penalty: Tensor | float = 0.0
    repeats: Callable[[Tensor, Tensor], Tensor] | None = None


def _recognise(images: Tensor, vocabulary: Vocabulary) -> Tensor:
    """Images x examples: the probability of each, within the family of the most probable one."""
    logits = TEMPERATURE * linear(F.normalize(images, dim=1), vocabulary.examples)
    family = vocabulary.families[logits.argmax(1, keepdim=True)]
    return logits.masked_fill(vocabulary.families != family, -torch.inf).softmax(1)


def _against_rivals(images: Tensor, vocabulary: Vocabulary) -> Tensor:
    """Images x words: each score as a share of its topic's best. With no topic, 1 if positive."""
    scores = linear(images, vocabulary.probes).clamp(min=0)
    topics = vocabulary.topics.expand_as(scores)
    best = scores.new_zeros(len(images), int(vocabulary.topics.max()) + 1)
    best = best.scatter_reduce(1, topics, scores, "amax").gather(1, topics)
    return scores / best.where(topics > 0, scores).clamp(min=1e-9)


def support(X: Tensor, y: Tensor, vocabulary: Vocabulary) -> tuple[Tensor, Tensor]:
    """Classes x words: the share of images that have the word, and the mean belief in it, 0 to 1."""
    device = vocabulary.words.device
    means = class_means(X, y).to(device)
    share, belief = means.new_zeros(2, len(means), len(vocabulary.words))
    rows = max(1, 2**22 // len(vocabulary.words))
    for block, labels in zip(X.split(rows), y.split(rows), strict=True):
        x, own = block.to(device), labels.to(device)
        standing = _against_rivals(x - CENTRING * means.mean(0), vocabulary)
        has, sure = standing > NEAR_BEST, torch.ones_like(standing)
        if len(vocabulary.examples):
            # One image is easily mistaken, so its class's mean has an equal say.
            shows = _recognise(x + means[own], vocabulary)
            usual = linear(shows, vocabulary.usual)
            has &= (usual > USUAL) & (linear(shows, vocabulary.possible) > POSSIBLE)
            sure = usual * standing**4  # a close second is believed, a distant one hardly
        share.index_add_(0, own, has.float())
        belief.index_add_(0, own, sure)
    counts = torch.bincount(y).to(device)[:, None]
    return share / counts, belief / counts


def supported(
    X: Tensor, y: Tensor, vocabulary: Vocabulary, offered: Tensor, truth: float
) -> tuple[Shortlist, Tensor]:
    """The offered words that a share ``truth`` of each class's images have, and all the shares."""
    share, belief = support(X, y, vocabulary)
    # A class needs a word, so if none reaches the bar, the best supported ones do.
    bar = share.masked_fill(~offered, 0).amax(1, keepdim=True).clamp(max=truth)
    passed = (share >= bar) & offered

    means = class_means(X, y).to(share.device)
    presence = linear(means - means.mean(0), vocabulary.probes)
    presence = presence / presence.amax(1, keepdim=True).clamp(min=1e-6)
    length = min(int(passed.sum(1).max()), MOST_CANDIDATES)
    presence, rows = presence.masked_fill(~passed, -torch.inf).topk(length)

    # The fewer the images, the less their gains in accuracy can be believed.
    strength = 2 * truth * (1 + 2 / torch.bincount(y).to(share.device))[:, None]
    bonus = strength * (BONUS if len(vocabulary.examples) else PLAIN_BONUS) * presence
    # A word is in doubt only if the belief in it is below a half.
    penalty = -2 * truth * PENALTY * (2 * belief.gather(1, rows)).clamp(1e-6, 1).log()
    return Shortlist(rows, bonus, penalty, vocabulary.repeats), share


def most_present(means: Tensor, words: Tensor, k: int) -> Shortlist:
    """With no test of truth: the words that stand out most in each of these centred class means.

    There are four for each class that it must be told from, from 30 to 400. With few rivals, a
    longer list buys only stranger words. A slight bonus for the top of it steadies the choice.
    """
    length = min(max(min(4 * len(means), MOST_CANDIDATES), 30, 4 * k), len(words))
    presence, rows = linear(means, F.normalize(words - words.mean(0), dim=1)).topk(length)
    return Shortlist(rows, 25 / 64 * presence / presence[:, :1].clamp(min=1e-6))
