"""Chapters through papermill, their verdicts, and the recorded results."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from attrlens import AttrlensError
from attrlens.building import notebooks, site
from attrlens.data.derived import painted
from attrlens.data.sources import load_images
from attrlens.lesson.claims import Claims, published_claims, verdict
from attrlens.lesson.results import RECORDED, recorded
from attrlens.methods.intervals import Estimate

CHAPTERS = list(published_claims()["chapter"].unique())


@pytest.mark.parametrize(
    ("interval", "expected"),
    [
        ((1, 2), "holds"),
        ((-1, 2), "inconclusive"),
        ((4, 6), "inconclusive"),
        ((-2, -1), "does not hold"),
        ((6, 7), "does not hold"),
    ],
)
def test_verdicts(interval, expected):
    assert verdict(Estimate(sum(interval) / 2, *interval), above=0, below=5) == expected


def test_a_claim_cannot_be_passed_over():
    with pytest.raises(KeyError, match="collapse"):
        Claims("01-confound").table()


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_every_claim_has_a_recorded_verdict_with_provenance(chapter):
    assert set(recorded(chapter, "claims")["id"]) == set(
        published_claims().query("chapter == @chapter").index
    )
    provenance = json.loads((RECORDED / chapter / "provenance.json").read_text())
    assert (provenance["profile"], provenance["model"], provenance["seed"]) == (
        "classroom",
        "RN50",
        0,
    )
    assert provenance["data"] and provenance["versions"]


@pytest.mark.parametrize("name", [name for name in notebooks.chapter_names() if name != "explore"])
def test_students_get_every_cell_but_the_solutions(name):
    pairs = zip(notebooks.read(name).cells, notebooks.for_students(name).cells, strict=True)
    changed = [whole for whole, student in pairs if whole.source != student.source]
    assert len(changed) in (2, 3) and all(cell.metadata.tags == ["solution"] for cell in changed)


def papermill(name, folder, *parameters):
    notebooks.write(notebooks.read(name), folder / "in.ipynb")
    command = [sys.executable, "-m", "papermill", "in.ipynb", "out.ipynb"]
    command += [str(part) for pair in parameters for part in ("-p", *pair)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_a_misspelt_parameter_is_an_error(tmp_path):
    done = papermill("01-confound", tmp_path, ("sead", 3))
    assert done.returncode and "Unknown parameter 'sead'" in done.stderr


def test_the_same_seed_gives_the_same_tables_from_any_folder(tmp_path, monkeypatch):
    tables = []
    for run, seed in enumerate((1, 1, 2)):
        monkeypatch.setenv("ATTRLENS_RESULTS", str(tmp_path / str(run)))
        assert papermill("01-confound", tmp_path, ("seed", seed), ("k", 3)).returncode == 0
        tables.append(
            {file.name: file.read_text() for file in (tmp_path / str(run)).glob("*/*.csv")}
        )
    assert tables[0] == tables[1] != tables[2]


def test_a_failing_cell_fails_the_build(tmp_path):
    with pytest.raises(AttrlensError, match=r"12-your-images failed.*no folder"):
        site.build(["12"], "starter", tmp_path, {"folder": str(tmp_path / "nowhere")})
    assert not (tmp_path / "html").exists()


def test_a_build_does_not_replace_someone_elses_files(tmp_path):
    (tmp_path / "html").mkdir()
    (tmp_path / "html" / "mine.txt").touch()
    with pytest.raises(AttrlensError, match="not a built book"):
        site.build([], "starter", tmp_path, {})


def test_chapter_12_on_a_folder_as_people_have_them(make_folder, pool_file, tmp_path):
    classes = {
        "=1+1": "frog",
        "<b>x": "lemon",
        "$x$ {x}": "tiger",
        "007": "owl",
        "010.Écureuil_猫": "chipmunk",
    }
    folder, test = (
        make_folder(".trip/my photos", classes),
        make_folder("test", {"007": "owl"}, "test"),
    )
    first = next((folder / "007").iterdir())
    (test / "007" / "leak.webp").write_bytes(first.read_bytes())
    (folder / ".DS_Store").write_bytes(b"junk")
    (folder / "007" / "raw.cr2").write_bytes(b"junk")
    owl = Image.open(first).convert("RGB")
    for name, mode in {"a.JPG": "CMYK", "b.png": "LA", "c.heic": "RGB", "d.gif": "P"}.items():
        owl.convert(mode).save(folder / "007" / name)
    Image.fromarray(np.asarray(owl.convert("L"), np.uint16) * 257).save(folder / "007" / "e.tif")
    parameters = {"folder": folder, "test_folder": test, "second_folder": test, "pool": pool_file}
    parameters |= {"save_to": tmp_path / "m.json"}
    page = json.dumps(
        notebooks.execute("12-your-images", {k: str(v) for k, v in parameters.items()}, tmp_path)
    )
    assert re.search(r"Warning: Skipped[^\"]*raw\.cr2", page)
    assert set(json.loads((tmp_path / "m.json").read_bytes())["classes"]) == set(classes)
    html = [
        o["data"].get("text/html", "")
        for c in json.loads(page)["cells"]
        for o in c.get("outputs", ())
        if "data" in o
    ]
    assert (
        "&lt;b&gt;x" in "".join(html) and "<b>x" not in "".join(html) and "Leak: 1" in "".join(html)
    )


def test_repainting_changes_the_hue_alone(make_folder):
    lemons = load_images(make_folder("train", {"lemon": "lemon"}))
    purple = painted(lemons, "purple")
    before, after = (
        np.asarray(Image.open(s.paths[0]).convert("RGB").convert("HSV"), int)
        for s in (lemons, purple)
    )
    assert abs(before - after)[..., 1:].mean() < 1
    assert abs(after[after[..., 1] > 100, 0] * 360 / 255 - 280).max() < 5


def test_recorded_rows_agree_with_the_reference():
    table = recorded("01-confound", "accuracy").set_index(["data", "prompt"])["accuracy"]
    ours = table["imagenet-1k:test"][["name only", "name + descriptors", "descriptors alone"]]
    assert ours.tolist() == pytest.approx([64.0, 66.8, 15.0], abs=1.5)
