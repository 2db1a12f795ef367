# %% [markdown]
# # 6. Shift, in words
#
# **Two sets of images differ. Can CLIP say how, without a single label?**
#
# After this chapter you can:
#
# - rank the attributes that rise and fall between two sets;
# - avoid finding a shift where there is none;
# - turn the rising words into prompt templates.
#
# It reproduces Figure 4 and Table 5 of Gare et al.
#
# **Run time** on two cores: about 20 seconds (classroom: 5 minutes), and a few seconds once cached.
#
# **Parameters:** `k` is the number of rising words that become templates.
# `folder` runs the chapter on [your own images](12-your-images.ipynb), against
# a `second_folder` of the same classes.

# %% tags=["parameters"]
profile = "starter"
backbone = "RN50"
folder = ""
second_folder = ""
k = 5
seed = 0

# %% tags=["setup"]
import numpy as np
import pandas as pd
import scipy.stats
import torch

import attrlens
from attrlens import Examples, Pool, accuracy, book, evaluate, gap

# %%
run = book.start(
    "06-shift", profile, backbone, seed, k=k, folder=folder, second_folder=second_folder
)
encoder, settings, tasks = run.encoder, run.settings, book.tasks(run)
pool = attrlens.embed_pool(settings["shift_pool"], encoder)
book.describe(run, tasks)

# %% [markdown]
# ## Subtract two profiles
#
# A set's *profile* is the mean score of every attribute over its images. The shift is the
# difference of two profiles. But a change of domain moves *every* cosine together: sketches score
# higher than photographs on nearly any text, "red" included. So we read each word against the
# pool's average word $\bar t$, and report the shared part once:
#
# $$\Delta_j = \tau\, (\bar v_{\text{after}} - \bar v_{\text{before}})^\top (t_j - \bar t)$$
#
# The interval is Welch's, for two samples of images.

# %% tags=["plain"]
torch.manual_seed(0)
old, new, t = (torch.nn.functional.normalize(torch.randn(n, 1024)) for n in (9, 12, 3))

before, after = (100 * X @ (t - t.mean(0)).T for X in (old, new))  # images x words
change = after.mean(0) - before.mean(0)
low, high = scipy.stats.ttest_ind(after, before, equal_var=False).confidence_interval()

table = attrlens.shift(old, new, Pool(["a", "b", "c"], t)).sort_values("attribute")
assert np.allclose(table[["change", "low", "high"]].T, [change, low, high], atol=1e-3)
book.table(table, "Three random words, between two sets of random vectors.")

# %% [markdown]
# A change in *what* the images show would also move the words. To see style alone, we compare each
# shifted set with train images of the same classes. On your own folders, run
# `attrlens shift BEFORE AFTER`.

# %%
pairs = {
    test.name: (train.only(test.table["label"]), test)
    for train, tests in tasks
    for test in tests
}
shifts = {name: attrlens.shift(*pair, pool) for name, pair in pairs.items()}
ends = pd.concat(
    table.drop(table.index[6:-6]).assign(data=name) for name, table in shifts.items()
)
ends["direction"] = np.where(ends["change"] > 0, "rises", "falls")
results = book.keep(run, "words", ends)
book.bars(
    results,
    "attribute",
    "direction",
    x="change",
    label="change beyond the pool's",
    share=False,
    caption="The six attributes at each end of the ranking, with 95% intervals.",
)

# %%
shared = pd.DataFrame(
    {"data": name, "shared": table.attrs["shared"], "domain gap": table["change"].std()}
    for name, table in shifts.items()
)
book.table(
    book.keep(run, "shared", shared),
    "The change that all the words share, and the gap between the domains as one "
    "number: the standard deviation of the words' own changes.",
)

# %% [markdown]
# ## Look at what a word responds to
#
# A word is only CLIP's opinion. Before you quote it, look at the images that score highest on it:
# in the new set for a riser, and in the old set for a faller.

# %%
drawings = settings["drawings"] or second_folder
before, after = pairs[drawings]
cards, shown = [], []
for row in ends.query("data == @after.name").itertuples():
    source = after if row.change > 0 else before
    scores = source.X @ pool.vectors[pool.words.index(row.attribute)].cpu()
    shown.append(source.take(scores.topk(2).indices))
    cards.append(
        (row.attribute, shown[-1].table["path"], {"change": f"{row.change:+.1f}"})
    )
book.cards(cards, f"Each word's best examples, for {after.name}.", shown, width=13)

# %% [markdown]
# ## A shift that is not there
#
# The ranking always has a top, even for two samples of the same images. And among hundreds of
# words, some 95% intervals will miss zero by luck. The `significant` column allows for the number
# of words. To test it, we split one set into random halves, many times.

# %%
few = attrlens.embed_pool(settings["small_pool"], encoder)
one_set, rng, rows = tasks[0][0], np.random.default_rng(seed), []
for _ in range(40):
    halves = np.array_split(rng.permutation(len(one_set))[:2000], 2)
    table = attrlens.shift(*map(one_set.take, halves), few)
    alarms = {
        "an interval misses zero": (table["low"] * table["high"] > 0).any(),
        "a word is significant": table["significant"].any(),
    }
    rows += [{"rule": rule, "correct": alarm} for rule, alarm in alarms.items()]

rates = accuracy(pd.DataFrame(rows).assign(data=one_set.name), by="rule")
rates = rates.rename(columns={"accuracy": "value"})
book.table(
    book.keep(run, "halves", rates),
    "How often two halves of one set seem to differ, in percent.",
)

# %% [markdown]
# ## Rising words as templates
#
# If the new images are "cartoon", then "a cartoon photo of a dog" should suit them better than
# "dog". We average one such template for each of the top `k` risers, and cross that with the class
# attributes of chapter 2.


