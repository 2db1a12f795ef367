# %% [markdown]
# # 11. Are the words true?
#
# **Can five words be far more accurate than the paper's five? And when they are, do they describe
# the images?**
#
# After this chapter you can:
#
# - choose a class's words together, so that they add evidence instead of repeating it;
# - measure truth apart from accuracy, and trade one for the other;
# - run the three checks that any list of words deserves: random strings, stability and near-names.
#
# This chapter goes beyond the papers.
#
# **Run time** on two cores: about 40 seconds (classroom: 3 minutes), and a few seconds once cached.
#
# **Parameters:** `k` is the number of words per class, and `truth` is the dial that we meet below.

# %% tags=["parameters"]
profile = "starter"
backbone = "RN50"
k = 5
truth = 0.5
seed = 0

# %% tags=["setup"]
import random

import numpy as np
import pandas as pd
import torch
from attrlens.lesson import Lesson, Pool, plots
from attrlens.methods.intervals import Outcome
from attrlens.methods.recentring import recentred
from attrlens.methods.selection import Selection, mean_weights, top_k
from attrlens.task import Examples
from attrlens.trials import Trials

from attrlens.data import cub, wordnet
from attrlens.data.cleaning import names_in
from attrlens.data.pools import load_pool, random_strings
from attrlens.methods.greedy import Slots
from attrlens.methods.pursuit import presence, pursuit

# %%
lesson = Lesson("11-true-words", profile, backbone, seed, k=k, truth=truth)
settings, claims = lesson.settings, lesson.claims
tasks = lesson.tasks()
train, tests = tasks[0]
pool = lesson.pool(settings["pool"], train.names)
lesson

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
# Here is the idea in two dimensions. A class wants the direction (2, 1). Ranked one by one, the
# best two words are the two that point nearly east. Pursuit takes one of them, and then north.

# %%
toy, wish = (
    torch.tensor([[1.0, 0.0], [0.995, 0.1], [0.0, 1.0]]),
    torch.tensor([[2.0, 1.0]]),
)
slots, labels = (
    Slots(toy, torch.arange(3)[None], k=2),
    np.array(["east", "nearly east", "north"]),
)
slots.advance(wish)
slots.advance(wish)
print(
    "one by one:",
    labels[(toy @ wish[0]).topk(2).indices],
    " pursuit:",
    labels[slots.index[0]],
)

# %% [markdown]
# What direction does a real class want? We model each class as a Gaussian with mean $\mu_c$, and
# all with one covariance $\Sigma$. For class vectors $u_c = \sum_j w_{c,j} t_j$, the expected
# cross-entropy is then at most this, with $\lambda = 1$:
#
# $$\sum_c \log \sum_{r} \exp\Big( (u_r - u_c)^\top \mu_c + b_r - b_c
#   + \tfrac{\lambda}{2} (u_r - u_c)^\top \Sigma\, (u_r - u_c) \Big)$$
#
# The first terms ask each class to beat every rival $r$ on its own mean. The last asks that this
# margin not depend on directions in which images vary a lot. We set $\lambda$ above 1, the more so
# the fewer the shots. The bound needs no pass over the images, which is why a fit takes seconds.
# Its slope says which direction each class wants next.

# %%
lesson.source(Slots.advance)


# %%
def selections(
    examples: Examples, pool: Pool, truth: float = truth
) -> dict[str, Selection]:
    x, y = examples.vectors, examples.targets
    return {
        "mean (paper)": top_k(mean_weights(x, y, pool.vectors), k),
        "pursuit": lesson.fit(pursuit, x, y, pool.vectors, k, truth),
    }


def control_for(pool: Pool) -> Pool:
    return lesson.pool(random_strings(len(pool.words), seed))


lines = {name: own.words(pool.words) for name, own in selections(train, pool).items()}
lesson.gallery(train, lines, "The same pool and the same images, under two selectors.")

# %% [markdown]
# ## Accuracy, beside its control
#
# A stronger selector is also better at making use of nonsense. So each figure stands beside the
# same selector on as many random strings. For a shifted test set we also try moving the biases to
# its unlabelled images, which `attrlens select --unlabelled` does.

# %%
trials = Trials()
for task in tasks:
    words = lesson.pool(settings["pool"], task.train.names)
    for kind, own in {"words": words, "random strings": control_for(words)}.items():
        chosen = selections(task.train, own)
        for selector, selection in chosen.items():
            trials.add(
                task.tests, selection.scorer(own.vectors), selector=selector, pool=kind
            )
        for test in task.tests[1:]:
            moved = recentred(
                chosen["pursuit"],
                own.vectors,
                task.train.vectors,
                task.train.targets,
                test.vectors,
            )
            trials.add(
                test,
                moved.scorer(own.vectors),
                selector="pursuit, recentred",
                pool=kind,
            )

