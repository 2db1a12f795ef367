# %% [markdown]
# # 4. Few-shot learning
#
# **With class names and a handful of labelled images, can a list of words compete with methods
# that learn vectors?**
#
# After this chapter you can:
#
# - describe the few-shot methods as changes to one zero-shot classifier;
# - give every method the same shots and the same chance to tune;
# - read a paired gap, and say when a ranking is only noise.
#
# It reproduces Table 4 of Gare et al., adds three newer peers, and adds our own way to use words.
#
# **Run time** on two cores: about 40 seconds (classroom: 13 minutes), and a few seconds once cached.
#
# **Parameters:** `k` is the number of words in our method. `long_coop` trains CoOp on its
# published schedule at every number of shots.
# `folder` runs the chapter on [your own images](12-your-images.ipynb).

# %% tags=["parameters"]
profile = "starter"
backbone = "RN50"
folder = ""
k = 10
seed = 0
long_coop = False

# %% tags=["setup"]
from functools import partial

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

import attrlens
from attrlens import Examples, ProbeSelector, Scorer, accuracy, book, evaluate, gap

# %%
run = book.start(
    "04-few-shot", profile, backbone, seed, k=k, folder=folder, long_coop=long_coop
)
encoder, settings, tasks = run.encoder, run.settings, book.tasks(run)
train, [test] = tasks[0]
book.describe(run, tasks)

# %% [markdown]
# ## One start for all
#
# A better prompt is worth as much as several shots, so a race is fair only if all start from the
# same one. Ours is "a photo of a NAME." We write $t_c$ for its embedding. Beside it we keep each
# task's pool of words.

# %%
START = "a photo of a {}"
names, pools = {}, {}
for examples, _ in tasks:
    names[examples.name] = attrlens.zero_shot(encoder, examples.names, [START + "."])
    pools[examples.name] = attrlens.embed_pool(
        settings["pool"], encoder, examples.names
    )
book.table(
    accuracy(evaluate(names[train.name], test)), "Accuracy with no shots at all."
)

# %% [markdown]
# ## The peers
#
# A **linear probe** ignores the names, and learns a weight vector per class from nothing. It is
# logistic regression. **WiSE-FT** (Wortsman et al. 2022) trains the names' vectors on the shots,
# and then goes part of the way back: $w_c = (1 - m)\, t_c + m\, t_c^{\text{trained}}$.

# %% tags=["plain"]
torch.manual_seed(0)
y = torch.arange(12) % 3
X, t = (torch.nn.functional.normalize(torch.randn(n, 8)) for n in (12, 3))

probe = attrlens.LinearProbe(penalty=0.1).fit(X, y)
expected = LogisticRegression(alpha=0.1, tol=1e-8).fit(X, y).predict_proba(X)
assert np.allclose(probe.scores(X).softmax(1).cpu(), expected, atol=0.005)

trained = t.clone().requires_grad_()
optimiser = torch.optim.AdamW([trained], lr=0.01, weight_decay=0.1)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 20)
for _ in range(20):
    optimiser.zero_grad()
    torch.nn.functional.cross_entropy(100 * X @ trained.T, y).backward()
    optimiser.step()
    schedule.step()
mixed = 100 * (0.5 * t + 0.5 * trained)

wise = attrlens.WiSEFT(Scorer(100 * t), rate=0.01, mix=0.5, steps=20).fit(X, y)
assert torch.allclose(mixed, wise.coef_, atol=0.01)
print("The package's linear probe and WiSE-FT agree with the plain ones.")

# %% [markdown]
# The paper leaves out two methods that need no training. **Tip-Adapter** (Zhang et al. 2022) lets
# each shot $v_i$ vote for its class, and **Tip-Adapter-F** then trains the $v_i$. **GDA** (Wang et
# al. 2024) models each class as a Gaussian with mean $\mu_c$ and a shared covariance $\Sigma$:
#
# $$\text{Tip}_c(v) = 100\, v^\top t_c + \alpha \sum_{i \in c} e^{-\beta (1 - v^\top v_i)}$$
#
# $$\text{GDA}_c(v) = 100\, v^\top t_c + \alpha\, (v - \mu_c / 2)^\top \Sigma^{-1} \mu_c$$

# %% tags=["plain"]
v, start = torch.nn.functional.normalize(torch.randn(5, 8)), Scorer(100 * t)

