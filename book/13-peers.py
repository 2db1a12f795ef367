# %% [markdown]
# # 13. Among the peers
#
# **Others have built classifiers from a few concepts. On equal terms, whose words are more
# accurate, and whose are more true?**
#
# After this chapter you can:
#
# - write three published ways to choose concepts, in a dozen lines each;
# - compare methods with one pool, one budget and one way to tune;
# - judge a list of words on five counts instead of one.
#
# This chapter goes beyond the papers.
#
# **Run time** on two cores: about 20 seconds (classroom: 2 minutes). The peers are not cached.
#
# **Parameters:** `k` is the most words per class.
# `folder` runs the chapter on [your own images](12-your-images.ipynb).

# %% tags=["parameters"]
profile = "starter"
backbone = "RN50"
folder = ""
k = 5
seed = 0

# %% tags=["setup"]
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from sklearn.linear_model import Lasso
from torch import Tensor

import attrlens
from attrlens import Examples, Pool, Selector, accuracy, average, book, evaluate, gap

# %%
run = book.start("13-peers", profile, backbone, seed, k=k, folder=folder)
encoder, settings, tasks = run.encoder, run.settings, book.tasks(run)
[(train, [test, *_])] = tasks
rated = book.tasks(run, "rated")
book.describe(run, tasks + rated)

# %% [markdown]
# ## Equal terms
#
# The published methods differ in their pools, backbones and budgets, so their tables cannot be set
# side by side. Here each gets the same embeddings, the same pool, and `k` words a class. Each then
# gets the same weights and biases too, from `FixedWords`. So we compare one thing: **which words
# they choose**. Every peer below is a function from embeddings to each class's places in the pool.
#
# ## LaBo: discriminative and diverse
#
# LaBo (Yang et al. 2023) fills each class's list greedily, from its candidates $S$, to raise
#
# $$\alpha \sum_{j \in A} D(j) + \sum_{i \in S} \max_{j \in A} \cos(t_i, t_j)$$
#
# $D(j)$ is high if word $j$ responds to few classes. The second term asks that every candidate be
# near a chosen word. LaBo's candidates are an LLM's sentences about the class. With a shared pool,
# we give it the words that stand out most in the class's images.


# %%
def class_means(X: Tensor, y: np.ndarray) -> Tensor:
    return torch.stack([X[y == c].mean(0) for c in range(y.max() + 1)])


def labo(
    X: Tensor, y: np.ndarray, words: Tensor, alpha: float, size: int
) -> list[list[int]]:
    likeness = (class_means(X, y) @ words.T).clamp(min=1e-6)
    p = F.normalize(
        F.normalize(likeness, p=1, dim=1), p=1, dim=0
    )  # of each class, given a word
    D = (p * p.log()).sum(0)
    D = (D - D.mean()) / D.std()
    lists = []
    for S in p.topk(max(k, min(size, len(words)))).indices:
        cosines, covered, own = words[S] @ words[S].T, torch.zeros(len(S)), []
        for _ in range(k):
            gain = alpha * D[S] + torch.maximum(cosines, covered).sum(1)
            gain[own] = -torch.inf
            own.append(int(gain.argmax()))
            covered = torch.maximum(covered, cosines[own[-1]])
        lists.append(S[own].tolist())
    return lists


pool = attrlens.embed_pool("default", encoder, train.names)
places = labo(train.X, train.y, pool.vectors.cpu(), alpha=0.1, size=15)[0]
print(f"{train.names[0]}:", [pool.words[j] for j in places])

# %% [markdown]
# ## Label-free CBM: a sparse layer
#
# Label-free CBM (Oikarinen et al. 2023) standardises the concept scores $z$, and trains a linear
# layer on them under an elastic-net penalty, which drives most weights to zero:
#
# $$\text{cross-entropy}(Wz + b, y)
#   + \lambda \big(0.99\, \lVert W \rVert_1 + 0.005\, \lVert W \rVert_2^2\big)$$
#
# A list of words cannot say "not", so we keep the weights positive, and take each class's largest.


# %%
def strongest(weights: Tensor) -> list[list[int]]:
    """Each class's `k` largest weights, less the zeros. It always keeps one."""
    values, places = weights.topk(k)
    return [
        own[: max(1, int((v > 0).sum()))].tolist()
        for v, own in zip(values, places, strict=True)
    ]


def sparse_layer(
    X: Tensor, y: np.ndarray, words: Tensor, penalty: float
) -> list[list[int]]:
    z = X @ words.T
    z = (z - z.mean(0)) / z.std(0)
    W = torch.zeros(y.max() + 1, len(words), requires_grad=True)
    b = torch.zeros(len(W), requires_grad=True)
    optimiser = torch.optim.Adam([W, b], lr=0.03)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 200)
    for _ in range(200):
        loss = F.cross_entropy(z @ W.T + b, torch.tensor(y))
        optimiser.zero_grad()
        (
            loss + penalty / len(W) * (0.99 * W.sum() + 0.005 * W.square().sum())
        ).backward()
        optimiser.step()
        schedule.step()
        W.data.clamp_(min=0)
    return strongest(W.detach())


