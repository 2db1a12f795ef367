# %% [markdown]
# # 1. The class-name confound
#
# **When CLIP is told "tiger, which has black stripes", does it look for the stripes, or only for
# the tiger?**
#
# After this chapter you can:
#
# - build the descriptor classifier of Menon and Vondrick;
# - take the class name out of it, and measure what is left;
# - use random words as a control.
#
# It reproduces the first rows of Table 1, and Figure 1, of Gare et al.
#
# **Run time** on two cores: about 15 seconds (classroom: 2 minutes), and a few seconds once cached.
#
# **Parameters:** `k` is the number of descriptors that the first exercise keeps.

# %% tags=["parameters"]
profile = "starter"
backbone = "RN50"
k = 2
seed = 0

# %% tags=["setup"]
import re

import pandas as pd

from attrlens import markup
from attrlens.controls import random_words, shuffled_between
from attrlens.data.cleaning import names_in
from attrlens.data.descriptors import descriptors_for
from attrlens.lesson import Lesson, plots
from attrlens.methods.scoring import attribute_scores
from attrlens.prompts import named, prompt_scorer, templated, with_names
from attrlens.trials import Trials

# %%
lesson = Lesson("01-confound", profile, backbone, seed, k=k)
encoder, settings = lesson.encoder, lesson.settings
tasks = lesson.tasks()
lesson

# %% [markdown]
# ## Words written from a name
#
# Menon and Vondrick (2023) asked a large language model (LLM) how to recognise each class, and
# called its answers *descriptors*. The LLM saw the class name, and never an image. The classroom
# and paper profiles use their released GPT-3 descriptors. The starter's are model-written in the
# same way.

# %%
train, tests = tasks[-1]
descriptors = descriptors_for(settings["descriptors"], train.classes)
lesson.gallery(
    tests[0], {"LLM": descriptors}, "Test images, and the descriptors of their classes."
)

# %% [markdown]
# ## From descriptors to a classifier
#
# Each descriptor $d$ becomes a prompt with the class name in front. The score of class $c$ for an
# image $v$ is the mean cosine over its prompts:
#
# $$\text{score}_c(v) = \frac{1}{|D_c|} \sum_{d \in D_c} \cos\big(v,\ \text{prompt}(c, d)\big)$$

# %%
lesson.source(named, prompt_scorer)

# %% [markdown]
# The code takes a short cut: a mean of dot products is one dot product with the mean vector. Let
# us check that on one image, the long way and the short way.

# %%
image, prompts = tests[0].vectors[:1], with_names(train.names, descriptors)
long_way = (image @ encoder.texts(prompts[0]).cpu().T).mean()
short_way = prompt_scorer(encoder, prompts)(image)[0, 0]
print(
    f"{prompts[0][0]!r}, and {len(prompts[0]) - 1} more: {long_way:.5f} and {short_way:.5f}"
)

# %% [markdown]
# ## Take the name away
#
# If the descriptors are the evidence, they should work alone. If the name is the evidence, any
# words at all should do in their place. So we try both. The random words are pairs drawn from a
# dictionary, the same for every class, and we draw them several times.

# %%
trials = Trials()
for task in tasks:
    names, own = (
        task.train.names,
        descriptors_for(settings["descriptors"], task.train.classes),
    )
    conditions = [
        ("name only", templated(names, "{}")),
        ("name + descriptors", with_names(names, own)),
        *(
            ("name + random words", with_names(names, random_words(own, s)))
            for s in lesson.seeds
        ),
        ("descriptors alone", own),
    ]
    for condition, texts in conditions:
        trials.add(task.tests, prompt_scorer(encoder, texts), prompt=condition)

# %%
plots.captioned(
    plots.bars(lesson.keep("accuracy", trials.table()), y="prompt"),
    "The same images, with and without the class name in the prompt. Lines are 95% intervals.",
    alt="Bars of accuracy for name only, name with descriptors, name with random words, and "
    "descriptors alone, in one panel per test set.",
)

# %%
lesson.table("accuracy", trials.table(), "Top-1 accuracy in percent.", across="data")

# %% [markdown]
# The paper's figures are below. The classroom's `imagenet-1k:test` has the same 1,000 classes but
# only 1,300 of the 50,000 validation images, and they are easier than average when names are
# used. Compare the gaps between rows, not the levels. `imagenet-100` has a tenth of the classes,
# so all its figures are higher.

# %%
lesson.published(
    "table1", "Table 1: top-1 accuracy on ImageNet and four shifted versions."
)

