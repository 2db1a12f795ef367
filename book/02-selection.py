# %% [markdown]
# # 2. Selecting attributes from images
#
# **If the images choose the words, instead of an LLM, do the words work without the name?**
#
# After this chapter you can:
#
# - turn an image into a vector of attribute scores;
# - rank a pool of attributes for each class, in the paper's two ways;
# - tell the effect of selection from the effect of meaning, with a random-string control.
#
# It reproduces Table 1 and Figures 1 and 2 of Gare et al., and adds a control that they lack.
#
# **Run time** on two cores: about 45 seconds (classroom: 8 minutes), and a few seconds once cached.
#
# **Parameters:** `k` is the number of words that a class keeps.

# %% tags=["parameters"]
profile = "starter"
backbone = "RN50"
k = 5
seed = 0

# %% tags=["setup"]
import numpy as np
import torch
from torch import Tensor

from attrlens.data import wordnet
from attrlens.data.cleaning import clean
from attrlens.data.descriptors import descriptors_for
from attrlens.data.pools import random_strings
from attrlens.lesson import Lesson, Pool, plots
from attrlens.methods.intervals import Outcome
from attrlens.methods.scoring import attribute_scores
from attrlens.methods.selection import mean_weights, top_k
from attrlens.prompts import prompt_scorer, with_names
from attrlens.task import Examples
from attrlens.trials import Trials

# %%
lesson = Lesson("02-selection", profile, backbone, seed, k=k)
encoder, settings = lesson.encoder, lesson.settings
tasks = lesson.tasks()
train, tests = tasks[-1]
lesson

# %% [markdown]
# ## A pool without names
#
# We start from a long list of attributes, the *pool*. Anything that contains a class name must go,
# or the name would come back in disguise. So do duplicates and punctuation.

# %%
print(clean(["Red", "red.", "cats", "cat-like", "scattered"], names=["cat"]))

# %% [markdown]
# We use three pools. **The LLM's** holds all the descriptors of chapter 1, no longer tied to their
# classes. **The large one** is VAW + LSA, as in the paper, or on the starter our own model-written
# pool. **The control** has as many entries as the large one, each a string of random letters.


# %%
def pools_for(names: list[str]) -> dict[str, Pool]:
    large = lesson.pool(settings["pool"], names)
    return {
        "LLM's pool": lesson.pool(settings["descriptor_pool"], names),
        "large pool": large,
        "random strings": lesson.pool(random_strings(len(large.words), seed)),
    }


pools = pools_for(train.names)
for name, pool in pools.items():
    print(f"{name}, {len(pool.words):,} entries: {pool.words[100::150][:3]}")

# %% [markdown]
# ## Score, rank, keep
#
# The method has three steps, and CLIP stays frozen in all of them.
#
# **Score** every attribute $t_j$, bare, against an image $v$. This is the paper's Equation 1, with
# $\tau = 100$:
#
# $$s_j = \tau \cos(v, t_j)$$
#
# **Rank** the attributes for each class $c$ by a weight $w_{c,j}$. The *mean selector* uses the
# mean of $s_j$ over the class's images. The *probe selector* trains a linear classifier on the
# scores, and uses its weights. (The paper adds the probe's bias, which cannot change the order
# within a class.)

# %%
lesson.source(attribute_scores, mean_weights)

# %% [markdown]
# **Keep** the top $k$, the set $A_c$, and classify by their mean cosine. This is Equation 2, and
# for now every vote $\omega_{c,j}$ is 1:
#
# $$\hat c = \arg\max_c \frac{1}{|A_c|} \sum_{j \in A_c} \omega_{c,j} \cos(v, t_j)$$
#
# Check it by hand, in two dimensions. Class 0 has one image pointing east, and class 1 has one
# pointing north. The words point east, east-north-east and north. With $k = 2$, class 0 keeps the
# first two, so its own image should score $(1 + 0.8) / 2 = 0.9$ for it, and $(0 + 0.8) / 2 = 0.4$
# for class 1.

# %%
images, words = torch.eye(2), torch.tensor([[1.0, 0.0], [0.8, 0.6], [0.0, 1.0]])
toy = top_k(mean_weights(images, torch.tensor([0, 1]), words), k=2)
print(
    toy.words(["east", "ENE", "north"]),
    [round(s, 3) for s in toy.scorer(words)(images)[0].tolist()],
)