plots.captioned(
    plots.bars(lesson.keep("accuracy", trials.table()), y="selector", hue="pool"),
    "Name-free accuracy. What the words' meaning adds is the gap between the two bars of a pair.",
    alt="Paired bars of accuracy with real words and with random strings, for each selector.",
)

# %%
lesson.table(
    "accuracy", trials.table(), "Name-free top-1 accuracy in percent.", across="pool"
)

# %% [markdown]
# ## The dial
#
# A word can separate a class from its rivals without being true of it. So pursuit also knows how
# *present* each word is in a class, and looks only at the most present: 30 to 400 of them, the more
# the more classes there are. The `truth` dial, from 0 to 1,
# sets how strongly it favours the top of that list.

# %%
lesson.source(presence)

# %%
lines = {
    f"truth {t:g}": selections(train, pool, t)["pursuit"].words(pool.words)
    for t in (0.0, 1.0)
}
lesson.gallery(train, lines, "Pursuit at both ends of the dial.", count=4, skip=5)

# %% [markdown]
# Presence is still CLIP's opinion. To measure truth we need people. CUB has their ratings of 312
# attributes for each bird species. We select from those 312, and call a word **true** if at least
# half of the raters saw it in that species. The selectors never see the ratings. The starter has
# none, so it shows only the recorded run.

# %%
dial = Trials()
for birds, [test] in lesson.tasks("rated"):
    phrases = lesson.pool("cub")
    confirmed = cub.ratings(list(birds.classes))[phrases.words].to_numpy() >= 50
    for kind, own in {
        "accuracy": phrases,
        "accuracy, random strings": control_for(phrases),
    }.items():
        chosen = {
            f"pursuit, truth {t:g}": selections(birds, own, t)["pursuit"]
            for t in (0.0, 0.25, 0.4, 0.6, 1.0)
        }
        chosen["mean (paper)"] = selections(birds, own)["mean (paper)"]
        chosen["probe (paper)"] = top_k(lesson.probe(birds, own).weights, k)
        for selector, selection in chosen.items():
            dial.add(
                test, selection.scorer(own.vectors), selector=selector, measure=kind
            )
            if own is phrases:
                true = np.take_along_axis(
                    confirmed, selection.index.cpu().numpy(), axis=1
                )
                dial.add_hits(
                    true.mean(1), data=test.name, selector=selector, measure="truth"
                )
    dial.add_hits(
        confirmed.mean(1), data=test.name, selector="any word (chance)", measure="truth"
    )

# %%
plots.captioned(
    plots.tradeoff(lesson.keep("dial", dial.table())),
    "The share of chosen words that CUB's raters confirm, against accuracy, with 95% intervals.",
    alt="Points of truth against accuracy: a line for pursuit's dial, and the paper's two selectors.",
)

# %%
lesson.table(
    "dial", dial.table(), "Truth and top-1 accuracy, in percent.", across="measure"
)

# %% [markdown]
# ## Would other images give the same words?
#
# An explanation that changes with the sample is a weak one. We split each class's train images into
# two halves, select on each, and count the words that both halves chose.

# %%
stability = Trials()
for draw in lesson.seeds:
    half = train.halves(draw)
    one, other = (selections(train.take(side), pool) for side in (half, ~half))
    for selector in one:
        shared = (
            one[selector].index[:, :, None] == other[selector].index[:, None]
        ).any(2)
        stability.add_hits(
            shared.float().mean(1).cpu(), data=train.name, selector=selector
        )
shares = stability.table().rename(columns={"accuracy": "words in common (%)"})
lesson.table(
    "stability", shares, "How many of a class's words two disjoint samples agree on."
)

# %% [markdown]
# ## How much rests on near-names?
#
# Cleaning removes "horse", but not "equine", and "African elephant", but not "petting elephant".
# For a harder test we also remove every attribute that contains a WordNet relative of any class: a
# synonym, a sibling, a descendant, an ancestor up to three steps away, or a word derived from one.


# %%
def without_relatives(pool: Pool, classes: dict[str, str]) -> Pool:
    found = names_in(pool.words, wordnet.relatives(classes))
    return lesson.pool(
        [word for word, hits in zip(pool.words, found, strict=True) if not hits]
    )


# %% [markdown]
# We run that beside two more pools. The paper ends by asking what a **dictionary** would do, so we
# try WordNet's 45,000 adjectives and nouns (on the starter, a sample). It is full of near-names.
# And we try the **bundled** pool, which `attrlens select` uses by default.

