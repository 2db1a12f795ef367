# %% [markdown]
# # 9. Where the words look
#
# **Can a class's attributes find it in a picture, with no name in the query?**
#
# After this chapter you can:
#
# - get a heatmap for any text from one forward pass;
# - score heatmaps with the pointing game, against baselines that are hard to beat;
# - describe a region in words.
#
# It reproduces Figure 7 of Gare et al., and turns its two pictures into a measurement.
#
# **Run time** on two cores: about 15 seconds (classroom: 1 minute), and a few seconds once cached.
#
# **Parameters:** `k` is the number of words in a query. The paper's `backbone` is RN50x64.

# %% tags=["parameters"]
profile = "starter"
backbone = "RN50"
k = 5
seed = 0

# %% tags=["setup"]
import numpy as np
import pandas as pd
import torch
from PIL import Image, ImageOps

import attrlens
from attrlens import Examples, accuracy, book, gap

# %%
run = book.start("09-localization", profile, backbone, seed, k=k)
encoder, settings, tasks = run.encoder, run.settings, []
for sources in settings["boxes"]:
    train, test = (attrlens.load_examples(source, encoder) for source in sources)
    tasks.append((train.only(test.classes), [test.only(train.classes)]))
book.describe(run, tasks)

# %% [markdown]
# ## One embedding per patch
#
# CLIP's ResNet ends in a grid of feature vectors $f_{xy}$, and an attention layer that pools them
# into one. Skip the pooling, but keep that layer's value and output projections, and every cell
# lands in the same space as the texts:
#
# $$p_{xy} = W_o\, (W_v f_{xy} + b_v) + b_o, \qquad
# \text{heat}_c(x, y) = \frac{1}{k} \sum_{j \in A_c} \cos(p_{xy}, t_j)$$
#
# We squeeze the whole picture, uncropped, to 448 pixels, which gives the paper's 14 × 14 grid. (For
# a ViT we do the same with its last attention layer.) `encoder.patches` computes the grid once.
# After that, the heatmap of any query is one product.

# %%
path = tasks[0][1][0].table["path"][0]
grid = encoder.patches([path])[0]  # 14 x 14 x dimensions
heat = grid @ encoder.texts(["an animal"])[0].cpu()
book.cards(
    [("an animal", [path, book.overlay(path, heat)], {})],
    "A picture, and a heatmap. Yellow is hot.",
    [tasks[0][1][0].take([0])],
)

# %% [markdown]
# ## Select words from boxes
#
# A scene holds several objects, so we crop each train box and let the mean selector choose from the
# crops. We keep the classes that have boxes in both splits. The queries for a class are its
# words, its name, and as a control its best random strings.
#
# Some cells respond to *every* text, and they can outshine the object. Subtracting the pool's average
# word from a query, or *centring* it, leaves what is particular to it. CLIP Surgery (Li et al. 2023)
# removes such shared features for the same reason. The paper does not, so we try both.


# %%
CORNERS = ["x0", "y0", "x1", "y1"]  # as shares of the width and the height


def crops(boxes: Examples) -> list[Image.Image]:
    """The central square of each box."""
    found = []
    for path, box in zip(
        boxes.table["path"], boxes.table[CORNERS].to_numpy(), strict=True
    ):
        picture = book.picture(path, side=1024)
        found.append(
            ImageOps.fit(picture.crop(tuple(box * (picture.size * 2))), (224, 224))
        )
    return found


queries, words = {}, {}  # by test set
for train, [test] in tasks:
    X, pool = (
        encoder.images(crops(train)),
        attrlens.embed_pool(settings["pool"], encoder, train.names),
    )
    pools = {("selected words", seed): pool}
    for draw in run.seeds:
        strings = attrlens.random_strings(len(pool), draw)
        pools["random strings", draw] = attrlens.embed_pool(strings, encoder)

    names = attrlens.prompt_scorer(encoder, attrlens.templated(train.names, "{}"))
    queries[test.name] = {("class name", seed): names.matrix.cpu()}
    for (name, draw), own in pools.items():
        fitted = attrlens.MeanSelector(own, k).fit(X, train.y)
        words.setdefault(test.name, fitted.words_)
        queries[test.name][name, draw] = fitted.coef_.cpu()
        queries[test.name][f"{name}, centred", draw] = (
            fitted.coef_ - own.vectors.mean(0)
        ).cpu()

    print(f"{train.names[0]}: {', '.join(words[test.name][0])}")

# %% [markdown]
# ## The pointing game
#
# For each class in each test image, take the hottest cell. It is a hit if it lies in one of that
# class's boxes. Two baselines need no model. A random cell shows what chance is. **The centre**
# is much harder to beat, because photographers put their subject there.


