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
# **Run time** on two cores: about 40 seconds (classroom: 8 minutes), and a few seconds once cached.
# The first run downloads two more models, 1.2 GB in all.
#
# **Parameters:** `k` is the number of attributes in a bird's prompt. Part 1 compares the
# profile's models, and the other parts use `backbone`.

# %% tags=["parameters"]
profile = "starter"
backbone = "RN50"
k = 10
seed = 0

# %% tags=["setup"]
import json
from collections import Counter, defaultdict
from itertools import combinations, permutations, product
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageColor

import attrlens
from attrlens import Encoder, accuracy, book, evaluate, gap, prompt_scorer

# %%
run = book.start("10-texture", profile, backbone, seed, k=k)
encoder, settings = run.encoder, run.settings
tasks, rated = book.tasks(run), book.tasks(run, "rated")
[(train, [test])] = tasks
book.describe(run, tasks + rated)

# %% [markdown]
# ## Part 1: zero-shot, across prompts and models
#
# DTD sorts textures by adjective ("braided"), while FMD and KTH-TIPS sort them by material
# ("leather"). The starter has generated patterns in their place.

# %%
book.gallery(test, {}, "Some of the texture classes.", count=4)

# %%
models = {name: Encoder(name, settings["precision"]) for name in settings["models"]}
endings = ["", " texture", " pattern", " object"]
templates = ["{}", *(f"a photo of a {{}}{ending}" for ending in endings)]
tables = []
for source, (name, model) in product(settings["textures"], models.items()):
    images = attrlens.load_examples(source, model)
    for template in templates:
        scorer = prompt_scorer(model, attrlens.templated(images.names, template))
        tables.append(
            evaluate(scorer, images).assign(prompt=template.format("NAME"), model=name)
        )

zero_shot = pd.concat(tables)
results = book.keep(run, "zero-shot", accuracy(zero_shot, by=["prompt", "model"]))
book.bars(
    results,
    "prompt",
    "model",
    caption="Zero-shot accuracy for five prompts, in each model.",
)

# %% [markdown]
# Wu and Maji find that the wording matters less to a larger model. Here is the spread of each
# model's accuracy over the prompts.

