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
# **Run time** on two cores: about 20 seconds (classroom: 15 minutes), and a few seconds once cached.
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
from dataclasses import replace
from pathlib import Path

import pandas as pd
import torch.nn.functional as F

import attrlens
from attrlens import MeanSelector, ProbeSelector, Pursuit, accuracy, book, evaluate, gap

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
# and [3](03-budget.ipynb). Both selectors choose from the descriptors that the LLM wrote for
# these classes, and the probe's control is as many random strings. Our default from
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
        ("mean selector's words", seed): book.fit(MeanSelector(probe.pool_, k), train),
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
# ## Does it matter where zero is?
#
# Models differ in something that should not matter. An image and an unrelated text have a cosine
# well above zero in CLIP, and near zero in SigLIP. A constant added to every score changes nothing
# that a probe can express, since its bias can take the constant off again. But it changes the path
# of training, and so perhaps which weights end up largest.
#
# To add 10 to every score, we give each image one more coordinate of 1, and each word one of 0.1.


# %%
def words_after_adding_ten(name: str) -> list[list[str]]:
    train, _ = tasks[name]
    probe = fitted[name]["probe's words", seed]
    words = F.pad(probe.pool_.vectors, (0, 1), value=0.1)
    images = replace(train, X=F.pad(train.X, (0, 1), value=1.0))
    raised = book.fit(ProbeSelector(words, k, steps=probe.steps, seed=seed), images)
    best = raised.ranking_.topk(k).indices.tolist()
    return [[probe.pool_.words[j] for j in own] for own in best]


raised = pd.concat(
    evaluate(
        attrlens.prompt_scorer(runs[name].encoder, words_after_adding_ten(name)), tests
    ).assign(model=name, words="probe's words, 10 added", draw=seed)
    for name, (_, tests) in tasks.items()
)
offsets = pd.concat([outcomes[outcomes["words"] == "probe's words"], raised])
book.table(
    book.keep(run, "offset", accuracy(offsets, by=["words", "model"])),
    "Top-1 accuracy of the probe's words, chosen before and after 10 is added to every score.",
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
    "models-mean": in_each_model("mean selector's words", "descriptors alone"),
    "models-offset": in_each_model("probe's words, 10 added", "probe's words", offsets),
    "models-real-words": in_each_model("probe's words", "probe's random strings"),
    "models-weighted": in_each_model("all words, weighted", "probe's words"),
    "models-positive": in_each_model("positive words, equal votes", "probe's words"),
    "models-default": in_each_model("our default", "probe's words"),
}
book.verdicts(run, claims)

# %% [markdown]
# ## What to take away
#
# Before you call something a property of a method, try it on a model of another family.
#
# In the recorded classroom run:
#
# - The confound is in all three models{{ holds("models-collapse") }}. SigLIP 2 scores
#   {{ at("accuracy", "name + descriptors", "ViT-B-16-SigLIP2") }}% with the name, and
#   {{ at("accuracy", "descriptors alone", "ViT-B-16-SigLIP2") }}% without. In each, the mean selector
#   chooses better than the LLM{{ holds("models-mean") }}.
# - The probe chooses better than the LLM in both
#   CLIPs{{ holds("models-same-pool", "RN50") }}{{ holds("models-same-pool", "ViT-B/32") }}, and worse
#   in SigLIP 2{{ fails("models-same-pool", "ViT-B-16-SigLIP2") }}. Much of that is the scores' zero:
#   adding 10{{ holds("models-offset", "ViT-B-16-SigLIP2") }} takes its words from
#   {{ at("offset", "probe's words", "ViT-B-16-SigLIP2") }}% to
#   {{ at("offset", "probe's words, 10 added", "ViT-B-16-SigLIP2") }}%. A probe's largest weights are
#   a fragile guide to what a class looks like.
# - Our default needs no change{{ holds("models-default") }}, and gains from a better model: from
#   {{ at("accuracy", "our default", "RN50") }}% with RN50 to
#   {{ at("accuracy", "our default", "ViT-B-16-SigLIP2") }}% with SigLIP 2. We had its words rated
#   only with RN50.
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

# %% [markdown]
# **2.** Can one model read another's words? Let the first model classify with each model's lists, as
# a {term}`witness`. Is it best with its own?

# %% tags=["solution"]
train, [test, *_] = tasks[first]
read = pd.concat(
    attrlens.witness(words, train, test, runs[first].encoder).assign(chosen_by=name)
    for name, words in lines.items()
)
book.table(
    accuracy(read, by="chosen_by"),
    "The first model's accuracy with bare lists of words, by the model that chose them.",
)

# %% [markdown] tags=["answer"]
# Its own lists were chosen for how it happens to see these images, which gives them an edge. What
# is left of the accuracy with another model's lists is what the words mean to both.
