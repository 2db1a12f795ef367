# %% [markdown]
# # 15. Does it hold on other models?
#
# **Gare et al. test one model, a ResNet of 2021, and name that as a limit. Do their findings carry
# over to a transformer, and to a model trained in another way?**
#
# After this chapter you can:
#
# - repeat an experiment on any open_clip model;
# - tell a finding about a method from a finding about one model;
# - choose a model for your own images.
#
# **Run time** on two cores: about 15 seconds (classroom: 45 minutes), and a few seconds once cached.
#
# **Parameters:** `k` is the number of words that a class keeps. `backbone` joins the profile's
# models. `folder` runs the chapter on [your own images](12-your-images.ipynb), with their
# descriptors in `descriptor_file`.

# %% tags=["parameters"]
profile = "starter"
backbone = "RN50"
folder = ""
descriptor_file = ""
k = 5
seed = 0

# %% tags=["setup"]
from pathlib import Path

import pandas as pd

import attrlens
from attrlens import ProbeSelector, Pursuit, accuracy, book, evaluate, gap

# %%
names = dict.fromkeys(
    [backbone, *book.start("15-models", profile, backbone).settings["models"]]
)
own_data = {"folder": folder, "descriptor_file": descriptor_file}
runs = {
    Path(name).name if ":" in name else name: book.start(
        "15-models", profile, name, seed, k=k, **own_data
    )
    for name in names
}
tasks = {name: book.tasks(run)[0] for name, run in runs.items()}
run, *_ = runs.values()
book.describe(run, list(tasks.values())[:1])

# %% [markdown]
# ## One experiment, several models
#
# ViT-B/32 is CLIP with a transformer in the place of the ResNet, trained on the same captions.
# SigLIP 2 (Tschannen et al. 2025), which the classroom adds, has other data, another loss and another
# tokenizer. Nothing below depends on which it is: a model is just what turns images and texts into
# vectors.
#
# We take the steps of the argument from chapters [1](01-confound.ipynb), [2](02-selection.ipynb)
# and [3](03-budget.ipynb). The probe selects from the descriptors that the LLM wrote for these
# classes, and its control is as many random strings. Our default from
# [chapter 11](11-true-words.ipynb) comes last.


# %%
def classifiers(
    run: book.Run, train: attrlens.Examples
) -> dict[tuple[str, int], object]:
    """Each way to classify, by its name and its draw."""
    encoder, settings = run.encoder, run.settings

    def probe_on(words: list[str]) -> ProbeSelector:
        pool = attrlens.embed_pool(words, encoder, train.names)
        probe = ProbeSelector(pool, k, steps=settings["probe_steps"], seed=seed)
        return book.fit(probe, train)

    descriptors = book.descriptors_for(settings["descriptors"], train.classes)
    named = attrlens.with_names(train.names, descriptors)
    probe = probe_on([word for words in descriptors for word in words])
    found = {
        ("name + descriptors", seed): attrlens.prompt_scorer(encoder, named),
        ("descriptors alone", seed): attrlens.prompt_scorer(encoder, descriptors),
        ("probe's words", seed): probe,
    }
    for draw in run.seeds:
        strings = attrlens.random_strings(len(probe.pool_), draw)
        found["probe's random strings", draw] = probe_on(strings)
    ours = Pursuit(attrlens.embed_pool("default", encoder, train.names), k)
    return found | {
        ("all words, weighted", seed): probe.keep("all", "weighted"),
        ("positive words, equal votes", seed): probe.keep("positive"),
        ("our default", seed): book.fit(ours, train),
    }


fitted = {name: classifiers(runs[name], train) for name, (train, _) in tasks.items()}
outcomes = pd.concat(
    evaluate(classifier, tests).assign(model=name, words=words, draw=draw)
    for name, (_, tests) in tasks.items()
    for (words, draw), classifier in fitted[name].items()
)
results = book.keep(run, "accuracy", accuracy(outcomes, by=["words", "model"]))
book.table(
    results,
    "Top-1 accuracy in percent. Only the first row sees the class name.",
    across="model",
)

# %% [markdown]
# ## Read the words
#
# A more accurate model need not give better words. Here is what our default picks in each.

# %%
train, _ = next(iter(tasks.values()))
lines = {name: own["our default", seed].words_ for name, own in fitted.items()}
book.gallery(
    train, lines, "Our default's words, by the model that chose them.", count=4
)

# %% [markdown]
# ## Claims
#
# Each model is one reading of a claim, so the [front page](index.md#where-the-reading-matters)
# shows which verdicts depend on it.


# %% tags=["claims"]
def in_each_model(
    first: str, second: str, table: pd.DataFrame = outcomes
) -> pd.DataFrame:
    gaps = gap(table, first, second, by="words", within="model")
    return gaps.rename(columns={"model": "reading"})


both = outcomes["words"] == "name + descriptors"
halved = outcomes.assign(
    correct=outcomes["correct"].mask(both, outcomes["correct"] / 2)
)
claims = {
    "models-collapse": in_each_model("name + descriptors", "descriptors alone", halved),
    "models-same-pool": in_each_model("probe's words", "descriptors alone"),
    "models-real-words": in_each_model("probe's words", "probe's random strings"),
    "models-weighted": in_each_model("all words, weighted", "probe's words"),
    "models-positive": in_each_model("positive words, equal votes", "probe's words"),
    "models-default": in_each_model("our default", "probe's words"),
}
book.verdicts(run, claims)

# %% [markdown]
# ## What to take away
#
# TAKEAWAY
#
# **Limits.** SigLIP 2 reads 64 tokens of every text, however short, which makes a large pool slow on
# a CPU. So the probe here has a far smaller pool than in chapters 2 and 3, and we repeat no
# other chapter's claims. Any chapter will, with `-p backbone`. The probe keeps the paper's scale and
# learning rate in every model, and pursuit's constants were set on RN50.
#
# ## Exercises
#
# **1.** Do two models agree on the words? Count the share of our default's words that the first
# model has in common with each of the others.

# %% tags=["solution"]
first, *others = lines
shared = pd.DataFrame(
    {
        "data": train.name,
        "model": name,
        "shared": 100 * len({*a} & {*b}) / len({*a, *b}),
    }
    for name in others
    for a, b in zip(lines[first], lines[name], strict=True)
)
book.table(
    attrlens.average(shared, "shared", by="model"),
    "Of the words that either model gives a class, the percentage that both do.",
)

# %% [markdown] tags=["answer"]
# Many words are true of a class, and several short lists tell it from the others about equally
# well. So a list is one model's evidence, and not *the* description of the class. A word that two
# models choose is less likely to be an accident of either.