# %%
spread = results.groupby(["run", "data", "model"], sort=False)["accuracy"].std()
book.table(
    spread.unstack("data", sort=False).reset_index(),
    "The standard deviation of accuracy over the five prompts, in points.",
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
def listing(phrases: list[str], model: Encoder) -> str:
    prompt = f"an image of {', '.join(phrases)} texture"
    return prompt if model.fits(prompt) else listing(phrases[:-1], model)


def frequent_phrases() -> list[list[str]]:
    """Each class's 20 most frequent phrases, over DTD2's train images, less our test images."""
    splits, described = (
        json.loads(
            book.data_file("vocabularies", f"dtd2/image_{name}.json").read_bytes()
        )
        for name in ("splits", "descriptions")
    )
    tested, counts = (
        {Path(path).name for path in test.table["path"]},
        defaultdict(Counter),
    )
    allowed = {name for name in splits["train"] if Path(name).name not in tested}
    for image in described:
        if image["image_name"] in allowed:
            phrases = ",".join(image["descriptions"]).lower().split(",")
            counts[image["category"]].update(filter(None, map(str.strip, phrases)))
    return [
        [phrase for phrase, _ in counts[label].most_common(20)]
        for label in train.classes
    ]


pool = attrlens.embed_pool(settings["pool"], encoder, train.names)
selected = attrlens.MeanSelector(pool, k=20).fit(train.X, train.y).words_
phrases = {
    "name": [[name] for name in train.names],
    "20 selected": selected,
    "name + 19 selected": [
        [name, *own[:19]] for name, own in zip(train.names, selected, strict=True)
    ],
}
if settings["dtd2"]:
    phrases["people's 20"] = frequent_phrases()

tables = []
for model in {m.backbone: m for m in (encoder, models["ViT-B/32"])}.values():
    images = attrlens.load_examples(test.name, model)
    for source, lists in phrases.items():
        scorer = prompt_scorer(model, [[listing(own, model)] for own in lists])
        tables.append(
            evaluate(scorer, images).assign(phrases=source, model=model.backbone)
        )

listed = pd.concat(tables)
results = book.keep(run, "phrases", accuracy(listed, by=["phrases", "model"]))
book.table(
    results,
    "Top-1 accuracy in percent. Phrases are selected once, with this chapter's backbone.",
    across="model",
)

# %% [markdown]
# ## Part 3: colours in combination
#
# We generate every pattern in every pair of eight colours, so that we know exactly what each image
# holds.


# %%
COLOURS = ("red", "green", "blue", "yellow", "purple", "orange", "black", "white")
y, x = np.mgrid[:448, :448] % 64
MASKS = {  # each covers about a quarter
    "dots": (x - 32) ** 2 + (y - 32) ** 2 < 18**2,
    "stripes": abs(x - 32) < 8,
    "grid": (abs(x - 32) < 5) | (abs(y - 32) < 5),
}


def texture(pattern: str, foreground: str, background: str) -> Image.Image:
    palette = np.array(
        [ImageColor.getrgb(background), ImageColor.getrgb(foreground)], np.uint8
    )
    return Image.fromarray(palette[MASKS[pattern].astype(int)]).reduce(2)


recipes = [(pattern, *pair) for pattern in MASKS for pair in permutations(COLOURS, 2)]
vectors = encoder.images([texture(*recipe) for recipe in recipes])
cards = [
    ("{1} {0} on {2}".format(*recipe), [texture(*recipe)], {})
    for recipe in recipes[3::29]
]
book.cards(cards, f"Six of the {len(recipes)} generated textures.", width=6.5)

# %% [markdown]
# Each query must rank its $R$ true images above *hard negatives*, which match half of it. For "red
# and blue" those have only one of the colours. For "red dots" as a foreground they have dots on a
# red background. **R-precision** is the share of true images among the top $R$:
#
# $$\text{R-precision} = \frac{|\text{true} \cap \text{top } R|}{R}, \qquad
# \text{chance} = \frac{R}{R + \text{negatives}}$$

# %%
pattern, front, back = np.array(recipes).T
has = {colour: (front == colour) | (back == colour) for colour in COLOURS}
searches = [
    ("two colours", f"{a} and {b}", has[a] & has[b], has[a] ^ has[b])
    for a, b in combinations(COLOURS, 2)
]
for colour, name in product(COLOURS, MASKS):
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


def retrieve(template: str) -> pd.DataFrame:
    """Outcomes with a row for each query, where other tables have one for each image."""
    queries, rows = (
        encoder.texts([template.format(search[1]) for search in searches]).cpu(),
        [],
    )
    for (task, text, true, hard), query in zip(searches, queries, strict=True):
        top = (vectors[true | hard] @ query).topk(true.sum()).indices.numpy()
        shares = {
            "CLIP": true[true | hard][top].mean(),
            "chance": true[true | hard].mean(),
        }
        rows += [
            (task, f"{text} ({len(rows)})", ranking, share)
            for ranking, share in shares.items()
        ]
    return pd.DataFrame(rows, columns=["task", "image", "ranking", "correct"]).assign(
        data="generated textures"
    )


retrieval = retrieve("an image of {} texture")
results = book.keep(run, "retrieval", accuracy(retrieval, by=["task", "ranking"]))
book.bars(
    results,
    "task",
    "ranking",
    label="R-precision (%)",
    caption="Retrieval against hard negatives. Intervals are over the queries, and chance is exact.",
)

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
tables = []
for _, [birds] in rated:
    ratings, table = (
        book.cub_ratings(list(birds.classes)).to_numpy(),
        book.cub_attributes(),
    )
    order = np.argsort(-ratings / (ratings.sum(0) + 1e-9), axis=1, kind="stable")
    names = book.taxonomy("birds", birds.classes).assign(bird="bird")
    for level, count in product(names, (0, k)):
        prompts = [
            [bird_prompt(name, table.iloc[own[:count]])]
            for name, own in zip(names[level], order, strict=True)
        ]
        scorer = prompt_scorer(encoder, prompts)
        for top in (1, 5, 10):
            keys = {"name": level, "attributes": count, "within": f"top-{top}"}
            tables.append(evaluate(scorer, birds, top).assign(**keys))

by_rank = pd.concat(tables) if tables else pd.DataFrame()
results = book.keep(
    run, "birds", accuracy(by_rank, by=["name", "attributes", "within"])
)
book.table(
    results,
    "Accuracy in percent, with attributes from people's ratings.",
    across="within",
)

# %% [markdown]
# ## Claims
#
# Wu and Maji compare retrieval with a model trained on DTD2. We do not have it, so we compare with
# chance.


# %% tags=["claims"]
def per_image(
    table: pd.DataFrame, side: pd.Series, statistic: str = "mean"
) -> pd.DataFrame:
    """Each image's outcomes on each side of a comparison, as one figure."""
    keys = ["data", "image", "group", side.rename("side")]
    return table.groupby(keys, sort=False)["correct"].agg(statistic).reset_index()


zero_shot = zero_shot.reset_index(drop=True)
model, prompt = zero_shot["model"], zero_shot["prompt"]
is_vit, is_favoured = (
    model.str.startswith("ViT"),
    prompt.str.endswith(("pattern", "object")),
)
gains = gap(retrieval, "CLIP", "chance", by="ranking", within="task").set_index("task")
claims = {
    "transformers": gap(per_image(zero_shot, is_vit), True, False, by="side"),
    "best-prompts": gap(per_image(zero_shot, is_favoured), True, False, by="side"),
    "two-colours": gains.loc[["two colours"]],
    "colour-pattern": gains.loc[["colour + pattern"]],
    "background": gains.loc[["background"]],
    "foreground": gains.loc[["foreground"]],
    "dtd2": "it needs people's descriptions",
}
claims |= dict.fromkeys(
    ["largest-model", "prompt-variance"], "this profile leaves out ViT-L/14"
)
claims |= dict.fromkeys(
    ["common-names", "attributes-rescue", "bird-suffices"], "it needs people's ratings"
)
if "ViT-L/14" in models:
    claims["largest-model"] = gap(
        per_image(zero_shot, model), "ViT-L/14", "ViT-B/16", by="side"
    )
    claims["prompt-variance"] = gap(
        per_image(zero_shot, model, "std"), "ViT-B/32", "ViT-L/14", by="side"
    )
if settings["dtd2"]:
    theirs = listed.query("model == 'ViT-B-32'")
    claims["dtd2"] = gap(theirs, "people's 20", "name", by="phrases")
if rated:
    top5 = by_rank.query("within == 'top-5'")
    claims["common-names"] = gap(
        by_rank.query("within == 'top-1' and attributes == 0"),
        "common",
        "species",
        by="name",
    )
    claims["attributes-rescue"] = gap(
        top5.query("name == 'species'"), k, 0, by="attributes"
    )
    claims["bird-suffices"] = gap(
        top5[top5["attributes"] == k], "bird", "species", by="name"
    )
book.verdicts(run, claims)

# %% [markdown]
# ## What to take away
#
# CLIP knows a good deal about colours and patterns, and much less about which belongs to which.
# Bear that in mind when a selected phrase says "red crown".
#
# In the recorded classroom run:
#
# - The pattern of Wu and Maji's colour tests comes back. CLIP retrieves a texture by its two
#   colours{{ holds("two-colours") }}, and by its background{{ holds("background") }}, but is below
#   chance on the foreground colour{{ holds("foreground") }}.
# - Attributes rescue scientific names{{ holds("attributes-rescue") }}: top-5 accuracy goes from
#   {{ at("birds", "species", 0, "top-5") }}% to {{ at("birds", "species", 10, "top-5") }}%. With
#   "bird" for every name it is {{ at("birds", "bird", 10, "top-5") }}%.
# - People's phrases take ViT-B/32 from {{ at("phrases", "name", "ViT-B-32") }}% to
#   {{ at("phrases", "people's 20", "ViT-B-32") }}% on DTD, but ten classes are too few to settle
#   that claim{{ unsettled("dtd2") }}. Transformers are clearly better than the ResNet only on
#   materials{{ holds("transformers", "fmd:test") }}{{ unsettled("transformers", "dtd:test") }}.
# - The largest model, ViT-L/14, beats ViT-B/16 on all three sets{{ holds("largest-model") }}. Whether
#   the prompt matters less to it is not settled{{ unsettled("prompt-variance") }}.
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
wordings = pd.concat(
    retrieve(t).assign(wording=t.format("QUERY")) for t in ("{}", "a fabric with {}")
)
results = accuracy(wordings.query("ranking == 'CLIP'"), by=["task", "wording"])
book.table(results, "R-precision in percent.", across="wording")

# %% [markdown] tags=["answer"]
# A wording can remind CLIP what kind of picture this is. It cannot teach it which colour belongs to
# which part: if the foreground task stays near or below chance, the fault is not the prompt's.

# %% [markdown]
# **2.** Is one long prompt better than the mean of 20 short ones, as in Equation 2?

# %% tags=["solution"]
forms = {
    "one long": [[listing(own, encoder)] for own in selected],
    "20 short": selected,
}
both = pd.concat(
    evaluate(prompt_scorer(encoder, prompts), test).assign(prompts=form)
    for form, prompts in forms.items()
)
book.table(accuracy(both, by="prompts"))

# %% [markdown] tags=["answer"]
# The words were chosen for their bare cosines, and the mean of short prompts uses exactly those. In
# a long prompt the encoder mixes them in its own way, and gives the first few the most weight.
