# %% [markdown]
# # 7. Fruit of another colour
#
# **Is a purple lemon still a lemon to CLIP? And if not, can we fix it by editing a word?**
#
# After this chapter you can:
#
# - isolate one cause of a failure with a controlled change to the images;
# - measure where the wrong predictions go;
# - edit a classifier made of words, and measure the edit against a sham.
#
# It reproduces Table 6, Figures 5 and 6, and Appendix C of Gare et al.
#
# **Run time** on two cores: about 20 seconds (classroom: 2 minutes), and a few seconds once cached.
#
# **Parameters:** `k` is the number of words per class.

# %% tags=["parameters"]
profile = "starter"
backbone = "RN50"
k = 5
seed = 0

# %% tags=["setup"]
from dataclasses import replace

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

import attrlens
from attrlens import Classifier, accuracy, book, evaluate, gap

# %%
run = book.start("07-fruit", profile, backbone, seed, k=k)
encoder, settings = run.encoder, run.settings
colours = book.usual_colours()  # by name: its colour, and the nearest of our six hues
[(train, [test])] = book.tasks(run)
known = [label for label, name in train.classes.items() if name in colours.index]
train, test = train.only(known), test.only(known)
book.describe(run, [(train, [test])])

# %% [markdown]
# We compare zero-shot CLIP with the paper's classifier: the class name, followed by words that a
# probe selected on fruit of the usual colour.

# %%
pool = attrlens.embed_pool(settings["pool"], encoder, train.names)
probe = attrlens.ProbeSelector(pool, k, steps=settings["probe_steps"], seed=seed)
selected = book.fit(probe, train).words_
prompts = attrlens.with_names(train.names, selected)
scorers = {
    "zero-shot": attrlens.prompt_scorer(encoder, attrlens.templated(train.names, "{}")),
    "name + words": attrlens.prompt_scorer(encoder, prompts),
}
book.gallery(
    train,
    {"words": selected},
    "Train images, and the words that the paper's method selects.",
    count=4,
)

# %% [markdown]
# ## Real colour variants
#
# The paper crawled the web for odd-coloured fruit, and did not publish the result. We use real
# varieties, such as green apples and yellow peppers. Which of them count as unusual is
# model-labelled. Only a few classes have both kinds, so we compare those, class by class.

# %%
tables = []
for sources in settings["variants"]:
    sides = [attrlens.load_examples(source, encoder) for source in sources]
    in_both = set(sides[0].classes) & set(sides[1].classes) & set(train.classes)
    for colour, side in zip(("usual", "unusual"), sides, strict=True):
        side = attrlens.load_examples(side.only(in_both), encoder, train=train)
        for method, scorer in scorers.items():
            tables.append(
                evaluate(scorer, side).assign(
                    data=sources[1], method=method, colour=colour
                )
            )

real = pd.concat(tables)
book.gallery(side, {}, "Varieties of an unusual colour.")

# %%
results = book.keep(run, "variants", accuracy(real, by=["label", "method", "colour"]))
book.table(results, "Top-1 accuracy in percent, on few images.", across="colour")

# %% [markdown]
# ## Change the colour and nothing else
#
# A green apple differs from a red one in more than colour: it is another photograph. For a clean
# experiment we repaint the test images. Every pixel keeps its saturation and its brightness, and
# takes one hue.


# %%
HUES = {"red": 0, "orange": 28, "yellow": 52, "green": 110, "blue": 220, "purple": 280}


def paint(picture: Image.Image, degrees: int) -> Image.Image:
    _, saturation, value = picture.convert("HSV").split()
    hue = Image.new("L", picture.size, round(degrees * 255 / 360))
    return Image.merge("HSV", (hue, saturation, value)).convert("RGB")


squares = [ImageOps.fit(book.picture(path), (224, 224)) for path in test.table["path"]]
repainted = {
    colour: replace(
        test, X=encoder.images([paint(square, degrees) for square in squares])
    )
    for colour, degrees in HUES.items()
}
painted = pd.concat(
    evaluate(scorer, version).assign(method=method, hue=colour)
    for method, scorer in scorers.items()
    for colour, version in repainted.items()
)

# %%
row = test.table["label"].tolist().index("lemon")
guesses = painted.query("method == 'zero-shot'")
cards = [
    (guess.hue, [paint(squares[row], HUES[guess.hue])], {"": guess.predicted})
    for guess in guesses[guesses["image"] == test.table["path"][row]].itertuples()
]
book.cards(
    cards,
    "One image in six paints, and zero-shot CLIP's guesses.",
    [test.take([row])],
    width=5.5,
)

