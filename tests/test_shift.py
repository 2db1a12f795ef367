"""Planted changes, and sets that do not differ."""

import numpy as np
import pytest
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
