# %% [markdown]
# # 12. Your own images
#
# **What are the words for *your* classes, and how far should you trust them?**
#
# After this chapter you can:
#
# - get a readable classifier from a folder of images, in one call;
# - check it on held-out images, beside its controls;
# - explain one prediction, describe a shift, and edit and reload the classifier.
#
# **Run time** on two cores: about 15 seconds, and a few seconds once cached.
# Your own images add about a minute for every 2,000.
#
# **Parameters:** `folder` holds one subfolder per class (a CSV or `dataset:split` works too), with
# at least two images in each. `test_folder` is held-out images, if you have them; otherwise we
# cross-validate. `second_folder` is any other set to compare with. `save_to` is where the classifier
# goes. Without a `folder`, the chapter runs on an example from the profile.
#
# ```sh
# attrlens book 12 -p folder ~/photos -p second_folder ~/new-photos -p save_to model.json
# ```

# %% tags=["parameters"]
profile = "starter"
backbone = "RN50"
folder = ""
test_folder = ""
second_folder = ""
save_to = ""
pool = "default"
k = 5
truth = 0.5
seed = 0

# %% tags=["setup"]
import tempfile
from pathlib import Path

import pandas as pd

import attrlens
from attrlens import MeanSelector, Pursuit, accuracy, book, evaluate

# %%
run = book.start("12-your-images", profile, backbone, seed, k=k, truth=truth)
encoder, settings = run.encoder, run.settings
if save_to:
    book.check_output(save_to, folder, test_folder, second_folder, pool)

images = attrlens.load_examples(folder or settings["images"], encoder)
second = second_folder
if not folder:
    images = images.only(settings.get("only", images.classes))
    second = second or attrlens.load_examples(settings["second"], encoder).only(
        images.classes
    )
tests = (
    [attrlens.load_examples(test_folder, encoder, train=images)] if test_folder else []
)
book.describe(run, [(images, tests)])

# %% [markdown]
# ## Each class in words
#
# `select` runs the pursuit selector of [chapter 11](11-true-words.ipynb). The class names are used
# only to keep them out of the pool.

# %%
model = attrlens.select(images, pool, k, truth=truth, backbone=backbone)
model

# %%
words = [list(entry["attributes"]) for entry in model.classes.values()]
book.gallery(
    images,
    {"words": words},
    "Examples of each class (24 at most), with its words.",
    count=24,
)

# %% [markdown]
# ## Is it any good?
#
# Accuracy on the images that chose the words would mean nothing, so each image is scored by a
# classifier that never saw it: on your test set, less any image that is also a train image, or else
# by cross-validation. The controls put that figure in its place:
#
# - **random strings** show what selection reaches with no meaning at all;
# - **the witness**, a second model, reads the bare lists, which works only if they mean something;
# - **the class names** show what you could have had with no labelled images;
# - **a linear probe** shows what the images allow when nothing has to be readable.

# %%
if tests:
    rounds = [(images, tests[0].take(~tests[0].table["leak"]))]
    if not len(rounds[0][1]):
        raise attrlens.AttrlensError(
            "Every image of test_folder is also a train image."
        )
else:
    sizes = images.table.groupby("label")["group"].nunique()
    if sizes.min() < 2:
        raise attrlens.AttrlensError(
            f"The class {sizes.idxmin()!r} has one image, so none can be held out. "
            "Add images, or give a test_folder."
        )
    rounds = [
        (images.take(~held), images.take(held))
        for held in images.folds(min(4, sizes.min()), seed)
    ]

real = attrlens.embed_pool(pool, encoder, images.names)
pools = {("words", seed): real}
for draw in run.seeds:
    strings = attrlens.random_strings(len(real), draw)
    pools["random strings", draw] = attrlens.embed_pool(strings, encoder)

tables = []
for train, test in rounds:
    names = attrlens.zero_shot(encoder, train.names)
    probe = attrlens.LinearProbe().fit(train.X, train.y)
    tables += [
        evaluate(names, test).assign(classifier="class names"),
        evaluate(probe, test).assign(classifier="linear probe"),
    ]
    for (kind, draw), own in pools.items():
        fitted = Pursuit(own, k, truth).fit(train.X, train.y)
        found = {
            "pursuit": evaluate(fitted, test),
            "witness": attrlens.witness(fitted.words_, train, test, run.witness),
            "mean selector": evaluate(MeanSelector(own, k).fit(train.X, train.y), test),
        }
        tables += [
            rows.assign(classifier=f"{name}, {kind}", draw=draw)
            for name, rows in found.items()
        ]

