# %% [markdown]
# # 10. How well does CLIP understand texture?
#
# **Attributes such as "striped" and "red" are the raw material of this book. How well does CLIP
# know them, alone and in combination?**
#
# After this chapter you can:
#
# - compare prompts and backbones on texture recognition;
# - test whether CLIP ties a colour to the right part of an image;
# - score a classifier fairly when its classes tie.
#
# It reproduces the four parts of Wu and Maji's study. We worked from their text without its
# tables, so we quote only the figures that the text gives, and state our own prompts and protocol.
#
# **Run time** on two cores: about 40 seconds (classroom: 2 minutes), and a few seconds once cached.
# The first run downloads two more models, 1.2 GB in all.
#
# **Parameters:** `k` is the number of attributes in a bird's prompt. Part 1 always compares three
# models, and the other parts use `backbone`.

# %% tags=["parameters"]
profile = "starter"
backbone = "RN50"
k = 10
seed = 0

# %% tags=["setup"]
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from attrlens import Encoder, markup
from attrlens.data import cub, dtd2
from attrlens.data.derived import COLOURS, PATTERNS, two_colour_textures
from attrlens.data.sources import load_images
from attrlens.data.species import taxonomy
from attrlens.lesson import Lesson, plots
from attrlens.methods.intervals import Outcome
from attrlens.methods.scoring import credit
from attrlens.methods.selection import mean_weights, top_k
from attrlens.prompts import prompt_scorer, templated
from attrlens.task import load_train
from attrlens.trials import Trials

# %%
lesson = Lesson("10-texture", profile, backbone, seed, k=k)
encoder, settings, claims = lesson.encoder, lesson.settings, lesson.claims
[(train, [test])] = lesson.tasks()
lesson

# %% [markdown]
# ## Part 1: zero-shot, across prompts and models
#
# DTD sorts textures by adjective ("braided"), while FMD and KTH-TIPS sort them by material
# ("leather"). The starter has generated patterns in their place.

# %%
lesson.gallery(test, {}, "Some of the texture classes.", count=4)

# %%
models = {
    name: Encoder(name, settings["precision"])
    for name in ("RN50", "ViT-B/32", "ViT-B/16")
}
templates = [
    "{}",
    "a photo of a {}",
    "a photo of a {} texture",
    "a photo of a {} pattern",
    "a photo of a {} object",
]
wordings = [template.format("NAME") for template in templates]
trials = Trials()
for source in settings["textures"]:
    lesson.note_data(source, load_images(source).paths)
    for name, model in models.items():
        images = load_train(source, model)
        for wording, template in zip(wordings, templates, strict=True):
            scorer = prompt_scorer(model, templated(images.names, template))
            trials.add(images, scorer, prompt=wording, model=name)

plots.captioned(
    plots.bars(lesson.keep("zero-shot", trials.table()), y="prompt", hue="model"),
    "Zero-shot accuracy for five prompts and three models.",
    alt="Bars of texture accuracy by prompt and model, in one panel per data set.",
)


# %%
def mean_over(source: str, names: list[str], prompts: list[str]) -> Outcome:
    return Outcome.mean_of(
        [trials(data=source, model=m, prompt=p) for m in names for p in prompts]
    )


for source in settings["textures"]:
    resnet, transformers = (
        mean_over(source, ["RN50"], wordings),
        mean_over(source, list(models)[1:], wordings),
    )
    claims.test("transformers", source, transformers - resnet)
    claims.test(
        "best-prompts",
        source,
        mean_over(source, models, wordings[3:])
        - mean_over(source, models, wordings[:3]),
    )
claims.untested(
    ["largest-model"], "ViT-L/14 is not among the three models that we compare"
)

# %% [markdown]
# ## Part 2: twenty phrases in one prompt
#
# DTD2 holds people's descriptions of DTD's images. Wu and Maji put a class's 20 most frequent
# phrases into one prompt, "an image of $p_1$, $p_2$, …, $p_{20}$ texture", and report a rise from
# 41.1% to 54.8% with ViT-B/32 on all 47 classes.
#
# We set 20 phrases selected from the train images beside them. People's phrases often include the
# class name, so the selected ones are tried with it too. A prompt that is too long for CLIP loses
# phrases from its end. The starter has no descriptions by people, so those rows are recorded only.


# %%
def listing(phrases: list[str]) -> str:
    prompt = f"an image of {', '.join(phrases)} texture"
    return prompt if encoder.fits(prompt) else listing(phrases[:-1])


