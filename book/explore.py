# %% [markdown]
# # Explore
#
# Pick a class or an image from the lists. Everything here was computed when the book was built,
# and works without a kernel or a network. The chapters explain where the words come from.

# %% tags=["parameters"]
profile = "starter"
backbone = "RN50"
k = 5
seed = 0

# %% tags=["setup"]
import attrlens
from attrlens import markup
from attrlens.data.descriptors import descriptors_for
from attrlens.lesson import Lesson
from attrlens.lesson.explorer import View, picker
from attrlens.methods.pursuit import pursuit
from attrlens.methods.selection import top_k

lesson = Lesson("explore", profile, backbone, seed, k=k)
train, [test, *_] = lesson.tasks()[0]
pool = lesson.pool(lesson.settings["pool"], train.names)
ours = lesson.fit(pursuit, train.vectors, train.targets, pool.vectors, k)
sources = {
    "The LLM, from the name": descriptors_for(
        lesson.settings["descriptors"], train.classes
    ),
    "The paper's probe, from images": top_k(lesson.probe(train, pool).weights, k).words(
        pool.words
    ),
    "Our pursuit, from images": ours.words(pool.words),
}

# %% [markdown]
# ## A class, in three sets of words

# %% tags=["hide-input"]
views, shown = {}, []
for number, name in list(enumerate(train.names))[:100]:
    shown.append(train.of_class(number).take(slice(3)))
    tiles = [(markup.thumbnail(path), "") for path in shown[-1].paths]
    views[name] = View(
        tiles,
        [(source, " · ".join(words[number])) for source, words in sources.items()],
    )
markup.figure(
    picker(views, "classes", with_library=True),
    "A class's train images and its words.",
    shown,
)

# %% [markdown]
# ## An image, and where its words look

# %% tags=["hide-input"]
model = attrlens.Classifier.of(ours, pool.words, train.classes, backbone)
views, shown = {}, test.images.take(slice(None, None, max(1, len(test) // 11)))
for number, (path, label) in enumerate(
    zip(shown.paths, shown.labels, strict=True), start=1
):
    why = attrlens.explain(model, path)
    tiles = [(markup.thumbnail(path), "the image")]
    for row in why.table.itertuples() if why.heatmaps is not None else ():
        tiles.append(
            (
                markup.overlay(path, why.heatmaps[row.Index]),
                f"{row.attribute} ({row.share:.0f}%)",
            )
        )
    verdict = f"{model.names[why.predicted]}, ahead of {model.names[why.runner_up]}"
    views[f"{number}. {shown.names[label]}"] = View(
        tiles, [("Pursuit's words say", verdict)]
    )
caption = "A test image, and each word of the winning class with its share. Yellow is strongest."
markup.figure(picker(views, "images", with_library=False), caption, [shown])
