"""An audit of each class and each descriptor."""

import json

import pandas as pd
import pytest

import attrlens

DESCRIPTORS = {
    "rabbit": ["long ears", "a bunny tail"],
    "pig": ["pink skin", "porcine body"],
    "cucumber": ["dark green skin", "pink skin", "a long green vegetable"],
    "owl": ["big eyes"],
}
POOL = ["green", "pink", "furry", "long", "bunny-like", "gray", "plump", "bumpy"]


@pytest.fixture
def images(make_folder):
    return make_folder("test", {name: name for name in ("rabbit", "pig", "cucumber")})


def test_each_descriptor_is_checked_and_failures_get_a_better_word(images, encoder):
    result = attrlens.audit(DESCRIPTORS, images, pool=POOL)
    table = result.descriptors.set_index(["class", "descriptor"])
    assert set(table["hides"]) == {"", "bunny", "porcine"}
    true, false = table.loc["pig", "pink skin"], table.loc["cucumber", "pink skin"]
    assert true["seen"] and true["helps"] and true["better"] == ""
    assert (
        not false["seen"] and not false["helps"] and false["better"] in ("green", "long", "bumpy")
    )
    assert "bunny-like" not in set(table["better"]) and table.loc["owl", "seen"].isna().all()

    examples = attrlens.load_examples(images)
    scores = pd.Series(examples.X @ encoder.texts(["pink skin"])[0].cpu())
    cucumber, pig, rabbit = scores.groupby(examples.y).mean()
    lead = (pig - (cucumber + rabbit) / 2) / scores.std(ddof=0)
    assert true["separation"] == pytest.approx(lead, abs=1e-3)

    rows = result.by_class
    whole = result.accuracy.set_index("prompt").at["descriptors alone", "accuracy"]
    assert rows["without name"] @ rows["images"] / len(examples) == pytest.approx(whole)


def test_images_of_one_class_still_show_hidden_names(make_folder):
    result = attrlens.audit(DESCRIPTORS, make_folder("test", {"pig": "pig"}), pool=POOL)
    assert result.failures()["descriptor"].tolist() == ["porcine body", "a bunny tail"]


def test_the_command_writes_the_details(cli, images, pool_file, tmp_path):
    descriptors = DESCRIPTORS | {"owl": ["=1+1", "<b>owl"]}
    (file := tmp_path / "d.json").write_text(json.dumps(descriptors))
    command = ("audit", file, images, "--pool", pool_file, "--details", tmp_path / "d.csv")
    assert "hides the name (bunny)" in cli(*command)[1]
    assert "'=1+1" in set(pd.read_csv(tmp_path / "d.csv")["descriptor"])
    assert "its own file" in cli(*command, "-o", tmp_path / "d.csv")[2]
    assert "<b>owl" not in attrlens.audit(descriptors, images, pool=POOL)._repr_html_()
