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
import pandas as pd

import attrlens
from attrlens import MeanSelector, ProbeSelector, accuracy, book, evaluate, gap

# %%
run = book.start("08-inaturalist", profile, backbone, seed, k=k)
encoder, settings = run.encoder, run.settings
[(train, [test])] = book.tasks(run)
names = book.taxonomy(train.name.partition(":")[0], train.classes)
train, test = train.only(names.index), test.only(names.index)
book.describe(run, [(train, [test])])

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
book.table(sample, "Five classes in two languages.")

# %% [markdown]
# ## Classify by name
#
# The images and the classes are the same. Only the language changes.

# %%
tables = []
for kind, column in {"common name": "common", "scientific name": "species"}.items():
    scorer = attrlens.prompt_scorer(
        encoder, attrlens.templated(list(names[column]), "{}")
    )
    tables.append(evaluate(scorer, test).assign(words=kind, selector="none"))

by_name = pd.concat(tables)
book.table(accuracy(by_name, by="words"), "Top-1 accuracy in this run, in percent.")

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
# is much larger than VAW. Each pool has a control of as many random strings, drawn several times.

# %%
pools = {}
for kind in ("general", "species"):
    pool = attrlens.embed_pool(settings[f"{kind}_pool"], encoder, train.names)
    pools[f"{kind} pool", seed] = pool
    for draw in run.seeds:
        strings = attrlens.random_strings(len(pool), draw)
        pools[f"control for the {kind} pool", draw] = attrlens.embed_pool(
            strings, encoder
        )

chosen, tables, witnessed = {}, [by_name], []
for (name, draw), pool in pools.items():
    probe = ProbeSelector(pool, k, steps=settings["probe_steps"], seed=seed)
    for selector, method in {"probe": probe, "mean": MeanSelector(pool, k)}.items():
        fitted = book.fit(method, train)
        chosen[name, selector] = fitted.words_
        keys = {"words": name, "selector": selector, "draw": draw}
        tables.append(evaluate(fitted, test).assign(**keys))
        witnessed.append(
            attrlens.witness(fitted.words_, train, test, run.witness).assign(**keys)
        )

outcomes = pd.concat(tables)
results = book.keep(run, "accuracy", accuracy(outcomes, by=["words", "selector"]))
book.bars(
    results,
    "words",
    "selector",
    caption="Names against selected words. The paper reports 3% for scientific names and "
    "7.25% for VAW, on the far larger iNaturalist.",
)

# %%
book.table(results, "Top-1 accuracy in percent.", across="selector")

# %% [markdown]
# As in [chapter 2](02-selection.ipynb), a second model reads the same lists as a witness.

# %%
results = book.keep(
    run, "witness", accuracy(pd.concat(witnessed), by=["words", "selector"])
)
book.table(results, "Top-1 accuracy in a second model, in percent.", across="selector")

# %%
lines = {"species": list(names["species"])}
lines |= {name: chosen[name, "probe"] for name in ("general pool", "species pool")}
book.gallery(train, lines, "What the probe picks from each pool.")

# %% [markdown]
# ## Claims
#
# The paper does not say which selector would use a species pool, so both are fair readings.

# %% tags=["claims"]
by_reading = outcomes.assign(reading=outcomes["selector"] + " selector")
claims = {
    "latin-fails": gap(outcomes, "common name", "scientific name", by="words"),
    "words-beat-latin": gap(
        outcomes.query("selector != 'mean'"),
        "general pool",
        "scientific name",
        by="words",
    ),
    "species-pool": gap(
        by_reading, "species pool", "general pool", by="words", within="reading"
    ),
}
book.verdicts(run, claims)

# %% [markdown]
# ## What to take away
#
# Selected words can stand in for names that CLIP cannot read. If a common name exists, though,
# look it up first.
#
# In the recorded classroom run:
#
# - Scientific names defeat CLIP{{ holds("latin-fails") }}:
#   {{ at("accuracy", "scientific name") }}%, against {{ at("accuracy", "common name") }}% for
#   English names.
# - The probe's words from a general pool beat them{{ holds("words-beat-latin") }}, at
#   {{ at("accuracy", "general pool", "probe") }}%. Its random strings score
#   {{ at("accuracy", "control for the general pool", "probe") }}%.
# - Whether a pool made for species is better depends on the selector. It lifts the mean
#   selector{{ holds("species-pool", "mean selector") }} from
#   {{ at("accuracy", "general pool", "mean") }}% to {{ at("accuracy", "species pool", "mean") }}%,
#   and it lowers the probe{{ fails("species-pool", "probe selector") }} to
#   {{ at("accuracy", "species pool", "probe") }}%.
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
prompts = attrlens.with_names(list(names["species"]), chosen["species pool", "mean"])
both = evaluate(attrlens.prompt_scorer(encoder, prompts), test)
book.table(accuracy(both), f"With prompts such as {prompts[0][0]!r}")

# %% [markdown] tags=["answer"]
# A name that CLIP knows adds evidence. One that it does not know is a random direction that all of
# the class's prompts share, so averaging them does not cancel it. The mix can lose to the words alone.

# %% [markdown]
# **2.** Which scientific names does CLIP know? Can you tell why?

# %% tags=["solution"]
latin = by_name.query("words == 'scientific name'")
best = latin.groupby("label")["correct"].mean().nlargest(6)
book.table(names.loc[best.index, ["common", "species"]].assign(right=100 * best))

# %% [markdown] tags=["answer"]
# Look for names that contain the common one, such as *Gorilla gorilla*, and for much-photographed
# species whose captions give both. Beware too of a name that wins many images of *every* class.
