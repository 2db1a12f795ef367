"""Planted changes, and sets that do not differ."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageEnhance, ImageFilter

import attrlens
from attrlens.paths import STARTER

COLOURS = ["red", "green", "yellow", "blue", "orange", "brown"]
CHANGES = {
    "black and white": lambda image: image.convert("L"),
    "blurry": lambda image: image.filter(ImageFilter.GaussianBlur(6)),
    "dark": lambda image: ImageEnhance.Brightness(image).enhance(0.15),
    "purple": lambda image: Image.blend(image, Image.new("RGB", image.size, "purple"), 0.5),
}
POOL = [
    *CHANGES,
    *COLOURS,
    "furry",
    "round",
    "small",
    "wet",
    "striped",
    "outdoors",
    "old",
    "flying",
]


@pytest.fixture(scope="module")
def pictures():
    return [Image.open(path).convert("RGB") for path in sorted(STARTER.glob("emoji/photo/*/*"))]


@pytest.mark.parametrize("word", CHANGES)
def test_a_planted_change_is_among_the_top_risers(word, pictures):
    table = attrlens.shift(pictures, list(map(CHANGES[word], pictures)), POOL).set_index(
        "attribute"
    )
    assert word in table.index[:2] and table.at[word, "significant"]
    assert table["change"].mean() == pytest.approx(0, abs=1e-4)
    if word == "black and white":
        assert table.loc[COLOURS, "change"].mean() < 0


def test_the_shared_part_and_the_changes_add_up_to_the_plain_difference(encoder, words):
    old, new = (encoder.images(f"patterns:{split}") for split in ("train", "test"))
    table = attrlens.shift(old, new, words)
    plain = 100 * encoder.texts(table["attribute"].tolist()).cpu() @ (new.mean(0) - old.mean(0))
    assert np.allclose(table["change"] + table.attrs["shared"], plain, atol=1e-3)


def test_halves_of_one_set_do_not_differ_even_with_copies(pictures):
    one, other = pictures[::2], pictures[1::2]
    once, thrice = attrlens.shift(one, other, POOL), attrlens.shift(3 * one, 3 * other, POOL)
    assert not thrice["significant"].any() and np.allclose(once["low"], thrice["low"], atol=1e-4)


@pytest.mark.parametrize("word", CHANGES)
def test_a_planted_change_is_a_theme(word, pictures):
    found = attrlens.themes(pictures, list(map(CHANGES[word], pictures)), POOL)
    assert (
        found.differ and word in found.table["theme"][:2].tolist() and list(found.p) == ["overall"]
    )


AXES = attrlens.Pool(["a", "A", *"bcdefghijklmn"], torch.eye(1024)[[0, *range(14)]])


def synthetic(seed, sizes, lifted=0.0):
    """Class 0 lies along the word "b" and class 1 along "c". ``lifted`` adds "a" to both."""
    y = np.repeat([0, 1], sizes)
    X = 0.02 * torch.randn(len(y), 1024, generator=torch.Generator().manual_seed(seed))
    X += 0.3 * torch.eye(1024)[1 + y] + lifted * torch.eye(1024)[0]
    return attrlens.load_examples(X, labels=y)


def test_a_change_of_mix_is_told_from_a_change_within_classes():
    before = synthetic(0, [80, 20])
    mixed = attrlens.themes(before, synthetic(1, [20, 80]), AXES)
    assert mixed.p["mix"] == 0.002 and mixed.p["within"] > 0.05 and mixed.table.empty
    assert mixed.mix.to_numpy().tolist() == [["0", 80, 20], ["1", 20, 80]]
    assert "0 80% to 20%" in mixed.summary and "did not clearly change" in mixed.summary

    (theme,) = attrlens.themes(before, synthetic(1, [20, 80], 0.1), AXES).table.itertuples()
    assert {theme.theme, *theme.alike} == {"a", "A"} and theme.share > 95
    assert theme.change == pytest.approx(100 * 0.1 / 0.714 * 13 / 15, rel=0.05)

    unlabelled = attrlens.themes(before.X, synthetic(1, [20, 80]).X, AXES).table
    assert np.sign(unlabelled.set_index("theme")["change"]).to_dict() == {"b": -1, "c": 1}


def test_samples_of_one_source_seldom_differ():
    pairs = [(synthetic(seed, [9, 9]), synthetic(100 + seed, [5, 9])) for seed in range(40)]
    assert sum(attrlens.themes(*pair, AXES).differ for pair in pairs) <= 3


def test_the_command_shows_themes_and_their_typical_images(cli, make_folder, pool_file, tmp_path):
    classes = {name: name for name in ("frog", "lemon", "tiger", "apple", "fox", "pig")}
    before, after = make_folder("old", classes), make_folder("new", classes, "line")
    _, output, _ = cli("shift", before, after, "--pool", pool_file, "--picture", tmp_path / "t.png")
    assert output.startswith("The sets differ.") and f"after: {after}" in output
    assert Image.open(tmp_path / "t.png").format == "PNG"
