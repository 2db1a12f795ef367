"""Remake the README's headline table and the front page's picture, from the recorded results."""

import re
import textwrap

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns

import attrlens
from attrlens import book
from attrlens.book.results import recorded
from attrlens.display.plots import ACCURACY, as_image
from attrlens.paths import BOOK, ROOT

CLASS, DATA = "tiger", "imagenet-100:test"
SETS = {
    DATA: "100 ImageNet classes",
    "birds:test": "100 birds",
    "produce:test": "34 fruits and vegetables",
}
ROWS = {
    "The paper's mean selector": ("accuracy", "mean (paper)"),
    "Ours, for accuracy alone (`truth=0`)": ("accuracy", "pursuit, truth 0"),
    "Ours, by default": ("accuracy", "pursuit, default"),
    "Ours, read by a second model": ("witness", "pursuit, default"),
}


def headline() -> str:
    """The README's figures, as Markdown."""
    lines = [f"| | {' | '.join(SETS.values())} |", "|---" * (len(SETS) + 1) + "|"]
    for label, (name, selector) in ROWS.items():
        found = recorded("11-true-words", name).set_index(["selector", "data", "pool"])["accuracy"]
        cells = (
            f"{found[selector, data, 'words']:.1f} ({found[selector, data, 'random strings']:.1f})"
            for data in SETS
        )
        lines.append(f"| {label} | {' | '.join(cells)} |")
    rated = recorded("11-true-words", "panels").set_index(["selector", "panel"])
    ours, loose = (rated.loc[name, "all"] for name in ("default", "truth 0, broad pool"))
    return "\n".join(lines) + (
        f"\n\nRated blind with the photographs in view (model-labelled), {ours['true']:.0f}% of the "
        f"default's words are true and\n{ours['false']:.0f}% false. With `truth=0` on a broad pool it "
        f"is {loose['true']:.0f}% and {loose['false']:.0f}%, with {loose['not rated']:.0f}% not rated."
    )


def accuracies() -> pd.DataFrame:
    """The recorded figures, under the labels that the picture gives them."""

    def at(chapter: str, name: str, **keys: str) -> float:
        table = recorded(chapter, name).set_index(["data", *keys])
        return table.loc[(DATA, *keys.values()), "accuracy"]

    rows = [
        (
            "LLM's words, with the class name",
            "real words",
            at("01-confound", "accuracy", prompt="name + descriptors"),
        ),
        (
            "LLM's words, with the class name",
            "random control",
            at("01-confound", "accuracy", prompt="name + random words"),
        ),
        (
            "LLM's words alone",
            "real words",
            at("01-confound", "accuracy", prompt="descriptors alone"),
        ),
    ]
    for kind, theirs, ours in (
        ("real words", "large pool", "words"),
        ("random control", "random strings", "random strings"),
    ):
        keys = {"selector": "pursuit, default", "pool": ours}
        rows += [
            (
                "the paper's 5 words alone",
                kind,
                at("02-selection", "name-free", words=theirs, selector="probe"),
            ),
            ("our 5 words alone", kind, at("11-true-words", "accuracy", **keys)),
            ("ours, read by a second model", kind, at("11-true-words", "witness", **keys)),
        ]
    return pd.DataFrame(rows, columns=["prompt", "made of", "accuracy"])


@book.style()
def draw() -> None:
    """The picture: one class in three sets of words, above the accuracies."""
    figure = plt.figure(figsize=(8, 6), layout="constrained")
    top, bottom = figure.subfigures(2, 1, height_ratios=[2, 3.4])
    picture, text = top.subplots(1, 2, width_ratios=[1, 3.4])
    train = attrlens.load_examples("emoji:train")
    picture.imshow(
        book.picture(train.table.query("label == @CLASS and source == 'noto'")["path"].item())
    )
    words = {"An LLM, from the name": book.descriptors_for("emoji", {CLASS: CLASS})[0][:3]}
    for label, (method, pool) in {
        "The paper, from the images": ("probe", "broad"),
        "This book, from the images": ("pursuit", "default"),
    }.items():
        model = attrlens.select(train, pool, method=method, validate=False)
        words[label] = list(model.classes[CLASS]["attributes"])
    for row, (label, own) in enumerate(words.items()):
        text.text(0, 1 - row / 3, label, weight="bold", va="top", size=11)
        text.text(0, 0.89 - row / 3, textwrap.fill(" · ".join(own), 80), va="top", size=10)
    picture.axis("off")
    text.axis("off")

    axes = bottom.subplots()
    table = accuracies()
    sns.barplot(
        table, x="accuracy", y="prompt", hue="made of", palette=["#0173b2", "#bbbbbb"], ax=axes
    )
    for bars in axes.containers:
        axes.bar_label(bars, fmt="%.0f", padding=3)
    axes.set(
        xlabel=ACCURACY,
        ylabel="",
        xlim=(0, 100),
        title="100 ImageNet classes (recorded classroom run)",
    )
    axes.legend(loc="center right", title=None)
    as_image(figure).save(BOOK / "_static" / "idea.png", optimize=True)


if __name__ == "__main__":
    readme = (ROOT / "README.md").read_text("utf-8")
    filled = re.sub(
        r"(?s)(?<=<!-- recorded -->\n).*(?=\n<!-- end -->)", lambda _: headline(), readme
    )
    (ROOT / "README.md").write_text(filled, "utf-8")
    draw()
