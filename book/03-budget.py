# %% [markdown]
# # 3. Uncapping the budget
#
# **Five words are easy to read. How much accuracy do they leave on the table?**
#
# After this chapter you can:
#
# - sweep the number of words from one to all;
# - say what "all the words" can mean, with equal votes and with weights;
# - check that a probe has converged before you trust its weights.
#
# It reproduces Tables 2 and 3 of Gare et al.
#
# **Run time** on two cores: about 30 seconds (classroom: 2 minutes), and a few seconds once cached.
#
# **Parameters:** `k` is the readable budget that the uncapped classifier is compared with.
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
from itertools import pairwise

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
    "03-budget",
    profile,
    backbone,
    seed,
    k=k,
    folder=folder,
    descriptor_file=descriptor_file,
)
encoder, settings, tasks = run.encoder, run.settings, book.tasks(run)
(train, tests), *larger_tasks = tasks
large = attrlens.embed_pool(settings["pool"], encoder, train.names)
book.describe(run, tasks)

# %% [markdown]
# ## First, train the probe
#
# Everything here rests on the probe's weights $w_{c,j}$. It is a softmax classifier on the
# attribute scores $s$, trained to minimise the cross-entropy
#
# $$-\log \frac{\exp(w_y^\top s + b_y)}{\sum_c \exp(w_c^\top s + b_c)}$$
#
# of each image's true class $y$. The paper gives the optimiser, but no schedule. At a constant
# learning rate the loss keeps jumping up, so we let the rate fall along a cosine. Here is the whole
# probe, on a toy.

# %% tags=["plain"]
torch.manual_seed(0)
X = torch.nn.functional.normalize(torch.randn(10, 8))
words = torch.nn.functional.normalize(torch.randn(20, 8))
y = torch.arange(10) % 3

w, b = torch.zeros(3, 20, requires_grad=True), torch.zeros(3, requires_grad=True)
optimiser = torch.optim.AdamW([w, b], lr=1e-4, weight_decay=0.01)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 15)
for _ in range(15):
    loss = torch.nn.functional.cross_entropy((100 * X @ words.T) @ w.T + b, y)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    schedule.step()

assert torch.allclose(
    w, ProbeSelector(words, steps=15).fit(X, y).ranking_.cpu(), atol=1e-5
)
print(f"The loss fell from log 3 = 1.10 to {loss:.2f}.")

# %% [markdown]
# The real probes stop when their loss is under 0.1. Look at the curves before you trust the
# weights. We train one for each number of images a class (*shots*), on several draws of them. A set
# that holds only that many gives one draw.


# %%
def probe_on(examples: Examples, pool: Pool) -> ProbeSelector:
    return book.fit(
        ProbeSelector(pool, steps=settings["probe_steps"], seed=seed), examples
    )


probes = {
    (count, draw): probe_on(shots, large)
    for count in settings["shots"]
    for draw, shots in book.draws(train, count, run.seeds).items()
}
losses = pd.DataFrame(
    {
        "data": train.name,
        "shots": f"{count}-shot",
        "step": 50 * (n + 1),
        "loss": float(part.mean()),
    }
    for count in settings["shots"]
    for n, part in enumerate(probes[count, seed].losses_.split(50))
)
losses = book.keep(run, "losses", losses)
book.curves(
    losses,
    "step",
    "shots",
    y="loss",
    label="train loss",
    log="y",
    caption="The probe's train loss. A curve that ends well above 0.1 met the profile's limit on steps.",
)

# %% [markdown]
# ## From one word to all of them
#
# First keep the votes equal, and sweep $k$. If every class keeps the whole pool, all have the same
# list, and they tie.

# %%
most = max(settings["shots"])
shots, probe = train.shots(most, seed), probes[most, seed]
rankers = {"probe": probe, "mean": MeanSelector(large).fit(shots.X, shots.y)}
sizes = [
    n for n in (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 4000) if n < len(large)
]
sweep = pd.concat(
    evaluate(ranker.keep(size), tests).assign(selector=name, k=size)
    for size in [*sizes, len(large)]
    for name, ranker in rankers.items()
)
results = book.keep(run, "sweep", accuracy(sweep, by=["selector", "k"]))
book.curves(
    results,
    "k",
    "selector",
    caption="Name-free accuracy with equal votes, by words per class. At the right end all classes tie.",
)

