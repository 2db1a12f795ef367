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
# **Run time** on two cores: about 20 seconds (classroom: 2 minutes), and a few seconds once cached.
#
# **Parameters:** `k` is the number of rising words that become templates.

# %% tags=["parameters"]
profile = "starter"
backbone = "RN50"
k = 5
seed = 0

# %% tags=["setup"]
import numpy as np
import pandas as pd

from attrlens import markup
from attrlens.lesson import Lesson, plots
from attrlens.methods.intervals import Estimate, Outcome
from attrlens.methods.selection import top_k
from attrlens.methods.shift import attribute_shift
from attrlens.prompts import named, prompt_scorer, templated
from attrlens.trials import Trials

# %%
lesson = Lesson("06-shift", profile, backbone, seed, k=k)
encoder, settings = lesson.encoder, lesson.settings
tasks = lesson.tasks()
pool = lesson.pool(settings["shift_pool"])
lesson

# %% [markdown]
# ## Subtract two profiles
#
# A set's *profile* is the mean score of every attribute over its images. The shift is the
# difference of two profiles. Scores are linear in the image, so two mean embeddings are enough:
#
# $$\Delta_j = \tau\, (\bar v_{\text{after}} - \bar v_{\text{before}})^\top t_j$$

# %%
lesson.source(attribute_shift)

# %% [markdown]
# A change in *what* the images show would also move the words. To see style alone, we compare each
# shifted set with train images of the same classes. On your own folders, run
# `attrlens shift BEFORE AFTER`.

# %%
pairs = {
    test.name: (train.only(test.images.labels), test)
    for train, tests in tasks
    for test in tests
}
shifts = {
    name: attribute_shift(before.vectors, after.vectors, pool.vectors, pool.words)
    for name, (before, after) in pairs.items()
}
ends = pd.concat(
    pd.concat([s.head(6), s.tail(6)]).assign(data=name) for name, s in shifts.items()
)
ends["direction"] = np.where(ends["change"] > 0, "rises", "falls")

# %%
plots.captioned(
    plots.bars(
        lesson.keep("words", ends),
        "attribute",
        "direction",
        "change",
        "change in mean score",
        share=False,
    ),
    "The six attributes at each end of the ranking, with 95% intervals.",
    alt="Bars of the change in score for the top rising and falling attributes of each shifted set.",
)

# %% [markdown]
# ## Look at what a word responds to
#
# A word is only CLIP's opinion. Before you quote it, look at the images that score highest on it:
# in the new set for a riser, and in the old set for a faller.

# %%
before, after = pairs[settings["drawings"]]
cards, shown = [], []
for row in ends.query("data == @after.name").itertuples():
    source = after if row.change > 0 else before
    scores = source.vectors @ pool.vectors[pool.words.index(row.attribute)].cpu()
    shown.append(source.images.take(scores.topk(2).indices.numpy()))
    pictures = [markup.thumbnail(path) for path in shown[-1].paths]
    cards.append(
        markup.card(row.attribute, pictures, [("change", f"{row.change:+.1f}")])
    )
markup.figure(
    markup.cards(cards, width=13),
    f"Each word's best examples, for {after.name}.",
    shown,
)

# %% [markdown]
# ## A shift that is not there
#
# The ranking always has a top, even for two samples of the same images. And among hundreds of
# words, some 95% intervals will miss zero by luck. The `significant` column allows for the number
# of words. To test it, we split one set into random halves, many times.

# %%
few = lesson.pool(settings["small_pool"])
vectors, rng, rows = tasks[0].train.vectors, np.random.default_rng(seed), []
for _ in range(40):
    one, other = np.array_split(rng.permutation(len(vectors))[:2000], 2)
    table = attribute_shift(vectors[one], vectors[other], few.vectors, few.words)
    rows.append([(table["low"] * table["high"] > 0).any(), table["significant"].any()])

alarms = Trials()
for rule, marks in zip(
    ["an interval misses zero", "a word is significant"],
    np.transpose(rows),
    strict=True,
):
    alarms.add_hits(marks, rule=rule)
rates = alarms.table().rename(columns={"accuracy": "false alarms (%)"})
lesson.table("halves", rates, "How often two halves of one set seem to differ.")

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
    subjects = templated(names, *templates)
    if attributes is None:
        return subjects
    return [
        [
            named(subject.removesuffix("."), attribute)
            for subject in own
            for attribute in words
        ]
        for own, words in zip(subjects, attributes, strict=True)
    ]


