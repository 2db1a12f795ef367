# %% [markdown]
# # 4. Few-shot learning
#
# **With class names and a handful of labelled images, can a list of words compete with methods
# that learn vectors?**
#
# After this chapter you can:
#
# - describe five few-shot methods as changes to one zero-shot classifier;
# - give every method the same shots and the same chance to tune;
# - read a paired gap, and say when a ranking is only noise.
#
# It reproduces Table 4 of Gare et al., adds two stronger peers, and adds our own way to use words.
#
# **Run time** on two cores: about 40 seconds (classroom: 8 minutes), and a few seconds once cached.
#
# **Parameters:** `k` is the number of words in our method. `long_coop` trains CoOp on its
# published schedule, for one draw.

# %% tags=["parameters"]
profile = "starter"
backbone = "RN50"
k = 10
seed = 0
long_coop = False

# %% tags=["setup"]
import math
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from torch import Tensor

from attrlens.encoder.coop import fit_coop
from attrlens.lesson import Lesson, plots
from attrlens.methods.correction import in_words
from attrlens.methods.fewshot import (
    TipAdapter,
    added,
    folds,
    gda,
    linear_probe,
    tune,
    wise_ft,
)
from attrlens.methods.intervals import Outcome
from attrlens.methods.scoring import Scorer
from attrlens.methods.selection import Selection, fit_probe, top_k
from attrlens.prompts import prompt_scorer, with_names, zero_shot
from attrlens.trials import Trials

# %%
lesson = Lesson("04-few-shot", profile, backbone, seed, k=k, long_coop=long_coop)
encoder, settings, fit = lesson.encoder, lesson.settings, lesson.fit
[(train, [test])] = lesson.tasks()
pool = lesson.pool(settings["pool"], train.names)
names = zero_shot(encoder, train.names)
lesson

# %% [markdown]
# ## One rule for tuning
#
# `names` is the zero-shot classifier: each class name in seven templates, averaged. Most methods
# below add something to it, and have one knob that says how much. Published code often sets that
# knob on the test set. Here every method sets it by holding out some of its own shots.
#
# With one shot nothing can be held out, so a method takes the first setting in its list.

# %%
lesson.source(tune)

# %% [markdown]
# ## The peers
#
# A **linear probe** ignores the names, and learns a weight vector $w_c$ per class from nothing.
# **WiSE-FT** starts from the names' vectors $t_c$, trains them, and goes half way back:
# $w_c = (t_c + t_c^{\text{trained}}) / 2$. Each function below takes the shots, and returns a
# function from a setting to a classifier.


# %%
def probe(x: Tensor, y: Tensor) -> Callable:
    return partial(fit, linear_probe, x, y)  # the setting is the penalty on the weights


def wise(x: Tensor, y: Tensor) -> Callable:
    return partial(fit, wise_ft, x, y, names)  # the setting is the learning rate


# %% [markdown]
# The paper leaves out two methods that need no training. **Tip-Adapter** lets each shot $v_i$ vote
# for its class. **GDA** models each class as a Gaussian with mean $\mu_c$ and a shared covariance
# $\Sigma$:
#
# $$\text{Tip}_c(v) = 100\, v^\top t_c + \alpha \sum_{i \in c} e^{-\beta (1 - v^\top v_i)}$$
#
# $$\text{GDA}_c(v) = 100\, v^\top t_c + \alpha\, (v - \mu_c / 2)^\top \Sigma^{-1} \mu_c$$


# %%
def tip(x: Tensor, y: Tensor) -> Callable:
    return lambda setting: TipAdapter(x, y, names, *setting)


def gaussian(x: Tensor, y: Tensor) -> Callable:
    return partial(added, names, fit(gda, x.to(encoder.device), y))


# %% [markdown]
# **CoOp** replaces "a photo of a" by 16 free vectors, and learns them by gradient descent through
# the text encoder. That is slow on a CPU, so **a book build runs a shortened schedule**: a few
# large batches. The published schedule, 50 epochs in batches of 32, is further down.

# %%
full_coop = long_coop or not settings["coop_steps"]


def coop(x: Tensor, y: Tensor) -> Callable:
    steps, batch = (
        (50 * math.ceil(len(x) / 32), 32)
        if full_coop
        else (settings["coop_steps"], 256)
    )
    return partial(fit, fit_coop, encoder, train.names, x, y, steps, batch, seed=seed)


# %% [markdown]
# ## Two ways to use words
#
# **The paper's selection** ranks the pool with a probe, puts each class's top words into prompts
# beside its name, and averages them. Its knob is the number of words.


