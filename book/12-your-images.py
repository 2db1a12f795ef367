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
truth = 0.25
seed = 0

# %% tags=["setup"]
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import attrlens
from attrlens import markup
from attrlens.api.selecting import choose
from attrlens.data.pools import random_strings
from attrlens.data.sources import load_images
from attrlens.lesson import Lesson, Pool, plots
from attrlens.lesson.holdout import hold_out
from attrlens.methods.fewshot import linear_probe
from attrlens.prompts import zero_shot
from attrlens.trials import Trials

# %%
lesson = Lesson("12-your-images", profile, backbone, seed, k=k, truth=truth)
encoder, settings = lesson.encoder, lesson.settings
images, second = (load_images(str(f)) if f else None for f in (folder, second_folder))
if images is None:
    images = load_images(settings["images"]).only(settings.get("only"))
    second = second or load_images(settings["second"]).only(settings.get("only"))
lesson

# %% [markdown]
# ## Each class in words
#
# `select` runs the pursuit selector of [chapter 11](11-true-words.ipynb). The class names are used
# only to keep them out of the pool.

# %%
model = attrlens.select(images, pool, k, truth=truth, backbone=backbone)
model

# %%
held = hold_out(images, str(test_folder), encoder, seed)
words = [list(entry["attributes"]) for entry in model.classes.values()]
lesson.gallery(
    held.train,
    {"words": words},
    "Examples of each class (24 at most), with its words.",
    count=24,
)

# %% [markdown]
# ## Is it any good?
#
# Accuracy on the images that chose the words would mean nothing, so each image is scored by a
# classifier that never saw it. The controls put that figure in its place:
#
# - **random strings** show what selection reaches with no meaning at all;
# - **the class names** show what you could have had with no labelled images;
# - **a linear probe** shows what the images allow when nothing has to be readable.

# %%
real = lesson.pool(pool, held.train.names)
control = lesson.pool(random_strings(len(real.words), seed))


def selector(method: str, own: Pool) -> Callable:
    return lambda x, y: choose(x, y, own.vectors, method, k, truth).scorer(own.vectors)


methods = {
    "pursuit, words": selector("pursuit", real),
    "pursuit, random strings": selector("pursuit", control),
    "mean selector, words": selector("mean", real),
    "mean selector, random strings": selector("mean", control),
    "class names": lambda x, y: zero_shot(encoder, held.train.names),
    "linear probe": lambda x, y: linear_probe(x, y, penalty=0.01),
}

# %%
trials, guesses = (
    Trials(),
    {name: held.predict(method) for name, method in methods.items()},
)
for name, guess in guesses.items():
    trials.add_hits(
        guess == held.test.targets.numpy(), data="held-out images", classifier=name
    )
plots.captioned(
    plots.bars(trials.table(), y="classifier"),
    f"{held.description} Chance is {100 / len(words):.0f}%.",
    alt="Bars of held-out accuracy for the word classifier and five controls.",
)

# %% [markdown]
# ## What does it confuse?

# %%
names, guess = np.array(held.train.names), guesses["pursuit, words"]
mistakes = pd.DataFrame(
    {"class": names[held.test.targets.numpy()], "taken for": names[guess]}
)
mistakes = mistakes[guess != held.test.targets.numpy()]
counts = mistakes.value_counts().reset_index(name="images")
markup.table(counts.head(10), f"{len(mistakes)} held-out mistakes. The most frequent:")

# %% [markdown]
# ## Why this label?
#
# A score is a bias plus one term for each word, so it splits exactly:
#
# $$\text{score}_c(v) = b_c + \sum_{j \in A_c} w_{c,j} \cos(v, t_j)$$
#
# Here is one image, each word's share of that sum, and where in the image the word responds
# (yellow is strongest). Every cosine is well above zero, so a share says more about the word's
# weight than about this image. The heatmaps show whether the word looks at the object at all.

# %%
example = held.test.images.take([len(held.test) // 2])
why = attrlens.explain(model, example.paths[0])
markup.figure(
    markup.Html(why._repr_html_()), "One prediction, word by word.", [example]
)

# %% [markdown]
# ## How does a second set differ?
#
# As in [chapter 6](06-shift.ipynb), this needs no labels.

# %%
if second is None:
    changes = markup.tag("p", "Give a second_folder to see a shift.")
else:
    shift = attrlens.shift(images, second, pool, backbone=backbone)
    ends = shift.drop(shift.index[5:-5])
    changes = markup.table(
        ends,
        f"{shift['significant'].sum()} words changed by more than chance. The two ends:",
    )
changes

# %% [markdown]
# ## Save, edit, reload
#
# The classifier is a JSON file that you can read and change in any editor. `attrlens classify` uses
# it from the command line.

# %%
scratch = tempfile.TemporaryDirectory()
file = Path(str(save_to) or Path(scratch.name, "classifier.json")).expanduser()
model.save(file)
print("\n".join(file.read_text(encoding="utf-8").splitlines()[: k + 9]))

# %% [markdown]
# Edits return a copy. Weights and bias were fitted together, so deleting a word lowers the class's
# score on every image, not only on those that show it. Always measure an edit.

# %%
label, word = why.predicted, why.table["attribute"].iloc[-1]
attrlens.load(file).reweight(label, word, why.table["weight"].iloc[-1] / 2).save(
    Path(scratch.name, "edited.json")
)
edited = attrlens.load(Path(scratch.name, "edited.json"))
wins = [
    (
        m.scorer(encoder)(held.test.vectors).argmax(1) == list(m.classes).index(label)
    ).sum()
    for m in (model, edited)
]
print(
    f"Images given to {label!r}: {wins[0]}. With half the weight on {word!r}: {wins[1]}."
)

# %% [markdown]
# ## What to take away
#
# - Report the words' accuracy beside the random strings'. If the two are close, the classifier may
#   be good while its words explain nothing.
# - Treat a word as a lead to follow up in the images. A word about the background or the camera
#   often points to a flaw in the data, which is worth knowing.
#
# **Limits.** Near-copies, such as a burst of photos, make cross-validation look too good: only
# identical files are found and counted once. CLIP knows the web's pictures, and may have little to
# say about X-rays or micrographs. The starter's example is drawn by few artists, so it is an easy one.
#
# ## Exercises
#
# **1.** Turn the dial to `truth=1`. Do the words read better to you?

# %% tags=["solution"]
attrlens.select(images, pool, k, truth=1, backbone=backbone)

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