# %% [markdown]
# Repainting also makes an image look artificial. To allow for that, we compare painting a class its
# *usual* hue with painting it any other. The usual colours are model-labelled, and brown counts as
# orange.

# %%
usual = {label: colours.at[name, "hue"] for label, name in train.classes.items()}
is_own = painted["hue"] == painted["label"].map(usual)
painted["paint"] = np.where(is_own, "its usual hue", "another hue")
keys = ["data", "image", "group", "method", "paint"]
outcomes = pd.concat(
    [
        *(
            evaluate(s, test).assign(method=m, paint="original")
            for m, s in scorers.items()
        ),
        painted.groupby(keys, as_index=False)["correct"].mean(),
    ]
)
results = book.keep(run, "repainted", accuracy(outcomes, by=["method", "paint"]))
book.bars(
    results,
    "paint",
    "method",
    caption="Accuracy on the same images as they are, painted their class's usual hue, and painted others.",
)

# %%
book.published("table6", "Table 6: 37 classes, and variants crawled from the web.")

# %% [markdown]
# ## Where do the predictions go?
#
# If CLIP latches on to colour, a fruit painted yellow should be taken for a class that is usually
# yellow. For each paint we list the classes that gain the most wrong guesses.

# %%
wrong = guesses[guesses["predicted"] != guesses["label"]]
rows = []
for colour in HUES:
    counts = wrong.loc[wrong["hue"] == colour, "predicted"].value_counts().head(3)
    taken = [
        f"{train.classes[label]} ({usual[label]}) {n}" for label, n in counts.items()
    ]
    rows.append({"paint": colour, "taken for (usual hue), images": ", ".join(taken)})
book.table(
    book.keep(run, "drift", pd.DataFrame(rows)),
    "Zero-shot CLIP's most frequent mistakes under each paint.",
)

# %% [markdown]
# As one number: how often is an image taken for a class of hue $h$ when it is painted $h$, less
# how often under the other paints? We average over the hues that are not its own.

# %%
tables = []
for h in sorted(set(usual.values())):
    others = guesses[guesses["label"].map(usual) != h]
    taken = others["predicted"].map(usual) == h
    tables.append(others.assign(correct=taken, painted_so=others["hue"] == h))

keys = ["data", "image", "group", "painted_so"]
pull = pd.concat(tables).groupby(keys, as_index=False)["correct"].mean()
drift = gap(pull, True, False, by="painted_so").assign(data="produce:repainted")
book.table(drift, "The pull of the paint, in points.")

# %% [markdown]
# ## Edit the classifier
#
# A classifier made of words can be edited by hand. So that every class has a colour to edit, we
# give half of its weight to one prompt with its usual colour, such as "yellow lemon". The other half
# goes to its name with the selected words, as before.

# %%
colour_word = {
    label: f"{colours.at[name, 'colour']} {name}"
    for label, name in train.classes.items()
}
classes = {
    label: {
        "bias": 0.0,
        "attributes": {colour_word[label]: 0.5} | dict.fromkeys(own, 0.5 / k),
    }
    for label, own in zip(train.classes, prompts, strict=True)
}
model = Classifier(encoder.backbone, classes).centred_on(train.X.mean(0))

purple = model.swap("lemon", "yellow lemon", "purple lemon")
book.table(
    purple.table().query("label == 'lemon'")[["attribute", "weight"]], "After a swap."
)

# %% [markdown]
# Now we edit one class at a time, in four ways. The last is a sham: a swap to a colour that is
# wrong. Every edit also moves the class's bias, so that its score on the average train image stays
# as it was.
#
# An edit should win back the class's purple images. But it may do so by claiming *everything*
# purple, and it may lose the class's ordinary images. We count all three.

# %%
tables = []
for label in (label for label in train.classes if usual[label] != "purple"):
    old, name = colour_word[label], train.classes[label]
    edits = {
        "no edit": model,
        "delete the colour": model.delete(label, old),
        "halve the colour": model.reweight(label, old, 0.25),
        "swap for purple": model.swap(label, old, f"purple {name}"),
        "swap for gray (sham)": model.swap(label, old, f"gray {name}"),
    }
    for edit, edited in edits.items():
        for look, images in {"purple": repainted["purple"], "original": test}.items():
            found = evaluate(edited.scorer(encoder), images)
            whose = np.where(found["label"] == label, "own, ", "others', ")
            tables.append(
                found.assign(
                    correct=found["predicted"] == label,
                    edit=edit,
                    images=np.char.add(whose, look),
                )
            )

