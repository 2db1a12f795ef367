# %% [markdown]
# # 5. The structure of attribute scores
#
# **Attribute scores give CLIP's directions names. Are those directions independent, and what is
# lost on the way?**
#
# After this chapter you can:
#
# - estimate mutual information, and correct for the estimator's bias;
# - say why attribute scores cannot be read one at a time;
# - explain why even random strings make a good basis for a probe.
#
# It reproduces Figure 3 and Table 7 of Gare et al.
#
# **Run time** on two cores: about 15 seconds (classroom: 1 minute), and a few seconds once cached.
#
# **Parameters:** `k` is the number of words per class in the third panel.
# `folder` runs the chapter on [your own images](12-your-images.ipynb).

# %% tags=["parameters"]
profile = "starter"
backbone = "RN50"
folder = ""
k = 5
seed = 0

# %% tags=["setup"]
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from matplotlib import pyplot as plt
from sklearn.metrics import mutual_info_score
from torch import Tensor

import attrlens
from attrlens import Examples, Pool, accuracy, average, book, evaluate, gap

# %%
run = book.start("05-structure", profile, backbone, seed, k=k, folder=folder)
encoder, settings, tasks = run.encoder, run.settings, book.tasks(run)
[(train, tests)] = tasks
small = attrlens.embed_pool(settings["small_pool"], encoder, train.names)
large = attrlens.embed_pool(settings["pool"], encoder, train.names)
sample = train.shots(max(settings["shots"]), seed)
book.describe(run, tasks)

# %% [markdown]
# ## Mutual information
#
# The mutual information of two features says how much knowing one tells you about the other. We
# sort each feature's values into four equally full bins, and count how often each pair of bins
# occurs together:
#
# $$I(X; Y) = H(X) + H(Y) - H(X, Y), \qquad H = -\sum p \log p$$
#
# Mark each image's bin with a 1 among zeros. One matrix product then counts every pair of bins, for
# every pair of features at once.
#
# We check it on three features of 16 images. The second is a copy of the first, so they share all
# of $\log 4 = 1.386$. The third meets every bin of the first equally often, so they share nothing.


# %% tags=["plain"]
def binned(features: Tensor, bins: int) -> Tensor:
    ranks = features.argsort(dim=0, stable=True).argsort(dim=0)
    return ranks * bins // len(features)


def mutual_information(features: Tensor, bins: int = 4) -> Tensor:
    """Features x features, in nats."""
    images, count = features.shape
    marks = torch.nn.functional.one_hot(binned(features, bins), bins).flatten(1).float()
    p = (marks.T @ marks / images).view(count, bins, count, bins)
    joint = -torch.xlogy(p, p).sum((1, 3))
    alone = joint.diagonal()
    return alone[:, None] + alone - joint


steps = torch.arange(16.0)
toy = torch.stack([steps, 2 * steps, steps % 4], dim=1)
columns = binned(toy, 4).T
expected = [[mutual_info_score(a, b) for b in columns] for a in columns]
assert np.allclose(mutual_information(toy), expected, atol=1e-5)
print(mutual_information(toy).numpy().round(3))

# %% [markdown]
# ## Three sets of features
#
# We compare CLIP's own dimensions, the scores of a small pool (VAW, or the species pool on the
# starter), and the scores of three classes' top words.

