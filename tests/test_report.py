"""``report``: what it measures, and what goes into its file."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import torch

import attrlens
from attrlens import AttrlensError
from attrlens.display.explorer import packing


def data_in(file):
    return json.loads(re.search(r'application/json">(.*?)</script>', file.read_text("utf-8"))[1])


def first_view(result, k):
    rows = result.accuracy.query("words == 'ours' and k == @k and not named")
    return rows.set_index("truth").at[attrlens.Pursuit().truth, "accuracy"]


def test_accuracy_is_that_of_classify_without_the_leaks(make_folder, words, tmp_path):
    train, test = make_folder("train"), make_folder("test", split="test")
    shutil.copy(next((train / "frog").iterdir()), test / "frog" / "leak.webp")
    result = attrlens.report(train, test, tmp_path / "r.html", pool=words, k=2, heatmaps=1)
    with pytest.warns(attrlens.AttrlensWarning, match="Leak"):
        predictions = attrlens.classify(attrlens.select(train, words, 2), test)
    assert first_view(result, 2) == pytest.approx(predictions.accuracy)
    assert set(result.accuracy["words"]) == {"paper", "ours", "random"}
    data = data_in(tmp_path / "r.html")
    assert len(data["images"]) == data["tested"] == len(predictions.tested)
    assert "leaving out 1 " in repr(result)
    assert str(tmp_path) not in (tmp_path / "r.html").read_text("utf-8")


def test_without_a_test_set_the_scored_images_are_never_fitted(make_folder, words, monkeypatch):
    folder, fitted, fit = make_folder("all"), [], attrlens.Method.fit
    for file in sorted((folder / "frog").iterdir())[1:]:
        file.unlink()
    monkeypatch.setattr(attrlens.Method, "fit", lambda m, X, y: fitted.append(X) or fit(m, X, y))
    attrlens.report(folder, output=folder.parent / "r.html", pool=words, k=1, heatmaps=0)
    data = data_in(folder.parent / "r.html")
    shown = [folder / data["names"][i["label"]] / i["file"] for i in data["images"]]
    assert {file.parent.name for file in shown} == {"tiger", "lemon"}
    assert (torch.cat(fitted).numpy() @ attrlens.embed(shown).T).max() < 0.9999


def test_a_large_test_set_is_scored_whole_and_sampled_for_the_page(words, tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "MAX_COSINES", 100)
    monkeypatch.setattr("attrlens.api.views.MANY_CLASSES", 10)
    result = attrlens.report("emoji", "emoji", tmp_path / "r.html", pool=words, k=1, heatmaps=0)
    data = data_in(tmp_path / "r.html")
    assert (len(data["images"]), data["tested"], len(data["views"])) == (24, 355, 8)
    assert "OpenMoji" in data["credit"]
    model = attrlens.select("emoji", words, 1)
    assert first_view(result, 1) == pytest.approx(attrlens.classify(model, "emoji:test").accuracy)


def test_what_cannot_be_reported_is_refused(make_folder, pool_file, photos):
    folder = make_folder("train")
    vectors = np.eye(1024, dtype=np.float32)[:4]
    for message, (arguments, options) in {
        "also a train image": ((folder, folder), {}),
        "also an input": ((folder, None, pool_file), {}),
        "cannot be made from embeddings": ((vectors,), {"labels": list("abab")}),
        "No image can be held out": ((photos[:2],), {"labels": pd.Series(["x", "y"])}),
        "needs a test set": ((folder,), {"probe": attrlens.ProbeSelector()}),
        "k is 0": ((folder,), {"k": 0}),
    }.items():
        with pytest.raises(AttrlensError, match=message):
            attrlens.report(*arguments, pool=pool_file, **options)
