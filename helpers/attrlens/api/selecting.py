"""``select``: choose each class's words from its images."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import torch

from attrlens.api import ignoring
from attrlens.api.validating import cross_validate, held_out_accuracy, word_evidence
from attrlens.classifier import Classifier
from attrlens.data.manifests import manifests
from attrlens.data.pools import PoolSource, load_pool
from attrlens.encoder.encoder import Encoder
from attrlens.errors import AttrlensError, AttrlensWarning, listed
from attrlens.examples import Examples, Images, Labels, as_train, distinct, embedded, read
from attrlens.methods.base import Selector
from attrlens.methods.calibration import temperature
from attrlens.methods.pursuit import TRUTH, Pursuit
from attrlens.methods.selectors import MeanSelector, ProbeSelector
from attrlens.pool import embed_pool


def _selector(method: str, k: int, truth: float | None, seed: int) -> Selector:
    selectors = {
        "pursuit": Pursuit(k=k, truth=TRUTH if truth is None else truth),
        "probe": ProbeSelector(k=k, seed=seed),
        "mean": MeanSelector(k=k),
    }
    if method not in selectors:
        raise AttrlensError(f"method is one of {', '.join(selectors)}, not {method!r}.")
    if truth is not None and method != "pursuit":
        raise AttrlensError(
            f"truth is the pursuit selector's dial. The {method} selector has none."
        )
    return selectors[method]


def _warn_of_twins(classifier: Classifier) -> None:
    """The paper's selectors can give two classes the very same words, which then always tie."""
    owners: dict[object, list[str]] = {}
    for label, entry in classifier.classes.items():
        owners.setdefault((entry["bias"], frozenset(entry["attributes"].items())), []).append(label)
    if twins := [" = ".join(labels) for labels in owners.values() if len(labels) > 1]:
        message = f"These classes got the same words, and cannot be told apart: {listed(twins)}"
        warnings.warn(message, AttrlensWarning, stacklevel=3)


def _source(examples: Examples) -> dict[str, str]:
    """The note by which ``explain`` finds the train images again. Images in memory get none."""
    if os.path.exists(path := os.path.expanduser(examples.name)):
        return {"train_source": os.path.abspath(path)}
    return {"train_source": examples.name} if examples.name.partition(":")[0] in manifests() else {}


def _temperature(rounds: list[tuple[Selector, Examples]]) -> float:
    scores = torch.cat([refit.scores(held.X) for refit, held in rounds])
    y = torch.cat([torch.tensor(held.y) for _, held in rounds])
    return float(f"{temperature(scores, y):.3g}")


def select(
    train: Images,
    pool: PoolSource = "default",
    k: int = 5,
    method: str = "pursuit",
    shots: int | None = None,
    *,
    labels: Labels = None,
    truth: float | None = None,
    ignore: str | Sequence[str] = (),
    unlabelled: Images = None,
    validate: bool = True,
    seed: int = 0,
    backbone: str = "RN50",
    precision: str = "exact",
    device: str | None = None,
) -> Classifier:
    """Choose up to ``k`` attributes for each class. Class names are used only to clean the pool.

    A class that leans on its surroundings or on the photograph is named in a warning, and in the
    classifier's ``notes["shortcuts"]``.

    Args:
        train: labelled images. A data set's bare name means its train split.
        pool: a built-in pool's name, a file, or a list of attributes.
        k: attributes per class.
        method: ``pursuit``, or the paper's ``probe`` or ``mean``.
        shots: use only this many images of each class.
        labels: each image's class, where the images bring none.
        truth: pursuit's dial, from 0 to 1: the share of a class's images that must have a word.
            The default is 0.5. At 0 it takes the words that classify best, true or not.
        ignore: phrases for what the classifier must not lean on, such as "watermark". Words like
            them leave the pool, and each class that they mark is fitted as it might be without the
            mark. ``notes["ignored"]`` lists those classes. Test the result on unmarked images.
        unlabelled: images from where the classifier will be used, to set its biases for them.
            They should cover most of the classes.
        validate: also cross-validate, for each word's stability and for the accuracy beside that of
            random strings. This takes several more fits.
        seed: for the draw of shots and the probe's batches.
        backbone: the CLIP model.
        precision: ``exact`` or ``fast``.
        device: where to compute. The default is a GPU if there is one.
    """
    selector, encoder = _selector(method, k, truth, seed), Encoder(backbone, precision, device)
    phrases = ignoring.phrases_of(ignore)
    examples = read(train, labels, prefer="train")
    selector.check(len(load_pool(pool, examples.names)))
    target = None if unlabelled is None else read(unlabelled)
    examples = as_train(distinct(examples))
    examples = embedded(examples if shots is None else examples.shots(shots, seed), encoder)

    words, notes = embed_pool(pool, encoder, examples.names), dict[str, Any](_source(examples))
    if phrases:
        words = ignoring.without_synonyms(words, phrases, encoder)
        examples, notes["ignored"] = ignoring.without_marks(examples, phrases, encoder)
    notes["shortcuts"] = ignoring.find_shortcuts(examples, encoder)
    ignoring.warn_of_shortcuts(notes["shortcuts"], examples.classes)

    selector.set_params(pool=words).fit(examples.X, examples.y)
    if target is not None:
        selector = selector.recentred(embedded(target, encoder).X)
    classifier = selector.classifier(examples.classes)
    _warn_of_twins(classifier)
    seen = " ".join(sorted(set(examples.fingerprints)))
    classifier.notes = {"method": method, "trained_on": seen} | notes | classifier.notes
    rounds = cross_validate(selector, examples, seed) if validate else []
    refits = [refit for refit, _ in rounds]
    classifier.notes["word_evidence"] = word_evidence(selector, refits, list(examples.classes))
    if rounds:
        classifier.notes["cross_validation"] = held_out_accuracy(rounds, examples, encoder, seed)
        classifier.notes["temperature"] = _temperature(rounds)
    return classifier
