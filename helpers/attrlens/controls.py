"""The prompts that tell what descriptors add to a class name, and their controls."""

import random
from collections.abc import Sequence

from attrlens.data.pools import BUILT_IN

Descriptors = Sequence[Sequence[str]]


def random_words(descriptors: Descriptors, seed: int) -> list[list[str]]:
    """One list of random dictionary word pairs for all classes, as long as their average list."""
    rng, dictionary = random.Random(seed), BUILT_IN["dictionary"]()
    count = round(sum(map(len, descriptors)) / len(descriptors))
    return [[" ".join(rng.sample(dictionary, 2)) for _ in range(count)]] * len(descriptors)


def shuffled_between(descriptors: Descriptors, seed: int) -> list[list[str]]:
    """Each class gets the descriptors of another."""
    order = random.Random(seed).sample(range(len(descriptors)), len(descriptors))
    donor = dict(zip(order, order[1:] + order[:1], strict=True))
    return [list(descriptors[donor[number]]) for number in range(len(descriptors))]