# %%
def inside(points: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """For each point (x, y), whether it lies in any of the boxes."""
    points = points[:, None]
    return ((boxes[:, :2] <= points) & (points <= boxes[:, 2:])).all(2).any(1)


CELLS = np.array([(x + 0.5, y + 0.5) for y in range(14) for x in range(14)]) / 14


def play(test: Examples, blur: int = 1) -> pd.DataFrame:
    """The outcomes of the game: a row for each class in each image, and each query."""
    rows, paths = [], test.table["path"].unique().tolist()
    grids = dict(zip(paths, encoder.patches(paths), strict=True))
    for (path, label), own in test.table.groupby(["path", "label"]):
        boxes, number = own[CORNERS].to_numpy(), list(test.classes).index(label)
        hits = inside(CELLS, boxes)
        marks = {
            ("the centre", seed): inside(np.array([[0.5, 0.5]]), boxes)[0],
            ("a random cell", seed): hits.mean(),
        }
        for key, matrix in queries[test.name].items():
            heat = (grids[path] @ matrix[number])[None]
            heat = torch.nn.functional.avg_pool2d(
                heat, blur, 1, blur // 2, count_include_pad=False
            )
            marks[key] = hits[heat.argmax()]
        where = {"data": test.name, "image": f"{path}: {label}", "group": path}
        rows += [
            where | {"query": query, "draw": draw, "correct": float(mark)}
            for (query, draw), mark in marks.items()
        ]
    return pd.DataFrame(rows)


outcomes = pd.concat(play(test) for _, [test] in tasks)
results = book.keep(run, "pointing", accuracy(outcomes, by="query"))
book.bars(
    results,
    "query",
    label="pointing accuracy (%)",
    caption="How often the hottest cell lies on the object, with 95% intervals.",
)

# %%
book.table(results, "Pointing accuracy in percent.", across="data")

# %% [markdown]
# ## Look at the maps
#
# These are the first test images that hold two classes, not a pick of the best.

# %%
train, [test] = tasks[0]
crowded = test.table["path"][
    test.table.groupby("path")["label"].transform("nunique") == 2
]
shown = test.take(test.table["path"].isin(crowded.unique()[:3]))
cards = []
for (path, label), own in shown.table.groupby(["path", "label"]):
    grid, number = encoder.patches([path])[0], list(test.classes).index(label)
    pictures = [path]
    for query in ("selected words", "selected words, centred"):
        heat = grid @ queries[test.name][query, seed][number]
        pictures.append(book.overlay(path, heat, own[CORNERS].to_numpy()))
    cards.append((test.names[number], pictures, {"words": words[test.name][number]}))
book.cards(
    cards,
    "The image, its words' heatmap, and the centred one. Yellow is hot, and white marks the true box.",
    [shown],
)

# %% [markdown]
# ## Words for a region
#
# The same grid answers the opposite question. Average the cells in a box, subtract the average
# cell of all images, and ask which words point that way.

# %%
pool = attrlens.embed_pool(settings["pool"], encoder, train.names)
usual_cell = encoder.patches(test.table["path"].unique().tolist()).mean((0, 1, 2))
boxes, cards = shown.take(range(min(6, len(shown)))), []
for crop, (_, row) in zip(crops(boxes), boxes.table.iterrows(), strict=True):
    cells = encoder.patches([row["path"]])[0].flatten(0, 1)
    region = cells[
        inside(
            CELLS, row[CORNERS].to_numpy(float)[None] + np.array([-1, -1, 1, 1]) / 28
        )
    ]
    best = (pool.vectors.cpu() @ (region.mean(0) - usual_cell)).topk(k).indices
    cards.append((row["label"], [crop], {"": [pool.words[j] for j in best]}))
book.cards(
    cards, "Each box in words, read off the whole image's grid.", [boxes], width=12
)

# %% [markdown]
# ## Claims

# %% tags=["claims"]
claims = {
    "localizes": gap(outcomes, "selected words", "a random cell", by="query"),
    "beats-centre": gap(outcomes, "selected words", "the centre", by="query"),
    "matches-name": gap(outcomes, "selected words", "class name", by="query"),
    "centring": gap(outcomes, "selected words, centred", "selected words", by="query"),
}
book.verdicts(run, claims)

# %% [markdown]
# ## What to take away
#
# Two good heatmaps are not a result. Measure all of them, and compare with a baseline that
# ignores the image.
#
# In the recorded classroom run:
#
# - On cluttered scenes, we could not tell the words' heatmaps from a random
#   point{{ unsettled("localizes", "coco-boxes:test") }}:
#   {{ at("pointing", "coco-boxes:test", "selected words") }}% against
#   {{ at("pointing", "coco-boxes:test", "a random cell") }}%. They do find
#   birds{{ holds("localizes", "bird-boxes:test") }}.
# - On both sets, they lose to always pointing at the centre{{ fails("beats-centre") }}.
# - Centring the query helps{{ holds("centring") }}, to
#   {{ at("pointing", "coco-boxes:test", "selected words, centred") }}% on the scenes. But centred
#   random strings find {{ at("pointing", "bird-boxes:test", "random strings, centred") }}% of the
#   birds, so a good heatmap does not show that its word is true.
#
# **Limits.** The pointing game checks one cell, not the shape of a map. The paper's RN50x64 was not
# run. The starter's scenes are
# generated, and far cleaner than photographs. Some COCO classes have a single train box. A phrase
# such as "holding racket" may point at the object that it mentions, which is a name by other means.
#
# ## Exercises
#
# **1.** Write your own queries, and look at their heatmaps on the first image.

# %% tags=["solution"]
texts, path = ["background", "an eye", "something red"], shown.table["path"][0]
centred = (encoder.texts(texts) - pool.vectors.mean(0)).cpu()
grid = encoder.patches([path])[0]
cards = [
    (text, [book.overlay(path, grid @ query)], {})
    for text, query in zip(texts, centred, strict=True)
]
book.cards(cards, "Three free queries.", [shown.take([0])], width=7)

# %% [markdown] tags=["answer"]
# Each map is scaled from its own lowest value to its own highest, so it has a hot spot even when
# the thing is absent. A heatmap can say *where*, but never *whether*.

# %% [markdown]
# **2.** The peak is one cell, and one cell can be a fluke. Blur each map over 3 × 3 cells, and play
# again.

# %% tags=["solution"]
games = pd.concat(play(test, blur).assign(blur=blur) for blur in (1, 3))
book.table(accuracy(games, by=["query", "blur"]), across="blur")

# %% [markdown] tags=["answer"]
# An object covers several cells that are all warm, while a fluke is one hot cell among cold ones.
# Blurring favours the first. It cannot help a query whose hottest *region* is the background.
