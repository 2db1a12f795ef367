"""The classifiers that a report compares: one for each setting of its controls."""

from collections import Counter
from collections.abc import Iterator, Sequence

from attrlens.classifier import Classifier
from attrlens.data.pools import random_strings
from attrlens.display.explorer.packing import Setting, View
from attrlens.encoder.encoder import Encoder
from attrlens.examples import Examples
from attrlens.methods.pursuit import TRUTH, Pursuit
from attrlens.methods.selectors import ProbeSelector
from attrlens.pool import Pool, embed_pool
from attrlens.prompts import ByClass, with_names

MANY_CLASSES = 200  # beyond which the sliders have few stops, since each stop is a fit


def _equal_votes(train: Examples, texts: ByClass, backbone: str) -> Classifier:
    votes = [{text: n / len(own) for text, n in Counter(own).items()} for own in texts]
    classes = {
        label: {"name": name, "bias": 0.0, "attributes": own}
        for (label, name), own in zip(train.classes.items(), votes, strict=True)
    }
    return Classifier(backbone, classes).centred_on(train.X.mean(0))


def _name_free(
    train: Examples, pool: Pool, probe: ProbeSelector, k: int, seed: int, encoder: Encoder
) -> Iterator[tuple[Setting, Classifier]]:
    many = len(train.classes) > MANY_CLASSES
    control = embed_pool(random_strings(len(pool), seed), encoder)
    for count in sorted({n for n in ((1, k) if many else (1, 2, 3, 5, k)) if n <= len(pool)}):
        yield Setting("paper", count), probe.keep(count).classifier(train.classes)
        for truth in sorted({0, TRUTH} if many else {0, 0.25, 0.5, 0.75, TRUTH}):
            fitted = Pursuit(pool, count, truth).fit(train.X, train.y)
            yield Setting("ours", count, truth), fitted.classifier(train.classes)
        # No string is true, so the control may take whichever help: it should be hard to beat.
        fitted = Pursuit(control, count, 0).fit(train.X, train.y)
        yield Setting("random", count), fitted.classifier(train.classes)


def views(
    train: Examples,
    pool: Pool,
    probe: ProbeSelector,
    descriptors: Sequence[Sequence[str]] | None,
    k: int,
    seed: int,
    encoder: Encoder,
) -> list[View]:
    """Every classifier, alone and with its words behind the class name, where they vote equally."""
    bare = list(_name_free(train, pool, probe, k, seed, encoder))
    if descriptors:
        bare.insert(0, (Setting("llm"), _equal_votes(train, descriptors, encoder.backbone)))
    found = []
    for setting, model in bare:
        words = [list(entry["attributes"]) for entry in model.classes.values()]
        pairs = zip(train.names, words, with_names(train.names, words), strict=True)
        # A class that was given no word still has its name.
        prompts = [dict(zip(texts, own, strict=True)) or {name: ""} for name, own, texts in pairs]
        named = _equal_votes(train, [list(own) for own in prompts], encoder.backbone)
        word_in = {prompt: word for own in prompts for prompt, word in own.items()}
        found += [View(setting, model, {}), View(setting._replace(named=True), named, word_in)]
    return found
