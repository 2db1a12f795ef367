"""Splits, spellings and names in folders and tables, and files that are written."""

import csv
import errno
import os
import sys

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from attrlens.data.names import match, readable, readable_names
from attrlens.data.pools import load_pool
from attrlens.data.sources import load_images
from attrlens.errors import AttrlensError, AttrlensWarning
from attrlens.files import as_csv, check_output, read_table, replacing, write_csv

pytestmark = pytest.mark.filterwarnings("error::attrlens.errors.AttrlensWarning")


def tree(root, *folders):
    for number, folder in enumerate(folders):
        (root / folder).mkdir(parents=True, exist_ok=True)
        (root / folder / f"{number}.jpg").write_text(str(number))
    return root


def table(root, *labels):
    rows = [f"{number}.jpg,{label}" for number, label in enumerate(labels)]
    (root / "labels.csv").write_text("\n".join(["path,label", *rows]), encoding="utf-8")
    return root / "labels.csv"


@pytest.mark.parametrize(
    ("folders", "give"),
    [
        ("train/a train/b test/a test/b", "train"),
        ("Test/a Training/a Validation/a", "Training"),
        ("train/a train/b valid/a extra", "train"),
        ("train/a train/b test", "train"),
        ("train test1", "train"),
        ("train/a train/b", "train"),
        ("val/a", "val"),
        ("train/a train/b _unlabeled", "train"),
        ("seg_train/seg_train/a seg_test/seg_test/a seg_pred", "seg_train"),
        ("TrainSet/a TestSet/a", "TrainSet"),
        ("train2017 val2017", "train2017"),
        ("a b test/a test/b", "test"),
        ("a b train/a train/b", "train"),
    ],
)
def test_splits_are_not_classes(folders, give, tmp_path):
    with pytest.raises(AttrlensError, match="splits, not classes") as refusal:
        load_images(tree(tmp_path, *folders.split()))
    assert f"such as {tmp_path / give}." in str(refusal.value)


@pytest.mark.parametrize(
    "folders",
    ["bus car train", "bus train", "bus/x car/x train/x", "test_tube train train_station/a"],
)
def test_a_train_can_be_a_class(folders, tmp_path):
    images = load_images(tree(tmp_path, *folders.split()))
    assert images.labels == [folder.split("/")[0] for folder in folders.split()]


def test_a_class_called_train_with_subfolders_is_pointed_out(tmp_path):
    with pytest.warns(AttrlensWarning, match="'train' .* is read as one class"):
        images = load_images(tree(tmp_path, "bus", "car", "train/diesel", "train/steam"))
    assert images.labels == ["bus", "car", "train", "train"]


@pytest.mark.parametrize(
    "mark", ["_unlabeled", "Unlabelled", "__UNLABELED__", "un-labeled", "no_label", "_unsorted"]
)
@pytest.mark.parametrize("make", [tree, table])
def test_unlabelled_images_make_no_class(make, mark, tmp_path):
    with pytest.warns(AttrlensWarning, match=f"{mark}.* 1 images are left out"):
        images = load_images(make(tmp_path, "a", "unknown", mark))
    assert images.labels == list(images.names) == ["a", "unknown"]


def test_only_unlabelled_images_are_all_kept(tmp_path):
    images = load_images(tree(tmp_path, "_unlabeled", "_unlabeled"))
    assert len(images) == 2 and not images.names


@pytest.mark.parametrize(
    "pair",
    ["Banana banana", "1 1.0", "01 1", "+1 1", "RedFox red_fox", "red-fox red_fox", "c01 c_1"],
)
@pytest.mark.parametrize("make", [tree, table])
def test_one_class_spelt_two_ways_is_refused(make, pair, tmp_path):
    source = make(tmp_path, *pair.split())
    if len(list(tmp_path.iterdir())) == 1 and make is tree:
        pytest.skip("this file system ignores case")
    with pytest.raises(AttrlensError, match="Spell it one way") as refusal:
        load_images(source)
    assert all(repr(label) in str(refusal.value) for label in pair.split())


@pytest.mark.parametrize("make", [tree, table])
def test_labels_that_only_look_alike_stay_apart(make, tmp_path):
    labels = ["-1", "+1", "007", "1-2", "12", "1.05", "1.5", "A", "A+", "A-"]
    assert sorted(load_images(make(tmp_path, *labels)).labels) == sorted(labels)


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("01_banana", "banana"),
        ("2-pear", "pear"),
        ("03 - Kiwi", "kiwi"),
        ("10 plum", "plum"),
        ("(4) fig", "fig"),
        ("05Lime", "lime"),
        ("RedTomato", "red tomato"),
        ("7_redTomato", "red tomato"),
        ("TVStand", "tv stand"),
        ("КрасныйЛук", "красный лук"),
        ("iPod", "ipod"),
        ("McIntosh", "mcintosh"),
        ("3D_printer", "3d printer"),
        ("-1", "-1"),
    ],
)
def test_names_are_readable(label, name):
    assert readable(label) == name


