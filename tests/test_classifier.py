"""Saved classifiers."""

import json
from pathlib import Path

import pytest

import attrlens
from attrlens import AttrlensError

FIXTURE = Path(__file__).parent / "fixtures" / "format-1.json"


def test_format_1_opens_whole(tmp_path):
    attrlens.load(FIXTURE).save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_bytes()) == json.loads(FIXTURE.read_bytes())


@pytest.mark.parametrize("method", ["fixture", "pursuit", "probe", "mean"])
def test_a_score_is_the_bias_plus_weighted_cosines(method, make_folder, words, encoder, tmp_path):
    file = FIXTURE
    if method != "fixture":
        file = tmp_path / "model.json"
        attrlens.select(make_folder("train"), words, method=method).save(file)
    test = make_folder("test", {"tiger": "tiger", "lemon": "lemon"}, "test")
    classes, table = json.loads(file.read_bytes())["classes"], attrlens.classify(file, test).table
    for vector, row in zip(attrlens.embed(test), table.itertuples(), strict=True):
        scores = {
            label: entry["bias"]
            + sum(
                w * float(encoder.texts([t])[0].cpu().numpy() @ vector)
                for t, w in entry["attributes"].items()
            )
            for label, entry in classes.items()
        }
        assert row.score == pytest.approx(max(scores.values()), abs=1e-3)
        assert row.score == pytest.approx(scores[row.predicted], abs=1e-3)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_a_windows_editor(encoding, tmp_path):
    (tmp_path / "m.json").write_text(FIXTURE.read_text("utf-8"), encoding, newline="\r\n")
    assert attrlens.load(tmp_path / "m.json") == attrlens.load(FIXTURE)


@pytest.mark.parametrize(
    ("old", "new", "place"),
    [
        ('"format": 1', '"format": 2', "format 2, which is newer"),
        ('"format": 1', '"format": "1"', "'format' should be a whole number"),
        ('"bias": -2', '"bais": -2', "class 'lemon'.*'bais'.*'bias'"),
        ('"bias": -2,', "", "class 'lemon' lacks 'bias'"),
        ('"bias": -2', '"bias": -2, "oval": 3', "class 'lemon': 'oval'"),
        ('"yellow": 30', '"yellow": "30"', "class 'lemon'.*'yellow'"),
        ('"yellow": 30', '"yellow": NaN', "class 'lemon'.*'yellow'"),
        ('"yellow": 30', '"yellow": true', "class 'lemon'.*'yellow'"),
        ('"yellow": 30', '"sour": 30', "'sour' twice"),
        ("41.2,", "41,2,", "line 5"),
    ],
)
def test_a_slip_is_an_error_that_names_its_place(old, new, place, tmp_path):
    (tmp_path / "m.json").write_text(FIXTURE.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(AttrlensError, match=place):
        attrlens.load(tmp_path / "m.json")


def test_edits_return_copies():
    model = attrlens.load(FIXTURE)
    edited = (
        model.swap("lemon", "yellow", "purple").delete("lemon", "sour").reweight("tiger", "wild", 1)
    )
    assert edited.classes["lemon"]["attributes"] == {"purple": 30}
    assert edited.classes["n02129604"]["attributes"]["wild"] == 1
    assert model == attrlens.load(FIXTURE)
    with pytest.raises(AttrlensError, match="no attribute 'blue'"):
        model.delete("lemon", "blue")


def test_an_explanation_adds_up_to_the_score(make_folder):
    photo = next(make_folder("test", split="test").glob("tiger/*"))
    why, (row,) = (
        attrlens.explain(FIXTURE, photo),
        attrlens.classify(FIXTURE, photo).table.itertuples(),
    )
    assert why.predicted == row.predicted == "n02129604" and why.heatmaps.shape == (2, 14, 14)
    assert why.table["contribution"].sum() - 3.1 == pytest.approx(row.score, abs=1e-4)
