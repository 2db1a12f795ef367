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
# **Run time** on two cores: about 15 seconds (classroom: 3 minutes), and a few seconds once cached.
#
# **Parameters:** `k` is the number of descriptors that the first exercise keeps.
# `folder` runs the chapter on [your own images](12-your-images.ipynb), with their descriptors
# in `descriptor_file`.

# %% tags=["parameters"]
profile = "starter"
backbone = "RN50"
folder = ""
descriptor_file = ""
k = 2
seed = 0

# %% tags=["setup"]
import re

import pandas as pd
import torch

from attrlens import accuracy, book, evaluate, gap, prompt_scorer, templated, with_names

# %%
run = book.start(
    "01-confound",
    profile,
    backbone,
    seed,
    k=k,
    folder=folder,
    descriptor_file=descriptor_file,
)
encoder, tasks = run.encoder, book.tasks(run)
book.describe(run, tasks)

# %% [markdown]
# ## Words written from a name
#
# Menon and Vondrick (2023) asked a large language model (LLM) how to recognise each class, and
# called its answers *descriptors*. The LLM saw the class name, and never an image. The classroom
# and paper profiles use their released GPT-3 descriptors. The starter's are model-written in the
# same way.

# %%
train, tests = tasks[-1]
descriptors = book.descriptors_for(run.settings["descriptors"], train.classes)
book.gallery(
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
prompts, image = with_names(train.names, descriptors), tests[0].X[:1]
scores = []
for own in prompts:
    cosines = image @ encoder.texts(own).cpu().T
    scores.append(cosines.mean())

# A mean of dot products is one dot product with the mean vector: the package's short cut.
assert torch.allclose(
    torch.stack(scores), prompt_scorer(encoder, prompts)(image)[0].cpu(), atol=1e-5
)
print(f"{prompts[0][0]!r}, and {len(prompts[0]) - 1} more: {scores[0]:.3f}")

# %% [markdown]
# ## Take the name away
#
# If the descriptors are the evidence, they should work alone. If the name is the evidence, any
# words at all should do in their place. So we try both. The random words are pairs drawn from a
# dictionary, the same for every class, and we draw them several times.

# %%
tables = []
for examples, test_sets in tasks:
    names = examples.names
    own = book.descriptors_for(run.settings["descriptors"], examples.classes)
    conditions = [
        ("name only", seed, templated(names, "{}")),
        ("name + descriptors", seed, with_names(names, own)),
        *(
            (
                "name + random words",
                draw,
                with_names(names, book.random_words(own, draw)),
            )
            for draw in run.seeds
        ),
        ("descriptors alone", seed, own),
    ]
    for prompt, draw, texts in conditions:
        scorer = prompt_scorer(encoder, texts)
        tables.append(evaluate(scorer, test_sets).assign(prompt=prompt, draw=draw))

outcomes = pd.concat(tables)
results = book.keep(run, "accuracy", accuracy(outcomes, by="prompt"))
book.bars(
    results,
    "prompt",
    caption="The same images, with and without the class name in the prompt. Lines are 95% intervals.",
)

# %%
book.table(results, "Top-1 accuracy in percent.", across="data")

# %% [markdown]
# The paper's figures are below. The classroom's `imagenet-1k:test` has the same 1,000 classes but
# only 1,300 of the 50,000 validation images, and they are easier than average when names are
# used. Compare the gaps between rows, not the levels. `imagenet-100` has a tenth of the classes,
# so all its figures are higher.

# %%
book.published(
    "table1", "Table 1: top-1 accuracy on ImageNet and four shifted versions."
)

# %% [markdown]
# ## Words that cannot be true
#
# The LLM describes a typical member of the class. The paper's Figure 1 points out that it calls a
# strawberry red even when every strawberry at hand is a line drawing. Here are colourless drawings,
# each with those of its descriptors that name a colour. (With your own folder, these are your test
# images.)

# %%
COLOUR = re.compile(
    r"\b(red|orange|yellow|green|blue|purple|pink|brown|golden|tan)", re.IGNORECASE
)
drawings = {test.name: test for test in tests}.get(run.settings["drawings"], tests[-1])
coloured = [[text for text in own if COLOUR.search(text)] for own in descriptors]
some = drawings.take([bool(coloured[number]) for number in drawings.y])
book.gallery(
    some, {"LLM": coloured}, "Drawings, and colours that they do not have.", count=4
)

# %% [markdown]
# Being false is not the same as doing harm. If these descriptors mislead the classifier, deleting
# them should raise its accuracy on the drawings of those classes, so we score only those. A class
# that has no other descriptor keeps them.

# %%
plain = [
    [text for text in own if not COLOUR.search(text)] or own for own in descriptors
]
touched = drawings.take([plain[n] != descriptors[n] for n in drawings.y])
colours = pd.concat(
    evaluate(prompt_scorer(encoder, texts), touched).assign(descriptors=label)
    for label, texts in {"all": descriptors, "without colours": plain}.items()
)
results = book.keep(run, "colours", accuracy(colours, by="descriptors"))
book.table(
    results,
    "Name-free top-1 accuracy on the drawings whose class lost a descriptor, in percent.",
)

# %% [markdown]
# ## Claims

# %% tags=["claims"]
both = outcomes["prompt"] == "name + descriptors"
halved = outcomes.assign(
    correct=outcomes["correct"].mask(both, outcomes["correct"] / 2)
)
claims = {
    "descriptors-help": gap(outcomes, "name + descriptors", "name only", by="prompt"),
    "collapse": gap(halved, "name + descriptors", "descriptors alone", by="prompt"),
    "random-words": gap(
        outcomes, "name + random words", "name + descriptors", by="prompt"
    ),
    "wrong-under-shift": gap(colours, "without colours", "all", by="descriptors"),
}
if not run.settings["drawings"]:
    claims["wrong-under-shift"] = "this run has no drawings"
book.verdicts(run, claims)

# %% [markdown]
# ## What to take away
#
# Accuracy with the name in the prompt cannot show that the descriptors matter. Always report the
# name-free figure and a random-word control beside it.
#
# In the recorded classroom run:
#
# - The collapse is real{{ holds("collapse", "imagenet-1k:test") }}. On 1,000 classes, descriptors score
#   {{ at("accuracy", "imagenet-1k:test", "name + descriptors") }}% with the name and
#   {{ at("accuracy", "imagenet-1k:test", "descriptors alone") }}% without it, much as in the paper.
# - Descriptors do help the bare name{{ holds("descriptors-help", "imagenet-1k:test") }}, which scores
#   {{ at("accuracy", "imagenet-1k:test", "name only") }}%. With random words in their place it scores
#   {{ at("accuracy", "imagenet-1k:test", "name + random words") }}%.
# - We could not measure any harm from the false colour words on sketches{{ unsettled("wrong-under-shift") }}.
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
cut = {"name + descriptors": with_names(train.names, few), "descriptors alone": few}
fewer = pd.concat(
    evaluate(prompt_scorer(encoder, texts), tests[0]).assign(prompt=prompt, kept=k)
    for prompt, texts in cut.items()
)
both_sizes = pd.concat([fewer, outcomes.assign(kept="all")])
book.table(
    gap(both_sizes, k, "all", by="kept", within="prompt"), "The change, in points."
)

# %% [markdown] tags=["answer"]
# With the name in it, one prompt is nearly a whole classifier, and further descriptors only average
# out noise. Without it, the descriptors are all the evidence there is, and each one counts.

# %% [markdown]
# **2.** Lie to CLIP: give every class the descriptors of another class, and keep its name.

# %% tags=["solution"]
lies = with_names(train.names, book.shuffled_between(descriptors, seed))
lied_to = evaluate(prompt_scorer(encoder, lies), tests[0])
book.table(accuracy(lied_to), f"With prompts such as {lies[0][0]!r}")

# %% [markdown] tags=["answer"]
# A classifier that followed its descriptors would now be wrong nearly every time. Whatever accuracy
# is left is the name's, against words that point to another class.

# %% [markdown]
# **3.** "Descriptors alone" is name-free only if no descriptor contains a class name. Find those
# that do.

# %% tags=["solution"]
rows = [
    {"class": name, "descriptor": text, "contains": ", ".join(found)}
    for name, own in zip(train.names, descriptors, strict=True)
    for text, found in zip(own, book.names_in(own, train.names), strict=True)
    if found
]
book.table(pd.DataFrame(rows[:8]), f"{len(rows)} descriptors contain a class name.")

# %% [markdown] tags=["answer"]
# A descriptor that holds its own class's name flatters the name-free figure, and one that holds
# another's lowers it. [Chapter 2](02-selection.ipynb) removes both kinds from its pools.
