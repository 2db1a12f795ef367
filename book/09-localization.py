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
from torch import Tensor
from torch.nn.functional import avg_pool2d

from attrlens import markup
from attrlens.data.derived import crops
from attrlens.data.manifests import CORNERS
from attrlens.data.pools import random_strings
from attrlens.data.sources import load_images
from attrlens.encoder._fast.resnet import FastResNet
from attrlens.lesson import Lesson, plots
from attrlens.methods.localization import heatmaps, in_boxes, peak, region
from attrlens.methods.selection import mean_weights, top_k
from attrlens.prompts import prompt_scorer, templated
from attrlens.task import Examples, load_train
from attrlens.trials import Trials

# %%
lesson = Lesson("09-localization", profile, backbone, seed, k=k)
encoder, settings = lesson.encoder, lesson.settings
lesson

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
# a ViT we do the same with its last attention layer.) The grid is computed once. After that, any
# number of queries is one product.

# %%
lesson.source(FastResNet.patches, heatmaps)

# %% [markdown]
# ## Select words from boxes
#
# A scene holds several objects, so we crop each train box and let the mean selector choose from the
# crops. We keep the classes that have boxes in both splits. The queries for a class are its
# words, its name, and as a control its best random strings.
#
# We add one of our own. Some cells respond to *every* text, and they can outshine the object.
# Subtracting the pool's average word from a query, or *centring* it, leaves what is particular to it.


# %%
def queries_for(train: Examples) -> tuple[dict[str, Tensor], list[list[str]]]:
    pool = lesson.pool(settings["pool"], train.names)
    control = lesson.pool(random_strings(len(pool.words), seed))
    queries, chosen = {}, {}
    for name, own in {"selected words": pool, "random strings": control}.items():
        chosen[name] = top_k(mean_weights(train.vectors, train.targets, own.vectors), k)
        matrix = chosen[name].scorer(own.vectors).matrix
        queries |= {f"{name}, centred": matrix - own.vectors.mean(0), name: matrix}
    queries["class name"] = prompt_scorer(encoder, templated(train.names, "{}")).matrix
    return queries, chosen["selected words"].words(pool.words)


# %% [markdown]
# ## The pointing game
#
# For each class in each test image, take the hottest cell. It is a hit if it lies in one of that
# class's boxes. Two baselines need no model. A random cell shows what chance is. **The centre**
# is much harder to beat, because photographers put their subject there.

# %%
cells = [((x + 0.5) / 14, (y + 0.5) / 14) for x in range(14) for y in range(14)]


def play(maps: dict[str, Tensor], number: int, boxes: np.ndarray) -> dict[str, float]:
    marks = {query: in_boxes(peak(heat[number]), boxes) for query, heat in maps.items()}
    marks["the centre"] = in_boxes((0.5, 0.5), boxes)
    marks["a random cell"] = np.mean([in_boxes(cell, boxes) for cell in cells])
    return marks


# %%
trials, scenes = Trials(), []
for train_name, test_name in settings["boxes"]:
    train, test = (
        load_train(crops(load_images(train_name)), encoder),
        load_images(test_name),
    )
    train, test = train.only(test.names), test.only(train.classes)
    lesson.note_data(test_name, test.paths)
    (queries, words), paths = queries_for(train), test.files
    patches, rounds = dict(zip(paths, encoder.patches(paths), strict=True)), []
    for (path, label), rows in test.table.groupby(["path", "label"]):
        maps = {
            query: heatmaps(patches[path][None], matrix)[0]
            for query, matrix in queries.items()
        }
        rounds.append(
            play(maps, list(train.classes).index(label), rows[CORNERS].to_numpy())
        )
    for query in rounds[0]:
        trials.add_hits([marks[query] for marks in rounds], data=test_name, query=query)
    scenes.append((train, test, patches, queries, words))

# %%
plots.captioned(
    plots.bars(
        lesson.keep("pointing", trials.table()),
        y="query",
        label="pointing accuracy (%)",
    ),
    "How often the hottest cell lies on the object, with 95% intervals.",
    alt="Bars of pointing accuracy for five queries and two baselines.",
)

# %% [markdown]
# ## Look at the maps
#
# These are the first test images that hold two classes, not a pick of the best.

