"""Folders, label tables and class matching."""

import shutil
import unicodedata

import pytest

import attrlens
from attrlens import AttrlensError
from attrlens.data.names import imagenet_names, imagenet_subset, match, readable
from attrlens.data.sources import load_images
from attrlens.examples import labelled, load_examples, read


def test_clutter_makes_no_class_and_no_image(make_folder):
    folder = make_folder(".hidden parent/données 猫")
    clean = load_images(folder)
    clutter = [".DS_Store", "tiger/._x.jpg", "tiger/Thumbs.db", "README.txt", "frog/README.txt"]
    clutter += ["__MACOSX/tiger/x.jpg", ".ipynb_checkpoints/x.jpg", "frog/.ipynb_checkpoints/x.jpg"]
    for name in clutter:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"junk")
    images = load_images(folder)
    assert images.paths == clean.paths and list(images.names) == ["frog", "lemon", "tiger"]


@pytest.mark.usefixtures("symlinks")
def test_links_and_nested_folders(make_folder):
    folder, elsewhere = make_folder("a"), make_folder("b", {"owl": "owl"})
    (folder / "owl").symlink_to(elsewhere / "owl")
    (folder / "frog" / "loop").symlink_to(folder)
    shutil.move(folder / "lemon", folder / "tiger" / "nested")
    counts = load_images(folder).table["label"].value_counts()
    assert (
        set(counts.index) == {"frog", "owl", "tiger"}
        and counts["tiger"] >= 8
        and counts["frog"] <= 5
    )


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("Red_winged_Blackbird", "red winged blackbird"),
        ("010.Red_winged_Blackbird", "red winged blackbird"),
        ("n02085620-Chihuahua", "chihuahua"),
        ("n01440764", "tench"),
        ("007", "007"),
        ("1.5 inch", "1.5 inch"),
    ],
)
def test_readable_names(label, name):
    assert readable(label) == name


CLEAN = "path,label\na/1.jpg,NA\nb/2.jpg,007\nc/3.jpg,None\n"
SAVED = {
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n,\n\n"),
    "padded capitals": CLEAN.replace("path,label", " Path , LABEL ").replace(",N", ", N"),
    "title": "My images, 2026\nsep=;\n" + CLEAN.replace(",", ";"),
    "other columns": 'label,note,path,\nNone,"x,\ny",c/3.jpg,\nNA,,a\\1.jpg,\n"007",,./b/2.jpg,\n',
    "joined files": CLEAN + CLEAN,
}


@pytest.mark.parametrize("variant", SAVED)
def test_a_saved_table_reads_as_the_clean_one(variant, tmp_path):
    (tmp_path / "labels.csv").write_bytes(SAVED[variant].encode())
    images = load_images(tmp_path / "labels.csv")
    assert images.labels == ["NA", "007", "None"]
    assert images.paths == [str(tmp_path / p) for p in ("a/1.jpg", "b/2.jpg", "c/3.jpg")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a.jpg,cat\n", "header"),
        (b"path,label\na.jpg,cat,tabby\n", "line 2: more cells"),
        (b"path,label\na.jpg,cat\na.jpg,dog\n", "line 3.*second label"),
        (b"path,label\na.jpg,cat\nb.jpg,Cat\n", "line 3.*same class"),
        (b'path,label\na.jpg,"cat\nb.jpg,dog\n', "line 2.*quote"),
        (b"path,label,Label\na.jpg,cat,dog\n", "twice"),
        (b"path,label\na.jpg,cat\nb.jpg,cat.\n", "line 3.*same class"),
        (b"path,class\na.jpg,cat\n", "Rename 'class'"),
        (b"path,label\n,cat\n", "line 2.*empty"),
        (b"path,label\n", "no images"),
        ("path,label\na.jpg,é\n".encode("cp1252"), "UTF-8"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_an_ambiguous_table_names_its_cause(content, cause, tmp_path):
    (tmp_path / "labels.csv").write_bytes(content)
    with pytest.raises(AttrlensError, match=cause):
        load_images(tmp_path / "labels.csv")


def test_some_of_the_classes_are_matched_by_name(make_folder, encoder):
    train = load_examples(
        make_folder("train", {"café": "frog", "lemon": "lemon", "02.Big_cat": "tiger"}), encoder
    )
    spelt = {unicodedata.normalize("NFD", "café"): "frog", "big cat": "tiger"}
    test = load_examples(make_folder("test", spelt, "test"), encoder, train=train)
    assert {test.names[n] for n in test.y} == {"café", "big cat"}
    assert test.names[test.y[0]] == "big cat"


def test_an_unknown_class_is_named(make_folder, words):
    model = attrlens.select(
        make_folder("train", {"Brown-Cap-Mushroom": "mushroom", "Lemon": "lemon"}), words
    )
    with pytest.raises(AttrlensError, match="unknown class 'Mushroom'"):
        attrlens.classify(
            model, make_folder("test", {"Mushroom": "mushroom", "Lemon": "lemon"}, "test")
        )


def test_too_few_images_name_the_class(make_folder, words):
    folder = make_folder("train")
    with pytest.raises(AttrlensError, match=r"'frog'.* fewer than 9"):
        attrlens.select(folder, words, shots=9)
    with pytest.raises(AttrlensError, match="only the class 'owl'"):
        attrlens.select(make_folder("one", {"owl": "owl"}), words)
    (folder / "yak").mkdir()
    with pytest.raises(AttrlensError, match=r"'yak' .* has no images"):
        attrlens.select(folder, words)


def test_an_image_outside_every_class_is_named(make_folder, words, photos):
    folder = make_folder("train")
    shutil.copy(photos[0], folder / "stray.webp")
    with pytest.raises(AttrlensError, match=r"stray\.webp has no class"):
        attrlens.select(folder, words)


def test_two_classes_with_one_name_stay_two(make_folder, words):
    model = attrlens.select(
        make_folder("train", {"n03773504": "frog", "n04008634": "lemon"}), words
    )
    assert model.names == {"n03773504": "missile", "n04008634": "missile"}
    with pytest.raises(AttrlensError, match="could be any of"):
        match(["missile"], model.names)
    assert match(["n04008634"], {"n03773504": "missile"}) == {}


def touch(folder, labels):
    for label in labels:
        (folder / label).mkdir()
        (folder / label / "x.jpg").touch()
    return load_images(folder)


def test_numbered_folders_are_imagenet_labels(tmp_path):
    images = touch(tmp_path, ["0", "1", "10", "2"])
    assert labelled(read(images), imagenet_names()).y.tolist() == [0, 1, 10, 2]


def test_a_plain_folder_of_imagenet_r_is_scored_among_its_classes(tmp_path):
    assert len(touch(tmp_path, imagenet_subset("imagenet-r")).among) == 200
