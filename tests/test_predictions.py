"""Probabilities, and the confusion matrix."""

import json
import shutil

import pytest
import torch

import attrlens
from attrlens.methods.calibration import temperature


def test_the_temperature_that_made_the_labels_is_found():
    generator = torch.Generator().manual_seed(0)
    scores = 7 * torch.randn(4000, 5, generator=generator)
    y = torch.multinomial((scores / 3).softmax(1), 1, generator=generator)[:, 0]
    assert temperature(scores, y) == pytest.approx(3, rel=0.1)


def test_a_few_images_that_are_all_right_do_not_make_certainty():
    y = torch.arange(2).repeat(4)
    scores = torch.eye(2)[y]
    assert (scores / temperature(scores, y)).softmax(1).max() == pytest.approx(0.9, abs=0.02)


def test_probabilities_and_confusions(make_folder, words, encoder, tmp_path):
    attrlens.select(make_folder("train"), words).save(file := tmp_path / "m.json")
    test = make_folder("test", {"lemon": "lemon", "tiger": "tiger"}, "test")
    shutil.move(min((test / "lemon").iterdir()), test / "tiger" / "misfiled.webp")
    model, found = attrlens.load(file), attrlens.classify(file, test)
    scores = model.scorer(encoder)(encoder.images(test)).cpu()
    chances = found.probabilities()
    assert chances.to_numpy() == pytest.approx((scores / model.notes["temperature"]).softmax(1))
    assert chances.idxmax(axis=1).tolist() == found.table["predicted"].tolist()
    assert chances.max(axis=1).tolist() == found.table["probability"].tolist()
    matrix = found.confusion_matrix()
    assert list(matrix) == list(matrix.index) == ["frog", "lemon", "tiger"]
    assert matrix.at["tiger", "lemon"] == 1 and matrix.sum().sum() == len(scores)

    content = json.loads(file.read_text())
    file.write_text(json.dumps(content | {"temperature": 0}))
    with pytest.raises(attrlens.AttrlensError, match="'temperature'"):
        attrlens.load(file)
    del content["temperature"]
    file.write_text(json.dumps(content))
    older = attrlens.classify(file, test)
    assert older.accuracy == found.accuracy and "probability" not in older.table
    with pytest.raises(attrlens.AttrlensError, match="Select it again"):
        older.probabilities()
