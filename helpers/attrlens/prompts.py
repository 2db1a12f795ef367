"""Prompts with and without the class name, and the classifiers that they make."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F

from attrlens.encoder.encoder import Encoder
from attrlens.methods.scoring import TEMPERATURE, Scorer, class_means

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


def with_names(names: Sequence[str], attributes: Sequence[Sequence[str]]) -> list[list[str]]:
    """Each class's attributes as named prompts."""
    return [[named(n, a) for a in own] for n, own in zip(names, attributes, strict=True)]


def templated(names: Sequence[str], *templates: str) -> list[list[str]]:
    """Each class's name in each template, where ``{}`` stands for it."""
    return [[template.replace("{}", name) for template in templates] for name in names]


def prompt_scorer(encoder: Encoder, prompts: Sequence[Sequence[str]]) -> Scorer:
    """Score a class by the mean cosine of its prompts.

    That is a product with their mean embedding, which must not be brought back to unit length.
    """
    vectors = encoder.texts([prompt for own in prompts for prompt in own])
    owner = torch.repeat_interleave(torch.tensor([len(own) for own in prompts]))
    return Scorer(class_means(vectors, owner))


def zero_shot(encoder: Encoder, names: Sequence[str]) -> Scorer:
    """The strong zero-shot classifier that few-shot methods start from, with CLIP's logit scale."""
    matrix = prompt_scorer(encoder, templated(names, *SEVEN_TEMPLATES)).matrix
    return Scorer(TEMPERATURE * F.normalize(matrix, dim=1))
