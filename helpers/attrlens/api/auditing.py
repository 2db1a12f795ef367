"""``audit``: what a file of descriptors measures once the class name is taken away."""

from dataclasses import dataclass

import pandas as pd

from attrlens.data.cleaning import names_in
from attrlens.data.descriptors import DescriptorSource, keys_for, read_descriptors
from attrlens.data.manifests import manifests
from attrlens.data.names import readable
from attrlens.data.sources import load_images
from attrlens.display.markup import Html, parts, table
from attrlens.encoder.encoder import Encoder
from attrlens.errors import AttrlensError
from attrlens.evaluation import accuracy, evaluate
from attrlens.examples import Images, Labels, distinct, embedded, labelled, read
from attrlens.prompts import prompt_scorer, random_words, shuffled_between, templated, with_names

DRAWS = 3


@dataclass(frozen=True, repr=False)
class Audit:
    """The result of an audit.

    Attributes:
        accuracy: a row per ``prompt``, with ``accuracy`` and its 95% interval, in percent.
        named: the descriptors that contain a class name: ``class``, ``descriptor``, the names that
            it ``contains``, and whether its ``own`` class's is among them.
        classes: how many classes the images were scored among.
    """

    accuracy: pd.DataFrame
    named: pd.DataFrame
    classes: int

    def _headings(self) -> tuple[str, str]:
        return (
            f"Top-1 accuracy among {self.classes} classes (chance is {100 / self.classes:.1f}%)",
            f"{len(self.named)} descriptors contain a class name, {self.named['own'].sum()} their own",
        )

    def __repr__(self) -> str:
        first, second = self._headings()
        lines = [f"  {row[0]}: {row[1]} [{row[2]}]" for row in self.named.itertuples(index=False)]
        return "\n".join([first, self.accuracy.round(1).to_string(index=False), "", second, *lines])

    def _repr_html_(self) -> str:
        first, second = self._headings()
        return Html(
            table(self.accuracy, first) + parts.details(second, table(self.named))
        )._repr_html_()


def audit(
    descriptors: DescriptorSource,
    test: Images,
    *,
    labels: Labels = None,
    test_classes_only: bool = False,
    seed: int = 0,
    backbone: str = "RN50",
    precision: str = "exact",
    device: str | None = None,
) -> Audit:
    """Score descriptors with class names, without them, and against random and shuffled ones.

    Args:
        descriptors: a JSON file or a dict that maps each class to a list of descriptors.
        test: labelled images. Their classes are matched to the descriptors' by name.
        labels: each image's class, where the images bring none.
        test_classes_only: leave out the file's classes that have no test image. Otherwise they
            compete too, unless the images are a named data set, which brings its own class list.
        seed: for the random controls, each of which is drawn three times.
        backbone: the CLIP model.
        precision: ``exact`` or ``fast``.
        device: where to compute. The default is a GPU if there is one.
    """
    encoder, by_key = Encoder(backbone, precision, device), read_descriptors(descriptors)
    examples = distinct(read(test, labels))
    images = examples.images
    classes = {label: images.names[label] for label in dict.fromkeys(images.labels)}
    dataset, colon, _ = images.name.partition(":")
    indexed = colon and manifests().get(dataset, {}).get("kind") in ("starter", "classroom")
    if indexed and not test_classes_only:
        classes = load_images(dataset).names
    keys = keys_for(by_key, classes)
    if not indexed and not test_classes_only:
        keys |= {key: key for key in sorted(by_key.keys() - keys.values())}
    if len(keys) < 2:
        raise AttrlensError(
            f"An audit needs two classes or more, and has only {next(iter(keys))!r}."
        )
    classes = {label: readable(key) for label, key in sorted(keys.items())}
    names, own = list(classes.values()), [by_key[keys[label]] for label in classes]

    prompts = {
        ("name only", seed): templated(names, "{}"),
        ("name + descriptors", seed): with_names(names, own),
        ("descriptors alone", seed): own,
    }
    for draw in range(seed, seed + DRAWS):
        moved = shuffled_between(own, draw)
        prompts["name + random words", draw] = with_names(names, random_words(own, draw))
        prompts["name + shuffled descriptors", draw] = with_names(names, moved)
        prompts["shuffled descriptors alone", draw] = moved
    scorers = {key: prompt_scorer(encoder, texts) for key, texts in prompts.items()}
    examples = embedded(labelled(examples, classes), encoder)
    outcomes = pd.concat(
        evaluate(scorer, examples).assign(prompt=prompt, draw=draw)
        for (prompt, draw), scorer in scorers.items()
    )

    pairs = [(name, text) for name, texts in zip(names, own, strict=True) for text in texts]
    found = zip(pairs, names_in([text for _, text in pairs], names), strict=True)
    rows = [(name, text, ", ".join(hits), name in hits) for (name, text), hits in found if hits]
    named = pd.DataFrame(rows, columns=["class", "descriptor", "contains", "own"])
    return Audit(accuracy(outcomes, by="prompt").drop(columns="data"), named, len(classes))