# %% [markdown]
# ## The real run
#
# Words are selected on the train images only, and then used unchanged on every test set.


# %%
def rankings(examples: Examples, pool: Pool) -> dict[str, Tensor]:
    return {
        "mean": mean_weights(examples.vectors, examples.targets, pool.vectors),
        "probe": lesson.probe(examples, pool).weights,
    }


trials = Trials()
for task in tasks:
    own = descriptors_for(settings["descriptors"], task.train.classes)
    trials.add(
        task.tests, prompt_scorer(encoder, own), words="LLM's choice", selector="none"
    )
    for name, pool in pools_for(task.train.names).items():
        for selector, weights in rankings(task.train, pool).items():
            scorer = top_k(weights, k).scorer(pool.vectors)
            trials.add(task.tests, scorer, words=name, selector=selector)

# %%
plots.captioned(
    plots.bars(lesson.keep("name-free", trials.table()), y="words", hue="selector"),
    "Accuracy with no class name. Compare the large pool with the random strings below it.",
    alt="Bars of name-free accuracy for the LLM's descriptors and for words selected from three "
    "pools by two selectors, in one panel per test set.",
)

# %%
lesson.table(
    "name-free", trials.table(), "Name-free top-1 accuracy in percent.", across="data"
)

# %% [markdown]
# ## Read the words, and the control
#
# Random strings mean nothing. But each is a direction in CLIP's space, and among thousands of
# directions a few will point towards any class. Whatever accuracy they reach is the work of
# selection alone.

# %%
large, control = pools["large pool"], pools["random strings"]
lines = {
    name: top_k(w, k).words(large.words) for name, w in rankings(train, large).items()
}
lines["control"] = top_k(rankings(train, control)["mean"], k).words(control.words)
lesson.gallery(
    train, lines, "Train images, and what each selector picks for their class."
)

# %% [markdown]
# ## Put the name back
#
# Selected words can also stand where the descriptors stood, behind the class name.

# %%
named = Trials()
for task in tasks:
    names, pool = task.train.names, lesson.pool(settings["pool"], task.train.names)
    own = with_names(
        names, descriptors_for(settings["descriptors"], task.train.classes)
    )
    named.add(
        task.tests, prompt_scorer(encoder, own), words="descriptors", selector="none"
    )
    weights = rankings(task.train, pool)
    for selector in settings.get("named_selectors", weights):
        for count in (5, 10, 100):
            chosen = top_k(weights[selector], count)
            prompts = with_names(names, chosen.words(pool.words))
            named.add(
                task.tests,
                prompt_scorer(encoder, prompts),
                words=f"top {count}",
                selector=selector,
            )
lesson.table(
    "named", named.table(), "Top-1 accuracy in percent, with names.", across="data"
)

# %%
lesson.published(
    "table1", "Table 1. The classroom's 1,000-class task has one train image a class."
)

# %% [markdown]
# ## Select on the drawings themselves
#
# Selection can follow a shift, which words written from a name cannot. We split each class's
# drawings in two, keeping together those that copy one photo (on the starter: those by one artist).
# Each half chooses the words that are tested on the other.

# %%
drawings = next(test for test in tests if test.name == settings["drawings"])
first = drawings.halves(seed)
in_both = set(drawings.take(first).images.labels) & set(
    drawings.take(~first).images.labels
)
drawings = drawings.only(in_both)
first = drawings.halves(seed)

# %% [markdown]
# The rivals are the LLM's descriptors and WordNet's definition of each class. Neither has seen a
# drawing. Only the classes that have drawings compete here.

# %%
written = {
    "LLM": descriptors_for(settings["descriptors"], drawings.classes),
    "WordNet": wordnet.definitions(drawings.classes),
}
hits = {
    source: drawings.hits(prompt_scorer(encoder, own))
    for source, own in written.items()
}
for half in (first, ~first):
    for name, pool in (("words", large), ("random strings", control)):
        for selector, weights in rankings(drawings.take(half), pool).items():
            marks = hits.setdefault(
                f"{selector} selector, {name}", np.zeros(len(drawings))
            )
            marks[~half] = drawings.take(~half).hits(
                top_k(weights, k).scorer(pool.vectors)
            )

