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

# %% tags=["parameters"]
profile = "starter"
backbone = "RN50"
k = 5
seed = 0

# %% tags=["setup"]
import math
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from attrlens.data.pools import random_strings
from attrlens.lesson import Lesson, Pool, plots
from attrlens.methods.fewshot import folds, linear_probe, tune
from attrlens.methods.information import mutual_information, off_diagonal, shuffled
from attrlens.methods.intervals import Outcome
from attrlens.methods.scoring import Scorer, attribute_scores
from attrlens.methods.selection import scatter, top_k
from attrlens.trials import Trials

# %%
lesson = Lesson("05-structure", profile, backbone, seed, k=k)
settings = lesson.settings
[(train, tests)] = lesson.tasks()
small, large = (
    lesson.pool(settings[key], train.names) for key in ("small_pool", "pool")
)
sample = train.shots(max(settings["shots"]), seed)
lesson

# %% [markdown]
# ## Mutual information
#
# The mutual information of two features says how much knowing one tells you about the other. We
# sort each feature's values into four equally full bins, and count how often each pair of bins
# occurs together:
#
# $$I(X; Y) = H(X) + H(Y) - H(X, Y), \qquad H = -\sum p \log p$$

# %%
lesson.source(mutual_information)

# %% [markdown]
# Check it on three features of 16 images. The second is a copy of the first, so they share all of
# $\log 4$. The third meets every bin of the first equally often, so they share nothing.

# %%
count = torch.arange(16.0)
toy = mutual_information(torch.stack([count, 2 * count, count % 4], dim=1))
print(f"copy: {toy[0, 1]:.3f} (log 4 = {math.log(4):.3f}); unrelated: {toy[0, 2]:.3f}")

# %% [markdown]
# ## Three sets of features
#
# We compare CLIP's own dimensions, the scores of a small pool (VAW, or the species pool on the
# starter), and the scores of three classes' top words.