pool = lesson.pool(settings["pool"], train.names)
weights = mean_weights(train.vectors, train.targets, pool.vectors)
selected = top_k(weights, 20).words(pool.words)
phrases = {
    "name": [[name] for name in train.names],
    "20 selected": selected,
    "name + 19 selected": [
        [name, *own[:19]] for name, own in zip(train.names, selected, strict=True)
    ],
}
if settings["dtd2"]:
    frequent = dtd2.frequent_phrases(
        20, held_out={Path(path).name for path in test.images.paths}
    )
    phrases["people's 20"] = [frequent[label] for label in train.classes]

# %%
listed = Trials()
for model in {m.backbone: m for m in (encoder, models["ViT-B/32"])}.values():
    images = load_train(test.images, model)
    for source, lists in phrases.items():
        scorer = prompt_scorer(model, [[listing(own)] for own in lists])
        listed.add(images, scorer, phrases=source, model=model.backbone)
    if settings["dtd2"]:
        people, name = (
            listed(phrases=p, model=model.backbone) for p in ("people's 20", "name")
        )
        claims.test("dtd2", f"{test.name}, {model.backbone}", people - name)
claims.untested(["dtd2"], "it needs people's descriptions")
caption = "Top-1 accuracy in percent. Phrases are selected once, with this chapter's backbone."
lesson.table("phrases", listed.table(), caption, across="model")

# %% [markdown]
# ## Part 3: colours in combination
#
# We generate every pattern in every pair of eight colours, so that we know exactly what each image
# holds.

# %%
textures = two_colour_textures()
vectors, shown = encoder.images(textures.paths), textures.take(slice(3, None, 29))
cards = [
    markup.card(
        f"{row.foreground} {row.pattern} on {row.background}",
        [markup.thumbnail(row.path)],
    )
    for row in shown.table.itertuples()
]
markup.figure(
    markup.cards(cards, 6.5), f"Six of the {len(textures)} textures.", [shown]
)

# %% [markdown]
# Each query must rank its $R$ true images above *hard negatives*, which match half of it. For "red
# and blue" those have only one of the colours. For "red dots" as a foreground they have dots on a
# red background. **R-precision** is the share of true images among the top $R$:
#
# $$\text{R-precision} = \frac{|\text{true} \cap \text{top } R|}{R}, \qquad
# \text{chance} = \frac{R}{R + \text{negatives}}$$

# %%
front, back, pattern = (
    textures.table[c].to_numpy() for c in ("foreground", "background", "pattern")
)
has = {colour: (front == colour) | (back == colour) for colour in COLOURS}
searches = [
    ("two colours", f"{a} and {b}", has[a] & has[b], has[a] ^ has[b])
    for a, b in combinations(COLOURS, 2)
]
for colour, name in product(COLOURS, PATTERNS):
    drawn, in_front, behind = pattern == name, front == colour, back == colour
    searches += [
        (
            "colour + pattern",
            f"{colour}, {name}",
            drawn & has[colour],
            drawn ^ has[colour],
        ),
        ("foreground", f"{colour} {name}", drawn & in_front, drawn & behind),
        ("background", f"{colour} background", drawn & behind, drawn & in_front),
    ]


# %%
def retrieve(template: str) -> pd.DataFrame:
    queries, rows = (
        encoder.texts([template.format(search[1]) for search in searches]).cpu(),
        [],
    )
    for (task, _, true, hard), query in zip(searches, queries, strict=True):
        top = (vectors[true | hard] @ query).topk(true.sum()).indices.numpy()
        rows.append(
            {
                "task": task,
                "CLIP": true[true | hard][top].mean(),
                "chance": true[true | hard].mean(),
            }
        )
    return pd.DataFrame(rows)


retrieval = Trials()
for (task, ranker), marks in (
    retrieve("an image of {} texture")
    .melt("task")
    .groupby(["task", "variable"], sort=False)
):
    retrieval.add_hits(marks["value"], data=textures.name, task=task, ranking=ranker)
plots.captioned(
    plots.bars(
        lesson.keep("retrieval", retrieval.table()),
        "task",
        "ranking",
        label="R-precision (%)",
    ),
    "Retrieval against hard negatives. Intervals are over the queries.",
    alt="Bars of R-precision beside chance for four kinds of query.",
)

# %%
gain = {
    s[0]: retrieval(task=s[0], ranking="CLIP") - retrieval(task=s[0], ranking="chance")
    for s in searches
}
claims.test("two-colours", textures.name, gain["two colours"])
claims.test("colour-pattern", textures.name, gain["colour + pattern"])
claims.test("background", textures.name, gain["background"])
claims.test("foreground", textures.name, gain["foreground"] * -1)