votes = torch.exp(-3 * (1 - v @ X.T))  # new images x shots
tip = start(v) + 2 * torch.stack([votes[:, y == c].sum(1) for c in range(3)], 1)
assert torch.allclose(
    tip, attrlens.TipAdapter(start, alpha=2, beta=3).fit(X, y).scores(v)
)

mu = torch.stack([X[y == c].mean(0) for c in range(3)])
sigma = (X - mu[y]).T.cov()
inverse = 8 * torch.linalg.inv(
    11 * sigma + sigma.trace() * torch.eye(8)
)  # GDA's estimate
gda = start(v) + 2 * (v @ inverse @ mu.T - (mu @ inverse * mu).sum(1) / 2)
assert torch.allclose(gda, attrlens.GDA(start, alpha=2).fit(X, y).scores(v), atol=1e-3)
print("So do Tip-Adapter and GDA.")

# %% [markdown]
# **CoOp** (Zhou et al. 2022) replaces "a photo of a" by 16 free vectors, and learns them by gradient
# descent through the text encoder, for 50 epochs. That is slow on a CPU. So the classroom runs it
# only at one shot, on 100 classes, unless you set `long_coop`.
# The starter runs a few steps, just to show it, and
# judges no claim about it.
#
# ## Two ways to use words
#
# **The paper's selection** ranks the pool with a probe, puts each class's top words into prompts
# behind its name, and averages them.


# %%
def probe_on(shots: Examples) -> ProbeSelector:
    probe = ProbeSelector(pools[shots.name], steps=settings["probe_steps"], seed=seed)
    return book.fit(probe, shots)


def selection(shots: Examples, count: int) -> Scorer:
    subjects = [START.format(name) for name in shots.names]
    prompts = attrlens.with_names(subjects, probe_on(shots).keep(count).words_)
    return attrlens.prompt_scorer(encoder, prompts)


# %% [markdown]
# Those words are chosen without asking what the names already get right. **Ours** asks just that.
# It learns the correction that WiSE-FT would make to the names, and then spells the correction in
# `k` words $a_j$ with positive weights, by least squares:
#
# $$\text{score}_c(v) = 100\, v^\top t_c + b_c + \sum_{j \in A_c} w_{c,j} \cos(v, a_j)$$


# %%
def correction(shots: Examples, rate: float, count: int = k) -> attrlens.WordCorrection:
    start = names[shots.name]
    change = book.fit(attrlens.WiSEFT(start, rate), shots).scorer_.plus(start, -1)
    return book.fit(attrlens.WordCorrection(pools[shots.name], change, count), shots)


def name_and_words(shots: Examples, rate: float, strength: float) -> Scorer:
    return names[shots.name].plus(correction(shots, rate).scorer_, strength)


few = train.shots(max(settings["shots"]), seed)
lines = {"paper": probe_on(few).words_, "ours": correction(few, 3e-4).words_}
book.gallery(
    few,
    lines,
    "Words that each method adds to the class name. Ours say what the name got "
    "wrong about these images, not what the class looks like, and many will seem "
    "odd.",
    count=4,
)

# %% [markdown]
# ## One rule for tuning
#
# Published code often sets a method's knobs on the test set. Here every method sets them by
# cross-validation on its own shots. With one shot nothing can be held out, so a method takes its
# first setting. `book.tune` is scikit-learn's grid search, for any function from shots to a
# classifier.


# %%
def peer(kind: type, shots: Examples, **knobs: float) -> object:
    return book.fit(kind(names[shots.name], **knobs), shots)


grid = {"alpha": [0.003, 0.001, 0.01, 0.03, 0.1, 0.3, 1]}
folds = [(np.flatnonzero(~held), np.flatnonzero(held)) for held in train.folds(2, seed)]
search = GridSearchCV(attrlens.GDA(names[train.name]), grid, cv=folds).fit(
    train.X, train.y
)
print("GridSearchCV:", search.best_params_)
print(
    "book.tune:   ",
    book.tune(partial(peer, attrlens.GDA), grid, train, folds=2, seed=seed),
)

# %% [markdown]
# ## The race
#
# Here are the settings that each method may try. Selection must run the text encoder for every try,
# so it holds out one fold of the four. In the classroom it just takes 100 words, the paper's best.

