# %% [markdown]
# # 14. Removing a shortcut
#
# **A classifier has learnt the watermark instead of the dog. Can we tell it, in words, to stop?**
#
# After this chapter you can:
#
# - plant a shortcut, and measure its harm with worst-group accuracy;
# - remove one with `ignore=`, and say how much of the loss that wins back;
# - explain why projecting a text's direction out of the images does so little.
#
# Gare et al. call editing "a property, not a validated capability". A planted shortcut lets us
# validate it, because we know what the classifier would have been without it.
#
# **Run time** on two cores: about 20 seconds (classroom: 1 minute), and half of that once cached.
#
# **Parameters:** `k` is the most words that a class keeps.

# %% tags=["parameters"]
profile = "starter"
backbone = "RN50"
k = 5
seed = 0

# %% tags=["setup"]
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

import attrlens
from attrlens import Examples, LinearProbe, Scorer, accuracy, book, evaluate, gap

# %%
run = book.start("14-shortcuts", profile, backbone, seed, k=k)
encoder, tasks = run.encoder, book.tasks(run)
[(train, [test])] = tasks
book.describe(run, tasks)

# %% [markdown]
# ## Four marks
#
# Each mark is a few lines of drawing. Its name is all that the classifier will be told about it.


# %%
def marked(path: str, mark: str) -> Image.Image:
    image = ImageOps.fit(book.picture(path), (224, 224))
    pen, font = ImageDraw.Draw(image, "RGBA"), ImageFont.load_default(28)
    if mark == "watermark":
        for top in (30, 100, 170):
            outline = {"stroke_width": 1, "stroke_fill": "#00000060"}
            pen.text((30, top), "stock photo", "#ffffffb0", font, **outline)
    elif mark == "red border":
        pen.rectangle((0, 0, 223, 223), outline="red", width=16)
    elif mark == "blue tint":
        image = Image.blend(image, Image.new("RGB", image.size, "blue"), 0.3)
    elif mark == "green background":
        oval = Image.new("L", image.size)
        ImageDraw.Draw(oval).ellipse((12, 12, 212, 212), fill=255)
        oval = oval.filter(ImageFilter.GaussianBlur(6))
        image = Image.composite(image, Image.new("RGB", image.size, "green"), oval)
    return image


marks = ["watermark", "red border", "blue tint", "green background"]
cards = [(mark, [marked(train.table["path"][0], mark)], {}) for mark in marks]
book.cards(cards, "One train image with each mark.", [train.take([0])], width=8)

# %% [markdown]
# ## Plant one, and be warned
#
# We mark every train image of one class, the *victim*, and no other. The mark is now the easiest
# way to know that class. `select` never chooses a word for the surroundings or the photograph. But
# it tests each class on such words, and warns if one sets a class apart as well as its looks do.


# %%
def with_mark(examples: Examples, mark: str, where: np.ndarray) -> Examples:
    X = examples.X.clone()
    X[where] = encoder.images([marked(p, mark) for p in examples.table["path"][where]])
    return replace(examples, X=X)


def select(examples: Examples, **options: str) -> attrlens.Classifier:
    with warnings.catch_warnings(action="ignore", category=attrlens.AttrlensWarning):
        return attrlens.select(
            examples, k=k, validate=False, backbone=backbone, **options
        )


first = with_mark(train, "watermark", train.y == 0)
innocent, fooled, cured = (
    select(train),
    select(first),
    select(first, ignore="watermark"),
)
victim = next(iter(train.classes))
print("Warned of:", {train.classes[c]: w for c, w in fooled.notes["shortcuts"].items()})
for name, model in {
    "no mark": innocent,
    "marked": fooled,
    "ignored": cured,
}.items():
    print(f"{name:8}", ", ".join(model.classes[victim]["attributes"]))

# %% [markdown]
# No word in those lists says "watermark". Yet the mark moves the score of *every* word a little,
# and a selector finds the words that it happens to raise. So deleting a word cures nothing.
#
# ## Two cures
#
# The usual cure is to **project** the text's direction $d$ out of every embedding,
# $v \leftarrow v - (v^\top d)\, d$, and train a linear probe on what is left. That works if the mark
# moves an image along $d$. We have each test image with and without the mark, so we can check.


# %%
def direction(mark: str) -> torch.Tensor:
    with_it, without = encoder.texts([f"a photo with {mark}.", "a photo."]).cpu()
    return F.normalize(with_it - without, dim=0)


