# %% [markdown]
# # Explore
#
# This classifier knows each class only by a few words. Pick an image, change the words, and watch
# what happens. The page's address remembers your view, so you can share it.

# %% tags=["parameters", "remove-cell"]
profile = "starter"
backbone = "RN50"
k = 5
seed = 0

# %% tags=["remove-cell"]
import attrlens
from attrlens import book

run = book.start("explore", profile, backbone, seed, k=k)
settings, (train, [test, *_]) = run.settings, book.tasks(run)[0]
large = attrlens.embed_pool(settings["pool"], run.encoder, train.names)
probe = attrlens.ProbeSelector(large, k, steps=settings["probe_steps"], seed=seed)

# %% tags=["remove-input"]
attrlens.report(
    train,
    test,
    k=k,
    descriptors=settings["descriptors"],
    probe=book.fit(probe, train),
    seed=seed,
    backbone=backbone,
    precision=settings["precision"],
)

# %% [markdown]
# ## Five things to try
#
# 1. Choose the language model's words, and switch the class name on and off. Which does the work,
#    the words or the name? ([Chapter 1](01-confound.ipynb))
# 2. Choose random strings. They mean nothing, so why are they so often right?
#    ([Chapter 2](02-selection.ipynb))
# 3. Show the mistakes, and find the word that is to blame for one. Strike it out. How many other
#    images did that mend, and how many did it break? ([Chapter 7](07-fruit.ipynb))
# 4. Press a word that names a part, such as a tail or a leaf. Is its heatmap on that part?
#    ([Chapter 9](09-localization.ipynb))
# 5. Choose our words, and drag the truth dial to 0. What happens to the accuracy, and would you
#    still agree with the words? ([Chapter 11](11-true-words.ipynb))
#
# An edit that you choose by looking at these images is no longer tested on unseen ones, so do not
# quote the accuracy that it reaches.
#
# ## The same page for your own images
#
# ```sh
# attrlens report ~/photos -o report.html
# ```
#
# That is one file, which opens with no network, and which you can send to a colleague. The folder
# holds a subfolder for each class. [Chapter 12](12-your-images.ipynb) goes on from there.