# %%
trials = Trials()
for train, tests in tasks:
    words = lesson.pool(settings["pool"], train.names)
    weights = lesson.probe(train, words).weights
    budgets = {0: None} | {
        n: top_k(weights, n).words(words.words) for n in settings["named_k"]
    }
    for test in tests:
        domain = [
            f"a {word} photo of a {{}}." for word in shifts[test.name]["attribute"][:k]
        ]
        styles = {
            "no template": ["{}"],
            "a photo of": ["a photo of a {}."],
            "domain": domain,
        }
        for count, attributes in budgets.items():
            for style, templates in styles.items():
                scorer = prompt_scorer(
                    encoder, prompts(train.names, templates, attributes)
                )
                trials.add(test, scorer, attributes=count, template=style)
lesson.table(
    "templates", trials.table(), "Top-1 accuracy in percent.", across="template"
)

# %%
lesson.published(
    "table5", "Table 5: the same grid on the four shifted versions of ImageNet."
)

# %% [markdown]
# ## Claims


# %% tags=["claims"]
def change(name: str, words: list[str], sign: int = 1) -> Estimate:
    before, after = pairs[name]
    mean = sign * encoder.texts(words).mean(0, keepdim=True)
    row = attribute_shift(before.vectors, after.vectors, mean, ["mean"]).iloc[0]
    return Estimate(*row[["change", "low", "high"]])


claims, drawings = lesson.claims, settings["drawings"]
colours = ["red", "orange", "yellow", "green", "blue", "purple", "pink", "brown"]
claims.test("colourless", drawings, change(drawings, ["colorless"]))
claims.test("colours-fall", drawings, change(drawings, colours, sign=-1))
for name in settings["renditions"]:
    claims.test("renditions", name, change(name, ["cartoon", "painting"]))
claims.untested(["renditions"], "this profile has no renditions of photographs")

for name in pairs:
    for claim, count in (("templates", 0), ("complementary", max(settings["named_k"]))):
        domain, bare = (
            trials(data=name, attributes=count, template=t)
            for t in ("domain", "no template")
        )
        claims.test(claim, name, domain - bare)
claims.test(
    "halves",
    tasks[0].train.name,
    Outcome.of_hits(np.transpose(rows)[1]),
    above=-np.inf,
    below=15,
)
lesson.verdicts()

# %% [markdown]
# ## What to take away
#
# A difference of two mean embeddings is enough to describe a shift. But a ranking always has a
# top, so check it against halves of one set, and look at the images.
#
# In the recorded classroom run:
#
# - The top risers are the right ones: "colorless" for sketches, "painted" for paintings,
#   "cartoon" for cartoons. Some are absurd too, such as "snowboarding".
# - Colour words do not fall on sketches. Nearly every word rises there, and they only rise less.
#   Read the order of the words, not the sign.
# - Plain 95% intervals found a "shift" in every halving of one set. The corrected test found
#   none.
# - Domain templates gain seven points on sketches. "A photo of a" alone gains about half of that.
#
# **Limits.** PACS stands in for ImageNet-R in the classroom. With seven easy classes it can show
# which words rise, but it leaves templates little room to help. The templates come from the test
# images, without their labels, as in the paper. Intervals treat images as independent, which
# several sketches of one photo are not quite.
#
# ## Exercises
#
# **1.** Some sets score higher on *every* text. How much of the shift to drawings is this common
# rise or fall, and how do the colour words stand against it?

# %% tags=["solution"]
common = shifts[drawings]["change"].mean()
print(f"all words: {common:+.2f}; colour words: {change(drawings, colours).value:+.2f}")

# %% [markdown]
# **2.** How few images reveal the shift? Count the significant words with 5, 20 and 80 a side.

# %% tags=["solution"]
for size in (5, 20, 80):
    old, new = (
        side.vectors[rng.permutation(len(side))[:size]] for side in pairs[drawings]
    )
    table = attribute_shift(old, new, pool.vectors, pool.words)
    print(
        f"{size:2} images: {table['significant'].sum():4} words; top riser {table['attribute'][0]!r}"
    )
