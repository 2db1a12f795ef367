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
# **Run time** on two cores: about 45 seconds (classroom: 18 minutes), and a few seconds once cached.
#
# **Parameters:** `k` is the number of words that a class keeps.
# `folder` runs the chapter on [your own images](12-your-images.ipynb), with their descriptors
# in `descriptor_file`.

# %% tags=["parameters"]
profile = "starter"
backbone = "RN50"
folder = ""
descriptor_file = ""
k = 5
seed = 0

# %% tags=["setup"]
import pandas as pd
import torch

import attrlens
from attrlens import (
    Examples,
    MeanSelector,
    Pool,
    ProbeSelector,
    accuracy,
    book,
    evaluate,
    gap,
)

# %%
run = book.start(
    "02-selection",
    profile,
    backbone,
    seed,
    k=k,
    folder=folder,
    descriptor_file=descriptor_file,
)
encoder, settings, tasks = run.encoder, run.settings, book.tasks(run)
train, tests = tasks[-1]
book.describe(run, tasks)

# %% [markdown]
# ## A pool without names
#
# We start from a long list of attributes, the *pool*. Anything that contains a class name must go,
# or the name would come back in disguise. So do duplicates and punctuation.

# %%
attrlens.embed_pool(
    ["Red", "red.", "cats", "cat-like", "scattered"], encoder, names=["cat"]
).words

# %% [markdown]
# We use three pools. **The LLM's** holds all the descriptors of chapter 1, no longer tied to their
# classes. **The large one** is VAW + LSA, as in the paper, or on the starter our own model-written
# pool. **The control** has as many entries as the large one, each a string of random letters.
# We draw it several times.


# %%
def pools_for(names: list[str]) -> dict[tuple[str, int], Pool]:
    """The pools, by their name and their draw."""
    llm = attrlens.embed_pool(settings["descriptor_pool"], encoder, names)
    large = attrlens.embed_pool(settings["pool"], encoder, names)
    pools = {("LLM's pool", seed): llm, ("large pool", seed): large}
    for draw in run.seeds:
        strings = attrlens.random_strings(len(large), draw)
        pools["random strings", draw] = attrlens.embed_pool(strings, encoder)
    return pools


pools = pools_for(train.names)
for (name, _), pool in pools.items():
    print(f"{name}, {len(pool):,} entries: {pool.words[100::150][:3]}")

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
# within a class. [Chapter 3](03-budget.ipynb) trains the probe by hand.)
#
# **Keep** the top $k$, the set $A_c$, and classify by their mean cosine. This is Equation 2, and
# for now every vote $\omega_{c,j}$ is 1:
#
# $$\hat c = \arg\max_c \frac{1}{|A_c|} \sum_{j \in A_c} \omega_{c,j} \cos(v, t_j)$$
#
# Here is the mean selector in full, in two dimensions. Class 0 has one image pointing east, and
# class 1 has one pointing north.
# The words point east, east-north-east and north. With $k = 2$, class 0 keeps the
# first two, so its own image should score $(1 + 0.8) / 2 = 0.9$ for it, and $(0 + 0.8) / 2 = 0.4$
# for class 1.

# %% tags=["plain"]
X, y = torch.eye(2), torch.tensor([0, 1])
words = torch.tensor([[1.0, 0.0], [0.8, 0.6], [0.0, 1.0]])

s = 100 * X @ words.T  # score: images x words
w = torch.stack([s[y == c].mean(0) for c in (0, 1)])  # rank: classes x words
A = w.topk(2).indices  # keep: classes x k
scores = (X @ words.T)[:, A].mean(2)  # classify: images x classes

selector = MeanSelector(words, k=2).fit(X, y)
assert torch.allclose(scores, selector.scores(X).cpu())
print(scores.numpy().round(3))

# %% [markdown]
# ## The real run
#
# `MeanSelector` and `ProbeSelector` are scikit-learn classifiers, with `fit` and `predict`.
# `book.fit(selector, train)` calls `fit`, and keeps the result on disk for the next run. Words are
# selected on the train images only, and then used unchanged on every test set.


# %%
def select(examples: Examples, pool: Pool) -> dict[str, MeanSelector | ProbeSelector]:
    probe = ProbeSelector(pool, k, steps=settings["probe_steps"], seed=seed)
    return {
        "probe": book.fit(probe, examples),
        "mean": MeanSelector(pool, k).fit(examples.X, examples.y),
    }


