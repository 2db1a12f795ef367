"""The command line, end to end."""

import csv
import json
import re
import subprocess
import sys

import pandas as pd
import pytest

import attrlens
from attrlens import files
from attrlens.paths import ROOT


def test_select_then_classify(cli, make_folder, pool_file, tmp_path):
    train, test = make_folder("train"), make_folder("test", split="test")
    for name in ("a.json", "b.json"):
        assert (
            cli("select", train, "-o", tmp_path / name, "--pool", pool_file, "-k", 3, "--shots", 3)[
                0
            ]
            == 0
        )
    assert (tmp_path / "a.json").read_bytes() == (tmp_path / "b.json").read_bytes()
    status, output, _ = cli("classify", tmp_path / "a.json", test, "-o", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    accuracy = 100 * (table["predicted"] == table["label"]).mean()
    assert status == 0 and list(table)[:2] == ["path", "predicted"]
    assert accuracy > 80 and f"accuracy {accuracy:.1f}%" in output


def test_unlabelled_images_get_predictions_and_no_accuracy(cli, make_folder, words, tmp_path):
    attrlens.select(make_folder("train"), words).save(tmp_path / "m.json")
    inbox = make_folder("inbox", {"2026": "lemon"}, "test")
    for folder in (inbox, inbox / "2026"):
        status, output, messages = cli("classify", tmp_path / "m.json", folder)
        assert status == 0 and {
            row["predicted"] for row in csv.DictReader(output.splitlines())
        } == {"lemon"}
        assert "%" not in messages and ("'2026'" in messages) == (folder == inbox)


def test_shift_names_the_change(cli, tmp_path):
    (tmp_path / "pool.txt").write_text("colorful\nblack and white drawing\nround")
    classes = ("frog", "lemon", "tiger", "apple", "fox", "pig")
    for split in ("train", "line"):
        paths = [
            p
            for c in classes
            for p in (ROOT / "data_manifests/starter/emoji" / split / c).iterdir()
        ]
        pd.DataFrame({"path": paths}).to_csv(tmp_path / f"{split}.csv", index=False)
    cli(
        "shift",
        tmp_path / "train.csv",
        tmp_path / "line.csv",
        "--pool",
        tmp_path / "pool.txt",
        "-o",
        tmp_path / "s.csv",
    )
    table = pd.read_csv(tmp_path / "s.csv")
    assert list(table)[:2] == ["attribute", "change"] and table["significant"][0]
    assert table["attribute"].tolist() == ["black and white drawing", "round", "colorful"]
    assert table["change"].sum() == pytest.approx(0, abs=1e-3)


def test_audit_exposes_descriptors_that_ride_on_the_name(cli, make_folder, tmp_path):
    test = make_folder("test", split="test")
    same = {"frog": ["an object"], "Tiger": ["an object"], "lemon": ["an object"]}
    accuracy = attrlens.audit(same, test).accuracy.set_index("prompt")["accuracy"]
    assert accuracy["name + descriptors"] > 90 and accuracy["descriptors alone"] == pytest.approx(
        100 / 3
    )
    (tmp_path / "d.json").write_text(
        json.dumps(same | {"frog": ["webbed frogs' feet"], "owl": ["hunts frogs"]})
    )
    status, output, _ = cli("audit", tmp_path / "d.json", test, "-o", tmp_path / "a.csv")
    assert status == 0 and len(pd.read_csv(tmp_path / "a.csv")) == 6
    assert (
        "among 4 classes" in output and "2 descriptors contain a class name, 1 their own" in output
    )
    assert "among 3 classes" in cli("audit", tmp_path / "d.json", test, "--test-classes-only")[1]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no < in a name")
def test_users_text_stays_text(cli, make_folder, tmp_path):
    classes = {"=1+1": "frog", "<b>x": "lemon", "$x$": "tiger", "{x}": "owl"}
    model = attrlens.select(
        make_folder("train", classes), ["<i>red", "green", "@sum", "yellow"], k=4
    )
    model.save(tmp_path / "m.json")
    test = make_folder("test", classes, "test")
    cli("classify", tmp_path / "m.json", test, "-o", tmp_path / "out.csv")
    assert set(pd.read_csv(tmp_path / "out.csv")["label"]) == {"'=1+1", "<b>x", "$x$", "{x}"}
    shown = [model, attrlens.classify(model, test), attrlens.explain(model, next(test.glob("*/*")))]
    for markup in (item._repr_html_() for item in shown):
        assert "<b>x" not in markup and "<i>" not in markup and "&lt;" in markup


@pytest.mark.parametrize(
    "arguments",
    [
        [], ["selct"], ["select", "emoji:train"], ["select", "nowhere", "-o", "m.json"],
        ["select", "emoji:trian", "-o", "m.json"], ["select", "emoji:train", "-o", "no/m.json"],
        ["select", "emoji:train", "-o", "."], ["select", "emoji:train", "-o", "m.json", "-k", "0"],
        ["select", "emoji:train", "-o", "m.json", "-k", "five"],
        ["select", "emoji:train", "-o", "m.json", "--shots", "-1"],
        ["select", "emoji:train", "-o", "m.json", "--truth", "nan"],
        ["select", "emoji:train", "-o", "m.json", "--seed", "-1"],
        ["select", "emoji:train", "-o", "m.json", "--pool", "nope"],
        ["select", "emoji:train", "-o", "m.json", "--pool", "m.json"],
        ["embed", "emoji:train", "--backbone", "RN5"], ["embed", "."], ["embed", "birds:train"],
        ["classify", "m.json", "emoji:test"], ["audit", "m.json", "emoji:test"], ["fetch"],
        ["fetch", "nope"],
        ["embed", "emoji:train", "--device", "abacus"],
        ["book", "99"], ["book", "--profile", "nope"],
        ["book", "1", "-p", "kk", "3"], ["book", "1", "-p", "k", "many"], ["book", "--record"],
        ["benchmark", "nope"],
    ],
    ids=" ".join,
)  # fmt: skip
def test_a_mistake_gets_one_message_and_loses_nothing(arguments, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ATTRLENS_DATA", str(tmp_path / "data"))
    (tmp_path / "m.json").write_text("precious")
    status, _, messages = cli(*arguments)
    assert status != 0 and len(messages.splitlines()) == 1 and "error: " in messages
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "out").write_text("old")
    with (
        pytest.raises(attrlens.AttrlensError, match="out: full"),
        files.replacing(tmp_path / "out") as draft,
    ):
        draft.write_text("half")
        raise OSError("full")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def modules_after(*arguments):
    code = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import attrlens.__main__"
    )
    return subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True
    ).stdout.split()


