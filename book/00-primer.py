# %% [markdown]
# # A primer on CLIP
#
# **How can a model classify images into classes that it was never trained on?**
#
# You need only know what a vector, a dot product and a classifier are. After this page you can:
#
# - say what CLIP's two encoders do;
# - compute a cosine score, and build a classifier from sentences;
# - read the intervals and verdicts that close every chapter.
#
# **Run time** on two cores: about 30 seconds, and a few seconds once cached.
# The first run also downloads CLIP's weights, about 400 MB.
#
# **Parameters:** `backbone` is the CLIP model. Every chapter also has a `profile`, which picks its
# data, and a `seed` for its random draws. This page always uses the bundled images.

# %% tags=["parameters"]
profile = "starter"
backbone = "RN50"
seed = 0

# %% tags=["setup"]
import pandas as pd

from attrlens import markup
from attrlens.lesson import Lesson, plots
from attrlens.prompts import prompt_scorer, templated
from attrlens.task import load_test, load_train
from attrlens.trials import Trials

# %%
lesson = Lesson("00-primer", profile, backbone, seed)
encoder = lesson.encoder
train = load_train("emoji:train", encoder)
test = load_test("emoji:test", encoder, train)

# %% [markdown]
# ## Two encoders, one space
#
# CLIP (Radford et al. 2021) is a pair of networks. One turns an image into a vector $v$, and the
# other turns a text into a vector $t$ of the same length. These vectors are called *embeddings*.
# The pair was trained on images and captions from the web, so that an image lands nearer to its
# own caption than to other captions. In this book we never train it further: it is *frozen*.

# %%
photos = load_test("emoji:photo", encoder, train).only(
    ["crab", "koala", "panda", "penguin"]
)
photos = photos.shots(1)
lesson.gallery(photos, {}, "Four photographs to try it on.", count=4)

# %% [markdown]
# ## The cosine score
#
# Nearness is measured by the cosine of the angle between two embeddings. Our encoder scales every
# embedding to length 1, so the cosine is just a dot product:
#
# $$\cos(v, t) = \frac{v^\top t}{\lVert v \rVert\, \lVert t \rVert} = v^\top t$$
#
# One matrix product scores every image against every text.

# %%
texts = [
    "a crab",
    "a koala",
    "a panda",
    "a penguin",
    "with claws",
    "gray fur",
    "black and white",
]
cosines = photos.vectors @ encoder.texts(texts).cpu().T

scores = pd.DataFrame(cosines.T.tolist(), columns=photos.names)
scores.insert(0, "text", texts)
markup.table(scores, "The cosine of each text with each photograph.")

# %% [markdown]
# Notice how narrow the range is. A good match is nowhere near 1, and a poor one is well above 0.
# A single cosine means little. **Only comparisons carry information**: this text against that
# one, or this image against that one.
#
# ## A classifier made of sentences
#
# To classify, write one sentence for each class, and pick the class whose sentence scores highest.
# The sentence is a *prompt*, and the method is called *zero-shot*, because it uses no labelled
# image. The wording matters.

# %%
trials = Trials()
for template in ["{}", "a photo of a {}.", "an emoji of a {}."]:
    scorer = prompt_scorer(encoder, templated(train.names, template))
    trials.add(test, scorer, prompt=template.replace("{}", "NAME"))

plots.captioned(
    plots.bars(trials.table(), y="prompt"),
    f"Zero-shot accuracy on {len(test)} emoji of {len(train.names)} classes, with 95% intervals.",
    alt="Bars of zero-shot accuracy for three wordings of the prompt.",
)

# %% [markdown]
# Nothing says that a prompt must hold the class's name. "Striped" is a prompt too. A text that
# says how something looks is an **attribute**, and a classifier built from attributes seems to
# explain itself. Whether it does is the question of this book.
#
# ## Intervals and verdicts
#
# An accuracy on a few hundred images is uncertain by several points. So every figure in this book
# has a 95% interval, and two methods are compared by their difference *on the same images*. Where
# a method uses a random draw of labelled images (*shots*), the interval also covers the variation
# between draws.

# %%
gap = (trials(prompt="an emoji of a NAME.") - trials(prompt="NAME")).estimate()
print(
    f"'an emoji of' gains {gap.value:.1f} points, with interval {gap.low:.1f} to {gap.high:.1f}"
)

# %% [markdown]
# Each chapter ends by testing claims in this way. A claim names a range, such as "above 0".
#
# | Verdict | The interval lies |
# |---|---|
# | ✓ holds | wholly inside the claimed range |
# | ✗ does not hold | wholly outside it |
# | ? inconclusive | on both sides of its edge: more images are needed |
# | – not tested | nowhere, and the table says why |
#
# A verdict is about the data that it was computed on. Pages built from the small **starter**
# profile show a **recorded classroom run** on real photographs beside their own, and label both.
#
# ## What to take away
#
# - CLIP puts images and texts in one space, where a dot product compares them.
# - Any list of texts is a classifier, so the choice of words is the whole design.
#
# ## Exercises
#
# **1.** Does CLIP understand "not"? Score the four photographs against "not a panda".

# %% tags=["solution"]
negated = photos.vectors @ encoder.texts(["not a panda"]).cpu()[0]
print("best match for 'not a panda':", photos.names[negated.argmax()])

# %% [markdown]
# **2.** Average the three prompts for each class. Is the average better than its best member?

# %% tags=["solution"]
prompts = templated(train.names, "{}", "a photo of a {}.", "an emoji of a {}.")
average = 100 * test.hits(prompt_scorer(encoder, prompts)).mean()
print(
    f"average: {average:.1f}; best single prompt: {trials.table()['accuracy'].max():.1f}"
)