# %%
ours, rates = f"name + {k} words (ours)", [1e-4, 3e-4, 1e-3, 3e-3]
methods = {
    "zero-shot": (lambda shots: names[shots.name], {}),
    "linear probe": (
        lambda shots, penalty: book.fit(attrlens.LinearProbe(penalty), shots),
        {"penalty": [0.1, 0.01, 0.001]},
    ),
    "WiSE-FT": (
        partial(peer, attrlens.WiSEFT),
        {"rate": rates, "mix": [0.5, 0.25, 0.75]},
    ),
    "Tip-Adapter": (
        lambda shots, **knobs: attrlens.TipAdapter(names[shots.name], **knobs).fit(
            shots.X, shots.y
        ),
        {"alpha": [1, 0.5, 2, 4, 8], "beta": [5.5, 1, 3, 9]},
    ),
    "Tip-Adapter-F": (
        partial(peer, attrlens.TipAdapter, epochs=20),
        {"alpha": [1, 3], "beta": [1]},
    ),
    "GDA": (partial(peer, attrlens.GDA), grid),
    "selection (paper)": (selection, {"count": settings["named_k"]}),
    ours: (name_and_words, {"rate": rates[:3], "strength": [1, 1.5, 2]}),
}
full_coop = long_coop or "coop_short" not in settings
schedule = {} if full_coop else settings["coop_short"]

# %%
tables, times = [], []
for examples, test_sets in tasks:
    counts = [n for n in settings["shots"] if n <= np.bincount(examples.y).min()]
    for count in counts:
        for draw, shots in book.draws(examples, count, run.seeds).items():
            fitted = {}
            for method, (make, knobs) in methods.items():
                used = 1 if make is selection else 4
                fitted[method] = make(
                    shots, **book.tune(make, knobs, shots, used=used, seed=draw)
                )
            if examples is train and (long_coop or count in settings["coop_shots"]):
                coop = attrlens.CoOp(train.names, backbone, seed=draw, **schedule)
                fitted["CoOp"] = book.fit(coop, shots)
                seconds = {
                    "CoOp": fitted["CoOp"].seconds_,
                    "selection": probe_on(shots).seconds_,
                }
                times.append({"data": test.name, "shots": count} | seconds)
            for method, classifier in fitted.items():
                found = evaluate(classifier, test_sets)
                tables.append(found.assign(method=method, shots=count, draw=draw))

outcomes = pd.concat(tables)
results = book.keep(run, "accuracy", accuracy(outcomes, by=["method", "shots"]))
book.table(results, "Top-1 accuracy in percent, by shots.", across="shots")

# %%
several = results.groupby(["run", "data"])["shots"].transform("nunique") > 1
lines = results[several].query("method not in ['linear probe', 'CoOp']")
book.curves(
    lines.drop(columns=["low", "high"]),
    "shots",
    "method",
    caption="Accuracy against shots. The linear probe, CoOp and the intervals are in the table above.",
)

# %%
book.published("table4", "Table 4: top-1 accuracy on the whole of ImageNet.")

# %% [markdown]
# ## Paired gaps
#
# The intervals above overlap, but all methods saw the same shots and the same test images. Their
# differences, image by image, are much better measured than their levels.

# %%
race = outcomes[outcomes["data"] == test.name]
peers = ["CoOp", "WiSE-FT", "Tip-Adapter", "Tip-Adapter-F", "GDA"]
gaps = pd.concat(
    gap(race, ours, other, by="method", within="shots").assign(other=other)
    for other in [*peers, "selection (paper)", "zero-shot"]
)[["data", "other", "shots", "value", "low", "high", "freedom"]]
book.table(
    book.keep(run, "gaps", gaps),
    "Ours minus each other method, in points, by shots.",
    across="shots",
)

# %% [markdown]
# ## What it costs
#
# These are the measured seconds of CoOp's training and of selection's probe, on embeddings that
# are already there. A fit that comes from the cache reports the time that it took when it was made.

# %%
times = pd.DataFrame(times)
medians = times.groupby(["data", "shots"], as_index=False).median()
book.table(
    book.keep(run, "seconds", medians),
    "Median seconds to fit. The starter's CoOp is cut short, so its times say nothing about the method.",
)

# %% [markdown]
# ## Claims