# %%
def prompts(
    names: list[str], templates: list[str], attributes: list[list[str]] | None
) -> list[list[str]]:
    """Every template with every attribute, for each class."""
    if attributes is None:
        return attrlens.templated(names, *templates)
    each = [
        attrlens.with_names(
            [template.format(name).rstrip(".") for name in names], attributes
        )
        for template in templates
    ]
    return [
        [text for own in lists for text in own] for lists in zip(*each, strict=True)
    ]


tables = []
for train, tests in tasks:
    words = attrlens.embed_pool(settings["pool"], encoder, train.names)
    probe = attrlens.ProbeSelector(words, steps=settings["probe_steps"], seed=seed)
    probe = book.fit(probe, train)
    budgets = {0: None} | {n: probe.keep(n).words_ for n in settings["named_k"]}
    for test in tests:
        risers = shifts[test.name]["attribute"][:k]
        styles = {
            "no template": ["{}"],
            "a photo of": ["a photo of a {}."],
            "domain": [f"a {word} photo of a {{}}." for word in risers],
        }
        for count, attributes in budgets.items():
            for style, templates in styles.items():
                scorer = attrlens.prompt_scorer(
                    encoder, prompts(train.names, templates, attributes)
                )
                tables.append(
                    evaluate(scorer, test).assign(attributes=count, template=style)
                )

outcomes = pd.concat(tables)
results = book.keep(run, "templates", accuracy(outcomes, by=["attributes", "template"]))
book.table(results, "Top-1 accuracy in percent.", across="template")

# %%
book.published(
    "table5", "Table 5: the same grid on the four shifted versions of ImageNet."
)

# %% [markdown]
# ## Claims


# %% tags=["claims"]
def change_in(name: str, words: list[str]) -> pd.DataFrame:
    """The mean change of these words beyond the pool's, taken class by class."""
    direction = 100 * (encoder.texts(words).mean(0) - pool.vectors.mean(0)).cpu()

    def by_class(examples: Examples) -> pd.Series:
        return pd.Series(examples.X @ direction).groupby(examples.table["label"]).mean()

    before, after = map(by_class, pairs[name])
    return attrlens.average(
        pd.DataFrame({"data": name, "change": after - before}), "change"
    )


colours = ["red", "orange", "yellow", "green", "blue", "purple", "pink", "brown"]
domain = gap(outcomes, "domain", "no template", by="template", within="attributes")
renditions = [
    change_in(name, ["cartoon", "painting"]) for name in settings["renditions"]
]
claims = {
    "colourless": change_in(drawings, ["colorless"]),
    "colours-fall": change_in(drawings, colours),
    "renditions": pd.concat(renditions)
    if renditions
    else "this profile has no renditions of photographs",
    "templates": domain.query("attributes == 0"),
    "complementary": domain[domain["attributes"] == max(settings["named_k"])],
    "halves": rates.query("rule == 'a word is significant'"),
}
if not settings["drawings"]:
    claims |= dict.fromkeys(["colourless", "colours-fall"], "this run has no drawings")
book.verdicts(run, claims)

# %% [markdown]
# ## What to take away
#
# A difference of two mean embeddings is enough to describe a shift. But a ranking always has a
# top, so check it against halves of one set, and look at the images.
#
# In the recorded classroom run:
#
# - The words do describe the shift. On sketches, "colorless" rises{{ holds("colourless") }} and
#   colour words fall{{ holds("colours-fall") }}. On paintings and cartoons, the words for them
#   rise{{ holds("renditions") }}. Stray words such as "snowboarding" rise too, so read the top of a
#   list, not all of it.
# - Templates made of those words help on sketches{{ holds("templates", "imagenet-100:sketch") }},
#   from {{ at("templates", "imagenet-100:sketch", 0, "no template") }}% to
#   {{ at("templates", "imagenet-100:sketch", 0, "domain") }}%. About half of that comes from having
#   any template: "a photo of" scores
#   {{ at("templates", "imagenet-100:sketch", 0, "a photo of") }}%.
# - With thousands of words, an interval misses zero in
#   {{ at("halves", "an interval misses zero") }}% of random halvings of one set. Our test, which
#   allows for their number, is fooled in {{ at("halves", "a word is significant", digits=1) }}%.
#
# **Limits.** PACS stands in for ImageNet-R in the classroom. With seven easy classes it can show
# which words rise, but it leaves templates little room to help. The templates come from the test
# images, without their labels, as in the paper. A change is relative to the pool: in a pool
# of colour words alone, their common fall would be the shared part.
#
# ## Exercises
#
# **1.** Put the shared part back, as a plain difference of profiles would have it. What share of
# the words then rises on the drawings?

# %% tags=["solution"]
table = shifts[drawings]
plain = table["change"] + table.attrs["shared"]
print(
    f"plain: {(plain > 0).mean():.0%}; beyond the pool: {(table['change'] > 0).mean():.0%}"
)

# %% [markdown] tags=["answer"]
# The shared part moves every word by the same amount, so it leaves their order alone. But it can be
# larger than most words' own changes, and then the signs say nothing about the words.

# %% [markdown]
# **2.** How few images reveal the shift? Count the significant words with 5, 20 and 80 a side.

# %% tags=["solution"]
for size in (5, 20, 80):
    sides = (side.take(rng.permutation(len(side))[:size]) for side in pairs[drawings])
    table = attrlens.shift(*sides, pool)
    print(
        f"{size:2} images: {table['significant'].sum():4} words; top riser {table['attribute'][0]!r}"
    )

# %% [markdown] tags=["answer"]
# A change of style is large beside the differences between images, so a handful can show its
# direction. With more images, ever smaller changes become significant. The count then measures your
# sample, not the shift, so read the sizes.