# %%
entries = load_pool("dictionary")
entries = random.Random(seed).sample(
    entries, settings.get("dictionary_size", len(entries))
)
by_pool, sizes = Trials(), []
for examples, [test, *_] in tasks:
    usual, dictionary = (
        lesson.pool(p, examples.names) for p in (settings["pool"], entries)
    )
    pools = {
        "usual pool": usual,
        "usual, no relatives": without_relatives(usual, examples.classes),
    }
    pools |= {
        "random strings": control_for(usual),
        "bundled pool": lesson.pool("default", examples.names),
    }
    pools |= {
        "dictionary": dictionary,
        "dictionary, no relatives": without_relatives(dictionary, examples.classes),
    }
    pools |= {"random strings, as many": control_for(dictionary)}
    for name, own in pools.items():
        by_pool.add(
            test, selections(examples, own)["pursuit"].scorer(own.vectors), pool=name
        )
        sizes.append({"pool": name, "data": test.name, "size": len(own.words)})
lesson.table(
    "pools",
    by_pool.table(),
    "Pursuit's name-free top-1 accuracy, in percent.",
    across="data",
)

# %%
sizes = pd.DataFrame(sizes).pivot_table(
    "size", "pool", "data", aggfunc="first", sort=False
)
lesson.table(
    "sizes",
    sizes.reset_index(),
    "Entries in each pool. The starter's usual pool is the bundled one.",
)

# %% [markdown]
# ## Claims

# %% tags=["claims"]
for test in (test for task in tasks for test in task.tests):
    ours = trials(data=test.name, selector="pursuit", pool="words")
    claims.test(
        "pursuit-accurate",
        test.name,
        ours - trials(data=test.name, selector="mean (paper)", pool="words"),
    )
    claims.test(
        "pursuit-real",
        test.name,
        ours - trials(data=test.name, selector="pursuit", pool="random strings"),
    )
for _, [test, *_] in tasks:
    gain = {
        name: by_pool(data=test.name, pool=name)
        - by_pool(data=test.name, pool="usual pool")
        for name in pools
    }
    claims.test("near-names", test.name, gain["usual, no relatives"], above=-5)
    claims.test("dictionary", test.name, gain["dictionary"])
    if settings["pool"] == "vaw+lsa":
        claims.test("bundled-pool", test.name, gain["bundled pool"], above=-2)

for _, [test] in lesson.tasks("rated"):
    default, turned, mean, chance = (
        dial(selector=selector, measure="truth")
        for selector in (
            "pursuit, truth 0.25",
            "pursuit, truth 1",
            "mean (paper)",
            "any word (chance)",
        )
    )
    claims.test("truer-than-chance", test.name, default - chance)
    claims.test("dial", test.name, turned - mean)
claims.untested(["truer-than-chance", "dial"], "it needs people's ratings")
claims.untested(["bundled-pool"], "VAW + LSA is not bundled")
lesson.verdicts()

# %% [markdown]
# ## What to take away
#
# Accuracy and truth are different things, and need different measurements. Read a class's words
# as *what separates these images*, not as a definition.
#
# In the recorded classroom run:
#
# - Five words chosen together score 73% on 100 ImageNet classes and 67% on birds, where the mean
#   selector scores 46% and 21%.
# - **Random strings reach 64% and 56%.** Most of that gain is the selector's, not the words'.
# - Raters confirm 26% of pursuit's words, against 8% by chance. With the dial at 1 they confirm
#   37%, and accuracy falls from 61% to 48%. Even then, most words are not true.
# - Pursuit is less stable than the mean selector: two samples agree on a third of its words,
#   against two thirds.
# - Little rests on near-names: removing every WordNet relative costs about three points at most.
# - A dictionary adds five to nine points. But five times as many random strings gain about as
#   much, so that too is mostly the power of choice.
# - Recentring did not help on the sketches, which cover fewer than half of the classes.
#
# **Limits.** Pursuit's constants were chosen by cross-validation on the classroom's train splits.
# The form of the dial was chosen with CUB's ratings in view, so its truth figures are a little
# hopeful. The sketches also informed the design of recentring.
# Truth is measured on birds alone, and "half of the raters" is a strict test. Removing
# relatives also shrinks the pool, and misses near-names that WordNet does not link.
#
# ## Exercises
#
# **1.** How many words does pursuit need to match the mean selector's `k`?

# %% tags=["solution"]
print(
    f"mean selector: {trials(data=tests[0].name, selector='mean (paper)', pool='words').estimate().value:.1f}"
)
for count in (1, 2, 3):
    selection = lesson.fit(pursuit, train.vectors, train.targets, pool.vectors, count)
    print(
        f"pursuit with {count}: {100 * tests[0].hits(selection.scorer(pool.vectors)).mean():.1f}"
    )

# %% [markdown]
# **2.** Recentring assumes that the new images cover most classes. Break that assumption: recentre
# on test images of only three classes, and test on those.

# %% tags=["solution"]
few, selection = tests[0].take(tests[0].targets < 3), selections(train, pool)["pursuit"]
moved = recentred(selection, pool.vectors, train.vectors, train.targets, few.vectors)
before, after = (
    Outcome.of_hits(few.hits(s.scorer(pool.vectors))).estimate()
    for s in (selection, moved)
)
print(f"as it was: {before.value:.1f}; recentred: {after.value:.1f}")
