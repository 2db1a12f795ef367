"""Remake the front page's picture, from the starter images and the recorded classroom results."""

import textwrap

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from attrlens.lesson import plots
from attrlens.lesson.results import recorded
from attrlens.markup import thumbnail

import attrlens
from attrlens.data.descriptors import read_descriptors
from attrlens.data.sources import load_images
from attrlens.paths import BOOK

CLASS, DATA = "tiger", "imagenet-100:test"


def accuracies() -> pd.DataFrame:
    """The recorded figures, under the labels that the picture gives them."""
    llm = recorded("01-confound", "accuracy").query("data == @DATA").set_index("prompt")
    ours = (
        recorded("11-true-words", "accuracy").query("data == @DATA").set_index(["selector", "pool"])
    )
    rows = [
        ("LLM's words, with the class name", "words", llm.loc["name + descriptors"]),
        ("LLM's words, with the class name", "random", llm.loc["name + random words"]),
        ("LLM's words alone", "words", llm.loc["descriptors alone"]),
    ]
    for label, selector in {
        "the paper's 5 words alone": "mean (paper)",
        "our 5 words alone": "pursuit",
    }.items():
        rows += [
            (label, "words", ours.loc[selector, "words"]),
            (label, "random", ours.loc[selector, "random strings"]),
        ]
    return pd.DataFrame(
        [(a, b, row["accuracy"]) for a, b, row in rows], columns=["prompt", "made of", "accuracy"]
    )


def main() -> None:
    figure = plt.figure(figsize=(8, 5.6), layout="constrained")
    top, bottom = figure.subfigures(2, 1, height_ratios=[2, 3])
    picture, text = top.subplots(1, 2, width_ratios=[1, 3.4])
    picture.imshow(
        thumbnail(
            load_images("emoji:train").only([CLASS]).table.query("source == 'noto'")["path"].item(),
            224,
        )
    )
    words = {"An LLM, from the name": read_descriptors("emoji")[CLASS][:3]}
    for label, method in {
        "The paper, from the images": "mean",
        "This book, from the images": "pursuit",
    }.items():
        words[label] = list(
            attrlens.select("emoji:train", method=method).classes[CLASS]["attributes"]
        )
    for row, (label, own) in enumerate(words.items()):
        text.text(0, 1 - row / 3, label, weight="bold", va="top", size=11)
        text.text(0, 0.89 - row / 3, textwrap.fill(" · ".join(own), 80), va="top", size=10)
    picture.axis("off")
    text.axis("off")

    axes = bottom.subplots()
    table = accuracies().replace({"words": "real words", "random": "random control"})
    sns.barplot(
        table, x="accuracy", y="prompt", hue="made of", palette=["#0173b2", "#bbbbbb"], ax=axes
    )
    for bars in axes.containers:
        axes.bar_label(bars, fmt="%.0f", padding=3)
    axes.set(
        xlabel=plots.ACCURACY,
        ylabel="",
        xlim=(0, 100),
        title="100 ImageNet classes (recorded classroom run)",
    )
    axes.legend(loc="center right", title=None)
    plots.as_image(figure).save(BOOK / "_static" / "idea.png", optimize=True)


if __name__ == "__main__":
    main()