# %% tags=["claims"]
paper, most = "selection (paper)", max(settings["shots"])
one_shot, at_most = outcomes.query("shots == 1"), race[race["shots"] == most]
levels = race.groupby(["shots", "method"])["correct"].mean()
best_peer = {count: levels[count].filter(peers).idxmax() for count in settings["shots"]}
against_best = gaps[gaps["other"] == gaps["shots"].map(best_peer)].sort_values("shots")
claims = {
    "beats-wise": gap(one_shot, paper, "WiSE-FT", by="method"),
    "beats-probe": gap(one_shot, paper, "linear probe", by="method"),
    "words-keep-up": against_best.assign(
        data=test.name + ", " + against_best["shots"].astype(str) + "-shot"
    ),
}
claims |= dict.fromkeys(
    ["beats-coop", "cheap"], "CoOp's schedule is cut short in this run"
)
claims |= dict.fromkeys(
    ["plateau", "overtaken"], "this profile has no more than 4 shots"
)
if full_coop:
    claims["beats-coop"] = gap(one_shot, paper, "CoOp", by="method")
    ratios = times.assign(powers=np.log10(times["CoOp"] / times["selection"]))
    claims["cheap"] = attrlens.average(ratios.query("shots == 1"), "powers")
if most > 4:
    claims["plateau"] = gap(race[race["method"] == paper], most, 4, by="shots")
    claims["overtaken"] = pd.concat(
        gap(at_most, other, paper, by="method").assign(data=f"{test.name}, {other}")
        for other in sorted({"CoOp", "WiSE-FT"} & set(at_most["method"]))
    )
book.verdicts(run, claims)

# %% [markdown]
# ## What to take away
#
# A few-shot method has to beat a *good* zero-shot classifier, with its knobs set honestly. That
# is harder than it looks in most tables.
#
# In the recorded classroom run:
#
# - We could not settle whether the paper's selection beats CoOp at one
#   shot{{ unsettled("beats-coop") }}:
#   {{ at("accuracy", "imagenet-100:test", "selection (paper)", 1) }}% against
#   {{ at("accuracy", "imagenet-100:test", "CoOp") }}%. Both are below the
#   {{ at("accuracy", "imagenet-100:test", "zero-shot", 1) }}% of the names with no shot at all.
# - Selection is far ahead of a one-shot linear probe{{ holds("beats-probe") }}, and WiSE-FT
#   overtakes it{{ holds("overtaken") }}, as the paper says:
#   {{ at("accuracy", "imagenet-100:test", "WiSE-FT", 16) }}% against
#   {{ at("accuracy", "imagenet-100:test", "selection (paper)", 16) }}% at 16 shots.
# - Our ten words score {{ at("accuracy", "imagenet-100:test", "name + 10 words (ours)", 16) }}%
#   there. They stay near the best peer, and do not beat it.
# - Selection fits in {{ at("seconds", "imagenet-100:test", column="selection") }} seconds and our
#   CoOp in {{ at("seconds", "imagenet-100:test", column="CoOp") }}, which is far from a thousand
#   times{{ fails("cheap") }}.
#
# **Limits.** Every method works on one embedding per image, with no augmentation, which the
# published CoOp, Tip-Adapter and GDA all use. CoOp was not run on 1,000 classes. Ours is far
# quicker than the original, which runs the image encoder in every epoch and pads every prompt, so
# the paper's ratio of times may well hold for the code that it timed. Tip-Adapter's one-shot setting
# is its published default. GDA and WiSE-FT publish none for this case, so theirs were set on train
# images of the classroom sets. "The best peer" is picked on the test set, which favours the peers.
#
# ## Exercises
#
# **1.** How much does tuning on the test set flatter a method? Give GDA its best setting on the
# test set, at one shot, and compare with its honest figure.

# %% tags=["solution"]
one = train.shots(1, seed)
each = pd.concat(
    evaluate(peer(attrlens.GDA, one, alpha=alpha), test).assign(alpha=alpha)
    for alpha in grid["alpha"]
)
book.table(accuracy(each, by="alpha"), "The first row is the honest figure.")

# %% [markdown] tags=["answer"]
# The best of seven noisy figures is above the true accuracy of any of them, and the test labels
# that picked it are far more than one shot. A small `alpha` also gives back the zero-shot
# classifier, so a method that is tuned on test can never seem to do harm.

# %% [markdown]
# **2.** How few words does the correction need? Try 1, 3 and 10, with the most shots.

# %% tags=["solution"]
tables = []
for count in (1, 3, 10):
    scorer = names[train.name].plus(correction(few, 3e-4, count).scorer_)
    tables.append(evaluate(scorer, test).assign(words=count))
book.table(accuracy(pd.concat(tables), by="words"))

# %% [markdown] tags=["answer"]
# The correction is a vector of 1,024 numbers, and each word recovers a part of what is left of it.
# The first words take the largest parts, and the bias comes free, so the gains shrink.