# %%
chosen = top_k(lesson.probe(sample, large).weights, k)
three = list(range(len(train.names)))[:: len(train.names) // 3][:3]
features = {
    "CLIP dimensions": sample.vectors,
    "attribute scores": attribute_scores(sample.vectors, small.vectors).cpu(),
    "three classes' words": attribute_scores(
        sample.vectors, large.vectors[chosen.index[three].flatten()]
    ).cpu(),
}
shown = sample.take(np.isin(sample.targets, three))
lesson.gallery(
    shown, {"words": chosen.words(large.words)}, "The three classes of the third panel."
)

# %%
panels = {name: mutual_information(values) for name, values in features.items()}
plots.captioned(
    plots.matrices(panels, "mutual information (nats)", "feature", top=0.5),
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
parts = torch.randperm(
    len(sample), generator=torch.Generator().manual_seed(seed)
).chunk(5)
excess, rows = {}, []
for name, values in features.items():
    real, bias = (
        Outcome.of_repeats(
            [100 * off_diagonal(mutual_information(x[part])) for part in parts]
        )
        for x in (values, shuffled(values, seed))
    )
    excess[name] = real - bias
    for kind, outcome in {
        "measured": real,
        "shuffled": bias,
        "excess": real - bias,
    }.items():
        rows.append({"features": name, "kind": kind, **outcome.estimate()._asdict()})
lesson.table(
    "information",
    pd.DataFrame(rows),
    "Mean over pairs, in hundredths of a nat.",
    "kind",
)

# %% [markdown]
# Three classes are an anecdote. So we also take the top words of up to 100 classes, and compare
# pairs from one class with pairs from two. A word that two classes share is not paired with itself.

# %%
words = chosen.index[:100].flatten().cpu()
owner = torch.arange(len(words)) // k
different, together = words[:, None] != words, owner[:, None] == owner
scores = attribute_scores(sample.vectors, large.vectors[words]).cpu()
matrices = [100 * mutual_information(scores[part]) for part in parts]
blocks = [
    m[different & together].mean() - m[different & ~together].mean() for m in matrices
]

# %% [markdown]
# ## What does the change of basis lose?
#
# Attribute scores are $s = \tau\, T v$, where the rows of $T$ are the words. A probe on $s$ is
# therefore a linear classifier on $v$, and can never express more than a probe on $v$ itself.
#
# The paper keeps "the top 1,024 attributes" without saying which. We take those that vary most on
# the train images, as many as CLIP has dimensions, or the whole pool where it is smaller.

# %%
spread = scatter(sample.vectors, sample.vectors.mean(0)).to(large.vectors)


def basis(pool: Pool) -> Tensor:
    variance = ((pool.vectors @ spread) * pool.vectors).sum(1)
    return pool.vectors[variance.topk(min(len(spread), len(variance))).indices]


joint = lesson.pool(
    large.words + lesson.pool(settings["descriptor_pool"], train.names).words
)
bases = {
    "random strings": basis(lesson.pool(random_strings(len(large.words), seed))),
    "small pool": basis(small),
    "joint pool": basis(joint),
    "CLIP embedding": torch.eye(len(spread)).to(spread),
}

# %% [markdown]
# Each basis gets the same logistic regression, on features scaled to the same total variance. Its
# penalty is chosen on held-out train images.


# %%
def probe_on(matrix: Tensor, x: Tensor, y: Tensor, penalty: float) -> Scorer:
    matrix = matrix * (spread.trace() / (matrix @ spread @ matrix.T).trace()).sqrt()
    head = lesson.fit(linear_probe, Scorer(matrix)(x), y, penalty, steps=300)
    return Scorer(head.matrix @ matrix, head.bias)


trials, x, y = Trials(), train.vectors, train.targets
for name, matrix in bases.items():
    held_out = list(folds(y, seed))[:2]
    best = tune(
        lambda x, y, m=matrix: partial(probe_on, m, x, y),
        [0.1, 0.01, 0.001],
        x,
        y,
        held_out,
    )
    trials.add(tests, probe_on(matrix, x, y, best), basis=name)
lesson.table(
    "bases",
    trials.table(),
    "Top-1 accuracy of a linear probe, in percent.",
    across="data",
)

# %%
lesson.published("table7", "Table 7: probes trained on the whole of ImageNet.")

# %% [markdown]
# ## Claims
#
# We count two hundredths of a nat as "close to independent". For two Gaussian features that is a
# correlation of about 0.2.

# %% tags=["claims"]
claims, clip = lesson.claims, excess["CLIP dimensions"]
claims.test("clip-independent", train.name, clip, above=-np.inf, below=2)
claims.test("more-correlated", train.name, excess["attribute scores"] - clip)
if k > 1:
    claims.test("blocks", train.name, Outcome.of_repeats(blocks))
claims.untested(["blocks"], "one word a class makes no pair")
for test in tests:
    result = {name: trials(data=test.name, basis=name) for name in bases}
    claims.test(
        "basis-keeps",
        test.name,
        result["joint pool"] - result["CLIP embedding"],
        above=-5,
    )
    claims.test(
        "semantic-basis", test.name, result["joint pool"] - result["random strings"]
    )
    claims.test("joint-basis", test.name, result["joint pool"] - result["small pool"])
lesson.verdicts()

# %% [markdown]
# ## What to take away
#
# Attribute scores are a change of basis, not a disentangling. A high score on one word is never
# evidence apart from its neighbours.
#
# In the recorded classroom run:
#
# - Once the estimator's bias is taken off, attribute scores share about five times as much
#   information as CLIP's dimensions do, and a class's own words share the most.
# - On photographs, a basis of random strings is as good as a basis of words, as far as 900 images
#   can tell. Both are a few points behind the raw embedding.
# - Meaning shows under shift: on sketches the joint pool is over twelve points ahead of random
#   strings.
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
for label, values in (
    ("as they are", raw),
    ("centred per image", raw - raw.mean(1, keepdim=True)),
):
    print(
        f"{label}: {100 * off_diagonal(mutual_information(values)):.1f} hundredths of a nat"
    )

# %% [markdown]
# **2.** For $B$ bins and $N$ images, theory puts the bias near $(B - 1)^2 / 2N$. Test it.

# %% tags=["solution"]
for bins in (2, 4, 8):
    measured = off_diagonal(mutual_information(shuffled(raw[:, :100], seed), bins))
    print(
        f"{bins} bins: measured {measured:.4f}, theory {(bins - 1) ** 2 / (2 * len(raw)):.4f}"
    )
