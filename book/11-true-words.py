# %% [markdown]
# # 11. Are the words true?
#
# **Five words can be far more accurate than the paper's five. Can they also describe the images?**
#
# After this chapter you can:
#
# - choose a class's words together, so that they add evidence instead of repeating it;
# - keep a selector to words that the images support, and say what that costs;
# - measure truth apart from accuracy: by people's ratings, by a witness, and by resampling.
#
# This chapter goes beyond the papers.
#
# **Run time** on two cores: about a minute (classroom: 9 minutes), and seconds once cached.
#
# **Parameters:** `k` is the most words per class, and `truth` is the dial that we meet below.
# `folder` runs the chapter on [your own images](12-your-images.ipynb).

# %% tags=["parameters"]
profile = "starter"
backbone = "RN50"
folder = ""
k = 5
truth = 0.5
seed = 0

# %% tags=["setup"]
import random

import numpy as np
import pandas as pd
import torch

import attrlens
from attrlens import (
    Examples,
    MeanSelector,
    Pool,
    Pursuit,
    Scorer,
    accuracy,
    average,
    book,
    evaluate,
    gap,
)

# %%
run = book.start(
    "11-true-words", profile, backbone, seed, k=k, truth=truth, folder=folder
)
encoder, settings, tasks = run.encoder, run.settings, book.tasks(run)
train, tests = tasks[0]
large = attrlens.embed_pool(settings["pool"], encoder, train.names)
book.describe(run, tasks)

# %% [markdown]
# ## Five ways to say the same thing
#
# The paper ranks each word on its own, so a class's top five are often near-synonyms, and the
# second adds little to the first. *Pursuit* picks one word at a time, each time the word that adds
# most **to the words that the class already has**. The result is still a short list, now with
# positive weights and one bias:
#
# $$\text{score}_c(v) = b_c + \sum_{j \in A_c} w_{c,j} \cos(v, t_j), \qquad w_{c,j} > 0$$
#
# Here is its plain form, on a toy. Class 0 is very red and a little round, and class 1 is very blue
# and a little long. Ranked one by one, class 0 would get "red" and "scarlet".

# %% tags=["plain"]
torch.manual_seed(0)
red, round_, blue, long, other = torch.eye(64)[:5]
toy = Pool(
    ["red", "scarlet", "round", "blue", "long"],
    torch.stack([red, 0.96 * red + 0.28 * other, round_, blue, long]),
)
y = torch.arange(400) % 2
X = torch.stack([2 * red + round_, 2 * blue + long])[y] + torch.randn(400, 64)

chosen = []
for c in (0, 1):
    target = X[y == c].mean(0) - X.mean(0)  # what is special about this class
    own, left = [], target
    for _ in range(2):
        own.append(int((toy.vectors @ left).argmax()))  # the word that adds most
        weights = torch.linalg.lstsq(toy.vectors[own].T, target).solution
        left = target - weights @ toy.vectors[own]  # what the words do not yet say
    chosen.append([toy.words[j] for j in own])

assert chosen == Pursuit(toy, k=2, truth=0).fit(X, y).words_
print(chosen)

# %% [markdown]
# The package refines this in two ways. It *whitens* the space, so that a direction in which images
# vary a lot counts for less. And it moves each class's target away from the rivals that it is still
# confused with. Both follow from one loss. Model each class as a Gaussian with mean $\mu_c$, and all
# with one covariance $\Sigma$. For class vectors $u_c = \sum_j w_{c,j} t_j$, the expected
# cross-entropy is then at most this, with $\lambda_c = 1$:
#
# $$\sum_c \log \sum_{r} \exp\Big( (u_r - u_c)^\top \mu_c + b_r - b_c
#   + \tfrac{\lambda_c}{2} (u_r - u_c)^\top \Sigma\, (u_r - u_c) \Big)$$
#
# We set $\lambda_c$ above 1, the more so the fewer images the class has. The bound needs no pass
# over the images, which is why a fit takes seconds.
#
# ## Pursuit, taken apart
#
# Which of these ideas earns the gain? Start from the mean selector, and add one at a time.
# `FixedWords` keeps the lists that it is given, and fits their weights and biases as pursuit does.

