"""``select``: choose each class's words from its images."""

import warnings

from torch import Tensor

from attrlens.classifier import Classifier
from attrlens.data.pools import PoolSource, load_pool
from attrlens.data.sources import Source, load_images
from attrlens.encoder.digests import file_digests
from attrlens.encoder.encoder import Encoder
from attrlens.errors import AttrlensError, AttrlensWarning, listed
from attrlens.methods.pursuit import TRUTH, check_truth, pursuit
from attrlens.methods.recentring import recentred
from attrlens.methods.selection import Selection, check_k, fit_probe, mean_weights, top_k
from attrlens.task import load_train

METHODS = ("pursuit", "probe", "mean")


def fingerprints(paths: list[str]) -> list[str]:
    """Short content hashes, by which a classifier knows its train images again."""
    return [key[:7].hex() for key in file_digests(paths)]


def choose(
    images: Tensor,
    targets: Tensor,
    words: Tensor,
    method: str,
    k: int,
    truth: float = TRUTH,
    seed: int = 0,
) -> Selection:
    """Run one of the three selectors on embeddings."""
    if method == "pursuit":
        return pursuit(images, targets, words, k, truth)
    if method == "mean":
        return top_k(mean_weights(images, targets, words), k)
    return top_k(fit_probe(images, targets, words, seed=seed).weights, k)


def _warn_of_twins(classifier: Classifier) -> None:
    """The paper's selectors can give two classes the very same words, which then always tie."""
    owners: dict[object, list[str]] = {}
    for label, entry in classifier.classes.items():
        owners.setdefault((entry["bias"], frozenset(entry["attributes"].items())), []).append(label)
    if twins := [" = ".join(labels) for labels in owners.values() if len(labels) > 1]:
        message = f"These classes got the same words, and cannot be told apart: {listed(twins)}"
        warnings.warn(message, AttrlensWarning, stacklevel=3)


def select(
    train: Source,
    pool: PoolSource = "default",
    k: int = 5,
    method: str = "pursuit",
    shots: int | None = None,
    *,
    truth: float = TRUTH,
    unlabelled: Source | None = None,
    seed: int = 0,
    backbone: str = "RN50",
    precision: str = "exact",
) -> Classifier:
    """Choose ``k`` attributes for each class. Class names are used only to clean the pool.

    Args:
        train: a folder with a subfolder per class, a CSV with ``path`` and ``label``, or
            ``dataset:split``.
        pool: a built-in pool's name, a file, or a list of attributes.
        k: attributes per class.
        method: ``pursuit``, or the paper's ``probe`` or ``mean``.
        shots: use only this many images of each class.
        truth: pursuit's dial, from 0 (the words that classify best) to 1 (the words that are
            most present in the images).
        unlabelled: images from where the classifier will be used, to set its biases for them.
            They should cover most of the classes.
        seed: for the draw of shots and the probe's batches.
        backbone: the CLIP model.
        precision: ``exact`` or ``fast``.
    """
    if method not in METHODS:
        raise AttrlensError(f"method is one of {', '.join(METHODS)}, not {method!r}.")
    check_truth(truth)
    if truth != TRUTH and method != "pursuit":
        raise AttrlensError(
            f"truth is the pursuit selector's dial. The {method} selector has none."
        )
    encoder, images = Encoder(backbone, precision), load_images(train)
    attributes = load_pool(pool, images.names.values())
    check_k(k, len(attributes))
    target = None if unlabelled is None else load_images(unlabelled)
    examples = load_train(images, encoder, shots, seed)
    words = encoder.texts(attributes)
    selection = choose(examples.vectors, examples.targets, words, method, k, truth, seed)
    if target is not None:
        selection = recentred(
            selection, words, examples.vectors, examples.targets, encoder.images(target.paths)
        )
    classifier = Classifier.of(selection, attributes, examples.classes, encoder.backbone)
    _warn_of_twins(classifier)
    seen = sorted(set(fingerprints(examples.images.paths)))
    classifier.notes = {"method": method, "trained_on": " ".join(seen)}
    return classifier