def test_readable_names_leave_the_pool(tmp_path):
    names = load_images(tree(tmp_path, "01_banana", "2-pear", "RedTomato")).names.values()
    pool = ["banana", "pear-shaped", "red tomatoes", "RedTomato", "red"]
    assert load_pool(pool, names) == ["red"]


def test_numbers_that_tell_classes_apart_stay_in_their_names():
    names = readable_names(["2-door", "4-door", "657.missile", "744.missile"])
    assert list(names.values()) == ["2-door", "4-door", "missile", "missile"]
    assert match(["2_door", "4 Door", "6-door"], names) == {"2_door": "2-door", "4 Door": "4-door"}
    assert match(["5_euro", "10_euro"], {"5_euro": "euro"}) == {"5_euro": "5_euro"}


def test_saved_labels_and_names_still_match():
    saved = {"01_banana": "01 banana", "RedTomato": "redtomato", "1": "1"}
    for label in ("01_banana", "banana", "3-Banana", "01 banana"):
        assert match([label], saved) == {label: "01_banana"}
    for label in ("RedTomato", "redtomato", "red tomato"):
        assert match([label], saved) == {label: "RedTomato"}
    assert match(["-1"], saved) == {}


def test_a_written_table_is_read_back_as_it_was(tmp_path):
    labels = ["-1", "+1", "=1+1", "@home", "'-1", "'tis", "''=x", 'a "b", c', "NA"]
    paths = [str(tmp_path / f"{number}.jpg") for number in range(len(labels))]
    write_csv(pd.DataFrame({"path": paths, "label": labels}), tmp_path / "out.csv")
    images = load_images(tmp_path / "out.csv")
    assert (images.paths, images.labels) == (paths, labels)


@given(st.text("'=-+@a,\"", min_size=1))
def test_the_guard_comes_off_any_text(text):
    written = as_csv(pd.DataFrame({"path": [text]}))
    assert list(csv.reader(written.splitlines()))[1][0][0] not in tuple("=+-@")
    assert read_table("x", written, ["path"])["path"].tolist() == [text]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such names")
@pytest.mark.parametrize("name", ["caf\udce9/1.jpg", "a/caf\udce9.jpg"])
def test_a_name_that_is_not_utf_8_is_named(name, tmp_path):
    (tmp_path / name).parent.mkdir()
    (tmp_path / name).touch()
    for source in (tmp_path, tmp_path / name):
        with pytest.raises(AttrlensError, match=r"caf\\xe9.* is not UTF-8"):
            load_images(source)


def test_a_bare_name_can_mean_the_train_split():
    train = load_images("emoji", prefer="train")
    assert train.paths == load_images("emoji:train").paths and train.stock_crop
    assert len(load_images("emoji")) > len(train) and load_images("emoji").stock_crop
    assert load_images("emoji:test", prefer="train").name == "emoji:test"
    with pytest.raises(AttrlensError, match="no train split, only 'variant'"):
        load_images("emoji-variants", prefer="train")


@pytest.mark.usefixtures("symlinks")
def test_an_output_may_not_be_an_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = table(tmp_path, "a")
    os.link(file, "hard.csv")
    os.symlink(file, "soft.csv")
    for spelt in (file, "labels.csv", f"../{tmp_path.name}/labels.csv", "hard.csv", "soft.csv"):
        for output, given_input in ((file, spelt), (spelt, file)):
            with pytest.raises(AttrlensError, match="is also an input"):
                check_output(output, None, given_input)
    assert check_output(file, None, 3, "emoji:train", "x" * 9999, "a\0", "", tmp_path) == file


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), "No space left"),
        (OSError("4096 requested and 12 written"), "the disk is full"),
    ],
)
def test_a_failed_write_names_the_file_and_keeps_the_old_one(error, cause, tmp_path):
    (file := tmp_path / "e.npy").write_text("old")
    with pytest.raises(AttrlensError, match=rf"e\.npy: {cause}"), replacing(file) as draft:
        draft.write_text("half")
        raise error
    assert list(tmp_path.iterdir()) == [file] and file.read_text() == "old"