places = sparse_layer(train.X, train.y, pool.vectors.cpu(), penalty=0.1)[0]
print(f"{train.names[0]}:", [pool.words[j] for j in places])

# %% [markdown]
# ## SpLiCE: rebuild the embedding
#
# SpLiCE (Bhalla et al. 2024) uses no labels. It centres images and words, each on their own mean,
# and writes an image as a sparse, non-negative sum of words:
#
# $$\min_{w \ge 0}\ \lVert T^\top w - v \rVert^2 + 2 \lambda \lVert w \rVert_1$$
#
# We apply it to each class's mean image.


# %%
def splice(X: Tensor, y: np.ndarray, words: Tensor, penalty: float) -> list[list[int]]:
    T = F.normalize(words - words.mean(0)).T.double()
    v = F.normalize(class_means(X, y) - X.mean(0)).T.double()
    lasso = Lasso(
        penalty / len(T), fit_intercept=False, positive=True, precompute=True, tol=1e-3
    )
    return strongest(torch.tensor(lasso.fit(T.numpy(), v.numpy()).coef_))


places = splice(train.X, train.y, pool.vectors.cpu(), penalty=0.1)[0]
print(f"{train.names[0]}:", [pool.words[j] for j in places])

# %% [markdown]
# ## Tune, and choose
#
# Each peer sets its knobs by accuracy on held-out train images. Pursuit runs at its default, and
# also at `truth=0`, where it aims at accuracy alone, as the peers do.

# %%
peers = {
    "LaBo": (labo, {"alpha": [0.1, 1], "size": [15, 8, 50]}),
    "Label-free CBM": (sparse_layer, {"penalty": [0.1, 0.02, 0.3]}),
    "SpLiCE": (splice, {"penalty": [0.1, 0.03, 0.2]}),
}


def fit_peer(
    choose: Callable, pool: Pool, examples: Examples, **knobs: float
) -> Selector:
    places = choose(examples.X, examples.y, pool.vectors.cpu(), **knobs)
    lists = [[pool.words[j] for j in own] for own in places]
    return book.fit(attrlens.FixedWords(pool, lists), examples)


def tuned(examples: Examples, pool: Pool) -> dict[str, Callable[[Examples], Selector]]:
    """Each method as a function from examples to a fit, with its knobs set on these."""
    methods = {}
    for name, (choose, grid) in peers.items():
        make = partial(fit_peer, choose, pool)
        methods[name] = partial(
            make, **book.tune(make, grid, examples, used=1, seed=seed)
        )
    methods["pursuit, truth 0"] = partial(book.fit, attrlens.Pursuit(pool, k, truth=0))
    methods["pursuit, default"] = partial(book.fit, attrlens.Pursuit(pool, k))
    return methods


methods = tuned(train, pool)
fitted = {name: make(train) for name, make in methods.items()}
book.gallery(
    train,
    {name: one.words_ for name, one in fitted.items()},
    "One pool, five selectors.",
    count=4,
)

# %% [markdown]
# ## Four counts that need no ratings
#
# Beside accuracy, we ask the witness, and count the words that two halves of the images agree on,
# as in [chapter 11](11-true-words.ipynb). And we delete each class's heaviest word, one class at a
# time, to see how much of its accuracy is left. A classifier that is meant to be edited should not
# hang on one word.


# %%
def after_deletion(one: Selector) -> pd.DataFrame:
    """Each class's own images, once that class has lost its first word."""
    model = one.classifier(train.classes)
    tables = []
    for number, label in enumerate(train.classes):
        if len(images := test.take(test.y == number)):
            edited = model.delete(label, one.words_[number][0])
            tables.append(evaluate(edited.scorer(encoder), images))
    return pd.concat(tables)


tables = []
for name, one in fitted.items():
    found = {
        "accuracy": evaluate(one, test),
        "witness": attrlens.witness(one.words_, train, test, run.witness),
        "without the first word": after_deletion(one),
    }
    halves = (methods[name](train.take(half)).words_ for half in train.folds(2, seed))
    shared = [
        2 * len({*a} & {*b}) / (len(a) + len(b)) for a, b in zip(*halves, strict=True)
    ]
    labels = list(train.classes)
    found["words shared"] = pd.DataFrame(
        {"image": labels, "group": labels, "correct": shared}
    )
    tables += [
        rows.assign(data=test.name, method=name, count=count)
        for count, rows in found.items()
    ]

outcomes = pd.concat(tables)
results = book.keep(run, "counts", accuracy(outcomes, by=["method", "count"]))
book.table(
    results,
    "In percent, on the bundled pool. Higher is better in every column.",
    across="count",
)

# %% [markdown]
# ## Accuracy and lift at once
#
# Now the pools are CUB's and VisA's own words, which people have rated. VisA's classes have one
# image each, so there the peers take their first settings. The starter shows the recorded run.

