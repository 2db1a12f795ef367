"""Drawing shots, holding out, and the images that must not count."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import attrlens
from attrlens import AttrlensError, AttrlensWarning, load_examples

sizes, seeds = st.lists(st.integers(4, 9), min_size=2, max_size=5), st.integers(0, 10**6)


def random_examples(sizes):
    y = np.repeat(np.arange(len(sizes)), sizes)
    return load_examples(np.random.default_rng(0).normal(size=(len(y), 1024)), labels=y)


@given(sizes, seeds)
def test_a_draw_of_shots_is_seeded_and_holds_the_smaller_ones(sizes, seed):
    examples = random_examples(sizes)
    two, again, four = (examples.shots(count, seed) for count in (2, 2, 4))
    assert set(np.bincount(two.y)) == {2} and two.X.equal(again.X)
    assert set(two.table["path"]) < set(four.table["path"])


def test_another_seed_draws_other_shots():
    examples = random_examples([9, 9, 9])
    assert len({tuple(examples.shots(2, seed).table["path"]) for seed in range(5)}) == 5


@given(sizes, seeds)
def test_folds_hold_each_group_out_once_and_leave_every_class(sizes, seed):
    examples = random_examples(sizes)
    table = examples.table.assign(group=[f"{c}/{n // 2}" for n, c in enumerate(examples.y)])
    folds = replace(examples, images=replace(examples.images, table=table)).folds(2, seed)
    assert (np.sum(folds, axis=0) == 1).all()
    for held in folds:
        assert not set(table["group"][held]) & set(table["group"][~held])
        assert set(examples.y[held]) == set(examples.y)


def test_fewer_classes_are_numbered_again():
    part = random_examples([4, 5, 6]).only(["2", "0"])
    assert list(part.classes) == ["0", "2"] and np.bincount(part.y).tolist() == [4, 6]


def test_train_images_and_copies_are_left_out_of_the_accuracy(make_folder, words):
    train, test = make_folder("train"), make_folder("test", split="test")
    model = attrlens.select(train, words)
    shutil.move(next((test / "lemon").iterdir()), test / "frog" / "a mistake.webp")
    clean = attrlens.classify(model, test)
    shutil.copy(next((train / "frog").iterdir()), test / "frog" / "renamed.webp")
    shutil.copy(test / "frog" / "a mistake.webp", test / "frog" / "again.webp")
    with pytest.warns(AttrlensWarning, match=r"Leak: 1 .*renamed"):
        result = attrlens.classify(model, test)
    assert result.accuracy == clean.accuracy < 100 and len(result.table) == len(clean.table) + 2
    assert "leak: 1" in repr(result) and "1 copies" in repr(result)
    assert result.confusions().equals(clean.confusions())
    with pytest.warns(AttrlensWarning, match="Leak"):
        assert attrlens.classify(model, train).accuracy is None


def test_a_named_test_set_stays_whole_with_its_leaks_marked():
    train = load_examples("patterns:test", shots=2)
    test = load_examples("patterns:test", train=train)
    assert (len(test), test.table["leak"].sum()) == (80, 20)


def test_a_bare_name_trains_on_the_train_split_alone(words):
    assert attrlens.select("patterns", words) == attrlens.select("patterns:train", words)


def test_a_photo_in_two_classes_is_named_and_left_out(make_folder):
    folder = make_folder("train")
    whole = len(load_examples(folder))
    shutil.copy(folder / "frog" / "noto.webp", folder / "tiger" / "stray.webp")
    with pytest.warns(AttrlensWarning, match=r"noto.webp \('frog'\), \S*stray.webp \('tiger'\)"):
        assert len(load_examples(folder)) == whole - 1


def test_every_kind_of_input_gives_the_same_classifier(make_folder, words, tmp_path):
    folder, test = make_folder("train"), make_folder("test", split="test")
    paths = sorted(folder.glob("*/*"))
    labels, expected = [path.parent.name for path in paths], attrlens.select(folder, words).table()
    for images in (paths, [Image.open(path) for path in paths], 3 * attrlens.embed(folder)):
        model = attrlens.select(images, words, labels=labels)
        assert model.table()["attribute"].equals(expected["attribute"])
    np.save(tmp_path / "test.npy", attrlens.embed(test))
    from_file, from_rows = (
        attrlens.classify(model, x).table for x in (test, tmp_path / "test.npy")
    )
    assert from_file["predicted"].equals(from_rows["predicted"])
    assert attrlens.explain(model, Image.open(paths[0])).predicted == "frog"


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (np.eye(2, 512), "512 columns"),
        (np.zeros((2, 1024)), "Row 0"),
        (np.eye(3, 1024), "2 labels for 3"),
    ],
)
def test_bad_embeddings_name_the_cause(rows, cause, words):
    with pytest.raises(AttrlensError, match=cause):
        attrlens.select(rows, words, labels=["a", "b"])


def test_a_mistake_in_the_arguments_is_refused_before_any_embedding(make_folder, empty_cache):
    with pytest.raises(AttrlensError, match="at most 100"):
        attrlens.select(make_folder("train"), [f"word {n}" for n in range(101)], k=101)
    assert not list(empty_cache.glob("image*")) + list(empty_cache.glob("text*"))