# %%
X, y, words = train.X, train.y, large.vectors.cpu()
means = torch.stack([X[y == c].mean(0) for c in range(len(train.classes))])
special, centred = (
    means - means.mean(0),
    torch.nn.functional.normalize(words - words.mean(0)),
)
noise = (X - means[y]).T.cov()
noise += (noise.trace() / len(noise) + 1e-9) * torch.eye(
    len(noise)
)  # few images, so shrink it

by_centring = (special @ centred.T).topk(k).indices
by_whitening = (
    (special @ words.T / (words @ noise * words).sum(1).sqrt()).topk(k).indices
)
votes = words[by_centring].mean(1)
halfway = ((votes * means).sum(1) + votes @ means.mean(0)) / 2


def weighted(index: torch.Tensor) -> attrlens.FixedWords:
    lists = [[large.words[j] for j in own] for own in index.tolist()]
    return book.fit(attrlens.FixedWords(large, lists), train)


accurate = book.fit(Pursuit(large, k, truth=0), train)
ladder = {
    "the mean selector": MeanSelector(large, k).fit(X, y),
    "+ centring": Scorer(votes),
    "+ a bias": Scorer(votes, -halfway),
    "+ weights": weighted(by_centring),
    "+ whitening": weighted(by_whitening),
    "+ the joint choice": accurate,
}
steps = pd.concat(
    evaluate(one, tests[0]).assign(step=step) for step, one in ladder.items()
)
results = book.keep(run, "ladder", accuracy(steps, by="step"))
book.bars(
    results,
    "step",
    caption="Each bar adds one idea to the bar above. The last is pursuit.",
)

# %% [markdown]
# ## Accurate is not true
#
# Now read those words. A word can separate a class from its rivals without being true of it, and
# nothing so far has asked that it be. So by default, pursuit chooses only among words that pass
# three tests:
#
# 1. **It can be said of this sort of thing.** The bundled pool lists, for each word, the sorts that
#    may have it: fins are for fish. CLIP recognises the sort from the images, never from the class
#    name. Words about the surroundings or the photograph are not offered.
# 2. **It holds its own against its rivals.** "Red" is scored against the other colours. An image
#    *has* a word if it passes both tests, and `truth` is the share of a class's images that must.
# 3. **It does not repeat the list.** A class gets one word for a topic, and fewer than `k` words if
#    fewer are left.
#
# A plain list of your own has no sorts, so it gets only the last two tests. Its rivals are the
# phrases that end in the same word, and several of its phrases may share a colour.

# %%
bundled = attrlens.embed_pool("default", encoder, train.names)
lines = {
    "the paper's mean selector": ladder["the mean selector"].words_,
    "pursuit, truth 0": accurate.words_,
    "pursuit, default": book.fit(Pursuit(bundled, k, truth), train).words_,
}
book.gallery(
    train,
    lines,
    "The same images under three selectors. The last uses the bundled pool.",
)

# %% [markdown]
# ## What truth costs, beside the controls
#
# A stronger selector is also better at making use of nonsense. So each figure stands beside the
# same selector on as many random strings, and both are read again by the witness of
# [chapter 2](02-selection.ipynb): a second model, which gets only the bare lists.


# %%
def selectors(examples: Examples) -> dict[str, attrlens.Selector]:
    large, bundled = (
        attrlens.embed_pool(p, encoder, examples.names)
        for p in (settings["pool"], "default")
    )
    return {
        "mean (paper)": MeanSelector(large, k),
        "pursuit, truth 0": Pursuit(large, k, truth=0),
        "pursuit, default": Pursuit(bundled, k, truth),
    }


def control_for(pool: Pool, draw: int) -> Pool:
    return attrlens.embed_pool(attrlens.random_strings(len(pool), draw), encoder)


tables, witnessed = [], []
for examples, test_sets in tasks:
    for name, selector in selectors(examples).items():
        pools = {("words", seed): selector.pool}
        pools |= {
            ("random strings", d): control_for(selector.pool, d) for d in run.seeds
        }
        for (kind, draw), pool in pools.items():
            fitted = book.fit(selector.set_params(pool=pool), examples)
            keys = {"selector": name, "pool": kind, "draw": draw}
            tables.append(evaluate(fitted, test_sets).assign(**keys))
            second = attrlens.witness(
                fitted.words_, examples, test_sets[0], run.witness
            )
            witnessed.append(second.assign(**keys))

