"""Saved classifiers."""

import json
from pathlib import Path

import pytest

import attrlens
from attrlens import AttrlensError

FIXTURE = Path(__file__).parent / "fixtures" / "format-1.json"
AS_WRITTEN = FIXTURE.with_name("format-1-as-written.json")  # by commit e52bf6f


@pytest.mark.parametrize("file", [FIXTURE, AS_WRITTEN])
def test_format_1_opens_whole(file, tmp_path):
    attrlens.load(file).save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_bytes()) == json.loads(file.read_bytes())


def test_a_file_of_the_first_release_classifies_and_knows_its_train_images(make_folder):
    classes = {name: name for name in attrlens.load(AS_WRITTEN).classes}
    assert attrlens.classify(AS_WRITTEN, make_folder("test", classes, "test")).accuracy > 80
    with pytest.warns(attrlens.AttrlensWarning, match="Leak"):
        assert attrlens.classify(AS_WRITTEN, make_folder("train", classes)).table["leak"].all()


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
        ('"format": 1', '"format": "1"', "'format': Input should be 1"),
        ('"bias": -2', '"bais": -2', "class 'lemon'.*'bais'.*'bias'"),
        ('"bias": -2,', "", "class 'lemon', 'bias': it is missing"),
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


EDITS = {
    "delete": lambda model, word: model.delete("fox", word),
    "reweight": lambda model, word: model.reweight("fox", word, 1.0),
    "add": lambda model, word: model.reweight("fox", "bushy", 20.0),
    "swap": lambda model, word: model.swap("fox", word, "bushy"),
}


@pytest.mark.parametrize("method", ["pursuit", "mean"])
@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_edit_leaves_the_average_score_alone(edit, method, make_folder, encoder, tmp_path):
    folder = make_folder("train", {name: name for name in ("fox", "owl", "frog", "tiger")})
    attrlens.select(folder, method=method).save(tmp_path / "m.json")
    model, images = attrlens.load(tmp_path / "m.json"), encoder.images(folder)
    before = model.scorer(encoder)(images)
    for word in model.classes["fox"]["attributes"]:
        after = edit(model, word).scorer(encoder)(images)
        assert after.mean(0).tolist() == pytest.approx(before.mean(0).tolist(), abs=0.01)
        assert not after[:, 0].equal(before[:, 0]) and after[:, 1:].allclose(before[:, 1:])


def test_a_class_of_an_old_file_survives_the_loss_of_any_word(make_folder):
    model, foxes = attrlens.load(AS_WRITTEN), make_folder("test", {"fox": "fox"}, "test")
    for word in model.classes["fox"]["attributes"]:
        assert attrlens.classify(model.delete("fox", word), foxes).accuracy >= 50


def test_an_explanation_adds_up_to_the_score(make_folder):
    photo = next(make_folder("test", split="test").glob("tiger/*"))
    why, (row,) = (
        attrlens.explain(FIXTURE, photo),
        attrlens.classify(FIXTURE, photo).table.itertuples(),
    )
    assert why.predicted == row.predicted == "n02129604" and why.heatmaps.shape == (2, 14, 14)
    assert why.table["contribution"].sum() - 3.1 == pytest.approx(row.score, abs=1e-4)