def test_help_loads_no_torch_and_a_warm_classify_no_model(make_folder, words, tmp_path):
    assert "torch" not in modules_after("--help")
    attrlens.select(folder := make_folder("train"), words).save(tmp_path / "m.json")
    loaded = modules_after("classify", tmp_path / "m.json", folder)
    assert not {"open_clip", "jupyter_book", "papermill", "jupytext", "sklearn"} & set(loaded)


def test_importing_changes_nothing_in_the_process():
    code = """
import gc, os, warnings, matplotlib, PIL.Image, PIL.ImageFile, PIL.PngImagePlugin
import open_clip, seaborn, sklearn.model_selection, requests, scipy.special, joblib, pydantic

def state():
    pillow = PIL.Image.MAX_IMAGE_PIXELS, PIL.ImageFile.LOAD_TRUNCATED_IMAGES
    pillow += (PIL.PngImagePlugin.MAX_TEXT_CHUNK,)
    collector = gc.isenabled(), gc.get_freeze_count(), gc.get_threshold()
    style = {key: value for key, value in dict.items(matplotlib.rcParams) if key != "backend"}
    return pillow, collector, style, list(warnings.filters), warnings.showwarning, dict(os.environ)

before = state()
import attrlens, attrlens.cli
[getattr(attrlens, name) for name in attrlens.__all__]
assert state() == before
attrlens.book.bars(seaborn.categorical.pd.DataFrame({"a": ["x"], "accuracy": [1.0]}), "a", caption="")
assert state()[2] == before[2]
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_benchmark_prints_two_ratios(cli, tmp_path):
    status, output, _ = cli("benchmark", "--small", "-o", tmp_path / "b.csv")
    table = pd.read_csv(tmp_path / "b.csv")
    assert (
        status == 0
        and "ratio" in output
        and len(table) == 2
        and (table["agreement"] > 0.9999).all()
    )


def test_the_readme_example_runs(make_folder, tmp_path, monkeypatch):
    make_folder("photos/train"), make_folder("photos/test", split="test")
    monkeypatch.chdir(tmp_path)
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)
    exec(
        code.replace("photos/test/tiger/01.jpg", str(next(tmp_path.glob("photos/test/tiger/*")))),
        {},
    )
    assert list(attrlens.load("model.json").classes) == ["frog", "lemon", "tiger"]
