"""``witness``: do the words mean the same to a second model?"""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
import torch

from attrlens.encoder.encoder import Encoder
from attrlens.errors import check_lists
from attrlens.evaluation import evaluate
from attrlens.examples import Examples
from attrlens.moments import class_means, scatter
from attrlens.prompts import ByClass
from attrlens.scorer import Scorer


def witness(
    words: ByClass, train: Examples, test: Examples | Sequence[Examples], encoder: Encoder
) -> pd.DataFrame:
    """Let a second model classify with nothing but each class's list of words.

    Random strings are accurate only in the model that chose them, so this tells meaning from
    chance, with no ratings. Every word votes equally, and its score is standardised over the train
    images. No label is used, and nothing is fitted.

    Args:
        words: each class's words, such as a selector's ``words_``.
        train: the images that they were chosen on.
        test: the images to classify, as one set or several.
        encoder: the second model.

    Returns:
        The outcomes, as from :func:`evaluate`.
    """
    check_lists(words, len(train.classes))
    vectors = encoder.texts([word for own in words for word in own])
    seen = encoder.images(train.images)
    centre = seen.mean(0).to(vectors.device)
    variance = (vectors @ scatter(seen, centre) * vectors).sum(1, keepdim=True) / len(seen)
    owner = torch.repeat_interleave(torch.tensor([len(own) for own in words]))
    matrix = class_means(vectors / variance.sqrt(), owner)
    tests = [test] if isinstance(test, Examples) else test
    again = [replace(one, X=encoder.images(one.images)) for one in tests]
    return evaluate(Scorer(matrix, -matrix @ centre), again)
