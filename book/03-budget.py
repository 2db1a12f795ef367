# %% [markdown]
# # 3. Uncapping the budget
#
# **Five words are easy to read. How much accuracy do they leave on the table?**
#
# After this chapter you can:
#
# - sweep the number of words from one to all;
# - say what weighting the votes does, and why its exact form matters;
# - check that a probe has converged before you trust its weights.
#
# It reproduces Tables 2 and 3 of Gare et al.
#
# **Run time** on two cores: about 30 seconds (classroom: 2 minutes), and a few seconds once cached.
#
# **Parameters:** `k` is the readable budget that the uncapped classifier is compared with.

# %% tags=["parameters"]
profile = "starter"
backbone = "RN50"
k = 5
seed = 0

# %% tags=["setup"]
from collections.abc import Iterator
from itertools import pairwise

import pandas as pd

from attrlens.data.descriptors import descriptors_for
from attrlens.data.pools import random_strings
from attrlens.lesson import Lesson, Pool, plots
from attrlens.methods.scoring import Scorer
from attrlens.methods.selection import Probe, fit_probe, mean_weights, top_k
from attrlens.prompts import prompt_scorer
from attrlens.trials import Trials

# %%
lesson = Lesson("03-budget", profile, backbone, seed, k=k)
encoder, settings = lesson.encoder, lesson.settings
[(train, tests)] = lesson.tasks()
large = lesson.pool(settings["pool"], train.names)
most = max(settings["shots"])
lesson

# %% [markdown]
# ## First, train the probe
#
# Everything here rests on the probe's weights $w_{c,j}$. It is a softmax classifier on the
# attribute scores $s$, trained to minimise the cross-entropy
#
# $$-\log \frac{\exp(w_y^\top s + b_y)}{\sum_c \exp(w_c^\top s + b_c)}$$
#
# of each image's true class $y$. The paper gives the optimiser but not the number of steps, so we
# train until the loss is small, and look at the curve.

# %%
lesson.source(fit_probe)

# %%
probes = {
    n: [lesson.probe(train.shots(n, s), large) for s in lesson.seeds]
    for n in settings["shots"]
}
losses = pd.DataFrame(
    {
        "data": train.name,
        "shots": f"{count}-shot",
        "step": 20 * (block + 1),
        "loss": float(part.mean()),
    }
    for count, draws in probes.items()
    for block, part in enumerate(draws[0].losses.split(20))
)
plots.captioned(
    plots.curves(
        lesson.keep("losses", losses),
        "step",
        "shots",
        "loss",
        "train loss",
        log=False,
        log_y=True,
    ),
    "The probe's train loss. A curve that ends above 0.1 met the profile's limit on steps. "
    "At the paper's constant learning rate the loss can jump, so the best point is the one kept.",
    alt="Falling curves of train loss against optimiser steps, one per number of shots.",
)

# %% [markdown]
# ## From one word to all of them
#
# The paper says that each class "keeps its full ranked attribute list". Taken literally, with equal
# votes, all classes would then have the same list, and would tie. We read *uncapped* as **every
# attribute whose weight is positive**, and sweep $k$ to see the whole road there.

# %%
probe, shots = probes[most][0], train.shots(most, seed)
rankings = {
    "probe": probe.weights,
    "mean": mean_weights(shots.vectors, shots.targets, large.vectors),
}
sweep = Trials()
for count in (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 4000, len(large.words)):
    for selector, weights in rankings.items():
        sweep.add(
            tests,
            top_k(weights, count).scorer(large.vectors),
            selector=selector,
            k=count,
        )

plots.captioned(
    plots.curves(
        lesson.keep("sweep", sweep.table()),
        "k",
        "selector",
        x_label="words per class, k",
    ),
    "Name-free accuracy with equal votes. At the right end all classes tie, and score about chance.",
    alt="Accuracy against the number of words per class, on a logarithmic axis, for two selectors.",
)

# %%
ranked = top_k(probe.weights, 1000).words(large.words)
lines = {
    f"from rank {start + 1}": [own[start : start + 3] for own in ranked]
    for start in (0, 99, 996)
}
lesson.gallery(
    shots,
    lines,
    "Words from the top, the middle and far down the probe's list.",
    count=4,
)

# %% [markdown]
# ## Weighted votes
#
# Equation 2 allows each attribute to vote with its weight, $\omega_{c,j} = w_{c,j}$:
#
# $$\text{score}_c(v) = \frac{1}{|A_c|} \sum_{j \in A_c} \omega_{c,j} \cos(v, t_j)$$
#
# There is a catch. Cosines all lie near one positive value, so a class whose weights are larger on
# average gets a head start on *every* image. We run the equation as it is written (*weighted*), and
# also divided by the sum of the weights (*normalised*), which removes the head start.

# %%
lesson.source(top_k)

# %% [markdown]
# Last comes the probe itself, with its negative weights and its biases. It is the most that these
# weights can do.


