"""The part of an audit that looks at one descriptor at a time."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from attrlens.data.cleaning import names_in, tidy
from attrlens.data.descriptors import read_descriptors
from attrlens.data.wordnet import relatives
from attrlens.encoder.encoder import Encoder
from attrlens.examples import Examples
from attrlens.methods.pursuit import Pursuit
from attrlens.moments import class_means, scatter
from attrlens.pool import Pool
from attrlens.prompts import ByClass

SEEN = 0.25  # the least separation, in standard deviations, of a descriptor that is seen
HARM = 0.05  # what a list's separation may lose to a descriptor that is merely idle
NEAREST = 5  # a relative gives a class away if the class's name is among this many nearest to it
OFFERS = 8  # words selected for each class, from which the better ones come


def hidden_names(classes: Mapping[str, str], texts: ByClass, encoder: Encoder) -> list[list[str]]:
    """For each class's texts, the word that gives the class away, or "" if none does.

    That is its name, or a WordNet relative that the model reads as near to it: "bunny" for a
    rabbit, but not "green" for a cucumber. The starter's names make up the field, so that the
    answer depends little on how many classes there are.
    """
    field = list(dict.fromkeys([*classes.values(), *read_descriptors("emoji")]))
    prompts = encoder.texts([f"a photo of a {name}." for name in field])

    def points_to(word: str, name: str) -> bool:
        nearest = (prompts @ encoder.texts([f"a photo of a {word}."])[0]).topk(NEAREST).indices
        return word not in classes.values() and field.index(name) in nearest

    found = []
    for (label, name), own in zip(classes.items(), texts, strict=True):
        hits = names_in(own, [name, *sorted(relatives({label: name}))])
        telling = ([w for w in words if w == name or points_to(w, name)] for words in hits)
        found.append([max(words, key=len, default="") for words in telling])
    return found


def _separation(vectors: Tensor, lead: Tensor, covariance: Tensor) -> np.ndarray:
    """How far each text's score on a class is above that on the others, in standard deviations."""
    spread = (vectors @ covariance * vectors).sum(1).clamp(min=1e-12).sqrt()
    return (vectors @ lead / spread).numpy()


def check_descriptors(
    examples: Examples, descriptors: ByClass, pool: Pool, encoder: Encoder
) -> pd.DataFrame:
    """The table of :attr:`Audit.descriptors`, for examples in the classes of ``descriptors``."""
    hidden = hidden_names(examples.classes, descriptors, encoder)
    tables = [
        pd.DataFrame({"class": name, "descriptor": own, "hides": hides})
        for name, own, hides in zip(examples.names, descriptors, hidden, strict=True)
    ]
    present, y = np.unique(examples.y, return_inverse=True)
    if len(present) > 1:  # or there is nothing to compare a class with
        means = class_means(examples.X, torch.from_numpy(y))
        leads = (means - means.mean(0)) * len(means) / (len(means) - 1)
        covariance = scatter(examples.X, examples.X.mean(0)) / len(examples)
        offers = Pursuit(pool, min(OFFERS, len(pool))).fit(examples.X, y).words_
        classes = dict(list(examples.classes.items())[number] for number in present)
        telling = hidden_names(classes, offers, encoder)
        for number, lead, words, tells in zip(present, leads, offers, telling, strict=True):
            table, vectors = tables[number], encoder.texts(descriptors[number]).cpu()
            whole = _separation(vectors.sum(0, keepdim=True), lead, covariance)
            table["separation"] = _separation(vectors, lead, covariance)
            table["gain"] = whole - _separation(vectors.sum(0) - vectors, lead, covariance)
            table["seen"], table["helps"] = table["separation"] > SEEN, table["gain"] > -HARM

            taken = set(map(tidy, descriptors[number]))
            fresh = [w for w, tell in zip(words, tells, strict=True) if not tell and w not in taken]
            strength = pd.Series(_separation(encoder.texts(fresh or words).cpu(), lead, covariance))
            better = [fresh[i] for i in strength[strength > SEEN].index] if fresh else []
            failing = table.index[~table["seen"] | ~table["helps"] | (table["hides"] != "")]
            table["better"] = pd.Series(dict(zip(failing, better, strict=False)), dtype=str)
    columns = ["class", "descriptor", "seen", "helps", "hides", "better", "separation", "gain"]
    table = pd.concat(tables, ignore_index=True).reindex(columns=columns)
    table = table.astype({"seen": "boolean", "helps": "boolean", "better": object})
    return table.fillna({"better": ""})
