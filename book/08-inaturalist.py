# %% [markdown]
# # 8. Names that CLIP cannot read
#
# **CLIP knows a "blue jay". Does it know *Cyanocitta cristata*? If not, can selected words stand
# in for the name?**
#
# After this chapter you can:
#
# - see how the text encoder breaks up a word that it does not know;
# - replace useless class names by attributes;
# - judge how much a pool's subject matters.
#
# It reproduces section 6.3 of Gare et al., which uses iNaturalist. The classroom profile uses 100
# bird species in its place, and the starter uses animal emoji with model-written scientific names.
#
# **Run time** on two cores: about 15 seconds (classroom: 1 minute), and a few seconds once cached.
#
# **Parameters:** `k` is the number of words per class.

# %% tags=["parameters"]
profile = "starter"
backbone = "RN50"
k = 5
seed = 0

# %% tags=["setup"]
import numpy as np
import pandas as pd

from attrlens import markup
from attrlens.data.pools import random_strings
from attrlens.data.species import taxonomy
from attrlens.lesson import Lesson, plots
from attrlens.methods.selection import mean_weights, top_k
from attrlens.prompts import prompt_scorer, templated, with_names
from attrlens.trials import Trials

# %%
lesson = Lesson("08-inaturalist", profile, backbone, seed, k=k)
encoder, settings = lesson.encoder, lesson.settings
[(train, [test])] = lesson.tasks()
names = taxonomy(train.name.partition(":")[0], train.classes)
train, test = train.only(names.index), test.only(names.index)
lesson

# %% [markdown]
# ## What the text encoder sees
#
# CLIP reads a text as *tokens*. A common word is one token. A rare word is cut into pieces, and
# means something only if CLIP met those pieces together in its training captions.

# %%
sample = names[["common", "species"]].iloc[:: len(names) // 5][:5].copy()
for column in ("common", "species"):
    sample[f"tokens in {column}"] = [
        len(ids) - 2 for ids in encoder.tokenize(list(sample[column]))
    ]
markup.table(sample)

# %% [markdown]
# ## Classify by name
#
# The images and the classes are the same. Only the language changes.

# %%
trials = Trials()
for kind, column in {"common name": "common", "scientific name": "species"}.items():
    scorer = prompt_scorer(encoder, templated(list(names[column]), "{}"))
    trials.add(test, scorer, words=kind, selector="none")

# %% [markdown]
# ## Classify by selected words
#
# Selection needs no name, only a few labelled images. It is Equation 2 again, with the words
# $A_c$ in the place of the name:
#
# $$\text{score}_c(v) = \frac{1}{k} \sum_{j \in A_c} \cos(v, t_j)$$
#
# The paper uses VAW, a general pool that is mostly about people and household things, and expects
# that a pool made for species would do better. We try both. The species pool is CUB's 312
# attributes, such as "red crown", or a model-written one on the starter. The starter's general pool
# is much larger than VAW. Each pool has a control of as many random strings.

# %%
pools = {
    f"{kind} pool": lesson.pool(settings[f"{kind}_pool"], train.names)
    for kind in ("general", "species")
}
for name, pool in list(pools.items()):
    pools[f"control for the {name}"] = lesson.pool(
        random_strings(len(pool.words), seed)
    )

chosen = {}
for name, pool in pools.items():
    rankings = {
        "mean": mean_weights(train.vectors, train.targets, pool.vectors),
        "probe": lesson.probe(train, pool).weights,
    }
    for selector, weights in rankings.items():
        chosen[name, selector] = top_k(weights, k)
        trials.add(
            test,
            chosen[name, selector].scorer(pool.vectors),
            words=name,
            selector=selector,
        )

# %%
plots.captioned(
    plots.bars(lesson.keep("accuracy", trials.table()), y="words", hue="selector"),
    "Names against selected words. The paper reports 3% for scientific names and 7.25% for VAW, "
    "on the far larger iNaturalist.",
    alt="Bars of accuracy for common names, scientific names, and words selected from a general "
    "pool, a species pool and their random controls.",
)

# %%
lesson.table(
    "accuracy", trials.table(), "Top-1 accuracy in percent.", across="selector"
)

# %%
lines = {
    name: chosen[name, "probe"].words(pools[name].words) for name in list(pools)[:2]
}
lesson.gallery(
    train,
    {"species": list(names["species"])} | lines,
    "What the probe picks from each pool.",
)

# %% [markdown]
# ## Claims

# %% tags=["claims"]
claims, latin = lesson.claims, trials(words="scientific name")
general, species = (trials(words=name, selector="probe") for name in list(pools)[:2])
claims.test("latin-fails", test.name, trials(words="common name") - latin)
claims.test("words-beat-latin", test.name, general - latin)
claims.test("species-pool", test.name, species - general)
lesson.verdicts()

# %% [markdown]
# ## What to take away
#
# Selected words can stand in for names that CLIP cannot read. If a common name exists, though,
# look it up first.
#
# In the recorded classroom run:
#
# - Scientific names score 7%, and common names 66%.
# - The probe's words from the general pool beat scientific names, as the paper says. The mean
#   selector's do no better than random strings.
# - Whether the species pool helps depends on the selector. It takes the mean selector from 9% to
#   35%, and makes the probe worse. The probe decides our verdict.
#
# **Limits.** Birds are one narrow group, with a hundredth of iNaturalist's classes. They can show
# that scientific names fail and that the pool matters, but not the paper's figures. The paper does
# not say which iNaturalist it used, and the paper profile reads the 2021 one. The comparison is
# also uneven: names use no labelled images, and selection does.
#
# ## Exercises
#
# **1.** Must we choose? Put the species pool's words behind the scientific name.

# %% tags=["solution"]
prompts = with_names(
    list(names["species"]),
    chosen["species pool", "mean"].words(pools["species pool"].words),
)
print(
    f"{prompts[0][0]!r}: {100 * test.hits(prompt_scorer(encoder, prompts)).mean():.1f}"
)

# %% [markdown]
# **2.** Which scientific names does CLIP know? Can you tell why?

# %% tags=["solution"]
hits = test.hits(prompt_scorer(encoder, templated(list(names["species"]), "{}")))
by_name = pd.Series(hits).groupby(np.array(names["species"])[test.targets]).mean()
print(
    "\n".join(
        f"{100 * share:3.0f}%  {name}" for name, share in by_name.nlargest(6).items()
    )
)