# %%
ranked = probe.keep(sizes[-1]).words_
starts = (0, sizes[-1] // 40, sizes[-1] - 3)
lines = {f"from rank {n + 1}": [own[n : n + 3] for own in ranked] for n in starts}
book.gallery(
    shots,
    lines,
    "Words from the top of the probe's list, and from further down.",
    count=4,
)

# %% [markdown]
# ## What does "uncapped" mean?
#
# The paper lets each class keep its full ranked list, with or without weights $\omega_{c,j} = w_{c,j}$:
#
# $$\text{score}_c(v) = \frac{1}{|A_c|} \sum_{j \in A_c} \omega_{c,j} \cos(v, t_j)$$
#
# **With weights** that is clear: every attribute votes with its signed weight. This is the probe
# itself, but for its small bias. **With equal votes** the full lists would tie, so we take every
# attribute of positive weight. We run both readings, on each pool. For scale we add an ordinary
# linear probe, which sees the embeddings and no words.

# %%
readings = {
    "all words, weighted": ("all", "weighted"),
    "positive words, equal votes": ("positive", "equal"),
}
budgets = {f"top {k}": (k, "equal")} | readings


def under_each_budget(fitted: ProbeSelector, test_sets: list[Examples]) -> pd.DataFrame:
    return pd.concat(
        evaluate(fitted.keep(*budget), test_sets).assign(budget=name)
        for name, budget in budgets.items()
    )


def descriptors_alone(examples: Examples, test_sets: list[Examples]) -> pd.DataFrame:
    own = book.descriptors_for(settings["descriptors"], examples.classes)
    scorer = attrlens.prompt_scorer(encoder, own)
    return evaluate(scorer, test_sets).assign(budget="descriptors alone")


# %%
pools = {
    ("LLM's pool", seed): attrlens.embed_pool(
        settings["descriptor_pool"], encoder, train.names
    ),
    ("large pool", seed): large,
}
for draw in run.seeds:
    strings = attrlens.random_strings(len(large), draw)
    pools["random strings", draw] = attrlens.embed_pool(strings, encoder)

llm = descriptors_alone(train, tests).assign(pool="LLM's choice")
wordless = evaluate(book.fit(attrlens.LinearProbe(), shots), tests)
tables = [llm, wordless.assign(pool="no words", budget="linear probe")]
for (name, draw), pool in pools.items():
    tables.append(
        under_each_budget(probe_on(shots, pool), tests).assign(pool=name, draw=draw)
    )

by_pool = pd.concat(tables)
results = book.keep(run, "pools", accuracy(by_pool, by=["pool", "budget"]))
book.table(
    results, "Name-free top-1 accuracy in percent, at the most shots.", across="data"
)

# %%
book.published("table2", "Table 2: uncapped, 16 shots, 1,000 classes.")

# %% [markdown]
# ## More images

# %%
by_shots = pd.concat(
    under_each_budget(fitted, tests).assign(shots=count, draw=draw)
    for (count, draw), fitted in probes.items()
)
results = book.keep(run, "shots", accuracy(by_shots, by=["budget", "shots"]))
book.curves(
    results,
    "shots",
    "budget",
    caption="Name-free accuracy on the large pool. Bands are 95% intervals over images and draws.",
)

# %% [markdown]
# The classroom also has one image for each of ImageNet's 1,000 classes. That is the setting of the
# first column of the paper's Table 3.

# %%
tables = [by_shots.query("shots == 1"), llm]
for examples, test_sets in larger_tasks:
    pool = attrlens.embed_pool(settings["pool"], encoder, examples.names)
    tables += [
        under_each_budget(probe_on(examples.shots(1, seed), pool), test_sets),
        descriptors_alone(examples, test_sets),
    ]

one_shot = pd.concat(tables)
results = book.keep(run, "one-shot", accuracy(one_shot, by="budget"))
book.table(
    results,
    "Name-free top-1 accuracy in percent, from one image a class.",
    across="data",
)

# %%
book.published("table3", "Table 3: uncapped, VAW + LSA, 1,000 classes.")

# %% [markdown]
# ## Claims
#
# A claim about uncapped lists is judged under both readings. It fails only if it fails under both.


# %% tags=["claims"]
def each_reading(table: pd.DataFrame, rival: str) -> pd.DataFrame:
    return pd.concat(
        gap(table, name, rival, by="budget").assign(reading=name) for name in readings
    )


ours = by_pool[by_pool["pool"].isin(["large pool", "LLM's choice"])]
uncapped, curves = (
    table[table["budget"].isin(readings)].rename(columns={"budget": "reading"})
    for table in (by_pool, by_shots)
)
steps = pd.concat(
    gap(curves, more, fewer, by="shots", within="reading")
    for fewer, more in pairwise(settings["shots"])
)
claims = {
    "uncapped": each_reading(ours, f"top {k}"),
    "triples": each_reading(ours, "descriptors alone"),
    "weights-help": gap(ours, *readings, by="budget"),
    "pool-matters": gap(
        uncapped, "large pool", "LLM's pool", by="pool", within="reading"
    ),
    "more-shots": steps.sort_values("value")
    .drop_duplicates(["data", "reading"])
    .sort_index(),
    "one-shot-enough": each_reading(one_shot, "descriptors alone"),
}
book.verdicts(run, claims)

# %% [markdown]
# ## What to take away
#
# More words buy accuracy at the price of readability. With all of them, the "list of words" is an
# ordinary linear probe.
#
# In the recorded classroom run:
#
# - Uncapping works on photographs{{ holds("uncapped", "imagenet-100:test") }}. Five words score
#   {{ at("pools", "imagenet-100:test", "large pool", "top 5") }}%, the positive words with equal
#   votes {{ at("pools", "imagenet-100:test", "large pool", "positive words, equal votes") }}%, and
#   all words with their weights
#   {{ at("pools", "imagenet-100:test", "large pool", "all words, weighted") }}%.
# - That is a linear probe, more than it is language: random strings reach
#   {{ at("pools", "imagenet-100:test", "random strings", "all words, weighted") }}% in the same
#   way, and a probe with no words {{ at("pools", "imagenet-100:test", "no words") }}%.
# - On sketches the gain turns into a loss{{ fails("uncapped", "imagenet-100:sketch") }}, from
#   {{ at("pools", "imagenet-100:sketch", "large pool", "top 5") }}% with five words to
#   {{ at("pools", "imagenet-100:sketch", "large pool", "all words, weighted") }}% with all.
# - Whether one image a class beats the descriptors depends on the reading. It does with
#   weights{{ holds("one-shot-enough", "imagenet-100:test", "all words, weighted") }}, and not with
#   equal votes{{ fails("one-shot-enough", "imagenet-100:test", "positive words, equal votes") }}.
#
# **Limits.** The paper finds that weights add only 0.3 points, so its equal votes must differ from
# ours in some way that it does not state. A list of thousands of words is no explanation: this
# chapter is about accuracy only. The starter's limit on steps is low, so take its figures for all
# words as lower bounds.
#
# ## Exercises
#
# **1.** How much of the probe's accuracy comes from its negative weights? Keep the weighted votes,
# but only the positive ones.

# %% tags=["solution"]
signs = pd.concat(
    evaluate(probe.keep(kept, "weighted"), tests[0]).assign(weights=kept)
    for kept in ("all", "positive")
)
book.table(accuracy(signs, by="weights"))

# %% [markdown] tags=["answer"]
# Every cosine is well above zero, so a weight lifts its class on *every* image. In the whole list
# the negative weights cancel that. Without them, the class with the largest weights wins whatever
# the image shows. This is a trap in the reading, and not a fault of the paper's method.

# %% [markdown]
# **2.** Stop the probe after 40 steps. Which is further from its final accuracy, the whole probe or
# its top `k` words?

# %% tags=["solution"]
early = ProbeSelector(large, steps=40).fit(shots.X, shots.y)
stages = pd.concat(
    under_each_budget(fitted, tests[:1]).assign(stage=stage)
    for stage, fitted in {"40 steps": early, "the end": probe}.items()
)
book.table(accuracy(stages, by=["budget", "stage"]), across="stage")

# %% [markdown] tags=["answer"]
# The first steps push each class's weights towards the words that stand out in its images, which
# already fixes much of the top of the list. The long remainder balances thousands of small weights
# against each other, which matters only when all of them vote.