outcomes, witnessed = pd.concat(tables), pd.concat(witnessed)
results = book.keep(run, "accuracy", accuracy(outcomes, by=["selector", "pool"]))
book.table(
    results,
    "Name-free top-1 accuracy in percent, in the model that chose the words.",
    across="pool",
)

# %%
results = book.keep(run, "witness", accuracy(witnessed, by=["selector", "pool"]))
book.bars(
    results,
    "selector",
    "pool",
    caption="The same lists, read by the witness. What the words mean is the gap between the bars of a pair.",
)

# %% [markdown]
# ## Ask people
#
# So far truth is CLIP's opinion. Three data sets hold people's: CUB for birds, VisA for ImageNet's
# objects (Silberer et al. 2013), and CoDa for their colours (Paik et al. 2021). We select from each
# one's own words. No selector sees a rating. The starter has none, so it shows the recorded run.
#
# The share of words that people confirm is easy to game: nearly every bird has a "black eye". So we
# subtract the share that the same lists score when they are dealt to the *other* classes. That is
# the **lift**, and one list for all has none.

# %%
lifts, on_rated = [], []
for source, (examples, test_sets) in zip(
    settings["ratings"], book.tasks(run, "rated"), strict=True
):
    true = book.ratings(source, examples.classes)
    examples, pool = examples.only(true.index), attrlens.embed_pool(list(true), encoder)
    count = min(k, len(pool) // 5)  # CoDa has only eleven colours
    methods = {
        "mean (paper)": MeanSelector(pool, count),
        "probe (paper)": attrlens.ProbeSelector(
            pool, count, steps=settings["probe_steps"], seed=seed
        ),
        **{
            f"pursuit, truth {t:g}": Pursuit(pool, count, t)
            for t in sorted({0, 0.25, truth, 1})
        },
    }
    for name, method in methods.items():
        fitted = book.fit(method, examples)
        lifts.append(
            attrlens.lift(fitted.words_, true).assign(data=source, selector=name)
        )
        on_rated += [evaluate(fitted, test).assign(selector=name) for test in test_sets]

lifts = (
    pd.concat(lifts) if lifts else pd.DataFrame(columns=["data", "selector", "lift"])
)
results = book.keep(run, "lift", average(lifts, "lift", by="selector"))
book.table(results, "Lift in points, with intervals over the classes.", across="data")

# %%
on_rated = pd.concat(on_rated) if on_rated else pd.DataFrame()
results = book.keep(run, "dial", accuracy(on_rated, by="selector"))
book.table(results, "Top-1 accuracy of the same selectors on CUB's words, in percent.")

# %% [markdown]
# Nobody has rated the bundled pool's words. So we drew panels of ten classes, and a language model
# that had the photographs in view rated each word true, false or unclear, without knowing which
# selector chose it. These ratings are **model-labelled**. A word that this run chooses and that one
# did not is counted as not rated.

# %%
rated, rows = book.panel_ratings(), []
for source in settings["panels"]:
    own = rated[rated["data"] == source].set_index(["label", "attribute"])["rating"]
    panel = attrlens.load_examples(source, encoder).only(own.index.unique("label"))
    for name, (pool, level) in {
        "truth 0, broad pool": ("broad", 0),
        "default": ("default", truth),
    }.items():
        fitted = book.fit(
            Pursuit(attrlens.embed_pool(pool, encoder, panel.names), k, level), panel
        )
        for label, own_words in zip(panel.classes, fitted.words_, strict=True):
            rows += [
                (name, source, own.get((label, word), "not rated"))
                for word in own_words
            ]

marks = pd.DataFrame(rows, columns=["selector", "panel", "rating"])
marks = pd.concat([marks, marks.assign(panel="all")])
shares = 100 * pd.crosstab(
    [marks["selector"], marks["panel"]], marks["rating"], normalize="index"
)
book.table(
    book.keep(run, "panels", shares.reset_index()),
    "The percentage of words with each rating.",
)

# %% [markdown]
# ## Would other images give the same words?
#
# An explanation that changes with the sample is a weak one. We select on two disjoint samples, and
# count the words that both chose: first on the halves of the train images, and then, for samples
# about twice as large, on the train and the test images.

# %%
rows = []
for examples, [test, *_] in tasks:
    if (
        min(
            np.bincount(one.y, minlength=len(one.classes)).min()
            for one in (examples, test)
        )
        < 2
    ):
        continue
    samples = {
        "halves of train": [examples.take(half) for half in examples.folds(2, seed)]
    }
    samples["train and test"] = [examples, test]
    for name, selector in selectors(examples).items():
        for kind, pair in samples.items():
            one, other = (book.fit(selector, sample).words_ for sample in pair)
            for a, b in zip(one, other, strict=True):
                shared = 200 * len({*a} & {*b}) / (len(a) + len(b))
                rows.append((examples.name, name, kind, shared))

stability = pd.DataFrame(rows, columns=["data", "selector", "samples", "shared"])
results = book.keep(
    run, "stability", average(stability, "shared", by=["selector", "samples"])
)
book.table(
    results,
    "The percentage of a class's words that two samples agree on.",
    across="samples",
)

# %% [markdown]
# ## Near-names, and a whole dictionary
#
# Cleaning removes "horse", but not "equine". How much of the accuracy of a large pool rests on such
# words? We remove every attribute that contains a WordNet relative of any class: a synonym, a
# sibling, a descendant, an ancestor up to three steps away, or a word derived from one.
#
# The paper ends by asking what a **dictionary** would do. We try WordNet's 45,000 adjectives and
# nouns (on the starter, a sample), beside one draw of as many random strings.


# %%
def without_relatives(pool: Pool) -> Pool:
    found = book.names_in(pool.words, book.relatives(train.classes))
    kept = [word for word, hits in zip(pool.words, found, strict=True) if not hits]
    return attrlens.embed_pool(kept, encoder)


entries = book.load_pool("dictionary")
entries = random.Random(seed).sample(
    entries, settings.get("dictionary_size", len(entries))
)
dictionary = attrlens.embed_pool(entries, encoder, train.names)
pools = {
    "large pool": large,
    "large pool, no relatives": without_relatives(large),
    "dictionary": dictionary,
    "dictionary, no relatives": without_relatives(dictionary),
    "as many random strings": control_for(dictionary, seed),
}
by_pool = pd.concat(
    evaluate(book.fit(Pursuit(pool, k, truth=0), train), tests[0]).assign(
        pool=name, size=len(pool)
    )
    for name, pool in pools.items()
)
results = book.keep(run, "pools", accuracy(by_pool, by=["pool", "size"]))
book.table(results, "Name-free top-1 accuracy of pursuit at truth 0, in percent.")

# %% [markdown]
# ## Claims

# %% tags=["claims"]
real = outcomes.query("pool == 'words'")
ours, ours_witnessed = (
    table.query("selector == 'pursuit, default'") for table in (outcomes, witnessed)
)
claims = {
    "pursuit-accurate": gap(real, "pursuit, truth 0", "mean (paper)", by="selector"),
    "default-accurate": gap(real, "pursuit, default", "mean (paper)", by="selector"),
    "truth-costs": gap(real, "pursuit, truth 0", "pursuit, default", by="selector"),
    "pursuit-real": gap(ours, "words", "random strings", by="pool"),
    "witness": gap(ours_witnessed, "words", "random strings", by="pool"),
    "near-names": gap(by_pool, "large pool, no relatives", "large pool", by="pool"),
    "dictionary": gap(by_pool, "dictionary", "large pool", by="pool"),
    "truer": "it needs people's ratings",
}
if len(lifts):
    wide = lifts.pivot_table("lift", ["data", "label"], "selector").reset_index()
    claims["truer"] = pd.concat(
        average(
            wide.assign(
                lead=wide[f"pursuit, truth {truth:g}"] - wide[f"{rival} (paper)"]
            ),
            "lead",
        ).assign(reading=f"against the {rival} selector")
        for rival in ("probe", "mean")
    )
book.verdicts(run, claims)

# %% [markdown]
# ## What to take away
#
# Accuracy and truth are different things. They need different measurements, and one is bought with
# the other.
#
# In the recorded classroom run:
#
# - Five words chosen together are far more accurate than the mean
#   selector's{{ holds("pursuit-accurate") }}:
#   {{ at("accuracy", "imagenet-100:test", "pursuit, truth 0", "words") }}% against
#   {{ at("accuracy", "imagenet-100:test", "mean (paper)", "words") }}% on 100 classes. But random
#   strings reach {{ at("accuracy", "imagenet-100:test", "pursuit, truth 0", "random strings") }}%
#   in the same way. Of the words so chosen from a broad pool, only
#   {{ at("panels", "truth 0, broad pool", "all", column="true") }}% were rated true, and
#   {{ at("panels", "truth 0, broad pool", "all", column="false") }}% false.
# - Of the default's words, {{ at("panels", "default", "all", column="true") }}% were rated true and
#   {{ at("panels", "default", "all", column="false") }}% false (model-labelled). That costs
#   accuracy{{ holds("truth-costs", "imagenet-100:test") }}: it scores
#   {{ at("accuracy", "imagenet-100:test", "pursuit, default", "words") }}%. With one image for each
#   of 1,000 classes it falls behind the mean
#   selector{{ fails("default-accurate", "imagenet-1k:test") }}.
# - People's own labels give less. On birds, the default's lift is
#   {{ at("lift", "cub", "pursuit, truth 0.5") }} points. That is above the mean selector's
#   {{ at("lift", "cub", "mean (paper)") }}{{ holds("truer", "cub", "against the mean selector") }},
#   but not clearly above the probe's
#   {{ at("lift", "cub", "probe (paper)") }}{{ unsettled("truer", "cub", "against the probe selector") }}.
# - The words are not yet stable. Two halves of the train images agree on
#   {{ at("stability", "imagenet-100:train", "pursuit, default", "halves of train") }}% of them for
#   ImageNet's classes, and on
#   {{ at("stability", "birds:train", "pursuit, default", "halves of train") }}% for birds.
#
# **Limits.** CLIP recognises things far better than their parts. So the images decide a class's
# sort, colour, pattern and material, while words for *parts* come mostly from the bundled pool's
# model-written table of what each sort has. They are knowledge about the sort, not sightings, and a
# class that is taken for another sort gets the wrong parts. That table lists many of ImageNet's
# things. Pursuit's constants were developed on these same data sets, with their test accuracies and
# CUB's and VisA's lifts in view, so expect somewhat less on yours. A large plain pool has no sorts,
# and its words stay strange at any `truth`.
#
# ## Exercises
#
# **1.** How many words does pursuit need to match the mean selector's `k`?

# %% tags=["solution"]
tables = [
    steps.query("step == 'the mean selector'").assign(
        words=f"{k}, by the mean selector"
    )
]
for count in (1, 2, 3):
    fitted = book.fit(Pursuit(large, count, truth=0), train)
    tables.append(evaluate(fitted, tests[0]).assign(words=f"{count}, by pursuit"))
book.table(accuracy(pd.concat(tables), by="words"))

# %% [markdown] tags=["answer"]
# The mean selector's words repeat each other, so together they are worth little more than one. And
# even with a single word, pursuit has a weight and a bias to fit.

# %% [markdown]
# **2.** `recentred` moves the biases to the mean of new, unlabelled images, as
# `attrlens select --unlabelled` does. It assumes that they cover most classes. Break that
# assumption: recentre on the test images of only two classes, and test on those.

# %% tags=["solution"]
few = tests[0].take(tests[0].y < 2)
versions = {"as fitted": accurate, "recentred": accurate.recentred(few.X)}
both = pd.concat(
    evaluate(one, few).assign(biases=name) for name, one in versions.items()
)
book.table(accuracy(both, by="biases"))

# %% [markdown] tags=["answer"]
# Recentring takes whatever the new images share for a change of style, and cancels it. When they are
# all of two classes, what they share is those classes.
