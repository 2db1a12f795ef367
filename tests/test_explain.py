"""Why one class and not another."""

import shutil

import pytest
from PIL import Image

import attrlens


@pytest.fixture
def model(make_folder, words):
    return attrlens.select(make_folder("train"), words, k=2, truth=0, validate=False)


@pytest.fixture
def tiger(make_folder):
    return min(make_folder("test", split="test").glob("tiger/*"))


def test_the_words_and_the_head_start_add_up_to_the_gap(model, tiger, encoder):
    why = attrlens.explain(model, tiger, against="Lemon")
    matrix, bias = (part.cpu().double() for part in model.scorer(encoder))
    frog, lemon, own = (matrix @ encoder.images([tiger])[0].cpu().double() + bias).tolist()
    evidence = why.words.groupby("label")["evidence"].sum()
    assert (why.predicted, why.against) == ("tiger", "lemon")
    assert why.runner_up == ("frog" if frog > lemon else "lemon")
    assert why.gap == pytest.approx(own - lemon, abs=1e-5)
    assert evidence["tiger"] - evidence["lemon"] == pytest.approx(
        why.gap - why.head_start, abs=1e-5
    )
    assert why.words["label"].tolist() == ["tiger", "tiger", "lemon", "lemon"]
    assert why.maps.shape == (4, 14, 14) and len(why.cards()) == 3 and len(why.cards(True)) == 5


def test_the_rival_is_the_true_class_if_that_lost(model, tiger, tmp_path):
    why = attrlens.explain(model, tiger)
    assert why.against == why.runner_up
    (last,) = {"frog", "lemon"} - {why.runner_up}
    misfiled = shutil.copy(tiger, tmp_path / "test" / last / "misfiled.webp")
    assert attrlens.explain(model, misfiled).against == last
    for wrong, message in (("tiger", "is the predicted class"), ("owl", "no class 'owl'")):
        with pytest.raises(attrlens.AttrlensError, match=message):
            attrlens.explain(model, tiger, wrong)


def test_each_word_has_the_train_images_that_show_it_most(model, tiger, encoder, tmp_path):
    shutil.copy(tiger, tmp_path / "train" / "tiger" / "added later.webp")
    for row in attrlens.explain(model, tiger).words.itertuples():
        own = [str(p) for p in (tmp_path / "train" / row.label).iterdir() if "later" not in p.name]
        scores = encoder.images(own) @ encoder.texts([row.attribute])[0].cpu()
        assert row.examples == [own[i] for i in scores.topk(3).indices]
    moved = (tmp_path / "train").rename(tmp_path / "moved")
    assert not attrlens.explain(model, tiger).words["examples"].map(len).any()
    assert attrlens.explain(model, tiger, train=moved).words["examples"].map(len).all()


def test_the_command_writes_a_picture(cli, make_folder, tiger, tmp_path):
    train = make_folder("odd", {r"$\x$": "tiger", "<b>x": "lemon"})
    attrlens.select(train, ["striped", "yellow"], k=1, validate=False).save(
        saved := tmp_path / "m.json"
    )
    status, output, _ = cli("explain", saved, tiger, "-o", tmp_path / "why.png")
    assert status == 0 and "ahead of <b>x" in output
    assert Image.open(tmp_path / "why.png").format == "PNG"
    for target, message in ((tiger, "also an input"), (tmp_path / "why.txt", "ends in .png")):
        status, _, messages = cli("explain", saved, tiger, "-o", target)
        assert status == 1 and message in messages
