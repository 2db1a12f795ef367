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

import attrlens
from attrlens import accuracy, book, evaluate, gap, prompt_scorer, templated

# %%
run = book.start("00-primer", profile, backbone, seed)
encoder = run.encoder
train = attrlens.load_examples("emoji:train", encoder)
test = attrlens.load_examples("emoji:test", encoder, train=train)
test

# %% [markdown]
# ## Two encoders, one space
#
# CLIP (Radford et al. 2021) is a pair of networks. One turns an image into a vector $v$, and the
# other turns a text into a vector $t$ of the same length. These vectors are called *embeddings*.
# The pair was trained on images and captions from the web, so that an image lands nearer to its
# own caption than to other captions. In this book we never train it further: it is *frozen*.

# %%
photos = attrlens.load_examples("emoji:photo", encoder, train=train)
photos = photos.only(["crab", "koala", "panda", "penguin"]).shots(1)
book.gallery(photos, {}, "Four photographs to try it on.")

# %% [markdown]
# ## The cosine score
#
# Nearness is measured by the cosine of the angle between two embeddings. Our encoder scales every
# embedding to length 1, so the cosine is just a dot product:
#
# $$\cos(v, t) = \frac{v^\top t}{\lVert v \rVert\, \lVert t \rVert} = v^\top t$$
#
# `photos.X` holds one embedding a row, so one matrix product scores every image against every text.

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
cosines = photos.X @ encoder.texts(texts).cpu().T

scores = pd.DataFrame(cosines.T.tolist(), columns=photos.names)
scores.insert(0, "text", texts)
book.table(scores, "The cosine of each text with each photograph.")

# %% [markdown]
# Notice how narrow the range is. A good match is nowhere near 1, and a poor one is well above 0.
# A single cosine means little. **Only comparisons carry information**: this text against that
# one, or this image against that one.
#
# ## A classifier made of sentences
#
# To classify, write one sentence for each class, and pick the class whose sentence scores highest.
# The sentence is a *prompt*, and the method is called *zero-shot*, because it uses no labelled
# image.

# %%
scorer = prompt_scorer(encoder, templated(train.names, "{}"))
outcomes = evaluate(scorer, test)
outcomes[["label", "predicted", "correct"]].sample(5, random_state=seed)

# %% [markdown]
# `evaluate` returns a table of **outcomes**, with one row for each image. Every experiment in this
# book ends in such a table. To compare conditions, stack their tables, with a column that tells
# them apart.

# %%
wordings = ["{}", "a photo of a {}.", "an emoji of a {}."]
outcomes = pd.concat(
    evaluate(prompt_scorer(encoder, templated(train.names, wording)), test).assign(
        prompt=wording.format("NAME")
    )
    for wording in wordings
)
results = accuracy(outcomes, by="prompt")
book.bars(results, "prompt", caption="Zero-shot accuracy, with 95% intervals.")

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
# between draws. Images from one source, such as five sketches of one photograph, count as one
# observation.

# %%
gain = gap(outcomes, "an emoji of a NAME.", "NAME", by="prompt")
book.table(gain, "The gain from a fitting prompt, in points.")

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
# Test enough claims, and some hold by luck. So fifteen are marked **primary**, each on one data
# set. Their intervals are widened (Bonferroni), so that the chance of a wrong verdict on *any* of
# them is at most 5%. The rest are exploratory: take them as leads.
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
negated = photos.X @ encoder.texts(["not a panda"]).cpu()[0]
print("best match for 'not a panda':", photos.names[negated.argmax()])

# %% [markdown] tags=["answer"]
# CLIP learned from captions, which say what is in a picture and seldom what is not. So it reads a
# text much like a bag of words, and "not a panda" lies close to "a panda".

# %% [markdown]
# **2.** Average the three prompts for each class. Is the average better than its best member?

# %% tags=["solution"]
averaged = evaluate(prompt_scorer(encoder, templated(train.names, *wordings)), test)
book.table(
    accuracy(pd.concat([outcomes, averaged.assign(prompt="all three")]), by="prompt")
)

# %% [markdown] tags=["answer"]
# Averaging cancels each wording's quirks, so it usually comes near the best member, without your
# having to know which that is. Picking the best on the test set would flatter it.
