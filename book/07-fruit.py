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
# **Run time** on two cores: about 20 seconds (classroom: 1 minute), and a few seconds once cached.
#
# **Parameters:** `k` is the number of words per class.

# %% tags=["parameters"]
profile = "starter"
backbone = "RN50"
k = 5
seed = 0

# %% tags=["setup"]
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from attrlens import Classifier, markup
from attrlens.data.derived import HUES, painted, usual_colours
from attrlens.lesson import Lesson, plots
from attrlens.methods.intervals import Outcome
from attrlens.methods.scoring import Scorer
from attrlens.methods.selection import top_k
from attrlens.prompts import prompt_scorer, templated, with_names
from attrlens.trials import Trials

# %%
lesson = Lesson("07-fruit", profile, backbone, seed, k=k)
encoder, settings = lesson.encoder, lesson.settings
[(train, [test])] = lesson.tasks()
colours = usual_colours()
known = [label for label, name in train.classes.items() if name in colours.index]
train, test = train.only(known), test.only(known)
pool = lesson.pool(settings["pool"], train.names)
lesson

# %% [markdown]
# We compare zero-shot CLIP with the paper's classifier: the class name, followed by words that a
# probe selected on fruit of the usual colour.

# %%
selected = top_k(lesson.probe(train, pool).weights, k).words(pool.words)
scorers = {
    "zero-shot": prompt_scorer(encoder, templated(train.names, "{}")),
    "name + words": prompt_scorer(encoder, with_names(train.names, selected)),
}

# %% [markdown]
# ## Real colour variants
#
# The paper crawled the web for odd-coloured fruit, and did not publish the result. We use real
# varieties, such as green apples and yellow peppers. Which of them count as unusual is
# model-labelled. Only a few classes have both kinds, so we compare those, class by class.

# %%
real, pairs = Trials(), []
for sources in settings["variants"]:
    sides = [lesson.known(source, train) for source in sources]
    shared = np.intersect1d(*(side.targets for side in sides))
    pairs.append([side.take(np.isin(side.targets, shared)) for side in sides])
    for colour, side in zip(("usual", "unusual"), pairs[-1], strict=True):
        for number in shared:
            for method, scorer in scorers.items():
                hits = side.take(side.targets == number).hits(scorer)
                real.add_hits(
                    hits,
                    data=sources[1],
                    fruit=train.names[number],
                    method=method,
                    colour=colour,
                )
lesson.gallery(
    pairs[0][1],
    {"words": selected},
    "Variants, and the words from their class's usual colour.",
)

# %%
lesson.table(
    "variants",
    real.table(),
    "Top-1 accuracy in percent, on few images.",
    across="colour",
)

# %% [markdown]
# ## Change the colour and nothing else
#
# A green apple differs from a red one in more than colour: it is another photograph. For a clean
# experiment we repaint the test images. Every pixel keeps its saturation and its brightness, and
# takes one hue.

# %%
repainted = {}
for colour in HUES:
    images = painted(test.images, colour)
    repainted[colour] = replace(
        test, images=images, vectors=encoder.images(images.paths)
    )

labels, lemon = list(train.classes), list(train.classes).index("lemon")
row = int((test.targets == lemon).nonzero()[0])
cards = []
for colour, version in {"original": test, **repainted}.items():
    guess = train.names[scorers["zero-shot"](version.vectors[[row]]).argmax()]
    cards.append(
        markup.card(
            colour, [markup.thumbnail(version.images.paths[row])], [("", guess)]
        )
    )
markup.figure(
    markup.cards(cards, 5.5),
    "One lemon, and zero-shot CLIP's guesses.",
    [test.images.take([row])],
)

# %% [markdown]
# Repainting also makes an image look artificial. To allow for that, we compare painting a class its
# *usual* hue with painting it any other. The usual colours are model-labelled, and brown counts as
# orange.

# %%
usual = colours.loc[train.names, "hue"].to_numpy(str)
is_own = np.array([usual[test.targets] == colour for colour in HUES])  # paints x images