# %%
train, test, patches, queries, words = scenes[0]
crowded = test.table.groupby("path")["label"].transform("nunique") == 2
shown = test.take(
    test.table["path"].isin(test.table["path"][crowded].unique()[:3]).to_numpy()
)
cards = []
for (path, label), rows in shown.table.groupby(["path", "label"]):
    number = list(train.classes).index(label)
    maps = [
        heatmaps(patches[path][None], queries[q])[0, number]
        for q in ("selected words", "selected words, centred")
    ]
    pictures = [
        markup.thumbnail(path),
        *(markup.overlay(path, m, boxes=rows[CORNERS].to_numpy()) for m in maps),
    ]
    cards.append(markup.card(train.names[number], pictures, [("words", words[number])]))
caption = "The image, its words' heatmap, and the centred one. Yellow is hot, and white marks the true box."
markup.figure(markup.cards(cards), caption, [shown])

# %% [markdown]
# ## Words for a region
#
# The same grid answers the opposite question. Average the cells in a box, subtract the average
# cell of all images, and ask which words point that way.

# %%
pool = lesson.pool(settings["pool"], train.names)
average = sum(grid.mean((0, 1)) for grid in patches.values()) / len(patches)
boxes, cards = shown.take(slice(6)), []
for crop, (_, row) in zip(crops(boxes).paths, boxes.table.iterrows(), strict=True):
    direction = region(patches[row["path"]], row[CORNERS].to_numpy(float)) - average
    best = (pool.vectors.cpu() @ direction).topk(k).indices
    cards.append(
        markup.card(
            row["label"],
            [markup.thumbnail(crop)],
            [("", [pool.words[j] for j in best])],
        )
    )
markup.figure(
    markup.cards(cards, 12),
    "Each box in words, read off the whole image's grid.",
    [boxes],
)

# %% [markdown]
# ## Claims

# %% tags=["claims"]
claims = lesson.claims
for _, name in settings["boxes"]:
    ours = trials(data=name, query="selected words")
    claims.test(
        "centring", name, trials(data=name, query="selected words, centred") - ours
    )
    claims.test("localizes", name, ours - trials(data=name, query="a random cell"))
    claims.test("beats-centre", name, ours - trials(data=name, query="the centre"))
    claims.test(
        "matches-name", name, ours - trials(data=name, query="class name"), above=-5
    )
lesson.verdicts()

# %% [markdown]
# ## What to take away
#
# Two good heatmaps are not a result. Measure all of them, and compare with a baseline that
# ignores the image.
#
# In the recorded classroom run:
#
# - The paper's query finds birds more often than chance. On COCO, where scenes are crowded, it
#   does no better than a random cell.
# - On both sets it loses to always pointing at the centre.
# - Centring the query gains about 25 points on both, and brings it level with the centre. But
#   centred random strings also find most birds: there, any query that marks the foreground will
#   do.
#
# **Limits.** The pointing game checks one cell, not the shape of a map. The starter's scenes are
# generated, and far cleaner than photographs. Some COCO classes have a single train box. A phrase
# such as "holding racket" may point at the object that it mentions, which is a name by other means.
#
# ## Exercises
#
# **1.** Write your own queries, and look at their heatmaps on the first image.

# %% tags=["solution"]
texts, path = ["background", "an eye", "something red"], shown.paths[0]
maps = heatmaps(patches[path][None], encoder.texts(texts) - pool.vectors.mean(0))[0]
cards = [
    markup.card(text, [markup.overlay(path, heat)])
    for text, heat in zip(texts, maps, strict=True)
]
markup.figure(markup.cards(cards, 7), "Three free queries.", [shown.take([0])])

# %% [markdown]
# **2.** The peak is one cell, and one cell can be a fluke. Blur each map over 3 × 3 cells, and play
# again.

# %% tags=["solution"]
marks = []
for (path, label), rows in test.table.groupby(["path", "label"]):
    maps = heatmaps(patches[path][None], queries["selected words"])
    blurred = avg_pool2d(maps, 3, stride=1, padding=1, count_include_pad=False)
    heat = blurred[0, list(train.classes).index(label)]
    marks.append(in_boxes(peak(heat), rows[CORNERS].to_numpy()))
before = trials(data=test.name, query="selected words").estimate().value
print(f"pointing accuracy: {before:.1f} -> {100 * np.mean(marks):.1f}")
