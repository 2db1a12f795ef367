# %% [markdown]
# # Explore
#
# Everything here was computed when the book was built,
# and works without a kernel or a network. The chapters explain where the words come from.

# %% tags=["parameters"]
profile = "starter"
backbone = "RN50"
k = 5
seed = 0

# %% tags=["setup"]
import numpy as np

import attrlens
from attrlens import book

run = book.start("explore", profile, backbone, seed, k=k)
settings, (train, [test, *_]) = run.settings, book.tasks(run)[0]
large = attrlens.embed_pool(settings["pool"], run.encoder, train.names)
probe = attrlens.ProbeSelector(large, k, steps=settings["probe_steps"], seed=seed)
model = attrlens.select(train, k=k, backbone=backbone)
sources = {
    "The LLM, from the name": book.descriptors_for(
        settings["descriptors"], train.classes
    ),
    "The paper's probe, from images": book.fit(probe, train).words_,
    "Our pursuit, from images": [
        list(entry["attributes"]) for entry in model.classes.values()
    ],
}

# %% [markdown]
# ## A class, in three sets of words

# %% tags=["hide-input"]
book.gallery(train, sources, "A class's train images and its words.", count=12)

# %% [markdown]
# ## An image, and where its words look

# %% tags=["hide-input"]
shown = test.take(np.linspace(0, len(test) - 1, 4, dtype=int))
cards = [
    card
    for path in shown.table["path"]
    for card in attrlens.explain(model, path).cards()
]
book.cards(
    cards,
    "Test images, and each word of the winning class. Yellow is strongest.",
    [shown],
    width=6.5,
)