tables, witnessed = [], []
for examples, test_sets in tasks:
    own = book.descriptors_for(settings["descriptors"], examples.classes)
    llm = evaluate(attrlens.prompt_scorer(encoder, own), test_sets)
    tables.append(llm.assign(words="LLM's choice", selector="none", draw=seed))
    for (name, draw), pool in pools_for(examples.names).items():
        for selector, fitted in select(examples, pool).items():
            keys = {"words": name, "selector": selector, "draw": draw}
            tables.append(evaluate(fitted, test_sets).assign(**keys))
            second = attrlens.witness(
                fitted.words_, examples, test_sets[0], run.witness
            )
            witnessed.append(second.assign(**keys))

outcomes = pd.concat(tables)
results = book.keep(run, "name-free", accuracy(outcomes, by=["words", "selector"]))
book.bars(
    results,
    "words",
    "selector",
    caption="Accuracy with no class name. Compare the large pool with the random strings below it.",
)

# %%
book.table(results, "Name-free top-1 accuracy in percent.", across="data")

# %% [markdown]
# ## Read the words, and the control
#
# Random strings mean nothing. But each is a direction in CLIP's space, and among thousands of
# directions a few will point towards any class. Whatever accuracy they reach is the work of
# selection alone.

# %%
large, control = pools["large pool", seed], pools["random strings", seed]
lines = {name: fitted.words_ for name, fitted in select(train, large).items()}
lines["probe, on the control"] = select(train, control)["probe"].words_
book.gallery(
    train, lines, "Train images, and what each selector picks for their class."
)

# %% [markdown]
# ## Ask a witness
#
# A string that points to a class by accident does so only in the model that chose it. A word that
# *means* something should work in another. So the loop above also handed each class's bare list to
# a second CLIP, the *witness*, which gave every word an equal vote, and saw no label.

# %%
witnessed = pd.concat(witnessed)
results = book.keep(run, "witness", accuracy(witnessed, by=["words", "selector"]))
book.table(
    results,
    "Top-1 accuracy of the same lists in a second model, in percent.",
    across="data",
)

# %% [markdown]
# ## Put the name back
#
# Selected words can also stand where the descriptors stood, behind the class name.

# %%
tables = []
for examples, test_sets in tasks:
    pool = attrlens.embed_pool(settings["pool"], encoder, examples.names)
    probe = select(examples, pool)["probe"]
    lists = {
        "descriptors": book.descriptors_for(settings["descriptors"], examples.classes)
    }
    lists |= {f"top {count}": probe.keep(count).words_ for count in (5, 10, 100)}
    for name, own in lists.items():
        scorer = attrlens.prompt_scorer(
            encoder, attrlens.with_names(examples.names, own)
        )
        tables.append(evaluate(scorer, test_sets).assign(words=name))

named = pd.concat(tables)
results = book.keep(run, "named", accuracy(named, by="words"))
book.table(
    results, "Top-1 accuracy in percent, with names. The probe selects.", across="data"
)

# %%
book.published(
    "table1", "Table 1. The classroom's 1,000-class task has one train image a class."
)

# %% [markdown]
# ## Select on the drawings themselves
#
# Selection can follow a shift, which words written from a name cannot. We split each class's
# drawings in two, keeping together those that copy one photo (on the starter: those by one artist).
# Each half chooses the words that are tested on the other. (With your own folder, your test images
# stand in for the drawings.)
#
# The rivals are the LLM's descriptors and WordNet's definition of each class. Neither has seen a
# drawing. Only the classes with drawings on both sides compete here.

# %%
drawings = {test.name: test for test in tests}.get(settings["drawings"], tests[-1])
sources = drawings.table.groupby("label")["group"].nunique()
drawings = drawings.only(sources.index[sources > 1])
written = {
    "LLM": book.descriptors_for(settings["descriptors"], drawings.classes),
    "WordNet": book.definitions(drawings.classes),
}
tables = [
    evaluate(attrlens.prompt_scorer(encoder, own), drawings).assign(
        words=source, draw=seed
    )
    for source, own in written.items()
]
for half in drawings.folds(2, seed):
    seen, unseen = drawings.take(half), drawings.take(~half)
    for selector, fitted in select(seen, large).items():
        tables.append(
            evaluate(fitted, unseen).assign(words=f"{selector}, large pool", draw=seed)
        )
    for draw in run.seeds:
        fitted = MeanSelector(pools["random strings", draw], k).fit(seen.X, seen.y)
        tables.append(
            evaluate(fitted, unseen).assign(words="mean, random strings", draw=draw)
        )

on_drawings = pd.concat(tables)
results = book.keep(run, "drawings", accuracy(on_drawings, by="words"))
book.table(results, "Name-free top-1 accuracy in percent.")