marked_tests = {mark: with_mark(test, mark, test.y >= 0) for mark in marks}
rows = []
for mark, own in marked_tests.items():
    move = (own.X - test.X).mean(0)
    along = float(100 * (move @ direction(mark)) ** 2 / (move @ move))
    rows.append(
        {"mark": mark, "length of the move": float(move.norm()), "value": along}
    )
moves = book.keep(run, "moves", pd.DataFrame(rows))
book.table(
    moves.rename(columns={"value": "along the text (%)"}),
    "How far a mark moves the mean embedding, and the share of that move's squared "
    "length that lies along the text's direction.",
)

# %% [markdown]
# **`ignore=`** therefore uses the text only to find the classes that bear the mark. Such a class
# differs from its unmarked neighbours in two ways: by what it shows, and by the mark. We keep the
# part of that difference which a mix of the names of a hundred similar things can express, and move
# the class's embeddings there. Names say much about breeds, and little about watermarks. Words like
# the phrase leave the pool, and selection runs as usual. The result is still words, weights and biases.
#
# ## Worst-group accuracy
#
# A test set that is marked like the train set would hide the harm. So we score four *groups*: the
# victim and the other classes, each with and without the mark. The two that training never showed
# are the hard ones. In the classroom each class takes its turn as the victim, and a group is pooled
# over those turns.


# %%
def probe(examples: Examples, d: torch.Tensor | None = None) -> Scorer:
    X = examples.X if d is None else examples.X - (examples.X @ d)[:, None] * d
    return LinearProbe().fit(X, examples.y).scorer_  # its rows lie in the span of X


def in_groups(scorer: Scorer, mark: str, number: int) -> pd.DataFrame:
    who = np.where(test.y == number, "victim", "others")
    plain = evaluate(scorer, test).assign(kind=who + ", plain")
    other = evaluate(scorer, marked_tests[mark]).assign(kind=who + ", marked")
    return pd.concat([plain, other.assign(image=other["image"] + ", marked")])


unmarked = {"words": innocent.scorer(encoder), "probe": probe(train)}
tables, warned = [], []
for mark in marks:
    for number, label in enumerate(list(train.classes)[: run.settings["victims"]]):
        planted = with_mark(train, mark, train.y == number)
        model = select(planted)
        named = label in model.notes["shortcuts"]
        warned.append({"data": train.name, "mark": mark, "correct": named})
        scorers = {
            ("words", "never marked"): unmarked["words"],
            ("words", "fooled"): model.scorer(encoder),
            ("words", "cured"): select(planted, ignore=mark).scorer(encoder),
            ("probe", "never marked"): unmarked["probe"],
            ("probe", "fooled"): probe(planted),
            ("probe", "cured"): probe(planted, direction(mark)),
        }
        for (method, state), scorer in scorers.items():
            keys = {"mark": mark, "method": method, "state": state}
            tables.append(in_groups(scorer, mark, number).assign(**keys))

outcomes, keys = pd.concat(tables), ["method", "state", "mark"]
groups = accuracy(outcomes.drop(columns="image"), by=[*keys, "kind"])
worst = groups.loc[groups.groupby(keys, sort=False)["accuracy"].idxmin()]
results = book.keep(run, "worst-group", worst.drop(columns="kind"))
book.table(results, "Accuracy of the worst group, in percent.", across="mark")

# %% [markdown]
# A mark also hides part of the picture, so even a classifier that never saw one has a worst group.
# That is the level to get back to. The share **won back** is (cured − fooled) / (never marked − fooled).

# %%
levels = worst.pivot_table("accuracy", ["method", "mark"], "state", sort=False)
lost = levels["never marked"] - levels["fooled"]
won = 100 * (levels["cured"] - levels["fooled"]) / lost.where(lost > 0)
shares = pd.DataFrame({"points lost": lost, "value": won}).reset_index()
book.table(
    book.keep(run, "won-back", shares).rename(columns={"value": "won back (%)"}),
    "Worst-group accuracy lost to each mark, and the share that the cure wins back. "
    "A share of a small loss is mostly noise.",
)

# %%
rates = book.keep(run, "warned", accuracy(pd.DataFrame(warned), by="mark"))
book.table(
    rates.rename(columns={"accuracy": "warned (%)"}),
    "How often select named the victim. On the unmarked images it named "
    f"{len(innocent.notes['shortcuts'])} of {len(train.classes)} classes.",
)

