"""Prompts with and without the class name, their controls, and the classifiers that they make."""

import random
from collections.abc import Sequence

import torch
import torch.nn.functional as F

from attrlens.data.pools import BUILT_IN
from attrlens.encoder.encoder import Encoder
from attrlens.errors import check_lists
from attrlens.moments import class_means
from attrlens.scorer import Scorer

ByClass = Sequence[Sequence[str]]  # a list of texts for each class

# The seven of CLIP's ImageNet templates that Tip-Adapter and GDA average.
SEVEN_TEMPLATES = (
    "itap of a {}.",
    "a bad photo of the {}.",
    "a origami {}.",
    "a photo of the large {}.",
    "a {} in a video game.",
    "art of the {}.",
    "a photo of the small {}.",
)


def named(name: str, attribute: str) -> str:
    """Menon and Vondrick's prompt. The attribute's first letters choose the verb, as in theirs."""
    if attribute.startswith(("a", "used")):
        return f"{name}, which is {attribute}."
    if attribute.startswith(("has", "often", "typically", "may", "can")):
        return f"{name}, which {attribute}."
    return f"{name}, which has {attribute}."


def with_names(names: Sequence[str], attributes: ByClass) -> list[list[str]]:
    """Each class's attributes behind its name, as in "tiger, which has black stripes."."""
    check_lists(attributes, len(names))
    return [[named(n, a) for a in own] for n, own in zip(names, attributes, strict=True)]


def templated(names: Sequence[str], *templates: str) -> list[list[str]]:
    """Each class's name in each template, where ``{}`` stands for it."""
    return [[template.replace("{}", name) for template in templates] for name in names]


def random_words(descriptors: ByClass, seed: int) -> list[list[str]]:
    """A control: the same random pairs of words for every class, as many as its average list."""
    rng, dictionary = random.Random(seed), BUILT_IN["dictionary"]()
    count = round(sum(map(len, descriptors)) / len(descriptors))
    return [[" ".join(rng.sample(dictionary, 2)) for _ in range(count)]] * len(descriptors)


def shuffled_between(descriptors: ByClass, seed: int) -> list[list[str]]:
    """A control: each class gets the descriptors of another."""
    order = random.Random(seed).sample(range(len(descriptors)), len(descriptors))
    donor = dict(zip(order, order[1:] + order[:1], strict=True))
    return [list(descriptors[donor[number]]) for number in range(len(descriptors))]


def prompt_scorer(encoder: Encoder, prompts: ByClass) -> Scorer:
    """The classifier that scores each class by the mean cosine of its prompts.

    That is a product with their mean embedding, which must not be brought back to unit length.
    """
    check_lists(prompts, len(prompts))
    vectors = encoder.texts([prompt for own in prompts for prompt in own])
    owner = torch.repeat_interleave(torch.tensor([len(own) for own in prompts]))
    return Scorer(class_means(vectors, owner))


def zero_shot(
    encoder: Encoder, names: Sequence[str], templates: Sequence[str] = SEVEN_TEMPLATES
) -> Scorer:
    """The classifier that few-shot methods start from: a unit vector a class, times the logit scale.

    The default templates are the seven of CLIP's that Tip-Adapter and GDA average.
    """
    matrix = prompt_scorer(encoder, templated(names, *templates)).matrix
    return Scorer(encoder.logit_scale * F.normalize(matrix, dim=1))