# %%
picked = select(seen, large)["probe"].words_
book.gallery(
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
probed = outcomes.query("selector != 'mean'")
shifted = [test.name for _, test_sets in tasks for test in test_sets[1:]]
rival = max(written, key=on_drawings.groupby("words")["correct"].mean().get)
claims = {
    "same-pool": gap(probed, "LLM's pool", "LLM's choice", by="words"),
    "larger-pool": gap(probed, "large pool", "LLM's pool", by="words"),
    "survives-shift": gap(
        probed[probed["data"].isin(shifted)], "large pool", "LLM's choice", by="words"
    ),
    "named-edge": gap(named, "top 100", "descriptors", by="words"),
    "dose": gap(named, "top 100", "top 5", by="words"),
    "named-top5-shift": gap(
        named[named["data"].isin(shifted)], "top 5", "descriptors", by="words"
    ),
    "on-sketches": gap(on_drawings, "probe, large pool", rival, by="words"),
    "real-words": gap(probed, "large pool", "random strings", by="words"),
    "witness-agrees": gap(
        witnessed.query("selector == 'probe'"),
        "large pool",
        "random strings",
        by="words",
    ),
}
if not settings["drawings"]:
    claims["on-sketches"] = "this run has no drawings"
book.verdicts(run, claims)

# %% [markdown]
# ## What to take away
#
# Choosing five directions out of thousands is powerful by itself. So name-free accuracy shows
# that selection works, and only the gap to the control shows that the words' meaning matters.
#
# In the recorded classroom run:
#
# - The paper's central claim is **not settled** at this size{{ unsettled("same-pool") }}. From the
#   LLM's own pool, the probe's words score
#   {{ at("name-free", "imagenet-100:test", "LLM's pool", "probe") }}% on 100 classes, and the LLM's
#   choice {{ at("name-free", "imagenet-100:test", "LLM's choice") }}%. The mean selector, which the
#   paper puts second, reaches {{ at("name-free", "imagenet-100:test", "LLM's pool", "mean") }}%.
# - A larger pool lifts the probe{{ holds("larger-pool", "imagenet-100:test") }} to
#   {{ at("name-free", "imagenet-100:test", "large pool", "probe") }}%. With one image for each of
#   1,000 classes, it does not measurably help{{ unsettled("larger-pool", "imagenet-1k:test") }}.
# - Real words beat random strings{{ holds("real-words") }}, but the strings still score
#   {{ at("name-free", "imagenet-100:test", "random strings", "probe") }}%, and
#   {{ at("name-free", "imagenet-100:test", "random strings", "mean") }}% with the mean selector.
#   Name-free accuracy does not show that words are true.
# - The witness tells them apart better{{ holds("witness-agrees") }}:
#   {{ at("witness", "imagenet-100:test", "large pool", "probe") }}% for the probe's words, and
#   {{ at("witness", "imagenet-100:test", "random strings", "probe") }}% for its strings.
#
# **Limits.** The paper selects on all 1.28 million ImageNet train images, and the classroom has 1
# or 16 a class, which hurts the probe most. Cleaning removes class names but not near-names, which
# [chapter 11](11-true-words.ipynb) measures.
#
# ## Exercises
#
# **1.** Some attributes score high on every image, so the mean selector gives them to many classes.
# Subtract each attribute's mean over the classes before ranking. What happens to the number of
# different words in use, and to accuracy?

# %% tags=["solution"]
ranking = select(train, large)["mean"].ranking_
tables = []
for label, weights in {
    "as it is": ranking,
    "centred": ranking - ranking.mean(0),
}.items():
    chosen = weights.topk(k).indices
    scorer = attrlens.Scorer(large.vectors[chosen].mean(1))
    tables.append(
        evaluate(scorer, tests[0]).assign(ranking=label, different=len(chosen.unique()))
    )
book.table(accuracy(pd.concat(tables), by=["ranking", "different"]))

# %% [markdown] tags=["answer"]
# Centring asks what is *special* about a class, so classes share fewer words. But Equation 2 has no
# bias. A class whose words score low on every image then loses to one whose words score high, and
# accuracy can fall. Chapter 11 centres the words *and* fits a bias.

# %% [markdown]
# **2.** The control should get better as it gets more strings to choose from. Try 100, 1,000 and all.

# %% tags=["solution"]
tables = []
for size in (100, 1000, len(control)):
    fitted = MeanSelector(control.vectors[:size], min(k, size)).fit(train.X, train.y)
    tables.append(evaluate(fitted, tests[0]).assign(strings=size))
book.table(accuracy(pd.concat(tables), by="strings"))

# %% [markdown] tags=["answer"]
# The best of many random directions lies nearer to any target than the best of a few. So a larger
# pool raises accuracy even when it adds no meaning, and a control must be as large as its pool.
