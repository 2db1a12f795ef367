"""``audit``: what a file of descriptors measures once the class name is taken away."""

from dataclasses import dataclass

import pandas as pd

from attrlens.api.descriptor_checks import check_descriptors
from attrlens.data.cleaning import names_in
from attrlens.data.descriptors import DescriptorSource, keys_for, read_descriptors
from attrlens.data.manifests import manifests
from attrlens.data.names import readable
from attrlens.data.pools import PoolSource
from attrlens.data.sources import load_images
from attrlens.display.markup import Html, parts, table
from attrlens.encoder.encoder import Encoder
from attrlens.errors import AttrlensError
from attrlens.evaluation import accuracy, evaluate
from attrlens.examples import Images, Labels, distinct, embedded, labelled, read
from attrlens.pool import embed_pool
from attrlens.prompts import prompt_scorer, random_words, shuffled_between, templated, with_names

DRAWS = 3
LISTED = 20  # rows of a long table that are printed


@dataclass(frozen=True, repr=False)
class Audit:
    """The result of an audit.

    Attributes:
        accuracy: a row per ``prompt``, with ``accuracy`` and its 95% interval, in percent.
        named: the descriptors that contain a class name: ``class``, ``descriptor``, the names that
            it ``contains``, and whether its ``own`` class's is among them.
        classes: how many classes the images were scored among.
        by_class: a row per ``class`` that has ``images``, with its accuracy ``with name`` and
            ``without name``, in percent. The class that loses most comes first.
        descriptors: a row per ``class`` and ``descriptor``. Its ``separation`` is how much higher
            it scores on the class's images than on the others, in standard deviations, and it is
            ``seen`` if that is over 0.25. So a trait that every class has is not seen. Its ``gain``
            is what it adds to the separation of its name-free list, and it ``helps`` unless that is
            under -0.05. ``hides`` is a word of it that gives the class away. Where it fails any of
            the three, ``better`` offers a word that is seen. That is chosen on these same images,
            so test it on others.
    """

    accuracy: pd.DataFrame
    named: pd.DataFrame
    classes: int
    by_class: pd.DataFrame
    descriptors: pd.DataFrame

    def failures(self) -> pd.DataFrame:
        """The descriptors that fail a check, with the ``fault`` in words and a ``better`` word."""
        rows = self.descriptors.fillna({"seen": True, "helps": True})
        faults = [
            ", ".join(
                [f"hides the name ({row.hides})"] * bool(row.hides)
                + ["not seen"] * (not row.seen)
                + ["does not help"] * (not row.helps)
            )
            for row in rows.itertuples()
        ]
        rows = rows.assign(fault=faults).query("fault != ''")
        rows = rows.sort_values(["hides", "separation"], ascending=[False, True])
        return rows[["class", "descriptor", "fault", "better"]].reset_index(drop=True)

    def _sections(self) -> dict[str, pd.DataFrame]:
        failures, own = self.failures(), self.named["own"].sum()
        chance = f"chance is {100 / self.classes:.1f}%"
        return {
            f"Top-1 accuracy among {self.classes} classes ({chance})": self.accuracy,
            f"{len(self.named)} descriptors contain a class name, {own} their own": self.named,
            "Each class's accuracy, the most dependent on its name first": self.by_class,
            f"{len(failures)} of {len(self.descriptors)} descriptors fail a check": failures,
        }

    def __repr__(self) -> str:
        blocks = []
        for heading, rows in self._sections().items():
            shown = [rows.head(LISTED).round(1).to_string(index=False)] * bool(len(rows))
            more = [f"and {len(rows) - LISTED} more"] * (len(rows) > LISTED)
            blocks.append("\n".join([heading, *shown, *more]))
        return "\n\n".join(blocks)

    def _repr_html_(self) -> str:
        (heading, first), *rest = self._sections().items()
        folded = (parts.details(summary, table(rows)) for summary, rows in rest)
        return Html(table(first, heading) + Html().join(folded))._repr_html_()


def _by_class(outcomes: pd.DataFrame, classes: dict[str, str]) -> pd.DataFrame:
    named, bare = (
        outcomes[outcomes["prompt"] == prompt].groupby("label")["correct"]
        for prompt in ("name + descriptors", "descriptors alone")
    )
    rows = pd.DataFrame(
        {"images": named.size(), "with name": 100 * named.mean(), "without name": 100 * bare.mean()}
    )
    rows = rows.loc[(bare.mean() - named.mean()).sort_values(kind="stable").index]
    return rows.rename(index=classes).reset_index(names="class")


def audit(
    descriptors: DescriptorSource,
    test: Images,
    *,
    labels: Labels = None,
    test_classes_only: bool = False,
    pool: PoolSource = "default",
    seed: int = 0,
    backbone: str = "RN50",
    precision: str = "exact",
    device: str | None = None,
) -> Audit:
    """Score descriptors with class names, without them, and against random and shuffled ones.

    Then check each descriptor on its own, and offer a better word for those that fail.

    Args:
        descriptors: a JSON file or a dict that maps each class to a list of descriptors.
        test: labelled images. Their classes are matched to the descriptors' by name.
        labels: each image's class, where the images bring none.
        test_classes_only: leave out the file's classes that have no test image. Otherwise they
            compete too, unless the images are a named data set, which brings its own class list.
        pool: where better words come from: a built-in pool's name, a file, or a list.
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
    words = embed_pool(pool, encoder, names)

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
    overall = accuracy(outcomes, by="prompt").drop(columns="data")
    checks = check_descriptors(examples, own, words, encoder)
    return Audit(overall, named, len(classes), _by_class(outcomes, classes), checks)