trials = Trials()
for method, scorer in scorers.items():
    hits = np.array([version.hits(scorer) for version in repainted.values()])
    trials.add(test, scorer, method=method, paint="original")
    for paint, mask in {"its usual hue": is_own, "another hue": ~is_own}.items():
        trials.add_hits(
            np.average(hits, axis=0, weights=mask),
            data=test.name,
            method=method,
            paint=paint,
        )

plots.captioned(
    plots.bars(lesson.keep("repainted", trials.table()), y="paint", hue="method"),
    "Accuracy on the same images as they are, painted their class's usual hue, and painted others.",
    alt="Bars of accuracy for two classifiers under three kinds of paint.",
)

# %%
lesson.published("table6", "Table 6: 37 classes, and variants crawled from the web.")

# %% [markdown]
# ## Where do the predictions go?
#
# If CLIP latches on to colour, a fruit painted yellow should be taken for a class that is usually
# yellow. For each paint we list the classes that gain the most wrong guesses.

# %%
guesses = np.array(
    [scorers["zero-shot"](v.vectors).argmax(1).cpu() for v in repainted.values()]
)
rows = []
for colour, guess in zip(HUES, guesses, strict=True):
    wrong = pd.Series(guess[guess != test.targets.numpy()]).value_counts().head(3)
    taken = [f"{train.names[n]} ({usual[n]}) {count}" for n, count in wrong.items()]
    rows.append({"paint": colour, "taken for (usual hue), images": ", ".join(taken)})
lesson.table(
    "drift",
    pd.DataFrame(rows),
    "Zero-shot CLIP's most frequent mistakes under each paint.",
)

# %% [markdown]
# As one number: how often is an image taken for a class of hue $h$ when it is painted $h$, less
# how often under the other paints? We average over the hues that are not its own.

# %%
pull = []
for paint, colour in enumerate(HUES):
    taken = usual[guesses] == colour
    pull.append(taken[paint] - np.delete(taken, paint, axis=0).mean(0))
present = np.isin(list(HUES), usual)[:, None]
drift = Outcome.of_hits(np.average(pull, axis=0, weights=~is_own & present))

# %% [markdown]
# ## Edit the classifier
#
# A classifier made of words can be edited by hand. So that every class has a colour to edit, we
# give half of its weight to one prompt with its usual colour, such as "yellow lemon". The other half
# goes to its name with the selected words, as before.

# %%
classes, colour_of = {}, colours["colour"]
for number, prompts in enumerate(with_names(train.names, selected)):
    name = train.names[number]
    weights = {f"{colour_of[name]} {name}": 0.5} | dict.fromkeys(prompts, 0.5 / k)
    classes[labels[number]] = {"bias": 0.0, "attributes": weights}
model = Classifier(encoder.backbone, classes)

purple = model.swap("lemon", "yellow lemon", "purple lemon")
markup.table(
    purple.table().query("label == 'lemon'")[["attribute", "weight"]], "After a swap"
)

# %% [markdown]
# Now we edit one class at a time, in four ways. The last is a sham: a swap to a colour that is
# wrong. Deleting or halving a prompt also lowers the class's total, so we scale its weights back to
# a sum of 1.


# %%
def edits(label: str, name: str) -> Iterator[tuple[str, Classifier]]:
    old = f"{colour_of[name]} {name}"
    yield "no edit", model
    yield "delete the colour", model.delete(label, old)
    yield "halve the colour", model.reweight(label, old, 0.25)
    yield "swap for purple", model.swap(label, old, f"purple {name}")
    yield "swap for gray (sham)", model.swap(label, old, f"gray {name}")


def rescaled(edited: Classifier, label: str) -> Scorer:
    weights = edited.classes[label]["attributes"]
    for word, weight in weights.items():
        edited = edited.reweight(label, word, weight / sum(weights.values()))
    return edited.scorer(encoder)


# %% [markdown]
# An edit should win back the class's purple images. But it may do so by claiming *everything*
# purple, and it may lose the class's ordinary images. We count all three.