outcomes = pd.concat(tables)
results = accuracy(outcomes, by="classifier").sort_values("classifier")
book.bars(
    results,
    "classifier",
    caption=f"Accuracy on {outcomes['image'].nunique()} held-out images. Chance is {100 / len(words):.0f}%.",
)

# %% [markdown]
# ## What does it confuse?

# %%
mistakes = outcomes.query("classifier == 'pursuit, words' and label != predicted")
counts = mistakes.value_counts(["label", "predicted"]).reset_index(name="images")
book.table(
    counts.head(10), f"{len(mistakes)} held-out mistakes. These are the most frequent."
)

# %% [markdown]
# ## Why this label, and not that one?
#
# A score is a bias plus one term for each word. Every cosine is well above zero, so a term says
# little until we compare the image $v$ with the average train image $\bar v$:
#
# $$\text{score}_c(v) = \text{score}_c(\bar v) + \sum_{j \in A_c} w_{c,j} \, (v - \bar v)^\top t_j$$
#
# Each term of that sum is a word's *evidence*, and the gap between two classes splits exactly into
# the evidence of their words. `explain` compares the winner with the true class if that lost, else
# with the runner-up, or with any class that you give as `against`. Here is the image that was
# hardest when it was held out. The heatmaps show whether a word looks at the object at all.

# %%
ours = outcomes.query("classifier == 'pursuit, words'")
hardest = ours.iloc[(ours["margin"] * (2 * ours["correct"] - 1)).argmin()]["image"]
source = tests[0] if tests else images
example = source.take([source.table["path"].tolist().index(hardest)])
why = attrlens.explain(model, example, train=images)
shown = [example, images.only([why.predicted, why.against])]
book.cards(why.cards(full=True), why.caption, shown)

# %% [markdown]
# ## How does a second set differ?
#
# [Chapter 6](06-shift.ipynb) lists every word's change. `themes` sums that list up: whether the sets
# differ at all, and in which few ways. It needs no labels. With them, it also tells a change in the
# mix of classes from a change within them.

# %%
cards, caption, shown = [], "Give a second_folder to see a shift.", []
if second:
    themes = attrlens.themes(images, second, pool, backbone=backbone)
    cards, caption = themes.cards(), themes.caption
    shown = [images] if second_folder else [images, second]
book.cards(cards, caption, shown, width=36)

# %% [markdown]
# ## Save, edit, reload
#
# The classifier is a JSON file that you can read and change in any editor. `attrlens classify` uses
# it from the command line.

# %%
scratch = tempfile.TemporaryDirectory()
file = Path(save_to or Path(scratch.name, "classifier.json")).expanduser()
model.save(file)
print("\n".join(file.read_text(encoding="utf-8").splitlines()[: k + 9]))

# %% [markdown]
# Edits return a copy. They take away or add a word's *evidence*, and move the bias so that the
# class's average score stays as it was. Always measure an edit.

# %%
label, word = why.predicted, why.table["attribute"].iloc[-1]
edited = attrlens.load(file).delete(label, word)
before, after = (
    (evaluate(one.scorer(encoder), images)["predicted"] == label).sum()
    for one in (model, edited)
)
print(f"Images given to {label!r}: {before}. Without {word!r}: {after}.")

# %% [markdown]
# ## What to take away
#
# - Report the words' accuracy beside the random strings'. If the two are close, the classifier may
#   be good while its words explain nothing.
# - Treat a word as a lead to follow up in the images. A word about the background or the camera
#   often points to a flaw in the data. `select` warns of those, and
#   [chapter 14](14-shortcuts.ipynb) shows how to remove one.
#
# **Limits.** Near-copies, such as a burst of photos, make cross-validation look too good: only
# identical files are found and counted once. CLIP knows the web's pictures, and may have little to
# say about X-rays or micrographs. The starter's example is drawn by few artists, so it is an easy one.
#
# ## Exercises
#
# **1.** Turn the dial to `truth=0`. How do the words read now?

# %% tags=["solution"]
attrlens.select(images, pool, k, truth=0, backbone=backbone)

# %% [markdown] tags=["answer"]
# At 0, any word may serve if it separates the classes, whether or not it is in the pictures. Such a
# list is often a little more accurate, and much harder to believe.

# %% [markdown]
# **2.** Write a small pool of your own, and see how it divides among the classes.

# %% tags=["solution"]
mine = [
    "striped",
    "spotted",
    "furry",
    "feathered",
    "smooth",
    "round",
    "long",
    "yellow",
    "gray",
    "winged",
]
attrlens.select(images, mine, k=2, backbone=backbone)

# %% [markdown] tags=["answer"]
# A selector can only choose among what it is offered. A class that none of your words fits gets the
# least bad ones, so a small pool should cover every class. In return, you can vouch for each word.