# %%
probe = attrlens.ProbeSelector(large, k, steps=settings["probe_steps"], seed=seed)
chosen = book.fit(probe, sample)
three = list(range(len(train.names)))[:: max(1, len(train.names) // 3)][:3]
features = {
    "CLIP dimensions": sample.X,
    "attribute scores": sample.X @ small.vectors.cpu().T,
    "three classes' words": sample.X
    @ large.vectors[chosen.index_[three].flatten()].cpu().T,
}
book.gallery(
    sample.take(np.isin(sample.y, three)),
    {"words": chosen.words_},
    "The three classes of the third panel.",
)

# %%
figure, panels = plt.subplots(1, 3, figsize=(8, 3), layout="constrained")
for axes, (name, values) in zip(panels, features.items(), strict=True):
    image = axes.imshow(
        mutual_information(values), vmin=0, vmax=0.5, interpolation="nearest"
    )
    axes.set(title=name, xticks=[], yticks=[])
figure.colorbar(image, ax=panels, label="mutual information (nats)", shrink=0.8)
book.figure(
    figure,
    f"Mutual information between every pair of features, over {len(sample):,} images of this run. "
    "Squares along the third panel's diagonal would mean that a class's words move together.",
    alt="Three square heatmaps of pairwise mutual information on one colour scale.",
)

# %% [markdown]
# ## The estimator is biased
#
# Counts from a finite sample never match exactly, so even independent features seem to share a
# little. Shuffling each feature on its own destroys any real link, and shows how much that is. To
# get an interval, we repeat the measurement on five disjoint parts of the images.


# %%
def over_pairs(features: Tensor, bins: int = 4) -> float:
    """The mean over distinct pairs, in hundredths of a nat."""
    matrix = mutual_information(features, bins)
    return 100 * float(matrix[~torch.eye(len(matrix), dtype=torch.bool)].mean())


def shuffled(features: Tensor) -> Tensor:
    return features.gather(0, torch.rand(features.shape).argsort(dim=0))


torch.manual_seed(seed)
parts = torch.randperm(len(sample)).chunk(5)
information = pd.DataFrame(
    {
        "data": train.name,
        "features": name,
        "measured": over_pairs(values[part]),
        "shuffled": over_pairs(shuffled(values[part])),
    }
    for name, values in features.items()
    for part in parts
).eval("excess = measured - shuffled")
long = information.melt(["data", "features"], var_name="kind", value_name="nats")
results = book.keep(run, "information", average(long, "nats", by=["features", "kind"]))
book.table(results, "Mean over pairs, in hundredths of a nat.", across="kind")

# %% [markdown]
# Three classes are an anecdote. So we also take the top words of up to 100 classes, and compare
# pairs from one class with pairs from two. A word that two classes share is not compared with itself.

# %%
words = chosen.index_[:100].flatten().cpu()
owner = torch.arange(len(words)) // k
different, together = words[:, None] != words, owner[:, None] == owner
scores = sample.X @ large.vectors.cpu()[words].T
matrices = [100 * mutual_information(scores[part]) for part in parts]
lead = [
    float(m[different & together].mean() - m[different & ~together].mean())
    for m in matrices
]
blocks = average(pd.DataFrame({"data": train.name, "lead": lead}), "lead")
book.table(
    blocks, "Pairs within a class minus pairs between classes, in hundredths of a nat."
)

# %% [markdown]
# ## What does the change of basis lose?
#
# Attribute scores are $s = \tau\, T v$, where the rows of $T$ are the words. A probe on $s$ is
# therefore a linear classifier on $v$, and can never express more than a probe on $v$ itself.
#
# The paper keeps "the top 1,024 attributes" without saying which. We take those that vary most on
# the train images, as many as CLIP has dimensions, or the whole pool where it is smaller.

# %%
covariance = sample.X.T.cov()


def basis(pool: Pool) -> Tensor:
    """The words that vary most, scaled so that their scores vary as much as the embeddings do."""
    words = pool.vectors.cpu()
    variance, best = (
        (words @ covariance * words).sum(1).topk(min(len(covariance), len(words)))
    )
    return words[best] * (covariance.trace() / variance.sum()).sqrt()


llm = attrlens.embed_pool(settings["descriptor_pool"], encoder, train.names)
bases = {
    ("CLIP embedding", seed): torch.eye(len(covariance)),
    ("joint pool", seed): basis(attrlens.embed_pool(large.words + llm.words, encoder)),
    ("small pool", seed): basis(small),
}
for draw in run.seeds:
    strings = attrlens.random_strings(len(large), draw)
    bases["random strings", draw] = basis(attrlens.embed_pool(strings, encoder))
print({name: len(matrix) for (name, _), matrix in bases.items()})

# %% [markdown]
# Each basis gets the same logistic regression. Its penalty is chosen on held-out train images.


# %%
def regression(examples: Examples, penalty: float) -> attrlens.LinearProbe:
    return book.fit(attrlens.LinearProbe(penalty, steps=300), examples)


tables = []
for (name, draw), matrix in bases.items():
    examples, *test_sets = (replace(one, X=one.X @ matrix.T) for one in (train, *tests))
    best = book.tune(
        regression, {"penalty": [0.1, 0.01, 0.001]}, examples, used=2, seed=seed
    )
    tables.append(
        evaluate(regression(examples, **best), test_sets).assign(basis=name, draw=draw)
    )

outcomes = pd.concat(tables)
results = book.keep(run, "bases", accuracy(outcomes, by="basis"))
book.table(results, "Top-1 accuracy of a linear probe, in percent.", across="data")

# %%
book.published("table7", "Table 7: probes trained on the whole of ImageNet.")

# %% [markdown]
# ## Claims

# %% tags=["claims"]
clip, attributes = (
    information[information["features"] == name] for name in list(features)[:2]
)
more = attributes.assign(more=attributes["excess"] - clip["excess"].to_numpy())
claims = {
    "clip-independent": average(clip, "excess"),
    "more-correlated": average(more, "more"),
    "blocks": blocks if k > 1 else "one word a class makes no pair",
    "basis-keeps": gap(outcomes, "joint pool", "CLIP embedding", by="basis"),
    "semantic-basis": gap(outcomes, "joint pool", "random strings", by="basis"),
    "joint-basis": gap(outcomes, "joint pool", "small pool", by="basis"),
}
book.verdicts(run, claims)

# %% [markdown]
# ## What to take away
#
# Attribute scores are a change of basis, not a disentangling. A high score on one word is never
# evidence apart from its neighbours.
#
# In the recorded classroom run:
#
# - Attribute scores depend on each other more than CLIP's dimensions
#   do{{ holds("more-correlated") }}, and a class's own words most of all{{ holds("blocks") }}, as
#   the paper says.
# - On photographs, we could not tell a basis of words from one of random
#   strings{{ unsettled("semantic-basis", "imagenet-100:test") }}:
#   {{ at("bases", "imagenet-100:test", "joint pool") }}% and
#   {{ at("bases", "imagenet-100:test", "random strings") }}%.
# - On sketches the words are clearly better{{ holds("semantic-basis", "imagenet-100:sketch") }}:
#   {{ at("bases", "imagenet-100:sketch", "joint pool") }}% against
#   {{ at("bases", "imagenet-100:sketch", "random strings") }}%. What language adds here is a basis
#   that survives a shift.
#
# **Limits.** Four bins see only coarse dependence. A thousand texts span nearly all of CLIP's
# space, so the bases differ less in what a probe *can* learn than in what its penalty and optimiser
# find easy. With few train images that matters more than it does in the paper.
#
# ## Exercises
#
# **1.** Part of the dependence is dull: some images score high on every text. Subtract each image's
# mean score, and measure again.

# %% tags=["solution"]
raw = features["attribute scores"]
centred = raw - raw.mean(1, keepdim=True)
print(
    f"as they are: {over_pairs(raw):.1f}; centred per image: {over_pairs(centred):.1f}"
)

# %% [markdown] tags=["answer"]
# All text embeddings share one large component, so every score holds the image's product with it.
# Centring takes that out. What is left is the dependence between the words' own meanings.

# %% [markdown]
# **2.** For $B$ bins and $N$ images, theory puts the bias near $(B - 1)^2 / 2N$. Test it.

# %% tags=["solution"]
for bins in (2, 4, 8):
    measured = over_pairs(shuffled(raw[:, :100]), bins) / 100
    print(
        f"{bins} bins: measured {measured:.4f}, theory {(bins - 1) ** 2 / (2 * len(raw)):.4f}"
    )

# %% [markdown] tags=["answer"]
# For independent features, $2N$ times the estimate is a chi-squared statistic with $(B - 1)^2$
# degrees of freedom, and that is its mean. Finer bins see more, but need many more images.