# %%
def classifiers(probe: Probe, pool: Pool) -> Iterator[tuple[str, Scorer]]:
    yield f"top {k}", top_k(probe.weights, k).scorer(pool.vectors)
    for votes in ("equal", "weighted", "normalised"):
        yield (
            f"uncapped, {votes}",
            top_k(probe.weights, None, votes).scorer(pool.vectors),
        )
    yield "the probe itself", probe.scorer(pool.vectors)


# %%
pools = {
    "LLM's pool": lesson.pool(settings["descriptor_pool"], train.names),
    "large pool": large,
    "random strings": lesson.pool(random_strings(len(large.words), seed)),
}
by_pool = Trials()
descriptors = prompt_scorer(
    encoder, descriptors_for(settings["descriptors"], train.classes)
)
by_pool.add(tests, descriptors, pool="LLM's choice", classifier="descriptors alone")
for name, pool in pools.items():
    for label, scorer in classifiers(lesson.probe(shots, pool), pool):
        by_pool.add(tests, scorer, pool=name, classifier=label)
lesson.table(
    "pools",
    by_pool.table(),
    "Name-free top-1 accuracy, at the most shots.",
    across="data",
)

# %%
lesson.published("table2", "Table 2: uncapped, 16 shots, 1,000 classes.")

# %% [markdown]
# ## More images
#
# Now vary the number of labelled images per class, with several draws of each.

# %%
by_shots = Trials()
for count, draws in probes.items():
    for one in draws:
        for label, scorer in classifiers(one, large):
            by_shots.add(tests, scorer, classifier=label, shots=count)

plots.captioned(
    plots.curves(
        lesson.keep("shots", by_shots.table()),
        "shots",
        "classifier",
        x_label="images per class",
    ),
    "Name-free accuracy on the large pool. Bands are 95% intervals over images and draws.",
    alt="Accuracy against the number of shots, for five ways to use the probe's weights.",
)

# %%
lesson.published("table3", "Table 3: uncapped, VAW + LSA, 1,000 classes.")

# %% [markdown]
# ## Claims

# %% tags=["claims"]
claims = lesson.claims
for test in tests:
    on = {"data": test.name}
    full = {
        name: by_pool(**on, pool=name, classifier="uncapped, equal") for name in pools
    }
    llm, equal = by_pool(**on, pool="LLM's choice"), full["large pool"]
    claims.test(
        "uncapped",
        test.name,
        equal - by_pool(**on, pool="large pool", classifier=f"top {k}"),
    )
    claims.test("triples", test.name, equal - llm)
    claims.test("pool-matters", test.name, equal - full["LLM's pool"])
    for votes in ("weighted", "normalised"):
        weighted = by_pool(**on, pool="large pool", classifier=f"uncapped, {votes}")
        claims.test("weights-help", f"{test.name}, {votes}", weighted - equal)
    curve = [
        by_shots(**on, classifier="uncapped, equal", shots=n) for n in settings["shots"]
    ]
    claims.test(
        "more-shots", test.name, min((b - a).estimate() for a, b in pairwise(curve))
    )
    claims.test("one-shot-enough", test.name, curve[0] - llm)
lesson.verdicts()

# %% [markdown]
# ## What to take away
#
# More words buy accuracy at the price of readability, and a detail as small as a normalisation
# can decide a result.
#
# In the recorded classroom run:
#
# - On photographs, uncapping lifts the probe's words from 43% to 55%. The size of gain that the
#   paper reports appears only with the probe itself, at 70%.
# - On sketches the order turns round: five words beat the uncapped list.
# - Equation 2 with weights, as it is written, falls to near chance. Normalised, the weights help.
# - The pool matters far less than in the paper. Uncapped, the LLM's pool is level with the large
#   one on photographs, and ahead of it on sketches.
#
# **Limits.** "Uncapped" and the weighted vote are our readings of a short description, so a verdict
# against them may be a verdict against the reading. A list of thousands of words is no explanation:
# this chapter is about accuracy only. A probe that meets the limit on steps has not converged. The
# starter's limit is low, so take its figures for "the probe itself" as lower bounds. The jumps in the
# loss also magnify rounding errors, so another machine's figures can differ by a point or two.
#
# ## Exercises
#
# **1.** How much of the probe's accuracy comes from its negative weights? Set them to zero.

# %% tags=["solution"]
for label, weights in (
    ("all weights", probe.weights),
    ("positive only", probe.weights.clamp(min=0)),
):
    scorer = Probe(weights, probe.bias, probe.losses).scorer(large.vectors)
    print(f"{label}: {100 * tests[0].hits(scorer).mean():.1f}")

# %% [markdown]
# **2.** Stop the probe after 40 steps. Which is further from its final accuracy, the probe itself
# or its top `k` words?

# %% tags=["solution"]
early = dict(
    classifiers(fit_probe(shots.vectors, shots.targets, large.vectors, steps=40), large)
)
for label in (f"top {k}", "the probe itself"):
    final = (
        by_pool(data=tests[0].name, pool="large pool", classifier=label)
        .estimate()
        .value
    )
    print(
        f"{label}: {100 * tests[0].hits(early[label]).mean():.1f} early, {final:.1f} at the end"
    )
