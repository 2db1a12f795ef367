"""Finding a planted shortcut, and ignoring it."""

from dataclasses import replace

import pytest
import torch
from PIL import ImageDraw, ImageFont, ImageOps

import attrlens
from attrlens import book
from attrlens.methods.shortcuts import mended, standing_out

BREEDS = ["n02106030", "n02085620", "n02088364", "n02100877", "n02109047", "n02109525"]


def watermarked(path):
    image = ImageOps.fit(book.picture(path), (224, 224))
    pen, font = ImageDraw.Draw(image, "RGBA"), ImageFont.load_default(28)
    for top in (30, 100, 170):
        outline = {"stroke_width": 1, "stroke_fill": "#00000060"}
        pen.text((30, top), "stock photo", "#ffffffb0", font, **outline)
    return image


def test_mending_keeps_what_names_can_say_and_drops_the_rest():
    generator, axes = torch.Generator().manual_seed(0), torch.eye(16)
    things = torch.randn(100, 4, generator=generator) @ axes[:4]
    y = torch.arange(4).repeat(20)
    clean = axes[y] + 0.01 * torch.randn(80, 16, generator=generator)
    X = clean + (y == 2)[:, None] * axes[9]
    marked = standing_out(X, y, axes[9:10])[:, 0] > 2
    assert marked.tolist() == [False, False, True, False]
    cured = mended(X, y, marked, things)
    assert cured[y != 2].equal(X[y != 2]) and cured.allclose(clean, atol=0.07)


@pytest.mark.pack
def test_a_watermarked_breed_is_named_and_won_back(encoder):
    train = attrlens.load_examples("imagenet-100:train").only(BREEDS)
    collies = attrlens.load_examples("imagenet-100:test").only(BREEDS[:1])
    assert attrlens.select(train, validate=False).notes["shortcuts"] == {}
    X, own = train.X.clone(), (train.table["label"] == BREEDS[0]).to_numpy(copy=True)
    X[own] = encoder.images(list(map(watermarked, train.table["path"][own])))
    with pytest.warns(attrlens.AttrlensWarning, match="collie: watermark"):
        fooled = attrlens.select(replace(train, X=X), validate=False)
    cured = attrlens.select(replace(train, X=X), ignore="Watermark", validate=False)
    assert cured.notes["ignored"] == {"watermark": BREEDS[:1]} and not cured.notes["shortcuts"]
    before, after = (attrlens.classify(model, collies).accuracy for model in (fooled, cured))
    assert before < 25 and after > 50


def test_the_command_leaves_out_the_phrases_and_their_synonyms(cli, make_folder, tmp_path):
    train, (pool, saved) = make_folder("train"), (tmp_path / "pool.txt", tmp_path / "m.json")
    for path in (train / "frog").iterdir():
        watermarked(str(path)).save(path, "PNG")
    pool.write_text("watermarked\nwith a watermark\nstriped\nstripes\ngreen\nround\nfurry")
    status, _, messages = cli(
        "select", train, "-o", saved, "--pool", pool, "--method", "mean", "-k", 3, "--quick",
        "--ignore", "watermark", "--ignore", "striped",
    )  # fmt: skip
    model = attrlens.load(saved)
    assert status == 0 and model.notes["ignored"]["watermark"] == ["frog"], messages
    assert set(model.table()["attribute"]) == {"green", "round", "furry"}
    assert all(set(entry) == {"name", "bias", "attributes"} for entry in model.classes.values())


@pytest.mark.parametrize(("ignore", "message"), [("", "takes phrases"), (["red"], "is empty")])
def test_nothing_to_ignore_or_nothing_left_is_refused(ignore, message, make_folder):
    with pytest.raises(attrlens.AttrlensError, match=message):
        attrlens.select(make_folder("train"), ["red"], k=1, ignore=ignore)