# %%
on_drawings = Trials()
for source, marks in hits.items():
    on_drawings.add_hits(marks, data=drawings.name, words=source)
lesson.table(
    "drawings",
    on_drawings.table(),
    "Name-free top-1 accuracy in percent.",
    across="data",
)

# %%
picked = top_k(rankings(drawings.take(first), large)["probe"], k).words(large.words)
lesson.gallery(
    drawings,
    written | {"selected": picked},
    "Three sources of words for drawings.",
    count=4,
)

# %% [markdown]
# ## Claims
#
# The paper classifies with the probe selector, so the probe decides these verdicts.

# %% tags=["claims"]
claims = lesson.claims
for task in tasks:
    for test in task.tests:
        llm = trials(data=test.name, words="LLM's choice")
        same, larger, nonsense = (
            trials(data=test.name, words=p, selector="probe") for p in pools
        )
        claims.test("same-pool", test.name, same - llm)
        claims.test("larger-pool", test.name, larger - same)
        claims.test("real-words", test.name, larger - nonsense)
        if test is not task.tests[0]:
            claims.test("survives-shift", test.name, larger - llm)

for task in tasks:
    for test in task.tests:
        llm = named(data=test.name, words="descriptors")
        five, hundred = (
            named(data=test.name, words=f"top {n}", selector="probe") for n in (5, 100)
        )
        claims.test("named-edge", test.name, hundred - llm)
        claims.test("dose", test.name, hundred - five)
        if test is not task.tests[0]:
            claims.test("named-top5-shift", test.name, five - llm)

rival = Outcome.of_hits(max((hits[source] for source in written), key=np.mean))
claims.test(
    "on-sketches", drawings.name, on_drawings(words="probe selector, words") - rival
)
lesson.verdicts()

# %% [markdown]
# ## What to take away
#
# Choosing five directions out of thousands is powerful by itself. So name-free accuracy shows
# that selection works, and only the gap to the control shows that the words' meaning matters.
#
# In the recorded classroom run:
#
# - Images choose better than the LLM does. From the LLM's own pool, the mean selector lifts
#   1,000-class accuracy from 15% to 20%, as in the paper. The probe needs more than one image a
#   class to do the same.
# - **On 100 classes, the mean selector scores 45.6% with real words and 41.7% with random
#   strings.** Real words lead by more on 1,000 classes, on sketches, and under the probe.
# - Words selected on the sketches beat both the LLM's and WordNet's. So do the mean selector's
#   random strings.
# - With the name back in the prompt, 100 selected words and the LLM's descriptors cannot be told
#   apart.
#
# **Limits.** The paper selects on all 1.28 million ImageNet train images, and the classroom has 1
# or 16 a class, which hurts the probe most. The paper gives no schedule for its probe: ours runs
# until its train loss is under 0.1, or to the profile's limit on steps. The control is one draw of
# strings. Cleaning removes class names but not near-names, which
# [chapter 11](11-true-words.ipynb) measures.
#
# ## Exercises
#
# **1.** Some attributes score high on every image, so the mean selector gives them to many classes.
# Subtract each attribute's mean over the classes before ranking. What happens to the number of
# different words in use, and to accuracy?

# %% tags=["solution"]
weights = mean_weights(train.vectors, train.targets, large.vectors)
for label, ranking in (("as it is", weights), ("centred", weights - weights.mean(0))):
    chosen = top_k(ranking, k)
    accuracy = 100 * tests[0].hits(chosen.scorer(large.vectors)).mean()
    print(
        f"{label}: {len(chosen.index.unique())} different words, accuracy {accuracy:.1f}"
    )

# %% [markdown]
# **2.** The control should get better as it gets more strings to choose from. Try 100, 1,000 and all.

# %% tags=["solution"]
for size in (100, 1000, len(control.words)):
    vectors = control.vectors[:size]
    chosen = top_k(mean_weights(train.vectors, train.targets, vectors), min(k, size))
    print(f"{size:5} strings: {100 * tests[0].hits(chosen.scorer(vectors)).mean():.1f}")