# %%
marks = defaultdict(list)
for number in np.flatnonzero(usual != "purple"):
    mine, label = test.targets == number, labels[number]
    for edit, edited in edits(label, train.names[number]):
        scorer = rescaled(edited, label)
        claimed = (scorer(repainted["purple"].vectors).argmax(1) == number).cpu()
        marks[edit, "own, purple"].extend(claimed[mine].tolist())
        marks[edit, "own, original"].extend(test.take(mine).hits(scorer))
        marks[edit, "others', purple"].append(float(claimed[~mine].float().mean()))

effects = Trials()
for (edit, images), values in marks.items():
    effects.add_hits(values, edit=edit, images=images)
caption = "The percentage of images given to the edited class. The last column should stay low."
lesson.table("edits", effects.table(), caption, across="images")

# %% [markdown]
# ## Claims

# %% tags=["claims"]
claims = lesson.claims
for sides in pairs:
    before, after = (Outcome.of_hits(side.hits(scorers["zero-shot"])) for side in sides)
    claims.test(
        "colour-hurts", sides[1].name, before.estimate().minus(after.estimate())
    )
    claims.test(
        "words-help-fruit",
        sides[1].name,
        Outcome.of_hits(sides[1].hits(scorers["name + words"])) - after,
    )
plain, worded = (
    {p: trials(method=m, paint=p) for p in trials.table()["paint"]} for m in scorers
)
claims.test("colour-hurts", "repainted", plain["its usual hue"] - plain["another hue"])
for paint, data in (("original", test.name), ("another hue", "repainted")):
    claims.test("words-help-fruit", data, worded[paint] - plain[paint])
claims.test("not-repaired", "repainted", worded["original"] - worded["another hue"])
claims.test("drift", "repainted", drift)

swapped = effects(edit="swap for purple", images="own, purple")
unedited = {
    images: effects(edit="no edit", images=f"own, {images}")
    for images in ("purple", "original")
}
claims.test("edit-helps", "repainted", swapped - unedited["purple"])
claims.test("edit-falls-short", "repainted", unedited["original"] - swapped)
lesson.verdicts()

# %% [markdown]
# ## What to take away
#
# Colour is one of CLIP's main cues, and a controlled change shows that far more sharply than a
# few real variants can.
#
# In the recorded classroom run:
#
# - Painted its usual hue, a fruit is recognised 40% of the time. Painted another, 17%. Most
#   purple fruit becomes an eggplant or a plum.
# - Real varieties are another matter. In shop photos they cost nothing that we could measure, and
#   in the studio about 33 points.
# - Selected words add eight points on ordinary fruit and four on repainted fruit, and do not
#   repair the drop.
# - Swapping the colour word works, where the sham does not: it lifts purple images from 2% to
#   24%. But it costs 19 points on the class's ordinary images.
#
# **Limits.** The classroom's fruit is photographed in shops, often in heaps, and is harder than the
# paper's. Repainting colours the background too, and leaves white and grey things as they were.
# The real variants are so few that only a large effect could show.
#
# ## Exercises
#
# **1.** Tell zero-shot CLIP the truth: classify the purple images with "purple NAME".

# %% tags=["solution"]
for template in ("{}", "purple {}"):
    hits = repainted["purple"].hits(
        prompt_scorer(encoder, templated(train.names, template))
    )
    print(f"{template.format('NAME')}: {100 * hits.mean():.1f}")

# %% [markdown]
# **2.** Which classes survive repainting best, and which worst? What do the survivors have besides
# colour?

# %% tags=["solution"]
survival = np.mean(
    [version.hits(scorers["zero-shot"]) for version in repainted.values()], axis=0
)
ranking = (
    pd.Series(survival)
    .groupby(np.array(train.names)[test.targets])
    .mean()
    .sort_values()
)
print(
    "best:", ", ".join(ranking.index[:-5:-1]), "\nworst:", ", ".join(ranking.index[:4])
)