# %%
def selection(x: Tensor, y: Tensor) -> Callable:
    weights = fit(fit_probe, x, y, pool.vectors, settings["probe_steps"], seed).weights

    def classifier(count: int) -> Scorer:
        return prompt_scorer(
            encoder, with_names(train.names, top_k(weights, count).words(pool.words))
        )

    return classifier


# %% [markdown]
# Those words are chosen without asking what the names already get right. **Ours** asks just that.
# It learns the correction that WiSE-FT would make to the names, and then spells the correction in
# `k` words $a_j$ with positive weights, by least squares:
#
# $$\text{score}_c(v) = 100\, v^\top t_c + b_c + \sum_{j \in A_c} w_{c,j} \cos(v, a_j)$$


# %%
def correcting_words(x: Tensor, y: Tensor, rate: float, count: int = k) -> Selection:
    correction = added(fit(wise_ft, x, y, names, rate), names, -1)
    return fit(in_words, correction, x, y, pool.vectors, count)


def words(x: Tensor, y: Tensor) -> Callable:
    return lambda s: added(
        names, correcting_words(x, y, s[0]).scorer(pool.vectors), s[1]
    )


# %% [markdown]
# ## The race
#
# Here are the settings that each method may try, and how many folds it tries them on. The two
# methods that must run the text encoder for every try get one fold.

# %%
rates, ours = [1e-4, 3e-4, 1e-3, 3e-3], f"name + {k} words (ours)"
methods = {
    "linear probe": (probe, [0.1, 0.01, 0.001], 4),
    "WiSE-FT": (wise, rates, 4),
    "Tip-Adapter": (
        tip,
        [(a, b) for a in (1, 0.5, 2, 4, 8) for b in (5.5, 1, 3, 9)],
        4,
    ),
    "GDA": (gaussian, [0.003, 0.001, 0.01, 0.03, 0.1, 0.3, 1], 4),
    "CoOp": (coop, [0.002] if full_coop else [0.002, 0.006], 1),
    "selection (paper)": (selection, settings["named_k"], 1),
    ours: (
        words,
        [(rate, strength) for rate in rates[:3] for strength in (1, 1.5, 2)],
        4,
    ),
}
if long_coop:
    lesson.results_name, lesson.seeds = "04-few-shot-long", [seed]

# %%
trials, times = Trials(), []
for count in settings["shots"]:
    for draw in lesson.seeds:
        shots = train.shots(count, draw)
        x, y = shots.vectors, shots.targets
        trials.add(test, names, method="zero-shot", shots=count)
        for method, (make, grid, most) in methods.items():
            held_out = list(folds(y, draw))[:most] if len(grid) > 1 else []
            best = tune(make, grid, x, y, held_out)
            with lesson.stopwatch() as watch:
                classifier = make(x, y)(best)
            trials.add(test, classifier, method=method, shots=count)
            times.append({"method": method, "shots": count, "seconds": watch.seconds})

# %%
plots.captioned(
    plots.curves(
        lesson.keep("accuracy", trials.table()).query("method != 'linear probe'"),
        x="shots",
        hue="method",
        x_label="images per class",
        bands=False,
    ),
    "Accuracy against shots, with CoOp on the schedule described above. The linear probe lies far "
    "below at few shots; it is in the table, with the intervals.",
    alt="Lines of accuracy against the number of shots, one per few-shot method.",
)

# %%
lesson.table(
    "accuracy", trials.table(), "Top-1 accuracy in percent, by shots.", across="shots"
)

# %%
lesson.published("table4", "Table 4: top-1 accuracy on the whole of ImageNet.")

# %% [markdown]
# ## Paired gaps
#
# The intervals above overlap, but all methods saw the same shots and the same test images. Their
# differences, image by image, are much better measured than their levels.

# %%
peers, gaps = ["CoOp", "WiSE-FT", "Tip-Adapter", "GDA"], []
for count in settings["shots"]:
    for other in [*peers, "selection (paper)", "zero-shot"]:
        gap = trials(method=ours, shots=count) - trials(method=other, shots=count)
        gaps.append({"ours minus": other, "shots": count, **gap.estimate()._asdict()})
lesson.table(
    "gaps", pd.DataFrame(gaps), "Paired gaps in points, by shots.", across="shots"
)

# %% [markdown]
# ## What it costs
#
# These are measured seconds for the final fit, without tuning and without embedding the images. A
# fit that comes from the cache reports the time that it took when it was made. Prompts that were
# already embedded cost nothing, which flatters selection.