keys = ["data", "image", "group", "edit", "images"]
effects = pd.concat(tables).query('images != "others\', original"')
effects = effects.groupby(keys, as_index=False, sort=False)["correct"].mean()
results = book.keep(run, "edits", accuracy(effects, by=["edit", "images"]))
book.table(
    results,
    "The percentage of images given to the edited class. For others' images it should stay low.",
    across="images",
)

# %% [markdown]
# ## Claims
#
# The real variants are other images than the usual ones, in another mix of classes. So we take the
# drop in each class, and then its mean over the classes.

# %% tags=["claims"]
plain, worded = (outcomes[outcomes["method"] == method] for method in scorers)
by_class = real.query("method == 'zero-shot'").pivot_table(
    "correct", ["data", "label"], "colour"
)
drops = by_class.eval("drop = 100 * (usual - unusual)").reset_index()
help_by_paint = gap(outcomes, "name + words", "zero-shot", by="method", within="paint")
own = effects.assign(case=effects["edit"] + ": " + effects["images"])
swapped = "swap for purple: own, purple"
on_paint = {
    "colour-hurts": gap(plain, "its usual hue", "another hue", by="paint"),
    "words-help-fruit": help_by_paint.query("paint == 'another hue'"),
    "not-repaired": gap(worded, "original", "another hue", by="paint"),
    "drift": drift,
    "edit-helps": gap(own, swapped, "no edit: own, purple", by="case"),
    "edit-falls-short": gap(own, "no edit: own, original", swapped, by="case"),
}
claims = {
    claim: rows.assign(data="produce:repainted") for claim, rows in on_paint.items()
}
claims["colour-hurts"] = pd.concat(
    [claims["colour-hurts"], attrlens.average(drops, "drop")]
)
claims["words-help-fruit"] = pd.concat(
    [
        help_by_paint.query("paint == 'original'"),
        claims["words-help-fruit"],
        gap(
            real.query("colour == 'unusual'"), "name + words", "zero-shot", by="method"
        ),
    ]
)
book.verdicts(run, claims)

# %% [markdown]
# ## What to take away
#
# Colour is one of CLIP's main cues, and a controlled change shows that far more sharply than a
# few real variants can.
#
# In the recorded classroom run:
#
# - Another hue costs zero-shot CLIP most of its
#   accuracy{{ holds("colour-hurts", "produce:repainted") }}:
#   {{ at("repainted", "zero-shot", "another hue") }}%, against
#   {{ at("repainted", "zero-shot", "its usual hue") }}% for the same paint in the usual hue.
#   Predictions drift to classes of the new colour{{ holds("drift") }}. The real varieties are too
#   few to settle this{{ unsettled("colour-hurts", "produce:variant") }}.
# - Selected words help the name{{ holds("words-help-fruit", "produce:test") }}, but do not repair
#   the drop{{ holds("not-repaired") }}.
# - Swapping the colour word does help{{ holds("edit-helps") }}: a class's purple images go from
#   {{ at("edits", "no edit", "own, purple") }}% to
#   {{ at("edits", "swap for purple", "own, purple") }}%, and to
#   {{ at("edits", "swap for gray (sham)", "own, purple") }}% with a sham swap. It costs accuracy on
#   the originals, and does not close the gap{{ holds("edit-falls-short") }}.
#
# **Limits.** The classroom's fruit is photographed in shops, often in heaps, and is harder than the
# paper's. Repainting colours the background too, and leaves white and grey things as they were.
# The real variants are so few that only a large effect could show.
#
# ## Exercises
#
# **1.** Tell zero-shot CLIP the truth: classify the purple images with "purple NAME".

# %% tags=["solution"]
tables = []
for template in ("{}", "purple {}"):
    scorer = attrlens.prompt_scorer(encoder, attrlens.templated(train.names, template))
    tables.append(
        evaluate(scorer, repainted["purple"]).assign(prompt=template.format("NAME"))
    )
book.table(accuracy(pd.concat(tables), by="prompt"))

# %% [markdown] tags=["answer"]
# When every prompt says "purple", colour no longer favours the classes that are usually purple, and
# shape and texture must decide. This needs the colour in advance, which a classifier seldom has.

# %% [markdown]
# **2.** Which classes survive repainting best, and which worst? What do the survivors have besides
# colour?

# %% tags=["solution"]
ranking = guesses.groupby("label")["correct"].mean().sort_values().index
print("best:", ", ".join(ranking[:-5:-1]), "\nworst:", ", ".join(ranking[:4]))

# %% [markdown] tags=["answer"]
# Look for a shape or a surface that no other class has. Smooth round fruit differ in little but
# their colour, so a person would not know them repainted either.