# %%
lifts, tables = [], []
for source, (examples, test_sets) in zip(settings["ratings"], rated, strict=True):
    true = book.ratings(source, examples.classes)
    examples = examples.only(true.index)
    for name, make in tuned(examples, attrlens.embed_pool(list(true), encoder)).items():
        one = make(examples)
        lifts.append(attrlens.lift(one.words_, true).assign(data=source, method=name))
        tables += [evaluate(one, images).assign(method=name) for images in test_sets]

lifts = pd.concat(lifts) if lifts else pd.DataFrame(columns=["data", "method", "lift"])
book.table(
    book.keep(run, "lift", average(lifts, "lift", by="method")),
    "Lift, in points.",
    across="data",
)

# %%
on_rated = pd.concat(tables) if tables else pd.DataFrame()
results = book.keep(run, "accuracy", accuracy(on_rated, by="method"))
book.table(results, "Top-1 accuracy on CUB's words, in percent.")

# %% [markdown]
# ## Claims

# %% tags=["claims"]
accuracies = pd.concat([outcomes.query("count == 'accuracy'"), on_rated])
against = {"peers-accuracy": [], "peers-accuracy-0": [], "peers-lift": []}
for peer in peers:
    found = {
        "peers-accuracy": gap(accuracies, "pursuit, default", peer, by="method"),
        "peers-accuracy-0": gap(accuracies, "pursuit, truth 0", peer, by="method"),
    }
    if len(lifts):
        wide = lifts.pivot_table("lift", ["data", "label"], "method").reset_index()
        found["peers-lift"] = average(
            wide.assign(lead=wide["pursuit, default"] - wide[peer]), "lead"
        )
    for claim, rows in found.items():
        against[claim].append(rows.assign(data=rows["data"] + f", {peer}"))

claims = {
    claim: pd.concat(rows) if rows else "it needs people's ratings"
    for claim, rows in against.items()
}
book.verdicts(run, claims)

# %% [markdown]
# ## What to take away
#
# No one count ranks lists of words. Report accuracy and truth together, and give your rivals the
# same pool and the same care.
#
# In the recorded classroom run:
#
# - For accuracy alone, pursuit scores {{ at("counts", "pursuit, truth 0", "accuracy") }}% on 100
#   classes. That is ahead of LaBo's rule{{ holds("peers-accuracy-0", "imagenet-100:test, LaBo") }}
#   and SpLiCE's{{ holds("peers-accuracy-0", "imagenet-100:test, SpLiCE") }}, and not clearly ahead
#   of Label-free CBM's{{ unsettled("peers-accuracy-0", "imagenet-100:test, Label-free CBM") }}
#   {{ at("counts", "Label-free CBM", "accuracy") }}%.
# - The default is less accurate than Label-free
#   CBM{{ fails("peers-accuracy", "birds:test, Label-free CBM") }}. In return people confirm more of
#   its words: its lift on birds is {{ at("lift", "cub", "pursuit, default") }} points, and the best
#   peer's is {{ at("lift", "cub", "SpLiCE") }}{{ holds("peers-lift", "cub, SpLiCE") }}.
# - SpLiCE's words travel better than the default's: the witness scores
#   {{ at("counts", "SpLiCE", "witness") }}% with them, against
#   {{ at("counts", "pursuit, default", "witness") }}%.
#
# **Limits.** These are the peers' rules for choosing words, not their whole systems: LaBo has 50
# concepts a class, Label-free CBM learns its concept scores from another network, and SpLiCE
# describes single images. Only pursuit's default reads the bundled pool's table of sorts. Its
# constants were developed on these data sets, which is more tuning than the peers' grids give them.
#
# ## Exercises
#
# **1.** Some peers' words are about the surroundings or the photograph. How many? The pool's table
# has each word's kind.

# %% tags=["solution"]
kind = pool.table.drop_duplicates("attribute").set_index("attribute")["kind"]
for name, one in fitted.items():
    kinds = kind[[word for own in one.words_ for word in own]]
    print(f"{name}: {kinds.isin(['surroundings', 'photograph']).mean():.0%}")

# %% [markdown] tags=["answer"]
# A background that goes with a class is real evidence, so a rule that aims at accuracy alone will
# use it. It stops being evidence when the background changes:
# see [chapter 14](14-shortcuts.ipynb).

# %% [markdown]
# **2.** How much do the shared weights and biases do for the peers? Give their words equal votes.

# %% tags=["solution"]
tables = []
for name, one in fitted.items():
    votes = {"fitted": one, "equal": attrlens.prompt_scorer(encoder, one.words_)}
    tables += [
        evaluate(own, test).assign(method=name, votes=how) for how, own in votes.items()
    ]
book.table(accuracy(pd.concat(tables), by=["method", "votes"]), across="votes")

# %% [markdown] tags=["answer"]
# All these methods choose words that stand out *against the average image*. Such words need not
# score high, so without a bias some classes can never win. A comparison that fitted weights for one
# method alone would mostly measure that.