# %% [markdown]
# ## Words that cannot be true
#
# The LLM describes a typical member of the class. The paper's Figure 1 points out that it calls a
# strawberry red even when every strawberry at hand is a line drawing. Here are colourless drawings,
# each with those of its descriptors that name a colour.

# %%
COLOUR = re.compile(
    r"\b(red|orange|yellow|green|blue|purple|pink|brown|golden|tan)", re.IGNORECASE
)
drawings = next(test for test in tests if test.name == settings["drawings"])
coloured = [[text for text in own if COLOUR.search(text)] for own in descriptors]
some = drawings.take([bool(coloured[number]) for number in drawings.targets])
lesson.gallery(
    some, {"LLM": coloured}, "Drawings, and colours that they do not have.", count=4
)

# %% [markdown]
# Being false is not the same as doing harm. If these descriptors mislead the classifier, deleting
# them should raise its accuracy on the drawings. A class that has no other descriptor keeps them.

# %%
plain = [
    [text for text in own if not COLOUR.search(text)] or own for own in descriptors
]
trials.add(tests, prompt_scorer(encoder, plain), prompt="descriptors alone, no colours")
alone = trials.table().query(
    "prompt.str.startswith('descriptors') and data == @drawings.name"
)
lesson.table(
    "colours", alone, "Top-1 accuracy on the drawings, in percent.", across="data"
)

# %% [markdown]
# ## Claims

# %% tags=["claims"]
claims = lesson.claims
for test in (test for task in tasks for test in task.tests):
    both, bare = (
        trials(data=test.name, prompt=p) for p in ("name + descriptors", "name only")
    )
    claims.test("descriptors-help", test.name, both - bare)
    claims.test(
        "collapse",
        test.name,
        both * 0.5 - trials(data=test.name, prompt="descriptors alone"),
    )
    gap = trials(data=test.name, prompt="name + random words") - both
    claims.test("random-words", test.name, gap, above=-2)

after, before = (trials(data=drawings.name, prompt=p) for p in alone["prompt"][::-1])
claims.test("wrong-under-shift", drawings.name, after - before)
lesson.verdicts()

# %% [markdown]
# ## What to take away
#
# Accuracy with the name in the prompt cannot show that the descriptors matter. Always report the
# name-free figure and a random-word control beside it.
#
# In the recorded classroom run:
#
# - The collapse is real. On 1,000 classes, descriptors score 67% with the name and 15% without
#   it, much as in the paper.
# - Descriptors add about three points to the bare name, and random words come within two points
#   of them. On sketches they do at least as well.
# - The false colour words did no measurable harm on sketches: deleting them gained nothing.
#
# To run this test on descriptors of your own, use `attrlens audit DESCRIPTORS.json TEST`.
#
# **Limits.** A low score without the name has two other possible causes: CLIP may be poor at
# scoring attributes at all, or these attributes may be too vague to tell classes apart.
# [Chapter 2](02-selection.ipynb) tests both. The classroom's drawings are from Sketchy, not
# ImageNet-Sketch: they are quicker and cruder.
#
# ## Exercises
#
# **1.** Keep only each class's first `k` descriptors. Which suffers more, the named classifier or
# the name-free one?

# %% tags=["solution"]
few = [own[:k] for own in descriptors]
for condition, texts in [
    ("name + descriptors", with_names(train.names, few)),
    ("descriptors alone", few),
]:
    full = trials(data=tests[0].name, prompt=condition).estimate().value
    print(
        f"{condition}: {full:.1f} -> {100 * tests[0].hits(prompt_scorer(encoder, texts)).mean():.1f}"
    )

# %% [markdown]
# **2.** Lie to CLIP: give every class the descriptors of another class, and keep its name.

# %% tags=["solution"]
lies = with_names(train.names, shuffled_between(descriptors, seed))
print(
    f"{lies[0][0]!r}: {100 * tests[0].hits(prompt_scorer(encoder, lies)).mean():.1f}% right"
)

# %% [markdown]
# **3.** "Descriptors alone" is name-free only if no descriptor contains a class name. Find those
# that do, and see how strongly they respond to their class.

# %% tags=["solution"]
rows = [
    (
        name,
        text,
        float(
            attribute_scores(
                train.vectors[train.targets == n], encoder.texts([text])
            ).mean()
        ),
    )
    for n, (name, own) in enumerate(zip(train.names, descriptors, strict=True))
    for text, found in zip(own, names_in(own, train.names), strict=True)
    if found
]
markup.table(
    pd.DataFrame(rows[:8], columns=["class", "descriptor", "mean score"]),
    f"{len(rows)} in all",
)