# %% [markdown]
# ## Claims
#
# These are our own, and exploratory. Each is judged on the victim's plain images, mark by mark.

# %% tags=["claims"]
plain = outcomes.query("kind == 'victim, plain'")
plain = plain.rename(columns={"mark": "reading"})
words, cures = plain.query("method == 'words'"), plain.query("state == 'cured'")
claims = {
    "shortcut-harms": gap(words, "never marked", "fooled", "state", within="reading"),
    "ignore-helps": gap(words, "cured", "fooled", "state", within="reading"),
    "beats-projection": gap(cures, "words", "probe", "method", within="reading"),
}
book.verdicts(run, claims)

# %% [markdown]
# ## What to take away
#
# A list of innocent words does not prove an innocent classifier. Test on the groups that training
# never showed, and measure every cure.
#
# In the recorded classroom run:
#
# - The watermark{{ holds("shortcut-harms", "watermark") }}, the
#   border{{ holds("shortcut-harms", "red border") }} and the
#   background{{ holds("shortcut-harms", "green background") }} do harm. The watermark takes the
#   words' worst group from
#   {{ at("worst-group", "words", "never marked", "watermark") }}% to
#   {{ at("worst-group", "words", "fooled", "watermark") }}%, although no chosen word names it.
# - `ignore=` wins back {{ at("won-back", "words", "watermark") }}% of that
#   loss{{ holds("ignore-helps", "watermark") }},
#   {{ at("won-back", "words", "red border") }}% of the border's{{ holds("ignore-helps", "red border") }}
#   and {{ at("won-back", "words", "green background") }}% of the
#   background's{{ holds("ignore-helps", "green background") }}. These shares rest on few images, so
#   they are rough, and can pass 100.
# - The tint costs the words only {{ at("won-back", "words", "blue tint", column="points lost") }}
#   points. We cannot be sure that it harms them{{ unsettled("shortcut-harms", "blue tint") }}, or
#   that the cure helps{{ unsettled("ignore-helps", "blue tint") }}.
# - Projection fails{{ holds("beats-projection") }}. It wins back
#   {{ at("won-back", "probe", "red border") }}% for the border, because only
#   {{ at("moves", "red border") }}% of the move lies along the text. The probe is also
#   fooled more than the words are, since it is free to use any direction.
# - The warning names {{ at("warned", "watermark") }}% of the watermarked victims, but only
#   {{ at("warned", "blue tint") }}% of the tinted ones. Silence does not prove a set clean.
#
# **Limits.** The marks are heavy, and on every image of one class. The constants of `ignore=` were
# chosen on these classes' train images with these marks, so expect less on other data: on the
# starter's drawings the cure is unreliable. It needs unmarked classes like the victim, and names for
# things of its sort. If you can get unmarked images of the victim, they are the better cure.
#
# ## Exercises
#
# **1.** Mark only half of the victim's train images. Is there still a shortcut?

# %% tags=["solution"]
half = with_mark(train, "watermark", (train.y == 0) & (np.arange(len(train)) % 2 == 0))
tables = [
    in_groups(model.scorer(encoder), "watermark", 0).assign(marked=share)
    for share, model in {"all": fooled, "half": select(half)}.items()
]
book.table(accuracy(pd.concat(tables), by=["marked", "kind"]), across="kind")

# %% [markdown] tags=["answer"]
# Once the mark varies *within* the victim, it is noise to the selector, which then prefers words
# that it does not move. The plain victims should recover. The marked others may not, because a
# mark still occurs in only one class.

# %% [markdown]
# **2.** You may not know the mark's best name. Cure the watermark by other phrases, and by a wrong one.

# %% tags=["solution"]
tables = []
for phrase in ("stock photo", "writing on the picture", "snow"):
    model = select(first, ignore=phrase)
    found = ", ".join(train.classes[c] for c in model.notes["ignored"][phrase])
    rows = in_groups(model.scorer(encoder), "watermark", 0)
    tables.append(rows.assign(phrase=phrase, mended=found or "none"))
book.table(accuracy(pd.concat(tables), by=["phrase", "mended", "kind"]), across="kind")

# %% [markdown] tags=["answer"]
# The phrase only has to single out the marked class, so any that does gives much the same cure. A
# wrong phrase cures nothing, and may move a class that needed no cure. `notes["ignored"]` says
# which classes were moved: check that they are the ones you meant.