# %% [markdown]
# ## Part 4: birds by their attributes
#
# Here the attributes are **not** selected by CLIP. They come from people's ratings of CUB's birds,
# so the starter shows only the recorded run. A species gets the `k` attributes of which it holds
# the largest share among all species, in the prompt "an image of a *small* NAME with *red crown*,
# *black wing*, …".


# %%
def bird_prompt(name: str, attributes: pd.DataFrame) -> str:
    whole = attributes["part"] == "bird"
    parts = ", ".join(attributes["phrase"][~whole])
    return " ".join(
        ["an image of a", *attributes["value"][whole], name]
    ) + f" with {parts}" * bool(parts)


# %% [markdown]
# If the name is a genus or a family, several species get the same prompt, and tie. Taking the first
# would favour whichever is listed first. We give an image the chance that it would be right if ties
# were broken at random: a three-way tie for first place is worth a third at top-1.

# %%
tie = torch.tensor([[0.9, 0.9, 0.9, 0.1]])
print([round(credit(tie, torch.tensor([2]), top).item(), 2) for top in (1, 2, 3)])

# %%
birds = Trials()
for _, [rated] in lesson.tasks("rated"):
    ratings, table = cub.ratings(list(rated.classes)).to_numpy(), cub.attributes()
    order = np.argsort(-ratings / (ratings.sum(0) + 1e-9), axis=1, kind="stable")
    names = taxonomy("birds", rated.classes).assign(bird="bird")
    for level, count in product(names, (0, k)):
        prompts = [
            [bird_prompt(n, table.iloc[own[:count]])]
            for n, own in zip(names[level], order, strict=True)
        ]
        scorer = prompt_scorer(encoder, prompts)
        for top in (1, 5, 10):
            birds.add(
                rated, scorer, top, name=level, attributes=count, within=f"top-{top}"
            )
lesson.table(
    "birds",
    birds.table(),
    "Accuracy in percent, with attributes from people's ratings.",
    "within",
)

# %% [markdown]
# ## Claims
#
# Wu and Maji compare retrieval with a model trained on DTD2. We do not have it, so we compare with
# chance.

# %% tags=["claims"]
for _, [rated] in lesson.tasks("rated"):
    common, latin = (
        birds(name=n, attributes=0, within="top-1") for n in ("common", "species")
    )
    claims.test("common-names", rated.name, common - latin)
    species, bird = (
        birds(name=n, attributes=k, within="top-5") for n in ("species", "bird")
    )
    claims.test(
        "attributes-rescue",
        rated.name,
        species - birds(name="species", attributes=0, within="top-5"),
    )
    claims.test("bird-suffices", rated.name, bird - species, above=-5)
claims.untested(
    ["common-names", "attributes-rescue", "bird-suffices"], "it needs people's ratings"
)
lesson.verdicts()

# %% [markdown]
# ## What to take away
#
# CLIP knows a good deal about colours and patterns, and much less about which belongs to which.
# Bear that in mind when a selected phrase says "red crown".
#
# In the recorded classroom run:
#
# - The wording of a prompt moves accuracy on DTD by 12 to 18 points, more than the choice of
#   model does.
# - People's 20 phrases add six or seven points. Twenty selected ones add little or nothing to the
#   name.
# - CLIP is well above chance at two colours, and at colour with pattern. Asked for "red dots", it
#   prefers dots on a red *background*, as Wu and Maji found.
# - Attributes double the accuracy of scientific bird names. With them, plain "bird" does nearly
#   as well.
#
# **Limits.** The classroom has 10 of DTD's 47 classes, 81 images of KTH-TIPS, and half of CUB's
# species, so its accuracies are higher than the paper's would be. KTH-TIPS2-a is in the paper
# profile only. Our generated textures are not theirs. CUB's ratings are averages over all of a
# species' images, test images among them.
#
# ## Exercises
#
# **1.** Does retrieval depend on the wording? Try the bare query, and "a fabric with …".

# %% tags=["solution"]
results = {
    t: retrieve(t).groupby("task")["CLIP"].mean() for t in ("{}", "a fabric with {}")
}
markup.table((100 * pd.DataFrame(results)).reset_index(), "R-precision in percent")

# %% [markdown]
# **2.** Is one long prompt better than the mean of 20 short ones, as in Equation 2?

# %% tags=["solution"]
for label, prompts in (
    ("one long", [[listing(own)] for own in selected]),
    ("20 short", selected),
):
    print(f"{label}: {100 * test.hits(prompt_scorer(encoder, prompts)).mean():.1f}")