# %%
times = pd.DataFrame(times)
medians = times.pivot_table(
    "seconds", "method", "shots", aggfunc="median", sort=False
).reset_index()
lesson.table("seconds", medians, "Median seconds to fit, by shots.")

# %% [markdown]
# ## CoOp at full length
#
# A shortened CoOp is not CoOp. One longer run is recorded apart, on the classroom profile, with the
# published schedule and one draw of the shots:
#
# ```sh
# attrlens book 4 --profile classroom -p long_coop true --record
# ```

# %%
lesson.recorded(
    "04-few-shot-long", "accuracy", "With CoOp trained for 50 epochs.", across="shots"
)

# %% [markdown]
# ## The words
#
# Unlike a context vector, both word methods can be read. Ours are *corrections*: they say what the
# name got wrong about these images, not what the class looks like, and many will seem odd.

# %%
chosen = {
    "paper": top_k(
        fit(fit_probe, x, y, pool.vectors, settings["probe_steps"], seed).weights
    ),
    "ours": correcting_words(x, y, rates[1]),
}
lines = {method: own.words(pool.words) for method, own in chosen.items()}
lesson.gallery(shots, lines, "Words that each method adds to the class name.", count=4)

# %% [markdown]
# ## Claims

# %% tags=["claims"]
claims, most = lesson.claims, max(settings["shots"])
paper = {
    count: trials(method="selection (paper)", shots=count)
    for count in settings["shots"]
}
for claim, peer in {"coop": "CoOp", "wise": "WiSE-FT", "probe": "linear probe"}.items():
    claims.test(f"beats-{claim}", test.name, paper[1] - trials(method=peer, shots=1))


def best_of(candidates: list[str], count: int) -> Outcome:
    return max(
        (trials(method=m, shots=count) for m in candidates),
        key=lambda o: o.values.mean(),
    )


for count in settings["shots"]:
    gap = trials(method=ours, shots=count) - best_of(peers, count)
    claims.test("words-keep-up", f"{count}-shot", gap, above=-1)

if most > 4:
    claims.test("plateau", test.name, paper[most] - paper[4], above=-np.inf, below=1)
    claims.test(
        "overtaken", test.name, best_of(["CoOp", "WiSE-FT"], most) - paper[most]
    )
if full_coop:
    seconds = times.groupby(["method", "shots"])["seconds"].median()
    ratios = np.log10(seconds["CoOp"] / seconds["selection (paper)"])
    claims.test("cheap", test.name, Outcome.of_repeats(ratios), above=3)
claims.untested(["plateau", "overtaken"], "this profile has no more than 4 shots")
claims.untested(["cheap"], "CoOp's schedule is shortened in this run")
lesson.verdicts()

# %% [markdown]
# ## What to take away
#
# A few-shot method has to beat a *good* zero-shot classifier, with its knobs set honestly. That
# is harder than it looks in most tables.
#
# In the recorded classroom run:
#
# - At one shot the paper's selection leads a fully trained CoOp by 2.6 points, with an interval
#   that just includes zero. It never clearly beats the seven-template zero-shot classifier, which
#   uses no shots at all.
# - WiSE-FT is the strongest peer, and trains in a fraction of a second.
# - Name + 10 weighted words keeps improving with the shots, to three points above zero-shot. It
#   stays within a point of the best peer at every shot count, though the intervals are wider than
#   that.
# - Selection is 10 to 20 times quicker than our CoOp, not a thousand, because our CoOp reuses
#   its image embeddings and its prompts' shared prefix.
#
# **Limits.** Every method works on one embedding per image, with no augmentation, which the
# published CoOp, Tip-Adapter and GDA all use. Tip-Adapter's one-shot setting is its published
# default. GDA and WiSE-FT publish none for this case, so theirs were set on train images of the
# classroom sets. "The best peer" is picked on the test set, which favours the peers.
#
# ## Exercises
#
# **1.** How much does tuning on the test set flatter a method? Give GDA its best setting on the
# test set, at one shot, and compare with its honest figure.

# %% tags=["solution"]
one = train.shots(1, seed)
make, grid, _ = methods["GDA"]
classifier = make(one.vectors, one.targets)
accuracy = [100 * test.hits(classifier(alpha)).mean() for alpha in grid]
print(f"default setting: {accuracy[0]:.1f}; best on test: {max(accuracy):.1f}")

# %% [markdown]
# **2.** How few words does the correction need? Try 1, 3 and 10, on the last draw of the most shots.

# %% tags=["solution"]
for count in (1, 3, 10):
    correction = correcting_words(x, y, rates[1], count).scorer(pool.vectors)
    print(f"{count:2} words: {100 * test.hits(added(names, correction)).mean():.1f}")
